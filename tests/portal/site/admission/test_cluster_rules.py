"""Who may use a cluster, and whose jobs they see there."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs.active.models import QueueEntry
from tests.support.portals.in_process import words
from tests.support.portals.site import site_cluster

NAMES = ("ada", "ben", "cy")


@pytest.fixture
def ids(jobdeck_site):
    jobdeck_site.set_environment(JOBDECK_ADMINS="")
    sbatch = jobdeck_site.slurm.sbatch
    return {name: sbatch(name, f"-Jby-{name}", "--hold", "--wrap=true") for name in NAMES}


def owners_in(text):
    return sorted(set(re.findall(r"by-(\w+)", text)))


@pytest.mark.parametrize(
    ("visibility", "seen"), [("all", NAMES), ("group", ("ada", "ben")), ("own", ("ben",))]
)
def test_visibility_holds_in_pages_counts_and_the_api(jobdeck_site, ids, visibility, seen):
    jobdeck_site.configure_cluster(f'visibility = "{visibility}"')
    ben = jobdeck_site.member("ben")
    jobdeck_site.poll()
    opened = "&".join(f"open={key}" for key in QueueEntry.objects.values_list("key", flat=True))

    for client in (ben.browser, ben.htmx):
        page = words(client.get(f"/active/?scope=all&{opened}"))
        assert owners_in(page) == list(seen)
        assert f"Held {len(seen)}" in page
    listed = ben.call("GET", "queue?scope=all")
    assert (listed["count"], owners_in(str(listed))) == (len(seen), list(seen))
    for name, job_id in ids.items():
        status = 200 if name in seen else 404
        assert ben.request("GET", f"queue/oakley/{job_id}").status_code == status
        assert ben.browser.get(f"/active/oakley/{job_id}/").status_code == status
    assert ben.request("POST", f"queue/oakley/{ids['ada']}/stop").status_code in (403, 404)

    jobdeck_site.slurm.cancel_all()
    jobdeck_site.poll()
    assert owners_in(str(ben.call("GET", "history?scope=all"))) == list(seen)


def test_nodes_and_the_report_follow_the_visibility(jobdeck_site):
    jobdeck_site.configure_cluster('visibility = "own"')
    jobdeck_site.slurm.sbatch("ada", "-Jby-ada", "-wnode01", "--wrap=sleep 900")
    jobdeck_site.slurm.sbatch("ben", "-Jby-ben", "-wnode01", "--wrap=sleep 900")
    jobdeck_site.slurm.sbatch("ada", "-Jby-ada", "-wnode02", "--wrap=sleep 900")
    drain = ("scontrol", "update", "nodename=node04")
    jobdeck_site.slurm.run("root", *drain, "state=drain", "reason=broken by-ada")
    try:
        ben, admin = jobdeck_site.member("ben"), jobdeck_site.member("cy")
        jobdeck_site.poll_until(lambda: QueueEntry.objects.filter(state="running").count() == 3)
    finally:
        jobdeck_site.slurm.run("root", *drain, "state=resume")
    QueueEntry.objects.exclude(state="running").delete()  # Slurm still lists earlier tests' jobs

    summary = ben.read("/clusters/oakley/?colour=load")
    assert "Drained 1" in summary
    assert owners_in(summary + str(ben.call("GET", "clusters/oakley/nodes"))) == []
    assert owners_in(ben.read("/clusters/oakley/nodes/node01/")) == ["ben"]
    for page in ("nodes/node02/", "nodes/node02/?chart=load:node02", "report/"):
        assert ben.browser.get(f"/clusters/oakley/{page}").status_code == 403
    assert "broken by-ada" in admin.read("/clusters/oakley/")
    assert owners_in(admin.read("/clusters/oakley/nodes/node01/")) == ["ada", "ben"]
    assert "ada 2 " in admin.read("/clusters/oakley/report/")


def test_admin_sees_the_whole_queue_but_no_directory(jobdeck_site, ids):
    jobdeck_site.set_environment(JOBDECK_ADMINS="cy")
    jobdeck_site.configure_cluster('visibility = "own"')
    cy = jobdeck_site.member("cy")
    jobdeck_site.poll()
    assert owners_in(cy.read("/active/?scope=all")) == list(NAMES)
    assert "Directory" not in cy.read(f"/active/oakley/{ids['ada']}/")
    assert "Directory" in cy.read(f"/active/oakley/{ids['cy']}/")
    assert cy.request("GET", f"queue/oakley/{ids['ada']}/script").status_code == 403


def test_cluster_of_another_group_does_not_exist_for_the_user(jobdeck_site, ids):
    sshd, slurm = jobdeck_site.sshd, jobdeck_site.slurm
    jobdeck_site.configure(
        site_cluster(sshd, slurm, "oakley", 'groups = ["chem"]')
        + site_cluster(sshd, slurm, "ruby", 'groups = ["bio", "physics"]')
    )
    ben = jobdeck_site.member("ben")
    jobdeck_site.poll()

    assert [each["id"] for each in ben.call("GET", "clusters")["items"]] == ["oakley"]
    assert {each["cluster"] for each in ben.call("GET", "queue?scope=all")["items"]} == {"oakley"}
    for route in ("clusters/ruby/nodes", f"queue/ruby/{ids['ben']}"):
        assert ben.request("GET", route).status_code == 404
    assert ben.request("POST", "jobs", {"template": "hello", "cluster": "ruby"}).status_code == 404
    assert ben.request("PATCH", f"jobs/{ben.new_job().pk}", {"cluster": "ruby"}).status_code == 404
    for page in ("/clusters/", "/active/?scope=all", "/jobs/new/"):
        assert "Ruby" not in ben.read(page)


def test_groups_and_project_accounts_come_from_the_cluster(jobdeck_site):
    ada = jobdeck_site.member("ada")
    ada.user.identities.update(attempted_at=None)
    ada.read("/jobs/")
    jobdeck_site.poll()
    page = ada.read("/active/?scope=group")
    assert "chem (Unix group)" in page
    assert "chem (project account)" in page


def test_each_user_has_a_jobs_directory_of_their_own(jobdeck_site):
    jobdeck_site.configure_cluster(f'jobs_dir = "{jobdeck_site.sshd.directory}/home/$USER/work"')
    for name in ("ada", "cy"):
        assert f"/home/{name}/work/" in jobdeck_site.member(name).new_job().directory


def test_jobs_hidden_from_the_polling_account_are_not_taken_for_ended(jobdeck_site):
    ada = jobdeck_site.member("ada")
    job = ada.wait_for_state(ada.submit(ada.new_job("sleep 1000")), "running")
    with jobdeck_site.slurm.configured(PrivateData="jobs"):
        jobdeck_site.poll()
        assert ada.show(job)["state"] == "running"
        banner = jobdeck_site.member("cy").read("/active/")
        advice = re.search(r"not an operator \(sacctmgr (.*?)\)", banner)[1]
        sacctmgr = ("root", "sacctmgr", "--immediate")
        jobdeck_site.slurm.run(*sacctmgr, *advice.replace("ACCOUNT", "bio").split())
        try:
            jobdeck_site.poll_until(lambda: ada.call("GET", "clusters")["items"][0]["reachable"])
        finally:
            jobdeck_site.slurm.run(*sacctmgr, "delete", "user", "deckpoll")
        assert ada.show(job)["state"] == "running"


def test_site_takes_no_cluster_from_the_browser(jobdeck_site):
    admin = jobdeck_site.member("cy")
    assert admin.htmx.post("/logins/new/", {"host": "127.0.0.1"}).status_code == 404
    assert admin.htmx.post("/logins/oakley/connect/").status_code == 404
    page = admin.read("/clusters/")
    assert "Oakley Slurm" in page
    assert "Add a cluster" not in page


def test_request_reads_who_the_user_is_once(jobdeck_site, ids):
    ben = jobdeck_site.member("ben")
    jobdeck_site.poll()
    ben.read("/active/")
    jobdeck_site.work()
    with CaptureQueriesContext(connection) as queries:
        assert owners_in(ben.read("/active/?scope=all")) == list(NAMES)
    assert sum("clusters_identity" in each["sql"] for each in queries) == 1
