"""The sentences that say where a report's hours come from, and what they lack."""

from collections.abc import Iterator, Sequence

from django.conf import settings
from django.utils import timezone

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import Node
from jobs.clusters.users.visibility import Visibility
from jobs.pages.date_ranges import in_words
from jobs.usage.accounting import due_days
from jobs.usage.hours.periods import Part, Source
from jobs.usage.models import AccountingStatus, DailyUsage
from scheduler.adapters.capabilities import AccountedUsage

MAX_RANGES = 3


def sources(cluster: Cluster, parts: Sequence[Part]) -> Iterator[str]:
    if not (accounted := _from(Source.ACCOUNTING, parts)):
        return
    text = f"The hours on {cluster.title} are from {cluster.adapter_class.title}'s accounting"
    days = DailyUsage.objects.filter(cluster=cluster.id).order_by("day")
    first = days.values_list("day", flat=True).first()
    # Accounting may have been set up after the cluster was, or have been purged by hand.
    if first and first > accounted[0].first:
        text += f", in which Jobdeck has found no job before {in_words(first, first)}"
    yield f"{text}."


def warnings(
    cluster: Cluster,
    status: AccountingStatus,
    parts: Sequence[Part],
    visibility: Visibility,
    *,
    is_reading: bool,
) -> Iterator[str]:
    """Yield a warning for each way in which the totals may be short."""
    lacks = []
    if unknown := _from(Source.NONE, parts):
        lacks.append(
            f"Nothing is counted for {_dates(unknown)}, as History keeps jobs for "
            f"{settings.HISTORY_DAYS:g} days."
        )
    if recorded := _from(Source.OWN_RECORDS, parts):
        lacks.append(
            f"The hours for {_dates(recorded)} are from Jobdeck's own records, which can lack jobs "
            "that ran between two polls or while Jobdeck did not."
        )
    if lacks:
        reason = _why_no_accounting(cluster, status, unknown or recorded, visibility, is_reading)
        yield " ".join([f"{cluster.title}: {reason}", *lacks])
    has_gpus = Node.objects.filter(cluster=cluster.id, gpus__gt=0).exists
    if not status.has_gpus and _from(Source.ACCOUNTING, parts) and has_gpus():
        yield f"{cluster.title}: Its accounting does not record GPUs, so GPU-hours are missing."


def _why_no_accounting(
    cluster: Cluster,
    status: AccountingStatus,
    parts: Sequence[Part],
    visibility: Visibility,
    is_reading: bool,
) -> str:
    if not cluster.adapter_class.has(AccountedUsage):
        return "Jobdeck reads no totals from this scheduler."
    if status.is_off:
        return "Its accounting is turned off."
    if status.problem:
        problem = status.problem if visibility.shows_errors else "Its admins can see why."
        return f"Its accounting cannot be read. {problem}"
    if is_reading:
        return "Its accounting is still being read."
    if status.why_private:
        return f"Its accounting hides other users' jobs: {status.why_private}."
    if parts[0].first < (first := due_days.first_readable(status, timezone.now())):
        how = "may have been purged" if status.kept_since else "is not read"
        return f"Its accounting {how} before {in_words(first, first)}."
    return "Its accounting is read by whole days."


def _from(source: Source, parts: Sequence[Part]) -> list[Part]:
    return [part for part in parts if part.source is source]


def _dates(parts: Sequence[Part]) -> str:
    if len(parts) > MAX_RANGES:
        return f"some days from {in_words(parts[0].first, parts[-1].last)}"
    return " and ".join(in_words(part.first, part.last) for part in parts)
