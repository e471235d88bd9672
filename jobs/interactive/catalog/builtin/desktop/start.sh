#!/bin/bash
if [[ -z $session ]]; then
    for session in startxfce4 mate-session startlxqt startplasma-x11 gnome-session icewm-session \
        openbox fluxbox twm ""; do
        type -P "$session" >/dev/null && break
    done
    [[ $session ]] || fail "This node has no desktop, such as Xfce. Name one as the desktop program."
fi

# Any user of the node can connect to an X display, so it demands this cookie. The file is in
# Xauthority's format, for any host and display.
export XAUTHORITY=$private_dir/xauthority
{
    printf '\377\377\0\0\0\0\0\22MIT-MAGIC-COOKIE-1\0\20'
    head -c 16 /dev/urandom
} >"$XAUTHORITY"

# The socket gets its name only once the desktop is starting, since the session is ready from then.
mkfifo "$private_dir/display"
Xvnc -displayfd 3 -auth "$XAUTHORITY" -nolisten tcp -rfbport -1 -rfbunixpath "$socket.new" \
    -SecurityTypes None -AlwaysShared -geometry 1280x800 -depth 24 -desktop "$HOSTNAME" \
    3>"$private_dir/display" &
read -r number <"$private_dir/display" || fail "Xvnc did not start. It must be TigerVNC 1.9 or later."
export DISPLAY=:$number XDG_SESSION_TYPE=x11 ICEAUTHORITY=$private_dir/iceauthority
# A desktop that remembers its windows here would share them with the user's other sessions.
export XDG_CACHE_HOME=$private_dir/cache
unset DBUS_SESSION_BUS_ADDRESS SESSION_MANAGER WAYLAND_DISPLAY

case $session in
    openbox | fluxbox | twm) type -P xterm >/dev/null && xterm & ;; # These show nothing themselves.
esac
mv "$socket.new" "$socket"
$(type -P dbus-run-session) bash -c "$session"
