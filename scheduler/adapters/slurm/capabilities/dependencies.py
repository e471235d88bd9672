"""Changes what a waiting job on Slurm depends on."""

from collections.abc import Sequence

from scheduler.adapters.capabilities import DependencyChanges
from scheduler.adapters.shared import sbatch_dialect
from scheduler.adapters.slurm import dependencies, replies
from scheduler.adapters.slurm.client import Client
from scheduler.model.dependencies import Dependency
from scheduler.model.requests import Submission


class SlurmDependencyChanges(DependencyChanges):
    def change_dependencies(
        self, submission_id: str, submission: Submission, old: Sequence[Dependency]
    ) -> None:
        client = Client(self.adapter)
        own = sbatch_dialect.setting(submission, "dependency")
        wanted = dependencies.expression(submission.dependencies, own)
        replies.checked_text(
            client.ask("scontrol", "update", f"JobId={submission_id}", f"Dependency={wanted}")
        )
