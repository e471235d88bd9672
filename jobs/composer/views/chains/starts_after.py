"""The “Start after” dialog, in which a user chooses the jobs that a job waits for."""

from django.db import transaction
from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.clusters.config import registry
from jobs.composer import selectors
from jobs.composer.audit_subjects import job_action
from jobs.composer.chains import prerequisites
from jobs.composer.chains.prerequisites import EarlierJob
from jobs.composer.models import Job, Prerequisite
from jobs.pages.concurrent_edits import Edit, FormValues
from jobs.pages.graphs.graph import CONDITIONS
from jobs.pages.responses import UserRequest, done
from scheduler.model.dependencies import After
from scheduler.model.errors import Refused

FIELD_PREFIXES = ("job-", "entry-", "gone-")
Candidates = dict[
    str, EarlierJob | Prerequisite
]  # The dialog's rows, by field name. A Prerequisite stands in for an earlier job that is gone.


@require_http_methods(["GET", "POST"])
@job_action("Change conditions")
def dialog(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    if request.method == "GET":
        edit, candidates = _read_form(job, QueryDict())
    else:
        with transaction.atomic():
            job = prerequisites.lock(job)
            edit, candidates = _read_form(job, request.POST)
            chosen = _chosen_conditions(edit.changes, candidates)
            if not edit.conflicts:
                for condition in prerequisites.conditions_of(job):
                    if _field_name(condition) in edit.changes:
                        condition.delete()
                prerequisites.add(job, chosen)
                transaction.on_commit(auditing.done)
                return done("That counts from the next submit." if job.is_active else "")
        auditing.refused(auditing.CHANGED_ELSEWHERE)
    kinds, shown = prerequisites.supported_conditions(job), {**edit.opened, **edit.typed}
    labels = {field: f"The condition on “{each.name}”" for field, each in candidates.items()}
    context = {
        "job": job,
        "kinds": kinds,
        "note": registry.get(job.cluster, request.user).adapter_class.dependency_rules.note,
        "rows": [
            _row(field, each, shown.get(field, ""), kinds)
            for field, each in candidates.items()
            if kinds or shown.get(field)
        ],
        "edit": edit,
        "differences": edit.differences(labels, {**CONDITIONS, "": "Ignore"}),
    }
    return render(request, "composer/chains/starts_after.html", context)


def _field_name(chosen: EarlierJob | Prerequisite) -> str:
    if isinstance(chosen, Prerequisite):
        return _field_name(chosen.earlier) if chosen.earlier else f"gone-{chosen.pk}"
    return f"{'job' if isinstance(chosen, Job) else 'entry'}-{chosen.pk}"


def _read_form(job: Job, data: QueryDict) -> tuple[Edit, Candidates]:
    conditions = prerequisites.conditions_of(job)
    candidates: Candidates = {_field_name(each): each.earlier or each for each in conditions}
    for found in prerequisites.candidates(job):
        candidates |= {_field_name(each): each for each in found[: prerequisites.MAX_OFFERED_JOBS]}
    typed = {name: str(data[name]) for name in data if name.startswith(FIELD_PREFIXES)}
    return Edit.posted(
        data, typed, {_field_name(each): each.after for each in conditions}
    ), candidates


def _chosen_conditions(
    changes: FormValues, candidates: Candidates
) -> list[tuple[After, EarlierJob]]:
    chosen = []
    for field, kind in changes.items():
        if kind in prerequisites.MET_BY:
            earlier = candidates.get(field)
            if not isinstance(earlier, EarlierJob):
                raise Refused("One of those jobs has left the queue or been deleted. Choose again.")
            chosen.append((After(kind), earlier))
    return chosen


def _row(field: str, other: EarlierJob | Prerequisite, after: str, kinds: list[After]) -> object:
    """Describe one row of the dialog.

    The current condition is offered even if it is no longer possible, because saving would
    otherwise remove it.
    """
    is_gone = isinstance(other, Prerequisite)
    choices = [
        (each, CONDITIONS[each], each in kinds)
        for each in prerequisites.MET_BY
        if each == after or (each in kinds and not is_gone)
    ]
    return {"field": field, "other": other, "is_gone": is_gone, "after": after, "choices": choices}
