"""Slurm's controller fails in three ways, and the portal is off, while jobs run and end."""

import statistics
import time
from pathlib import Path

import pytest

from tests.support.portals.deployments import SITE_ONLY_IF_LONG, running_deployment
from tests.support.waiting import wait_for

PAGES = ["/jobs/", "/active/", "/history/", "/clusters/"]
# Stand-ins for squeue, which all claim success.
CUT_IN_A_ROW = 'all=$("$real" "$@"); printf %s "${all:0:${#all}/2-3}~"'
EVERY_OTHER_ROW = """
[[ $* == *--jobs* ]] && exec "$real" "$@"
all=$("$real" "$@") || exit
awk 'NR % 2' <<<"$all"
echo >>"$(dirname "$0")/halved"
"""
# As the controller is five minutes after a job's end.
FORGETFUL = 'exec "$real" "${@/#--states=all/--states=pending,running,completing}"'


@pytest.fixture(scope="module", params=SITE_ONLY_IF_LONG)
def deployment(request, slurm, gridengine):
    with running_deployment(
        request.param, request, env=slurm.impatient_env(), others={"ruby": gridengine}
    ) as running:
        yield running


@pytest.fixture(scope="module")
def bystanders(deployment):
    """Jobs whose states must never change."""
    jobs = [deployment.new_job(text) for text in ("sleep 3000", "#SBATCH --hold", "#SBATCH --hold")]
    start(deployment, jobs, ["running", "held", "held"])
    return jobs


def start(deployment, jobs, states):
    for job in jobs:
        deployment.submit(job)
    return [
        deployment.api.wait_for_state(job, state) for job, state in zip(jobs, states, strict=True)
    ]


def waiting_jobs(deployment):
    """One that will succeed and one that will fail, once they are released."""
    hold = "touch started; until [ -e released ]; do sleep 0.2; done; touch over"
    jobs = start(
        deployment, [deployment.new_job(f"{hold}; exit {code}") for code in (0, 3)], ["running"] * 2
    )
    wait_for(lambda: all(Path(job["directory"], "started").exists() for job in jobs))
    return jobs


def release(jobs):
    for job in jobs:
        Path(job["directory"], "released").touch()
    wait_for(lambda: all(Path(job["directory"], "over").exists() for job in jobs))


def assert_true_outcomes(deployment, jobs):
    def outcomes():
        now = [deployment.show(job) for job in jobs]
        return all(job["state"] != "running" for job in now) and now

    seen = [(job["state"], job["exit_code"]) for job in wait_for(outcomes, timeout=180)]
    assert seen == [("completed", 0), ("failed", 3)]


def everything_seen(deployment, jobs):
    """With the events, in which a state that changed and changed back would show."""
    ids = ", ".join(str(job["id"]) for job in jobs)
    return [deployment.show(job) for job in jobs], deployment.sql(
        "SELECT event.id, event.text FROM composer_runevent AS event, composer_run AS run "
        f"WHERE event.run_id = run.id AND run.job_id IN ({ids}) ORDER BY event.id"
    )


def wait_for_polls(deployment, cluster):
    """The second has begun after this call."""
    for _ in range(2):
        last = deployment.cluster(cluster)["polled_at"]
        wait_for(lambda last=last: deployment.cluster(cluster)["polled_at"] != last)


def stopped(deployment):
    return deployment.slurm.controller_stopped()


def frozen(deployment):
    return deployment.slurm.controller_frozen()


def cut_off(deployment):
    return deployment.wrapped("squeue", CUT_IN_A_ROW)


def go_through(outage, deployment, bystanders, meanwhile=lambda: None):
    ending = waiting_jobs(deployment)
    jobs = [*bystanders, *ending]
    before = everything_seen(deployment, jobs)

    with outage(deployment):
        problem = wait_for(lambda: deployment.cluster()["problem"], timeout=120)
        last_poll = deployment.cluster()["polled_at"]
        release(ending)
        wait_for_polls(deployment, "ruby")
        for page in [*PAGES, f"/jobs/{ending[0]['id']}/"]:
            assert deployment.browser.get(page).status_code == 200
        meanwhile()
        assert everything_seen(deployment, jobs) == before
        assert (deployment.cluster()["reachable"], deployment.cluster()["polled_at"]) == (
            False,
            last_poll,
        )

    back = time.monotonic()
    wait_for(lambda: deployment.cluster()["reachable"], timeout=120)
    recovery = time.monotonic() - back
    assert_true_outcomes(deployment, ending)
    assert [deployment.show(job) for job in bystanders] == before[0][: len(bystanders)]
    return problem, recovery


@pytest.mark.parametrize("outage", [stopped, frozen, cut_off])
def test_failing_controller_changes_no_job_and_holds_up_nothing_else(
    deployment, bystanders, outage
):
    go_through(outage, deployment, bystanders)


def test_jobs_left_out_of_a_listing_are_looked_up(deployment, bystanders):
    before, halved = everything_seen(deployment, bystanders), deployment.bin / "halved"
    halved.touch()
    halved.chmod(0o666)

    with deployment.wrapped("squeue", EVERY_OTHER_ROW):
        wait_for(halved.read_text)
        wait_for_polls(deployment, "oakley")
        assert everything_seen(deployment, bystanders) == before


def test_jobs_that_ended_while_the_portal_was_off_get_their_outcomes_from_accounting(deployment):
    jobs = waiting_jobs(deployment)

    with deployment.wrapped("squeue", FORGETFUL):
        with deployment.down(
            *[part for part in deployment.own_parts if part not in ("web 1", "beat")]
        ):
            release(jobs)
            wait_for(
                lambda: all(
                    each[0][1] != "running" for each in deployment.accounted(jobs).values() if each
                )
            )
        assert_true_outcomes(deployment, jobs)


@pytest.mark.long
@pytest.mark.parametrize("outage", [stopped, frozen, cut_off])
def test_pages_and_another_cluster_stay_quick(deployment, bystanders, outage):
    seconds = []

    def use_the_rest():
        for page in PAGES * 10:
            seconds.append(deployment.browser.get(page).elapsed.total_seconds())
        assert (
            deployment.api.run(deployment.new_job("true", cluster="ruby"))["state"] == "completed"
        )

    problem, recovery = go_through(outage, deployment, bystanders, use_the_rest)
    print(f"\n{type(deployment).__name__}, {outage.__name__}: {problem}")
    print(
        f"  pages: {statistics.median(seconds) * 1000:.0f} ms, at worst {max(seconds) * 1000:.0f}"
    )
    print(f"  polled again {recovery:.1f} s after its end")
