"""Queues' limits, nodes' features and a scheduler's plans reach the pages."""

import pytest

from scheduler.model.errors import Unreachable
from scheduler.model.records import NodeRecord, NodeState, QueueRecord
from scheduler.model.reports import Opening, Outlook, Reservation
from tests.jobs.active import scripted
from tests.jobs.active.scripted import NOON, ScriptedInventory
from tests.support.deck import page_of

OUTLOOK = Outlook(
    openings=(Opening(partition="ALL", cpus=1200, nodes=150, seconds=5400),),
    reservations=(Reservation(name="<maintenance>", starts_at=NOON, nodes=3),),
    statistics=(("Jobs running", "5"),),
)


@pytest.fixture
def oakley(deck, monkeypatch):
    oakley = scripted.install(deck, monkeypatch)["oakley"]
    oakley.nodes = [NodeRecord(name="n1", state=NodeState.IDLE, cpus=8, features=("qdr", "big"))]
    monkeypatch.setattr(
        scripted.ScriptedOutlook, "outlook", lambda _: oakley.hear("outlook") or OUTLOOK
    )
    return oakley


def test_plans_are_on_the_clusters_page(deck, oakley):
    deck.poll()
    page = deck.read("/clusters/oakley/")
    for text in ("ALL 1,200 150 Now 1h 30m", "<maintenance> 3 2026-03-01 12:00", "Jobs running5"):
        assert text in page


def test_nodes_are_listed_though_the_plans_are_not_told(deck, oakley):
    oakley.fail("outlook", Unreachable("No answer."))
    deck.poll()
    assert "What the scheduler plans" not in deck.read("/clusters/oakley/")
    assert deck.call("GET", "clusters/oakley/nodes")["items"][0]["features"] == ["qdr", "big"]
    options = deck.browser.get(page_of(deck.new_job(cluster="oakley"), "options/"))
    assert options.context["suggestions"]["features"] == ["big", "qdr"]


@pytest.mark.usefixtures("oakley")
def test_queues_show_their_limits(deck, monkeypatch):
    queue = QueueRecord(name="long", time_limit_seconds=86400, least_time_seconds=900, most_nodes=4)
    monkeypatch.setattr(ScriptedInventory, "list_queues", lambda _: (queue,))
    deck.poll()
    assert "long 1d at least 15m up to 4 nodes" in deck.read("/clusters/")
