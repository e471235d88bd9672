#!/bin/bash
# A one-host HTCondor pool for tests, on loopback, with all its state under DIR.
#
#   htcondor.sh install /opt/jobdeck-htcondor
#   eval "$(htcondor.sh up DIR)"    # as root; DIR must be new and reachable by all users
#   htcondor.sh down DIR
#
# Debian 12 has no HTCondor, so `install` unpacks Debian 13's package with its libraries.
# `up` takes it from HTCONDOR_PREFIX (default /opt/jobdeck-htcondor), and listens on CONDOR_PORT.
set -euo pipefail
source "$(dirname "$0")/debian13.sh"

[[ $# == 2 && $1 =~ ^(install|up|down)$ ]] || { echo "usage: $0 install|up|down DIR" >&2; exit 2; }
dir=$(realpath -m "$2")
prefix=$(realpath -m "${HTCONDOR_PREFIX:-/opt/jobdeck-htcondor}")

# retry SECONDS COMMAND...
retry() {
    local end=$((SECONDS + $1)); shift
    until "$@" &>/dev/null; do
        ((SECONDS < end)) || { echo "timed out: $*" >&2; return 1; }
        sleep 0.2
    done
}

pool_ready() { condor_q && [[ $(condor_status -af Name) && $(condor_status -schedd -af Name) ]]; }
gone() { ! ps -o stat=,comm= -p "$1" | grep -q '^[^Z].* condor_master'; }

unpack() {
    local prefix=$dir
    [[ ! -d $prefix/tools ]] || return 0
    umask 022
    unpack_from_debian13 "$prefix" condor
    use_unpacked_libraries "$prefix" "$prefix/usr/lib:$prefix/usr/lib/condor" \
        "$prefix"/usr/{bin,sbin,libexec/condor}/condor_*
    mkdir "$prefix/tools" && ln -s "$prefix"/usr/{bin,sbin}/condor_* "$prefix/tools"
}

up() {
    [[ ! -e $dir/spool ]] || { echo "$dir already holds a pool" >&2; exit 1; }
    umask 022
    [[ -d $prefix/tools ]] || { echo "first run: $0 install $prefix" >&2; exit 1; }
    mkdir -p "$dir"
    install -d -o daemon -g daemon "$dir"/{log,spool,execute,lock}
    cat > "$dir/condor_config" <<END
RELEASE_DIR = $prefix/usr
LIBEXEC = \$(RELEASE_DIR)/libexec/condor
LIB = \$(RELEASE_DIR)/lib/condor
LOCAL_DIR = $dir
LOCK = $dir/lock
CREATE_LOCKS_ON_LOCAL_DISK = false
CONDOR_IDS = $(id -u daemon).$(id -g daemon)
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD

# Loopback only; no reports, mail or host tuning.
NETWORK_INTERFACE = 127.0.0.1
NETWORK_HOSTNAME = localhost
BIND_ALL_INTERFACES = false
ENABLE_IPV6 = false
CONDOR_HOST = 127.0.0.1
COLLECTOR_HOST = 127.0.0.1:${CONDOR_PORT:-19618}
SCHEDD_NAME = ap@localhost
USE_SHARED_PORT = false
CONDOR_DEVELOPERS = NONE
CONDOR_DEVELOPERS_COLLECTOR = NONE
MAIL = /bin/true
SENDMAIL = /bin/true
ENABLE_KERNEL_TUNING = false
DISCARD_SESSION_KEYRING_ON_STARTUP = false
ENABLE_URL_TRANSFERS = false
BASE_CGROUP =
DOCKER =
SINGULARITY =
JAVA =

# Users are who Unix says they are, and their jobs run as them.
UID_DOMAIN = localhost
FILESYSTEM_DOMAIN = localhost
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
SEC_DEFAULT_AUTHENTICATION = REQUIRED
ALLOW_READ = *
ALLOW_WRITE = *@localhost
ALLOW_ADMINISTRATOR = root@localhost condor@localhost daemon@localhost
ALLOW_DAEMON = \$(ALLOW_ADMINISTRATOR)
ALLOW_NEGOTIATOR = \$(ALLOW_ADMINISTRATOR)
MOUNT_UNDER_SCRATCH =

# One machine, dressed as an OSPool node, that holds jobs which exceed request_memory.
NUM_CPUS = ${SLOTS:-8}
MEMORY = 16384
OSGVO_OS_STRING = "RHEL 9"
STARTD_ATTRS = OSGVO_OS_STRING
use POLICY : Hold_If_Memory_Exceeded
RUNBENCHMARKS = false

# React within seconds rather than minutes.
NEGOTIATOR_INTERVAL = 1
NEGOTIATOR_MIN_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 1
SCHEDD_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
UPDATE_INTERVAL = 2
POLLING_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 1
STARTER_INITIAL_UPDATE_INTERVAL = 1
STARTER_UPDATE_INTERVAL = 2
SHADOW_QUEUE_UPDATE_INTERVAL = 2
PID_SNAPSHOT_INTERVAL = 2
CONDOR_FSYNC = false
DAGMAN_USER_LOG_SCAN_INTERVAL = 1
DAGMAN_MAX_SUBMIT_ATTEMPTS = 1
# Otherwise DAGMan refuses to run in /tmp, where the tests' directories are.
DAGMAN_USE_STRICT = 0
SSH_TO_JOB_SSH_KEYGEN_ARGS = "-N '' -C '' -q -f %f -t ed25519"
END
    echo "export CONDOR_CONFIG=${dir@Q}/condor_config PATH=${prefix@Q}/tools:\$PATH" > "$dir/env"
    source "$dir/env"
    # A job's sshd is not root, so it cannot give a pty to the group tty, and drops the connection.
    # A node's /dev/pts does that for it. Where a container's does not, the pool gets its own.
    local node=()
    [[ $(findmnt -no OPTIONS /dev/pts | tail -n 1) == *gid=* ]] || node=(unshare --mount sh -c
        'mount -t devpts -o newinstance,gid=tty,mode=620,ptmxmode=666 devpts /dev/pts && exec "$@"' sh)
    "${node[@]}" condor_master -pidfile "$dir/log/master.pid" </dev/null &>"$dir/log/master.out"
    retry 60 pool_ready
}

down() {
    [[ -s $dir/log/master.pid ]] || return 0
    local pid
    pid=$(<"$dir/log/master.pid")
    # SIGQUIT is the fast shutdown: the master ends every job and daemon first.
    gone "$pid" || { kill -QUIT "$pid"; retry 60 gone "$pid"; }
}

case $1 in
    install) unpack >&2 ;;
    up) up >&2; cat "$dir/env" ;;
    down) down >&2 ;;
esac
