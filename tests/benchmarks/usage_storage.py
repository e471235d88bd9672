"""2,000 nodes, sampled each minute for 30 days, with the jobs that kept them busy.

pytest -s tests/benchmarks/usage_storage.py, and again with JOBDECK_TEST_DATABASE=postgresql.
History is generated as it is after rolling up, and the last half hour goes in as real rounds.
Values are random, which compresses worse than real ones.
"""

import statistics
import time
from datetime import UTC, datetime

import numpy as np
from django.db import connection, transaction

from jobs.active.entries import from_records
from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.clusters.models import ClusterStatus, Node
from jobs.usage.models import ClusterSeries, JobSeries, SeriesKind
from jobs.usage.samples import retention, storage, totals
from jobs.usage.series import METRICS, Series
from scheduler.model.records import Sample
from scheduler.notation import hostlists
from tests.jobs.active import scripted

DAY = 86400
NODES = [f"node{number:04}" for number in range(2000)]
# Nodes, minutes and how many: together, nine tenths of the cluster's 30 days.
PAST_JOBS = [
    (1, 10, 150_000),
    (1, 120, 100_000),
    (1, 1440, 20_000),
    (8, 240, 12_000),
    (500, 720, 30),
]
SCALES = np.array([64, 2**38, 64, 1e9, 1e9, np.nan, np.nan], np.float32)
random = np.random.default_rng(1)


def made_up(keys, end, count, step, metrics=METRICS, scales=SCALES, has_peaks=True):
    mean = (0.5 + 0.3 * random.random((count, len(keys), len(metrics)), np.float32)) * scales
    peak = mean * (1 + 0.2 * random.random(mean.shape, np.float32)) if has_peaks else mean
    times = end - step * np.arange(count)[::-1]
    return Series(keys, metrics, times.astype(float), np.full(count, float(step)), mean, peak)


def add_history(now):
    shards = {}
    for node in NODES:
        shards.setdefault(storage.shard_of(SeriesKind.NODE, node), []).append(node)
    rolled = [(now - day * DAY, 96, 900, 900) for day in range(2, 30)]
    as_sampled = [(now - 1800 - 900 * piece, 15, 60, 0) for piece in range(190)]
    for end, count, seconds, step in rolled + as_sampled:
        parts = [
            (SeriesKind.NODE, shard, made_up(keys, end, count, seconds, has_peaks=step))
            for shard, keys in shards.items()
        ]
        slow = (count, seconds) if step else (5, 180)
        parts += [
            (
                SeriesKind.REPORTED,
                shard,
                made_up(keys, end, *slow, scales=SCALES * [1, 1, 1, *[np.nan] * 4], has_peaks=step),
            )
            for shard, keys in shards.items()
        ]
        sizes = np.array([128_000] * 3 + [2**49] * 3 + [0] * 3 + [3000, 8000, 600], np.float32)
        parts.append(
            (
                SeriesKind.TOTALS,
                0,
                made_up(["", "batch"], end, count, seconds, totals.TOTALS, sizes),
            )
        )
        ClusterSeries.objects.bulk_create(
            ClusterSeries(
                cluster="oakley", shard=shard, step=step, **ClusterSeries.columns_for(kind, series)
            )
            for kind, shard, series in parts
        )


def entry_for(number, nodes, start, end, now):
    record = scripted.job(
        number,
        "completed" if end else "running",
        user=f"user{number % 300}",
        nodes=hostlists.fold(nodes),
        node_count=len(nodes),
        cpus=64 * len(nodes),
        memory_bytes=2**38 * len(nodes),
        submitted_at=datetime.fromtimestamp(start - 600, UTC),
        started_at=datetime.fromtimestamp(start, UTC),
        ended_at=end and datetime.fromtimestamp(end, UTC),
    )
    entry = from_records.as_entry(
        "oakley", record.id, record, datetime.fromtimestamp(end or now, UTC)
    )
    entry.key, entry.is_listed = number, not end
    return entry


def curves_of(entry, end, minutes):
    for kind, scales in (
        (SeriesKind.NODE, SCALES),
        (SeriesKind.SHARE, SCALES * [1, 1, *[np.nan] * 5]),
    ):
        keys = storage.keys_of(entry, kind)
        series = made_up(keys, end, minutes, 60, scales=scales, has_peaks=False)
        if kind is SeriesKind.SHARE:
            series.mean[:, -1] = np.nan
        yield retention.job_series_of(entry, kind, series)


def add_jobs(now):
    """Jobs of one kind share their figures, which changes neither their size nor the reading."""
    number, examples = 10_000, {}
    for width, minutes, count in PAST_JOBS:
        end = now - 29 * DAY
        first = entry_for(number, NODES[:width], end - 60 * minutes, end, now)
        curves = list(curves_of(first, end, minutes))
        examples[width, minutes] = number
        for batch in np.array_split(np.arange(number, number + count), count // 2000 + 1):
            made = []
            for key in batch.tolist():
                ended = end + (key - number) * 29 * DAY / count
                place = 0 if key == number else key % (len(NODES) - width)
                made.append(
                    entry_for(key, NODES[place : place + width], ended - 60 * minutes, ended, now)
                )
            with transaction.atomic():
                QueueEntry.objects.bulk_create(made)
                JobSeries.objects.bulk_create(
                    JobSeries(
                        entry=entry,
                        kind=a.kind,
                        start=a.start,
                        end=a.end,
                        data=a.data,
                        cores=a.cores,
                    )
                    for entry in made
                    for a in curves
                )
        number += count
    running = [NODES[:500], NODES[500:502], *([node] for node in NODES[502:])]
    for key, nodes in enumerate(running, 1):
        entry = entry_for(key, nodes, now - 12 * 3600, None, now)
        entry.save()
        JobSeries.objects.bulk_create(curves_of(entry, now - 1800, 690))
    return running, examples


def round_of(running, at):
    values = (random.random((len(NODES), 5)) * SCALES[:5]).tolist()
    figures = {
        node: dict(zip(METRICS, row, strict=False)) for node, row in zip(NODES, values, strict=True)
    }
    samples = [Sample(at=at, seconds=60, node=node, **figures[node]) for node in NODES]
    for key, nodes in enumerate(running, 1):
        for node in nodes:
            own = {name: figures[node][name] for name in METRICS[:2]}
            samples.append(Sample(at=at, seconds=60, node=node, job=str(key), **own))
    return samples


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def database_bytes():
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE" if connection.vendor == "postgresql" else "SELECT 1")
        if connection.vendor == "postgresql":
            cursor.execute("SELECT pg_database_size(current_database())")
        else:
            cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return cursor.fetchone()[0]


def test_thirty_days_of_two_thousand_nodes(jobdeck, monkeypatch):
    scripted.install(jobdeck, monkeypatch)
    size = {"cpus": 64, "cpus_allocated": 64, "memory_bytes": 2**38, "gpus": 0, "gpus_allocated": 0}
    Node.objects.bulk_create(
        Node(cluster="oakley", name=name, state="allocated", queues=["batch"], **size)
        for name in NODES
    )
    now = time.time()
    add_history(now)
    running, examples = add_jobs(now)
    ClusterStatus.objects.create(cluster="oakley")
    size = database_bytes()

    def store(at, samples):
        storage.store_samples("oakley", samples)
        nodes = list(Node.objects.filter(cluster="oakley"))
        storage.store(
            "oakley", SeriesKind.TOTALS, totals.measure(registry.find("oakley"), nodes, at, 60)
        )

    # As many rounds as there are just before a fold, which is the slowest time to read.
    moments = [time.time() - 60 * minute for minute in range(25, -1, -1)]
    rounds = []
    for at in moments:
        samples = round_of(running, at)
        rounds.append(timed(lambda at=at, samples=samples: store(at, samples)))

    def get(address):
        client = jobdeck.api if address.startswith("/api") else jobdeck.browser
        assert client.get(address).status_code == 200

    pages = {
        "graphs, running on 2 nodes": "/usage/2/",
        "graphs, running on 500 nodes": "/usage/1/",
        "graphs, 10 minutes a month ago": f"/usage/{examples[1, 10]}/",
        "graphs, 500 nodes a month ago": f"/usage/{examples[500, 720]}/",
        "enlarged graph, 500 nodes": "/usage/1/?chart=cpu_cores:",
        "API, 2 nodes": "/api/v1/queue/oakley/2/usage",
        "API, 500 nodes": "/api/v1/queue/oakley/1/usage",
        "cluster page, day": "/clusters/oakley/?colour=load",
        "cluster page, year": "/clusters/oakley/?range=year",
        "report, week": "/clusters/oakley/report/",
    }
    untargeted = {
        "node page, month": "/clusters/oakley/nodes/node1000/?range=month",
    }
    medians = {
        name: statistics.median(timed(lambda address=address: get(address)) for _ in range(7))
        for name, address in (pages | untargeted).items()
    }
    folding = timed(lambda: retention.run("oakley", time.time() + 1))

    print(f"\n{connection.vendor}: {size / 1e9:.2f} GB")
    print(
        f"a round: {1000 * statistics.median(rounds):.0f} ms, at most {1000 * max(rounds):.0f} ms"
    )
    print(f"a fold: {folding:.1f} s")
    for name, seconds in medians.items():
        print(f"{name}: {1000 * seconds:.0f} ms")
    assert size < 2e9
    assert max(rounds) < 1
    assert max(medians[name] for name in pages) < 0.3
