"""A personal portal and a site behind one interface, with the means to break their parts.

Both reach Slurm as ada through sshd, under the name oakley, and run its programs from `bin`.
"""

import os
import re
import shutil
import signal
import sqlite3
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest

from tests.support.portals.client_machine import ClientMachine
from tests.support.portals.personal import LOOPBACK
from tests.support.portals.site import Site
from tests.support.schedulers.live_cluster import has_ended
from tests.support.servers.sshd import HOST, PASSWORDS
from tests.support.session.requirements import need_program
from tests.support.waiting import wait_for

MODES = ["personal", "site"]
SITE_ONLY_IF_LONG = ["personal", pytest.param("site", marks=pytest.mark.long)]
FINAL = ("completed", "failed", "cancelled", "ended")
SLURM_PROGRAMS = "sacct sacctmgr sbatch scancel scontrol sinfo sprio squeue srun sshare sstat"


class Deployment(ExitStack):
    """`others` are further `LiveCluster`s by id. `env` replaces Slurm's own."""

    last_cluster = "oakley"

    def __init__(self, root, slurm, *, env=None, others=None):
        super().__init__()
        self.root, self.slurm = root, slurm
        self._env, self._others = env, others or {}
        self.bin = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="jobdeck-bin-")))
        self.bin.chmod(0o755)
        for name in SLURM_PROGRAMS.split():
            (self.bin / name).symlink_to(need_program(name))

    @property
    def home(self):
        return self.sshd.home("ada")

    @contextmanager
    def wrapped(self, program, script):
        """For a while, one of Slurm's programs is `script`, in which $real is the true one."""
        real, new = need_program(program), self.bin / "new"
        new.write_text(f"#!/bin/bash\nreal={real}\n{script}\n")
        new.chmod(0o755)
        new.replace(self.bin / program)
        try:
            yield
        finally:
            new.symlink_to(real)
            new.replace(self.bin / program)

    def new_job(self, script, cluster="oakley", **details):
        job = self.api.new_job(cluster=cluster, **details)
        Path(job["directory"], "job.sh").write_text(f"#!/bin/bash\n{script}\n")
        return job

    def show(self, job):
        return self.api.call("GET", f"jobs/{job['id']}")

    def submit(self, job):
        return self.api.call("POST", f"jobs/{job['id']}/submit")

    def jobs(self):
        """All of them, by id."""
        listed = self.api.call("GET", "jobs", params={"limit": 1000})
        assert listed["count"] == len(listed["items"])
        return {job["id"]: job for job in listed["items"]}

    def cluster(self, name="oakley"):
        return {each["id"]: each for each in self.api.call("GET", "clusters")["items"]}[name]

    def accounted(self, jobs):
        """For each of the jobs, by id, what sacct has from its directory: (id, state, code)."""
        found = {job["directory"]: [] for job in jobs}
        columns = "--format=WorkDir,JobID,State,ExitCode"
        for line in self.slurm.run("ada", "sacct", "-nPX", "-Snow-1days", columns).splitlines():
            directory, job_id, state, code = line.rsplit("|", 3)
            if directory in found:
                state, code = state.split()[0].lower(), int(code.partition(":")[0])
                found[directory].append((job_id, state, code))
        return {job["id"]: found[job["directory"]] for job in jobs}

    def kill(self, part):
        self.sshd.stop() if part == "sshd" else self._kill(part)

    def revive(self, part):
        """It may not be ready yet."""
        self.sshd.start() if part == "sshd" else self._revive(part)

    @contextmanager
    def down(self, *parts):
        for part in parts:
            self.kill(part)
        try:
            yield
        finally:
            for part in parts:
                self.revive(part)
            self.wait_until_up()

    def wait_until_up(self):
        def answers():
            with suppress(httpx.TransportError):
                return self.api.get("jobs", params={"limit": 1}).is_success

        wait_for(answers, timeout=120)

    def _configuration(self, login):
        oakley = self.slurm.config("oakley", "Oakley", self._env) + f'bin = "{self.bin}"\n'
        others = [cluster.config(name, name.title()) for name, cluster in self._others.items()]
        return "".join(table + login for table in [oakley, *others])


class PersonalDeployment(Deployment):
    own_parts = ("portal",)
    parts = (*own_parts, "sshd")

    def start(self):
        client_machine = self.enter_context(ClientMachine(self.root, self.slurm))
        self.sshd = client_machine.login_node("login")
        self.callback(self.slurm.cancel_all)
        self.portal = client_machine.portal(config=self._configuration('host = "login"\n')).start()
        self.callback(self.portal.stop, signal.SIGKILL)
        self._earlier_logs = ""
        self.api = self.portal.api
        self.callback(self.api.close)
        self.browser = self.enter_context(httpx.Client(base_url=self.portal.address, **LOOPBACK))
        self.browser.get(self.portal.link, follow_redirects=True)
        return self

    @property
    def log(self):
        return self._earlier_logs + self.portal.log

    def processes(self):
        return _with_forks(self.portal.process.pid)

    def sql(self, statement):
        file = self.portal.data / "jobdeck.sqlite3"
        with closing(sqlite3.connect(file, timeout=60)) as database, database:
            return database.execute(statement).fetchall()

    def _kill(self, _):
        processes = self.processes()
        os.killpg(self.portal.process.pid, signal.SIGKILL)
        self.portal.process.wait()
        wait_for(lambda: all(map(has_ended, processes)))

    def _revive(self, _):
        self._earlier_logs = self.log
        self.portal.start()


class SiteDeployment(Deployment):
    """With `has_twin`, the same login node is also the cluster twin, under another host name."""

    def __init__(self, root, slurm, postgres, *, webs=1, workers=1, has_twin=False, **options):
        super().__init__(root, slurm, **options)
        self._postgres, self._counts = postgres, {"webs": webs, "workers": workers}
        self.last_cluster = "twin" if has_twin else "oakley"

    def start(self):
        def clusters(sshd):
            login = f'port = {sshd.port}\npoll_user = "deckpoll"\n'
            tables = self._configuration(f'host = "{HOST}"\n{login}')
            if self.last_cluster == "twin":
                known = sshd.known_hosts.read_text()
                sshd.known_hosts.write_text(known + known.replace(HOST, "localhost"))
                tables += f'{self.slurm.config("twin", "Twin")}host = "localhost"\n{login}'
            return tables

        options = {"asks": "password", "clusters": clusters, "apps_host": "*.apps.localhost"}
        options |= self._counts
        site = self.enter_context(Site(self.root, self.slurm, self._postgres, **options)).start()
        self.site, self.sshd, self.api = site, site.sshd, site.api("ada")
        self.browser = site.client(headers={"Origin": site.address})
        token = re.search(r'csrfmiddlewaretoken" value="(\w+)', self.browser.get("/sign-in/").text)
        form = {"name": "ada", "password": PASSWORDS["ada"], "csrfmiddlewaretoken": token[1]}
        assert self.browser.post("/sign-in/", data=form).is_redirect
        self.servers = {f"web {n}": each for n, each in enumerate(site.webs, 1)}
        self.servers |= {"beat": site.beat}
        self.servers |= {f"worker {n}": each for n, each in enumerate(site.workers, 1)}
        self.own_parts = tuple(self.servers)
        self.servers |= {"Redis": site.redis, "PostgreSQL": self._postgres.process}
        self.parts = (*self.servers, "sshd")
        return self

    @property
    def log(self):
        return "".join(process.log for process in self.site.processes)

    def processes(self):
        return self.site.system_processes()

    def sql(self, statement):
        with psycopg.connect(self.site.env["DATABASE_URL"]) as database:
            cursor = database.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def wait_until_up(self):
        for server in self.servers.values():
            server.wait_until_ready()
        super().wait_until_up()

    def _kill(self, part):
        self.servers[part].crash()

    def _revive(self, part):
        if part == "PostgreSQL":  # those that were started just before it must find it down
            for process in self.site.processes:
                wait_for(lambda process=process: process.log_since_launch, timeout=120)
        self.servers[part].launch()


@contextmanager
def running_deployment(mode, request, *, webs=1, workers=1, **options):
    """A running one. Only a site has several `webs` and `workers`."""
    root = request.getfixturevalue("tmp_path_factory").mktemp(mode)
    slurm = request.getfixturevalue("slurm")
    if mode == "site":
        deployment = SiteDeployment(
            root, slurm, request.getfixturevalue("postgres"), webs=webs, workers=workers, **options
        )
    else:
        deployment = PersonalDeployment(root, slurm, **options)
    with deployment:
        yield deployment.start()


def write_as_ada(path, text=""):
    path.write_text(text)
    shutil.chown(path, "ada")


def _with_forks(pid):
    parent = psutil.Process(pid)
    return [parent, *parent.children()]
