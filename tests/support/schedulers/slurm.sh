#!/bin/bash
# A real four-node Slurm cluster with accounting, on one host, for tests.
#
#   eval "$(slurm.sh up DIR)"    start it and set SLURM_CONF
#   slurm.sh down DIR            cancel its jobs and stop it
#
# Needs root, the Unix users ada, ben and cy, and Debian's slurmctld, slurmd,
# slurmdbd, slurm-client, munge and mariadb-server. All state is under DIR, which
# must be new, short (it holds Unix sockets) and reachable by every user. The
# daemons listen on ports SLURM_BASE_PORT to SLURM_BASE_PORT+5 of the address the
# host name resolves to.
set -euo pipefail

[[ $# == 2 && $1 =~ ^(up|down)$ ]] || { echo "usage: $0 up|down DIR" >&2; exit 2; }
dir=$(realpath -m "$2")
port=${SLURM_BASE_PORT:-16817}
nodes=(node01 node02 node03 node04)
daemons=("${nodes[@]}" slurmctld)
source "$(dirname "$0")/slurm_daemons.sh"

nodes_idle() { [[ $(sinfo -h -p batch -o '%D %t') == "${#nodes[@]} idle" ]]; }

add_user() {
    sacctmgr -i add user "$1" account="$2" qos=normal,short defaultqos=normal
}

write_config() {
    cat >"$SLURM_CONF" <<CONF
$(common_settings test "$port")
StateSaveLocation=$dir/state
SlurmctldPidFile=$dir/run/slurmctld.pid
SlurmctldLogFile=$dir/log/slurmctld.log
SchedulerParameters=batch_sched_delay=0,sched_interval=2,bf_interval=5
MaxJobCount=100000
MaxArraySize=50001
NodeName=DEFAULT CPUs=8 RealMemory=16000
NodeName=node01 NodeAddr=127.0.0.1 Port=$((port + 2))
NodeName=node02 NodeAddr=127.0.0.1 Port=$((port + 3))
NodeName=node03 NodeAddr=127.0.0.1 Port=$((port + 4))
NodeName=node04 NodeAddr=127.0.0.1 Port=$((port + 5)) Gres=gpu:2
PartitionName=batch Nodes=node[01-04] Default=YES DefaultTime=60 MaxTime=2-0
PartitionName=debug Nodes=node[01-02] MaxTime=30
CONF
    mknod "$dir/gpu0" c 1 3 && mknod "$dir/gpu1" c 1 3 # two more /dev/nulls
    echo "NodeName=node04 Name=gpu File=$dir/gpu[0-1]" >"$dir/gres.conf"
}

up() {
    mkdir -p "$dir"/{run,log,state} "${nodes[@]/#/$dir/spool/}"
    write_config
    start_accounting
    sacctmgr -i add cluster test
    sacctmgr -i add qos short MaxWall=10 MaxJobsPerUser=1 MaxSubmitJobsPerUser=3
    sacctmgr -i add account chem,bio
    add_user ada chem
    add_user ben chem
    add_user cy bio

    slurmctld
    for node in "${nodes[@]}"; do slurmd -N "$node"; done
    wait_for nodes_idle
}

down() {
    end_jobs slurmctld
    stop_daemons
}

if [[ $1 == up ]]; then start_or_clean_up; else down; fi
