"""What sbatch says of a submission that it only tests. Each test uses up a job id."""

import re
from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters.base import Adapter
from scheduler.adapters.slurm import variables
from scheduler.adapters.slurm.replies import LOST_IN_TRANSIT, NOT_CONNECTED
from scheduler.adapters.slurm.submission import TEST_ONLY_ANSWER
from scheduler.commands import Reply
from scheduler.errors import Refused, Unreachable
from scheduler.reports import Trial
from scheduler.requests import Submission

_TRIAL_START = re.compile(r"to start at ([0-9-]{10}T[0-9:]{8}[+-][0-9]{4})")


def trial(adapter: Adapter, submission: Submission) -> Trial:
    # First, where no further argument can take it for its value.
    arguments = ("--test-only", *submission.options.arguments)
    options = replace(submission.options, arguments=arguments)
    try:
        command = adapter.submit_command(replace(submission, options=options))
    except Refused as problem:
        return Trial(is_accepted=False, words=str(problem))
    env = {**command.env, **variables.FOR_TRIALS}
    return read_trial(adapter.run(replace(command, env=env)))


def read_trial(reply: Reply) -> Trial:
    words = reply.complaint
    if reply.exit_code == 0 and TEST_ONLY_ANSWER.search(reply.error_text):
        start = _TRIAL_START.search(reply.error_text)
        moment = datetime.fromisoformat(start[1]).astimezone(UTC) if start else None
        return Trial(is_accepted=True, words=words, estimated_start=moment)
    is_lost = LOST_IN_TRANSIT.search(words) or NOT_CONNECTED.search(words)
    if is_lost or reply.exit_code not in (1, 255):
        raise Unreachable(words)
    return Trial(is_accepted=False, words=words)
