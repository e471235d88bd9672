"""Without `visibility`, a site shows nobody more than the scheduler would."""

import re

import pytest
from django.urls import reverse

from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.clusters.models import ClusterStatus
from jobs.clusters.status import connection_test
from tests.support.portals.in_process import words
from tests.support.waiting import wait_for


@pytest.fixture(scope="module", autouse=True)
def polling_operator(slurm):
    sacctmgr = ("root", "sacctmgr", "--immediate")
    slurm.run(*sacctmgr, "add", "user", "deckpoll", "account=bio", "adminlevel=operator")
    yield
    slurm.run(*sacctmgr, "delete", "user", "deckpoll")


def private_accounting(slurm):
    return slurm.accounting_configured("PrivateData=jobs")


def owners_in(text):
    return sorted(set(re.findall(r"by-([a-z]+)", str(text))))


def owners_listed(member, route="queue"):
    return owners_in(member.call("GET", f"{route}?scope=all"))


def checked():
    found = connection_test.run_steps(registry.find("oakley"))
    return next(each for each in found if each.step == "other users' jobs").message


def test_private_jobs_are_hidden_everywhere_from_the_next_poll_on(jobdeck_site):
    slurm, ben, admin = jobdeck_site.slurm, jobdeck_site.member("ben"), jobdeck_site.member("cy")
    ended = slurm.sbatch("ada", "-Jby-ada", "--hold", "--wrap=true")
    running = slurm.sbatch("ada", "-Jby-ada", "-wnode01", "--exclusive", "--wrap=sleep 900")
    # Otherwise a later job with a better fair share could get the node first.
    wait_for(lambda: slurm.run("root", "squeue", "-hj", running, "-tR"))
    own = slurm.sbatch("ben", "-Jby-ben", "-wnode02", "--wrap=sleep 900")
    slurm.sbatch("ada", "-Jby-ada", f"--dependency=afterok:{own}", "--wrap=true")
    slurm.sbatch("ada", "-Jby-ada", "-wnode01", "--wrap=true")
    waiting = slurm.sbatch("ben", "-Jby-ben", "-wnode01", "--wrap=true")
    follower = slurm.sbatch("ben", "-Jby-ben", f"--dependency=afterok:{running}", "--wrap=true")
    slurm.run("ada", "scancel", ended)
    jobdeck_site.poll_until(lambda: QueueEntry.objects.filter(state="running").count() == 2)
    key = QueueEntry.objects.get(scheduler_id=running).key
    assert owners_listed(ben) == ["ada", "ben"]
    assert "ada" in owners_listed(ben, "history")
    assert "by-ada" in ben.read(f"/active/oakley/{own}/")
    assert "Users see everyone's jobs, because the scheduler does not" in ben.read("/clusters/")
    # A refresh with another version leaves its answer in the server's cache.
    old_tab = ben.htmx.get("/active/?scope=all", headers={"If-None-Match": '"other"'})["ETag"]

    with slurm.configured(PrivateData="jobs"):
        in_shell = slurm.run("ben", "squeue", "--all", "--noheader", "--format=%i").split()
        jobdeck_site.poll_until(lambda: owners_listed(ben) == ["ben"])

        listed = ben.call("GET", "queue?scope=all")
        assert sorted(each["id"] for each in listed["items"]) == sorted(in_shell)
        assert listed["count"] == 3
        for version in (old_tab, '"other"'):
            refresh = ben.htmx.get("/active/?scope=all", headers={"If-None-Match": version})
            assert owners_in(words(refresh)) == ["ben"]
        for query in ("scope=all", "scope=group", f"scope=all&open={key}", "scope=all&by=user"):
            for page in ("/active/", "/history/"):
                shown = ben.browser.get(f"{page}?{query}")
                export = re.search(r'id="export" download\s+href="([^"?]*)', shown.text)[1]
                assert not re.search(r"\bada\b", words(shown))
                assert b"ada" not in b"".join(ben.browser.get(f"{export}?{query}"))
        assert ben.call("GET", "queue?scope=all&user=ada")["count"] == 0
        assert "ada" not in owners_listed(ben, "history")
        for page in (f"active/oakley/{own}", f"active/oakley/{follower}", "clusters/oakley"):
            assert "by-ada" not in ben.read(f"/{page}/")
        for job_id in (running, ended):
            assert ben.browser.get(f"/active/oakley/{job_id}/").status_code == 404
            for part in ("", "/usage", "/diagnosis", "/dependencies"):
                assert ben.request("GET", f"queue/oakley/{job_id}{part}").status_code == 404
        assert ben.browser.get("/clusters/oakley/nodes/node01/").status_code == 403

        # His own squeue would make him the first of one.
        why = wait_for(
            lambda: (
                jobdeck_site.work()
                or re.search(".*Reason: .*", ben.read(f"/active/oakley/{waiting}/why/"))
            )
        )
        assert "Place in the queue" not in why[0]

        reason = "only their own jobs, because slurm.conf has PrivateData=jobs."
        assert reason in ben.read("/clusters/")
        assert reason in checked()
        assert "you see only your own jobs" in ben.read("/active/?scope=all")
        assert owners_listed(admin) == ["ada", "ben"]
        jobdeck_site.configure_cluster('visibility = "all"')
        assert owners_listed(ben) == ["ada", "ben"]
        assert "configuration has visibility" in checked()
        jobdeck_site.configure_cluster()

    jobdeck_site.poll_until(lambda: owners_listed(ben) == ["ada", "ben"])


def test_history_is_private_where_only_accounting_is(jobdeck_site):
    slurm, ben = jobdeck_site.slurm, jobdeck_site.member("ben")
    job_id = slurm.sbatch("ada", "-Jby-ada", "--hold", "--wrap=true")
    slurm.run("ada", "scancel", job_id)
    sacct = ("ben", "sacct", "--allusers", "--noheader", f"--jobs={job_id}")
    wait_for(lambda: slurm.run(*sacct))
    with private_accounting(slurm):
        assert not slurm.run(*sacct)
        jobdeck_site.poll()
        assert QueueEntry.objects.filter(scheduler_id=job_id).exists()
        assert "ada" not in owners_listed(ben, "history")
        assert "slurmdbd.conf has PrivateData=jobs" in ben.read("/clusters/")


def test_only_own_jobs_are_shown_while_the_setting_is_unknown(jobdeck_site):
    slurm, ben = jobdeck_site.slurm, jobdeck_site.member("ben")
    for name in ("ada", "ben"):
        slurm.sbatch(name, f"-Jby-{name}", "--hold", "--wrap=true")
    with slurm.accounting_stopped():
        jobdeck_site.poll()
        assert owners_listed(ben) == ["ben"]
        assert "slurmdbd.conf cannot be read" in ben.read("/active/?scope=all")
    jobdeck_site.poll_until(lambda: owners_listed(ben) == ["ada", "ben"])

    ClusterStatus.objects.update(problem="squeue's answer could not be read: by-ada")
    assert owners_listed(ben) == ["ben"]
    ClusterStatus.objects.update(private_data=None, private_data_at=None)  # as after an upgrade
    assert owners_in(ben.read("/active/?scope=all") + str(ben.call("GET", "clusters"))) == ["ben"]
    assert "could not be read: by-ada" in jobdeck_site.member("cy").read("/active/")


def test_private_nodes_partitions_reservations_and_usage_are_hidden(jobdeck_site):
    slurm, ben, admin = jobdeck_site.slurm, jobdeck_site.member("ben"), jobdeck_site.member("cy")
    ids = [slurm.sbatch(name, "-wnode01", "--wrap=sleep 900") for name in ("ada", "ben")]
    window = ("starttime=now+7days", "duration=60", "flags=maint", "nodes=node03", "users=root")
    slurm.run("root", "scontrol", "create", "reservation=repairs", *window)
    try:
        with slurm.configured(PrivateData="usage,nodes,partitions,reservations"):
            jobdeck_site.poll_until(lambda: QueueEntry.objects.filter(state="running").count() == 2)
    finally:
        slurm.run("root", "scontrol", "delete", "reservation=repairs")

    def inventory_seen_by(member):
        job = member.new_job()
        pages = ("/clusters/", "/clusters/oakley/", "/active/", f"/jobs/{job.pk}/options/")
        routes = ("nodes", "queues", "outlook")
        texts = [member.browser.get(page).text for page in pages]
        texts += [str(member.call("GET", f"clusters/oakley/{route}")) for route in routes]
        return [bool(re.search("node04|debug|repairs|Cores allocated", text)) for text in texts]

    assert inventory_seen_by(admin) == [True] * 7
    assert inventory_seen_by(ben) == [False] * 7
    assert ben.browser.get("/clusters/oakley/nodes/node01/").status_code == 403
    assert ben.call("GET", "queue?scope=all")["count"] == 2
    usages = [ben.request("GET", f"queue/oakley/{each}/usage").status_code for each in ids]
    assert usages == [403, 200]
    graphs = reverse("usage:job", args=[QueueEntry.objects.get(scheduler_id=ids[0]).key])
    assert "only a job's owner sees what it uses" in ben.read(graphs)
