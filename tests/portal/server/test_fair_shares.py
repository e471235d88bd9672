"""Clients whose requests hang take no thread that another client needs."""

import asyncio
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from jobs.background import limits
from jobs.clusters.connecting import thread_limits
from jobs.clusters.connecting.thread_limits import TooManyRequests
from jobs.pages.websockets import current_client, in_thread
from portal.accounts.authentication import USER_ID
from portal.server import django_threads
from portal.server.django_threads import THREADS_PER_CLIENT
from tests.support.portals.web_server import ThreadedServer
from tests.support.waiting import wait_for

CLUSTER = SimpleNamespace(id="oakley", title="Oakley")


@contextmanager
def serving_hung_requests(credential):
    """Give a function that sends a request, and a list of the users whose requests hang."""
    has_ended, hanging = threading.Event(), []

    def application(environ, start_response):
        environ[USER_ID] = environ["HTTP_USER"]
        if environ["PATH_INFO"] == "/hang":
            hanging.append(environ[USER_ID])
            limits.note_waiting()
            has_ended.wait()
        start_response("200 OK", [])
        yield b""

    def send(secret, path):
        headers = f"Host: a\nUser: {secret.partition('-')[0]}\n{credential}{secret}"
        connection = stack.enter_context(server.connection())
        connection.sendall(f"GET {path} HTTP/1.1\n{headers}\n\n".encode())
        return connection

    with ThreadedServer(application) as server, ExitStack() as stack:
        stack.callback(has_ended.set)
        yield send, hanging


@pytest.mark.parametrize("credential", ["Authorization: Bearer ", "Cookie: a=b; {session}="])
def test_page_is_served_beside_hung_requests(settings, credential):
    credential = credential.format(session=settings.SESSION_COOKIE_NAME)
    with serving_hung_requests(credential) as (send, hanging):
        for _ in range(THREADS_PER_CLIENT + 1):
            send("ada", "/hang")
        wait_for(lambda: len(hanging) >= THREADS_PER_CLIENT)

        assert send("ben", "/").recv(100).startswith(b"HTTP/1.1 200")
        assert len(hanging) == THREADS_PER_CLIENT


def test_more_tokens_give_a_sites_user_no_more_threads(monkeypatch):
    monkeypatch.setattr(django_threads, "settings", SimpleNamespace(SITE=True))
    monkeypatch.setattr(django_threads, "THREADS_PER_CLIENT", 1)
    with serving_hung_requests("Authorization: Bearer ") as (send, hanging):
        tokens = ("ada-1", "ada-2", "ada-3", "ben-1")
        for token in tokens:
            assert send(token, "/").recv(100).startswith(b"HTTP/1.1 200")
        for token in tokens:
            send(token, "/hang")
        wait_for(lambda: {*hanging} == {"ada", "ben"})
        assert send("cy-1", "/").recv(100).startswith(b"HTTP/1.1 200")

        assert sorted(hanging) == ["ada", "ben"]


def test_server_learns_whose_a_request_was(jobdeck):
    assert jobdeck.browser.get("/jobs/").wsgi_request.environ[USER_ID] == jobdeck.user.pk


@pytest.mark.django_db(transaction=True)
def test_socket_is_served_beside_hung_ones():
    has_ended = threading.Event()

    async def as_client(client, work):
        current_client.set(client)
        return await in_thread(work)

    async def crowd():
        hung = asyncio.gather(*(as_client(number, has_ended.wait) for number in range(50)))
        await asyncio.wait_for(asyncio.create_task(as_client("ben", has_ended.set)), 60)
        await hung

    try:
        asyncio.run(crowd())
    finally:
        has_ended.set()


@pytest.fixture
def admitted(monkeypatch):
    """Starts requests for files as a user until one is refused, and counts them."""
    monkeypatch.setattr(thread_limits, "_admitted_at", {})

    def count(user):
        for number in range(100):
            monkeypatch.setattr(thread_limits, "_request", SimpleNamespace(admitted_at={}))
            try:
                thread_limits.admit(user, CLUSTER)
            except TooManyRequests:
                return number
        return None

    return count


def test_each_user_gets_fewer_requests_for_files_as_many_hang(admitted):
    counts = [admitted(user) for user in range(170)]

    assert counts == [20] * 10 + [4] * 150 + [0] * 10


def test_slow_requests_for_files_have_a_lower_limit(admitted, monkeypatch):
    monkeypatch.setattr(thread_limits, "SLOW_SECONDS", -1)

    assert [admitted(1), admitted(2)] == [8, 8]
