"""Queues' limits, nodes' features and a scheduler's plans reach the pages."""

import pytest

from scheduler.model.errors import Unreachable
from scheduler.model.records import NodeRecord, NodeState, QueueRecord
from scheduler.model.reports import Opening, Outlook, Reservation
from tests.jobs.active import scripted
from tests.jobs.active.scripted import NOON, ScriptedInventory
from tests.support.portals.in_process import page_of

OUTLOOK = Outlook(
    openings=(Opening(partition="ALL", cpus=1200, nodes=150, seconds=5400),),
    reservations=(Reservation(name="<maintenance>", starts_at=NOON, nodes=3),),
    statistics=(("Jobs running", "5"),),
)


@pytest.fixture
def oakley(jobdeck, monkeypatch):
    oakley = scripted.install(jobdeck, monkeypatch)["oakley"]
    oakley.nodes = [NodeRecord(name="n1", state=NodeState.IDLE, cpus=8, features=("qdr", "big"))]
    monkeypatch.setattr(
        scripted.ScriptedOutlook, "outlook", lambda _: oakley.hear("outlook") or OUTLOOK
    )
    return oakley


def test_plans_are_on_the_clusters_page(jobdeck, oakley):
    jobdeck.poll()
    page = jobdeck.read("/clusters/oakley/")
    for text in ("ALL 1,200 150 Now 1h 30m", "<maintenance> 3 2026-03-01 12:00", "Jobs running5"):
        assert text in page


def test_nodes_are_listed_though_the_plans_are_not_told(jobdeck, oakley):
    oakley.fail("outlook", Unreachable("No answer."))
    jobdeck.poll()
    assert "What the scheduler plans" not in jobdeck.read("/clusters/oakley/")
    assert jobdeck.call("GET", "clusters/oakley/nodes")["items"][0]["features"] == ["qdr", "big"]
    options = jobdeck.browser.get(page_of(jobdeck.new_job(cluster="oakley"), "options/"))
    assert options.context["suggestions"]["features"] == ["big", "qdr"]


@pytest.mark.usefixtures("oakley")
def test_queues_show_their_limits(jobdeck, monkeypatch):
    queue = QueueRecord(name="long", time_limit_seconds=86400, least_time_seconds=900, most_nodes=4)
    monkeypatch.setattr(ScriptedInventory, "list_queues", lambda _: (queue,))
    jobdeck.poll()
    assert "long 1d at least 15m up to 4 nodes" in jobdeck.read("/clusters/")
