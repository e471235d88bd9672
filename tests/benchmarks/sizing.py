"""What a site's processes need when idle, and what each tab, active user and app adds.

Run: pytest -s tests/benchmarks/sizing.py
"""

import ctypes
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from websockets.sync.client import connect

from scheduler.model.commands import Command
from scheduler.transports.ssh import SshTransport
from tests.support.portals.deployments import running_deployment
from tests.support.portals.work_in_progress import App, WorkInProgress
from tests.support.waiting import wait_for

TABS = 400
LOGINS = 100
JOBS = 30
ENTRIES = 20_000
IDLE_SECONDS = 20
PAGES = ["/jobs/", "/active/", "/history/", "/clusters/", "/files/", "/apps/", "/terminal/"]


@pytest.fixture(scope="module")
def deployment(request):
    with running_deployment("site", request) as running:
        yield running


def megabytes(processes):
    """The proportional set size, in which a page that several processes share counts once."""
    return sum(each.memory_full_info().pss for each in processes) / 1e6


def cpu_seconds(processes):
    return sum(sum(each.cpu_times()[:4]) for each in processes)


def idle_percent(processes):
    before = cpu_seconds(processes)
    time.sleep(IDLE_SECONDS)
    return 100 * (cpu_seconds(processes) - before) / IDLE_SECONDS


def with_children(server):
    return [parent := psutil.Process(server.pid), *parent.children()]


def show(name, value, unit):
    print(f"\n  {name:60}{value:8.3g} {unit}", end="")


def test_processes_after_some_use(deployment):
    site, api = deployment.site, deployment.api
    with WorkInProgress(deployment) as work:
        work.begin()
        work.finish()
    for page in PAGES * 10:
        assert deployment.browser.get(page, follow_redirects=True).is_success
    [(size,)] = deployment.sql("SELECT pg_database_size(current_database())")
    before = cpu_seconds(site.system_processes())
    jobs = [deployment.new_job("true") for _ in range(JOBS)]
    for job in jobs:
        deployment.submit(job)
    wait_for(lambda: deployment.show(jobs[-1])["state"] == "completed", 300)
    spent = cpu_seconds(site.system_processes()) - before
    assert api.call("GET", "jobs")["count"] == JOBS
    [(grown,)] = deployment.sql("SELECT pg_database_size(current_database())")
    show("A job from My Jobs, from its creation to its end", spent / JOBS, "s of CPU")
    show("  in the database", (grown - size) / JOBS / 1000, "kB")

    manager, *webs = with_children(site.web)
    # Each is counted whole, as on a machine of its own.
    named = {"A web process": webs[0], "Its manager": manager}
    named |= {"A worker": with_children(site.workers[0])[0], "Beat": with_children(site.beat)[0]}
    for name, process in named.items():
        show(name, process.memory_info().rss / 1e6, "MB")
    show("All of them, idle", idle_percent(site.system_processes()), "% of a core")


def test_open_tabs(deployment):
    site, webs = deployment.site, with_children(deployment.site.web)
    headers = {"Authorization": deployment.api.headers["Authorization"]}
    headers |= {"X-Forwarded-Proto": "https", "X-Forwarded-For": "127.0.0.1"}
    before, busy_before = megabytes(webs), idle_percent(webs)
    with ExitStack() as tabs:
        for _ in range(TABS):
            tab = connect(
                f"ws://127.0.0.1:{site.web_port}/changes/",
                additional_headers=headers,
                source_address=(site.env["JOBDECK_TRUSTED_PROXIES"], 0),
                proxy=None,
            )
            tabs.enter_context(tab).recv(60)
        busy = idle_percent(webs) - busy_before
        show("An open tab's WebSocket", (megabytes(webs) - before) / TABS, "MB")
        show("  a thousand of them", busy * 1000 / TABS, "% of a core")


def test_logins(deployment):
    """The portal's own transport, in this process, since there are only a few Unix users."""
    sshd, here = deployment.sshd, [psutil.Process()]

    def log_in(stack):
        transport = SshTransport(sshd.certificate_login("ben"))
        stack.callback(transport.close)
        assert transport.run(Command(("true",))).exit_code == 0

    def on_login_node():
        return [each for each in sshd.connection_processes() if "ben" in " ".join(each.cmdline())]

    with ExitStack() as transports:
        log_in(transports)
        # Memory that this process has freed would otherwise be used again, and not be counted.
        ctypes.CDLL(None).malloc_trim(0)
        before = here[0].memory_info().rss, time.process_time(), here[0].num_threads()
        busy_before = idle_percent(here)
        for _ in range(LOGINS):
            log_in(transports)
        show(
            "A user's SSH connection", (here[0].memory_info().rss - before[0]) / LOGINS / 1e6, "MB"
        )
        show("  to open it", (time.process_time() - before[1]) / LOGINS * 1000, "ms of CPU")
        show("  its threads", (here[0].num_threads() - before[2]) / LOGINS, "")
        busy = idle_percent(here) - busy_before
        show("  a thousand of them, idle", busy * 1000 / LOGINS, "% of a core")
        show("  on the login node", megabytes(on_login_node()) / (LOGINS + 1), "MB")
        show("  to accept it", cpu_seconds(on_login_node()) / (LOGINS + 1) * 1000, "ms of CPU")


def test_relay(deployment):
    with WorkInProgress(deployment, [App]) as work:
        work.begin()
        sessions = deployment.sshd.connection_processes()
        started = {child for each in sessions for child in each.children(recursive=True)}
        relays = [each for each in started if each.name() == "jobdeck-term"]
        show("A relay on the login node", megabytes(relays) / len(relays), "MB")


def test_history(deployment):
    size = "SELECT pg_total_relation_size('active_queueentry')"
    [(before,)] = deployment.sql(size)
    filling = Path(__file__).with_name("queue").joinpath("filling.py").read_text()
    script = f"USER, JOBS, ENTRIES = 'ada', 0, {ENTRIES}\n{filling}"
    filled = deployment.site.command("manage", "shell", "-c", script)
    assert filled.returncode == 0, filled.stderr
    [(after,)] = deployment.sql(size)
    show("A job in History, with its indexes", (after - before) / ENTRIES / 1000, "kB")
