# This file gives an app from Open OnDemand the functions and the order of steps that it expects.
# start.sh sources it, and then calls run_app.

export host=localhost start_dir=$PWD staged_root=$app_dir/template
export JOBDECK_SESSION_PORT=${port:-}

# A login by another shell leaves bash without the function.
type module &>/dev/null || source "${MODULESHOME:-}/init/bash" &>/dev/null
[[ $(type -t module) == function ]] && export -f module

# This prints the port at which Jobdeck looks for the app.
session_port() {
    echo "$JOBDECK_SESSION_PORT"
}

random_number() {
    shuf -i "$1-$2" -n 1
}

# The argument is PORT or HOST:PORT. The host is always this one.
port_used() {
    (: <"/dev/tcp/127.0.0.1/${1##*:}") 2>/dev/null ||
        (: <"/dev/tcp/::1/${1##*:}") 2>/dev/null
}

# This prints a further port that is free.
find_port() {
    local found tries
    for tries in {1..100}; do
        found=$(random_number "${2:-2000}" "${3:-65535}")
        if [[ $found != "$JOBDECK_SESSION_PORT" ]] && ! port_used "$found"; then
            echo "$found"
            return
        fi
    done
    return 1
}

wait_until_port_used() {
    local deadline=$((SECONDS + ${2:-30}))
    until port_used "$1"; do
        ((SECONDS < deadline)) && kill -0 "${SCRIPT_PID:-$$}" 2>/dev/null || return 1
        sleep 0.2
    done
}

create_passwd() {
    head -c 4096 /dev/urandom | LC_ALL=C tr -dc 'a-zA-Z0-9' | cut -c "1-${1:-8}"
}

clean_up() {
    exit "${1:-0}"
}

# Some apps call this to get the functions above, which are already exported.
source_helpers() {
    :
}

export -f session_port random_number port_used find_port wait_until_port_used create_passwd
export -f clean_up source_helpers

# This replaces a leading ~ or $HOME in the variable of that name.
expand_home() {
    local jobdeck_home
    for jobdeck_home in '~' '$HOME' '${HOME}'; do
        if [[ ${!1}/ == "$jobdeck_home"/* ]]; then
            printf -v "$1" %s "$HOME${!1#"$jobdeck_home"}"
        fi
    done
}

refuse_ruby() {
    local found
    [[ -e $app_dir/$1 ]] && found=$(grep -a -n -m 1 '<%' "$app_dir/$1") || return 0
    fail "Line ${found%%:*} of $1 still holds Ruby from Open OnDemand. Rewrite it in the app's template."
}

# The app's scripts write passwords beside themselves, so only the owner may enter there.
enter_staged_root() {
    mkdir -p "$staged_root" && chmod go= "$staged_root" && cd "$staged_root" ||
        fail "This node cannot enter $staged_root."
}

# The X display demands a cookie, so it stays closed even with `listen: socket`. The file is in
# Xauthority's format, for any host and display.
start_desktop() {
    local number listen=(-rfbport -1 -rfbunixpath "${socket:-}")
    # In a private network, the display needs no socket in /tmp, whose name another may have.
    [[ $JOBDECK_SESSION_PORT ]] && listen=(-rfbport "$port" -localhost -nolisten unix -listen local)
    export XAUTHORITY=$private_dir/xauthority ICEAUTHORITY=$private_dir/iceauthority
    {
        printf '\377\377\0\0\0\0\0\22MIT-MAGIC-COOKIE-1\0\20'
        head -c 16 /dev/urandom
    } >"$XAUTHORITY"
    mkfifo "$private_dir/display"
    Xvnc -displayfd 3 -auth "$XAUTHORITY" -nolisten tcp "${listen[@]}" \
        -SecurityTypes None -AlwaysShared -geometry 1280x800 -depth 24 -desktop "$HOSTNAME" \
        3>"$private_dir/display" &
    read -r number <"$private_dir/display" ||
        fail "Xvnc did not start. It must be TigerVNC 1.9 or later."
    export DISPLAY=:$number XDG_SESSION_TYPE=x11
    unset DBUS_SESSION_BUS_ADDRESS SESSION_MANAGER WAYLAND_DISPLAY
    JOBDECK_SESSION_PORT= # The app's own scripts may use $port for something else.
}

run_app() {
    trap 'cd "$staged_root"; if [[ -e clean.sh ]]; then source ./clean.sh; fi' EXIT
    trap 'exit 143' TERM
    if [[ -e $staged_root/before.sh ]]; then
        source "$staged_root/before.sh"
    fi
    if [[ $JOBDECK_SESSION_PORT && ${port:-} != "$JOBDECK_SESSION_PORT" ]]; then
        fail "template/before.sh changes \$port. The app must listen on the port that it is given."
    fi
    # The subshell keeps a `set -x` of the app from writing the password to the log.
    (
        set +x
        if [[ ${password:-} ]]; then
            umask 077
            printf '%s\n' "$password" >"$staged_root/.password"
            echo "If the app asks for a password, it is in $staged_root/.password"
        fi
    )

    if [[ -x $staged_root/script.sh ]]; then
        "$staged_root/script.sh" &
    else
        bash "$staged_root/script.sh" &
    fi
    SCRIPT_PID=$!
    if [[ -e $staged_root/after.sh ]]; then
        source "$staged_root/after.sh"
    fi
    wait "$SCRIPT_PID"
}
