"""Signing in by a header from nginx, which here asks for a password as Shibboleth would."""

import base64
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx
import pytest

from tests.support.browser import tabs
from tests.support.servers.sshd import PASSWORDS


class SignedOutPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


@pytest.fixture(scope="module")
def site(start_site):
    with ThreadingHTTPServer(("127.0.0.1", 0), SignedOutPage) as proxys_page:
        Thread(target=proxys_page.serve_forever, daemon=True).start()
        env = {"JOBDECK_SIGN_OUT_URL": f"http://127.0.0.1:{proxys_page.server_port}/"}
        yield start_site(sign_in="header", prefix="/jobdeck", env=env)
        proxys_page.shutdown()


@pytest.fixture
def way(site, blank_tab):
    def tell_proxy(name):
        secret = base64.b64encode(f"{name}:{PASSWORDS[name]}".encode()).decode()
        blank_tab.context.set_extra_http_headers({"Authorization": f"Basic {secret}"})

    def by_proxy(tab, name):
        tell_proxy(name)
        tab.reload()

    tell_proxy("ada")
    return tabs.Way(site.address, by_proxy)


@pytest.mark.long
def test_old_tabs_work_and_sign_out(way, blank_tab):
    tabs.check_old_tabs_work_and_sign_out(way, blank_tab)


@pytest.mark.long
def test_tab_stops_when_another_user_signs_in(way, blank_tab):
    tabs.check_tab_stops_for_another_user(way, blank_tab, "ben")


def name_on(response):
    assert response.status_code == 200, response.text
    return re.search(r'id="user-menu">\s*<summary[^>]*>(\S+)', response.text)[1]


def test_user_is_whom_the_proxy_names_at_each_request(site):
    client = site.client(follow_redirects=True)
    page = client.get("active/", auth=("ada", PASSWORDS["ada"]))
    assert (name_on(page), page.url.path) == ("ada", "/jobdeck/active/")
    assert name_on(client.get("jobs/", auth=("ben", PASSWORDS["ben"]))) == "ben"


@pytest.mark.parametrize("header", ["X-Remote-User", "X_Remote_User"])
def test_browsers_own_header_changes_nothing(site, header):
    client = site.client(follow_redirects=True, auth=("ben", PASSWORDS["ben"]))
    assert name_on(client.get("jobs/", headers={header: "ada"})) == "ben"


def test_header_that_goes_round_the_proxy_signs_no_one_in(site):
    address = f"http://127.0.0.1:{site.web_port}/jobdeck/sign-in/"
    for more in ({}, {"X-Forwarded-Proto": "https", "X-Forwarded-For": "127.0.0.2"}):
        response = httpx.get(address, headers={"X-Remote-User": "ada", **more}, trust_env=False)
        assert response.status_code == 400
        assert "Set-Cookie" not in response.headers


def test_root_is_refused_though_the_proxy_names_it(site):
    response = site.client(follow_redirects=True).get("jobs/", auth=("root", "root-password"))
    assert response.status_code == 403
    assert "root is not an account that may use this portal" in response.text
