"""Submits a job at most once, however often that is tried and wherever it is interrupted.

First a marker directory is made in the job's directory, with one ticket in it. The submit command
is wrapped in a script that takes the ticket, and then stores the scheduler's reply in the marker. A
later try finds no ticket, and reads the stored reply. Only a ticket allows a submit, so a job that
deletes the marker can lose the reply, but cannot be submitted again.
"""

from dataclasses import replace

from scheduler.adapters.base import Adapter
from scheduler.in_job import legs, submits
from scheduler.model.commands import Command, Reply
from scheduler.model.errors import DiskFull, Refused, Unreachable
from scheduler.model.requests import PRIVATE_NAME, Submission
from scheduler.workspace.mkdir_with_permissions import MKDIR_LIKE

TICKET_UNUSED = 201
NO_REPLY_YET = 202
WITHDRAWN = 203
DISK_FULL_MESSAGES = ("No space left on device", "Disk quota exceeded")

# Whoever may write to a shared directory may also leave a marker in it, and nobody else.
# The .gitignore hides the folder and itself from git, for everyone who can see into the folder.
# The last echo finds out whether there is room for the reply.
RESERVE = f"""{MKDIR_LIKE}
private=${{marker%/*}}
mkdir_like "$private" "${{private%/*}}" 2>/dev/null
[ -d "$private" ] || mkdir -m 700 -- "$private" || exit
[ -s "$private/.gitignore" ] || [ -L "$private/.gitignore" ] ||
    (umask 022; echo '*' >"$private/.gitignore") 2>/dev/null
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
# The files are all opened before any is read, because the job may be deleting them.
READ_REPLY = f"""
[ -d "$marker/ticket" ] && exit {TICKET_UNUSED}
{{ read -r code <"$marker/exit-code" && exec 3<"$marker/stdout" 4<"$marker/stderr"; }} ||
    exit {NO_REPLY_YET}
cat <&3
cat <&4 >&2
exit "$code"
"""


class Inconclusive(Unreachable):
    """The marker was read, but it does not say whether the scheduler has the job."""


def reserve_submission(adapter: Adapter, submission: Submission, token: str) -> None:
    """Make the ticket that allows one submit. `token` must never have been used before."""
    reply = adapter.run(Command(_script(RESERVE, submission, token)))
    if reply.exit_code:
        raise _write_error(reply, submission)


def submit_command(adapter: Adapter, submission: Submission, token: str) -> Command:
    """Return the scheduler's command, which names a wrapper if the job may continue in legs."""
    return adapter.submit_command(legs.wrapped(adapter, submission, marker_name(token)))


def submit_once(
    adapter: Adapter, submission: Submission, token: str, *, records_submits: bool = False
) -> str:
    """Submit the job unless its ticket has been used, and return the job's id either way.

    `Refused` means that there is no such job. `Unreachable` means that there may be one.
    """
    command = replace(submit_command(adapter, submission, token), fresh_login=True)
    if records_submits:
        marker = marker_path(submission.directory, token)
        command = submits.recording(adapter, command, marker, submission.script)
    reply = adapter.run(_with_ticket(command, submission, token))
    if reply.exit_code == TICKET_UNUSED:
        raise _write_error(reply, submission)
    if reply.exit_code == WITHDRAWN:
        raise Refused("The job was stopped before it reached the scheduler.")
    return _read_job_id(adapter, reply)


def withdraw_submission(adapter: Adapter, submission: Submission, token: str) -> str | None:
    """Use up the ticket without submitting, so that no later try can submit the job.

    Return the job's id if it had been submitted already, and otherwise None.
    """
    decline = Command(("bash", "-c", f"exit {WITHDRAWN}"))
    return _find_submitted_id(adapter, _with_ticket(decline, submission, token))


def recall_submission(adapter: Adapter, submission: Submission, token: str) -> str | None:
    """Return the id that an earlier `submit_once` got, or None if nothing was submitted."""
    return _find_submitted_id(adapter, Command(_script(READ_REPLY, submission, token)))


def _with_ticket(command: Command, submission: Submission, token: str) -> Command:
    """Wrap the command so that it runs only if it gets the ticket, and stores its reply."""
    return replace(command, argv=(*_script(SUBMIT + READ_REPLY, submission, token), *command.argv))


def marker_name(token: str) -> str:
    """Return the marker's path within the directory that the job is submitted from."""
    return f"{PRIVATE_NAME}/run-{token}"


def marker_path(directory: str, token: str) -> str:
    return f"{directory}/{marker_name(token)}"


def _script(text: str, submission: Submission, token: str) -> tuple[str, ...]:
    marker = marker_path(submission.directory, token)
    return ("bash", "-c", f"marker=$1; shift{text}", "jobdeck", marker)


def _find_submitted_id(adapter: Adapter, command: Command) -> str | None:
    """Run a command that reads the marker, and return the job's id or None if there is none."""
    try:
        reply = adapter.run(command)
    # This refusal says nothing about whether an earlier try submitted the job.
    except Refused as problem:
        raise Unreachable(str(problem)) from problem
    return None if reply.exit_code in (TICKET_UNUSED, WITHDRAWN) else _read_job_id(adapter, reply)


def _read_job_id(adapter: Adapter, reply: Reply) -> str:
    if reply.exit_code == NO_REPLY_YET:
        raise Inconclusive("The submit command was started, but its answer is missing.")
    try:
        return adapter.read_submit_reply(reply)
    except Unreachable as problem:
        raise Inconclusive(str(problem)) from problem


def _write_error(reply: Reply, submission: Submission) -> Refused:
    if any(words in reply.error_text for words in DISK_FULL_MESSAGES):
        return DiskFull(
            f"The disk or your quota is full at {submission.directory}. "
            "Delete some files and try again."
        )
    return Refused(f"The job's directory cannot be written to. {reply.complaint}")
