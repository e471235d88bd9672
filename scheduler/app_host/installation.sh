# The arguments are "start DIRECTORY PACKAGE..." or "progress DIRECTORY".
action=$1 directory=$2
shift 2
log=$directory.log state=$directory.state

# A running installation touches its file, since another login node cannot see its process.
stage() {
    local written
    written=$(cat "$state" 2>/dev/null) || written=not-begun
    if [[ $written == done && ! -e $directory/pyvenv.cfg ]]; then
        written=not-begun
    elif [[ $written == running && -z $(find "$state" -mmin -2) ]]; then
        written=interrupted
    fi
    case $written in not-begun | running | done | interrupted) echo "$written" ;; *) echo failed ;; esac
}

install() {
    local python
    for python in python3.{20..9} python3; do
        "$python" -c 'import ensurepip' &>/dev/null && break
    done
    echo "Making a virtualenv with $("$python" --version 2>&1) in $directory"
    "$python" -m venv "$directory" &&
        "$directory/bin/python" -u -m pip install --no-input --disable-pip-version-check "$@"
}

if [[ $action == progress ]]; then
    stage
    tail -n 12 "$log" 2>/dev/null | cut -c 1-500
elif [[ $(stage) != running ]]; then
    mkdir -p "${directory%/*}" && echo running >"$state" && : >"$log" || exit
    set -m # The installation gets a process group of its own, and so outlives this command.
    (
        trap '' HUP
        install "$@" &
        worker=$!
        (while sleep 5 && kill -0 $worker; do touch -c "$state"; done) &>/dev/null &
        # Overwriting in place needs no new space on a disk that the installation has filled.
        if wait $worker; then printf 'done\n\n\n\n'; else printf 'failed\n\n'; fi 1<>"$state"
    ) </dev/null &>"$log" &
fi
