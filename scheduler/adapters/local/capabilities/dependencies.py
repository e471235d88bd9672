"""Changes what a waiting job on the built-in queue depends on."""

from collections.abc import Sequence

from scheduler.adapters.capabilities import DependencyChanges
from scheduler.adapters.local.client import Client, conditions
from scheduler.model.dependencies import Dependency
from scheduler.model.requests import Submission


class LocalDependencyChanges(DependencyChanges):
    def change_dependencies(
        self, submission_id: str, submission: Submission, old: Sequence[Dependency]
    ) -> None:
        lists = (",".join(conditions(each)) for each in (old, submission.dependencies))
        Client(self.adapter).ask("depend", submission_id, *lists, key="id")
