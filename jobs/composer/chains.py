"""Jobs that start after others: what they wait for, and what the scheduler is told of it."""

from collections.abc import Iterator, Sequence
from typing import Any

from jobs.active.models import QueueEntry
from jobs.composer import prerequisites
from jobs.composer.models import Job, Prerequisite, Run
from jobs.composer.prerequisites import MET_BY, Earlier, prerequisites_of
from jobs.pages import trees
from jobs.pages.trees import CONDITIONS, Node, Tree
from scheduler.adapters.standing import WAITING
from scheduler.dependencies import After, Dependency
from scheduler.errors import Conflict, Refused
from scheduler.states import FINAL_STATES, State


def still_to_run(chain: list[Job]) -> list[Job]:
    """Those that have not completed and what comes after them; or all, if all have."""
    idle = [job for job in chain if not job.is_active]
    again: dict[int, Job] = {}
    for job in idle:
        if job.state != State.COMPLETED or job.prerequisites.filter(earlier_job__in=again).exists():
            again[job.pk] = job
    return list(again.values()) or (idle if len(idle) == len(chain) else [])


def refuse_if_stranded(chosen: Sequence[Job]) -> None:
    """The scheduler has such a job wait for the old run, whatever becomes of a new one."""
    waiting = Run.objects.filter(job__prerequisites__earlier_job__in=chosen, state__in=WAITING)
    for run in waiting.only("name", "awaited", "job"):
        for after, earlier in _awaited(run):
            if earlier.state in FINAL_STATES and earlier.state not in MET_BY[after]:
                raise Conflict(
                    f"“{run.name}” is still in the queue, and waits for an earlier run of "
                    f"“{earlier.name}”. Stop it, then submit the chain."
                )


def awaited_by(job: Job) -> list[dict[str, Any]]:
    """For a new run to keep: the very runs and entries that it is to wait for."""
    awaited = []
    for after, earlier in prerequisites_of(job):
        prerequisites.check(job, after, earlier)
        if isinstance(earlier, QueueEntry):
            awaited.append({"after": after, "name": earlier.name, "key": earlier.key})
        elif earlier.current_run_id is None:
            raise Conflict(
                f"“{job.name}” starts after “{earlier.name}”, which has not been submitted. "
                "Submit the chain, or that job first."
            )
        else:
            awaited.append({"after": after, "name": earlier.name, "run": earlier.current_run_id})
    prerequisites.refuse_if_gone(job)  # last, so that a job deleted meanwhile is not missed
    return awaited


def is_too_early(run: Run) -> bool:
    """A job that it waits for has no id yet."""
    runs = [each["run"] for each in run.awaited if "run" in each]
    return bool(runs) and Run.objects.filter(pk__in=runs, state=State.SUBMITTING).exists()


def dependencies_of(run: Run) -> Iterator[Dependency]:
    """Schedulers soon forget a job that has ended, so those are judged here."""
    for each in run.awaited:
        after, name = After(each["after"]), each["name"]
        if (earlier := _find(each)) is None or not earlier.scheduler_id:
            raise Refused(f"It starts after “{name}”, which did not reach the scheduler.")
        if earlier.state not in FINAL_STATES:
            yield Dependency(after, earlier.scheduler_id)
        elif earlier.state not in MET_BY[after]:
            raise Refused(
                f"It starts only if “{name}” {CONDITIONS[after]}, and that job's outcome is "
                f"“{earlier.state_label}”. Submit that again first, or remove the condition."
            )


def tree_of(job: Job) -> Tree:
    """A job that is in the queue is shown with the very runs that it waits for."""

    def earlier(later: Earlier | Run) -> Sequence[tuple[After, Earlier | Run]]:
        if not isinstance(later, Job):
            return []
        if not (later.is_active and later.current_run):
            return prerequisites_of(later)
        return [(after, _job_if_current(each)) for after, each in _awaited(later.current_run)]

    def later(earlier: Earlier | Run) -> list[tuple[str, Earlier]]:
        found = Prerequisite.objects.filter(earlier_job=earlier.pk).order_by("pk")
        return [(each.after, each.job) for each in found.select_related("job__current_run")]

    root: Earlier | Run = job
    return trees.grow(root, earlier, later, _node)


def _awaited(run: Run) -> Iterator[tuple[After, Run | QueueEntry]]:
    for each in run.awaited:
        if earlier := _find(each):
            yield After(each["after"]), earlier


def _find(awaited: dict[str, Any]) -> Run | QueueEntry | None:
    if "run" in awaited:
        return Run.objects.defer("script_text").filter(pk=awaited["run"]).first()
    return QueueEntry.with_batches.filter(key=awaited["key"]).first()


def _job_if_current(earlier: Run | QueueEntry) -> Earlier | Run:
    is_current = isinstance(earlier, Run) and earlier.job.current_run_id == earlier.pk
    return earlier.job if isinstance(earlier, Run) and is_current else earlier


def _node(job: Earlier | Run) -> Node:
    seen = job.current_run if isinstance(job, Job) else job
    job_id, label = (seen.scheduler_id, seen.state_label) if seen else ("", "")
    page = job.job if isinstance(job, Run) else job
    return Node(job_id, job.name, page.get_absolute_url(), job.state, label)
