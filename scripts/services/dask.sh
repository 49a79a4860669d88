#!/usr/bin/env bash
# A Dask scheduler at tls://10.77.0.1:8786 with two workers, each on a network host of its own.
# FOLDER needs cert.pem and key.pem. Each worker has an empty FOLDER/data in place of the real one.
# Needs root and iproute2.
source "$(dirname "$0")/common.sh"
isolate "$@"
folder=$1
tls=(--tls-ca-file "$folder/cert.pem" --tls-cert "$folder/cert.pem" --tls-key "$folder/key.pem")
quiet=(--no-dashboard --dashboard-address 127.0.0.1:0)
mkdir -p "$folder/data"

ip link add hub type bridge
ip address add 10.77.0.1/24 dev hub
ip link set hub up
dask scheduler --host 10.77.0.1 --port 8786 --protocol tls "${tls[@]}" "${quiet[@]}" \
    >"$folder/scheduler.log" 2>&1 &
await listening 10.77.0.1 8786

mount -t tmpfs none /run
for host in 2 3; do
    ip netns add "host$host"
    ip link add "cable$host" master hub up type veth peer name eth0 netns "host$host"
    ip -n "host$host" address add "10.77.0.$host/24" dev eth0
    ip -n "host$host" link set eth0 up
    ip -n "host$host" link set lo up
    # `ip netns exec` gives the command its own mounts too.
    ip netns exec "host$host" bash -c 'mount -t tmpfs none "$0" && exec "$@"' "$folder/data" \
        dask worker tls://10.77.0.1:8786 --host "10.77.0.$host" --nthreads 1 --no-nanny \
        "${tls[@]}" "${quiet[@]}" >"$folder/worker$host.log" 2>&1 &
done
for host in 2 3; do await grep -q "Registered to" "$folder/worker$host.log"; done
serve
