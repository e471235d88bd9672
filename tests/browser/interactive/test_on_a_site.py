"""Apps on a whole site, behind nginx with TLS: first with a wildcard, then with one host name."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.apps import echo_app
from tests.support.apps.notebooks import Kernel, Notebook
from tests.support.apps.sessions import Session
from tests.support.servers.sshd import PASSWORDS
from tests.support.session.requirements import need_tool
from tests.support.waiting import is_listening, wait_for

PLANT_COOKIE = """name => {
    document.cookie = `${name}=planted; Domain=apps.localhost; Path=/; Secure`;
    return document.cookie;
}"""


@pytest.fixture(scope="module")
def site(start_site, tmp_path_factory):
    templates = tmp_path_factory.mktemp("templates")
    echo_app.install(templates)
    env = {"JOBDECK_TEMPLATES_DIR": str(templates)}
    options = {"asks": "password", "prefix": "/jobdeck", "workers": 1, "env": env}
    return start_site(apps_host="*.apps.localhost", **options)


def sign_in_at(address, name, open_page):
    page = open_page(address, ignore_https_errors=True)
    page.get_by_label("User name").fill(name)
    page.get_by_label("Password").fill(PASSWORDS[name])
    page.get_by_role("button", name="Sign in").click()
    return page


def restart_web(site, apps_url):
    site.web.crash()
    site.env["JOBDECK_APPS_URL"] = apps_url
    site.web.launch().wait_until_ready()
    wait_for(lambda: is_listening(site.web_port))


def test_notebook_is_its_owners_alone_and_outlasts_the_web_server(site, open_page):
    api = site.api("ada")
    session = Session.launch(api, "jupyter", environment=need_tool("apps")).ready()
    assert urlsplit(session.url).hostname.endswith(".apps.localhost")

    # Its address leads through the portal's sign-in and back.
    notebook = Notebook(sign_in_at(session.url, "ada", open_page))

    asked = "import os; kept = 42; print(os.environ['USER'], os.environ['SLURM_JOB_ID'])"
    assert notebook.run(asked) == f"ada {session.job['scheduler_id']}"
    with notebook.reconnecting():
        restart_web(site, site.env["JOBDECK_APPS_URL"])
    assert notebook.run("kept") == "42"

    names = [each["name"] for each in notebook.page.context.cookies(site.address)]
    assert len(names) == 3
    assert "planted" in notebook.page.evaluate(PLANT_COOKIE, "any")
    for name in names:
        assert name not in notebook.page.evaluate(PLANT_COOKIE, name)

    bens_page = sign_in_at(session.url, "ben", open_page)
    expect(bens_page.locator("main")).to_contain_text("You have no such session.")
    with session.client(site.api("cy")) as as_admin:
        assert as_admin.get("api/status").status_code == 404
    assert site.api("cy").get(f"app-sessions/{session.id}").status_code == 404
    session.stop()


def test_one_host_name_serves_each_session_below_a_path(site, open_page):
    port = urlsplit(site.address).port
    restart_web(site, f"https://apps.localhost:{port}")
    api = site.api("ada")
    jupyter = Session.launch(api, "jupyter", environment=need_tool("apps"))
    echo = Session.launch(api, "echo").ready()
    base = urlsplit(echo.url).path

    with echo.client() as app:
        assert app.get("a/b").json()["path"] == "/a/b"
        answer = app.get("headers", params={"location": "/next", "set-cookie": "a=1; Path=/"})
        assert answer.headers["location"] == f"{base}next"
        assert answer.headers["set-cookie"] == f"a=1; Path={base}"
        with app.stream("GET", "events") as events:
            app.get("event?unbuffered")
            assert next(events.iter_lines()) == "unbuffered"

    page = sign_in_at(echo.url, "ada", open_page)
    expect(page.locator("body")).to_contain_text('"path": "/"')
    seen = page.evaluate("fetch('/from/the/root').then((answer) => answer.json())")
    assert seen["path"] == "/from/the/root"
    assert "cookie" not in seen["headers"]
    with Kernel(jupyter.ready()) as kernel:
        assert kernel.run("print(6 * 7)") == "42"
    jupyter.stop()
    echo.stop()
