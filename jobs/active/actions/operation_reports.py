"""Reports how an operation went: the number of actions in each status, and each one's result."""

from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import Case, Count, Q, QuerySet, Sum, When

from jobs.active.models import Action, Operation
from scheduler.model.errors import NotFound

Status = Action.Status
WORST_FIRST = [Status.FAILED, Status.UNKNOWN, Status.SKIPPED, Status.PENDING, Status.DONE]


@dataclass(frozen=True)
class OperationReport:
    operation: Operation
    counts: dict[str, int]  # The number of actions, or of tasks, in each status.
    lacking_rights: int  # How many were refused because only an operator may do it.

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def settled(self) -> int:
        """Return how many are no longer pending."""
        return self.total - self.counts[Status.PENDING]


def get(user: User, operation_id: int) -> Operation:
    """Return the user's operation with this id, or raise `NotFound`."""
    if found := Operation.objects.filter(requested_by=user, pk=operation_id).first():
        return found
    raise NotFound("You have asked for no such thing, or it was too long ago.")


def report(operation: Operation, *, by_tasks: bool = False) -> OperationReport:
    """Count the operation's actions by status, or with `by_tasks` the jobs and tasks in them."""

    def count(which: Q) -> Count | Sum:
        return Sum("task_count", filter=which, default=0) if by_tasks else Count("pk", filter=which)

    totals = operation.actions.aggregate(
        rights=count(Q(lacks_rights=True)),
        **{each.value: count(Q(status=each)) for each in WORST_FIRST},
    )
    counts = {name: int(total) for name, total in totals.items()}
    lacking_rights = counts.pop("rights")
    return OperationReport(operation, counts, lacking_rights)


def results(operation: Operation) -> QuerySet[Action]:
    """Return the operation's actions, with those that went wrong first."""
    rank = Case(*(When(status=each, then=place) for place, each in enumerate(WORST_FIRST)))
    return operation.actions.select_related("entry").order_by(rank, "pk")
