"""Handles imported runs that may still be in the queue of a cluster that the import could not ask.

Such a run keeps the state that OnDemand last saw, and the id of its own cluster, so its job cannot
be submitted again. The first poll of that cluster finds out whether the scheduler's id still
belongs to that job.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs.clusters.config.cluster_config import Cluster
from jobs.composer.models import Job, Run, UnconfirmedRun, stored_options
from jobs.composer.ondemand import environment, runs, scheduler_records
from jobs.composer.ondemand.database import OnDemandSubmission
from jobs.composer.ondemand.scheduler_records import SchedulerRecords
from jobs.prepared_queries import Prepared
from scheduler.adapters.base import Adapter
from scheduler.chunks import in_chunks
from scheduler.model.errors import Refused
from scheduler.model.states import QUEUE_STATES, State

LAST_STATES = {"R": State.RUNNING, "H": State.HELD, "S": State.SUSPENDED}


def keep_active(
    job: Job, run: Run, submitted: OnDemandSubmission, cluster_id: str, script: str
) -> str:
    """Give an ended run its last known state on `cluster_id`, and return a note for the report."""
    run.cluster, run.state = cluster_id, LAST_STATES.get(submitted.status, State.QUEUED)
    run.save(update_fields=["cluster", "state"])
    run.events.filter(state=State.ENDED).delete()
    text = f"Last seen by OnDemand on {cluster_id}, which the import could not ask"
    run.events.create(at=submitted.updated_at, state=run.state, text=text)
    UnconfirmedRun.objects.update_or_create(run=run, defaults={"script_text": script})
    job.cluster, job.current_run = cluster_id, run
    job.save(update_fields=["cluster", "current_run"])
    return (
        f"It may still be in the queue of {cluster_id}, so it stays on that cluster and cannot be "
        f"submitted again. Jobdeck follows it once there is a cluster with the id {cluster_id}."
    )


def confirm(cluster: Cluster, adapter: Adapter) -> None:
    """Check the cluster's unconfirmed runs, before a poll follows them by their ids alone."""
    by_account = defaultdict(list)
    for each in _waiting(cluster.id):
        identity = each.run.job.owner.identities.filter(cluster=cluster.id).exclude(name="").first()
        by_account[identity.name if identity else each.run.account_name].append(each)
    for account_name, of_account in by_account.items():
        for some in in_chunks(of_account):
            found = scheduler_records.look_up(
                adapter, account_name, [_submitted(each.run) for each in some]
            )
            for each in some:
                with suppress(Refused):  # If the scheduler did not say, the next poll asks again.
                    _settle(each, found, cluster, adapter)


@Prepared
def _waiting(cluster_id: str) -> QuerySet[UnconfirmedRun]:
    return UnconfirmedRun.objects.filter(run__cluster=cluster_id).select_related("run__job__owner")


def _submitted(run: Run) -> OnDemandSubmission:
    return OnDemandSubmission(run.scheduler_id, run.cluster, "", run.created_at, run.created_at)


def _settle(
    waiting: UnconfirmedRun, found: SchedulerRecords, cluster: Cluster, adapter: Adapter
) -> None:
    run = waiting.run
    tasks = found.of(_submitted(run), run.working_directory)
    run.account_name = found.account_name
    patterns = runs.log_patterns(run, adapter, waiting.script_text, tasks)
    with transaction.atomic():
        if (
            job := Job.objects.select_for_update(no_key=True).filter(pk=run.job_id).first()
        ) is None:
            return
        stored = Run.objects.filter(pk=run.pk)
        stored.update(account_name=run.account_name, log_pattern_values=patterns)
        if not tasks and stored.filter(state__in=QUEUE_STATES).update(
            state=State.ENDED, entry_key=None
        ):
            run.events.create(state=State.ENDED, text=runs.LEFT_UNSEEN)
        # The job's arguments were chosen for the cluster that was imported from.
        if job.cluster == cluster.id:
            arguments = environment.translated(job.options.arguments, cluster.scheduler)
            job.option_values = stored_options(replace(job.options, arguments=arguments))
        job.updated_at = timezone.now()
        job.save(update_fields=["option_values", "updated_at"])
        waiting.delete()
