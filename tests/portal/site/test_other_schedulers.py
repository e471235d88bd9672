"""A site in front of real Grid Engine and HTCondor, which it reaches through real sshd."""

from pathlib import Path

import pytest

from jobs.clusters.config import registry
from jobs.clusters.status import connection_test
from tests.support.portals.site import site_cluster
from tests.support.waiting import wait_for

SCRIPT = """
echo "I am $(id -un)"
until [ -e released ]; do sleep 0.5; done
exit 3
"""
# Each submits a job that ends before the portal's first poll.
FROM_A_SHELL = {
    "gridengine": "qsub -N earlier -b y -j y -o /dev/null true",
    "htcondor": "condor_submit -batch-name earlier executable=/bin/true -queue 1",
}
ACCOUNTING = {"gridengine": "qacct -j earlier", "htcondor": "condor_history -af ClusterId"}


@pytest.fixture(params=["gridengine", "htcondor"])
def cluster(request, jobdeck_site):
    live = request.getfixturevalue(request.param)
    jobdeck_site.configure(site_cluster(jobdeck_site.sshd, live))
    jobdeck_site.set_environment(JOBDECK_ADMINS="ben")
    yield live
    live.cancel_all()


def listed(member, route):
    return {each["name"]: each for each in member.call("GET", route)["items"]}


def answer(member, route):
    """What the API says once a worker has asked the cluster."""

    def answered():
        member.work()
        found = member.call("GET", route)
        return not found["pending"] and found

    return wait_for(answered)


def stop(member, job_id):
    made = member.call("POST", "actions", {"action": "stop", "ids": job_id})
    member.work()
    [result] = member.call("GET", f"actions/{made['id']}/results")["items"]
    return result["status"], result["lacks_rights"]


def checked(account=None):
    findings = connection_test.run_steps(registry.find("oakley"), account)
    return {each.step: each for each in findings}


def test_two_users_each_run_a_job_that_only_they_control(jobdeck_site, cluster):
    ada, cy, admin = map(jobdeck_site.member, ("ada", "cy", "ben"))
    cluster.run("ada", *FROM_A_SHELL[cluster.scheduler].split())
    wait_for(lambda: cluster.run("ada", "sh", "-c", f"{ACCOUNTING[cluster.scheduler]} || true"))
    jobs = {each: each.new_job(SCRIPT, name=f"by-{each.user.username}") for each in (ada, cy)}
    for member, job in jobs.items():
        member.submit(job)
    for job in jobs.values():
        jobdeck_site.wait_for_state(job, "running")

    # The polling account lists both jobs, and each runs as its owner.
    entries = listed(cy, "queue?scope=all")
    assert {name: (each["user"], each["group"]) for name, each in entries.items()} == {
        "by-ada": ("ada", "chem"),
        "by-cy": ("cy", "bio"),
    }
    assert list(listed(cy, "queue")) == ["by-cy"]
    for member, job in jobs.items():
        name = member.user.username
        output = f"queue/oakley/{entries[job.name]['id']}/output"
        wait_for(lambda: f"I am {name}" in answer(member, output)["text"])  # noqa: B023
        assert {path.owner() for path in Path(job.directory).glob("*.*")} == {name}
        assert f"ID jobdeck:{name} " in jobdeck_site.sshd.log

    # Cy reaches nothing of Ada's. The scheduler refuses an admin who is not its operator.
    adas = entries["by-ada"]["id"]
    assert answer(ada, f"queue/oakley/{adas}/attributes")["attributes"]
    for part in ("output", "script", "attributes", "processes"):
        assert cy.request("GET", f"queue/oakley/{adas}/{part}").status_code == 403
    assert cy.request("GET", f"jobs/{jobs[ada].pk}/files/job.sh").status_code == 404
    assert cy.request("POST", f"jobs/{jobs[ada].pk}/stop").status_code == 404
    denied = cy.request("GET", f"clusters/oakley/file?path={jobs[ada].directory}/job.sh")
    assert denied.status_code == 422
    assert "permission" in denied.text.lower()
    assert stop(cy, adas) == ("skipped", False)
    assert stop(admin, adas) == ("failed", True)

    findings = checked("ada")
    assert [each for each in findings.values() if not each.ok] == []
    assert findings["login"].message == "as deckpoll"
    assert findings["listing"].message == "2 in the queue"
    assert "Users see everyone's jobs" in findings["other users' jobs"].message

    # One job ends by itself and the other is stopped.
    ada.call("PUT", f"jobs/{jobs[ada].pk}/files/released", b"")
    cy.call("POST", f"jobs/{jobs[cy].pk}/stop")
    jobdeck_site.wait_for_state(jobs[ada], "failed")
    jobdeck_site.wait_for_state(jobs[cy], "cancelled")
    history = jobdeck_site.poll_until(lambda: len(found := listed(ada, "history")) == 2 and found)
    assert {name: (each["state"], each["exit_code"]) for name, each in history.items()} == {
        "by-ada": ("failed", 3),
        "earlier": ("completed", 0),
    }
    assert {name: each["state"] for name, each in listed(cy, "history").items()} == {
        "by-cy": "cancelled"
    }
    assert "I am ada" in answer(ada, f"queue/oakley/{adas}/output")["text"]

    # Without the variables that lead to the scheduler, the check fails and says so.
    table = site_cluster(jobdeck_site.sshd, cluster, extra="terminals = false")
    jobdeck_site.configure(table.replace(str(cluster.directory), "/nowhere"))
    listing = checked()["listing"]
    assert not listing.ok
    assert "set env" in listing.advice
