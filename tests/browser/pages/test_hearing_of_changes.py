"""Pages show a change as soon as they hear of it. Their clocks stand still, so no timer helps."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser.chromium import hidden
from tests.support.portals.personal import LOCAL_CONFIG
from tests.support.waiting import wait_for

WATCH = """
window.asked = window.heard = 0;
document.addEventListener("htmx:beforeSend", ({ target }) => {
    window.asked += target.matches("[data-topics]");
});
document.addEventListener("changed", () => (window.heard += 1));
"""
STOP_THE_CLOCK = "() => { const now = performance.now(); performance.now = () => now }"


@pytest.fixture(scope="module")
def portal_options():
    return {"config": LOCAL_CONFIG + "poll_seconds = 1\n"}


@pytest.fixture
def tab(visit):
    page = visit("tokens/")
    page.add_init_script(WATCH)
    return page


def stop_the_clock(tab):
    tab.evaluate(STOP_THE_CLOCK)
    tab.wait_for_function("() => !document.querySelector('.htmx-request')")


def test_new_job_and_new_output_appear_over_one_socket(tab, portal):
    sockets = []
    tab.on("websocket", lambda socket: sockets.append(socket))
    tab.goto(f"{portal.address}/jobs/")
    tab.wait_for_function("() => heard")
    stop_the_clock(tab)
    running = portal.api.new_job("echo started; sleep 900", name="heard of")
    expect(tab.get_by_role("link", name="heard of")).to_be_visible()

    portal.api.call("POST", f"jobs/{running['id']}/submit")
    running = portal.api.wait_for_state(running, "running")
    wait_for(lambda: "started" in portal.api.output(running))
    tab.goto(f"{portal.address}/jobs/{running['id']}/output/")
    expect(tab.locator(".log")).to_contain_text("started")
    tab.wait_for_selector(".log [data-live='3']", state="attached")  # The server now watches it.
    stop_the_clock(tab)
    with Path(running["directory"], f"slurm-{running['scheduler_id']}.out").open("a") as log:
        log.write("one more line\n")
    expect(tab.locator(".log")).to_contain_text("one more line")
    assert len(sockets) == 2  # There is one for each page.
    portal.api.call("POST", f"jobs/{running['id']}/stop")


class ScriptedServer:
    """It stands in for the portal's end of a tab's sockets, and moves the tab's clock."""

    def __init__(self, tab, address, *, refuses=False):
        self.tab, self.sockets, self._refuses = tab, [], refuses
        self._to_refuse = []  # Playwright hangs if a socket is closed within its own handler.
        tab.route_web_socket("**/changes/*", self._connect)
        tab.add_init_script("window.now = 0; performance.now = () => now")
        tab.goto(address)

    def _connect(self, socket):
        self.sockets.append(socket)
        self._to_refuse.append(socket) if self._refuses else socket.send("[]")

    def announce(self, *topics):
        heard = self.tab.evaluate("heard")
        self.sockets[-1].send(json.dumps(topics))
        self.tab.wait_for_function("(before) => heard > before", arg=heard)

    def asked_after(self, seconds=0):
        """Lets time pass and requests end, and returns how many the tab has made in all."""
        while self._to_refuse:
            self._to_refuse.pop().close()
        self.tab.evaluate("(seconds) => { now += 1000 * seconds }", seconds)
        self.tab.evaluate("document.dispatchEvent(new CustomEvent('changed', { detail: [] }))")
        self.tab.wait_for_function("() => !document.querySelector('.htmx-request')")
        return self.tab.evaluate("asked")


def test_notices_do_not_make_a_region_ask_more_often_than_its_timer(tab, portal):
    server = ScriptedServer(tab, f"{portal.address}/jobs/")
    tab.wait_for_function("() => heard")
    server.announce("queue")
    assert server.asked_after() == 0

    held = []
    tab.route(f"{portal.address}/jobs/", lambda route: held.append(route), times=1)
    for _ in range(3):
        server.announce("jobs")
    wait_for(lambda: tab.evaluate("asked") == 1 and held)
    held[0].continue_()
    tab.wait_for_function("() => asked === 2")  # One more follows notices that came meanwhile.

    for _ in range(10):
        server.announce("jobs")
        asked = server.asked_after(1)
    assert asked in (2 + 10 // 2 - 1, 2 + 10 // 2)


def test_list_asks_less_often_while_the_server_says_so(tab, portal):
    server = ScriptedServer(tab, f"{portal.address}/active/")
    tab.wait_for_function("() => heard")
    for seconds, asked in ((5, [0, 0, 1]), (0, [2, 3, 4])):
        server.sockets[-1].send(json.dumps({"queue_seconds": seconds}))
        server.announce("other")
        assert [server.asked_after(2) for _ in range(3)] == asked


def test_notice_does_not_replace_a_button_that_awaits_its_answer(tab, portal):
    job = portal.api.new_job()
    server = ScriptedServer(tab, f"{portal.address}/jobs/{job['id']}/runs/")
    tab.wait_for_function("() => heard")
    held = []
    tab.route("**/jobs/*/**", lambda route: held.append(route), times=1)
    tab.get_by_role("button", name="Tell me when it ends").click()
    wait_for(lambda: tab.evaluate("true") and held)
    answer = held[0].fetch()

    server.announce("jobs")
    tab.wait_for_function("() => document.querySelectorAll('.htmx-request').length === 1")
    held[0].fulfill(response=answer)

    expect(tab.locator("#toasts")).to_contain_text("You will be told")


def test_hidden_tab_hangs_up_and_catches_up(tab, portal):
    server = ScriptedServer(tab, f"{portal.address}/jobs/")
    tab.wait_for_function("() => heard")
    with hidden(tab):
        assert server.asked_after(60) == 0

    assert server.asked_after() == 1
    wait_for(lambda: tab.evaluate("true") and len(server.sockets) == 2)


def test_refused_socket_is_tried_ever_more_rarely_and_timers_go_on(tab, portal):
    logged = []
    tab.on("console", lambda message: logged.append(message.text))
    server = ScriptedServer(tab, f"{portal.address}/jobs/", refuses=True)
    server.asked_after()
    portal.api.new_job(name="by the timer")
    for _ in range(10):
        server.asked_after(3)

    expect(tab.get_by_role("link", name="by the timer")).to_be_visible()
    assert 2 <= len(server.sockets) <= 5
    expect(tab.locator("#connection")).to_be_empty()
    assert not logged
