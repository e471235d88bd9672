"""A cluster's page, a node's page and the report."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.active.access.viewer import Viewer
from jobs.clusters.config import registry
from jobs.clusters.models import ClusterStatus
from jobs.usage.models import SampleRound, SamplingStatus, SeriesKind
from jobs.usage.samples import sampling, totals
from scheduler.model.errors import Unreachable
from scheduler.model.records import Sample
from scheduler.model.states import Cause
from scheduler.usage.base import Round as Found
from scheduler.usage.base import Source
from tests.jobs.active import scripted

pytestmark = pytest.mark.also_on_postgresql

GIB = 2**30


class Silent(Source):
    def __init__(self):
        self.scopes, self.during = [], lambda: None

    def sample(self, scope, memory):
        self.scopes.append(scope)
        self.during()
        memory["rounds"] = memory.get("rounds", 0) + 1
        return Found(problem="The nodes refuse logins.")


@pytest.fixture(autouse=True)
def source(monkeypatch):
    source = Silent()
    monkeypatch.setattr(sampling, "source_of", lambda cluster: source)
    return source


def take_round():
    SamplingStatus.objects.update(rest_until=0)
    sampling.take_round(registry.find("oakley"))


def squares(oakley, query=""):
    page = oakley.jobdeck.browser.get(f"/clusters/oakley/{query}").content.decode()
    return re.findall(r'<a class="square ([\w-]+)"', page)


@pytest.fixture
def mixed(oakley):
    oakley.scheduler.nodes = [
        oakley.node("node01", load=16.0, memory_used_bytes=8 * GIB, queues=("batch", "debug")),
        oakley.node("node02", "mixed", cpus_allocated=4, load=30.0, memory_used_bytes=60 * GIB),
        oakley.node("node03", "drained", cpus_allocated=0, load=0.0, reason="bad <DIMM>"),
        oakley.node("node04", "down", cpus_allocated=0, reason="Not responding"),
    ]
    oakley.record(1, start=30, queue="debug", name="runs-here")
    oakley.record(2, "node02", start=90, end=80, name="ran-there")
    oakley.scheduler.queue.append(scripted.job("3_[1-40]", "queued", task_count=40))
    oakley.jobdeck.poll()
    take_round()
    return oakley


def test_allocated_and_really_used_by_queue(mixed):
    page = mixed.jobdeck.read("/clusters/oakley/")
    assert "Cores 20 of 48 allocated 32 really used" in page
    assert "of 192 GiB allocated Use is not measured" in page  # a third of it has no figure
    assert "some minutes old" in page
    assert "Cores 16 of 16 allocated 16 really used" in mixed.jobdeck.read(
        "/clusters/oakley/?queue=debug"
    )

    def lines(query):
        chart = mixed.jobdeck.browser.get(f"/clusters/oakley/?range=hour&{query}").json()
        return [line["values"] for line in chart["lines"]], chart["unit"]

    assert lines("chart=jobs") == ([[40], [1]], "jobs")
    assert lines("chart=jobs&queue=debug") == ([[0], [1]], "jobs")
    assert lines("chart=wait") == ([[10]], "minutes")


def test_measured_figures_replace_the_schedulers(mixed):
    mixed.measure(1, 0, {f"node0{number}": {"cpu_cores": 2} for number in (1, 2, 3)})
    take_round()
    assert "20 of 48 allocated 6 really used" in mixed.jobdeck.read("/clusters/oakley/")


def test_map_by_state_load_and_memory_with_the_reasons(mixed):
    assert squares(mixed) == ["allocated", "mixed", "drained", "down"]
    assert squares(mixed, "?colour=load") == ["level-3", "level-4", "level-0", "down"]
    assert squares(mixed, "?colour=memory") == ["level-1", "level-3", "unmeasured", "down"]
    page = mixed.jobdeck.read("/clusters/oakley/")
    assert "node04DownNot responding" in page
    assert "node03Drainedbad <DIMM>" in page


def test_nodes_page_has_its_graphs_and_only_its_jobs(mixed):
    mixed.job(4, "node[010-011]", name="elsewhere")
    first, second = (mixed.jobdeck.read(f"/clusters/oakley/nodes/node0{n}/") for n in (1, 2))
    assert re.search("Load whole node, delayed.*Jobs now.*runs-here.*No job has ended", first)
    assert re.search("No job is running here.*Recent jobs.*ran-there", second)
    assert "elsewhere" not in first


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/clusters/nosuch/", 404),
        ("/clusters/oakley/nodes/a%00b/", 404),
        ("/clusters/oakley/?queue=%00&range=ever&colour=red", 200),
        ("/clusters/ruby/?range=year", 200),
        ("/clusters/ruby/report/?by=password&page=x", 200),
        (f"/usage/{10**30}/", 404),
    ],
)
def test_odd_addresses(mixed, address, status):
    assert mixed.jobdeck.browser.get(address).status_code == status


def test_use_by_user_counts_only_the_hours_in_range(oakley):
    oakley.record(1, start=30, end=0, user="ben", account="bio", gpus=2)
    oakley.job(2, "node[02-03]", start=600, end=30)
    oakley.measure(30, 0, {"node01": {"cpu_cores": 4}}, job=1)
    oakley.age()
    page = oakley.jobdeck.read("/clusters/oakley/report/?range=day")
    assert "ada 1 304.0 – 0.0 ben 1 8.0 25% 1.0" in page
    by_account = oakley.jobdeck.read("/clusters/oakley/report/?range=hour&by=account")
    assert re.search(r"chem 1 1[56]\.\d .*bio 1 8\.0", by_account)


def test_wasteful_jobs_are_ranked_by_idle_cores(oakley):
    oakley.record(1, "node01", name="half-idle")
    oakley.record(2, "node[02-03]", name="all-idle")
    oakley.record(3, "node04", name="starting", start=5)
    oakley.job(4, "node05", name="thrifty")
    oakley.measure(10, 0, {"node01": {"cpu_cores": 8}}, job=1)
    oakley.measure(10, 0, {"node05": {"cpu_cores": 15}}, job=4)
    oakley.measure(10, 0, {f"node0{number}": {"cpu_cores": 1} for number in (2, 3, 4)})
    page = oakley.jobdeck.read("/clusters/oakley/report/")
    assert re.search(r"all-idle ada at least 30 of 32 .* half-idle ada 8 of 16", page)
    assert not re.search("starting|thrifty", page)


def test_suspect_is_a_node_on_which_several_users_fail(oakley):
    users = ["ada", "ben", "cy"]
    for number in range(30):
        failed = {"state": "failed", "cause": Cause.EXIT_CODE} if number < 15 else {}
        everyone = {"user": users[number % 3], "end": 1}
        oakley.record(100 + number, "node01", **everyone, **failed)
        oakley.record(200 + number, "node02", end=1, **failed)  # one user's broken script
        oakley.record(300 + number, "node03", state="failed", cause=Cause.TIME_LIMIT, **everyone)
        oakley.record(400 + number, "node[10-19]", **everyone, **(failed if number < 1 else {}))
    oakley.jobdeck.poll()
    suspects = oakley.jobdeck.read("/clusters/oakley/report/").partition("Suspect nodes")[2]
    assert re.findall(r"node\d+ .*? \d+%", suspects) == ["node01 50%, 15 of 30 3 8%"]


def test_personal_portal_samples_only_its_users_nodes_and_then_more_often(oakley, source):
    oakley.job(1, "node[01-02]", user="ben")
    assert sampling.interval(registry.find("oakley")) == 60
    entry = oakley.job(2, "node03")
    take_round()
    [scope] = source.scopes
    assert (scope.nodes, list(scope.owners), scope.seconds) == (["node03"], ["ada"], 15)
    assert "The nodes refuse logins." in oakley.usage_text(entry)


def test_rounds_never_overlap_and_remember(oakley, source):
    oakley.jobdeck.poll()
    assert "oakley" in [cluster.id for cluster in sampling.due()]
    source.during = lambda: sampling.take_round(registry.find("oakley"))
    take_round()
    assert "oakley" not in [cluster.id for cluster in sampling.due()]
    take_round()
    assert (len(source.scopes), SamplingStatus.objects.get().memory) == (2, {"rounds": 2})


def test_stale_figures_are_not_stored_as_new(mixed):
    take_round()
    assert SampleRound.objects.filter(kind=SeriesKind.REPORTED).count() == 1
    stored = SampleRound.objects.count()
    ClusterStatus.objects.update(inventory_at=timezone.now() - timedelta(hours=1))
    SamplingStatus.objects.update(reported_at=0, began_at=0)
    take_round()
    assert SampleRound.objects.count() == stored

    SamplingStatus.objects.update(rest_until=0, began_at=0)
    mixed.scheduler.fail("list", Unreachable("down"))
    mixed.jobdeck.poll()
    assert "oakley" not in [cluster.id for cluster in sampling.due()]


def test_round_that_fails_neither_fetches_twice_nor_stops_compaction(oakley, source, monkeypatch):
    def sample(scope, memory):
        fetched = [] if memory else [Sample(at=oakley.now, seconds=60, node="node01", load=1)]
        memory["is_fetched"] = True
        return Found(fetched)

    oakley.jobdeck.poll()
    oakley.measure(60, 59, {"node01": {"load": 1}})
    source.sample = sample
    monkeypatch.setattr(totals, "measure", lambda *arguments: 1 / 0)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            take_round()
    assert [each.end for each in SampleRound.objects.filter(kind=SeriesKind.NODE)] == [oakley.now]


def test_sources_words_are_for_those_who_see_everyone(mixed, monkeypatch):
    monkeypatch.setattr(Viewer, "sees_everyone_on", lambda viewer, cluster: False)
    page = mixed.usage_text(mixed.job(9))
    assert "could not be taken" in page
    assert "refuse logins" not in page


def test_odd_nodes(oakley):
    name, unsized = "rack/1:<a> é", {"cpus": 0, "cpus_allocated": 0, "memory_bytes": None}
    oakley.scheduler.nodes = [
        oakley.node("node01", load=1.0, memory_used_bytes=GIB),
        oakley.node(name, load=3.0, memory_used_bytes=100 * GIB, **unsized),
    ]
    entry = oakley.job(7, name)
    take_round()
    assert name in oakley.usage_text(entry)
    assert re.search("allocated 1 really.*1 GiB really", oakley.jobdeck.read("/clusters/oakley/"))
    page = oakley.jobdeck.browser.get("/clusters/oakley/?colour=load").content.decode()
    address = re.search(r'unmeasured" href="([^"]+)"', page)[1]
    assert oakley.jobdeck.browser.get(f"{address}?chart=cpu_cores:{name}").json()["top"] > 3


def test_past_is_still_shown_when_nodes_are_down_or_a_queue_is_gone(mixed):
    mixed.scheduler.nodes = [mixed.node("node01", "down")]
    ClusterStatus.objects.update(inventory_at=None)
    mixed.jobdeck.poll()
    take_round()
    assert mixed.jobdeck.browser.get("/clusters/oakley/?chart=cores").status_code == 200
    assert b"selected>debug" in mixed.jobdeck.browser.get("/clusters/oakley/?queue=debug").content
