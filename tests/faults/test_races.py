"""Twenty Submit, Stop and Delete requests reach one job at the same moment."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

from tests.support.portals.deployments import FINAL, SITE_ONLY_IF_LONG, running_deployment
from tests.support.waiting import wait_for

SEED = 1
REQUESTS = {
    "submit": ("POST", "/submit"),
    "stop": ("POST", "/stop"),
    "delete": ("DELETE", "?files=true"),
}


@pytest.fixture(scope="module", params=SITE_ONLY_IF_LONG)
def deployment(request):
    with running_deployment(request.param, request) as running:
        yield running
        assert "Traceback" not in running.log, running.log
        if request.param == "site":
            assert "deadlock" not in running.servers["PostgreSQL"].log


def at_once(deployment, job, kinds):
    """How many of each kind were accepted."""
    together = Barrier(len(kinds))

    def send(kind):
        method, route = REQUESTS[kind]

        def answered():
            """A stalled machine may not open twenty database connections in time."""
            answer = deployment.api.request(method, f"jobs/{job['id']}{route}")
            return answer.status_code != 503 and answer

        together.wait()
        answer = wait_for(answered, timeout=120)
        assert answer.status_code in (202, 204, 404, 409), f"{kind}: {answer.text}"
        return answer.is_success

    with ThreadPoolExecutor(len(kinds)) as pool:
        return Counter(kind for kind, ok in zip(kinds, pool.map(send, kinds), strict=True) if ok)


def in_queue(deployment, job):
    listed = deployment.slurm.run("ada", "squeue", "--noheader", "--format=%i %Z").splitlines()
    return [line.split()[0] for line in listed if line.endswith(f" {job['directory']}")]


def race(deployment, kinds, *, is_running):
    """Returns the state in which the job, its files and Slurm have come to agree."""
    job = deployment.new_job("sleep 3000")
    directory = Path(job["directory"])
    if is_running:
        deployment.submit(job)
        deployment.api.wait_for_state(job, "running")

    accepted = at_once(deployment, job, kinds)

    def settled():
        answer = deployment.api.get(f"jobs/{job['id']}")
        if answer.status_code == 404:
            return not in_queue(deployment, job) and {"state": "deleted"}
        now = answer.json()
        assert not now["problem"]
        if now["state"] == "running":
            [(is_stopping,)] = deployment.sql(
                "SELECT count(*) FROM composer_run WHERE stop_requested_at IS NOT NULL "
                f"AND job_id = {job['id']} AND number = {len(now['runs'])}"
            )
            return not is_stopping and in_queue(deployment, job) == [now["scheduler_id"]] and now
        return now["state"] in FINAL and not in_queue(deployment, job) and now

    now = wait_for(settled, timeout=120)
    if now["state"] == "deleted":
        assert not list(directory.parent.glob(f"{directory.name}*"))
        assert accepted["delete"]
    else:
        assert not accepted["delete"]
        assert (directory / "job.sh").exists()
        assert len(now["runs"]) == accepted["submit"] + is_running
        assert all(run["state"] == "cancelled" for run in now["runs"][:-1])
        ids = sorted(run["scheduler_id"] for run in now["runs"] if run["scheduler_id"])
        wait_for(lambda: sorted(each[0] for each in deployment.accounted([job])[job["id"]]) == ids)
    if now["state"] == "running":
        deployment.api.call("POST", f"jobs/{job['id']}/stop")
    return now["state"]


def mixtures(count):
    chance = random.Random(SEED)
    for number in range(count):
        kinds = ["submit", "stop", "delete"] * 7
        chance.shuffle(kinds)
        yield kinds[:20], number % 3 == 2


def test_mixed_requests_end_in_one_state(deployment):
    for kinds, is_running in mixtures(3):
        race(deployment, kinds, is_running=is_running)


def test_submits_and_stops_leave_no_job_behind(deployment):
    assert race(deployment, ["submit", "stop"] * 10, is_running=False) in ("running", "cancelled")


def test_deletes_leave_no_file_behind(deployment):
    assert race(deployment, ["delete"] * 20, is_running=False) == "deleted"


@pytest.mark.long
def test_thirty_races(deployment):
    ends = Counter(
        race(deployment, kinds, is_running=is_running) for kinds, is_running in mixtures(30)
    )
    print(f"\n{type(deployment).__name__}: {dict(ends)}")
