"""Jobs are submitted while the portal's parts are killed, and connections are cut at sbatch.

A terminal, an app, uploads and file tasks are in use meanwhile.
"""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.support.portals.deployments import FINAL, MODES, running_deployment, write_as_ada
from tests.support.portals.work_in_progress import WorkInProgress
from tests.support.waiting import wait_for

SEED = 1
CUTS = ("at-login", "before", "after")
# If the directory asks for it, ends the sshd that this shell descends from, and says so there.
CUT = """
cut_connection() {
    [ -e "$1/cut-$2" ] && mv "$1/cut-$2" "$1/was-cut" || return
    local pid=$$ name
    while read -r _ name _ parent _ <"/proc/$pid/stat" && [ "$pid" -gt 1 ]; do
        case $name in "(sshd"*) kill -KILL "$pid"; break ;; esac
        pid=$parent
    done
    return 0
}
"""
SBATCH = f"""{CUT}
cut_connection . before
"$real" "$@"
code=$?
cut_connection . after
exit $code
"""
# The login shell is the last thing to run before the submit command takes its ticket.
PROFILE = f"""{CUT}
if [[ $JOBDECK_SCRIPT =~ ($HOME/jobdeck/[a-z0-9-]+).*sbatch ]]; then
    cut_connection "${{BASH_REMATCH[1]}}" at-login && exit
fi
"""


class Storm:
    """Each job notes its runs. Some fail, some have their connection cut, some wipe .jobdeck."""

    def __init__(self, deployment, count, cut_every):
        self.deployment, self.random = deployment, random.Random(SEED)
        self.kills, self.repeated_requests = Counter(), 0
        self.codes, self.cut = {}, []
        with ThreadPoolExecutor(3) as pool:
            self.jobs = list(pool.map(lambda _: deployment.new_job(""), range(count)))
        for number, job in enumerate(self.jobs):
            code = self.codes[job["id"]] = self.random.choice([0, 0, 3])
            wipe = "rm -rf .jobdeck" if number % 4 == 0 else ""
            script = f"#!/bin/bash\n{wipe}\necho $SLURM_JOB_ID >>ran\nexit {code}\n"
            Path(job["directory"], "job.sh").write_text(script)
            if number % cut_every == 0:
                write_as_ada(Path(job["directory"], f"cut-{CUTS[len(self.cut) % len(CUTS)]}"))
                self.cut.append(job)
        write_as_ada(deployment.home / ".bash_profile", PROFILE)

    def submit(self, job):
        """As a careful user would: after an error, look before pressing again."""

        def is_accepted():
            with suppress(httpx.TransportError):
                shown = self.deployment.api.get(f"jobs/{job['id']}")
                if shown.is_success and shown.json()["runs"]:
                    return True
                if (
                    shown.is_success
                    and self.deployment.api.post(f"jobs/{job['id']}/submit").is_success
                ):
                    return True
            self.repeated_requests += 1
            return False

        wait_for(is_accepted, timeout=300)

    def strike(self, parts, jobs, *, spread=0.0):
        """Kill `parts` at a random point while `jobs` are submitted, and start them again."""
        first = self.random.randrange(len(jobs)) + 1
        for job in jobs[:first]:
            self.submit(job)
        time.sleep(self.random.uniform(0, 0.3))  # so that the last is caught at any of its steps
        with ThreadPoolExecutor(1) as user:
            with self.deployment.down(*parts):
                self.kills.update(parts)
                rest = user.map(self.submit, jobs[first:])
                time.sleep(self.random.uniform(0, spread))
            list(rest)

    def wait_for_cuts(self, jobs):
        """A late cut would hit other work while it begins, which does not try again."""
        marks = [Path(job["directory"], "was-cut") for job in jobs if job in self.cut]
        wait_for(lambda: all(map(Path.exists, marks)), timeout=300)
        home = {"path": str(self.deployment.home)}
        wait_for(
            lambda: self.deployment.api.get("clusters/oakley/directory", params=home).is_success
        )

    def check(self, meanwhile=lambda: None):
        def have_ended():
            meanwhile()
            shown = self.deployment.jobs()
            now = [shown[job["id"]] for job in self.jobs]
            assert not [job["problem"] for job in now if job["problem"]]
            left = Counter(job["state"] for job in now if job["state"] not in FINAL)
            time.sleep(len(now) / 100)  # asking is costly
            return not left and now

        ended = wait_for(have_ended, timeout=180 + len(self.jobs))
        for job in ended:
            code = self.codes[job["id"]]
            assert (job["state"], job["exit_code"]) == ("failed" if code else "completed", code)
            assert len(job["runs"]) == 1
            assert Path(job["directory"], "ran").read_text() == f"{job['scheduler_id']}\n"
        shown = {
            job["id"]: [(job["scheduler_id"], job["state"], job["exit_code"])] for job in ended
        }
        wait_for(lambda: self.deployment.accounted(self.jobs) == shown)
        assert all(Path(job["directory"], "was-cut").exists() for job in self.cut)


def expire_leases(deployment):
    """Spares the wait for a dead worker's leases, which may be taken over at any time."""
    deployment.sql("DELETE FROM background_lease WHERE name NOT LIKE 'write:%'")


def kill_every_part_once(deployment):
    with deployment.wrapped("sbatch", SBATCH), WorkInProgress(deployment) as work:
        storm = Storm(deployment, count=9, cut_every=2)
        work.begin()
        storm.strike(["sshd"], storm.jobs[:4])
        storm.strike([part for part in deployment.parts if part != "sshd"], storm.jobs[4:])
        storm.check(meanwhile=lambda: expire_leases(deployment))
        work.finish()


def test_each_job_runs_once_though_every_part_is_killed(request):
    with running_deployment("personal", request) as deployment:
        kill_every_part_once(deployment)


@pytest.mark.long
@pytest.mark.parametrize("mode", MODES)
def test_each_of_500_jobs_runs_once_through_random_kills(mode, request):
    with (
        running_deployment(mode, request, webs=2, workers=2) as deployment,
        deployment.wrapped("sbatch", SBATCH),
        WorkInProgress(deployment) as work,
    ):
        storm, began = Storm(deployment, count=500, cut_every=11), time.monotonic()
        victims = []
        for first in range(0, 500, 25):
            victims = victims or storm.random.sample(deployment.parts, len(deployment.parts))
            parts = {victims.pop(), storm.random.choice(deployment.parts)}
            work.begin()
            storm.strike(sorted(parts), storm.jobs[first : first + 25], spread=3)
            work.finish()
            storm.wait_for_cuts(storm.jobs[first : first + 25])
        calm = time.monotonic()
        storm.check()

        [(lost,)] = deployment.sql("SELECT count(*) FROM composer_run WHERE lost_at IS NOT NULL")
        print(f"\n{mode}: 500 jobs ran once each, and agree with sacct")
        print(f"  killed: {dict(storm.kills)}; connections cut at sbatch: {len(storm.cut)}")
        print(f"  answers lost: {lost}; requests repeated: {storm.repeated_requests}")
        print(f"  {calm - began:.0f} s of faults; settled {time.monotonic() - calm:.0f} s later")
