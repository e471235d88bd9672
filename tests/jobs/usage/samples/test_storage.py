"""Samples read the same however far they have been compacted, and storage stays bounded."""

from dataclasses import replace

import pytest

from jobs.usage.models import ClusterSeries, JobSeries, SampleRound, SeriesKind
from jobs.usage.samples import retention, storage
from scheduler.model.records import Sample

pytestmark = pytest.mark.also_on_postgresql

DAY = 1440


def test_short_job_has_its_whole_series_a_month_later(oakley):
    oakley.job(7, "node[01-02]", start=20, end=10)
    ramp = {"node01": lambda minute: {"cpu_cores": 20 - minute}, "node02": {"memory_bytes": 2**30}}
    oakley.measure(60, 0, ramp)
    fresh = oakley.usage(7)
    assert fresh["node01"]["cpu_cores"] == list(range(1, 11))
    assert fresh["node02"]["cpu_cores"] == [None] * 10
    assert fresh["node02"]["scope"] == "node"

    oakley.age(days=36)
    assert not SampleRound.objects.exists()
    assert set(ClusterSeries.objects.values_list("step", flat=True)) == {6 * 3600}
    assert oakley.usage(7) == fresh


def test_long_job_has_a_bounded_series_with_its_peak(oakley):
    entry = oakley.job(7, start=DAY)
    spike = {"node01": lambda minute: {"cpu_cores": 15 if minute == 700 else 1}}
    oakley.measure(DAY, 0, spike, job=7)
    oakley.age()
    assert 120 <= len(entry.curves.get().series) <= 240
    chart = oakley.jobdeck.browser.get(f"/usage/{entry.key}/?chart=cpu_cores:node01").json()
    lines = {line["name"]: line["values"] for line in chart["lines"]}
    assert (max(lines["peak"]), min(lines["used"])) == (15, 1)
    assert max(lines["used"]) < 4


def test_nodes_history_keeps_peaks_and_gaps_as_it_ages_and_then_expires(oakley, settings):
    oakley.job(7, start=DAY)
    spike = {"node01": lambda minute: {"load": 40 if minute == 1200 else 2}}
    oakley.measure(DAY, 900, spike, every=5)
    oakley.measure(120, 0, spike, every=5)
    sizes = []
    for days in (0, 3, 40):
        oakley.age(days)
        series = storage.read("oakley", SeriesKind.NODE, "node01", 0, 1e18)
        sizes.append(len(series))
        assert series.highest("load").tolist() == [40]
        assert series.averages("load")[0] == pytest.approx(2 + 38 / 132, rel=0.01)
        assert len(series.with_gaps()[0]) > len(series)
    assert sizes == sorted(set(sizes), reverse=True)

    settings.USAGE_DAYS = 30
    oakley.age(days=40)
    assert not ClusterSeries.objects.exists()
    assert not JobSeries.objects.exists()


def test_compaction_that_was_cut_short_adds_nothing_twice(oakley, monkeypatch):
    oakley.job(7, start=40)
    oakley.measure(40, 0, {"node01": lambda minute: {"cpu_cores": minute}}, job=7)
    fresh = oakley.usage(7)
    with monkeypatch.context() as patch:
        patch.setattr(ClusterSeries.objects, "bulk_create", lambda rows: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            retention.compact("oakley", oakley.now)
    assert JobSeries.objects.exists()
    assert oakley.usage(7) == fresh
    oakley.age()
    assert oakley.usage(7) == fresh


@pytest.mark.parametrize("is_folded", [False, True])
def test_requeued_job_shows_its_last_attempt_and_a_reused_id_its_own_job(oakley, is_folded):
    first = oakley.job(7, start=120, end=100)
    oakley.job(8, start=120)
    for job in (7, 8):
        oakley.measure(120, 100, {"node01": {"cpu_cores": 1}}, job=job)
    if is_folded:
        oakley.age()
    again = {"nodes": "node02", "started_at": oakley.moment(50), "restarts": 1}
    oakley.scheduler.queue = [replace(oakley.scheduler.queue[1], **again)]
    oakley.job(7, start=50, user="ben")
    oakley.measure(50, 0, {"node01": {"cpu_cores": 5}}, job=7)
    oakley.measure(50, 0, {"node02": {"cpu_cores": 9}}, job=8)
    if is_folded:
        oakley.age()

    assert oakley.usage(7)["node01"]["cpu_cores"] == [5] * 50
    assert {name: node["cpu_cores"] for name, node in oakley.usage(8).items()} == {
        "node02": [9] * 50
    }
    assert "Used 1 of 16 cores" in oakley.usage_text(first)


def test_peak_memory_is_that_of_the_job_on_all_its_nodes(oakley):
    entry = oakley.job(7, "node[01-02]", start=50)
    address = f"/usage/{entry.key}/peak-memory/"
    assert oakley.jobdeck.read(address) == "Not measured"

    used = {"node01": {"memory_bytes": 2**30}, "node02": {"memory_bytes": 2**31}}
    oakley.measure(50, 0, used, job=7)

    assert oakley.jobdeck.read(address) == "3 GiB, as sampled"


def test_job_that_has_not_started_has_no_nodes(oakley):
    entry = oakley.job(7, "", state="queued", started_at=None)
    assert oakley.jobdeck.call("GET", "queue/oakley/7/usage") == {"nodes": [], "total": None}
    assert "once it starts" in oakley.usage_text(entry)


def test_job_shorter_than_a_round_keeps_its_first_and_last_samples(oakley):
    entry = oakley.job(7, start=1, end=0)
    first = Sample(at=oakley.now - 55, seconds=60, node="node01", job="7", memory_bytes=1)
    last = replace(first, at=oakley.now + 2, seconds=0.5, memory_bytes=2)
    for sample in (first, last):
        storage.store_samples("oakley", [sample])
        kept = oakley.usage(7)
        oakley.age()
        assert oakley.usage(7) == kept
    assert list(filter(None, kept["node01"]["memory_bytes"])) == [1, 2]
    chart = oakley.jobdeck.browser.get(f"/usage/{entry.key}/?chart=memory_bytes:node01").json()
    assert chart["end"] == last.at


def test_another_jobs_long_samples_do_not_weigh_on_a_job(oakley):
    entry = oakley.job(7, start=4)
    quick = [
        Sample(at=oakley.now - 60 * n, seconds=60, node="node01", job="7", cpu_cores=4 * (n == 0))
        for n in range(4)
    ]
    storage.store_samples("oakley", [*quick, replace(quick[0], job="8", seconds=600)])
    average = storage.read_job(entry, SeriesKind.SHARE).averages("cpu_cores")[0]
    assert average == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize("job", ["", "7"])
def test_samples_that_arrive_late_fill_their_gap(oakley, job):
    oakley.job(7)
    ramp = {"node01": lambda minute: {"cpu_cores": minute}}
    oakley.measure(60, 50, ramp, job=job)
    oakley.measure(20, 0, ramp, job=job)
    oakley.age()
    oakley.measure(50, 20, ramp, job=job)
    for _ in range(2):
        assert oakley.usage(7)["node01"]["cpu_cores"] == list(range(59, -1, -1))
        oakley.age()


def test_nodes_that_a_finishing_job_stops_listing_keep_their_series(oakley):
    oakley.job(7, "node[01-02]")
    [record], figures = oakley.scheduler.queue, {"cpu_cores": 3}
    for start, nodes in ((60, record.nodes), (40, "node02"), (20, record.nodes)):
        oakley.scheduler.queue = [replace(record, nodes=nodes)]
        oakley.jobdeck.poll()
        oakley.measure(start, start - 20, {"node01": figures, "node02": figures}, job=7)
        oakley.age()
    assert oakley.usage(7)["node01"]["cpu_cores"] == [3] * 60
    assert JobSeries.objects.get().cores == 6
