"""Reads exit codes from a job's directory, for schedulers that forget a job as soon as it ends.

Only the job's owner can read the files, so this is done by a Celery task and not by the poll.
"""

from contextlib import suppress
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from jobs.active.mirror import departures
from jobs.active.models import QueueEntry
from jobs.background.sending import Task, enqueue_each
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.composer.models import Run
from jobs.composer.runs import following
from scheduler.adapters.capabilities import ExitCodeFiles
from scheduler.model.errors import ClusterError
from scheduler.model.states import State

# The files are looked for this long, because a network file system can show them late.
LOOKED_FOR = timedelta(minutes=3)


def request(cluster: Cluster) -> None:
    """Have a worker collect the exit codes of the runs that have just left the queue."""
    if not cluster.adapter_class.has(ExitCodeFiles):
        return
    lately = Q(
        state=State.ENDED, changed_at__gt=timezone.now() - LOOKED_FOR, recheck_at__isnull=False
    )
    departed = QueueEntry.objects.filter(
        lately | Q(is_listed=True, missing_since__isnull=False), cluster=cluster.id
    )
    runs = Run.objects.filter(cluster=cluster.id, scheduler_id__in=departed.values("submission_id"))
    enqueue_each(Task.COLLECT_EXIT_CODES, runs.values_list("pk", flat=True))


def collect(run_id: int) -> None:
    run = Run.objects.select_related("job__owner").filter(pk=run_id).first()
    if run and (entry := following.entry_of(run)):
        with suppress(ClusterError):  # The next poll asks again.
            adapter = connections.connect(run.cluster, run.job.owner).adapter
            codes = adapter.require(ExitCodeFiles).exit_codes_left(
                run.working_directory, run.scheduler_id
            )
            departures.apply_exit_codes(entry, codes, timezone.now())
