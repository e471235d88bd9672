"""The stored counts and caches that keep long lists quick do not change what the lists show."""

import gzip
import random
import re
from datetime import timedelta
from itertools import product

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs.active.access.viewer import Viewer
from jobs.active.entries import entry_counts
from jobs.active.lists.columns import COLUMNS
from jobs.active.lists.filters import Filters
from jobs.active.lists.matching import Matching
from jobs.active.lists.paging import PagedRows
from jobs.active.models import QueueEntry
from jobs.active.views import list_contents, table_rows
from jobs.composer.models import Job
from portal.workers import tasks
from scheduler.model.errors import Unreachable
from tests.jobs.active.scripted import NOON, job

pytestmark = pytest.mark.also_on_postgresql

STATES = ["queued", "held", "running", "completed", "failed"]


def test_counts_and_pages_agree_with_a_plain_query_through_any_change(
    jobdeck, oakley, ruby, monkeypatch, later, settings
):
    monkeypatch.setattr(entry_counts, "BLOCK_SIZE", 7)
    settings.HISTORY_DAYS = 1
    chance, viewer = random.Random(7), Viewer(jobdeck.user)
    ids = [
        *map(str, range(1, 15)),
        *(f"{array}_{task}" for array in (20, 21) for task in (1, 2, 3)),
    ]

    def some_jobs():
        return [
            job(
                each,
                chance.choice(STATES),
                user="ben" if each[:2] in ("3", "11", "21") else "ada",
                queue=chance.choice(["batch", "debug"]),
                started_at=chance.choice([None, NOON + timedelta(seconds=chance.randrange(99))]),
            )
            for each in chance.sample(ids, 14)
        ]

    for round_number in range(6):
        oakley.queue, ruby.queue = some_jobs(), some_jobs()
        if round_number == 4:
            later(days=2)
            tasks.clean_up()
        jobdeck.poll()
        for _ in range(12):
            active = chance.random() < 0.5
            filters = Filters(
                scope=chance.choice(["mine", "group", "all"]),
                state=chance.choice(["", *STATES]),
                queue=chance.choice(["", "", "debug"]),
                q=chance.choice(["", "", "2", "20_[1-2]"]),
                cluster=chance.choice(["", "ruby"]),
                sort=chance.choice(["", "-"]) + chance.choice(list(COLUMNS)),
                fold=True,
            )
            matching = Matching(filters, viewer, active=active)
            plain, matches = list(matching.rows()), PagedRows(matching)
            paged = [
                each
                for at in range(0, len(matches), 3)
                for each in matches[at : min(at + 3, len(matches))]
            ]
            assert (len(matches), paged) == (len(plain), plain), filters


def test_refresh_is_empty_until_something_changes(jobdeck, oakley, later):
    oakley.queue = [job(1)]
    jobdeck.poll()
    version = ""

    def has_changed(address="/active/"):
        nonlocal version
        response = jobdeck.htmx.get(address, headers={"If-None-Match": version})
        version = response.get("ETag", version)
        return bool(response.content)

    assert [has_changed(), has_changed()] == [True, False]
    jobdeck.poll()
    same = jobdeck.htmx.get("/active/", headers={"If-None-Match": f"W/{version}"})
    assert (same.status_code, same["Polled-At"][:4].isdecimal()) == (304, True)
    for change in (
        lambda: oakley.queue.append(job(2)) or jobdeck.poll(),
        lambda: jobdeck.call("POST", "queue/oakley/1/suspend"),
        jobdeck.work,
        lambda: oakley.fail("list", Unreachable("Down")) or jobdeck.poll(),
        lambda: later(minutes=1),
    ):
        change()
        assert [has_changed(), has_changed()] == [True, False]
    assert has_changed("/active/?scope=all")


def test_viewers_of_one_list_share_its_contents_until_it_changes(jobdeck, oakley):
    def refresh(address):
        with CaptureQueriesContext(connection) as queries:
            response = jobdeck.htmx.get(address, headers={"If-None-Match": '"old"'})
        # The user's own holds are the only thing that is read for each viewer.
        others = [each["sql"] for each in queries if "MIN(" not in each["sql"]]
        return response.text, any("active_queueentry" in sql for sql in others)

    views = ("", "state=queued", "page=2", "by=user", "by=state", "sort=name", "user=ben", "q=7")
    addresses = [f"/{page}/?scope=all&{view}" for page in ("active", "history") for view in views]
    for states in (STATES[:4], STATES[1:]):
        oakley.queue = [
            job(number, states[number % 4], user=["ada", "ben"][number % 3 // 2])
            for number in range(1, 80)
        ]
        jobdeck.poll()
        shared = {address: refresh(address)[0] for address in addresses}
        for address in addresses:
            assert refresh(address) == (shared[address], False), address
        for address in addresses:
            list_contents._shared_page.cache_clear()
            assert refresh(address)[0] == shared[address], address


def test_whole_page_has_a_change_that_no_poll_has_counted(jobdeck, oakley):
    oakley.queue = [job(1, name="before")]
    jobdeck.poll()
    assert "before" in jobdeck.read("/active/?scope=all")

    QueueEntry.objects.update(name="after")
    entry_counts.mark_stale(QueueEntry.objects.all())

    assert "after" in jobdeck.read("/active/?scope=all")


def test_api_counts_what_it_lists_even_before_a_poll_has_counted(jobdeck, oakley):
    def check():
        for route, fold, scope, narrowing in product(
            ("queue", "history"),
            ("true", "false"),
            ("mine", "all"),
            ("", "state=held", "state=failed", "queue=debug", "q=4_2"),
        ):
            listed = jobdeck.call("GET", f"{route}?fold={fold}&scope={scope}&{narrowing}")
            assert listed["count"] == len(listed["items"]), (route, fold, scope, narrowing)

    oakley.queue = [job(1), job(2, "held", user="ben", queue="debug"), job(3, "failed")]
    oakley.queue += [job("4_1", "failed"), job("4_2", queue="debug"), job("4_[3-9]", "held")]
    jobdeck.poll()
    check()
    gone = QueueEntry.objects.filter(scheduler_id__in=["1", "3"])
    entry_counts.mark_stale(gone)
    gone.delete()
    check()


@pytest.mark.parametrize(
    ("address", "most"),
    [
        ("/active/", 13),
        ("/active/?scope=all&q=job&sort=name", 14),
        ("/history/", 13),
        ("/jobs/", 12),
        ("/api/v1/queue", 7),
        ("/api/v1/jobs", 6),
    ],
)
def test_queries_of_a_list_do_not_grow_with_it(jobdeck, oakley, later, address, most):
    client, counts = jobdeck.api if "api" in address else jobdeck.browser, []
    for size in (2, 60):
        oakley.queue = [job(number, STATES[number % 2 * 3 or 1]) for number in range(1, size + 1)]
        oakley.queue += [job(f"{size}0_{task}") for task in (1, 2)]
        Job.objects.bulk_create(Job(owner=jobdeck.user, cluster="oakley") for _ in range(size))
        jobdeck.poll()
        client.get(address)
        jobdeck.work()
        table_rows._render_row.cache_clear()
        list_contents._shared_page.cache_clear()
        with CaptureQueriesContext(connection) as queries:
            assert client.get(address).status_code == 200
        counts.append(len(queries))
    assert counts == [most, most]


def test_pages_are_compressed_but_users_files_are_not(jobdeck):
    takes = {"Accept-Encoding": "gzip"}
    for address in ("/active/", "/static/pages/live.js"):
        assert gzip.decompress(b"".join(jobdeck.browser.get(address, headers=takes)))
    mine = jobdeck.new_job()
    jobdeck.call("PUT", f"jobs/{mine.pk}/files/page.html", b"x" * 1000)
    download = jobdeck.api.get(f"/api/v1/jobs/{mine.pk}/files/page.html", headers=takes)
    assert b"".join(download) == b"x" * 1000


def test_nothing_routine_reads_all_of_a_clusters_history(jobdeck, oakley, later):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL's plans depend on the data")
    oakley.queue = [job(1), job(2), job(3, "queued"), job("4_1"), job("4_[2-9]", "held")]
    jobdeck.poll()
    oakley.queue[:2] = [job(1, "failed"), job(5)]
    oakley.past = [job(6, "completed", ended_at=NOON)]
    with CaptureQueriesContext(connection) as queries:
        for address in ("/active/", "/history/", "/active/oakley/3/why/", "/active/oakley/4/"):
            jobdeck.read(address)
        for search in ("q=4_1", "q=4_1&scope=all&cluster=oakley", "queue=batch"):
            jobdeck.read(f"/active/?{search}")
        jobdeck.call("POST", "actions", {"action": "stop", "ids": "3-4 4_1"})
        for _ in range(2):
            jobdeck.poll()
            later(minutes=1)
            tasks.tick()
    whole = re.compile(r"SCAN active_queueentry'|entry_(slot|submission) \(cluster=\?\)")
    with connection.cursor() as cursor:
        plans = {
            sql: str(cursor.connection.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall())
            for sql in {each["sql"] for each in queries}
            if sql.startswith(("SELECT", "UPDATE", "DELETE")) and "active_queueentry" in sql
        }
    assert len(plans) > 30
    assert {
        sql.partition(" WHERE ")[2]: plan for sql, plan in plans.items() if whole.search(plan)
    } == {}
