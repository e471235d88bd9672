"""The Usage tab, which embeds a run's graphs, and the copy that asks for what a run used."""

import math
from contextlib import suppress
from dataclasses import replace

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from jobs import auditing
from jobs.active.models import QueueEntry
from jobs.clusters.connecting import connections
from jobs.composer import audit_subjects, selectors
from jobs.composer.audit_subjects import job_action
from jobs.composer.checks import previews
from jobs.composer.jobs import creation
from jobs.composer.models import Job, Run, stored_options
from jobs.composer.options.fields import MAX_BYTES, MAX_SECONDS
from jobs.composer.parameters import script_block
from jobs.composer.views.jobs.heading import heading_context
from jobs.pages.responses import UserRequest, cleaned, go_to, page_or_fragment
from scheduler.model.errors import Refused
from scheduler.notation import hostlists

MAX_TASKS = 1000


class FitForm(forms.Form):
    core_share = forms.FloatField(required=False, min_value=0, max_value=1)
    memory_bytes = forms.IntegerField(required=False, min_value=1, max_value=MAX_BYTES)
    time_limit_seconds = forms.IntegerField(required=False, min_value=1, max_value=MAX_SECONDS)


def usage(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    runs = list(job.runs.defer("script_text"))
    wanted = [run for run in runs if str(run.number) == request.GET.get("run")]
    shown = (wanted or runs)[-1] if runs else None
    tasks = _entries_of(shown) if shown else []
    chosen = [task for task in tasks if task.scheduler_id == request.GET.get("task")]
    context = {
        "runs": runs,
        "shown": shown,
        "tasks": tasks,
        "entry": next(iter(chosen or tasks), None),
    }
    return page_or_fragment(request, "composer/runs/usage", heading_context(job) | context)


def _entries_of(run: Run) -> list[QueueEntry]:
    """Return the run's queue entry, or for an array the entries of the tasks that have started."""
    if not run.task_counts:
        return list(QueueEntry.objects.filter(key=run.entry_key or 0))
    started = QueueEntry.objects.filter(batch=run.entry_key or 0, started_at__isnull=False)
    return list(started.defer("search_text").order_by("task_number")[:MAX_TASKS])


@require_POST
@job_action("Copy job")
def fitted_copy(request: UserRequest, job_id: int, number: int) -> HttpResponse:
    """Copy the job, and make the copy ask for the cores, memory and time that the run used."""
    run = selectors.get_run(request.user, job_id, number)
    if run.task_counts:
        raise Refused("An array is not fitted, since one task does not show what the others need.")
    fitted = {name: value for name, value in cleaned(FitForm(request.POST)).items() if value}
    notes = [f"This copy asks for what run {run.number} used, with room to spare."]
    node_count = len(hostlists.expand(run.nodes))
    if share := fitted.pop("core_share", None):
        cores = _cores_per_task(run)
        if (fewer := max(math.ceil(cores * share - 0.2), 1)) < cores:
            fitted["cores"] = fewer
            # Memory that was granted for each core would shrink with the number of cores.
            entry = next(iter(_entries_of(run)), None)
            if entry and entry.memory_bytes and node_count:
                fitted.setdefault("memory_bytes", math.ceil(entry.memory_bytes / node_count))
        else:
            notes.append("Its cores are as before. To use fewer, ask for fewer tasks.")
    if "memory_bytes" in fitted and node_count > 1:
        fitted["nodes"] = node_count  # On fewer nodes, each node would need more memory.
    if _has_changed_since(run):
        notes.append("The job has been changed since that run, so check that this still suits it.")
    copy = creation.from_job(run.job)
    options = stored_options(replace(copy.options, **fitted))
    Job.objects.filter(pk=copy.pk).update(option_values=options)
    auditing.done(audit_subjects.of_job(copy), detail=f"Copy of “{run.job.name}”")
    messages.info(request, " ".join(notes))
    return go_to(request, reverse("composer:options", args=[copy.pk]))


def _cores_per_task(run: Run) -> int:
    """Return the number of cores that the run asked for in each task.

    Only this number is fitted, because the number of tasks is the program's own choice.
    """
    if run.options.cores:
        return run.options.cores
    adapter = connections.connect(run.cluster, run.job.owner).adapter
    directives = adapter.read_script(run.script_text).directives
    asked = [each.value for each in directives if each.option == "cores" and each.value.isdecimal()]
    return int(asked[-1]) if asked else 1


def _has_changed_since(run: Run) -> bool:
    job = run.job
    # The account is ignored, because a run also stores one that was only the user's default.
    options_now, options_then = (replace(each.options, account="") for each in (job, run))
    if job.cluster != run.cluster or options_now != options_then:
        return True
    script = previews.preview(job).script
    if script and run.script_copy and (block := script_block.block_in(run.script_text)):
        with suppress(Refused):
            return script_block.insert_block(script.text, run.script, block) != run.script_text
    return script is None or script.text != run.script_text
