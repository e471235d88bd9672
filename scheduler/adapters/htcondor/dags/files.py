"""Reads many small files on the cluster with few commands."""

from collections.abc import Iterable
from dataclasses import dataclass

from scheduler.chunks import in_chunks
from scheduler.model.commands import Command, Run
from scheduler.model.errors import Unreachable

TIMEOUT_SECONDS = 60
_START = "jobdeck-files"  # A login profile may print anything before this.
# Only bash's own commands are used, since a DAG may name thousands of files. `read` drops any null
# byte, so that can separate the fields.
_READ = r"""
LC_ALL=C limit=$1; shift
for path; do
    kind=- text=
    if [ -f "$path" ] && [ -r "$path" ]; then
        [ -x "$path" ] && kind=x || kind=f
        IFS= read -r -N "$limit" text <"$path"
    fi
    printf '%s\0%s\0' "$kind" "$text"
done
"""


@dataclass(frozen=True)
class File:
    text: str
    is_executable: bool = False
    is_cut: bool = False


def read_files(run: Run, paths: Iterable[str], limit_bytes: int) -> dict[str, File]:
    """Return the start of each file, by its path. One that cannot be read is left out."""
    found = {}
    for some in in_chunks(list(dict.fromkeys(paths)), 300):
        fields = output_of(run, _READ, str(limit_bytes), *some)
        if len(fields) <= 2 * len(some):
            raise Unreachable("The DAG's files could not be read to their end.")
        for path, kind, data in zip(some, fields[::2], fields[1::2], strict=False):
            if kind != b"-":
                text = data.decode(errors="replace")
                found[path] = File(text, kind == b"x", len(data) >= limit_bytes)
    return found


def output_of(run: Run, script: str, *arguments: str) -> list[bytes]:
    """Run a script, and return the fields that it prints, which are separated by null bytes."""
    argv = ("bash", "-c", rf"printf '{_START}\0'{script}", "jobdeck", *arguments)
    reply = run(Command(argv, timeout_seconds=TIMEOUT_SECONDS))
    _, is_found, rest = reply.stdout.partition(f"{_START}\0".encode())
    if not is_found:
        raise Unreachable(f"The DAG's files could not be read. {reply.complaint}")
    return rest.split(b"\0")
