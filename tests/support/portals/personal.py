"""`jobdeck serve` as a process of its own, with a home and data that are thrown away."""

import os
import re
import signal
import sqlite3
import ssl
import time
from contextlib import ExitStack, closing

import httpx
import pytest

from tests.support.paths import JOBDECK
from tests.support.portals.forked import run_jobdeck, start_jobdeck
from tests.support.portals.migrated_database import migrated_database
from tests.support.servers.ssh_client import path_with_ssh
from tests.support.waiting import wait_for

# Options for httpx, whose every client would otherwise first read all public certificates.
LOOPBACK = {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "trust_env": False, "timeout": 120}


class Api(httpx.Client):
    """The JSON API as one user. `call` insists on success and returns the JSON."""

    def __init__(self, address, token, **options):
        headers = {"Authorization": f"Bearer {token}"}
        super().__init__(base_url=f"{address}/api/v1/", headers=headers, **LOOPBACK | options)

    def call(self, method, route, **options):
        response = self.request(method, route, **options)
        assert response.is_success, f"{method} {route}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def new_job(self, script=None, **details):
        """A job from the hello template, with `script` in place of its own if given."""
        job = self.call("POST", "jobs", json={"template": "hello", **details})
        if script is not None:
            self.call("PUT", f"jobs/{job['id']}/files/job.sh", content=f"#!/bin/bash\n{script}\n")
        return job

    def wait_for_state(self, job, *states):
        def reached():
            now = self.call("GET", f"jobs/{job['id']}")
            assert not now["problem"], now["problem"]
            return now["state"] in states and now

        return wait_for(reached)

    def run(self, job):
        """Submit it, and return it as it has ended."""
        self.call("POST", f"jobs/{job['id']}/submit")
        return self.wait_for_state(job, "completed", "failed", "cancelled", "ended")

    def output(self, job):
        return self.get(f"jobs/{job['id']}/files/slurm-{job['scheduler_id']}.out").text


class Portal:
    """`config` is the text of its TOML file. Without one, it finds its clusters itself.

    To start sooner it is forked and given a migrated database, unless it is to start
    `from_nothing`. It finds the `hidden` directories empty.
    """

    def __init__(
        self,
        root,
        *,
        config=None,
        arguments=(),
        env=None,
        wrapper=(),
        hidden=(),
        from_nothing=False,
    ):
        self.home = root / "home"
        self.data = root / "data"
        self.home.mkdir(parents=True, exist_ok=True)
        self._log = root / "serve.log"
        self._arguments, self._wrapper, self._hidden = arguments, wrapper, hidden
        self._from_nothing = from_nothing
        self._options = ["--data-dir", self.data]
        if config is not None:
            (root / "config.toml").write_text(config)
            self._options += ["--config", root / "config.toml"]
        self.env = {"PATH": path_with_ssh(self.home), "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.env |= env or {}
        self.process = None
        self.port = 0
        self._api = None

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def start(self):
        """Started again, it has the same port."""
        if not (self._from_nothing or self.data.exists()):
            self.data.mkdir(mode=0o700)
            (self.data / "jobdeck.sqlite3").write_bytes(migrated_database())
        serve = [JOBDECK, "serve", "--no-browser", "--port", str(self.port), *self._options]
        self.started_at = time.time()
        with self._log.open("w") as log:
            self.process = start_jobdeck(
                [*self._wrapper, *serve, *self._arguments],
                env=self.env,
                stdout=log,
                stderr=log,
                hidden=self._hidden,
                may_fork=not self._from_nothing,
            )
        wait_for(lambda: "Ctrl-C" in self.log or self.process.poll() is not None)
        found = re.search(r"(http://127\.0\.0\.1:(\d+))/\S+", self.log)
        assert found, self.log
        self.link, self.address, self.port = found[0], found[1], int(found[2])
        return self

    def stop(self, how=signal.SIGINT):
        """As Ctrl-C does, which signals the whole process group. Returns the exit code."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, how)
        return self.process.wait(60)

    def command(self, name, *arguments):
        """Another `jobdeck` command on the same data."""
        argv = [JOBDECK, name, *self._options, *arguments]
        return run_jobdeck(argv, env=self.env, may_fork=not self._from_nothing)

    @property
    def api(self):
        self._api = self._api or Api(self.address, self._new_token())
        return self._api

    def _new_token(self):
        """From the page, which takes seconds less than starting `jobdeck token`."""
        with httpx.Client(base_url=self.address, **LOOPBACK) as browser:
            browser.get(self.link, follow_redirects=True)
            (csrf,) = [value for name, value in browser.cookies.items() if "csrf" in name]
            form = {"name": "test", "days": 7}
            page = browser.post("/tokens/new/", data=form, headers={"X-CSRFToken": csrf})
        return re.search(r'value="(jobdeck_[^"]+)"', page.text)[1]

    def close(self):
        """Stop its jobs and close its terminals too, since they would outlive it."""
        if self.process.poll() is None:
            self.close_terminals()
            for job in self.api.call("GET", "jobs", params={"limit": 1000})["items"]:
                if self.api.post(f"jobs/{job['id']}/stop").is_success:
                    wait_for(lambda job=job: self._has_ended(job))
            self.api.close()
        self.stop()
        assert "Traceback" not in self.log, self.log

    def close_terminals(self):
        for terminal in self.api.call("GET", "terminals")["items"]:
            self.api.delete(f"terminals/{terminal['id']}")
        with closing(sqlite3.connect(self.data / "jobdeck.sqlite3", timeout=60)) as database:
            untried = (
                "SELECT 1 FROM terminal_terminal WHERE closed_at NOT NULL AND checked_at IS NULL"
            )
            wait_for(lambda: not database.execute(untried).fetchall())

    def _has_ended(self, job):
        now = self.api.get(f"jobs/{job['id']}").json()
        return now.get("state") not in ("submitting", "queued", "blocked", "held", "running")


LOCAL_CONFIG = """
[clusters.local]
title = "This machine"
scheduler = "local"
env = { JOBDECK_LOCAL_CORES = "4" }
"""


def slurm_config(slurm, env=None):
    return slurm.config("oakley", "Oakley", env)


@pytest.fixture
def start_portal(tmp_path_factory):
    """Takes the options of `Portal`, and returns one that runs until the test ends."""
    with ExitStack() as portals:

        def start(**options):
            portal = Portal(tmp_path_factory.mktemp("portal"), **options).start()
            portals.callback(portal.close)
            return portal

        yield start
