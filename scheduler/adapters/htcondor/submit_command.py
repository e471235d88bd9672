"""Builds the command for a submission or its dry run, which may have to plan a rerun first."""

from dataclasses import replace

from scheduler.adapters.base import Adapter
from scheduler.adapters.htcondor import rerun as htcondor_rerun
from scheduler.adapters.htcondor import submission as condor_submit
from scheduler.adapters.shared.replies import (
    REQUEST_TIMEOUT_SECONDS,
)
from scheduler.model.commands import Command
from scheduler.model.errors import Unsupported
from scheduler.model.requests import (
    Submission,
)


def build(adapter: Adapter, submission: Submission, is_dry: bool = False) -> Command:
    if submission.dependencies:
        raise Unsupported(adapter.dependency_rules.note)
    program = adapter.command(
        "condor_submit", directory=submission.directory, timeout_seconds=REQUEST_TIMEOUT_SECONDS
    )
    rerun = None
    if submission.only_tasks:
        request = condor_submit.request_for(submission)
        rerun = htcondor_rerun.plan(
            adapter.run, submission, submission.only_tasks, request.written, request.count
        )
    argv = condor_submit.argv(program.argv[0], submission, rerun, is_dry)
    return replace(program, argv=argv, fresh_login=True)
