"""A thread has one of the pool's connections only while it uses it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from threading import Barrier

import psycopg
import pytest
from django.contrib.auth.models import User
from django.db import IntegrityError, connection, transaction

from jobs.active.lists import export
from jobs.clusters.connecting import connections
from portal.storage.postgresql import base
from tests.support.portals.held_connections import holds_connection
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.only_on_postgresql, pytest.mark.django_db(transaction=True)]


@pytest.fixture(autouse=True)
def _postgresql():
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no pool")


def test_threads_that_wait_between_queries_need_no_connection_each():
    together = Barrier(30)

    def work(number):
        User.objects.create(username=f"user{number}")
        together.wait(60)
        with transaction.atomic():
            User.objects.filter(username=f"user{number}").update(is_staff=True)
        together.wait(60)
        return User.objects.filter(is_staff=True).count()

    with ThreadPoolExecutor(30) as threads:
        assert list(threads.map(work, range(30))) == [30] * 30


def test_connection_is_kept_for_a_whole_transaction_and_no_longer():
    held_on_commit = []
    with transaction.atomic():
        User.objects.create(username="kept")
        with suppress(IntegrityError), transaction.atomic():
            User.objects.create(username="kept")
        transaction.on_commit(User.objects.count)
        transaction.on_commit(lambda: held_on_commit.append(holds_connection()))
    with suppress(ZeroDivisionError), transaction.atomic():
        User.objects.create(username="undone")
        raise ZeroDivisionError
    assert not holds_connection()
    with pytest.raises(IntegrityError):
        User.objects.bulk_create([User(username="kept")])
    transaction.on_commit(lambda: held_on_commit.append(holds_connection()))

    assert held_on_commit == [False, False]
    assert [user.username for user in User.objects.all()] == ["kept"]


def test_connection_is_kept_while_a_cursor_is_open():
    User.objects.bulk_create(User(username=f"user{number}") for number in range(3))

    for user in User.objects.iterator(chunk_size=1):
        with transaction.atomic():
            user.delete()
        assert holds_connection()

    assert not holds_connection()
    assert not User.objects.exists()


def test_connections_that_died_in_the_pool_fail_no_query(monkeypatch):
    with ExitStack() as taken:
        ids = [taken.enter_context(connection.pool.connection()).info.backend_pid for _ in range(9)]
    with psycopg.connect(**connection.get_connection_params()) as other:
        for each in ids:
            other.execute("SELECT pg_terminate_backend(%s, 60000)", [each])
    monkeypatch.setattr(base, "TEST_AFTER_IDLE_SECONDS", 0)

    assert User.objects.count() == 0


def test_thread_outwaits_a_busy_pool(monkeypatch):
    pool = connection.pool
    with ThreadPoolExecutor() as thread, ExitStack() as taken:
        for _ in range(9):
            taken.enter_context(pool.connection())
        monkeypatch.setattr(pool, "timeout", 0.05)
        monkeypatch.setattr(base, "TIMEOUTS_WHILE_BUSY", 1000)
        pool.pop_stats()
        count = thread.submit(User.objects.count)
        wait_for(lambda: pool.get_stats().get("requests_errors"))

    assert count.result() == 0


def test_download_that_waits_for_its_client_holds_no_connection(jobdeck, monkeypatch):
    monkeypatch.setattr(export, "ROWS_PER_CHUNK", 1)
    for _ in range(3):
        jobdeck.submit(jobdeck.new_job("sleep 600"))
    jobdeck.poll()

    download = jobdeck.browser.get("/active/export/").streaming_content
    parts = [(part, holds_connection()) for part in download if part]

    assert b"".join(part for part, _ in parts).count(b"\n") == 4
    assert not any(is_held for _, is_held in parts)


def test_wait_for_a_cluster_within_a_transaction_fails_any_test(jobdeck, waits_with_connection):
    files = connections.connect("local", jobdeck.user).files
    with transaction.atomic():
        files.stat("/")

    assert "files.stat" in waits_with_connection[0]
    waits_with_connection.clear()
