"""Submits a job at most once, however often it is tried and wherever it is interrupted.

A marker is first reserved in the job's directory, with one ticket in it. The submit command is
wrapped in a script that takes the ticket and then leaves the scheduler's reply there. A later
attempt finds no ticket and reads that reply. As only a ticket allows a submit, a job that deletes
the marker can lose the reply, but cannot be submitted again.
"""

from dataclasses import replace

from scheduler.adapters.base import Adapter
from scheduler.model.commands import Command, Reply
from scheduler.model.errors import DiskFull, Refused, Unreachable
from scheduler.model.requests import PRIVATE_NAME, Submission
from scheduler.workspace.mkdir_with_permissions import MKDIR_LIKE

NOT_CLAIMED = 201
NO_REPLY_YET = 202
WITHDRAWN = 203
NO_ROOM = ("No space left on device", "Disk quota exceeded")

# Whoever may write to a shared directory may also leave a marker in it, and nobody else.
# The echo finds out whether there is room for the reply.
RESERVE = f"""{MKDIR_LIKE}
private=${{marker%/*}}
mkdir_like "$private" "${{private%/*}}" 2>/dev/null
[ -d "$private" ] || mkdir -m 700 -- "$private" || exit
mkdir -m 700 -- "$marker" || exit
{{ echo >"$marker/stdout" && mkdir -- "$marker/ticket"; }} || {{ rm -rf -- "$marker"; exit 1; }}
"""
# The trap lets the reply be stored even if the connection is cut meanwhile.
SUBMIT = """
trap '' HUP PIPE
if [ -d "$marker/ticket" ] && rmdir -- "$marker/ticket"; then
    "$@" >"$marker/stdout" 2>"$marker/stderr"
    echo $? >"$marker/exit-code"
fi
"""
# Opened before they are read, as the job may be deleting them.
READ_REPLY = f"""
[ -d "$marker/ticket" ] && exit {NOT_CLAIMED}
{{ read -r code <"$marker/exit-code" && exec 3<"$marker/stdout" 4<"$marker/stderr"; }} ||
    exit {NO_REPLY_YET}
cat <&3
cat <&4 >&2
exit "$code"
"""


class Inconclusive(Unreachable):
    """The marker was looked at, and it does not say whether the scheduler has the job."""


def reserve_submission(adapter: Adapter, submission: Submission, token: str) -> None:
    """Allow one submit under `token`, which must never have been reserved before."""
    reply = adapter.run(Command(_script(RESERVE, submission, token)))
    if reply.exit_code:
        raise _unwritable(reply, submission)


def submit_once(adapter: Adapter, submission: Submission, token: str) -> str:
    """The id of the one job that is submitted under `token`.

    `Refused` means that there is no such job; `Unreachable`, that there may be.
    """
    command = replace(adapter.submit_command(submission), fresh_login=True)
    reply = adapter.run(_claiming(command, submission, token))
    if reply.exit_code == NOT_CLAIMED:
        raise _unwritable(reply, submission)
    if reply.exit_code == WITHDRAWN:
        raise Refused("The job was stopped before it reached the scheduler.")
    return _read(adapter, reply)


def withdraw_submission(adapter: Adapter, submission: Submission, token: str) -> str | None:
    """The id of the job under `token`. If there is none, no attempt will ever submit one."""
    decline = Command(("bash", "-c", f"exit {WITHDRAWN}"))
    return _look(adapter, _claiming(decline, submission, token))


def recall_submission(adapter: Adapter, submission: Submission, token: str) -> str | None:
    """As `submit_once`, but it only reads what an earlier attempt left. None if there was none."""
    return _look(adapter, Command(_script(READ_REPLY, submission, token)))


def _claiming(command: Command, submission: Submission, token: str) -> Command:
    return replace(command, argv=(*_script(SUBMIT + READ_REPLY, submission, token), *command.argv))


def _script(text: str, submission: Submission, token: str) -> tuple[str, ...]:
    marker = f"{submission.directory}/{PRIVATE_NAME}/run-{token}"
    return ("bash", "-c", f"marker=$1; shift{text}", "jobdeck", marker)


def _look(adapter: Adapter, command: Command) -> str | None:
    try:
        reply = adapter.run(command)
    except Refused as problem:  # which says nothing about an earlier attempt
        raise Unreachable(str(problem)) from problem
    return None if reply.exit_code in (NOT_CLAIMED, WITHDRAWN) else _read(adapter, reply)


def _read(adapter: Adapter, reply: Reply) -> str:
    if reply.exit_code == NO_REPLY_YET:
        raise Inconclusive("The submit command was started, but its answer is missing.")
    try:
        return adapter.read_submit_reply(reply)
    except Unreachable as problem:
        raise Inconclusive(str(problem)) from problem


def _unwritable(reply: Reply, submission: Submission) -> Refused:
    if any(words in reply.error_text for words in NO_ROOM):
        return DiskFull(
            f"The disk or your quota is full at {submission.directory}. "
            "Delete some files and try again."
        )
    return Refused(f"The job's directory cannot be written to. {reply.complaint}")
