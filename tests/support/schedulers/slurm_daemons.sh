# Sourced by the scripts that start a Slurm cluster on this host. They set `dir`, `port` and
# `daemons` (the names of Slurm's pid files, in the order of stopping), and define `up` and `down`.

export SLURM_CONF=$dir/slurm.conf MYSQL_UNIX_PORT=$dir/run/mysql.sock PATH=$PATH:/usr/sbin

wait_for() {
    local deadline=$((SECONDS + 60))
    until "$@" &>/dev/null; do
        ((SECONDS < deadline)) || { echo "timed out on: $* (see $dir/log)" >&2; return 1; }
        sleep 0.2
    done
}
no_live_jobs() { [[ -z $(squeue -a -h -t running,suspended,completing) ]]; }
ours() { grep -qzxF "MYSQL_UNIX_PORT=$MYSQL_UNIX_PORT" "/proc/$1/environ" 2>/dev/null; }
gone() { ! ours "$1"; }

# common_settings CLUSTER PORT
common_settings() {
    cat <<CONF
ClusterName=$1
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$2
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$dir/run/munge.sock
SlurmdSpoolDir=$dir/spool/%n
SlurmdPidFile=$dir/run/%n.pid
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
KillWait=2
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort=$((port + 1))
AccountingStoragePass=$dir/run/munge.sock
AccountingStorageEnforce=associations,limits,qos
AccountingStorageTRES=gres/gpu
AccountingStoreFlags=job_comment,job_script
# Believe the nodes' sizes in this file instead of the hardware.
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
CONF
}

# The arguments are further lines for slurmdbd.conf.
start_accounting() {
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
$(printf '%s\n' "$@")
CONF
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
}

# Of the cluster that SLURM_CONF names, whose controller has the pid file $1.
end_jobs() {
    [[ -f $dir/run/$1.pid ]] && scontrol ping &>/dev/null || return 0
    sinfo -a -h -o %R | xargs -I{} scontrol update PartitionName={} State=DOWN || true
    squeue -a -h -t running,suspended -o %A | xargs -r scancel || true
    wait_for no_live_jobs || true
}

stop_daemons() {
    local daemon pid
    for daemon in "${daemons[@]}" slurmdbd mariadbd munged; do
        pid=$(cat "$dir/run/$daemon.pid" 2>/dev/null) && ours "$pid" || continue
        kill "$pid"
        wait_for gone "$pid"
    done
}

start_or_clean_up() {
    [[ ! -e $SLURM_CONF ]] || { echo "$dir has been used: give a new directory" >&2; exit 1; }
    trap down EXIT
    up </dev/null >&2
    trap - EXIT
    printf 'export SLURM_CONF=%q\n' "$SLURM_CONF"
}
