"""Sums the time for which runs held their cores, over their tasks, attempts and child jobs.

The figures come from the runs' queue entries. A run that has ended stores its sum, which therefore
outlasts History.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from jobs.active.models import EarlierAttempt, QueueEntry
from jobs.composer.models import ChildJob, Leg, Run
from jobs.composer.projects import dag_nodes
from scheduler.chunks import in_chunks
from scheduler.in_job.legs import Ending
from scheduler.model.states import FINAL_STATES, QUEUE_STATES, Cause, State

# Accounting may add tasks and attempts for a while after a run has ended.
SETTLED_AFTER = timedelta(hours=1)
_JOB_FIELDS = ["state", "cause", "entry_key", "started_at", "task_counts"]
_RUN_FIELDS = [*_JOB_FIELDS, "core_seconds", "has_uncounted_time"]
_ENTRY_FIELDS = ["key", "batch", "state", "cause", "is_active", "cpus", "restarts", "task_count"]
_ENTRY_FIELDS += ["started_at", "ended_at", "suspended_at", "suspended_seconds"]


@dataclass
class CoreTime:
    seconds: float = 0
    uncounted_runs: int = 0  # These runs used some time that is not known.

    @property
    def hours(self) -> float:
        return self.seconds / 3600


def by_project(runs: QuerySet[Run]) -> dict[int, CoreTime]:
    """Return the core time of the runs, by the key of their job's project."""
    totals: dict[int, CoreTime] = defaultdict(CoreTime)
    rows = list(_for_summing(runs))
    stored = (
        (run, CoreTime(run.core_seconds, int(run.has_uncounted_time)))
        for run in rows
        if run.core_seconds is not None
    )
    for run, time in (*stored, *_core_time([run for run in rows if run.core_seconds is None])):
        totals[run.project].seconds += time.seconds
        totals[run.project].uncounted_runs += time.uncounted_runs
    return totals


def store_totals() -> None:
    """Store the core time of the runs that have ended, before History drops their entries."""
    ended = Run.objects.filter(state__in=FINAL_STATES, core_seconds=None)
    before = timezone.now() - SETTLED_AFTER
    recent = ChildJob.objects.filter(Q(state__in=QUEUE_STATES) | Q(ended_at__gte=before))
    settled = ended.alias(end=Coalesce("ended_at", "created_at")).filter(end__lt=before)
    settled = settled.exclude(pk__in=recent.values("run"))
    for run, time in _core_time(list(_for_summing(settled))):
        ended.filter(pk=run.pk).update(
            core_seconds=round(time.seconds), has_uncounted_time=bool(time.uncounted_runs)
        )


def _for_summing(runs: QuerySet[Run]) -> QuerySet[Any]:
    with_project = runs.order_by().annotate(project=F("job__project"))
    return with_project.values_list("pk", "project", *_RUN_FIELDS, named=True)


def _core_time(runs: Sequence[Any]) -> Iterator[tuple[Any, CoreTime]]:
    now = timezone.now()
    for some in in_chunks(runs):
        run_ids = [run.pk for run in some]
        children, legs = defaultdict(list), defaultdict(list)
        submitted = ChildJob.objects.filter(run__in=run_ids)
        for child in submitted.values_list("run", *_JOB_FIELDS, named=True):
            children[child.run].append(child)
        for leg in Leg.objects.filter(run__in=run_ids, ending=Ending.CONTINUED):
            legs[leg.run_id].append(leg)

        entries = QueueEntry.objects.none()
        for keys in (
            [run.entry_key for run in some if run.entry_key],
            submitted.values("entry_key"),
        ):
            entries |= QueueEntry.objects.filter(Q(key__in=keys) | Q(batch__in=keys))
        by_job, earlier = defaultdict(list), defaultdict(list)
        for entry in entries.values_list(*_ENTRY_FIELDS, named=True):
            by_job[entry.key].append(entry)
            if entry.batch:
                by_job[entry.batch].append(entry)
        for attempt in EarlierAttempt.objects.filter(entry__in=entries.values("key")):
            earlier[attempt.entry_id].append(attempt)

        of_dags = _parts_of_dags([run.entry_key for run in some if run.entry_key], now)
        for run in some:
            parts = list(_parts(run, by_job[run.entry_key], earlier, legs[run.pk], now))
            for child in children[run.pk]:
                parts += _parts(child, by_job[child.entry_key], earlier, [], now)
            # The job that runs a DAG holds no cores itself.
            parts = of_dags.get(run.entry_key, parts)
            yield run, CoreTime(sum(filter(None, parts)), uncounted_runs=int(None in parts))


def _parts(
    run: Any,
    entries: Sequence[Any],
    earlier: dict[int, list[EarlierAttempt]],
    legs: Sequence[Leg],
    now: datetime,
) -> Iterator[float | None]:
    """Yield the core-seconds of each attempt of each of a job's tasks, or None where unknown."""
    listed, missing_attempts = Counter[str](), 0
    for entry in entries:
        listed[entry.state] += entry.task_count
        yield _last_attempt(entry, None if run.state in FINAL_STATES else now)
        for each in earlier[entry.key]:
            # A job that is stopped before it runs again may still have its last attempt's start.
            if entry.started_at is None or each.started_at < entry.started_at:
                yield _core_seconds(each, each.ended_at)
        missing_attempts += max(entry.restarts - len(earlier[entry.key]), 0)
    # Where the scheduler keeps no earlier attempts, the job's own record of its legs has them.
    if missing_attempts and entries[0].cpus and not any(earlier[each.key] for each in entries):
        for leg in legs[:missing_attempts]:
            yield (
                entries[0].cpus
                * ((leg.ended_at or leg.started_at) - leg.started_at).total_seconds()
            )
            missing_attempts -= 1
    if missing_attempts:
        yield None
    if not entries and (run.started_at or _must_have_run(run.state, run.cause)):
        yield None
    if any(_must_have_run(state) for state in Counter(run.task_counts) - listed):
        yield None


def _parts_of_dags(entry_keys: Sequence[int], now: datetime) -> dict[int, list[float | None]]:
    """Return the core-seconds of each attempt of each node, for the entries that run a DAG."""
    found: dict[int, list[float | None]] = {}
    for dag_key, node_keys in dag_nodes.keys_by_dag(entry_keys).items():
        # A node that came and went between two polls has no entry, so the sum may be too low.
        parts = found[dag_key] = [None]
        for keys in in_chunks(node_keys):
            nodes = QueueEntry.objects.filter(key__in=keys).prefetch_related("earlier_attempts")
            for node in nodes.only(*_ENTRY_FIELDS):
                earlier = node.earlier_attempts.all()
                parts.append(_last_attempt(node, now))
                parts += (
                    _core_seconds(each, each.ended_at)
                    for each in earlier
                    if node.started_at is None or each.started_at < node.started_at
                )
    return found


def _last_attempt(entry: Any, now: datetime | None) -> float | None:
    """Return an entry's core-seconds. `now` is None if its run is no longer followed."""
    if entry.started_at is None:
        return None if _must_have_run(entry.state, entry.cause) else 0
    if not entry.is_active:
        return _core_seconds(entry, entry.ended_at)
    if entry.state in (State.RUNNING, State.SUSPENDED):
        return _core_seconds(entry, entry.suspended_at or entry.ended_at or now)
    return 0


def _core_seconds(attempt: Any, until: datetime | None) -> float | None:
    if until is None or attempt.cpus is None:
        return None
    seconds = (until - attempt.started_at).total_seconds() - attempt.suspended_seconds
    return float(attempt.cpus * max(seconds, 0))


def _must_have_run(state: str, cause: str = "") -> bool:
    """Return whether the state suggests that a job ran, although its start was never seen."""
    return state in (State.COMPLETED, State.FAILED, State.ENDED) and cause != Cause.NOT_STARTED
