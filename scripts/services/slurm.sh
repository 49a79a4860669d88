#!/usr/bin/env bash
# Slurm on one node of two cores, with the partitions `main` and `closed`, in which nothing starts.
# Its commands need SLURM_CONF=FOLDER/slurm.conf.
# Needs root, iproute2, and Debian's slurmctld, slurmd and slurm-client.
source "$(dirname "$0")/common.sh"
isolate "$@"
folder=$1
export SLURM_CONF=$folder/slurm.conf
mkdir -p "$folder/state" "$folder/spool"

# Slurm resolves no address, not even 127.0.0.1, on a host that has only a loopback.
ip link add hub type bridge
ip address add 10.77.0.1/24 dev hub
ip link set hub up

echo CgroupPlugin=cgroup/v1 >"$folder/cgroup.conf"
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
KillWait=2
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
NodeName=node NodeAddr=127.0.0.1 NodeHostname=$(hostname -s) CPUs=2 RealMemory=8000
PartitionName=main Nodes=node Default=YES State=UP
PartitionName=closed Nodes=node State=DOWN
CONF
slurmctld -D >"$folder/slurmctld.log" 2>&1 &
slurmd -D -N node >"$folder/slurmd.log" 2>&1 &
idle() { [[ $(sinfo --noheader --partition=main --format=%t) == idle ]]; }
await idle
serve
