"""The “Act on jobs” dialog in My Jobs, which applies a control to many jobs at once."""

from contextlib import suppress
from functools import partial
from itertools import chain

from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.views.decorators.http import require_http_methods

from jobs.active.access.viewer import Viewer
from jobs.active.actions import selection
from jobs.active.actions.selection import Selection
from jobs.active.entries.array_tasks import EntryPart
from jobs.active.models import Action, Operation
from jobs.active.views import control_dialog
from jobs.active.views.control_dialog import SelectionMethod
from jobs.active.views.parameters import PageParameters, parse_query
from jobs.composer import selectors
from jobs.composer.models import ACTIVE_STATES, ChildJob, Job, Run
from jobs.composer.runs import stopping
from jobs.composer.views.jobs.job_list import ListParameters, listed_jobs
from jobs.pages.responses import UserRequest
from scheduler.model.controls import Control
from scheduler.model.errors import Refused


@require_http_methods(["GET", "POST"])
@control_dialog.audit_confirmation
def from_list(request: UserRequest) -> HttpResponse:
    viewer, ticked = Viewer(request.user), parse_query(request, PageParameters).ticked
    asked, is_all_ticked = parse_query(request, ListParameters), "matching" in request.GET
    jobs = selectors.jobs_of(request.user)
    methods = {}
    if ticked and not is_all_ticked:
        some = jobs.filter(pk__in=ticked)
        methods["ticked"] = _selection_method(
            f"The {len(ticked)} ticked", some, viewer, is_explicit=True
        )
    if asked.is_filtered or is_all_ticked:
        methods["matching"] = _selection_method(
            "All that match the search", listed_jobs(request), viewer, state=asked.state
        )
    methods["mine"] = SelectionMethod(
        "All your jobs, also from a shell",
        partial(control_dialog.all_own_jobs, viewer),
        unlisted=partial(_unlisted, jobs),
    )
    return control_dialog.dialog(request, viewer, methods, partial(_stop_runs, jobs))


def _selection_method(
    label: str, jobs: QuerySet[Job], viewer: Viewer, is_explicit: bool = False, state: str = ""
) -> SelectionMethod:
    def choose() -> Selection:
        children = ChildJob.objects.filter(run__job__in=jobs.values("pk"), state__in=ACTIVE_STATES)
        found = (
            each.values_list("entry_key", flat=True) for each in (_active_runs(jobs), children)
        )
        keys = filter(None, chain(*found))
        return Selection(list(map(EntryPart, selection.by_keys(keys, viewer).values())))

    return SelectionMethod(label, choose, is_explicit, state, partial(_unlisted, jobs))


def _active_runs(jobs: QuerySet[Job]) -> QuerySet[Run]:
    return Run.objects.filter(job__in=jobs.values("pk"), state__in=ACTIVE_STATES)


def _unlisted(jobs: QuerySet[Job]) -> dict[int, str]:
    """Return the job names of the active runs that no poll has seen yet, by the run's key."""
    unlisted = _active_runs(jobs).filter(entry_key=None).order_by("pk")
    return dict(unlisted.values_list("pk", "job__name"))


def _stop_runs(jobs: QuerySet[Job], runs: set[int], operation: Operation) -> int:
    """Stop the chosen runs that are still active, whether or not a poll has seen them by now."""
    if operation.control == Control.STOP:
        sent = operation.actions.exclude(status=Action.Status.SKIPPED).values("entry")
        of_children = ChildJob.objects.filter(entry_key__in=sent).values("run")
        reached = Q(entry_key__in=sent) | Q(pk__in=of_children) | Q(pk__in=runs)
        stopping.stop_later_children(Run.objects.filter(reached, job__in=jobs.values("pk")))
    stopped = 0
    for key, job_key in _active_runs(jobs).values_list("pk", "job"):
        if key in runs:
            # The job may have been deleted, or its cluster removed.
            with suppress(Refused), transaction.atomic():
                selectors.lock(Job(pk=job_key))
                active = Run.objects.select_for_update().filter(state__in=ACTIVE_STATES)
                if run := active.filter(pk=key).first():
                    stopping.stop_run(run)
                    stopped += 1
    return stopped
