"""Changes what a waiting job on LSF depends on."""

from collections.abc import Sequence

from scheduler.adapters.capabilities import DependencyChanges
from scheduler.adapters.lsf import submission as bsub
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.lsf.expressions import dependencies
from scheduler.model.dependencies import Dependency
from scheduler.model.errors import Unreachable
from scheduler.model.requests import Submission


class LsfDependencyChanges(DependencyChanges):
    def change_dependencies(
        self, submission_id: str, submission: Submission, old: Sequence[Dependency]
    ) -> None:
        client = Client(self.adapter)
        written = [flag.value for flag in bsub.own_flags(submission) if flag.name == "-w"]
        wanted = dependencies.expression(submission.dependencies, written)
        reply = client.ask("bmod", *(("-w", wanted) if wanted else ("-wn",)), submission_id)
        if reply.exit_code:
            raise Unreachable(reply.complaint)
