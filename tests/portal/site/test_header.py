"""Signing in by a header from nginx, which here asks for a password as Shibboleth would."""

import httpx
import pytest

from tests.support.sshd import PASSWORDS


@pytest.fixture(scope="module")
def site(start_site):
    return start_site(sign_in="header", prefix="/jobdeck")


def name_on(response):
    assert response.status_code == 200, response.text
    return response.text.partition('<summary class="button quiet">')[2].split()[0]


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
