"""Holds a bash function that makes a directory with the permissions of another."""

# `mkdir_like NEW MODEL` makes the directory NEW, which is never more open than the directory MODEL.
# If NEW cannot be given MODEL's group, its own group gets only what everyone has. If MODEL's ACL
# cannot be copied, NEW stays private, because the group bits would then apply to other people.
MKDIR_LIKE = r"""
mkdir_like() {
    mkdir -m 700 -- "$1" || return
    local mode has_group=
    {
        mode=$((8#$(stat -Lc %a -- "$2")))
        chgrp --reference="$2" -- "$1" && has_group=1
        if ls -ldLq -- "$1" "$2" | grep -q '^.\{10\}+'; then
            local script='s/^group::.*/group::---/'
            getfacl -cnpE -- "$2" | sed "${has_group:+#}$script" | setfacl -k --set-file=- -- "$1"
            mode=$((mode & 8#7000 | 8#$(stat -c %a -- "$1")))
        elif [[ ! $has_group ]]; then
            mode=$((mode & 8#1700 | (mode >> 3 & mode & 7) * 8#11))
        fi
        chmod "$(printf %o $((mode | 8#700)))" -- "$1"
    } 2>/dev/null
    return 0
}
"""
