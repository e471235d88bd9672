"""HTTP over real connections, to small WSGI applications and to Django."""

import hashlib
import itertools
import json
import queue
import socket
import threading
from http.client import HTTPResponse, IncompleteRead
from pathlib import Path

import httpx
import pytest
from django.core.signals import request_finished

from jobs.clusters.connecting import thread_limits
from tests.support.portals.personal import LOOPBACK
from tests.support.portals.web_server import ThreadedServer
from tests.support.waiting import wait_for

MEBIBYTE = 2**20
MORE_THAN_ALL_BUFFERS = 64 * MEBIBYTE


class Application:
    """It answers with the chunks that `view` yields for the request's environment."""

    def __init__(self):
        self.view, self.headers = describe, []

    def __call__(self, environ, start_response):
        start_response("200 OK", self.headers)
        return self.view(environ)


def describe(environ):
    yield json.dumps({key: text for key, text in environ.items() if isinstance(text, str)}).encode()


@pytest.fixture(scope="module")
def shared():
    application = Application()
    with ThreadedServer(application) as server:
        yield server, application


@pytest.fixture
def application(shared):
    shared[1].__init__()
    return shared[1]


@pytest.fixture
def connection(shared, application):
    with shared[0].connection() as connection:
        yield connection


def send_head(connection, line="GET /", *headers):
    lines = [f"{line} HTTP/1.1", "Host: 127.0.0.1", *headers, "", ""]
    connection.sendall("\r\n".join(lines).encode())


def response_on(connection, method="GET"):
    response = HTTPResponse(connection, method=method)
    response.begin()
    return response


def ask(connection, line="GET /", *headers):
    send_head(connection, line, *headers)
    return response_on(connection, line.split()[0])


@pytest.mark.parametrize(
    ("sent", "seen"),
    [
        ("/caf%E9/%FF", "/caf\xe9/\xff"),
        ("/%C3%A9", "/\xc3\xa9"),
        ("/a%2Fb/%252F", "/a/b/%2F"),
        ("//a//b", "//a//b"),
        ("http://127.0.0.1/a", "/a"),
    ],
)
def test_path_keeps_its_bytes(connection, sent, seen):
    environ = json.load(ask(connection, f"GET {sent}?q=%FF"))

    assert (environ["PATH_INFO"], environ["QUERY_STRING"]) == (seen, "q=%FF")


def test_header_with_an_underscore_is_dropped(connection):
    headers = ("X_Remote_User: root", "X-Remote-User: ada", "X_Forwarded-For: 192.0.2.1")
    environ = json.load(ask(connection, "GET /", *headers))

    assert environ["HTTP_X_REMOTE_USER"] == "ada"
    assert "HTTP_X_FORWARDED_FOR" not in environ


def test_server_itself_believes_no_forwarding_header(connection):
    headers = ("X-Forwarded-For: 192.0.2.1", "X-Forwarded-Proto: https")
    environ = json.load(ask(connection, "GET /", *headers))

    assert (environ["REMOTE_ADDR"], environ["wsgi.url_scheme"]) == ("127.0.0.1", "http")


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/" + "a" * 4000, ["Cookie: " + "a" * 8000] * 5, 200),
        ("/?" + "a" * 4100, [], 414),
        ("/", ["Cookie: " + "a" * 8200], 431),
        ("/", [f"X-{number}: 1" for number in range(101)], 431),
        ("/", ["Content-Length: 1", "Transfer-Encoding: chunked"], 400),
        ("/", ["Content-Length: -1"], 400),
    ],
    ids=["within them", "address", "one header", "many headers", "two lengths", "odd length"],
)
def test_limits_of_a_request(connection, path, headers, status):
    assert ask(connection, f"GET {path}", *headers).status == status


def test_handshake_that_a_proxy_has_not_upgraded_is_refused(connection):
    response = ask(connection, "GET /changes/", "Sec-WebSocket-Key: a2V5")

    assert (response.status, b"Upgrade and Connection" in response.read()) == (426, True)


def test_head_without_an_end_is_not_collected(connection):
    with pytest.raises(ConnectionError):
        connection.sendall(b"GET /" + b"a" * MORE_THAN_ALL_BUFFERS)


def test_connection_is_kept_alive_even_past_an_unread_body(connection):
    send_head(connection, "PUT /", f"Content-Length: {MEBIBYTE}")
    connection.sendall(bytes(MEBIBYTE))
    assert json.load(response_on(connection))["REQUEST_METHOD"] == "PUT"
    assert ask(connection, "HEAD /").read() == b""
    assert json.load(ask(connection))["REQUEST_METHOD"] == "GET"


def test_huge_body_is_neither_invited_nor_read_if_the_view_refuses_it(connection):
    send_head(connection, "PUT /", f"Content-Length: {10**10}", "Expect: 100-continue")

    assert connection.makefile("rb").read().startswith(b"HTTP/1.1 200")


def test_small_writes_are_not_delayed(shared, connection):
    ask(connection).read()

    accepted = [each.transport for each in list(shared[0].server.server_state.connections)]
    (ours,) = [t for t in accepted if t.get_extra_info("peername") == connection.getsockname()]
    assert ours.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_chunked_body_reaches_the_application(application, connection):
    application.view = lambda environ: (yield environ["wsgi.input"].read())
    send_head(connection, "POST /", "Transfer-Encoding: chunked")
    connection.sendall(b"2\r\nab\r\n1\r\nc\r\n0\r\n\r\n")

    assert response_on(connection).read() == b"abc"


def test_upload_is_taken_no_faster_than_it_is_read(application, connection):
    has_begun, may_go_on = threading.Event(), threading.Event()

    def view(environ):
        digest = hashlib.md5(environ["wsgi.input"].read(1))
        has_begun.set()
        may_go_on.wait(60)
        while chunk := environ["wsgi.input"].read(MEBIBYTE):
            digest.update(chunk)
        yield digest.digest()

    application.view = view
    body = memoryview(bytes(range(256)) * (MORE_THAN_ALL_BUFFERS // 256))
    send_head(connection, "PUT /", f"Content-Length: {len(body)}")
    sent = connection.send(body[:1])
    assert has_begun.wait(60)
    connection.settimeout(0.2)
    try:
        while sent < len(body):
            sent += connection.send(body[sent:])
    except TimeoutError:
        connection.settimeout(60)
    may_go_on.set()

    assert sent < len(body) / 2
    connection.sendall(body[sent:])
    assert response_on(connection).read() == hashlib.md5(body).digest()


def test_body_that_is_cut_off_fails_to_be_read(application, connection):
    outcomes = queue.Queue()

    def view(environ):
        try:
            outcomes.put(environ["wsgi.input"].read())
        except OSError as problem:
            outcomes.put(problem)
        yield b""

    application.view = view
    send_head(connection, "PUT /", f"Content-Length: {MEBIBYTE}")
    connection.sendall(b"a part")
    connection.close()

    assert isinstance(outcomes.get(timeout=60), ConnectionError)


def test_download_waits_for_its_client_and_stops_when_it_has_gone(application, connection):
    produced, has_stopped = itertools.count(), threading.Event()

    def view(_):
        try:
            while next(produced) < 1000:
                yield bytes(MEBIBYTE)
        finally:
            has_stopped.set()

    application.view = view
    with ask(connection) as response:
        response.read(MEBIBYTE)
        assert not has_stopped.wait(0.2)
    connection.close()

    assert has_stopped.wait(60)
    assert next(produced) * MEBIBYTE < MORE_THAN_ALL_BUFFERS


def test_download_that_fails_midway_does_not_look_whole(application, connection):
    was_received = threading.Event()

    def view(_):
        yield b"first"
        was_received.wait(60)
        raise OSError("The cluster has gone.")

    application.view = view
    response = ask(connection)
    assert response.read(5) == b"first"
    was_received.set()

    with pytest.raises(IncompleteRead):
        response.read()


def test_file_that_grows_is_cut_at_its_stated_length(application, connection):
    application.headers = [("Content-Length", "5")]
    application.view = lambda _: (b"abc" for _ in itertools.count())

    assert [ask(connection).read() for _ in range(2)] == [b"abcab", b"abcab"]


@pytest.fixture
def finished_requests():
    finished = queue.Queue()

    def note(**_):
        finished.put(True)

    request_finished.connect(note)
    yield finished
    request_finished.disconnect(note)


def test_transfers_that_are_cut_off_change_nothing_and_free_their_slots(
    jobdeck, web_server, request
):
    job = jobdeck.new_job()
    file, address = Path(job.directory) / "data", f"/api/v1/jobs/{job.pk}/files/data"
    with file.open("wb") as data:
        data.truncate(1000 * MEBIBYTE)
    names = set(file.parent.iterdir())
    token = f"Authorization: {web_server.as_script(jobdeck)['Authorization']}"
    finished = request.getfixturevalue("finished_requests")

    def slots_taken():
        return thread_limits.count_requests((jobdeck.user.pk, job.cluster))

    with web_server.connection() as client, ask(client, f"GET {address}", token) as response:
        assert (response.read(3), slots_taken()) == (bytes(3), 1)
    assert finished.get(timeout=60)
    wait_for(lambda: not slots_taken())

    with web_server.connection() as client:
        send_head(client, f"PUT {address}", token, f"Content-Length: {MEBIBYTE}")
        client.sendall(bytes(MEBIBYTE - 1))
        wait_for(slots_taken)
    assert finished.get(timeout=60)
    assert not slots_taken()
    assert (file.stat().st_size, set(file.parent.iterdir())) == (1000 * MEBIBYTE, names)

    chunked = httpx.put(
        web_server.address + address,
        content=iter([b"a", b"b"]),
        headers=web_server.as_script(jobdeck),
        **LOOPBACK,
    )
    assert "not in chunks" in chunked.json()["detail"]
    assert file.stat().st_size == 1000 * MEBIBYTE


@pytest.mark.parametrize("length", [1000, MEBIBYTE])
def test_form_that_is_cut_off_is_not_acted_on(jobdeck, web_server, settings, caplog, length):
    csrf = "a" * 32
    cookie = f"{web_server.as_page(jobdeck)['Cookie']}; {settings.CSRF_COOKIE_NAME}={csrf}"
    headers = [f"Cookie: {cookie}", f"X-CSRFToken: {csrf}"]
    headers.append("Content-Type: application/x-www-form-urlencoded")
    form = b"days=7&name=cut"

    with web_server.connection() as client:
        send_head(client, "POST /tokens/new/", *headers, f"Content-Length: {length}")
        client.sendall(form)
    with web_server.connection() as client:
        send_head(client, "POST /tokens/new/", *headers, f"Content-Length: {len(form) + 4}")
        client.sendall(form + b"lery")
        assert response_on(client).status == 200
    web_server.close()

    assert {token.name for token in jobdeck.user.api_tokens.all()} == {"test", "cutlery"}
    assert not caplog.records
