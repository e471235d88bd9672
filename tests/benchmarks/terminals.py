"""How quick terminals are, and what they cost the portal and the login node.

Run as root: pytest -s tests/benchmarks/terminals.py

Everything runs on this machine, through real sshd. The site is behind nginx with TLS.
"""

import os
import pty
import statistics
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import psutil
import pytest
from websockets.sync.client import connect

from tests.support.browser.terminal_page import TerminalPage
from tests.support.pages.terminal_client import TerminalClient
from tests.support.portals.personal import Api
from tests.support.portals.site import Site, site_cluster
from tests.support.servers.sshd import PASSWORDS, Sshd, make_key
from tests.support.waiting import wait_for

KEYS = 300
OPENINGS = 20
MANY = 200
PAGES = 100
MB = 10**6
PROMPT = r"\$ "
# This notes the longest time between two frames, and when the text has first been drawn.
WATCH_FRAMES = """(text) => {
    let last = performance.now();
    Object.assign(window, { longestFrame: 0, shownAt: null });
    addEventListener("keydown", () => (window.pressedAt = performance.now()), true);
    const look = () => {
        window.longestFrame = Math.max(longestFrame, performance.now() - last);
        last = performance.now();
        if (document.querySelector(".xterm-rows").textContent.includes(text)) window.shownAt = last;
        else requestAnimationFrame(look);
    };
    look();
}"""


@dataclass
class Setting:
    api: Api
    address: str
    process: psutil.Process
    sign_in: object
    tls: object = None

    def open(self, sockets):
        terminal = self.api.call("POST", "terminals", json={"cluster": "oakley"})
        address = urlsplit(self.address)
        socket = connect(
            f"{address.scheme.replace('http', 'ws')}://{address.netloc}{terminal['socket']}",
            additional_headers={"Authorization": self.api.headers["Authorization"]},
            ssl=self.tls,
            proxy=None,
        )
        client = TerminalClient(sockets.enter_context(socket))
        client.expect(PROMPT)
        return client

    def memory(self):
        """The proportional set size of the web server's processes."""
        return sum(map(proportional_size, [self.process, *self.process.children()]))

    def close_terminals(self):
        for terminal in self.api.call("GET", "terminals", params={"limit": 1000})["items"]:
            self.api.call("DELETE", f"terminals/{terminal['id']}")
        wait_for(lambda: not any(map(has_children, relays_and_hosts())))


def proportional_size(process):
    with suppress(psutil.NoSuchProcess):
        return process.memory_full_info().pss
    return 0


def relays_and_hosts():
    return [each for each in psutil.process_iter(["name"]) if each.info["name"] == "jobdeck-term"]


def has_children(process):
    with suppress(psutil.NoSuchProcess):
        return process.children()
    return False


def percentile_95(durations):
    return statistics.quantiles(durations, n=20)[-1]


def durations_of(step, count, pause=0.0):
    found = []
    for _ in range(count):
        time.sleep(pause)
        started = time.perf_counter()
        step()
        found.append(time.perf_counter() - started)
    return found


@pytest.fixture(params=["personal", "site"])
def setting(request, slurm, postgres, tmp_path_factory):
    limit = f"max_terminals = {MANY}\n"
    with ExitStack() as running:
        if request.param == "personal":
            machine = request.getfixturevalue("client_machine")
            machine.login_node("login")
            portal = machine.serve(
                config=f'{slurm.config("oakley", "Oakley", poll_seconds=10)}host = "login"\n{limit}'
            )
            process = psutil.Process(portal.process.pid)
            found = Setting(
                portal.api, portal.address, process, lambda page: page.goto(portal.link)
            )
        else:
            site = Site(
                tmp_path_factory.mktemp("site"),
                slurm,
                postgres,
                clusters=lambda sshd: site_cluster(sshd, slurm, extra=limit),
                asks="password",
                workers=1,
            )
            running.enter_context(site).start()
            process = psutil.Process(site.web.pid)
            found = Setting(
                site.api("ada"), site.address, process, sign_in_to(site), site.nginx.trust
            )
        yield found
        found.close_terminals()


def sign_in_to(site):
    def sign_in(page):
        page.goto(site.address)
        page.get_by_label("User name").fill("ada")
        page.get_by_label("Password").fill(PASSWORDS["ada"])
        with page.expect_navigation():
            page.get_by_role("button", name="Sign in").click()

    return sign_in


def echoes_of_plain_ssh(directory):
    with Sshd(authorized_keys=[make_key(directory / "key")]) as sshd:
        ours, theirs = pty.openpty()
        options = ["-F", os.devnull, "-i", directory / "key", "-p", str(sshd.port)]
        options.append(f"-oUserKnownHostsFile={sshd.known_hosts}")
        command = ["env", "TERM=xterm-256color", "ssh", "-tt", *options, f"ada@{sshd.host}"]
        with subprocess.Popen(command, stdin=theirs, stdout=theirs) as ssh:
            while b"$ " not in os.read(ours, 1000):
                pass
            durations = durations_of(lambda: os.write(ours, b"x") and os.read(ours, 99), KEYS, 0.02)
            ssh.kill()
    return durations


def test_key_echoes_within_10_ms_of_plain_ssh(setting, tmp_path):
    with ExitStack() as sockets:
        socket = setting.open(sockets).socket
        ours = durations_of(lambda: socket.send(b"x") or socket.recv(5), KEYS, 0.02)
    plain = echoes_of_plain_ssh(tmp_path)

    for title, durations in (("Jobdeck", ours), ("ssh", plain)):
        median, worst = 1000 * statistics.median(durations), 1000 * percentile_95(durations)
        print(f"\nEcho by {title}: median {median:.1f} ms, 95th percentile {worst:.1f} ms")
    assert percentile_95(ours) - percentile_95(plain) < 0.010


def test_terminal_opens_within_a_second(setting, open_page):
    setting.api.new_job(cluster="oakley")  # This makes the SSH connection, but no relay.
    with ExitStack() as sockets:
        first, *later = durations_of(lambda: setting.open(sockets), OPENINGS)
    page = open_page("about:blank", ignore_https_errors=True)
    setting.sign_in(page)

    def open_in_browser():
        page.get_by_role("link", name="Terminal", exact=True).click()
        page.wait_for_function(
            "() => document.querySelector('.xterm-rows')?.textContent.includes('$')"
        )

    from_clicks = []
    for _ in range(5):
        setting.close_terminals()
        page.goto(f"{setting.address}/jobs/")
        from_clicks += durations_of(open_in_browser, 1)

    print(f"\nTo the prompt by the API: first {first:.2f} s, then at most {max(later):.2f} s")
    median, longest = statistics.median(from_clicks), max(from_clicks)
    print(f"From a click on Terminal: median {median:.2f} s, max {longest:.2f} s")
    assert max(first, *later, median) < 1


def test_200_terminals_add_under_200_mb_and_slow_no_page(setting, open_page):
    page = open_page("about:blank", ignore_https_errors=True)
    setting.sign_in(page)
    page.goto("about:blank")
    cookies = {each["name"]: each["value"] for each in page.context.cookies()}
    headers = {"Cookie": "; ".join(map("=".join, cookies.items()))}

    def load_page():
        assert setting.api.get(f"{setting.address}/active/", headers=headers).status_code == 200

    durations_of(load_page, 20)
    before, memory = durations_of(load_page, PAGES, 0.1), setting.memory()
    with ExitStack() as sockets:
        for _ in range(MANY):
            setting.open(sockets)
        beside = durations_of(load_page, PAGES, 0.1)
        added = (setting.memory() - memory) / MB
        on_node = sum(map(proportional_size, relays_and_hosts())) / MB

    print(f"\n{MANY} terminals add {added:.0f} MB to the portal")
    print(f"Their relay and pty hosts take {on_node:.0f} MB on the login node, without the shells")
    for title, durations in (("without", before), ("with", beside)):
        median, worst = 1000 * statistics.median(durations), 1000 * percentile_95(durations)
        print(f"Active Jobs {title} them: median {median:.0f} ms, 95th percentile {worst:.0f} ms")
    assert added < 200
    assert statistics.median(beside) < 1.5 * statistics.median(before)


@pytest.mark.parametrize("flood", ["yes", "base64 /dev/urandom | head -c 1G"])
def test_flood_grows_nothing_and_ctrl_c_stops_it_within_a_second(flood, setting, open_page):
    page = open_page("about:blank", ignore_https_errors=True)
    setting.sign_in(page)
    page.goto(f"{setting.address}/terminal/")
    terminal = TerminalPage(page).wait_for()

    terminal.ask("ready")
    memory = setting.memory()

    terminal.run(f"PS1='stopped at $?> '; {flood}")
    page.evaluate(WATCH_FRAMES, "stopped at 130")
    time.sleep(15)
    added = (setting.memory() - memory) / MB
    page.keyboard.press("Control+c")
    page.wait_for_function("() => window.shownAt")

    stop, frame = page.evaluate("[(shownAt - pressedAt) / 1000, longestFrame / 1000]")
    print(f"\n15 s of {flood} add {added:.0f} MB to the portal. The longest frame is {frame:.2f} s")
    print(f"The prompt is back {stop:.2f} s after Ctrl-C")
    assert (added < 20, frame < 1, stop < 1) == (True, True, True)


def test_gigabyte_is_shown_to_its_end_and_grows_nothing(setting, open_page):
    page = open_page("about:blank", ignore_https_errors=True)
    setting.sign_in(page)
    page.goto(f"{setting.address}/terminal/")
    terminal = TerminalPage(page).wait_for()
    terminal.run("base64 /dev/urandom | head -c 1000000000 > large")
    assert terminal.ask("$(stat -c %s large)") == "1000000000"

    before = peak = setting.memory()
    started, answers = time.monotonic(), []
    terminal.run("cat large; echo finished_with_$?; rm large")
    page.evaluate(WATCH_FRAMES, "finished_with_0")
    while not page.evaluate("window.shownAt"):
        answers += durations_of(lambda: page.evaluate("0"), 1, pause=1)
        peak = max(peak, setting.memory())
    seconds, after = time.monotonic() - started, setting.memory()

    frame = page.evaluate("longestFrame / 1000")
    print(f"\ncat of 1 GB takes {seconds:.0f} s. The longest frame is {frame:.2f} s")
    print(f"The tab answers a script within {max(answers):.2f} s")
    print(f"The portal has {before / MB:.0f} MB, at most {peak / MB:.0f}, then {after / MB:.0f}")
    assert ((peak - before) / MB < 20, frame < 1) == (True, True)
