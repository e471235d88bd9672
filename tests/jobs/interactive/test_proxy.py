"""The proxy between a client and an app that tells what it has received."""

import asyncio
import hashlib
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import urlsplit

import httpx
import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.test import Client
from websockets.exceptions import ConnectionClosed, InvalidStatus

from jobs.clusters.connecting import connections
from jobs.interactive.proxy.use import UseDetector
from portal.accounts import tokens
from portal.server import socket_connections
from portal.server.apps import access
from scheduler.app_host import routes, status
from scheduler.transports import relays
from scheduler.transports.local import LocalTransport
from tests.support.waiting import wait_for

NAVIGATION = {"Sec-Fetch-Dest": "document", "Sec-Fetch-Site": "cross-site"}


def enter(client, browser, path=""):
    """Go from the app's host to the portal and back, as a browser does. Return the last answer."""
    to_portal = client.get(path, headers=NAVIGATION)
    assert to_portal.status_code == 307
    location = to_portal.headers["Location"]
    back = browser.get(location, headers={"Host": urlsplit(location).netloc})
    if back.status_code != 302:
        return back
    return client.get(f".jobdeck/enter?{urlsplit(back.url).query}", headers=NAVIGATION)


def test_requests_and_responses_pass_whole_and_without_the_portals_secrets(apps):
    session = apps.ready()
    body = os.urandom(3 * 1024**2)
    cookies = f"own=1; {settings.SESSION_COOKIE_NAME}=secret; __Host-jobdeck-app-pass=secret"

    with session.client() as app:
        seen = app.put("a%2Fb/%FF", content=body, headers={"Cookie": cookies}).json()
        assert (seen["path"], seen["body"]) == ("/a%2Fb/%FF", hashlib.sha256(body).hexdigest())
        assert seen["headers"]["cookie"] == "own=1"
        assert "authorization" not in seen["headers"]
        assert not [name for name in seen["variables"] if "JOBDECK_DATA" in name]
        assert app.post("", content=iter([body[:9], body[9:]])).json()["body"] == seen["body"]
        assert app.head("").status_code == 200

        wanted = [
            ("location", "http://localhost:8888/lab?a=b"),
            ("set-cookie", "mine=1; Domain=localhost; Path=/; HttpOnly"),
            ("set-cookie", f"{settings.SESSION_COOKIE_NAME}=planted"),
            ("set-cookie", f"={settings.CSRF_COOKIE_NAME}=planted"),
            ("clear-site-data", '"cookies"'),
            ("x-accel-redirect", "/internal"),
        ]
        answer = app.get("headers", params=wanted)
        assert answer.headers["location"] == f"{session.url}lab?a=b"
        assert answer.headers.get_list("set-cookie") == ["mine=1; Path=/; HttpOnly"]
        assert not {"clear-site-data", "x-accel-redirect"} & set(answer.headers)
        elsewhere = app.get("headers", params={"location": "https://example.edu/a"})
        assert elsewhere.headers["location"] == "https://example.edu/a"

        with pytest.raises(httpx.RemoteProtocolError):
            app.get("crash")


def test_streams_are_not_buffered_and_a_slow_reader_holds_up_only_its_own(apps):
    session = apps.ready()

    with session.client() as app:
        with app.stream("GET", "events") as events:
            lines = events.iter_lines()
            for word in ("first", "second"):
                app.get(f"event?{word}")
                assert next(lines) == word

        with app.stream("GET", "zeros?mebibytes=100000") as unread:
            counts = []

            def has_stalled():
                counts.append(app.get("").json()["sent"])
                return counts[-1] and counts[-5:] == [counts[-1]] * 5

            wait_for(has_stalled)
            assert counts[-1] < 40
            with ThreadPoolExecutor(30) as threads:
                sizes = threads.map(lambda _: len(app.get("zeros?mebibytes=1").content), range(30))
                assert set(sizes) == {1024**2}
            assert unread.status_code == 200
        wait_for(lambda: app.get("").json()["streams"] == 0)


def test_websocket_keeps_its_messages_subprotocol_and_close_code(apps):
    session = apps.ready()

    with session.socket("any", subprotocols=["one", "two"]) as app:
        assert app.subprotocol == "two"
        for message in ("温度", b"\xff", os.urandom(5 * 1024**2)):
            app.send(message)
            assert app.recv(60) == message
        app.send("close")
        with pytest.raises(ConnectionClosed) as closed:
            app.recv(60)
    assert (closed.value.rcvd.code, closed.value.rcvd.reason) == (4242, "as asked")
    with pytest.raises(InvalidStatus, match="403"):
        session.socket("refused")

    with session.socket("any") as app, session.client() as client:
        client.get("").raise_for_status()
        relays.on_any_node(connections.this_machine).close()
        with pytest.raises(ConnectionClosed):
            app.recv(60)
        assert client.get("").status_code == 200


def test_only_the_owner_gets_in_and_only_from_the_apps_own_pages(apps, jobdeck):
    session = apps.ready()
    ben, bens_browser = User.objects.create_user("ben"), Client()
    bens_browser.force_login(ben)

    with session.client(with_token=False) as browser:
        assert browser.get("").status_code == 401
        as_ben = {"Authorization": f"Bearer {tokens.create(ben, name='test')}"}
        assert browser.get("", headers=as_ben).status_code == 404
        assert enter(browser, bens_browser).status_code == 404

        entered = enter(browser, jobdeck.browser, "lab?a=%20b")
        assert entered.headers["Location"] == f"{session.url}lab?a=%20b"
        assert "cookie" not in browser.get("").json()["headers"]
        cookie = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())
        assert jobdeck.browser.session.session_key not in cookie

        own, sibling = session.url.rstrip("/"), f"http://app-{'0' * 16}.localhost"
        assert browser.post("", headers={"Origin": own}).status_code == 200
        for method, headers in [
            ("POST", {"Origin": sibling}),
            ("POST", {}),
            ("POST", NAVIGATION),
            ("GET", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}),
            ("GET", {"Origin": sibling}),
        ]:
            assert browser.request(method, "", headers=headers).status_code == 403, headers
        with session.socket("any", {"Cookie": cookie, "Origin": own}) as socket:
            assert socket.response.status_code == 101
        for headers in ({"Cookie": cookie, "Origin": sibling}, {"Cookie": cookie}):
            with pytest.raises(InvalidStatus, match="403"):
                session.socket("any", headers)

    with session.client(with_token=False) as another_browser:
        another_browser.get("", headers=NAVIGATION)
        assert another_browser.get(entered.url).status_code == 403
        # The portal's own pages are not served at an app's host.
        assert another_browser.get("static/logo.svg").status_code == 401


def test_signing_out_closes_the_connections_and_ends_nothing(apps, jobdeck, monkeypatch):
    monkeypatch.setattr(socket_connections, "IDENTIFY_EVERY_SECONDS", 0.1)
    monkeypatch.setattr(access, "REMEMBER_SECONDS", 0)
    session = apps.ready()

    with session.client(with_token=False) as browser:
        enter(browser, jobdeck.browser)
        cookie = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())
        headers = {"Cookie": cookie, "Origin": session.url.rstrip("/")}
        with session.socket("any", headers) as app, browser.stream("GET", "events") as events:
            jobdeck.browser.post("/sign-out/")
            with pytest.raises(ConnectionClosed, match="4401"):
                app.recv(60)
            with pytest.raises(httpx.RemoteProtocolError):
                events.read()
        assert browser.get("").status_code == 401
    with session.client() as script:
        assert script.get("").status_code == 200


def test_program_that_takes_an_ended_sessions_port_is_sent_nothing_of_use(apps):
    session = apps.ready()
    status, path = session.status, session.directory / ".jobdeck/app.json"
    with socket.create_server(("127.0.0.1", 0)) as stranger, ThreadPoolExecutor() as threads:
        port = str(stranger.getsockname()[1])
        path.write_text(path.read_text().replace(f'"port": {status["port"]}', f'"port": {port}'))

        def pretend():
            with stranger.accept()[0] as connection:
                connection.sendall(os.urandom(48) + b"HTTP/1.1 200 OK\r\n\r\n")
                return connection.makefile("rb").read()

        received = threads.submit(pretend)
        with session.client() as app:
            answer = app.get("private-notebook")

    assert answer.status_code == 503
    assert "another program has its port" in answer.text
    assert len(received.result()) == 49  # a nonce, a purpose and a proof
    assert status["secret"].encode() not in received.result()

    apps.api.delete(f"app-sessions/{session.id}")
    session.wait_for("ended")
    with session.client() as app:
        assert (
            "has ended. It was stopped."
            in wait_for(lambda: (x := app.get("")).status_code == 410 and x).text
        )


def test_node_behind_a_firewall_is_reached_by_ssh_from_the_login_node(apps, jobdeck, compute_nodes):
    directory = str(apps.ready().directory)
    gateway = status.read(LocalTransport().files, directory).address
    # Only ssh gets out of the login node's network.
    ssh = jobdeck.home / "ssh"
    leave = f"nsenter --net=/proc/{os.getpid()}/ns/net"
    ssh.write_text(f'#!/bin/sh\n{compute_nodes.profile}exec {leave} ssh "$@"')
    ssh.chmod(0o755)

    class LoginNode(LocalTransport):
        def open_bash(self):
            bash = super().open_bash()
            bash.sendall(f"PATH={jobdeck.home}:$PATH exec unshare --net bash --norc -s\n".encode())
            return bash

    login_node = LoginNode()
    route = routes.find(login_node, replace(gateway, node="node77", addresses=()))

    with asyncio.run(route.connect()) as app:
        app.settimeout(60)
        app.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert app.recv(12) == b"HTTP/1.1 200"
    assert route.relay is not relays.on_any_node(login_node)
    relays.on_any_node(login_node).close()


def test_open_tab_is_not_taken_for_use_but_a_persons_requests_are():
    uses = []
    detector = UseDetector(uses.append)

    def ask(name, path, query=b"", method="GET", mode=b"cors"):
        scope = {"method": method, "raw_path": path, "query_string": query}
        detector.note_request(scope | {"headers": [(b"sec-fetch-mode", mode)]}, name)

    ask("new page", b"/api/kernels", b"1767000000001")
    ask("poll", b"/api/kernels", b"1767000009999")
    ask("save", b"/api/kernels", b"1767000009999", method="PUT")
    ask("reload", b"/api/kernels", b"1767000009999", mode=b"navigate")
    detector.note_message(bytes(13), "keepalive")
    detector.note_message("a", "key")
    detector.note_vnc_message(b"\3\1", "next picture")
    detector.note_vnc_message(b"\5\0", "pointer")

    assert uses == ["new page", "save", "reload", "key", "pointer"]
