"""Active Jobs and History, as pages and through the API."""

import html
import re
import threading
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.db import connection
from django.db.models import Q
from django.test import Client
from django.test.utils import CaptureQueriesContext

from jobs.active.access.viewer import Viewer
from jobs.active.lists.columns import COLUMNS
from jobs.active.lists.filters import Filters
from jobs.active.models import Action, QueueEntry
from portal.workers import tasks
from scheduler.model.errors import Unreachable
from scheduler.notation.quantities import format_duration
from tests.jobs.active.scripted import NOON, job, states
from tests.support.waiting import wait_for

pytestmark = pytest.mark.also_on_postgresql

HOUR = timedelta(hours=1)


@pytest.fixture
def busy(jobdeck, oakley, ruby):
    oakley.queue = [
        job(9, name="Benzene opt", nodes="node[01-03]", node_count=3, started_at=NOON),
        job(10, "queued", name="sweep", user="ben", queue="batch,debug"),
        job(11, name="50%_done", user="cy", group="bio", account="bio", started_at=NOON + HOUR),
        job(12, "held", name="Straße", user="first.last", group="bio", account="grant"),
        job(13, "completed", ended_at=NOON),
    ]
    ruby.queue = [
        job(100, "blocked", name="align", queue="debug", node_count=1, reason="Dependency"),
        job(101, name="zeolite", user="dee", group="safety", account="bio", queue="debugging"),
    ]
    jobdeck.poll()


def listed(jobdeck, query, page="/active/", route="queue"):
    """Return the listed ids in order, after checking that the page and the API agree."""
    rows = jobdeck.browser.get(f"{page}?{query}").context["rows"]
    ids = [each["id"] for each in jobdeck.call("GET", f"{route}?fold=true&{query}")["items"]]
    assert [row.entry.scheduler_id for row in rows] == ids
    return " ".join(ids)


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def test_scopes_filters_and_search(jobdeck, busy):
    expected = {
        "": "100 9",
        "scope=mine": "100 9",
        "scope=group": "101 100 12 10 9",
        "scope=group&group=group:safety": "101",
        "scope=group&group=account:grant": "12",
        "scope=group&group=group:bio": "",
        "scope=all": "101 100 12 11 10 9",
        "scope=all&cluster=ruby": "101 100",
        "scope=all&state=running": "101 11 9",
        "scope=all&queue=debug": "100 10",
        "scope=all&user=first.last": "12",
        "scope=all&user=first": "",
        "scope=all&account=+bio+": "101 11",
        "scope=all&cluster=oakley&state=running&account=bio": "11",
        "scope=all&q=101": "101",
        "scope=all&q=OPT+benz": "9",
        "scope=all&q=dee": "101",
        "scope=all&q=grant": "12",
        "scope=all&q=node02": "9",
        "scope=all&q=node[01-03]": "9",
        "scope=all&q=STRASSE": "12",
        "scope=all&q=%25": "11",
        "scope=all&q=_": "11",
        "scope=all&q=%5C'%22": "",
        "scope=all&cluster=&state=&q=": "101 100 12 11 10 9",
    }

    assert {query: listed(jobdeck, query) for query in expected} == expected


def test_sorting(jobdeck, busy):
    expected = {
        "id": "9 10 11 12 100 101",
        "name": "11 100 9 12 10 101",
        "-user": "12 101 11 10 100 9",
        "-time": "9 11 10 12 100 101",
        "time": "11 9 101 100 12 10",
        "nodes": "100 9 10 11 12 101",
        "-nodes": "9 100 101 12 11 10",
    }

    assert {sort: listed(jobdeck, f"scope=all&sort={sort}") for sort in expected} == expected
    for sort in COLUMNS:
        assert len(listed(jobdeck, f"scope=all&sort=-{sort}").split()) == 6


def test_tasks_sort_by_their_numbers(jobdeck, oakley):
    oakley.queue = [job("7_10"), job("7_[11-20]", "queued"), job("7_9"), job("6+1"), job("6+0")]
    jobdeck.poll()

    assert " ".join(states(jobdeck, "queue?sort=id")) == "6+0 6+1 7_9 7_10 7_[11-20]"
    assert listed(jobdeck, "sort=id") == "6 7"


def test_history_begins_with_what_ended_last_even_if_nobody_knows_when(jobdeck, oakley):
    oakley.queue = [job(1), job(2, "failed", ended_at=NOON + HOUR), job(4)]
    oakley.queue += [job(3, "completed", ended_at=NOON), job(5, "completed", user="cy")]
    jobdeck.poll()
    oakley.queue = [job(4)]
    jobdeck.poll()

    assert listed(jobdeck, "", "/history/", "history") == "1 2 3"
    assert listed(jobdeck, "state=failed", "/history/", "history") == "2"


def test_counts_follow_every_filter_but_the_state(jobdeck, busy):
    page = jobdeck.browser.get("/active/?scope=all&cluster=oakley&state=held")

    assert "All 4 Running 2 Queued 1 Blocked 0 Held 1 Suspended 0" in words(page)


def test_each_group_and_account_can_be_chosen(jobdeck, busy):
    page = jobdeck.browser.get("/active/?scope=group").text

    offered = re.findall(r'value="((?:group|account):\w+)"', page)
    assert offered == ["account:chem", "account:grant", "group:chem", "group:safety"]


def test_paging_is_done_by_the_database(jobdeck, oakley):
    oakley.queue = [job(number) for number in range(1, 121)]
    jobdeck.poll()
    oakley.requests.clear()

    with CaptureQueriesContext(connection) as queries:
        pages = [jobdeck.browser.get(f"/active/?sort=state&page={number}") for number in (1, 2, 3)]
        query_count = len(queries)

    shown = [[int(row.entry.scheduler_id) for row in page.context["rows"]] for page in pages]
    assert [len(ids) for ids in shown] == [50, 50, 20]
    assert sorted(each for ids in shown for each in ids) == list(range(1, 121))
    assert query_count < 50
    # The queue may have shrunk since the link was made.
    assert jobdeck.browser.get("/active/?page=9").context["page"].number == 3
    window = jobdeck.call("GET", "queue?sort=id&limit=2&offset=100")
    assert ([each["id"] for each in window["items"]], window["count"]) == (["101", "102"], 120)
    assert oakley.requests == []


def test_arrow_opens_details_in_place_and_they_outlast_the_job(jobdeck, oakley):
    oakley.queue = [job(1, "blocked", reason="QOSMaxJobs", directory="/home/ada/opt"), job(2)]
    jobdeck.poll()
    [_, arrow] = re.findall(r'class="arrow"[^>]*href="([^"]+)"', jobdeck.htmx.get("/active/").text)
    assert "/home/ada/opt" not in jobdeck.htmx.get("/active/").text

    opened = jobdeck.htmx.get(f"/active/{arrow}").text
    oakley.queue = [job(1, "cancelled"), job(2)]
    jobdeck.poll()

    assert "QOSMaxJobs" in opened
    assert "/home/ada/opt" in opened
    assert "<html" not in opened
    rows = jobdeck.htmx.get(f"/active/{arrow}").context["rows"]
    assert [(row.entry.state, row.is_open) for row in rows] == [
        ("running", False),
        ("cancelled", True),
    ]


def test_page_of_anothers_job_has_no_directory_and_no_stop(jobdeck, oakley):
    oakley.queue = [job(1, directory="/home/ada/a"), job(2, user="cy", directory="/home/cy/b")]
    jobdeck.poll()

    own, others = (jobdeck.browser.get(f"/active/oakley/{each}/").text for each in (1, 2))

    assert ("/home/ada/a" in own, "/stop/" in own) == (True, True)
    assert ("/home/cy/b" in others, "/stop/" in others) == (False, False)
    assert "/home/cy" not in jobdeck.request("GET", "queue/oakley/2").text


def test_nothing_is_shown_that_the_viewer_may_not_see(jobdeck, busy, monkeypatch):
    key = QueueEntry.objects.get(scheduler_id="11").key
    monkeypatch.setattr(Viewer, "may_see", lambda _: ~Q(user="cy"))

    page = jobdeck.browser.get(f"/active/?scope=all&cluster=oakley&open={key}")

    assert "50%_done" not in page.text
    assert page.context["total"] == 3
    assert listed(jobdeck, "scope=all&q=cy") == ""
    for address in (f"/active/oakley/11/?key={key}", f"/active/oakley/11/stop/?key={key}"):
        assert jobdeck.browser.get(address).status_code == 404
    assert jobdeck.request("GET", "queue/oakley/11").status_code == 404


def test_unreachable_cluster_is_a_banner_above_its_last_jobs(jobdeck, busy, oakley):
    polled_at = jobdeck.browser.get("/active/?cluster=oakley").context["polled_at"]
    oakley.fail("list", Unreachable("<b>Socket timed out</b>"))
    jobdeck.poll()

    page = jobdeck.browser.get("/active/")

    assert "Oakley cannot be reached" in words(page)
    assert "&lt;b&gt;Socket timed out" in page.text
    assert polled_at.isoformat(timespec="milliseconds") in page.text
    assert listed(jobdeck, "") == "100 9"
    assert "cannot be reached" not in words(jobdeck.browser.get("/active/?cluster=ruby"))
    oakley.before.clear()
    jobdeck.poll()
    assert "cannot be reached" not in words(jobdeck.browser.get("/active/"))


def test_cluster_that_never_answered_is_not_an_empty_queue(jobdeck, oakley):
    oakley.fail("list", Unreachable("No route to host"))
    jobdeck.poll()

    page = words(jobdeck.browser.get("/active/?cluster=oakley"))

    assert "Its jobs have not been listed yet" in page
    assert "None of your jobs" not in page


def test_slow_listing_holds_up_no_page_and_the_age_is_shown(jobdeck, busy, oakley, later):
    polled_at = jobdeck.browser.get("/active/?cluster=oakley").context["polled_at"]
    answer = threading.Event()
    oakley.before["list"] = lambda: answer.wait(60)
    poll = threading.Thread(target=lambda: (tasks.poll("oakley"), connection.close()))
    poll.start()
    try:
        wait_for(lambda: len(oakley.heard("list")) == 2)
        later(seconds=90)
        waiting = jobdeck.browser.get("/active/?cluster=oakley")
        later(minutes=5)
        overdue = jobdeck.browser.get("/active/?cluster=oakley")
        assert jobdeck.request("POST", "queue/oakley/9/stop").status_code == 202
        assert poll.is_alive()
    finally:
        answer.set()
        poll.join()

    assert "Benzene opt" in waiting.text
    assert polled_at.isoformat(timespec="milliseconds") in waiting.text
    assert "Oakley is slow to answer" in words(overdue)


def test_odd_input_is_refused(jobdeck, busy):
    huge = "9" * 5000
    queries = [f"{name}=a%00" for name in Filters.model_fields]
    queries += ["sort=key", "sort=--id", "sort=id%0A", "scope=root", "state=lost", f"q={huge}"]
    queries += ["cluster=nowhere", "cluster=%ff"]
    places = [f"{name}={odd}" for name in ("page", "open", "key") for odd in (huge, 2**63, -1, "x")]
    windows = [f"{name}={odd}" for name in ("limit", "offset") for odd in (huge, 2**63, -1, "%00")]
    ids = ["oakley/%00", "%00/9", "oakley/9%00", f"oakley/{huge}", "oakley/%ff", "nowhere/9"]
    ids += ["oakley/9%0A", "oakley/-9", "oakley/%25"]

    asked = [(jobdeck.browser.get, f"/active/?{query}") for query in queries + places]
    asked += [(jobdeck.htmx.get, f"/history/?{query}") for query in queries + places]
    asked += [(jobdeck.api.get, f"/api/v1/queue?{query}") for query in queries + windows]
    asked += [(jobdeck.api.get, f"/api/v1/history?{query}") for query in queries + windows]
    asked += [(jobdeck.browser.get, f"/active/{each}/") for each in ids]
    asked += [(jobdeck.htmx.post, f"/active/{each}/stop/") for each in ids]
    asked += [(jobdeck.htmx.post, f"/active/oakley/9/stop/?{query}") for query in places]
    asked += [(jobdeck.api.get, f"/api/v1/queue/{each}") for each in ids]
    asked += [(jobdeck.api.post, f"/api/v1/queue/{each}/stop") for each in ids]
    asked += [
        (jobdeck.api.post, f"/api/v1/queue/oakley/9/stop?key={odd}") for odd in (2**63, 0, "x")
    ]
    asked += [(jobdeck.api.post, "/api/v1/queue/oakley/9/explode")]
    asked += [(jobdeck.api.get, f"/api/v1/clusters/{each}/nodes") for each in ("%00", "nowhere")]

    accepted = [address[:80] for send, address in asked if send(address).status_code // 100 != 4]
    assert accepted == []
    assert not Action.objects.exists()


def test_nothing_is_shown_without_a_sign_in(jobdeck, busy):
    stranger = Client()

    for page in ("/active/", "/history/", "/active/oakley/9/", "/active/oakley/9/stop/"):
        assert stranger.get(page).url.startswith("/sign-in/")
    for route in ("queue", "history", "queue/oakley/9", "clusters", "clusters/oakley/nodes"):
        assert stranger.get(f"/api/v1/{route}").status_code == 401
    assert stranger.post("/api/v1/queue/oakley/9/stop").status_code == 401


def test_api_describes_entries_as_it_sends_them(jobdeck, busy):
    schemas = jobdeck.call("GET", "openapi.json")["components"]["schemas"]

    assert set(schemas["EntryOut"]["properties"]) == set(jobdeck.call("GET", "queue/ruby/100"))


def test_time_used_is_right_across_the_change_to_summer_time(jobdeck, oakley, settings):
    settings.TIME_ZONE = "Europe/Berlin"
    start, end = (
        datetime(2026, 3, 29, hour, 30, tzinfo=ZoneInfo("Europe/Berlin")) for hour in (1, 3)
    )
    oakley.queue = [job(1, "completed", started_at=start, ended_at=end)]
    jobdeck.poll()

    page = jobdeck.browser.get("/active/oakley/1/")

    assert f"Time used {format_duration(3600)} " in words(page)
    assert 'datetime="2026-03-29T00:30:00.000+00:00"' in page.text


@pytest.mark.parametrize("address", ["/active/", "/history/"])
def test_every_column_has_a_cell_and_an_open_row_spans_them_all(jobdeck, busy, address):
    key = jobdeck.browser.get(address).context["rows"][0].entry.key

    page = jobdeck.browser.get(f"{address}?open={key}").text

    headings = re.findall(r'<th class="column-([\w-]+)"', page)
    row = page.partition(f'<tbody id="entry-{key}"')[2].partition("</tbody>")[0]
    assert re.findall(r'<td class="column-([\w-]+)"', row) == headings
    assert f'colspan="{len(headings)}"' in row
