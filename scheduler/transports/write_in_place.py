"""Writes a finished draft into an existing file, so that it keeps its owner, ACL and hard links.

Both transports run this as a separate script, which outlives the connection and the portal.
"""

import posixpath
import secrets
import shlex

from scheduler.model.commands import Reply
from scheduler.model.errors import Refused
from scheduler.transports import file_scripts
from scheduler.transports.files import CHUNK_BYTES

PARTLY_WRITTEN = 200
LOCK_SECONDS = 20


def script(path: str) -> str:
    """Return the bash that writes the file `$draft`, in the current directory, into `path`.

    The draft is first given a name that pages list and that the clean-up of drafts leaves alone. If
    the machine dies, the user finds the new content there.
    """
    kept = f"./{posixpath.basename(path)[:50]}.unsaved-{secrets.token_hex(4)}"
    return f"""
        trap '' HUP INT PIPE TERM
        path={shlex.quote(path)} kept={shlex.quote(kept)}
        put() {{ dd of="$path" bs={CHUNK_BYTES} conv=nocreat,notrunc,fsync status=none "$@"; }}

        put if=/dev/null || exit  # Some files, such as a running program, cannot be written.
        # Two saves at once would mix. Not every file system has locks.
        if [[ -e $path ]] && {{ exec 9>>"$path"; }} 2>/dev/null; then
            flock -w {LOCK_SECONDS} -E 75 9 2>/dev/null
            (($? != 75)) || fail 'Another program has locked the file. Save it again later.'
        fi
        sizes=$(stat -c '%s %b %B %a' -- "$path") && new=$(stat -c %s -- "$draft") || exit
        set -- $sizes
        old=$1 taken=$(($2 * $3)) mode=$4
        trap 'rm -f -- "$draft" "$kept"' EXIT
        mv -T -- "$draft" "$kept" || exit

        # All the space is claimed before an old byte changes: first the holes, then the growth.
        if ((taken < old)) && [[ -r $path ]]; then
            put if="$path" iflag=count_bytes count=$((old < new ? old : new)) || exit
        fi
        if ((new > old)); then
            put if="$kept" iflag=skip_bytes oflag=seek_bytes skip="$old" seek="$old" ||
                {{ truncate -cs "$old" -- "$path"; exit 1; }}
        fi

        trap - EXIT
        put if="$kept" iflag=count_bytes count=$((old < new ? old : new)) &&
            truncate -cs "$new" -- "$path" ||
            {{ printf %s "$PWD/${{kept#./}}"; exit {PARTLY_WRITTEN}; }}
        # Writing takes the setuid and setgid bits away, and only the owner can give them back.
        ((8#$mode < 8#2000)) || chmod "$mode" -- "$path" 2>/dev/null
        rm -f -- "$kept"
    """


def failure(reply: Reply, path: str) -> Refused:
    """Return the error for a script that ends with `script(path)` and has failed."""
    if reply.exit_code != PARTLY_WRITTEN:
        return file_scripts.failure(reply, path)
    shown = path.encode(errors="surrogateescape").decode(errors="replace")
    return Refused(
        f"{shown} may be only partly written: {reply.error_text.strip().rpartition(': ')[2]}. "
        f"Its whole new content is in {reply.text.lstrip()}. Save again, and then delete that file."
    )
