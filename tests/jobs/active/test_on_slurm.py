"""Active Jobs in ada's portal, with jobs that were submitted to real Slurm from a shell."""

import html
import os
import pwd
import re
from dataclasses import replace
from datetime import datetime
from urllib.parse import quote

import pytest
from django.utils import timezone

from jobs.active.models import QueueEntry
from jobs.clusters.connecting import connections
from scheduler.model.commands import Reply
from scheduler.transports.local import LocalTransport
from tests.jobs.active.scripted import states
from tests.support.portals.personal import slurm_config
from tests.support.waiting import wait_for

LONG = ("--wrap", "sleep 600")
HELD = ("--hold", "--wrap", "true")


class AsAda(LocalTransport):
    def __init__(self):
        super().__init__()
        self.replies = {}  # by program, in place of the real one's

    def run(self, command):
        for program in map(os.path.basename, command.argv):
            if program in self.replies:
                return self.replies[program]
        group = pwd.getpwnam("ada").pw_gid
        become = ("setpriv", "--reuid=ada", f"--regid={group}", "--init-groups")
        return super().run(replace(command, argv=(*become, *command.argv)))


@pytest.fixture(autouse=True)
def transport(jobdeck, slurm, monkeypatch):
    transport = AsAda()
    monkeypatch.setattr(connections, "this_machine", transport)
    jobdeck.configure(slurm_config(slurm))
    slurm.cancel_all()
    yield transport
    slurm.cancel_all()


def entry(jobdeck, job_id):
    return jobdeck.request("GET", f"queue/oakley/{quote(job_id)}").json()


def wait_until(jobdeck, job_id, state):
    jobdeck.poll_until(lambda: entry(jobdeck, job_id).get("state") == state)
    return entry(jobdeck, job_id)


def click_stop(jobdeck, job_id):
    page = jobdeck.browser.get(f"/active/oakley/{quote(job_id)}/").text
    [address] = re.findall(r'hx-get="([^"]*/stop/[^"]*)"', page)
    assert jobdeck.htmx.post(html.unescape(address)).status_code == 204
    jobdeck.work()


def test_everyones_jobs_are_under_the_right_scope_and_only_own_are_stopped(jobdeck, slurm):
    ada, ben, cy = (slurm.sbatch(user, *HELD) for user in ("ada", "ben", "cy"))
    jobdeck.poll()

    assert set(states(jobdeck, "queue?scope=mine")) == {ada}
    assert set(states(jobdeck, "queue?scope=group")) == {ada, ben}
    assert set(states(jobdeck, "queue?scope=group&group=account:chem")) == {ada, ben}
    assert set(states(jobdeck, "queue?scope=all")) == {ada, ben, cy}
    stops = [jobdeck.request("POST", f"queue/oakley/{each}/stop") for each in (ada, ben, cy)]
    assert [each.status_code for each in stops] == [202, 403, 403]
    wait_until(jobdeck, ada, "cancelled")
    assert states(jobdeck) == {ben: "held", cy: "held"}


def test_clusters_and_nodes_in_the_api(jobdeck):
    jobdeck.poll()

    [cluster] = jobdeck.call("GET", "clusters")["items"]
    nodes = jobdeck.call("GET", "clusters/oakley/nodes?limit=2&offset=1")

    assert (cluster["id"], cluster["scheduler"], cluster["reachable"]) == ("oakley", "slurm", True)
    assert cluster["polled_at"]
    assert nodes["count"] == 4
    facts = [(each["name"], each["state"], each["cpus"]) for each in nodes["items"]]
    assert facts == [("node02", "idle", 8), ("node03", "idle", 8)]


def test_odd_names_are_listed_as_text(jobdeck, slurm):
    names = ["a|b", "two\nlines", "<script>alert(1)</script>", '"><img src=x>', "=1+1", "-rf"]
    ids = {slurm.sbatch("ada", f"--job-name={name}", *HELD): name for name in names}
    ids[slurm.sbatch("ada", b"--job-name=caf\xe9", *HELD)] = "caf\ufffd"
    jobdeck.poll()

    assert {each["id"]: each["name"] for each in jobdeck.call("GET", "queue")["items"]} == ids
    for job_id, name in ids.items():
        for address in ("/active/", f"/active/oakley/{job_id}/", f"/active/oakley/{job_id}/stop/"):
            page = jobdeck.browser.get(address).text
            assert html.escape(name) in page
            assert not re.search("<script>alert|<img src=x", page)


def test_tasks_ranges_and_components_are_stopped_by_their_own_ids(jobdeck, slurm):
    array = slurm.sbatch("ada", "--array=3-9%2", *LONG)
    waiting = f"{array}_[5-9%2]"
    jobdeck.poll_until(lambda: waiting in states(jobdeck))
    assert entry(jobdeck, waiting)["task_count"] == 5

    click_stop(jobdeck, waiting)
    click_stop(jobdeck, f"{array}_4")
    jobdeck.poll_until(lambda: states(jobdeck) == {f"{array}_3": "running"})
    assert entry(jobdeck, f"{array}_4")["state"] == "cancelled"

    jobdeck.call("POST", f"queue/oakley/{array}/stop")
    wait_until(jobdeck, f"{array}_3", "cancelled")

    mixed = slurm.sbatch("ada", "-n1", ":", "-n1", *LONG)
    wait_until(jobdeck, f"{mixed}+1", "running")
    click_stop(jobdeck, f"{mixed}+1")
    assert wait_until(jobdeck, f"{mixed}+1", "cancelled")["id"] == f"{mixed}+1"


def test_requeued_job_is_one_job_with_two_attempts(jobdeck, slurm):
    job_id = slurm.sbatch("ada", "--requeue", *LONG)
    first = wait_until(jobdeck, job_id, "running")

    slurm.run("ada", "scontrol", "requeue", job_id)

    assert wait_until(jobdeck, job_id, "queued")["key"] == first["key"]
    assert QueueEntry.objects.get(scheduler_id=job_id).restarts == 1
    assert re.search(r"Attempt</dt>\s*<dd>2", jobdeck.browser.get(f"/active/oakley/{job_id}/").text)


def test_squeue_that_times_out_with_exit_code_zero_changes_no_job(jobdeck, slurm, transport):
    job_id = slurm.sbatch("ada", *LONG)
    before = wait_until(jobdeck, job_id, "running")
    complaint = "slurm_load_jobs error: Socket timed out on send/recv operation"
    transport.replies["squeue"] = Reply(0, stderr=complaint.encode())

    jobdeck.poll()

    assert entry(jobdeck, job_id) == before
    assert complaint in jobdeck.browser.get("/active/").text
    assert jobdeck.call("GET", "clusters")["items"][0]["reachable"] is False


def test_stopped_controller_changes_no_job(jobdeck, slurm):
    impatient = slurm.client_env(MessageTimeout=2)["SLURM_CONF"]
    jobdeck.configure(slurm_config(slurm).replace(slurm.env["SLURM_CONF"], impatient))
    job_id = slurm.sbatch("ada", *HELD)
    before = wait_until(jobdeck, job_id, "held")

    with slurm.controller_stopped():
        jobdeck.poll()
        assert entry(jobdeck, job_id) == before
        assert "Unable to contact slurm controller" in jobdeck.browser.get("/active/").text

    jobdeck.poll_until(lambda: jobdeck.call("GET", "clusters")["items"][0]["reachable"])
    assert entry(jobdeck, job_id)["key"] == before["key"]


def test_without_accounting_an_outcome_is_known_only_if_it_was_seen(jobdeck, slurm, later):
    off = slurm.client_env(AccountingStorageType=None, AccountingStorageEnforce=None)
    jobdeck.configure(slurm_config(slurm).replace(slurm.env["SLURM_CONF"], off["SLURM_CONF"]))
    seen = slurm.sbatch("ada", "--wrap", "exit 3")
    missed = slurm.sbatch("ada", *HELD)
    wait_until(jobdeck, seen, "failed")

    with slurm.configured(MinJobAge=2):
        slurm.run("ada", "scontrol", "release", missed)
        wait_for(lambda: missed not in slurm.run("root", "squeue", "-h", "-o%i").split())

        def is_forgotten():
            slurm.reconfigure()  # which purges at once
            return missed not in slurm.run("root", "squeue", "-h", "-tall", "-o%i").split()

        wait_for(is_forgotten, timeout=120)
    jobdeck.poll()

    assert (entry(jobdeck, seen)["state"], entry(jobdeck, seen)["exit_code"]) == ("failed", 3)
    assert (entry(jobdeck, missed)["state"], entry(jobdeck, missed)["exit_code"]) == ("ended", None)
    assert "cannot be reached" not in jobdeck.browser.get("/active/").text

    jobdeck.configure(slurm_config(slurm))
    later(minutes=1)
    assert wait_until(jobdeck, missed, "completed")["exit_code"] == 0


def test_times_are_right_in_any_zone_and_limits_are_read(jobdeck, slurm, settings):
    settings.TIME_ZONE = "America/St_Johns"
    jobdeck.configure(slurm_config(slurm).replace("env = {", 'env = { TZ = "Asia/Kathmandu",'))
    before = timezone.now().replace(microsecond=0)
    job_id = slurm.sbatch("ada", "--time=2-00:00:00", "--gpus-per-node=2", *LONG)

    found = wait_until(jobdeck, job_id, "running")

    started = datetime.fromisoformat(found["started_at"])
    assert before <= datetime.fromisoformat(found["submitted_at"]) <= started <= timezone.now()
    assert (found["time_limit_seconds"], found["gpus"]) == (2 * 24 * 3600, 2)
    page = jobdeck.browser.get("/active/").text
    [counted_from] = re.findall(r'datetime="([^"]+)" data-style="elapsed"', page)
    assert datetime.fromisoformat(counted_from) == started
