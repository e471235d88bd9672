"""The WebSocket and apps steps of `jobdeck check`, through real nginx."""

import socket
from contextlib import ExitStack

import pytest

from portal.diagnostics import proxy_check
from portal.settings import site_variables
from tests.support.portals.site import UNCONNECTED_SITE
from tests.support.portals.web_server import ThreadedServer
from tests.support.servers.nginx import PROXY_ADDRESS, Nginx
from tests.support.waiting import free_port

UPGRADE = "proxy_set_header Upgrade $http_upgrade;"
CONNECTION = "proxy_set_header Connection $http_connection;"


@pytest.fixture
def port(settings, monkeypatch, tmp_path):
    """Makes this process a site, and gives the port of its address."""
    port = free_port()
    variables = {
        "JOBDECK_URL": f"https://127.0.0.1:{port}/jobdeck",
        "JOBDECK_TRUSTED_PROXIES": PROXY_ADDRESS,
    }
    for name, value in (UNCONNECTED_SITE | variables).items():
        monkeypatch.setenv(name, value)
    settings.SITE = site_variables.from_environment(tmp_path)
    settings.SECURE_SSL_REDIRECT = True
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    return port


@pytest.fixture
def check_through(port, settings, tmp_path):
    """Takes the options of `Nginx`, and returns the step's verdict and its words."""

    def check(is_portal_up=True, step=0, **options):
        with ExitStack() as servers:
            upstream = servers.enter_context(ThreadedServer(pytest.fail))
            servers.enter_context(Nginx(tmp_path, port, upstream.port, "/jobdeck", **options))
            if not is_portal_up:
                upstream.close()
            finding = proxy_check.try_proxy(settings.SITE)[step]
        verdict = "skip" if finding.is_skipped else "ok" if finding.ok else "FAIL"
        assert finding.ok == (verdict != "FAIL")
        return verdict, f"{finding.message}\n{finding.advice}"

    return check


@pytest.mark.parametrize(
    ("options", "verdict", "words"),
    [
        ({}, "ok", "cannot verify the proxy's certificate"),
        ({"changes": {UPGRADE: "", CONNECTION: ""}}, "FAIL", f"{UPGRADE}\n{CONNECTION}"),
        ({"changes": {UPGRADE: "if ($http_upgrade) { return 403; }"}}, "FAIL", "with 403"),
        ({"changes": {"X-Forwarded-Proto": "X-Other"}}, "FAIL", "must send X-Forwarded-Proto"),
        ({"passwords": {"ada": "secret"}}, "skip", "demands a sign-in"),
        ({"is_portal_up": False}, "skip", "answers 502"),
    ],
    ids=["private CA", "0.2.0's file", "refused", "no scheme", "sign-in by header", "not started"],
)
def test_verdict(check_through, options, verdict, words):
    found, said = check_through(**options)

    assert found == verdict, said
    assert words in said


def test_step_is_skipped_before_there_is_a_proxy(port, settings):
    finding, apps = proxy_check.try_proxy(settings.SITE)

    assert (finding.ok, finding.is_skipped) == (True, True)
    assert "does not answer from here" in finding.message
    assert (apps.is_skipped, "JOBDECK_APPS_URL is not set" in apps.message) == (True, True)


@pytest.mark.parametrize(
    ("host", "has_proxy", "verdict", "words"),
    [
        ("*.apps.localhost", True, "ok", "passes through the proxy"),
        ("apps.localhost", True, "ok", "passes through the proxy"),
        ("apps.localhost", False, "FAIL", "as in deploy/nginx-apps.conf"),
    ],
)
def test_address_of_apps(
    check_through, port, settings, monkeypatch, tmp_path, host, has_proxy, verdict, words
):
    monkeypatch.setenv("JOBDECK_APPS_URL", f"https://{host}:{port if has_proxy else free_port()}")
    settings.SITE = site_variables.from_environment(tmp_path)
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: look_up("127.0.0.1", *rest))

    found, said = check_through(step=1)

    assert found == verdict, said
    assert words in said
