"""A site under a path prefix, signed in to by password and code."""

import hashlib
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import psutil
import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.portal.api.test_api_example import run_example
from tests.support.browser import tabs
from tests.support.browser.page_checks import PageChecker
from tests.support.servers.sshd import PASSWORDS
from tests.support.session.requirements import need_built_manual
from tests.support.waiting import wait_for

HOLD = "until [ -e released ]; do sleep 0.1; done"


@pytest.fixture(scope="module")
def site(start_site):
    return start_site(prefix="/portal/jobdeck", asks="password+code", from_nothing=True)


def fill_in(site, page, name):
    page.get_by_label("User name").fill(name)
    page.get_by_label("Password").fill(PASSWORDS[name])
    page.get_by_label("One-time code").fill(site.sshd.next_code(name))
    page.get_by_role("button", name="Sign in").click()


@pytest.fixture
def way(site):
    return tabs.Way(site.address, partial(fill_in, site))


@pytest.fixture
def sign_in(site, open_page):
    def signed_in_page(name, route="/"):
        page = open_page(site.address + route, ignore_https_errors=True)
        fill_in(site, page, name)
        expect(page.get_by_role("banner")).to_contain_text(name)
        return page

    return signed_in_page


def test_old_tabs_work_and_sign_out(way, blank_tab):
    tabs.check_old_tabs_work_and_sign_out(way, blank_tab)


def test_tab_stops_when_another_user_signs_in(way, blank_tab):
    tabs.check_tab_stops_for_another_user(way, blank_tab, "ben")


def test_older_sign_in_pages_work(way, blank_tab):
    same, other, mistyped = (way.open(blank_tab, "/tokens/") for _ in range(3))
    mistyped.get_by_label("User name").fill("nosuch")
    mistyped.get_by_label("Password").fill("wrong")
    mistyped.get_by_role("button", name="Sign in").click()
    expect(mistyped.locator("main [role=alert]")).to_contain_text("is wrong")
    mistyped.wait_for_load_state()
    assert mistyped.reload().request.method == "GET"

    way.signed_in_tab(blank_tab, "/jobs/")
    same.get_by_role("button", name="Sign in").evaluate("(button) => button.form.submit()")
    expect(same).to_have_url(f"{way.address}/tokens/")
    way.sign_in(other, "ben")
    expect(other).to_have_url(f"{way.address}/tokens/")
    expect(other.get_by_role("banner")).to_contain_text("ben")
    assert any("jobdeck-browser" in each["name"] for each in blank_tab.context.cookies())


def test_three_people_at_once_each_run_a_job_as_themselves(site, sign_in):
    pages = {name: sign_in(name, "/jobs/new/") for name in ("ada", "ben", "cy")}
    missing = []
    for name, page in pages.items():
        page.on("response", lambda answer: answer.status < 400 or missing.append(answer.url))
        page.get_by_label("Name").fill(f"{name}'s own")
        page.get_by_role("button", name="Create New Job").click()
        page.get_by_role("link", name="Edit Files").click()
        page.locator("#editor.ace_editor").click()
        page.keyboard.press("Control+a")
        page.keyboard.insert_text('#!/bin/bash\necho "I am $(id -un) of $(id -gn)"\n')
        page.keyboard.press("Control+s")
        expect(page.locator("#save-state")).to_have_text("Saved")
    for page in pages.values():
        page.get_by_role("button", name="Submit").click()

    for (name, page), group in zip(pages.items(), ("chem", "chem", "bio"), strict=True):
        expect(page.locator("#pane-output")).to_contain_text(f"I am {name} of {group}")
        expect(page.locator("#job-state")).to_contain_text("Completed")
        [script] = site.sshd.home(name).glob("jobdeck/*-own-*/job.sh")
        assert script.owner() == name
        assert f"ID jobdeck:{name} " in site.sshd.log
        page.get_by_role("link", name="My Jobs").click()
        expect(page.get_by_role("link", name="'s own")).to_have_text([f"{name}'s own"])
    assert not missing

    admin = pages["cy"]
    admin.get_by_role("banner").get_by_text("cy").click()
    admin.get_by_role("link", name="Audit log").click()
    admin.get_by_label("Search").fill("ben submit")
    expect(admin.locator("#events tbody tr")).to_have_count(1)
    expect(admin.locator("#events tbody")).to_contain_text("“ben's own” on oakley")
    expect(admin.locator("#events tbody")).to_contain_text("127.0.0.1")  # not the proxy's

    refused = PageChecker(pages["ben"])
    refused.visit(f"{site.address}/audit/", "text=Not allowed")
    assert not refused.faults, "\n".join(refused.faults)
    inspector = PageChecker(admin)
    inspector.inspect("#events table")
    admin.goto("about:blank")  # or a refresh could come without the cookies
    admin.context.clear_cookies()
    inspector.visit(f"{site.address}/", ".sign-in")
    assert not inspector.faults, "\n".join(inspector.faults)


def test_token_is_made_used_and_revoked_on_its_page(site, sign_in):
    page = sign_in("ada", "/tokens/")
    page.get_by_role("button", name="New token").click()
    page.get_by_label("Name").fill("nightly <sweep>")
    page.get_by_role("button", name="Make token").click()
    secret = page.locator("#secret").input_value()
    expect(page.get_by_role("dialog")).to_contain_text(f"{site.address}/api/v1/jobs")
    client = site.client(headers={"Authorization": f"Bearer {secret}"})
    assert client.get("api/v1/clusters").json()["items"][0]["id"] == "oakley"

    page.get_by_role("button", name="Done").click()
    page.get_by_role("button", name="Revoke nightly <sweep>").click()
    page.get_by_role("button", name="Revoke token").click()
    expect(page.get_by_text("no longer works")).to_be_visible()
    assert client.get("api/v1/clusters").status_code == 401


def test_change_by_a_worker_reaches_a_websocket_through_redis_and_nginx(site):
    ada = site.api("ada")
    job = ada.new_job("true")
    address = f"{site.address.replace('https', 'wss')}/changes/"
    token = {"Authorization": ada.headers["Authorization"]}
    with connect(address, ssl=site.nginx.trust, additional_headers=token, proxy=None) as socket:
        assert socket.recv(60) == "[]"
        ada.run(job)
        while "queue" not in socket.recv(60):  # Only a poll announces this.
            pass


@pytest.mark.long
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_web_replaces_dead_processes_and_stops_with_a_socket_open(site, how):
    ada, manager = site.api("ada"), psutil.Process(site.web.pid)
    dead = wait_for(lambda: len(manager.children()) == 2 and set(manager.children()))
    for process in dead:
        process.kill()
    wait_for(lambda: len(set(manager.children()) - dead) == 2)

    address = f"{site.address.replace('https', 'wss')}/changes/"
    token = {"Authorization": ada.headers["Authorization"]}
    try:
        with connect(address, ssl=site.nginx.trust, additional_headers=token, proxy=None) as socket:
            socket.recv(60)
            assert site.web.stop(how) == 0
            with pytest.raises(ConnectionClosed) as closed:
                socket.recv(60)
        assert how == signal.SIGINT or closed.value.rcvd.code == 1012
        assert "Traceback" not in site.web.log_since_launch
    finally:
        site.web.stop(signal.SIGKILL)
        site.web.start()


def test_cookies_and_headers_are_strict(site, sign_in):
    cookies = sign_in("ben").context.cookies()
    assert {(cookie["secure"], cookie["path"]) for cookie in cookies} == {(True, "/portal/jobdeck")}
    assert [cookie["httpOnly"] for cookie in cookies if "session" in cookie["name"]] == [True]

    client = site.client(cookies={cookie["name"]: cookie["value"] for cookie in cookies})
    page = client.get("jobs/")
    assert page.status_code == 200
    assert "script-src 'self'" in page.headers["Content-Security-Policy"].split("; ")
    assert "max-age" in page.headers["Strict-Transport-Security"]
    assert client.post("tokens/new/", data={"name": "forged", "days": 7}).status_code == 403
    assert client.get("jobs").headers["Location"] == "/portal/jobdeck/jobs/"
    assert "/portal/jobdeck/api/v1/jobs" in client.get("api/v1/openapi.json").json()["paths"]


def test_manual_is_under_the_prefix_and_leads_back_to_the_portal(site, sign_in):
    need_built_manual()
    page = sign_in("ben", "/tokens/")
    page.locator("#help-menu summary").click()
    with page.expect_popup() as opened:
        page.get_by_role("link", name="About this page").click()
    manual = opened.value
    expect(manual).to_have_url(f"{site.address}/help/researchers/how-to/use-the-api/#get-a-token")
    manual.get_by_role("link", name="Back to Jobdeck").click()
    expect(manual).to_have_url(f"{site.address}/")


def test_plain_http_gives_only_health(site):
    with httpx.Client(base_url=f"http://127.0.0.1:{site.web_port}", trust_env=False) as direct:
        assert direct.get("/healthz").json() == {"status": "ok"}
        assert direct.get("/healthz", headers={"Host": "web-1.internal"}).status_code == 200
        assert f"The portal is at {site.address}." in direct.get("/jobs/").text
        pretended = direct.get("/jobs/", headers={"X-Forwarded-Proto": "https"})
    assert pretended.status_code == 400
    assert "127.0.0.1, which is not in JOBDECK_TRUSTED_PROXIES" in pretended.text


@pytest.mark.long
def test_djangos_deployment_check_is_clean(site):
    checked = site.command("manage", "check", "--deploy", "--fail-level", "WARNING")
    assert checked.returncode == 0, checked.stderr


def test_metrics_need_the_token(site):
    assert site.client().get("metrics").status_code == 401
    assert site.client().get("metrics", headers={"Authorization": "Bearer x"}).status_code == 401
    assert 0 < site.metric("jobdeck_poll_duration_seconds") < 600
    assert site.metric("jobdeck_poll_age_seconds") is not None


def test_sshd_restart_in_mid_use_loses_nothing(site):
    ada = site.api("ada")
    running = ada.new_job(f"echo before; {HOLD}; echo after")
    ada.call("POST", f"jobs/{running['id']}/submit")
    ada.wait_for_state(running, "running")
    data = f"jobs/{running['id']}/files/data.bin"
    ada.call("PUT", data, content=b"the old file")
    directory = next(site.sshd.home("ada").glob(f"jobdeck/{running['directory'].split('/')[-1]}"))
    names = set(directory.iterdir())
    failures = site.metric("jobdeck_poll_failures_total")

    def cut_off_midway():
        yield bytes(2**20)
        wait_for(lambda: set(directory.iterdir()) - names - set(directory.glob("slurm-*")))
        site.sshd.stop()
        yield bytes(2**20)

    with pytest.raises((httpx.TransportError, httpx.HTTPStatusError)):
        ada.put(
            data, content=cut_off_midway(), headers={"Content-Length": str(2**21)}
        ).raise_for_status()
    wait_for(lambda: site.metric("jobdeck_poll_failures_total") > failures)
    assert ada.call("GET", "clusters")["items"][0]["reachable"] is False
    (directory / "released").touch()
    assert ada.call("GET", f"jobs/{running['id']}")["state"] == "running"  # as last seen

    site.sshd.start()
    ended = ada.wait_for_state(running, "completed")
    assert len(ended["runs"]) == 1
    wait_for(lambda: ada.output(ended) == "before\nafter\n")
    wait_for(lambda: ada.get(data).content == b"the old file")
    assert [path.name for path in directory.glob(".*")] == [".jobdeck"]


def test_submit_while_redis_is_down_happens_once_when_it_is_back(site):
    ben = site.api("ben")
    job = ben.new_job("echo ran >>count")
    site.redis.stop(signal.SIGKILL)
    assert ben.call("POST", f"jobs/{job['id']}/submit")["state"] == "submitting"
    wait_for(lambda: "Connection refused" in site.beat.log)

    site.redis.start()
    ben.wait_for_state(job, "completed")
    assert "Traceback" not in site.beat.log
    assert ben.get(f"jobs/{job['id']}/files/count").text == "ran\n"


def test_simultaneous_submits_through_several_processes_make_one_run(site):
    cy = site.api("cy")
    job = cy.new_job(f"echo ran >>count; {HOLD}")
    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(lambda _: cy.post(f"jobs/{job['id']}/submit").status_code, range(12))
    assert sorted(answers) == [202] + [409] * 11
    cy.call("PUT", f"jobs/{job['id']}/files/released", content=b"")
    cy.wait_for_state(job, "completed")
    assert cy.get(f"jobs/{job['id']}/files/count").text == "ran\n"


def test_large_file_streams_both_ways(site):
    ada, block = site.api("ada"), hashlib.sha256(b"seed").digest() * 2**15
    route = f"jobs/{ada.new_job()['id']}/files/deep/ 温度 %41?.bin".replace("%", "%25")
    route = route.replace("?", "%3F")
    length = {"Content-Length": str(40 * len(block))}
    ada.call("PUT", route, content=iter([block] * 40), headers=length)
    assert ada.get(route).content == block * 40
    assert list(site.sshd.home("ada").glob("jobdeck/*/deep/ 温度 %41[?].bin"))


def test_one_worker_carries_on_when_the_other_stops(site):
    assert site.workers[0].stop() == 0
    ada = site.api("ada")
    assert ada.run(ada.new_job("true"))["state"] == "completed"
    site.workers[0].start()


def test_example_of_the_api_works_for_a_user_who_has_only_a_token(site, tmp_path):
    token = site.api("ada").headers["Authorization"].removeprefix("Bearer ")
    env = {"PATH": "/usr/bin:/bin", "CURL_CA_BUNDLE": str(site.nginx.certificate)}
    run_example(tmp_path, env | {"PORTAL": site.address, "TOKEN": token})
