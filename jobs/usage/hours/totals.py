"""Adds up core and GPU hours. The page of hours, the admins' report and the API all do it here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from django.conf import settings

from jobs.active.access.viewer import Viewer
from jobs.active.access.work_groups import WorkGroup
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.usage.accounting import reading
from jobs.usage.accounting.due_days import Wanted
from jobs.usage.hours import notes, periods, scopes, sums
from jobs.usage.hours.periods import Part, Period, Source
from jobs.usage.hours.scopes import HoursFilters, Scope
from jobs.usage.models import AccountingStatus

By = Literal["user", "account", "group", "month"]


@dataclass
class Total:
    """The use of one user, account, group or month, or of a combination of them."""

    values: tuple[str, ...]
    jobs: int = 0
    core_hours: float = 0
    gpu_hours: float = 0

    @property
    def value(self) -> str:
        return self.values[0]


@dataclass(frozen=True)
class Row:
    """What the database has added up for one part of the period."""

    names: dict[str, str]  # By "user", "month" and so on.
    jobs: int
    continued_jobs: int
    core_hours: float
    gpu_hours: float
    starts_period: bool
    starts_month: bool


@dataclass
class Hours:
    """The hours of a period, with where they come from and what they lack."""

    rows: list[Row] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    led: list[WorkGroup] = field(default_factory=list)
    # It is set if accounting was last read before the period's end.
    counted_until: datetime | None = None
    is_reading: bool = False

    def by(self, *fields: By) -> list[Total]:
        """Return the totals, the largest first, or in their order if they are by month alone."""
        totals: dict[tuple[str, ...], Total] = {}
        for row in self.rows:
            values = tuple(row.names[name] for name in fields)
            total = totals.get(values) or totals.setdefault(values, Total(values))
            is_first = row.starts_period or (row.starts_month and "month" in fields)
            total.jobs += row.jobs if is_first else row.jobs - row.continued_jobs
            total.core_hours += row.core_hours
            total.gpu_hours += row.gpu_hours
        if fields == ("month",):
            return sorted(totals.values(), key=lambda each: each.values)
        return sorted(totals.values(), key=lambda each: (-each.core_hours, each.values))

    @property
    def total(self) -> Total:
        return next(iter(self.by()), Total(()))


def add_up(viewer: Viewer, filters: HoursFilters, period: Period, fields: Sequence[By]) -> Hours:
    """Return the hours that the user may see, which can then be totalled by any of `fields`.

    This also has a worker read what is due from accounting.
    """
    hours = Hours()
    is_everyones = bool(settings.SITE) or filters.scope == "all"
    wanted = Wanted(period.first, period.last, is_everyones, is_watched=True)
    for cluster in clusters_of(viewer, filters):
        status = AccountingStatus.of(cluster.id)
        scope = scopes.of(viewer, cluster, status, filters, period.first)
        is_reading = reading.request(cluster, status, wanted)
        parts = periods.parts_of(period, cluster.id, is_everyones=is_everyones)
        hours.rows += _rows(scope, parts, fields)
        hours.led += scope.led
        hours.is_reading |= is_reading
        hours.sources += notes.sources(cluster, parts)
        visibility = viewer.visibility_on(cluster)
        hours.warnings += notes.warnings(cluster, status, parts, visibility, is_reading=is_reading)
        hours.warnings += [scope.limit] if scope.limit else []
        if parts and (until := parts[-1].end) < period.end:
            hours.counted_until = min(until, hours.counted_until or until)
    return hours


def clusters_of(viewer: Viewer, filters: HoursFilters) -> list[Cluster]:
    if filters.cluster:
        return [registry.get(filters.cluster, viewer.user)]
    return list(viewer.clusters.values())


def _rows(scope: Scope, parts: Sequence[Part], fields: Sequence[By]) -> Iterator[Row]:
    parts = [part for part in parts if part.source is not Source.NONE]
    if "month" in fields:
        parts = [month for part in parts for month in part.by_month()]
    # The user is always a column, so that the database has something to group by.
    columns = [name for name in dict.fromkeys(fields) if name != "month"] or ["user"]
    last_month = ""
    for part in parts:
        if part.source is Source.ACCOUNTING:
            found = sums.from_accounting(scope.daily_usage, columns, part)
        else:
            found = sums.from_own_records(scope.entries, columns, part, parts[0].start)
        month = f"{part.first:%Y-%m}"
        for *values, jobs, continued, core_hours, gpu_hours in found:
            names = dict(zip(columns, values, strict=True), month=month)
            is_first = (part is parts[0], month != last_month)
            yield Row(names, jobs, continued, core_hours, gpu_hours, *is_first)
        last_month = month
