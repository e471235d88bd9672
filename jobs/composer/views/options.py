"""The Job Options tab."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import messages
from django.core.cache import cache
from django.http import HttpResponse
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.composer import audit_subjects, selectors
from jobs.composer.audit_subjects import job_action
from jobs.composer.chains import prerequisites
from jobs.composer.checks import previews
from jobs.composer.files import found_scripts
from jobs.composer.job_templates import project_manifests
from jobs.composer.jobs import editing
from jobs.composer.jobs.forms import JobOptionsForm
from jobs.composer.models import Job
from jobs.composer.options import defaults, unsupported_options
from jobs.composer.options.field_context import field_context
from jobs.composer.options.fields import word_field
from jobs.composer.views.jobs.heading import heading_context
from jobs.pages.responses import UserRequest, cleaned, done, go_to, page_or_fragment
from scheduler.adapters.capabilities import Dags
from scheduler.model.dags import is_dag_file
from scheduler.model.errors import ClusterError

SUGGESTIONS_KEPT_SECONDS = 60


@require_http_methods(["GET", "POST"])
@job_action("Change options", only_if=lambda request: "save" in request.GET)
def options(request: UserRequest, job_id: int) -> HttpResponse:
    """Show the Job Options tab, or save it.

    A POST without `?save` only previews the typed values. With `?carry`, the form is filled in from
    the script's directives for another scheduler.
    """
    job = selectors.get_job(request.user, job_id)
    if request.method == "GET":
        with suppress(ClusterError):  # The options may follow a manifest that has changed.
            project_manifests.current_form(job)
    form = JobOptionsForm(job, request.POST)
    if "carry" in request.GET and form.is_valid():
        change, filled = form.change(), request.POST.copy()
        if foreign := previews.preview(change.applied_to(job), change.cluster or "").foreign:
            filled.update(foreign.form_values)
        form = JobOptionsForm(job, filled)
    if "save" in request.GET and form.is_valid() and not form.edit.conflicts:
        editing.update(
            job, form.change(), lambda now: form.edit.refuse_if_conflicting(form.texts_of(now))
        )
        audit_subjects.record_change(job, form.change().applied_to(job))
        messages.info(request, "The options were saved.")
        return go_to(request, request.path)
    if "save" in request.GET:
        auditing.refused(auditing.CHANGED_ELSEWHERE if form.is_valid() else auditing.INVALID)
    context = heading_context(job) | _form_context(job, form)
    return page_or_fragment(request, "composer/options/options", context)


@require_POST
@auditing.action("Set default account")
def default_account(request: UserRequest, job_id: int) -> HttpResponse:
    selectors.get_job(request.user, job_id)
    typed = cleaned(DefaultsForm(request.POST))
    cluster, account = registry.get(typed["cluster"], request.user), typed["account"]
    defaults.set_default_account(request.user, cluster, account)
    auditing.done(auditing.Subject(cluster=cluster.id))
    if account:
        return done(f"Your jobs on {cluster.title} now use {account}, unless they name an account.")
    return done(f"You no longer have a default account on {cluster.title}.")


def _form_context(job: Job, form: JobOptionsForm) -> dict[str, Any]:
    usable = registry.usable_by(job.owner)
    cluster = next((each for each in usable if each.id == form.edit.merged["cluster"]), None)
    cluster = cluster or registry.get(job.cluster, job.owner)
    draft = form.change().applied_to(job)
    preview = previews.preview(draft, cluster.id)
    fields = field_context(form, form.fields, job.owner, cluster)
    directives = {each.option: each for each in preview.reading.directives}
    for described in (*fields["main_fields"], *fields["folded_fields"]):
        described["directive"] = directives.get(described["option"])
    dags = cluster.adapter_class.implementation(Dags) if is_dag_file(draft.script) else None
    if dags:
        for described in (*fields["main_fields"], *fields["folded_fields"]):
            help_text = dags.options.get(described["option"], "")
            described |= {"is_supported": bool(help_text), "help": help_text}
    suggestions = fields["suggestions"]
    suggestions["script"] = _scripts_of(job, is_typing=form.is_bound)
    form.fields["script"].widget.attrs["list"] = "script-choices"
    queues = fields["visible_queues"]
    return {
        **fields,
        "form": form,
        "edit": form.edit,
        "differences": form.edit.differences({each.name: str(each.label) for each in form}),
        "cluster": cluster,
        "is_dag": bool(dags),
        "unsupported": unsupported_options.for_cluster(draft.options, cluster),
        "left_behind": [
            earlier
            for _, earlier in prerequisites.prerequisites_of(job)
            if earlier.cluster != cluster.id
        ],
        "preview": preview,
        "accounts": _suggestion_buttons(form, "account", suggestions["account"]),
        "features": _suggestion_buttons(form, "features", suggestions.get("features", ())),
        "queues": list(
            zip(queues, _suggestion_buttons(form, "queue", suggestions["queue"]), strict=True)
        ),
    }


def _suggestion_buttons(
    form: JobOptionsForm, field: str, offered: Iterable[str]
) -> list[dict[str, Any]]:
    """Describe the buttons that put a name into a field or take it out again.

    A click replaces the field's text, except in `features`, which can hold several names.
    """
    typed = (form[field].value() or "").replace(",", " ").split()

    def after_click(name: str) -> list[str]:
        if name in typed:
            return [each for each in typed if each != name]
        return [*typed, name] if field == "features" else [name]

    return [
        {
            "id": f"choose-{field}-{number}",
            "name": name,
            "is_chosen": name in typed,
            "values": json.dumps({field: ",".join(after_click(name))}),
        }
        for number, name in enumerate(offered)
    ]


def _scripts_of(job: Job, *, is_typing: bool) -> list[str]:
    """Return the scripts to suggest. They are not searched for again at every pause in typing."""
    key = f"scripts-of-job:{job.pk}:{job.token.hex}"
    paths: list[str] | None = cache.get(key) if is_typing else None
    if paths is None:
        paths = []
        with suppress(ClusterError):
            connection = connections.connect(job.cluster, job.owner)
            found = found_scripts.in_directory(connection, job.directory)
            paths = [each.path for each in found.scripts]
        cache.set(key, paths, SUGGESTIONS_KEPT_SECONDS)
    return paths


class DefaultsForm(forms.Form):
    cluster = forms.CharField(max_length=50)
    account = word_field("Account")
