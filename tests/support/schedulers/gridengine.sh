#!/bin/bash
# A one-host Grid Engine cluster for tests, with all its state under DIR.
#
#   eval "$(gridengine.sh up DIR)"    # as root; DIR must be new and reachable by all users
#   gridengine.sh down DIR
#   gridengine.sh stop_master DIR     # jobs go on running
#   gridengine.sh start_master DIR
#
# Needs Debian's gridengine-master, gridengine-exec and gridengine-client, csh and the user ada.
# Jobs are killed by a group id of their own, so clusters on one host need ranges of their own.
# Grid Engine has no bind-address setting: both ports listen on every interface.
set -euo pipefail

actions='up|down|stop_master|start_master'
[[ $# == 2 && $1 =~ ^($actions)$ ]] || { echo "usage: $0 $actions DIR" >&2; exit 2; }
dir=$(realpath -m "$2")
lib=/usr/lib/gridengine
share=/usr/share/gridengine
PATH=$lib:$PATH

# retry SECONDS COMMAND...
retry() {
    local end=$((SECONDS + $1)); shift
    until "$@" &>/dev/null; do
        ((SECONDS < end)) || { echo "timed out: $*" >&2; return 1; }
        sleep 0.1
    done
}

# edit key=value... < config: replace the values of those keys.
edit() {
    local args=() pair
    for pair; do args+=(-e "s|^${pair%%=*} .*|${pair%%=*} ${pair#*=}|"); done
    sed "${args[@]}"
}

queue_ready() { qselect -q all.q && ! qselect -qs u; }
gone() { ! ps -o stat=,comm= -p "$1" | grep -q '^[^Z].* sge_'; }

up() {
    [[ ! -e $dir/default ]] || { echo "$dir already holds a cluster" >&2; exit 1; }
    local common=$dir/default/common
    umask 022
    mkdir -p "$common" "$dir"/{qmaster/job_scripts,execd,spooldb,setup} && mkdir -m 1777 "$dir/tmp"
    ln -s /var/lib/gridengine/{bin,lib,util,utilbin} "$dir"
    cat > "$dir/env" <<END
export SGE_ROOT=${dir@Q} SGE_CELL=default
export SGE_QMASTER_PORT=${SGE_QMASTER_PORT:-16444} SGE_EXECD_PORT=${SGE_EXECD_PORT:-16445}
END
    source "$dir/env"
    cd "$dir/setup"

    # The master refuses clients whose name differs from the reverse lookup of
    # their address. Aliasing this host to localhost avoids editing /etc/hosts.
    echo localhost > "$common/act_qmaster"
    echo "localhost $(hostname)" > "$common/host_aliases"
    edit admin_user=none ignore_fqdn=true spooling_params="$dir/spooldb" \
        qmaster_spool_dir="$dir/qmaster" < $share/default-bootstrap > "$common/bootstrap"
    edit execd_spool_dir="$dir/execd" mailer=/bin/true administrator_mail=none \
        load_report_time=00:00:02 execd_params=USE_QSUB_GID=true \
        gid_range="${SGE_QMASTER_PORT}00-${SGE_QMASTER_PORT}99" \
        reporting_params="accounting=true reporting=false flush_time=00:00:01 accounting_flush_time=00:00:00" \
        < $share/default-configuration > global
    $lib/spoolinit berkeleydb libspoolb "$dir/spooldb" init
    $lib/spooldefaults configuration global
    $lib/spooldefaults complexes $share/util/resources/centry
    $lib/spooldefaults usersets $share/util/resources/usersets
    $lib/spooldefaults managers root

    /usr/sbin/sge_qmaster
    retry 30 qconf -sh
    qconf -as localhost
    qconf -ssconf | edit schedule_interval=0:0:1 flush_submit_sec=1 flush_finish_sec=1 \
        schedd_job_info=true job_load_adjustments=NONE \
        weight_priority=1 weight_urgency=0.1 > scheduler
    qconf -Msconf scheduler
    qconf -Ap $share/util/resources/pe/smp
    qconf -Ap $share/util/resources/pe/mpi
    # A consumable limit without a default kills every job that does not ask for it.
    qconf -sc | awk '$1 == "h_vmem" { $6 = "YES"; $7 = "2G" } 1' > complexes
    printf '%s\n' 'gpu gpu INT <= YES JOB 0 0' 'fast fast BOOL == YES NO 0 0' >> complexes
    qconf -Mc complexes
    for project in chem bio; do
        printf 'name %s\noticket 0\nfshare 0\nacl NONE\nxacl NONE\n' $project > project
        qconf -Aprj project
    done
    # As at a new site, the queues give every script to csh, whatever its first line says.
    local slots=${SLOTS:-8}
    qconf -sq | edit qname=all.q hostlist=localhost slots="$slots" pe_list="smp mpi" \
        tmpdir="$dir/tmp" load_thresholds=NONE shell=/bin/csh shell_start_mode=posix_compliant > queue
    qconf -Aq queue
    edit qname=short.q seq_no=1 h_rt=0:30:00 < queue > short
    qconf -Aq short
    qconf -mattr exechost complex_values "slots=$slots,h_vmem=32G,gpu=2,fast=true" localhost

    start_execd
}

start_execd() {
    /usr/sbin/sge_execd
    retry 30 queue_ready
}

stop_master() {
    source "$dir/env"
    # The master saves its last job id only now and then, and would use ids again.
    local last
    last=$(cd / && runuser -u ada -- qsub -terse -h -b y true)
    qdel "$last"
    stop "$dir/qmaster/qmaster.pid"
    echo "$last" > "$dir/qmaster/jobseqnum"
}

# The execution daemon would take up to a minute to call the master again.
start_master() {
    source "$dir/env"
    stop "$dir/execd/localhost/execd.pid"
    /usr/sbin/sge_qmaster
    retry 30 qconf -sh
    start_execd
}

# stop PIDFILE: the state is disposable, so skip the master's slow clean shutdown.
stop() {
    [[ -s $1 ]] || return 0
    local pid
    pid=$(<"$1")
    gone "$pid" || { kill -9 "$pid" || true; retry 10 gone "$pid"; }
    rm -f "$1"
}

down() {
    stop "$dir/qmaster/qmaster.pid"
    stop "$dir/execd/localhost/execd.pid"
    # Jobs outlive the daemons: end each one's process group, then its shepherd.
    local job
    for job in "$dir"/execd/localhost/active_jobs/*; do
        if [[ -s $job/pid && -s $job/job_pid ]] && ! gone "$(<"$job/pid")"; then
            kill -9 -- "-$(<"$job/job_pid")" || true
        fi
        stop "$job/pid"
    done
}

"$1" >&2
[[ $1 != up ]] || cat "$dir/env"
