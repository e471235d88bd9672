"""The report's totals of jobs and hours, which the database adds up."""

from datetime import timedelta

import pytest

from jobs.active.access.viewer import Viewer
from jobs.active.entries import from_records
from jobs.usage.hours import totals
from jobs.usage.hours.periods import Period
from jobs.usage.hours.scopes import HoursFilters
from jobs.usage.models import SeriesKind
from jobs.usage.reports import cluster_report
from tests.jobs.active.scripted import NOON, job

pytestmark = [pytest.mark.also_on_postgresql]


def at(hour):
    return None if hour is None else NOON + timedelta(hours=hour)


def store(user, state, start, end, *, earlier=(), cluster="oakley", **facts):
    """Store a job of two cores. Its times are in hours from noon."""
    facts = {"cpus": 2, "nodes": "node01", "started_at": at(start), "ended_at": at(end), **facts}
    entry = from_records.as_entry(cluster, "1", job(1, state, user=user, **facts), at(9))
    entry.is_listed = False
    entry.save()
    for began, ended in earlier:
        entry.earlier_attempts.create(
            started_at=at(began), ended_at=at(ended), suspended_seconds=0, cpus=1, gpus=1
        )
    return entry


def test_each_kind_of_job_counts_once_with_its_hours_in_the_period(oakley, settings):
    settings.HISTORY_DAYS = 36500
    store("whole", "completed", 1, 3.5, gpus=4)
    store("whole", "completed", 1, 3, cluster="ruby")
    store("whole", "completed", -5, -1)
    store("whole", "cancelled", None, 1)
    store("begun before", "failed", -2, 1)
    store("ends later", "completed", 9.5, 20)
    store("running", "running", 6, None)
    store("end unknown", "ended", 8, None)
    store("instant", "completed", 2, 2, suspended_seconds=5)
    store("no size", "completed", 1, 2, cpus=None)
    store("was suspended", "completed", -4, 4, suspended_seconds=2 * 3600)
    store("is suspended", "suspended", 1, None, suspended_at=at(4), suspended_seconds=3600)
    store("requeued", "completed", 5, 6, earlier=[(-3, -2), (-1, 1), (2, 4)])
    store("requeued", "running", 9, None, earlier=[(1, 2)])
    store("waits again", "queued", None, None, earlier=[(1, 2), (3, 4)])
    store("stopped", "cancelled", 1, 2, earlier=[(1, 2)])
    measured = store("measured", "completed", 1, 4)
    for kind, cores in ((SeriesKind.SHARE, 0.5), (SeriesKind.NODE, 64)):
        measured.curves.create(kind=kind, start=0, end=0, data=b"", cores=cores)

    period = Period(NOON.date(), NOON.date(), at(0), at(10))
    viewer, filters = Viewer(oakley.jobdeck.user), HoursFilters(cluster="oakley")
    found = totals.add_up(viewer, filters, period, ["user"]).by("user")

    busy = cluster_report.percent_busy("oakley", "user", found, at(0), at(10))
    assert busy == {"measured": 25}
    assert [(each.value, each.jobs, each.core_hours, each.gpu_hours) for each in found] == [
        ("requeued", 2, 8, 4),
        ("running", 1, 8, 0),
        ("measured", 1, 6, 0),
        ("was suspended", 1, 6, 0),
        ("whole", 1, 5, 10),
        ("is suspended", 1, pytest.approx(4), 0),
        *((name, 1, 2, 0) for name in ("begun before", "end unknown", "stopped")),
        ("waits again", 1, 2, 2),
        ("ends later", 1, 1, 0),
        ("instant", 1, 0, 0),
        ("no size", 1, 0, 0),
    ]
