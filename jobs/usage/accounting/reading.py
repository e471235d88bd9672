"""Reads a cluster's accounting into daily totals, in a worker.

A site's polling account keeps all days current. A personal portal reads only what its user looks
at, since each of a centre's users could otherwise read all of its accounting.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from jobs.active.entries.from_records import storable
from jobs.background.leases import Leases
from jobs.background.sending import Task, enqueue
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.pages.date_ranges import DAY, end_of, start_of
from jobs.usage.accounting import due_days, leaders
from jobs.usage.accounting.due_days import Wanted
from jobs.usage.models import AccountedDay, AccountingStatus, DailyUsage
from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import AccountedUsage, Privacy
from scheduler.model.accounting import Allocation
from scheduler.model.errors import ClusterError
from scheduler.model.privacy import Private

LEASES = Leases("accounting", timedelta(seconds=45))
# A turn ends after this long, and accounting then rests for `REST_FACTOR` times as long as it took.
TURN_SECONDS, REST_FACTOR = 15, 3
REST_AFTER_FAILURE = timedelta(seconds=20)
# After days without jobs, the next question covers this many times as many days.
WIDENING = 4


def request(cluster: Cluster, status: AccountingStatus, wanted: Wanted) -> bool:
    """Have a worker read what is due, and tell whether newer figures are to be expected."""
    if not cluster.adapter_class.has(AccountedUsage):
        return False
    now = timezone.now()
    is_due = bool(due_days.of(status, wanted, now))
    if (is_due and not due_days.is_resting(status, now)) or leaders.are_due(status, now):
        days = (wanted.first.isoformat(), wanted.last.isoformat())
        enqueue(Task.READ_ACCOUNTING, cluster.id, *days, wanted.is_everyones)
    return is_due and not (status.problem or is_closed(status))


def is_closed(status: AccountingStatus) -> bool:
    """Tell whether the cluster's settings leave no accounting that this portal could use."""
    return status.is_off or bool(settings.SITE and status.why_private)


def take_turn(cluster: Cluster, wanted: Wanted) -> None:
    """Read the leaders and some of the days that are due, unless another worker is doing so."""
    with LEASES.hold(cluster.id) as is_held:
        if not is_held:
            return
        connection = connections.for_polling(cluster)
        status, _ = AccountingStatus.objects.get_or_create(cluster=cluster.id)
        leaders.refresh_if_due(status, connection.adapter)
        began = timezone.now()
        if due_days.is_resting(status, began) or not due_days.of(status, wanted, began):
            return
        try:
            _read(connection, status, wanted)
            status.problem = ""
        except ClusterError as problem:
            status.problem = storable(str(problem))
        rest = REST_FACTOR * (timezone.now() - began)
        if status.problem or is_closed(status):
            rest = max(rest, REST_AFTER_FAILURE)
        status.rest_until = timezone.now() + rest
        status.save()


def _read(connection: Connection, status: AccountingStatus, wanted: Wanted) -> None:
    accounting = connection.adapter.require(AccountedUsage)
    found = accounting.settings()
    status.is_off = found is None
    if found is None:
        return
    own_name = connection.account_name()
    status.kept_since, status.has_gpus = found.kept_since, found.has_gpus
    status.why_private = _why_private(connection.adapter, own_name)
    if is_closed(status):
        return
    deadline, width = time.monotonic() + TURN_SECONDS, 1
    due = due_days.of(status, wanted, timezone.now())
    while due:
        days = [day for count, day in enumerate(due[:width]) if day == due[0] - count * DAY]
        # What has been read for everyone stays so, or the two kinds of page would undo each other.
        stored = AccountedDay.objects.filter(cluster=status.cluster, day__range=(days[-1], days[0]))
        is_everyones = wanted.is_everyones or stored.filter(is_everyones=True).exists()
        user = "" if is_everyones and not status.why_private else own_name
        if _read_days(accounting, status.cluster, days, user):
            width *= WIDENING
        elif len(days) > 1:
            width = 1
            continue
        due = due[len(days) :]
        if time.monotonic() > deadline:
            return


def _why_private(adapter: Adapter, own_name: str) -> str:
    """Return why accounting hides others' jobs. It would leave them out without a word."""
    privacy = adapter.require(Privacy)
    setting = privacy.private_data().get(Private.PAST_JOBS)
    lack = setting and privacy.missing_privilege(own_name)
    return f"{setting}, and {lack}" if lack else ""


def _read_days(accounting: AccountedUsage, cluster_id: str, days: list[date], user: str) -> bool:
    """Store one day, or several if no job ran on any of them. Tell whether none did."""
    now = timezone.now().replace(microsecond=0)
    try:
        found = accounting.allocations(start_of(days[-1]), min(end_of(days[0]), now), user)
    except ClusterError:
        if len(days) == 1:
            raise
        return False  # Accounting may refuse so wide a question.
    if len(days) == 1 or not found:
        _store(cluster_id, days, found, now, is_everyones=not user)
    return not found


@transaction.atomic
def _store(
    cluster_id: str,
    days: list[date],
    allocations: Sequence[Allocation],
    read_at: datetime,
    *,
    is_everyones: bool,
) -> None:
    for model in (DailyUsage, AccountedDay):
        model.objects.filter(cluster=cluster_id, day__range=(days[-1], days[0])).delete()
    by_owner = defaultdict(list)
    for each in allocations:
        by_owner[each.user, each.group, each.account].append(each)
    DailyUsage.objects.bulk_create(
        DailyUsage(
            cluster=cluster_id,
            day=days[0],
            user=storable(user),
            group=storable(group),
            account=storable(account),
            jobs=len({each.job_id for each in held}),
            continued_jobs=len({each.job_id for each in held if each.began_earlier}),
            core_seconds=sum(each.cpus * each.seconds for each in held),
            gpu_seconds=sum(each.gpus * each.seconds for each in held),
        )
        for (user, group, account), held in by_owner.items()
    )
    AccountedDay.objects.bulk_create(
        AccountedDay(
            cluster=cluster_id,
            day=day,
            start=start_of(day),
            is_everyones=is_everyones,
            read_at=read_at,
            due_at=due_days.next_reading(day, read_at),
        )
        for day in days
    )


def read_again(cluster_id: str, first: date, last: date) -> None:
    """Make these days due. Their totals stay until they are replaced, or if they are purged."""
    days = AccountedDay.objects.filter(cluster=cluster_id, day__range=(first, last))
    days.update(due_at=timezone.now())
