"""A portal under measurement, on SQLite (personal) or PostgreSQL (a site), and its viewers."""

import gzip
import http.client
import re
import resource
import sqlite3
import statistics
import subprocess
import sys
import threading
import time
import uuid
from collections import Counter
from contextlib import closing, contextmanager
from copy import copy
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil
import psycopg

from tests.benchmarks.queue.database_connections import measuring_connections
from tests.support.paths import JOBDECK
from tests.support.portals.personal import LOOPBACK, Portal
from tests.support.portals.site import Site, site_cluster
from tests.support.servers.sshd import PASSWORDS
from tests.support.waiting import wait_for

PROGRAMS = ("squeue", "sinfo", "sacct", "scontrol", "sacctmgr", "sstat", "sshare", "sprio")
# Notes each call. Once there is a file `replay`, that is the listing.
WRAPPER = r"""#!/bin/bash
here=${0%/*} program=${0##*/}
echo "$program" >>"$here/calls"
if [[ $program == squeue && $* == *--states=all* && $* != *--jobs* ]]; then
    if [[ -e $here/replay && $* =~ WorkDir:([^,]*),Name:([^\ ]*) ]]; then
        LC_ALL=C sed "s/\t/${BASH_REMATCH[1]}/g; s/$/${BASH_REMATCH[2]}/" "$here/replay"
        exec date +%s.%N >"$here/listed_at"
    fi
fi
exec /usr/bin/$program "$@"
"""
POLL_SECONDS = 10


class Browser:
    """One open connection. It is far lighter than httpx, which would be most of what is timed."""

    def __init__(self, rig):
        url = urlsplit(rig.address)
        if url.scheme == "https":
            self._connection = http.client.HTTPSConnection(url.netloc, context=rig.trust)
        else:
            self._connection = http.client.HTTPConnection(url.netloc)
        self._headers = {"Accept-Encoding": "gzip", **rig.credentials}

    def get(self, path, **headers):
        """The response, with `seconds`, `size` on the wire and `body`."""
        started = time.perf_counter()
        try:
            self._connection.request("GET", path, headers=self._headers | headers)
            response = self._connection.getresponse()
        except (http.client.RemoteDisconnected, ConnectionError):  # as a browser does after a pause
            self._connection.close()
            self._connection.request("GET", path, headers=self._headers | headers)
            response = self._connection.getresponse()
        response.body = response.read()
        response.seconds = time.perf_counter() - started
        response.size = len(response.body) + len(response.headers.as_bytes())
        return response

    def refresh(self, path, version=""):
        return self.get(path, **{"HX-Request": "true", "If-None-Match": version})

    def text(self, path):
        response = self.get(path)
        assert response.status == 200, (path, response.status)
        return " ".join(re.sub("<[^>]*>", " ", gzip.decompress(response.body).decode()).split())

    def median(self, path, repeats=15):
        responses = [self.get(path) for _ in range(repeats)]
        assert {each.status for each in responses} == {200}, path
        return statistics.median(each.seconds for each in responses)


class Rig:
    def __init__(self, directory):
        # Each viewer holds connections, here and in the servers that inherit this limit.
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self.bin = directory
        self.bin.mkdir(mode=0o755, exist_ok=True)
        for program in PROGRAMS:
            (self.bin / program).write_text(WRAPPER)
            (self.bin / program).chmod(0o755)
        for name in ("calls", "listed_at"):
            (self.bin / name).touch()
            (self.bin / name).chmod(0o666)

    def commands(self):
        return Counter((self.bin / "calls").read_text().split())

    def status(self, column):
        rows = self.query(f"SELECT {column} FROM clusters_clusterstatus WHERE cluster = 'oakley'")
        return rows[0][0] if rows else None

    def wait_until_idle(self):
        leases = "SELECT 1 FROM background_lease WHERE name = 'poll:oakley'"
        wait_for(lambda: self.status("attempted_at") and not self.query(leases), 1800)

    @contextmanager
    def no_polls(self):
        """Hold the poll's lease, as another worker would."""
        holder, has_ended = uuid.uuid4().hex, threading.Event()

        def take_or_renew():
            until = f"{datetime.now(UTC) + timedelta(minutes=1):%Y-%m-%d %H:%M:%S}+00:00"
            return self.query(
                "INSERT INTO background_lease (name, holder, expires_at) "
                f"VALUES ('poll:oakley', '{holder}', '{until}') ON CONFLICT (name) DO UPDATE "
                f"SET expires_at = '{until}' WHERE background_lease.holder = '{holder}' RETURNING 1"
            )

        def keep_renewing():
            while not has_ended.wait(20):
                take_or_renew()

        wait_for(take_or_renew, 1800)
        renewer = threading.Thread(target=keep_renewing, daemon=True)
        renewer.start()
        yield
        has_ended.set()
        renewer.join()
        self.query("DELETE FROM background_lease WHERE name = 'poll:oakley'")
        self.query("UPDATE clusters_clusterstatus SET attempted_at = NULL")

    def poll_after(self, change):
        """The seconds of a whole poll, the worker's peak memory, and the longest write lock."""
        with self.no_polls():
            change()
            before = self.status("polled_at")
            for process in self.workers():
                Path(f"/proc/{process.pid}/clear_refs").write_text("5")
        longest = 0
        with self.watching_locks() as lock_age:
            deadline = time.monotonic() + 1800
            while self.status("polled_at") == before:
                assert time.monotonic() < deadline, self.status("problem")
                for _ in range(10):
                    longest = max(longest, lock_age())
                    time.sleep(0.02)
        statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in self.workers())
        peak = max(int(re.search(r"VmHWM:\s*(\d+)", each)[1]) * 1024 for each in statuses)
        return self.status("poll_duration"), peak, longest

    def wait_for_first_poll(self):
        wait_for(lambda: self.status("polled_at"), 1800)

    def seconds_after_listing(self):
        """How long the last poll went on after a replayed listing had ended."""
        began = datetime.fromisoformat(str(self.status("polled_at")))
        ended = began.replace(tzinfo=began.tzinfo or UTC).timestamp() + self.status("poll_duration")
        return ended - float((self.bin / "listed_at").read_text())

    def run_in_portal(self, script, **variables):
        code = f"{''.join(f'{name} = {value!r};' for name, value in variables.items())}"
        argv = [JOBDECK, "manage", "shell", "-v0", "-c", f"{code}\n{script.read_text()}"]
        subprocess.run(argv, env=self.env, check=True)

    def _sign_in(self, address, **options):
        with httpx.Client(follow_redirects=True, **LOOPBACK | options) as client:
            assert client.get(address).url.path == "/"
            self.credentials |= {"Cookie": "; ".join(f"{k}={v}" for k, v in client.cookies.items())}


class PersonalRig(Rig):
    title, user = "SQLite", "root"

    def __init__(self, stack, root, directory, slurm):
        super().__init__(directory)
        config = f'{slurm.config("oakley", "Oakley", poll_seconds=POLL_SECONDS)}bin = "{self.bin}"'
        self._portal = portal = Portal(root, config=config).start()
        stack.callback(portal.stop)
        self.started_at = portal.started_at
        self.address, self.credentials = portal.address, {}
        self.env = portal.env | {
            "JOBDECK_DATA_DIR": str(portal.data),
            "JOBDECK_CONFIG": str(root / "config.toml"),
        }
        self._sign_in(portal.link)
        self.bearer = portal.api.headers["Authorization"]

    def workers(self):
        return [psutil.Process(self._portal.process.pid)]

    def query(self, sql):
        with self._connect(60) as database:
            return database.execute(sql).fetchall()

    @contextmanager
    def watching_locks(self):
        """Gives a function for how long the lock has been found taken at every look."""
        since = None

        def age():
            nonlocal since
            try:
                database.executescript("BEGIN IMMEDIATE; COMMIT")
                since = None
            except sqlite3.OperationalError:
                since = since or time.monotonic()
            return time.monotonic() - since if since else 0

        with self._connect(0) as database:
            yield age

    def _connect(self, timeout):
        file = self._portal.data / "jobdeck.sqlite3"
        return closing(sqlite3.connect(file, timeout, isolation_level=None))


class SiteRig(Rig):
    title, user = "PostgreSQL", "ada"

    def __init__(self, stack, root, directory, slurm, postgres):
        super().__init__(directory)

        def clusters(sshd):
            table = site_cluster(sshd, slurm, extra=f'bin = "{self.bin}"')
            return table.replace("poll_seconds = 1\n", f"poll_seconds = {POLL_SECONDS}\n")

        slurm = copy(slurm)
        slurm.cancel_all = lambda: None  # the next portal needs the jobs too
        site = Site(root, slurm, postgres, sign_in="header", clusters=clusters, workers=1)
        self._site = stack.enter_context(site).start()
        self.started_at = site.started_at
        self.most_connections = stack.enter_context(measuring_connections(site))
        self.address, self.env, self.trust = site.address, site.env, site.nginx.trust
        self._database = stack.enter_context(
            psycopg.connect(site.env["DATABASE_URL"], autocommit=True)
        )
        login = httpx.BasicAuth("ada", PASSWORDS["ada"])
        request = next(login.auth_flow(httpx.Request("GET", self.address)))
        self.credentials = {"Authorization": request.headers["Authorization"]}
        self._sign_in(self.address, auth=login, verify=self.trust)
        self.bearer = site.api("ada").headers["Authorization"]
        self.passwords_file = root / "users"

    def workers(self):
        return [psutil.Process(each.pid) for each in self._site.workers]

    def query(self, sql):
        cursor = self._database.execute(sql)
        return cursor.fetchall() if cursor.description else []

    @contextmanager
    def watching_locks(self):
        oldest = (
            "SELECT coalesce(extract(epoch FROM max(clock_timestamp() - xact_start)), 0) "
            "FROM pg_stat_activity WHERE backend_xid IS NOT NULL AND backend_type LIKE 'client%'"
        )
        yield lambda: float(self.query(oldest)[0][0])


class Figures:
    """Prints each figure beside its target, and fails at the end if any has missed."""

    def __init__(self, title, *, is_judged):
        self.missed, self._is_judged = [], is_judged
        print(f"\n\n{title}")

    def add(self, name, value, unit, target=None):
        target = target if self._is_judged else None
        scale = {"ms": 1000, "MB": 1e-6, "kB": 1e-3}.get(unit, 1)
        verdict = "" if target is None else f"target {target * scale:,.4g}"
        if target is not None and value > target:
            self.missed.append(name)
            verdict += ", MISSED"
        print(f"  {name:58}{value * scale:10,.4g} {unit:3} {verdict}")
        sys.stdout.flush()
