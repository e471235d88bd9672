"""What qsub says of a submission that it only verifies. Each verification uses up a job number."""

from scheduler.adapters.gridengine import replies, waiting
from scheduler.adapters.gridengine import submission as qsub
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.replies import was_killed
from scheduler.errors import Refused, Unreachable
from scheduler.reports import Trial
from scheduler.requests import Submission


def trial(client: Client, submission: Submission) -> Trial:
    """`-w p` asks whether it could start now, and `-w v` whether it could in an empty cluster."""
    try:
        now = _verified(client, submission, "p")
    except Refused as problem:
        return Trial(is_accepted=False, words=str(problem))
    if waiting.NO_QUEUE not in now.words:
        return now
    when_empty = _verified(client, submission, "v")
    if waiting.can_never_start(when_empty.words):
        return when_empty
    return Trial(is_accepted=True, words=f"It would have to wait.\n{now.words}")


def _verified(client: Client, submission: Submission, level: str) -> Trial:
    reply = client.run(qsub.command(client.locate, submission, "-w", level))
    words = reply.all_text
    if not words or was_killed(reply):
        raise Unreachable(reply.complaint)
    if replies.NO_MASTER.search(words):
        raise Unreachable(words)
    words = words.replace("Unable to run job: ", "").removesuffix("Exiting.").strip()
    return Trial(is_accepted=reply.exit_code == 0, words=words[-4000:])
