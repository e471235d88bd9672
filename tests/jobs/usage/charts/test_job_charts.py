"""A job's charts, and the assessments and fitted requests that go with them."""

import csv
import re

import pytest

from jobs.usage.models import SeriesKind
from tests.jobs.active import scripted

GIB = 2**30
BUSY = {"cpu_cores": 15.5, "memory_bytes": 4 * GIB}
THREE = "node[01-03]"


def assessments(oakley, entry):
    page = oakley.jobdeck.browser.get(f"/usage/{entry.key}/").content.decode()
    listed = re.search(r'<ul class="assessments".*?</ul>', page, re.DOTALL)
    return [each.strip() for each in re.findall(r"</svg>([^<]*)</li>", listed[0])] if listed else []


@pytest.mark.parametrize(
    ("facts", "figures", "said"),
    [
        ({}, BUSY, ["Kept its 16 cores 97% busy."]),
        ({}, BUSY | {"cpu_cores": 1}, ["Used 1 of 16 cores."]),
        ({}, BUSY | {"cpu_cores": 11}, []),
        ({"cpus": 1}, BUSY | {"cpu_cores": 0.02}, ["Its core was idle most of the time."]),
        ({"cpus": 2}, BUSY | {"cpu_cores": 8}, ["Used 8 cores, though it asked for 2."]),
        ({}, {"memory_bytes": 7.75 * GIB}, ["Peaked at 97% of its memory."]),
        ({}, {"memory_bytes": GIB / 2}, ["Peaked at 6% of the 8 GiB of memory that it asked for."]),
        ({}, {"memory_bytes": 9}, ["Peaked at under 1% of the 8 GiB of memory that it asked for."]),
        ({"gpus": 2}, {"gpus_busy": 0}, ["Its GPUs were idle most of the time."]),
    ],
)
def test_verdict_from_the_jobs_own_share(oakley, facts, figures, said):
    entry = oakley.job(7, end=0, **facts)
    oakley.measure(60, 0, {"node01": figures}, job=7)
    assert assessments(oakley, entry) == said


def test_whole_nodes_prove_only_that_little_was_used(oakley):
    quiet, crowded = oakley.job(7, "node01"), oakley.job(8, "node02", cpus=2)
    oakley.measure(60, 0, {"node01": {"cpu_cores": 1}, "node02": BUSY | {"memory_bytes": 60 * GIB}})
    assert assessments(oakley, quiet) == ["Used at most 1 of 16 cores."]
    assert assessments(oakley, crowded) == []
    assert "CPU whole node" in oakley.usage_text(crowded)


def test_no_verdict_from_too_little(oakley):
    briefly_seen, half_seen = oakley.job(7), oakley.job(8, "node[02-03]")
    oakley.measure(10, 0, {"node01": {"cpu_cores": 1}}, job=7)
    oakley.measure(60, 0, {"node02": {"cpu_cores": 1}}, job=8)
    assert assessments(oakley, briefly_seen) == assessments(oakley, half_seen) == []
    assert "node03 No figures yet" in oakley.usage_text(half_seen)


def test_idle_node_is_named_and_comes_first_among_500(oakley):
    entry = oakley.job(7, "node[001-500]")
    figures = {f"node{number:03}": BUSY for number in range(1, 501)}
    figures |= {"node333": BUSY | {"cpu_cores": 0}, "node444": BUSY | {"memory_bytes": 6 * GIB}}
    oakley.measure(60, 0, figures, job=7, every=5)
    assert "node333 was idle while the others were busy." in assessments(oakley, entry)
    page = oakley.usage_text(entry)
    assert "All 500 nodes CPU per node this job" in page
    shown = re.findall(r"(node\d+) CPU", page)
    assert shown == ["node333", "node444", *(f"node00{number}" for number in range(1, 7))]
    assert re.findall(r"(node\d+) CPU", oakley.usage_text(entry, "?page=2"))[0] == "node007"
    assert "496 more nodes" in oakley.usage_text(entry, "?brief")

    band = oakley.jobdeck.browser.get(f"/usage/{entry.key}/?chart=cpu_cores:").json()
    assert [set(line["values"]) for line in band["lines"]] == [{0}, {15.5}, {15.5}]
    assert band["limit"] == 16


def test_schedulers_slow_figures_are_dots_and_its_total_is_the_jobs_own(oakley):
    entry = oakley.job(7, THREE)
    oakley.measure(
        60, 0, {"node01": {"cpu_cores": 9, "load": 9}}, every=3, kind=SeriesKind.REPORTED
    )
    oakley.measure(60, 0, {"": {"cpu_cores": 3}}, job=7)
    page = oakley.usage_text(entry)
    assert "Used 3 of 48 cores." in page
    assert "All 3 nodes CPU this job" in page
    assert "node01 CPU whole node, delayed" in page
    chart = oakley.jobdeck.browser.get(f"/usage/{entry.key}/?chart=cpu_cores:node01").json()
    assert [(line["name"], line["style"]) for line in chart["lines"]] == [
        ("judged by load", "points")
    ]
    found = oakley.jobdeck.call("GET", "queue/oakley/7/usage")
    assert (found["nodes"][0]["scope"], set(found["total"]["cpu_cores"])) == ("reported", {3})


def test_csv_has_units_and_empty_cells_for_gaps(oakley):
    entry = oakley.job(7, name="=1+1", start=6)
    oakley.measure(6, 4, {"node01": {"memory_bytes": GIB}})
    oakley.measure(1, 0, {"node01": {"memory_bytes": 2 * GIB}})
    response = oakley.jobdeck.browser.get(f"/usage/{entry.key}/?chart=memory_bytes:node01&csv")
    assert response["Content-Disposition"] == 'attachment; filename="job-7-node01-memory.csv"'
    heading, *rows = csv.reader(response.content.decode().splitlines())
    assert heading == ["time (UTC)", "used (bytes)"]
    assert [value and float(value) for _, value in rows] == [GIB, GIB, "", 2 * GIB]
    assert rows[-1][0] == f"{oakley.moment(0):%Y-%m-%d %H:%M:%S}"


@pytest.mark.parametrize("chart", ["", "cpu_cores:other", "nosuch:node01", "%00:%00"])
def test_unknown_chart_is_not_found(oakley, chart):
    entry = oakley.job(7)
    oakley.measure(60, 0, {"node01": BUSY, "other": BUSY})
    assert oakley.jobdeck.browser.get(f"/usage/{entry.key}/?chart={chart}").status_code == 404


def test_links_to_the_sites_monitoring_have_the_jobs_time(oakley):
    link = "https://grafana.example.edu/d/x?host={node}&from={start_ms}&to={end}"
    oakley.jobdeck.configure(f'{scripted.CONFIG}[clusters.oakley.usage.links]\nGrafana = "{link}"')
    entry = oakley.job(7, end=30)
    page = oakley.jobdeck.browser.get(f"/usage/{entry.key}/").content.decode()
    start, end = oakley.now - 3601, oakley.now - 1799
    assert f"https://grafana.example.edu/d/x?host=node01&amp;from={start}000&amp;to={end}" in page


def fit_of(oakley, entry):
    page = oakley.jobdeck.browser.get(f"/usage/{entry.key}/?fit").content.decode()
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]+)"', page))


def test_ended_job_compares_and_fits_by_its_busiest_moment(oakley):
    entry = oakley.job(7, "node[01-02]", end=0)
    burst = {"cpu_cores": 4, "memory_bytes": 3 * GIB}
    usual = {"cpu_cores": 1, "memory_bytes": GIB}
    figures = {"node01": usual, "node02": lambda minute: burst if minute == 30 else usual}
    oakley.measure(60, 0, figures, job=7)
    page = oakley.usage_text(entry)
    assert (
        "Cores 2 on average, of 32 Memory per node 3 GiB at most, of 8 GiB Time 1h, of 1d" in page
    )
    fitted = {"core_share": "0.25", "memory_bytes": str(4 * GIB), "time_limit_seconds": "5400"}
    assert fit_of(oakley, entry) == fitted


@pytest.mark.parametrize("state", ["failed", "cancelled", "ended"])
def test_job_that_was_cut_short_is_not_fitted(oakley, state):
    entry = oakley.job(7, end=0, state=state)
    oakley.measure(60, 0, {"node01": {"cpu_cores": 1, "memory_bytes": GIB}}, job=7)
    assert fit_of(oakley, entry) == {}


def test_figures_by_node_and_then_a_total_make_one_series(oakley):
    entry = oakley.job(7, "node[01-02]", end=0)
    little = {"cpu_cores": 1, "memory_bytes": GIB / 4}
    oakley.measure(60, 20, {"node01": little, "node02": little}, job=7)
    oakley.measure(20, 0, {"": {"cpu_cores": 32, "memory_bytes": 15 * GIB}}, job=7)
    chart = oakley.jobdeck.browser.get(f"/usage/{entry.key}/?chart=total_cpu_cores:").json()
    assert chart["lines"][0]["values"] == [2] * 40 + [32] * 20
    assert assessments(oakley, entry) == ["Used 12 of 32 cores.", "Peaked at 94% of its memory."]
    assert list(fit_of(oakley, entry)) == ["time_limit_seconds"]


@pytest.mark.parametrize(
    ("gibs", "fitted"), [({"": 3}, 4 * GIB), ({"": 9}, None), ({"node01": 9, "node02": 0.5}, None)]
)
def test_fitted_memory_is_never_less_than_a_node_may_have_used(oakley, gibs, fitted):
    entry = oakley.job(7, "node[01-02]", end=0)
    oakley.measure(60, 0, {node: {"memory_bytes": n * GIB} for node, n in gibs.items()}, job=7)
    assert fit_of(oakley, entry).get("memory_bytes") == (fitted and str(fitted))
    assert re.search(r"Memory [\d.]+ GiB at most, of 16 GiB", oakley.usage_text(entry))


def test_a_few_better_samples_do_not_hide_the_rest_of_the_jobs_life(oakley):
    entry = oakley.job(7)
    oakley.measure(60, 58, {"node01": BUSY}, job=7)
    oakley.measure(60, 55, {"node01": BUSY})
    assert "CPU this job" in oakley.usage_text(entry)
    oakley.measure(60, 0, {"node01": BUSY}, every=3, kind=SeriesKind.REPORTED)
    assert "CPU whole node, delayed" in oakley.usage_text(entry)


def test_schedulers_figures_judge_only_the_cores_of_a_long_job(oakley):
    long, short = oakley.job(7, end=0), oakley.job(8, start=12, end=0)
    idle = {"cpu_cores": 1, "memory_bytes": GIB / 8}
    oakley.measure(60, 0, {"node01": idle}, every=3, kind=SeriesKind.REPORTED)
    assert (assessments(oakley, long), assessments(oakley, short)) == (
        ["Used at most 1 of 16 cores."],
        [],
    )


def test_suspended_job_is_not_called_idle(oakley):
    entry = oakley.job(7, state="suspended")
    oakley.measure(60, 0, {"node01": {"cpu_cores": 0}})
    assert assessments(oakley, entry) == []


def test_pager_does_not_carry_the_wish_for_a_fit_to_other_runs(oakley):
    entry = oakley.job(7, "node[01-20]")
    page = oakley.jobdeck.browser.get(f"/usage/{entry.key}/?fit&run=2").content.decode()
    assert 'href="?run=2&amp;page=2"' in page
