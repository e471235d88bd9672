"""Gathers what is known about why a job waits or has failed, for its page and for the API."""

from dataclasses import dataclass, replace

from django.conf import settings
from django.db.models import Q

from jobs.active.access.viewer import Viewer
from jobs.active.actions import selection
from jobs.active.explanations import reasons
from jobs.active.explanations.reasons import Explanation
from jobs.active.models import QueueEntry, in_queue
from jobs.active.queries import topics
from jobs.active.queries.query_requests import Answer
from jobs.clusters.config.cluster_config import Cluster
from jobs.pages.controls import CONTROL_WORDS, ControlWords
from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.shared.states import WAITING
from scheduler.model.obstacles import Obstacle
from scheduler.model.privacy import Private
from scheduler.model.reports import Details
from scheduler.model.states import State


@dataclass(frozen=True)
class Diagnosis:
    """The explanation of one job's or task's state, with what the user can do about it."""

    entry: QueueEntry  # For an array, this is the one task that is explained.
    explanation: Explanation
    obstacle: str = ""
    remedy: ControlWords | None = None
    # The scheduler's own analysis, which is asked for only by the owner of a waiting job.
    analysis: Answer[Details] | None = None
    # The number of queued jobs submitted earlier, if the scheduler gives no place in the queue.
    waiting_before: int | None = None

    @property
    def is_waiting(self) -> bool:
        return self.entry.is_active

    @property
    def details(self) -> Details | None:
        return self.analysis.value if self.analysis else None


def diagnose(entry: QueueEntry, viewer: Viewer, *, again: bool = False) -> list[Diagnosis]:
    """Return the entry's diagnoses. With `again`, the scheduler is asked for a new analysis.

    An array gets two if it has both tasks that have failed and tasks that wait.
    """
    subjects = [_failed_task(entry), _waiting_task(entry)] if entry.is_batch else [entry]
    found = (_diagnose(each, viewer, again) for each in subjects if each)
    return [each for each in found if each]


def failed_task(entry: QueueEntry) -> QueueEntry | None:
    """Return the entry if it has failed, or for an array the first of its tasks that has."""
    if entry.is_batch:
        return _failed_task(entry)
    return entry if entry.state == State.FAILED else None


def _failed_task(batch: QueueEntry) -> QueueEntry | None:
    had_failed_dependency = Q(is_active=False, obstacle=Obstacle.DEPENDENCY_NEVER)
    return (
        batch.tasks.filter(Q(state=State.FAILED) | had_failed_dependency)
        .order_by("task_number")
        .first()
    )


def _waiting_task(batch: QueueEntry) -> QueueEntry | None:
    # The states sort alphabetically as they are wanted: blocked, held, queued.
    return batch.tasks.filter(state__in=WAITING).order_by("state", "task_number").first()


def _diagnose(entry: QueueEntry, viewer: Viewer, again: bool) -> Diagnosis | None:
    if entry.state not in WAITING:
        explanation = reasons.explain(entry)
        return Diagnosis(entry, explanation, entry.obstacle) if explanation else None

    cluster = viewer.clusters[entry.cluster]
    analysis = details = None
    if viewer.owns(entry) and cluster.adapter_class.has(JobDetails):
        analysis = topics.ask_about_job(entry, topics.DETAILS, viewer, again=again)
        if analysis.answered_at and analysis.answered_at < entry.changed_at:
            analysis = Answer(None, is_pending=True)  # The job has changed since that answer.
        if analysis.value and _hides_jobs(cluster, viewer):
            # The scheduler showed the owner only their own jobs, so the place it gave is wrong.
            analysis = replace(analysis, value=replace(analysis.value, place=None, place_among=""))
        details = analysis.value
    analysed_obstacle = (
        details.obstacle if details and details.obstacle is not Obstacle.UNKNOWN else None
    )
    explanation = reasons.explain(entry, analysed_obstacle)
    assert explanation
    remedy = explanation.remedy
    can_be_remedied = remedy and not selection.why_not(remedy, entry, viewer)
    has_place = (details and details.place) or (analysis and not analysis.answered_at)
    return Diagnosis(
        entry,
        explanation,
        obstacle=analysed_obstacle or entry.obstacle,
        remedy=CONTROL_WORDS[remedy] if remedy and can_be_remedied else None,
        analysis=analysis,
        waiting_before=None if has_place else _waiting_before(entry, viewer),
    )


def _hides_jobs(cluster: Cluster, viewer: Viewer) -> bool:
    return Private.JOBS in (viewer.statuses[cluster.id].private_data or {})


def _waiting_before(entry: QueueEntry, viewer: Viewer) -> int | None:
    """Count the queued jobs with lower ids in the entry's queue, if the user sees them all."""
    cluster = viewer.clusters[entry.cluster]
    if entry.state != State.QUEUED or not viewer.sees_everyone_on(cluster):
        return None
    if not settings.SITE and _hides_jobs(cluster, viewer):  # the mirror lacks others' jobs
        return None
    return QueueEntry.objects.filter(
        in_queue(),
        number__lt=entry.number,
        cluster=entry.cluster,
        queue=entry.queue,
        state=State.QUEUED,
    ).count()
