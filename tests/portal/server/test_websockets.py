"""Who may open a WebSocket, what its handler can do, and when it is closed."""

import asyncio
import queue
import threading
from datetime import timedelta
from types import ModuleType
from unittest.mock import Mock

import pytest
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import OperationalError
from django.http import Http404
from django.utils import timezone
from websockets.exceptions import ConnectionClosed, InvalidStatus

from jobs import auditing
from jobs.pages.websockets import Disconnected, in_thread, socket_path
from portal.accounts import old_tabs
from portal.accounts.models import AuditEvent
from portal.accounts.sign_in import admission
from portal.server import handshakes, serving, socket_connections
from portal.server.socket_routes import route
from scheduler.model.errors import NotFound
from tests.support.portals.web_server import ThreadedServer
from tests.support.servers.nginx import PROXY_ADDRESS
from tests.support.waiting import wait_for

REFUSALS = {1: Http404, 2: NotFound("It has gone."), 3: PermissionDenied}


@pytest.fixture(autouse=True)
def endings(settings):
    """Sets the routes up, and collects the exceptions that end their handlers."""
    endings = queue.Queue()

    async def echo(socket, number):
        try:
            await socket.send(f"{socket.user.username} {number} {socket.query.get('word')}")
            while True:
                await socket.send(await socket.receive())
        except BaseException as ending:
            endings.put(type(ending))
            raise
        finally:
            await socket.close()

    def admit(user, number):
        assert User.objects.filter(pk=user.pk).exists()
        if number in REFUSALS:
            raise REFUSALS[number]

    async def flood(socket):
        sent = 0
        try:
            while sent < 1000:
                await socket.send(bytes(2**20))
                sent += 1
        finally:
            endings.put(sent)

    async def close(socket):
        await socket.close(4000, "é" * 100)

    async def fail(socket):
        raise ValueError("a bug")

    async def audit(socket):
        await in_thread(socket.audit, auditing.Event("Open", outcome=auditing.Outcome.DONE))
        await socket.send(await in_thread(socket_path, "audit"))

    routes = ModuleType("routes")
    routes.urlpatterns = [
        route("echo/<int:number>", echo, admit=admit),
        *(route(each.__name__, each, name=each.__name__) for each in (flood, close, fail, audit)),
    ]
    settings.WEBSOCKET_URLCONF = routes
    return endings


@pytest.fixture
def frequent_checks(monkeypatch):
    monkeypatch.setattr(socket_connections, "IDENTIFY_EVERY_SECONDS", 0.05)


def status_of(server, path, headers, **options):
    try:
        server.socket(path, headers, **options)
    except InvalidStatus as refusal:
        return refusal.response.status_code
    return 101


def close_of(socket):
    try:
        while True:
            socket.recv(60)
    except ConnectionClosed as closed:
        return closed.rcvd.code, closed.rcvd.reason


def test_messages_go_both_ways_until_the_client_leaves(jobdeck, web_server, endings):
    socket = web_server.socket("/echo/7?word=%C3%A9", web_server.as_page(jobdeck), max_size=None)

    assert socket.recv(60) == f"{jobdeck.user.username} 7 é"
    for message in ("text", "", b"\xff", b"", bytes(serving.MAX_MESSAGE_BYTES)):
        socket.send(message)
        assert socket.recv(60) == message
    assert "Sec-WebSocket-Extensions" in socket.request.headers
    assert "Sec-WebSocket-Extensions" not in socket.response.headers
    socket.close()
    assert endings.get(timeout=60) is Disconnected


def test_handshake_needs_the_right_user_origin_host_and_route(jobdeck, web_server):
    page, script = web_server.as_page(jobdeck), web_server.as_script(jobdeck)
    own_page = f"/echo/7?page-user={old_tabs.page_user(jobdeck.user)}"
    foreign = [
        f"http://127.0.0.1:{web_server.port + 1}",
        f"https://127.0.0.1:{web_server.port}",
        f"http://localhost:{web_server.port}",
        "null",
        "",
    ]
    cases = [
        (own_page, page, 101),
        ("/echo/7", script, 101),
        ("/echo/7", script | {"Origin": page["Origin"]}, 101),
        *(("/echo/7", who | {"Origin": each}, 403) for who in (page, script) for each in foreign),
        ("/echo/7", {"Cookie": page["Cookie"]}, 401),
        ("/echo/7", {"Cookie": page["Cookie"], "Authorization": "Basic YTpi"}, 401),
        ("/echo/7", {"Origin": page["Origin"]}, 401),
        ("/echo/7", page | {"Authorization": "Bearer guess"}, 401),
        ("/echo/7?page-user=another", page, 412),
        ("/echo/7?" + "a&" * 1500, page, 400),
        ("/echo/1", page, 404),
        ("/echo/2", page, 404),
        ("/echo/3", page, 403),
        ("/echo/%FF", page, 404),
    ]

    found = [(path, headers, status_of(web_server, path, headers)) for path, headers, _ in cases]
    assert found == cases
    rebound = page | {"Origin": "http://rebound.example"}
    assert status_of(web_server, "/echo/7", rebound, host="rebound.example") == 400


def test_closing_by_the_handler_the_server_and_a_bug(jobdeck, web_server, caplog):
    script = web_server.as_script(jobdeck)

    assert close_of(web_server.socket("/close", script)) == (4000, "é" * 61)
    assert close_of(web_server.socket("/fail", script))[0] == 1011
    assert "a bug" in caplog.text
    socket = web_server.socket("/echo/7", script)
    socket.recv(60)
    # This is only the start of a frame, which states its length.
    socket.socket.sendall(b"\x82\xff" + (serving.MAX_MESSAGE_BYTES + 1).to_bytes(8) + bytes(4))
    assert close_of(socket)[0] == 1009
    socket = web_server.socket("/echo/7", script)
    web_server.server.stop()
    assert close_of(socket)[0] == 1012


def test_sending_waits_for_a_client_that_does_not_read(
    jobdeck, web_server, endings, frequent_checks
):
    socket = web_server.socket("/flood", web_server.as_page(jobdeck), max_queue=1, max_size=None)
    socket.recv(60)
    jobdeck.browser.logout()

    assert endings.get(timeout=60) < 64
    assert close_of(socket)[0] == 4401


def test_idle_socket_is_pinged(jobdeck, monkeypatch):
    monkeypatch.setattr(serving, "PING_SECONDS", 0.01)
    with ThreadedServer() as server:
        server.socket("/echo/7", server.as_script(jobdeck))
        (connection,) = server.server.server_state.connections
        wait_for(lambda: connection.last_ping_rtt)


@pytest.mark.parametrize(
    ("credentials", "end"),
    [
        ("as_page", lambda jobdeck: jobdeck.browser.logout()),
        ("as_page", lambda jobdeck: User.objects.update(is_active=False)),
        ("as_script", lambda jobdeck: jobdeck.user.api_tokens.all().delete()),
        ("as_script", lambda jobdeck: jobdeck.user.api_tokens.update(is_restored=True)),
        (
            "as_script",
            lambda jobdeck: jobdeck.user.api_tokens.update(
                expires_at=timezone.now() - timedelta(seconds=1)
            ),
        ),
    ],
    ids=["signed out", "retired", "revoked", "paused", "expired"],
)
def test_end_of_a_sign_in_closes_its_socket(
    jobdeck, web_server, endings, frequent_checks, credentials, end
):
    socket = web_server.socket("/echo/7", getattr(web_server, credentials)(jobdeck))
    socket.recv(60)
    end(jobdeck)

    assert close_of(socket) == (4401, "Your sign-in has ended.")
    assert endings.get(timeout=60) is asyncio.CancelledError


def test_one_failed_check_is_forgiven_but_another_user_is_not(
    jobdeck, web_server, frequent_checks, monkeypatch
):
    socket = web_server.socket("/echo/7", web_server.as_page(jobdeck))
    answers = [OperationalError(), jobdeck.user, User(pk=jobdeck.user.pk + 1)]
    monkeypatch.setattr(handshakes, "user_of", Mock(side_effect=answers))

    assert close_of(socket) == (4401, "Your sign-in has ended.")
    assert handshakes.user_of.call_count == 3


@pytest.mark.parametrize("hangs", [False, True])
def test_check_that_keeps_failing_or_hangs_closes_the_socket(
    jobdeck, web_server, frequent_checks, monkeypatch, hangs
):
    test_has_ended = threading.Event()

    def fail(scope, user):
        test_has_ended.wait(60 * hangs)

    monkeypatch.setattr(socket_connections, "CONFIRMED_FOR_SECONDS", 0.3)
    monkeypatch.setattr(socket_connections, "_is_still_signed_in", fail)
    socket = web_server.socket("/echo/7", web_server.as_page(jobdeck))

    assert close_of(socket) == (4401, "Your sign-in cannot be confirmed just now.")
    test_has_ended.set()


def test_site_believes_only_its_proxy(jobdeck_site, web_server, settings):
    jobdeck_site.set_environment(JOBDECK_URL="https://127.0.0.1/deck", JOBDECK_SIGN_IN="header")
    settings.FORCE_SCRIPT_NAME, settings.SECURE_SSL_REDIRECT = "/deck", True
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    ada = jobdeck_site.member("ada")
    session = ada.browser.session
    session[admission.PROVED_NAME] = "ada"
    session.save()
    forwarded = {"X-Forwarded-For": "192.0.2.9", "X-Forwarded-Proto": "https"}
    unnamed = web_server.as_page(ada) | forwarded
    named = unnamed | {"X-Remote-User": "ada"}

    def status(headers, source=PROXY_ADDRESS):
        return status_of(web_server, "/deck/echo/7", headers, source=source)

    assert status(named, source="127.0.0.1") == 400
    assert status(web_server.as_page(ada) | {"X-Remote-User": "ada"}) == 400
    assert status(named | {"X-Forwarded-Proto": "http"}) == 400
    assert status(named | {"Origin": "https://127.0.0.1:444"}) == 403
    assert status(unnamed | {"X_Remote_User": "ada"}) == 401
    for headers in (named, web_server.as_script(ada) | forwarded):
        socket = web_server.socket("/deck/audit", headers, source=PROXY_ADDRESS)
        assert socket.recv(60) == "/deck/audit"
    events = AuditEvent.objects.filter(action="Open").values_list("user", "address")
    assert list(events) == [("ada", "192.0.2.9")] * 2
    assert status(named | {"X-Remote-User": "ben"}) == 401
