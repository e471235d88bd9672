"""Submits a job at most once, however often it is tried and wherever it is interrupted.

The submit command is wrapped in a script that first claims a marker in the job's directory and
then leaves the scheduler's reply there. A later attempt finds the marker and reads that reply.
"""

from dataclasses import replace

from scheduler.adapters.base import Adapter
from scheduler.commands import Command, Reply
from scheduler.errors import Refused, Unreachable
from scheduler.requests import PRIVATE_NAME, Submission

NOT_CLAIMED = 201
NO_REPLY_YET = 202
WITHDRAWN = 203

# Whoever may write to a shared directory may also leave a marker in it, hence the chmod.
# The trap lets the reply be stored even if the connection is cut meanwhile.
SUBMIT = f"""
marker=$1; shift
private=${{marker%/*}}
{{ mkdir -- "$private" && chmod --reference="${{private%/*}}" -- "$private"; }} 2>/dev/null
[ -d "$private" ] || mkdir -- "$private" || exit {NOT_CLAIMED}
if [ ! -d "$marker" ] && mkdir -- "$marker"; then
    echo >"$marker/stdout" || {{ rm -rf -- "$marker"; exit {NOT_CLAIMED}; }}
    trap '' HUP PIPE
    "$@" >"$marker/stdout" 2>"$marker/stderr"
    echo $? >"$marker/exit-code"
fi
"""
READ_REPLY = f"""
[ -d "$marker" ] || exit {NOT_CLAIMED}
[ -s "$marker/exit-code" ] || exit {NO_REPLY_YET}
cat -- "$marker/stdout"
cat -- "$marker/stderr" >&2
exit "$(cat -- "$marker/exit-code")"
"""


def submit_once(adapter: Adapter, submission: Submission, token: str) -> str:
    """The id of the one job that is submitted under `token`.

    `Refused` means that there is no such job; `Unreachable`, that there may be.
    """
    command = replace(adapter.submit_command(submission), fresh_login=True)
    reply = adapter.run(_claiming(command, _marker(submission, token)))
    if reply.exit_code == NOT_CLAIMED:
        raise Refused(f"The job's directory cannot be written to. {reply.complaint}")
    if reply.exit_code == WITHDRAWN:
        raise Refused("The job was stopped before it reached the scheduler.")
    return _read(adapter, reply)


def withdraw_submission(adapter: Adapter, submission: Submission, token: str) -> str | None:
    """The id of the job under `token`. If there is none, no attempt will ever submit one."""
    decline = Command(("bash", "-c", f"exit {WITHDRAWN}"))
    if (scheduler_id := recall_submission(adapter, submission, token)) is not None:
        return scheduler_id
    return _read_if_any(adapter, adapter.run(_claiming(decline, _marker(submission, token))))


def recall_submission(adapter: Adapter, submission: Submission, token: str) -> str | None:
    """As `submit_once`, but it only reads what an earlier attempt left. None if there was none."""
    script = f'marker=$1\n[ -d "$2" ] || exit {NO_REPLY_YET}\n{READ_REPLY}'
    marker = _marker(submission, token)
    command = Command(("bash", "-c", script, "jobdeck", marker, submission.directory))
    try:
        reply = adapter.run(command)
    except Refused as problem:  # which says nothing about the earlier attempt
        raise Unreachable(str(problem)) from problem
    return _read_if_any(adapter, reply)


def _claiming(command: Command, marker: str) -> Command:
    wrapper = ("bash", "-c", SUBMIT + READ_REPLY, "jobdeck", marker)
    return replace(command, argv=(*wrapper, *command.argv))


def _marker(submission: Submission, token: str) -> str:
    return f"{submission.directory}/{PRIVATE_NAME}/run-{token}"


def _read_if_any(adapter: Adapter, reply: Reply) -> str | None:
    return None if reply.exit_code in (NOT_CLAIMED, WITHDRAWN) else _read(adapter, reply)


def _read(adapter: Adapter, reply: Reply) -> str:
    if reply.exit_code == NO_REPLY_YET:
        raise Unreachable("The submit command was started, but its answer is missing.")
    return adapter.read_submit_reply(reply)
