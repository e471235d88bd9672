"""A search that finds much of a long History shows its first rows before it has counted them."""

import re
from datetime import timedelta

import pytest

from jobs.active.lists import broad_searches
from tests.jobs.active.scripted import NOON, job

pytestmark = pytest.mark.also_on_postgresql

SEARCH = "/history/?scope=all&q=node"


@pytest.fixture(autouse=True)
def long_history(jobdeck, oakley, monkeypatch):
    """Of 150 jobs and an array, all ran on a node but every tenth job and one of the tasks."""
    monkeypatch.setattr(broad_searches, "RECENT_ENTRIES", 100)
    monkeypatch.setattr(broad_searches, "FEW_ROWS", 10)

    def ended(job_id, second, nodes):
        state = "failed" if second % 2 else "completed"
        name = "early" if second < 70 else "late"
        ended_at = NOON + timedelta(seconds=second)
        return job(job_id, state, name=name, nodes=nodes, ended_at=ended_at)

    oakley.queue = [ended(n, n, "node1" if n % 10 else "gpu1") for n in range(1, 151)]
    oakley.queue += [ended("200_1", 140, "node1"), ended("200_2", 140, "gpu1")]
    jobdeck.poll()
    jobdeck.read("/history/")  # A list has no version until the accounting has been read.
    jobdeck.work()


def table(response):
    return re.search(r"<table.*</table>", response.text, re.DOTALL)[0]


def refresh(jobdeck, address, shown):
    return jobdeck.htmx.get(address, headers={"If-None-Match": shown["ETag"]})


@pytest.mark.parametrize("more", ["", "&state=completed", "&scope=mine"])
def test_first_rows_are_those_of_the_counted_list(jobdeck, monkeypatch, more):
    monkeypatch.setattr(broad_searches, "RECENT_ENTRIES", 145)
    first = refresh(jobdeck, SEARCH + more, jobdeck.htmx.get("/history/"))
    counted = refresh(jobdeck, SEARCH + more, first)

    assert "Counting" in first.text
    assert "Counting" not in counted.text
    assert "1 of 2" in table(first)
    assert table(first) == table(counted)
    assert refresh(jobdeck, SEARCH + more, counted).status_code == 304


def test_page_shows_no_count_until_its_first_refresh_brings_the_exact_one(jobdeck):
    assert "All …" in jobdeck.read(SEARCH)
    assert "All <b>136</b>" in jobdeck.htmx.get(SEARCH).text


@pytest.mark.parametrize(
    ("query", "count"),
    [("q=early", 69), ("q=gpu", 16), ("q=node&page=1", 136), ("q=node&sort=name", 136)],
)
def test_other_searches_are_counted_at_once(jobdeck, query, count):
    assert f"All {count} " in jobdeck.read(f"/history/?scope=all&{query}")
