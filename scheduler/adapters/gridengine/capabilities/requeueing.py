"""Lets a job on Grid Engine requeue itself."""

from scheduler.adapters.capabilities import Requeueing
from scheduler.adapters.gridengine import submission as qsub
from scheduler.adapters.gridengine import values
from scheduler.model.requests import Submission


class GridEngineRequeueing(Requeueing):
    arguments = ("-S", qsub.SHELL)  # The script itself may name another shell.

    def time_limit_seconds(self, submission: Submission) -> int | None:
        asked = qsub.request_of(submission).resources.get("h_rt", "")
        return submission.options.time_limit_seconds or values.duration(asked)

    def requeue(self) -> str:
        return "exit 99"  # With FORBID_RESCHEDULE, this ends the job instead.

    def interpreter(self, submission: Submission) -> list[str]:
        return qsub.interpreter(submission.script_text, qsub.request_of(submission))
