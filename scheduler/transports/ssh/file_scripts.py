"""The bash scripts behind each file operation, and how to read what they print.

SFTP is not used: a shell that prints a banner breaks it, and it knows neither the login's umask
nor a full disk.
"""

import errno
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace

from scheduler.commands import Reply
from scheduler.errors import Refused
from scheduler.transports.files import (
    CHUNK_BYTES,
    FileInfo,
    Kind,
    check_path,
    file_error,
    parents_within,
)

# -p ignores BASH_ENV and exported functions, which may redefine rm or cp.
BASH = "bash --norc -p -s"
PRELUDE = """
export LC_ALL=C PATH=/usr/bin:/bin:$PATH
fail() { echo "jobdeck: $1" >&2; exit 1; }
"""

# Linux's words. This machine's `os.strerror` may have others.
ERROR_NUMBERS = {
    "No space left on device": errno.ENOSPC,
    "Disk quota exceeded": errno.EDQUOT,
    "No such file or directory": errno.ENOENT,
    "File exists": errno.EEXIST,
    "Permission denied": errno.EACCES,
    "Operation not permitted": errno.EPERM,
    "Read-only file system": errno.EROFS,
    "Is a directory": errno.EISDIR,
    "Not a directory": errno.ENOTDIR,
    "File name too long": errno.ENAMETOOLONG,
    "Too many levels of symbolic links": errno.ELOOP,
    "Invalid argument": errno.EINVAL,
}
KINDS = {b"f": Kind.FILE, b"d": Kind.DIRECTORY, b"l": Kind.LINK}
DESCRIBE = r"-printf '%y %s %T@ %m %P\0%l\0'"

# In the C locale, find puts a name between single quotes and escapes it as C does.
FIND_COMPLAINT = re.compile(rb"find: '\./(.+)': ([^:]+)")

HOME = 'printf %s "$HOME"'


def resolve(path: str) -> str:
    return f"readlink -mn -- {_quote(path)}"


def stat(path: str) -> str:
    return f"find {_quote(posixpath.join('.', path))} -maxdepth 0 {DESCRIBE}"


def find(directory: str, *, recursive: bool) -> str:
    depth = "-mindepth 1" if recursive else "-mindepth 1 -maxdepth 1"
    return f"cd -P -- {_quote(directory)} && find . -ignore_readdir_race {depth} {DESCRIBE}"


def read(path: str, offset: int, length: int | None) -> str:
    count = "" if length is None else f"count={length:d}"
    return f"""
        path={_quote(path)}
        [[ -d $path ]] && fail 'Is a directory'
        [[ -e $path && ! -f $path ]] && fail 'Invalid argument'
        exec dd if="$path" bs={CHUNK_BYTES} iflag=skip_bytes,count_bytes status=none \\
            skip={offset:d} {count}
    """


def write(path: str, draft: str, mode: int, umask: int, seal: str) -> str:
    """A lost connection looks like the end of the input, so whole input ends with `seal`.

    From within its directory the draft is found even if the directory is renamed.
    """
    directory, name = posixpath.split(draft)
    # An ordinary file keeps the mode it was made with, which a default ACL may have decided.
    set_mode = ":" if mode == 0o666 else f'chmod {mode & ~umask:o} -- "$draft"'
    return f"""
        path={_quote(path)} draft={_quote(name)}
        cd -P -- {_quote(directory)} || exit
        [[ -d $path && ! -L $path ]] && fail 'Is a directory'
        [[ -e $path && ! -w $path ]] && fail 'Permission denied'
        if [[ -e $path ]]; then old=1; umask 077; else old=; umask {(umask | ~mode) & 0o177:o}; fi
        trap 'rm -f -- "$draft"' EXIT
        dd of="$draft" bs={CHUNK_BYTES} conv=excl,fsync status=none || exit
        [[ $(tail -c {len(seal)} -- "$draft") == {seal} ]] || fail 'The upload was cut short'
        truncate -s -{len(seal)} -- "$draft" || exit
        if [[ $old && -e $path ]]; then
            chgrp --reference="$path" -- "$draft" 2>/dev/null  # the user may have left that group
            chmod --reference="$path" -- "$draft" || exit
        else
            {set_mode} || exit
        fi
        mv -fT -- "$draft" "$path" && trap - EXIT
    """


def make_directory(path: str, umask: int, *, exist_ok: bool, within: str) -> str:
    # `mkdir -p` would make `within` again if that had just been deleted.
    return f"""
        umask {umask:o}
        path={_quote(path)}
        for parent in {" ".join(map(_quote, parents_within(within, path)))}; do
            [[ -e $parent ]] || mkdir -- "$parent" || [[ -e $parent ]] || exit
        done
        mkdir -- "$path" {"|| [[ -d $path ]]" if exist_ok else ""}
    """


def make_link(path: str, target: str) -> str:
    return f"ln -sT -- {_quote(target)} {_quote(path)}"


def rename(path: str, new_path: str) -> str:
    # Whether `mv -n` fails when it moves nothing depends on its version.
    return f"""
        old={_quote(path)} new={_quote(new_path)}
        [[ -e $new || -L $new ]] && fail 'File exists'
        mv -nT -- "$old" "$new" || exit
        if [[ -e $old || -L $old ]]; then fail 'File exists'; fi
    """


def remove(path: str) -> str:
    # With a slash at the end, rm would follow a link. -v shows that a long removal is progressing.
    quoted = _quote(path.rstrip("/"))
    return f"stat -- {quoted} >/dev/null && rm -rfv -- {quoted}"


def copy_directories(source: str, target: str, umask: int) -> str:
    """Make in `target` those of the directories in the input that `source` still has."""
    still_there = r"""for name; do [ ! -d "$name" ] || printf '%s\0' "$name"; done"""
    return f"""
        cd -P -- {_quote(source)} || exit
        xargs -0 sh -c {_quote(still_there)} sh | {{ {for_each(target, umask, ["mkdir", "-p"])} }}
    """


def copy_files(source: str, target: str, umask: int) -> str:
    """Copy the files in the input. cp's words for a missing `target` are a vanished file's too."""
    return f"""
        {{ {for_each(source, umask, ["cp", "-fL", "--parents", "-t", target])} }} || exit
        target={_quote(target)}
        [[ -d $target ]] || {{ printf %s "$target"; fail 'No such file or directory'; }}
    """


def for_each(directory: str, umask: int, command: Iterable[str], *, pairs: bool = False) -> str:
    """Run `command` in `directory` on the words of the input, passing over files that have gone.

    After any other failure the words are tried one at a time, and the one at fault is printed.
    Exit code 255 stops xargs.
    """
    step = 2 if pairs else 1
    batch = f"""
        run() {{
            said=$({" ".join(map(_quote, command))} -- "$@" 2>&1) ||
                ! printf '%s\\n' "$said" | grep -qv ': No such file or directory$'
        }}
        run "$@" && exit
        while (($#)); do
            run "${{@:1:{step}}}" || {{ printf %s "${step}"; echo "$said" >&2; exit 255; }}
            shift {step}
        done
    """
    return f"""
        umask {umask:o}
        cd -P -- {_quote(directory)} || exit
        xargs -0r {"-n 2" if pairs else ""} bash --norc -p -c {_quote(batch)} bash
    """


def words(texts: Iterable[str]) -> bytes:
    """The input of a `for_each` script."""
    return b"".join(check_path(text).encode(errors="surrogateescape") + b"\0" for text in texts)


def entries(chunks: Iterable[bytes]) -> Iterator[FileInfo]:
    fields = _fields(chunks)
    for description, target in zip(fields, fields, strict=False):
        kind, size, modified, mode, name = description.split(b" ", 4)
        if kind == b"l" and not target:  # the link vanished before its target was read
            continue
        yield FileInfo(
            name=decode(name),
            kind=KINDS.get(kind, Kind.OTHER),
            size=int(size),
            modified=float(modified),
            mode=int(mode, 8),
            link_target=decode(target),
        )


def decode(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def failure(reply: Reply, path: str) -> Refused:
    for line in reply.error_text.splitlines():
        if number := ERROR_NUMBERS.get(line.rpartition(": ")[2]):
            return file_error(number, path)
    return Refused(reply.complaint)


def check_find(reply: Reply, directory: str) -> None:
    """Raise what went wrong in a `find` script, unless that is only that something vanished.

    In spite of -ignore_readdir_race, find complains of a directory that goes before it is opened.
    """
    if not reply.exit_code:
        return
    for line in reply.stderr.splitlines() or [b""]:
        complaint = FIND_COMPLAINT.fullmatch(line)
        if not complaint or not (number := ERROR_NUMBERS.get(decode(complaint[2]))):
            raise failure(replace(reply, stderr=line), directory)
        if number != errno.ENOENT:
            name = decode(complaint[1].decode("unicode_escape").encode("latin-1"))
            raise file_error(number, f"{directory}/{name}")


def _fields(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\0")
        yield from whole


def _quote(path: str) -> str:
    return shlex.quote(check_path(path))
