import html
import re

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from jobs.centre.models import Acceptance
from jobs.centre.terms import NotAccepted
from jobs.pages import changes
from jobs.pages.websockets import socket_path
from portal.accounts.authentication import identify_for_app
from portal.accounts.models import AuditEvent
from portal.server.handshakes import refusal_for
from tests.support.portals.in_process import words


@pytest.fixture(autouse=True)
def terms(centre):
    centre('terms = "terms.md"', terms_md="Mine **no** coins. <script>")


def press(client, page, button="action"):
    address = html.unescape(re.search(rf' {button}="(/terms/.*?)"', page.text)[1])
    version = re.search(r'name="version" value="(\w+)"', page.text)[1]
    return client.post(address, {"version": version}, follow=True)


def accepted():
    return list(Acceptance.objects.order_by("pk").values_list("version__text", flat=True))


def test_session_does_nothing_until_it_accepts_and_then_goes_on(jobdeck):
    refused = jobdeck.htmx.post("/tokens/new/", {"name": "early", "days": 7})
    assert (refused.status_code, refused["Terms-Address"]) == (401, "/terms/")
    assert jobdeck.browser.post("/tokens/new/", {"name": "early", "days": 7}).url == "/terms/"
    form = jobdeck.browser.post("/tokens/new/", headers={"Sec-Fetch-Mode": "navigate"})
    assert form.status_code == 204
    assert jobdeck.user.api_tokens.count() == 1
    assert jobdeck.browser.get("/api/v1/jobs").status_code == 401
    assert jobdeck.call("GET", "jobs")["count"] == 0

    page = jobdeck.browser.get("/history/?q=a%26b&scope=all", follow=True)
    assert "<strong>no</strong> coins. &lt;script&gt;" in page.text
    assert press(jobdeck.browser, page).redirect_chain == [("/history/?q=a%26b&scope=all", 302)]
    press(jobdeck.browser, page)
    assert len(accepted()) == 1
    assert jobdeck.htmx.get("/jobs/").status_code == 200
    assert "You accepted these terms" in jobdeck.read("/terms/?next=//example.org/")


def test_changed_terms_ask_again_and_an_old_tab_accepts_only_its_own(jobdeck, centre):
    old_tab = jobdeck.browser.get("/jobs/", follow=True)
    centre(terms_md="Mine nothing.\nAt all.")
    page = press(jobdeck.browser, old_tab)
    assert "changed while this page was open" in words(page)
    assert accepted() == ["Mine **no** coins. <script>"]
    assert jobdeck.htmx.get("/jobs/").status_code == 401

    assert press(jobdeck.browser, page).redirect_chain == [("/jobs/", 302)]
    centre(terms_md="\ufeffMine nothing.\r\nAt all.\r\n")
    assert jobdeck.htmx.get("/jobs/").status_code == 200
    centre(terms_md="")
    assert "terms.md is empty" in jobdeck.read("/jobs/")


def test_sockets_wait_for_the_terms_and_close_when_they_change(jobdeck, web_server, centre):
    path, as_page = socket_path("changes"), web_server.as_page(jobdeck)
    with pytest.raises(InvalidStatus, match="401"):
        web_server.socket(path, as_page)
    assert web_server.socket(path, web_server.as_script(jobdeck)).recv(30) == "[]"

    press(jobdeck.browser, jobdeck.browser.get("/terms/"))
    socket = web_server.socket(path, as_page)
    assert socket.recv(30) == "[]"
    centre(terms_md="Other terms")
    changes.announce_now(changes.SIGN_IN, user=jobdeck.user.pk)  # This brings the check forward.
    with pytest.raises(ConnectionClosed, match="4401"):
        list(iter(lambda: socket.recv(30), None))


def test_each_user_of_a_site_accepts_or_declines_and_is_audited(jobdeck_site):
    ada, ben, admin = map(jobdeck_site.member, ("ada", "ben", "cy"))
    adas_tab = ada.browser.get("/terms/")
    assert press(ben.browser, adas_tab).status_code == 412
    press(ada.browser, adas_tab)
    assert ben.htmx.get("/jobs/").status_code == 401

    declined = press(ben.browser, ben.browser.get("/terms/"), "formaction")
    assert declined.redirect_chain[-1] == ("/sign-in/", 302)
    assert ben.browser.get("/terms/").url.startswith("/sign-in/")

    version = Acceptance.objects.get().version_id
    assert list(AuditEvent.objects.order_by("pk").values_list("user", "action", "detail"))[-3:] == [
        ("ada", "Accept terms", f"Version {version}"),
        ("ben", "Decline terms", f"Version {version}"),
        ("ben", "Sign out", ""),
    ]
    press(admin.browser, admin.browser.get("/terms/"))
    assert re.search(rf"ada \S+ \S+ UTC {version} current", admin.read("/terms/accepted/?q=ad"))
    assert "Mine no coins." in admin.read(f"/terms/accepted/?version={version}")
    assert ada.browser.get("/terms/accepted/").status_code == 403


def test_apps_refuse_a_session_until_it_accepts(jobdeck, rf):
    def identify(**headers):
        return identify_for_app(rf.get("/", headers=headers), jobdeck.browser.session.session_key)

    with pytest.raises(NotAccepted) as refused:
        identify()
    assert refusal_for(refused.value).status == 401  # which leads a browser to the portal
    assert identify(Authorization=jobdeck.api.defaults["HTTP_AUTHORIZATION"]) == jobdeck.user
    press(jobdeck.browser, jobdeck.browser.get("/terms/"))
    assert identify() == jobdeck.user
