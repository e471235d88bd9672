"""A portal that runs for long does not grow, and one that starts prunes what is old."""

import pwd
import sqlite3
import statistics
import time
from collections import deque
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from pathlib import Path
from threading import Event

import psutil
import pytest

from tests.support.portals.deployments import FINAL, MODES, running_deployment
from tests.support.portals.migrated_database import migrated_database
from tests.support.portals.personal import LOCAL_CONFIG, Portal
from tests.support.portals.work_in_progress import WorkInProgress
from tests.support.waiting import wait_for

# A site renews its SSH connections after 15 minutes, and keeps the old ones that carry a relay.
# Both quarters that are compared must come after that.
SECONDS = 30 * 60
SECONDS_PER_JOB = 5
KEPT_JOBS = 6
QUICK_JOBS = 40
QUICK_VISITS = 2
PAGES = ["/jobs/", "/active/", "/history/", "/clusters/"]
# Threads start as they are first needed, so the first half is for warming up.
# From the third quarter's median to the last one's, as a share and as a number:
MAY_GROW = {
    "MB": (0.03, 0),
    "threads": (0, 4),
    "descriptors": (0, 8),
    "SSH connections": (0, 1),
    "remote processes": (0, 4),
}
JOBS_PER_VISIT = 4
LONG_AGO = "'2001-01-01 00:00:00'"


def measure(deployment):
    processes = deployment.processes()
    connections = [each for process in processes for each in process.net_connections("tcp")]
    return {
        "MB": sum(process.memory_info().rss for process in processes) / 1e6,
        "threads": sum(process.num_threads() for process in processes),
        "descriptors": sum(process.num_fds() for process in processes),
        "SSH connections": sum(each.raddr[1:] == (deployment.sshd.port,) for each in connections),
        "remote processes": len(remote_processes(deployment)),
    }


def remote_processes(deployment):
    """All that the portal has started as ada on the login node, also those that have left sshd."""
    uid, found = pwd.getpwnam("ada").pw_uid, []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            variables = process.environ() if process.uids().real == uid else {}
            if variables.get("HOME") == str(deployment.home) and "SLURM_JOB_ID" not in variables:
                found.append(process)
    return found


def visit(deployment):
    """A terminal and an app are opened, used and closed, and files are uploaded and copied."""
    with WorkInProgress(deployment) as work:
        work.begin()
        work.finish()


def soak(deployment, is_over, *, seconds_per_job=SECONDS_PER_JOB, job_seconds=8, visits=True):
    """Jobs are made, run, looked at, now and then stopped, and deleted. Returns the measures.

    `is_over` is given the number of jobs so far.
    """
    began, jobs, measures = time.monotonic(), deque(), []
    while not is_over(len(measures)):
        number = len(measures)
        is_stopped = number % 5 == 0
        job = deployment.new_job(
            "sleep 600" if is_stopped else f"sleep {job_seconds}; exit {number % 2}"
        )
        deployment.submit(job)
        jobs.append(job)
        for page in [PAGES[number % len(PAGES)], f"/jobs/{jobs[0]['id']}/"]:
            assert deployment.browser.get(page).status_code == 200
        if number % 5 == 2:
            deployment.api.call("POST", f"jobs/{jobs[-3]['id']}/stop")
        if len(jobs) > KEPT_JOBS:
            old = jobs.popleft()
            deployment.api.wait_for_state(old, *FINAL)
            deployment.api.call("DELETE", f"jobs/{old['id']}", params={"files": True})
            assert not Path(old["directory"]).exists()
        if visits and number % JOBS_PER_VISIT == 0:
            visit(deployment)
        time.sleep(max(0, began + (number + 1) * seconds_per_job - time.monotonic()))
        measures.append(measure(deployment))
    return measures


def by_quarter(values):
    size = len(values) // 4
    return [statistics.median(values[n * size : (n + 1) * size]) for n in range(4)]


def prune(deployment):
    """Make old all that the scheduler has forgotten, and restart. Returns how many rows went."""
    aging = {
        "active_queueentry": ("ended_at", "NOT is_listed"),
        "active_operation": ("requested_at", "TRUE"),
        "accounts_auditevent": ("at", "TRUE"),
    }

    def old_rows():
        return sum(
            deployment.sql(f"SELECT count(*) FROM {table} WHERE {column} <= {LONG_AGO}")[0][0]
            for table, (column, _) in aging.items()
        )

    with deployment.down(*deployment.own_parts):
        for table, (column, which) in aging.items():
            deployment.sql(f"UPDATE {table} SET {column} = {LONG_AGO} WHERE {which}")
        before = old_rows()
    wait_for(lambda: old_rows() == 0)
    return before


def test_portal_that_never_runs_for_an_hour_prunes_too(tmp_path):
    portal = Portal(tmp_path, config=LOCAL_CONFIG)
    portal.data.mkdir(mode=0o700)
    file = portal.data / "jobdeck.sqlite3"
    file.write_bytes(migrated_database())
    with closing(sqlite3.connect(file, timeout=60, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute(f"INSERT INTO django_session VALUES ('old', '', {LONG_AGO})")
        portal.start()
        try:
            wait_for(lambda: not database.execute("SELECT * FROM django_session").fetchall())
        finally:
            portal.stop()


def test_no_job_or_visit_leaves_a_thread_a_descriptor_or_a_process_behind(request):
    """Pools are still filling, so this finds only a leak with every job, and none of memory."""
    with running_deployment("personal", request) as deployment:
        measures = soak(
            deployment,
            lambda jobs: jobs == QUICK_JOBS,
            seconds_per_job=0,
            job_seconds=0,
            visits=False,
        )
        visit(deployment)
        before = measure(deployment)
        for _ in range(QUICK_VISITS):
            visit(deployment)
        wait_for(lambda: measure(deployment)["remote processes"] <= before["remote processes"])
        wait_for(lambda: measure(deployment)["descriptors"] < before["descriptors"] + QUICK_VISITS)
        assert "Traceback" not in deployment.log, deployment.log
    for name in ("threads", "descriptors", "SSH connections"):
        _, second, _, last = by_quarter([each[name] for each in measures])
        assert (last - second) / (QUICK_JOBS / 2) < 0.75, (name, measures)


@pytest.mark.long
def test_thirty_minutes_of_use_leave_both_modes_as_large_as_they_were(request):
    with (
        running_deployment("personal", request) as personal,
        running_deployment("site", request, webs=2, workers=2, has_twin=True) as site,
    ):
        deployments, grown = dict(zip(MODES, (personal, site), strict=True)), []
        is_over = Event()
        with ThreadPoolExecutor() as pool:
            soaks = {
                mode: pool.submit(soak, deployment, lambda _: is_over.is_set())
                for mode, deployment in deployments.items()
            }
            try:
                wait(soaks.values(), SECONDS, FIRST_EXCEPTION)
            finally:
                is_over.set()
        results = {mode: each.result() for mode, each in soaks.items()}
        for mode, measures in results.items():
            print(
                f"\n{mode}: {len(measures)} jobs,",
                f"{deployments[mode].sshd.connections_made} SSH logins",
            )
            for name, (share, number) in MAY_GROW.items():
                quarters = by_quarter([each[name] for each in measures])
                print(f"  {name} by quarter:", ", ".join(f"{each:.0f}" for each in quarters))
                if quarters[3] > quarters[2] * (1 + share) + number:
                    grown.append((mode, name))
        for mode, deployment in deployments.items():
            assert "Traceback" not in deployment.log, deployment.log
            pruned = prune(deployment)
            print(f"{mode}: {pruned} old rows pruned")
            assert pruned > len(results[mode]) / 2
        assert not grown
