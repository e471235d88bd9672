"""Updates the jobs of an earlier import when the user imports again."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet

from jobs.clusters.config import registry
from jobs.clusters.connecting.connections import Connection
from jobs.composer import selectors
from jobs.composer.models import ACTIVE_STATES, ImportedWorkflow, Job, Run, stored_options
from jobs.composer.ondemand import environment, unconfirmed_runs
from jobs.composer.ondemand.database import Workflow
from jobs.composer.ondemand.report import Report
from jobs.pages import non_utf8
from scheduler.model.errors import NotFound, Refused
from scheduler.model.states import State
from scheduler.workspace.text_files import read_job_script


def repair(
    user: User, source: Connection, workflows: Sequence[Workflow], report: Report
) -> Iterator[None]:
    """Repair the jobs that were made of `workflows`. Yields after each, to show progress."""
    outdated = ImportedWorkflow.objects.filter(user=user, needs_repair=True)
    fingerprints = set(outdated.values_list("fingerprint", flat=True))
    usable = {cluster.id for cluster in registry.usable_by(user)}
    by_time = defaultdict(list)
    for job in Job.objects.filter(owner=user):
        by_time[job.created_at].append(job)

    for workflow in workflows:
        alike = by_time[workflow.created_at]
        is_outdated = workflow.fingerprint in fingerprints
        lacking = {workflow.cluster_id} - usable
        if not (is_outdated or any(each.cluster in lacking for each in alike)):
            continue
        if made := _job_imported_from(workflow, alike, source):
            script = _script_of(made, source) if workflow.unfinished else ""
            with suppress(NotFound), transaction.atomic():  # The job may have been deleted.
                job = selectors.lock(made)
                changes = [*_move_to_source(job, source)] if job.cluster in lacking else []
                # A job that is under way is repaired by the next import instead.
                if is_outdated and not _submitted_here(job).filter(state__in=ACTIVE_STATES):
                    changes += _restore_run(job, workflow, script)
                    # The user may have adapted a job that has completed in Jobdeck.
                    if not _submitted_here(job).filter(state=State.COMPLETED):
                        changes += _restore_directory(job, workflow)
                        changes += _restore_environment(job, workflow, source)
                    outdated.filter(fingerprint=workflow.fingerprint).update(needs_repair=False)
                if changes:
                    job.save()
                    report.repair(job.name, " ".join(changes).strip(), job.pk)
            yield


def _job_imported_from(workflow: Workflow, alike: Sequence[Job], source: Connection) -> Job | None:
    by_directory = {job.directory: job for job in alike}
    if by_directory and workflow.directory not in by_directory:
        with suppress(Refused):
            return by_directory.get(source.files.resolve(workflow.directory))
    return by_directory.get(workflow.directory)


def _script_of(job: Job, source: Connection) -> str:
    with suppress(Refused):
        folder = source.folder(job.directory)
        return read_job_script(folder, job.script_path, settings.EDITOR_LIMIT_BYTES).text
    return ""


def _restore_run(job: Job, workflow: Workflow, script: str) -> Iterator[str]:
    """Make a run active again if it may still be in another cluster's queue.

    Version 0.2.0 marked a run as ended when a different cluster's scheduler did not know it.
    """
    if not workflow.cluster_id or not (submitted := workflow.unfinished) or job.is_active:
        return
    ended = job.runs.filter(scheduler_id=submitted.scheduler_id, command="", state=State.ENDED)
    if run := ended.filter(entry_key=None).exclude(cluster=workflow.cluster_id).first():
        yield unconfirmed_runs.keep_active(job, run, submitted, workflow.cluster_id, script)


def _move_to_source(job: Job, source: Connection) -> Iterator[str]:
    """Move a job from a cluster that the user lacks, unless it may still be in that queue."""
    if not job.is_active:
        lacking, job.cluster = job.cluster, source.cluster.id
        arguments = environment.translated(job.options.arguments, source.cluster.scheduler)
        job.option_values = stored_options(replace(job.options, arguments=arguments))
        yield f"You have no cluster {lacking}, so it is now on {source.cluster.title}."


def _submitted_here(job: Job) -> QuerySet[Run]:
    """Return the runs that were submitted in Jobdeck. Runs from OnDemand have no command."""
    return job.runs.filter(~Q(command="") | Q(state=State.SUBMITTING))


def _restore_directory(job: Job, workflow: Workflow) -> Iterator[str]:
    if "/" in job.script and job.script == workflow.script_in_directory:
        job.starts_beside_script = True
        yield f"It now starts in {non_utf8.readable(job.working_directory)}, as it did in OnDemand."


def _restore_environment(job: Job, workflow: Workflow, source: Connection) -> Iterator[str]:
    scheduler = (registry.find(job.cluster) or source.cluster).scheduler
    arguments = environment.arguments_for(scheduler, is_copied=workflow.copies_environment)
    if arguments and not job.options.arguments:
        job.option_values = stored_options(replace(job.options, arguments=arguments))
        # The box is unticked in nearly all jobs, and a note on each would bury the other notes.
        yield (
            f"“Copy environment” is now {' '.join(arguments)}."
            if workflow.copies_environment
            else ""
        )
