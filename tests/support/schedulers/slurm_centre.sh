#!/bin/bash
# Slurm 24.11 on one host, set up as a national centre sets it up. slurm_centre.py describes it.
#
#   slurm_centre.sh install /opt/jobdeck-slurm
#   eval "$(slurm_centre.sh up DIR)"    start it and set SLURM_CONF; its commands are in DIR/bin
#   slurm_centre.sh down DIR
#
# Debian 12 has Slurm 22.05, so `install` unpacks Debian 13's packages with their libraries. `up`
# takes them from SLURM_PREFIX (default /opt/jobdeck-slurm). Otherwise it needs what slurm.sh
# needs, and the user deckpoll. The daemons listen on ports SLURM_BASE_PORT to SLURM_BASE_PORT+6.
set -euo pipefail

[[ $# == 2 && $1 =~ ^(install|up|down)$ ]] || { echo "usage: $0 install|up|down DIR" >&2; exit 2; }
dir=$(realpath -m "$2")
prefix=$(realpath -m "${SLURM_PREFIX:-/opt/jobdeck-slurm}")
port=${SLURM_BASE_PORT:-16827}
plugins=usr/lib/x86_64-linux-gnu/slurm-wlm
nodes=(cn1 cn2 gpu1)
daemons=("${nodes[@]}" an1 slurmctld annex)
PATH=$prefix/tools:$PATH
source "$(dirname "$0")/debian13.sh"
source "$(dirname "$0")/slurm_daemons.sh"

unpack() {
    local prefix=$dir program
    [[ ! -d $prefix/tools ]] || return 0
    umask 022
    unpack_from_debian13 "$prefix" slurmctld slurmd slurmdbd slurm-client
    local programs=("$prefix"/usr/sbin/slurm*
        "$prefix"/usr/bin/s{acct,acctmgr,alloc,batch,cancel,control,crontab,info,prio,queue,run,share,stat})
    use_unpacked_libraries "$prefix" "$prefix/$plugins" "${programs[@]}" "$prefix/$plugins"/*.so
    mkdir "$prefix/tools"
    for program in "${programs[@]}"; do ln -s "$program" "$prefix/tools/$(basename "$program" -wlm)"; done
}

is_idle() { [[ $(sinfo -a -h -N -o %t | sort -u) == idle ]]; }
on_annex() { SLURM_CONF=$dir/annex.conf "$@"; }

# settings CLUSTER PORT NAME_OF_FILES
settings() {
    cat <<CONF
$(common_settings "$1" "$2")
PluginDir=$prefix/$plugins
PlugStackConfig=$dir/plugstack.conf
StateSaveLocation=$dir/state/$1
SlurmctldPidFile=$dir/run/$3.pid
SlurmctldLogFile=$dir/log/$3.log
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
NodeName=DEFAULT CPUs=8 RealMemory=16000
CONF
}

write_config() {
    cat >"$SLURM_CONF" <<CONF
$(settings centre "$port" slurmctld)
PrivateData=accounts,jobs,reservations,usage,users
JobSubmitPlugins=lua
SlurmctldParameters=rl_enable,rl_bucket_size=50,rl_refill_rate=50
ScronParameters=enable
EnforcePartLimits=ALL
PrologFlags=Alloc
MaxJobCount=500
# For this line, and for AllowAccounts beside DenyAccounts, every program prints an error.
BackupController=retired
NodeName=cn1 NodeAddr=127.0.0.1 Port=$((port + 2))
NodeName=cn2 NodeAddr=127.0.0.1 Port=$((port + 3))
NodeName=gpu1 NodeAddr=127.0.0.1 Port=$((port + 4)) Gres=gpu:a100:2
PartitionName=compute Nodes=cn[1-2] Default=YES DefaultTime=60 MaxTime=2-0
PartitionName=gpu Nodes=gpu1 DefaultTime=60 MaxTime=1-0 QOS=gpu AllowAccounts=chem DenyAccounts=bio
PartitionName=service Nodes=cn2 Hidden=YES DefaultTime=30 MaxTime=60
PartitionName=private Nodes=cn1 AllowGroups=bio
CONF
    cat >"$dir/annex.conf" <<CONF
$(settings annex $((port + 5)) annex)
NodeName=an1 NodeAddr=127.0.0.1 Port=$((port + 6))
PartitionName=compute Nodes=an1 Default=YES DefaultTime=60
CONF
    mknod "$dir/gpu0" c 1 3 && mknod "$dir/gpu1" c 1 3 # two more /dev/nulls
    echo "NodeName=gpu1 Name=gpu Type=a100 File=$dir/gpu[0-1]" >"$dir/gres.conf"
    echo CgroupPlugin=disabled >"$dir/cgroup.conf"
    cat >"$dir/job_submit.lua" <<'LUA'
function slurm_job_submit(job, partitions, uid)
    if job.account == nil then
        slurm.log_user("Name the project that pays for this job, with --account.")
        return slurm.ESLURM_INVALID_ACCOUNT
    end
    if job.partition == nil and string.find(job.tres_per_node or "", "gpu") then
        job.partition = "gpu"
        slurm.log_user("Jobs with GPUs go to the partition gpu.")
    end
    slurm.log_user("Project %s has 12000 core hours left.", job.account)
    return slurm.SUCCESS
end

function slurm_job_modify(job, record, partitions, uid)
    return slurm.SUCCESS
end
LUA
}

write_wrappers() {
    local program
    for program in "$prefix"/tools/*; do ln -s "$program" "$dir/bin"; done
    for program in sacct sacctmgr sbatch scancel scontrol sinfo sprio squeue sshare sstat; do
        rm "$dir/bin/$program"
        install /dev/stdin "$dir/bin/$program" <<WRAPPER
#!/bin/sh
echo '*** National Centre | maintenance on day 14 ***'
echo 'Questions? Ask the service desk.' >&2
exec $prefix/tools/$program "\$@"
WRAPPER
    done
}

add_accounts() {
    sacctmgr -i modify qos normal set MaxWall=1-0 MaxTRESPerUser=cpu=12
    sacctmgr -i add qos debug Flags=DenyOnLimit MaxWall=30 MaxJobsPerUser=1 MaxSubmitJobsPerUser=2
    sacctmgr -i modify qos gpu set MinTRES=gres/gpu=1 MaxTRESPerUser=gres/gpu=1
    sacctmgr -i add account chem,bio,staff GrpTRESMins=cpu=720000
    sacctmgr -i modify account chem cluster=annex set GrpTRESMins=cpu=6000
    local qos=(qos=normal,debug defaultqos=normal)
    sacctmgr -i add user ada,ben account=chem "${qos[@]}"
    sacctmgr -i add user cy account=bio "${qos[@]}"
    sacctmgr -i add user deckpoll account=staff "${qos[@]}"
}

up() {
    [[ -d $prefix/tools ]] || { echo "first run: $0 install $prefix" >&2; exit 1; }
    umask 022
    mkdir -p "$dir"/{bin,run,log,state/{centre,annex},spool/an1} "${nodes[@]/#/$dir/spool/}"
    write_config
    write_wrappers
    # Otherwise Debian 13's client library first asks MariaDB for TLS, even on a Unix socket.
    export MARIADB_TLS_DISABLE_PEER_VERIFICATION=1
    start_accounting "PluginDir=$prefix/$plugins" MaxQueryTimeRange=30-0 \
        PrivateData=accounts,jobs,reservations,usage,users
    sacctmgr -i add cluster centre annex
    sacctmgr -i add qos gpu # which a partition needs; only a controller makes GPUs known for limits

    local node slurmd=(slurmd -d "$prefix/tools/slurmstepd" -N)
    slurmctld
    on_annex slurmctld
    for node in "${nodes[@]}"; do "${slurmd[@]}" "$node"; done
    on_annex "${slurmd[@]}" an1
    wait_for is_idle
    wait_for on_annex is_idle
    add_accounts
}

down() {
    end_jobs slurmctld
    on_annex end_jobs annex
    stop_daemons
}

case $1 in
    install) unpack >&2 ;;
    up) start_or_clean_up ;;
    down) down ;;
esac
