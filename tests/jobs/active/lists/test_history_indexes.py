"""The indexes that keep a long History quick change nothing of what it shows."""

import random
from datetime import timedelta
from itertools import product

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from jobs.active.access.viewer import Viewer
from jobs.active.lists import paging, text_index
from jobs.active.lists.columns import COLUMNS
from jobs.active.lists.filters import Filters
from jobs.active.lists.matching import Matching
from jobs.active.lists.paging import PagedRows
from jobs.active.models import QueueEntry
from portal import startup
from portal.workers import tasks
from tests.jobs.active.scripted import NOON, job

pytestmark = pytest.mark.also_on_postgresql

SORTS = [sign + name for name, each in COLUMNS.items() if each.in_history for sign in ("", "-")]
# Characters of four bytes in no order, which PostgreSQL cannot compress to fit into an index.
LONG = "".join(map(chr, random.Random(1).sample(range(0x20000, 0x2A000), 1500)))


@pytest.fixture
def on_sqlite():
    if connection.vendor != "sqlite":
        pytest.skip("is about SQLite")


@pytest.fixture
def varied(jobdeck, oakley, ruby, monkeypatch):
    """Fill a History with ties and unknown values in each column, and treat it as a long one."""
    monkeypatch.setattr(paging, "FEW_ROWS", 0)
    chance = random.Random(3)

    def ended(job_id, user):
        started = NOON + timedelta(seconds=chance.randrange(4))
        return job(
            job_id,
            chance.choice(["completed", "failed"]),
            user=user,
            name=chance.choice(["a", "B", "c", "", f"{LONG}x", f"{LONG}y"]),
            group=chance.choice(["chem", "bio"]),
            account=chance.choice(["chem", "bio", f"{LONG}x", f"{LONG}y"]),
            queue=chance.choice(["batch", "debug", LONG]),
            started_at=chance.choice([None, started, started]),
            ended_at=started + timedelta(seconds=chance.choice([10, 12])),
            suspended_seconds=chance.choice([0, 2]),
            cpus=1,
            cpu_seconds=chance.choice([None, 0, 5]),
        )

    for cluster in (oakley, ruby):
        cluster.queue = [ended(n, chance.choice(["ada", "ben", "cy"])) for n in range(5, 13)]
        cluster.queue += [ended("20_1", "ada"), ended("20_2", "ada")]
        cluster.queue += [ended("21_1", "ada"), job("21_2"), job(22)]
    jobdeck.poll()


@pytest.mark.parametrize(
    "narrowed",
    [
        {"scope": "all"},
        {"scope": "mine"},
        {"scope": "group", "state": "failed"},
        {"queue": "debug", "cluster": "ruby", "scope": "all"},
    ],
)
def test_pages_of_every_sort_are_those_of_a_plain_query(jobdeck, varied, narrowed):
    viewer = Viewer(jobdeck.user)
    for sort in SORTS:
        matches = Matching(Filters(sort=sort, fold=True, **narrowed), viewer, active=False)
        plain, rows = list(matches.rows()), PagedRows(matches)
        pages = [rows[at : min(at + 3, len(rows))] for at in range(0, len(rows), 3)]
        assert len(plain) > 1
        assert [each for page in pages for each in page] == plain, sort


@pytest.mark.parametrize("query", ["scope=all", "scope=group&state=completed", "fold=true"])
def test_api_lists_the_same_with_the_indexes_as_without(jobdeck, varied, monkeypatch, query):
    def windows():
        sorts, offsets = ("-id", "name", "wait", "-efficiency"), (0, 5, 99)
        routes = (
            f"history?{query}&sort={s}&limit=5&offset={o}" for s, o in product(sorts, offsets)
        )
        return [jobdeck.call("GET", route) for route in routes]

    with CaptureQueriesContext(connection) as queries:
        indexed = windows()
    assert any('"task_number" >= 0' in each["sql"] for each in queries)
    monkeypatch.setattr(paging, "FEW_ROWS", 1000)
    assert indexed == windows()


def plans_of(jobdeck, address):
    with CaptureQueriesContext(connection) as queries:
        jobdeck.read(address)
    selects = [each["sql"] for each in queries if 'FROM "active_queueentry"' in each["sql"]]
    explain = connection.connection.execute
    return str([explain(f"EXPLAIN QUERY PLAN {sql}").fetchall() for sql in selects])


def test_sorts_and_searches_use_their_indexes(on_sqlite, jobdeck, oakley, monkeypatch):
    monkeypatch.setattr(paging, "FEW_ROWS", 0)
    oakley.queue = [job(1, "completed", name="benzene")]
    jobdeck.poll()
    for scope, sort in product(["mine", "group", "all"], SORTS):
        if "ended" not in sort:
            plans = plans_of(jobdeck, f"/history/?scope={scope}&sort={sort}")
            assert f"history_by_{sort.lstrip('-').replace('-', '_')}" in plans
            assert "ORDER BY" not in plans, (scope, sort)
    for scope in ("mine", "group", "all"):
        plans = plans_of(jobdeck, f"/history/?scope={scope}&q=benz&state=completed&sort=name")
        assert text_index.NAME in plans
        assert "SCAN active_queueentry" not in plans
        assert "INDEX entry_" not in plans


def found(jobdeck, words, scope="all"):
    """Return the ids that a search lists, after checking the count and the API."""
    query = {"q": words, "scope": scope, "sort": "id"}
    page = jobdeck.browser.get("/history/", query).context
    ids = [row.entry.scheduler_id for row in page["rows"]]
    listed = jobdeck.api.get("/api/v1/history", query | {"fold": True}).json()
    assert [each["id"] for each in listed["items"]] == ids
    assert page["total"] == listed["count"] == len(ids)
    return " ".join(ids)


@pytest.mark.parametrize(("scope", "limit"), [("all", 9), ("mine", 9), ("group", 0)])
def test_search_finds_any_part_of_a_word_as_plain_text(jobdeck, oakley, monkeypatch, scope, limit):
    monkeypatch.setattr(text_index, "MAX_CANDIDATES", limit)
    oakley.queue = [
        job(1001, "completed", name="Straße 温度測定", nodes="node[0001-2000]"),
        job(1002, "failed", name='say "hi" OR NEAR(a* ^b) -c text:d'),
        job(1003, "completed", name="50%_done\\ it's run.sh"),
        job(1004, "completed", name="abcd bcde"),
        job(1005, "completed", name=f"{LONG} abcde"),
        job("77_101", "completed", name="sweep", nodes="gpu1"),
        job("77_102", "failed", name="sweep", nodes="gpu2"),
        job(1006, name="abcde sweep"),
    ]
    jobdeck.poll()
    expected = {
        "STRASSE": "1001",
        "度測定": "1001",
        "温度": "1001",
        "node1999 aß": "1001",
        "node[0001-2000]": "1001",
        '"hi"': "1002",
        '"': "1002",
        "near(a* or ^b) text:d": "1002",
        "hi* OR": "",
        "%_d e\\ it's": "1003",
        "5_%": "",
        "run.sh": "1003",
        "abcde": "1005",
        LONG[-150:]: "1005",
        "1004": "1001 1004",
        "sweep gpu2": "77",
        "gpu1 gpu2": "",
        "77_102": "77",
        "77_102 sweep": "77",
        "_101": "",
        "nothing": "",
    }
    assert {words: found(jobdeck, words, scope) for words in expected} == expected


def indexed(word):
    keys = text_index.candidates([word])
    with connection.cursor() as cursor:
        return {key for (key,) in cursor.execute(keys.sql, keys.params)}


def test_search_follows_a_job_through_every_change(jobdeck, oakley, later, settings):
    def check(record, expected):
        oakley.queue = [record] if record else []
        jobdeck.poll()
        for word in ("first", "second"):
            assert found(jobdeck, word) == ("1" if word == expected else "")
            if connection.vendor == "sqlite":
                assert len(indexed(word)) == (word == expected)

    settings.HISTORY_DAYS = 1
    check(job(1, name="first"), None)
    check(job(1, "failed", name="first"), "first")
    check(job(1, "failed", name="second"), "second")
    check(job(1, "queued", name="second", restarts=1), None)
    check(job(1, "completed", name="first", restarts=1), "first")
    check(None, "first")
    later(days=2)
    tasks.clean_up()
    check(None, None)


def test_index_is_made_anew_after_a_migration_remakes_the_table(on_sqlite, jobdeck, oakley):
    oakley.queue = [job(1, "completed", name="before")]
    jobdeck.poll()
    with connection.schema_editor() as editor:
        editor._remake_table(QueueEntry)
    oakley.queue = [job(2, "completed", name="after")]
    jobdeck.poll()
    assert not text_index.exists()
    assert (found(jobdeck, "before"), found(jobdeck, "after")) == ("1", "2")

    startup.migrate()

    assert [len(indexed(word)) for word in ("before", "after")] == [1, 1]


def test_sqlite_without_fts5_searches_without_the_index(on_sqlite, jobdeck, oakley, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(text_index, "_TABLE", "CREATE VIRTUAL TABLE history_text USING missing")
        startup.migrate()
    oakley.queue = [job(1, "completed", name="benzene")]
    jobdeck.poll()
    assert (text_index.exists(), found(jobdeck, "benzene")) == (False, "1")

    startup.migrate()

    assert len(indexed("benzene")) == 1


@pytest.mark.only_on_postgresql
def test_role_that_may_not_add_pg_trgm_searches_without_it(jobdeck, oakley, caplog):
    if connection.vendor != "postgresql":
        pytest.skip("needs JOBDECK_TEST_DATABASE=postgresql")
    oakley.queue = [job(1, "completed", name="benzene")]
    jobdeck.poll()
    assert text_index.exists()
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("DROP EXTENSION pg_trgm CASCADE; CREATE ROLE plain; SET LOCAL ROLE plain")
        text_index.create_if_missing()
        cursor.execute("RESET ROLE")
        assert (text_index.exists(), found(jobdeck, "benzene")) == (False, "1")
        transaction.set_rollback(True)
    assert "permission denied to create extension" in caplog.text


@pytest.mark.parametrize("sort", ["state", "account"])
def test_array_is_listed_for_a_task_that_differs_from_it(jobdeck, oakley, monkeypatch, sort):
    monkeypatch.setattr(paging, "FEW_ROWS", 0)
    oakley.queue = [
        job(1, "completed"),
        job("2_1", "failed", account="bio"),
        job("2_2", "completed"),
    ]
    jobdeck.poll()

    filters = Filters(scope="all", account="chem", sort=sort, fold=True)
    rows = PagedRows(Matching(filters, Viewer(jobdeck.user), active=False))

    assert sorted(each.scheduler_id for each in rows[0:2]) == ["1", "2"]
