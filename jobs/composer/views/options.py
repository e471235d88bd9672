"""The Job Options tab."""

import json
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.views.decorators.http import require_http_methods, require_POST

from jobs.clusters import polling, registry
from jobs.composer import defaults, directories, editing, previews, queries
from jobs.composer.forms import DefaultsForm, JobOptionsForm, OptionFields
from jobs.composer.models import Job, stored_options
from jobs.composer.views.jobs import heading_context
from jobs.pages import names
from jobs.pages.responses import UserRequest, cleaned, done, go_to, page_or_fragment
from scheduler.errors import ClusterError
from scheduler.transports.files import Kind

MAIN_FIELDS = ["account", "queue", "time_limit", "nodes", "cores", "memory", "gpus"]
MAIN_FIELDS += ["disk", "duration_category"]
FOLDED_FIELDS = ["array", "features", "parallel_environment", "qos", "priority", "arguments"]


@require_http_methods(["GET", "POST"])
def options(request: UserRequest, job_id: int) -> HttpResponse:
    """A POST without `?save` only shows what the values would do. `?carry` fills some in."""
    job = queries.get_job(request.user, job_id)
    initial = {"name": job.name, "cluster": job.cluster, "script": job.script}
    initial |= OptionFields.as_typed(job.options)
    clusters = registry.usable_by(request.user)
    form = JobOptionsForm(request.POST or None, clusters, initial=initial)
    if "carry" in request.GET and form.is_valid():
        foreign = previews.preview(draft_of(job, form), form.cleaned_data["cluster"]).foreign
        form = JobOptionsForm(request.POST.dict() | (foreign.offer if foreign else {}), clusters)
    if "save" in request.GET and form.is_valid():
        typed = form.cleaned_data
        editing.update(
            job,
            name=typed["name"],
            script=typed["script"],
            options=form.options(),
            cluster_id=typed["cluster"],
        )
        messages.info(request, "The options were saved.")
        return go_to(request, request.path)
    context = heading_context(job) | _form_context(job, form)
    return page_or_fragment(request, "composer/job/options", context)


@require_POST
def default_account(request: UserRequest, job_id: int) -> HttpResponse:
    queries.get_job(request.user, job_id)
    typed = cleaned(DefaultsForm(request.POST))
    cluster, account = registry.get(typed["cluster"], request.user), typed["account"]
    defaults.set_default_account(request.user, cluster, account)
    if account:
        return done(f"Your jobs on {cluster.title} now use {account}, unless they name an account.")
    return done(f"You no longer have a default account on {cluster.title}.")


def draft_of(job: Job, form: JobOptionsForm) -> Job:
    draft = copy(job)
    if form.is_valid():
        draft.name, draft.script = form.cleaned_data["name"], form.cleaned_data["script"]
        draft.option_values = stored_options(form.options())
    return draft


def _form_context(job: Job, form: JobOptionsForm) -> dict[str, Any]:
    usable = registry.usable_by(job.owner)
    cluster = next((each for each in usable if each.id == form["cluster"].value()), None)
    cluster = cluster or registry.get(job.cluster, job.owner)
    preview = previews.preview(draft_of(job, form), cluster.id)
    directives = {each.option: each for each in preview.reading.directives}

    def describe(name: str) -> dict[str, Any]:
        option = OptionFields.OPTION_NAMES.get(name, name)
        return {
            "field": form[name],
            "help": cluster.adapter_class.option_hints.get(option, form[name].help_text),
            "directive": directives.get(option),
            "is_supported": option in cluster.adapter_class.options,
            "is_set": form[name].value() not in (None, ""),
        }

    identity = job.owner.identities.filter(cluster=cluster.id).first()
    status = polling.statuses([cluster])[cluster.id]
    suggestions = {
        **{name: values for name, values in status.choices.items() if name in form.fields},
        "script": _file_names(job),
        "account": identity.accounts if identity else [],
        "queue": [queue["name"] for queue in status.queues],
    }
    for name in suggestions:
        form.fields[name].widget.attrs["list"] = f"{name}-choices"
    return {
        "form": form,
        "cluster": cluster,
        "preview": preview,
        "main_fields": [describe(name) for name in MAIN_FIELDS],
        "folded_fields": [describe(name) for name in FOLDED_FIELDS],
        "is_unfolded": any(form[name].value() not in (None, "") for name in FOLDED_FIELDS),
        "suggestions": suggestions,
        "default_account": identity.default_account if identity else "",
        "accounts": _choices(form, "account", suggestions["account"]),
        "features": _choices(form, "features", status.choices.get("features", ())),
        "queues": list(
            zip(status.queues, _choices(form, "queue", suggestions["queue"]), strict=True)
        ),
    }


def _choices(form: JobOptionsForm, field: str, offered: Iterable[str]) -> list[dict[str, Any]]:
    """Buttons that put a name into a field, or take it out again. Only features add up."""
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


def _file_names(job: Job) -> list[str]:
    with suppress(ClusterError):
        entries = directories.folder_of(job).list()
        return [names.portable(each.name) for each in entries if each.kind is Kind.FILE][:200]
    return []
