"""A hung home directory, huge uploads or a flood of submits holds up nobody else.

On a site the others are other users. On a personal portal they are its other clusters.
"""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import pytest

from scheduler.adapters.shared.replies import REQUEST_TIMEOUT_SECONDS
from tests.support.pages.http_clients import signed_in_to_portal, signed_in_to_site
from tests.support.portals.client_machine import ClientMachine
from tests.support.portals.personal import LOCAL_CONFIG, Api, Portal
from tests.support.system.file_systems import hung
from tests.support.waiting import wait_for

MORE_THAN_THE_WORKERS_THREADS = 18
MORE_THAN_THE_WEB_THREADS = 50
MEBIBYTE = 1024**2
GATED_SBATCH = """#!/bin/bash
while [ -e ~/gate ]; do sleep 0.5; done
exec {sbatch} "$@"
"""


@dataclass
class Party:
    api: Api
    cluster: str
    home: Path

    def jobs_in_place(self, count, directive=""):
        directory = self.home / "jobdeck" / f"in-place-{time.monotonic_ns()}"
        directory.mkdir()
        (directory / "job.sh").write_text(f"#!/bin/bash\n{directive}\n")
        shutil.chown(directory, self.home.owner())
        new = {"path": f"{directory}/job.sh", "in_place": True, "cluster": self.cluster}
        return [self.api.call("POST", "jobs", json=new) for _ in range(count)]

    def submit(self, jobs):
        for job in jobs:
            self.api.call("POST", f"jobs/{job['id']}/submit")

    def count(self, state):
        return self.api.call("GET", "jobs", params={"state": state, "limit": 1})["count"]

    def polled_at(self):
        clusters = self.api.call("GET", "clusters")["items"]
        return next(each["polled_at"] for each in clusters if each["id"] == self.cluster)


@dataclass
class Scene:
    troubled: Party
    other: Party
    pages: httpx.Client  # the troubled user's
    hangs: Path
    processes: int  # of the web server, and of workers

    def goes_on(self):
        """Returns how long the other's job took, from nothing to its output."""
        began, polled = time.monotonic(), self.troubled.polled_at()
        api = self.other.api
        job = api.run(api.new_job("echo unhindered", cluster=self.other.cluster))
        wait_for(lambda: api.output(job) == "unhindered\n")
        seconds = time.monotonic() - began
        for page in ("/jobs/", "/active/", "/history/", "/clusters/"):
            assert self.pages.get(page).status_code == 200
        wait_for(lambda: self.troubled.polled_at() != polled)
        return seconds


def prepare_home(home):
    (home / "jobdeck").mkdir()
    (home / "bin").mkdir()
    (home / "bin/sbatch").write_text(GATED_SBATCH.format(sbatch=shutil.which("sbatch")))
    (home / "bin/sbatch").chmod(0o755)
    with (home / ".bash_profile").open("a") as profile:
        profile.write("PATH=~/bin:$PATH\n")
    shutil.chown(home / "jobdeck", home.owner())
    return home


@pytest.fixture(scope="module")
def personal(tmp_path_factory, slurm):
    with ClientMachine(tmp_path_factory.mktemp("client"), slurm) as client_machine:
        home = prepare_home(client_machine.login_node("oakley").home("ada"))
        remote = '[clusters.oakley]\nscheduler = "slurm"\nhost = "oakley"\npoll_seconds = 1\n'
        portal = Portal(
            client_machine.root, config=f"{LOCAL_CONFIG}poll_seconds = 1\n{remote}"
        ).start()
        client_machine.callback(portal.stop)
        client_machine.callback(slurm.cancel_all)
        (portal.home / "jobdeck").mkdir()
        api = portal.api
        parties = Party(api, "oakley", home), Party(api, "local", portal.home)
        wait_for(lambda: all(each.polled_at() for each in parties))
        # Its polls log in as the user, so they need the rest of that home.
        yield Scene(
            *parties, client_machine.enter_context(signed_in_to_portal(portal)), home / "jobdeck", 1
        )
        assert "Traceback" not in portal.log, portal.log


@pytest.fixture
def this_machine(personal):
    return Scene(
        personal.other, personal.troubled, personal.pages, personal.other.home / "jobdeck", 1
    )


@pytest.fixture(scope="module")
def site(start_site):
    site = start_site(asks="password")
    home = prepare_home(site.sshd.home("ada"))
    ada, ben = (Party(site.api(name), "oakley", site.sshd.home(name)) for name in ("ada", "ben"))
    return Scene(ada, ben, signed_in_to_site(site, "ada"), home, 2)


@pytest.fixture
def scene(request, slurm, start_site):
    return request.getfixturevalue(request.param)


def long(value):
    return pytest.param(value, marks=pytest.mark.long)


def in_scenes(*names):
    return pytest.mark.parametrize("scene", names, indirect=True)


def another_client(api):
    """Without httpx's own limit on connections."""
    address = str(api.base_url).removesuffix("/api/v1/")
    token = api.headers["Authorization"].removeprefix("Bearer ")
    trust = api._transport._pool._ssl_context
    return Api(address, token, verify=trust, limits=httpx.Limits(max_connections=None), timeout=600)


@in_scenes("personal", long("site"))
@pytest.mark.parametrize("count", [MORE_THAN_THE_WORKERS_THREADS, long(1000)])
def test_flood_of_submits(scene, slurm, count):
    troubled, gate = scene.troubled, scene.troubled.home / "gate"
    jobs = troubled.jobs_in_place(count, "#SBATCH --hold")
    alone = scene.goes_on()

    def at_the_gate():
        program = str(troubled.home / "bin/sbatch")
        found = [
            each
            for each in psutil.process_iter(["cmdline", "ppid"])
            if program in (each.info["cmdline"] or [])[:2]
        ]
        return len({each.pid for each in found} - {each.info["ppid"] for each in found})

    gate.touch()
    closed = time.monotonic()
    try:
        troubled.submit(jobs)
        wait_for(at_the_gate)
        blocked = scene.goes_on()
        assert at_the_gate() <= 3 * scene.processes
        assert troubled.count("submitting") == count
    finally:
        gate.unlink()
    began = time.monotonic()
    flowing = scene.goes_on() if count > 100 else None
    left = troubled.count("submitting")
    wait_for(lambda: not troubled.count("submitting"), timeout=120 + 2 * count)
    held = slurm.run("ada", "squeue", "--me", "--noheader", "--format=%Z").split()
    # On a slow machine the first ones run out of time at the gate, and are never sent again.
    timed_out = troubled.count("ended")
    assert timed_out <= 3 * scene.processes * ((began - closed) // REQUEST_TIMEOUT_SECONDS)
    assert held.count(jobs[0]["directory"]) == count - timed_out
    accepted_in = time.monotonic() - began
    slurm.cancel_all()
    if flowing:
        print(
            f"\nAnother job took {alone:.1f} s alone, {blocked:.1f} s beside {count} stuck "
            f"submits, {flowing:.1f} s beside flowing ones ({left} were left) "
            f"and {scene.goes_on():.1f} s as they all ended. "
            f"{count - timed_out} were accepted in {accepted_in:.0f} s."
        )


@in_scenes("personal", long("site"))
@pytest.mark.parametrize("mebibytes", [4, long(512)])
def test_huge_uploads(scene, mebibytes):
    api, (job,) = scene.troubled.api, scene.troubled.jobs_in_place(1)
    directory, may_end = Path(job["directory"]), threading.Event()

    def body():
        for _ in range(mebibytes - 1):
            yield bytes(MEBIBYTE)
        may_end.wait()
        yield bytes(MEBIBYTE)

    def upload(name):
        length = {"Content-Length": str(mebibytes * MEBIBYTE)}
        return client.put(f"jobs/{job['id']}/files/{name}", content=body(), headers=length)

    with another_client(api) as client, ThreadPoolExecutor() as pool:
        uploads = [pool.submit(upload, name) for name in "abcd"]
        try:
            wait_for(lambda: len(list(directory.glob(".jobdeck-*.part"))) == len(uploads))
            seconds = scene.goes_on()
            assert api.get(f"jobs/{job['id']}/files/job.sh").status_code == 200
            assert not any(each.done() for each in uploads)
        finally:
            may_end.set()
        assert [each.result().status_code for each in uploads] == [204] * 4
    assert {(directory / name).stat().st_size for name in "abcd"} == {mebibytes * MEBIBYTE}
    shutil.rmtree(directory)
    print(f"\nAnother job took {seconds:.1f} s beside four uploads of {mebibytes} MiB.")


@in_scenes("personal", long("this_machine"), long("site"))
def test_hung_directory(scene, slurm):
    troubled = scene.troubled
    jobs = troubled.jobs_in_place(MORE_THAN_THE_WORKERS_THREADS, "#SBATCH --hold")
    script = f"jobs/{jobs[0]['id']}/files/job.sh"
    count = MORE_THAN_THE_WEB_THREADS * scene.processes

    def refused():
        answers = [each.result() for each in requests if each.done()]
        return [each for each in answers if "are still under way" in each.text]

    with ExitStack() as stack:
        client = stack.enter_context(another_client(troubled.api))
        pool = stack.enter_context(ThreadPoolExecutor(count))
        with hung(scene.hangs):
            troubled.submit(jobs)
            requests = [pool.submit(client.get, script) for _ in range(count)]
            wait_for(lambda: sum(not each.done() for each in requests) <= 20 * scene.processes)
            assert refused()[0].status_code == 503
            seconds = scene.goes_on()
            assert scene.pages.get("/jobs/new/").status_code == 200
            assert not any(each.done() and each.result().is_success for each in requests)
            for job in jobs:  # which needs no file
                troubled.api.post(f"jobs/{job['id']}/stop")
        assert all(each.result().status_code != 500 for each in requests)

    wait_for(lambda: troubled.api.get(script).is_success)
    wait_for(lambda: not troubled.count("submitting"), timeout=120)
    slurm.cancel_all()
    print(f"\nAnother job took {seconds:.1f} s beside a hung directory.")
