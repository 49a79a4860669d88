# Sourced by each service. `SERVICE.sh FOLDER` keeps its files in FOLDER, prints "ready", and runs
# until its standard input closes. Everything lives in namespaces of its own and ends with it.
set -euo pipefail

isolate() { # with the arguments of the calling script
    if [[ -z ${SIMSTUDY_ISOLATED:-} ]]; then
        SIMSTUDY_ISOLATED=1 exec unshare --net --mount --pid --fork --kill-child --mount-proc \
            bash "$0" "$@"
    fi
    ip link set lo up
}

await() { # a command that will soon succeed
    for _ in $(seq 600); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.1
    done
    echo "gave up waiting for: $*" >&2
    exit 1
}

listening() { # host, port
    (exec 3<>"/dev/tcp/$1/$2")
}

serve() {
    echo ready
    cat >/dev/null
}
