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
export SLURM_CONF=$dir/slurm.conf MYSQL_UNIX_PORT=$dir/run/mysql.sock PATH=$PATH:/usr/sbin

wait_for() {
    local deadline=$((SECONDS + 60))
    until "$@" &>/dev/null; do
        ((SECONDS < deadline)) || { echo "timed out on: $* (see $dir/log)" >&2; return 1; }
        sleep 0.2
    done
}
nodes_idle() { [[ $(sinfo -h -p batch -o '%D %t') == "${#nodes[@]} idle" ]]; }
no_live_jobs() { [[ -z $(squeue -h -t running,suspended,completing) ]]; }
ours() { grep -qzxF "SLURM_CONF=$SLURM_CONF" "/proc/$1/environ" 2>/dev/null; }
gone() { ! ours "$1"; }

add_user() {
    sacctmgr -i add user "$1" account="$2" qos=normal,short defaultqos=normal
}

write_config() {
    cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$dir/run/munge.sock
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool/%n
SlurmctldPidFile=$dir/run/slurmctld.pid
SlurmdPidFile=$dir/run/%n.pid
SlurmctldLogFile=$dir/log/slurmctld.log
SlurmdLogFile=$dir/log/%n.log
MailProg=/bin/true
# No cgroups: processes are tracked, and memory limits enforced, by polling /proc.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=2
JobAcctGatherParams=OverMemoryKill
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=256
PriorityType=priority/multifactor
PriorityWeightAge=1000
PriorityWeightFairshare=10000
SchedulerParameters=batch_sched_delay=0,sched_interval=2,bf_interval=5
KillWait=2
MaxJobCount=100000
MaxArraySize=50001
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort=$((port + 1))
AccountingStoragePass=$dir/run/munge.sock
AccountingStorageEnforce=associations,limits,qos
AccountingStorageTRES=gres/gpu
AccountingStoreFlags=job_comment,job_script
# Believe the sizes below instead of the hardware.
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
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
    install -m 600 /dev/stdin "$dir/slurmdbd.conf" <<CONF
DbdHost=localhost
DbdPort=$((port + 1))
CommunicationParameters=NoInAddrAny
AuthInfo=socket=$dir/run/munge.sock
PidFile=$dir/run/slurmdbd.pid
LogFile=$dir/log/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=root
CONF
}

up() {
    mkdir -p "$dir"/{run,log,state} "${nodes[@]/#/$dir/spool/}"
    write_config
    mungekey --create --keyfile="$dir/munge.key"
    munged --key-file="$dir/munge.key" --socket="$dir/run/munge.sock" --seed-file="$dir/munge.seed" \
        --pid-file="$dir/run/munged.pid" --log-file="$dir/log/munged.log"

    local db=(--no-defaults --tmpdir="$dir/run" --user=root --datadir="$dir/db" --character-set-server=utf8mb4
        --innodb-flush-log-at-trx-commit=0)
    mariadb-install-db "${db[@]}" --skip-test-db
    setsid -f mariadbd "${db[@]}" --skip-networking --socket="$MYSQL_UNIX_PORT" \
        --pid-file="$dir/run/mariadbd.pid" &>"$dir/log/mariadbd.log"
    wait_for mariadb-admin --no-defaults --socket="$MYSQL_UNIX_PORT" ping

    slurmdbd
    wait_for sacctmgr show cluster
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

stop() {
    local pid
    pid=$(cat "$dir/run/$1.pid" 2>/dev/null) && ours "$pid" || return 0
    kill "$pid"
    wait_for gone "$pid"
}

down() {
    if [[ -f $dir/run/slurmctld.pid ]] && scontrol ping &>/dev/null; then
        sinfo -a -h -o %R | xargs -I{} scontrol update PartitionName={} State=DOWN || true
        squeue -h -t running,suspended -o %A | xargs -r scancel || true
        wait_for no_live_jobs || true
    fi
    for daemon in "${nodes[@]}" slurmctld slurmdbd mariadbd munged; do stop "$daemon"; done
}

if [[ $1 == up ]]; then
    [[ ! -e $SLURM_CONF ]] || { echo "$dir has been used: give a new directory" >&2; exit 1; }
    trap down EXIT
    up </dev/null >&2
    trap - EXIT
    printf 'export SLURM_CONF=%q\n' "$SLURM_CONF"
else
    down
fi
