"""Builds the bash script behind each file operation, and reads what the scripts print.

SFTP is not used, because a shell that prints a banner breaks it, and because it knows neither the
login's umask nor a full disk.
"""

import errno
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace

from scheduler.model.commands import Reply
from scheduler.transports import write_in_place
from scheduler.transports.file_scripts import ERROR_NUMBERS, failure
from scheduler.transports.files import (
    CHUNK_BYTES,
    FileInfo,
    Kind,
    check_path,
    file_error,
    parents_within,
)
from scheduler.transports.ssh.remote_files.permission_scripts import unescape

KINDS = {b"f": Kind.FILE, b"d": Kind.DIRECTORY, b"l": Kind.LINK}
DESCRIBE = r"-printf '%y %s %T@ %m %P\0%l\0'"

# In the C locale, find puts a name between single quotes and escapes it as C does.
FIND_ERROR = re.compile(rb"find: '\./(.+)': ([^:]+)")

HOME = 'printf %s "$HOME"'

# This gives $draft the owner, mode and attributes of $path, or fails. In this order the draft is
# never more open than the file. cp silently skips some kinds of ACL, so its work is checked.
# Without getfattr, cp is trusted only on file systems that have no such kind.
MAKE_IDENTICAL = """
attributes() { getfattr --absolute-names -d -m - -e hex -- "$1" | sed 1d | sort; }
make_identical() {
    [[ $(stat -c %h -- "$path") == 1 ]] &&
        chown --reference="$path" -- "$draft" &&
        cp --attributes-only --preserve=mode,xattr -T -- "$path" "$draft" &&
        [[ $(stat -c '%u %g %a' -- "$path") == "$(stat -c '%u %g %a' -- "$draft")" ]] || return
    if type -P getfattr >/dev/null; then
        [[ $(attributes "$path") == "$(attributes "$draft")" ]]
    else
        [[ $(stat -fc %T .) =~ ^(ext|xfs|btrfs|tmpfs) ]]
    fi
}
"""


def resolve(path: str) -> str:
    return f"readlink -mn -- {_quote(path)}"


def stat(path: str) -> str:
    return f"find {_quote(posixpath.join('.', path))} -maxdepth 0 {DESCRIBE}"


def find(directory: str, *, recursive: bool) -> str:
    depth = "-mindepth 1" if recursive else "-mindepth 1 -maxdepth 1"
    return f"cd -P -- {_quote(directory)} && find . -ignore_readdir_race {depth} {DESCRIBE}"


def list_each(directory: str) -> str:
    """Return a script that lists the folders in its input, whose names must begin with ./."""
    describe = DESCRIBE.replace("%P", "%p")
    batch = f'find -H "$@" -ignore_readdir_race -mindepth 1 -maxdepth 1 {describe}'
    return f"cd -P -- {_quote(directory)} && xargs -0r sh -c {_quote(batch)} sh"


def set_mode(path: str, mode: int) -> str:
    return f"chmod {mode:o} -- {_quote(path)}"


def read(path: str, offset: int, length: int | None) -> str:
    count = "" if length is None else f"count={length:d}"
    return f"""
        path={_quote(path)}
        [[ -d $path ]] && fail 'Is a directory'
        [[ -e $path && ! -f $path ]] && fail 'Invalid argument'
        exec dd if="$path" bs={CHUNK_BYTES} iflag=skip_bytes,count_bytes status=none \\
            skip={offset:d} {count}
    """


def write(path: str, draft: str, mode: int, umask: int, end_marker: str) -> str:
    """Return a script that writes its input to `path`, by way of `draft`.

    A lost connection looks like the end of the input, so complete input must end with `end_marker`.
    The script works inside the draft's directory, so that it finds the draft even if that directory
    is renamed.
    """
    directory, name = posixpath.split(draft)
    return f"""
        {MAKE_IDENTICAL}
        is_old() {{ [[ -f $path && ! -L $path ]]; }}
        path={_quote(path)} draft={_quote(name)} mode=$((8#{mode:o})) spare=
        cd -P -- {_quote(directory)} || exit
        [[ -d $path && ! -L $path ]] && fail 'Is a directory'
        if is_old; then
            [[ -w $path ]] || fail 'Permission denied'
            [[ -w . ]] || {{ spare=1; cd -P -- "$HOME" || exit; }}
            mode=$((8#600))
        fi
        umask {(umask | ~mode) & 0o177:o}
        trap 'rm -f -- "$draft"' EXIT
        # A default ACL overrides the umask, but not the mode with which install makes a file.
        how=excl
        ((mode & 8#77)) || {{ how=nocreat; install -m 600 -T /dev/null "$draft" || exit; }}
        dd of="$draft" bs={CHUNK_BYTES} conv=$how,fsync status=none || exit
        [[ $(tail -c {len(end_marker)} -- "$draft") == {end_marker} ]] ||
            fail 'The upload was cut short'
        truncate -s -{len(end_marker)} -- "$draft" || exit
        # This fails if the portal has given up, and a newer save may have been made since.
        echo || exit
        if [[ $spare ]] || {{ is_old && ! make_identical 2>/dev/null; }}; then
            chmod 600 -- "$draft" || exit
            {write_in_place.script(path)}
            exit
        fi
        if ((mode != 8#666)) && ! is_old; then
            # Whoever may read it by the umask or a default ACL may also run it, within the mode.
            made=$((8#$(stat -c %a -- "$draft")))
            chmod "$(printf %o $(((made | (made & 8#444) >> 2) & mode)))" -- "$draft" || exit
        fi
        mv -fT -- "$draft" "$path" && trap - EXIT
    """


def make_directory(path: str, umask: int, *, exist_ok: bool, within: str, mode: int) -> str:
    # An ordinary directory keeps the mode it was made with, which a default ACL may have decided.
    option = "" if mode == 0o777 else f"-m {mode & ~umask:o}"
    # `mkdir -p` would make `within` again if that had just been deleted.
    return f"""
        umask {umask:o}
        path={_quote(path)}
        for parent in {" ".join(map(_quote, parents_within(within, path)))}; do
            [[ -e $parent ]] || mkdir -- "$parent" || [[ -e $parent ]] || exit
        done
        mkdir {option} -- "$path" {"|| [[ -d $path ]]" if exist_ok else ""}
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


def copy_directories(source: str, target: str, umask: int, denied_bits: int) -> str:
    """Return a script that makes in `target` each directory in its input that `source` has.

    The new directories get none of the permission bits in `denied_bits`.
    """
    still_there = r"""for name; do [ ! -d "$name" ] || printf '%s\0' "$name"; done"""
    make = for_each(target, umask | denied_bits, f'mkdir -p -- "$@" && {_fix_modes(denied_bits)}')
    return f"""
        cd -P -- {_quote(source)} || exit
        xargs -0 sh -c {_quote(still_there)} sh | {{ {make} }}
    """


def copy_files(source: str, target: str, umask: int, denied_bits: int) -> str:
    """Return a script that copies the files in its input from `source` to `target`.

    cp has the same message for a missing `target` as for a file that has vanished, so the script
    checks `target` at the end.
    """
    there = _quote(target)
    copy = f"""
        cp -fL --parents -t {there} -- "$@"
        code=$?
        cd -P -- {there} && {_fix_modes(denied_bits)} && exit $code"""
    return f"""
        {{ {for_each(source, umask | denied_bits, copy)} }} || exit
        target={there}
        [[ -d $target ]] || {{ printf %s "$target"; fail 'No such file or directory'; }}
    """


def _fix_modes(denied_bits: int) -> str:
    """Return a command that removes `denied_bits`, and lets the owner read and write.

    A default ACL may have given those bits in spite of the umask. Files whose modes are right are
    left alone, because chmod can cost a directory its setgid bit.
    """
    group, other = (
        "".join(letter for letter, bit in zip("rwx", (4, 2, 1), strict=True) if bits & bit)
        for bits in (denied_bits >> 3, denied_bits)
    )
    is_wrong = "! -perm -600" + (f" -o -perm /{denied_bits:o}" if denied_bits else "")
    change = f"chmod u+rw,g-{group},o-{other}"
    return f'find "${{@/#/./}}" -maxdepth 0 "(" {is_wrong} ")" -exec {change} {{}} +'


def for_each(directory: str, umask: int, commands: str, *, pairs: bool = False) -> str:
    """Return a script that runs `commands` in `directory`, with its input's words as "$@".

    Files that have vanished are skipped. After any other failure the words are tried one at a time,
    and the one at fault is printed. Exit code 255 stops xargs.
    """
    step = 2 if pairs else 1
    batch = f"""
        run() {{
            said=$({{ {commands}; }} 2>&1) ||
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


def encode_words(texts: Iterable[str]) -> bytes:
    """Encode the texts as the input of a `for_each` script, with a NUL after each."""
    return b"".join(check_path(text).encode(errors="surrogateescape") + b"\0" for text in texts)


def parse_entries(chunks: Iterable[bytes]) -> Iterator[FileInfo]:
    """Yield the files that a `find` or `stat` script has printed."""
    fields = _fields(chunks)
    for description, target in zip(fields, fields, strict=False):
        kind, size, modified, mode, name = description.split(b" ", 4)
        if kind == b"l" and not target:  # The link vanished before its target was read.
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


def check_find(reply: Reply, directory: str) -> None:
    """Raise what went wrong in a `find` script, unless that is only that something vanished.

    In spite of -ignore_readdir_race, find complains of a directory that goes before it is opened.
    """
    if not reply.exit_code:
        return
    for line in reply.stderr.splitlines() or [b""]:
        complaint = FIND_ERROR.fullmatch(line)
        if not complaint or not (number := ERROR_NUMBERS.get(decode(complaint[2]))):
            raise failure(replace(reply, stderr=line), directory)
        if number != errno.ENOENT:
            name = unescape(complaint[1])
            raise file_error(number, f"{directory}/{name}")


def _fields(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\0")
        yield from whole


def _quote(path: str) -> str:
    return shlex.quote(check_path(path))
