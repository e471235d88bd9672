"""A whole site as processes: nginx with TLS, web, workers, beat, PostgreSQL, Redis, sshd, Slurm.

The portal's processes cannot see the users' home directories, as on a machine of their own. With
two web servers, no process can see another's data, home or temporary directory either.
"""

import os
import re
import secrets
import shutil
import time
from contextlib import ExitStack

import httpx
import psutil
import pytest

from portal.settings.environment import secret_key
from scheduler.transports.ssh import Authority
from tests.support.paths import JOBDECK
from tests.support.portals.forked import run_jobdeck, start_jobdeck
from tests.support.portals.migrated_database import load_migrated_tables
from tests.support.portals.personal import LOOPBACK, Api
from tests.support.servers.nginx import PROXY_ADDRESS, Nginx
from tests.support.servers.oidc_provider import oidc_provider
from tests.support.servers.process import Process
from tests.support.servers.redis import redis_server
from tests.support.servers.sshd import GROUP, HOST, PASSWORDS, Sshd
from tests.support.waiting import free_port, is_listening, wait_for

# Valid, and typed as loosely as people do. Its stores are never connected to.
UNCONNECTED_SITE = {
    "JOBDECK_URL": "https://HPC.example.edu:443/jobdeck/",
    "JOBDECK_SIGN_IN": "Password ",
    "JOBDECK_TRUSTED_PROXIES": "10.0.0.0/8, ::1",
    "JOBDECK_ADDRESSES": "192.0.2.7",
    "DATABASE_URL": "postgres://jobdeck:p%40ss@127.0.0.1:1/jobdeck",
    "REDIS_URL": "redis://127.0.0.1:1",
}


def site_cluster(sshd, cluster, name="oakley", extra=""):
    """The table of a `LiveCluster` that is reached through `sshd`."""
    env = ", ".join(f'{variable} = "{value}"' for variable, value in cluster.env.items())
    programs = f'bin = "{cluster.bin}"' if cluster.bin else ""
    return f"""
[clusters.{name}]
title = "{name.title()}"
scheduler = "{cluster.scheduler}"
host = "{HOST}"
port = {sshd.port}
poll_user = "deckpoll"
poll_seconds = 1
env = {{ {env} }}
{programs}
{extra}
"""


def site_environment(root, sshd, **changes):
    return UNCONNECTED_SITE | {
        "JOBDECK_URL": "https://127.0.0.1",
        "JOBDECK_DATA_DIR": str(root / "data"),
        "JOBDECK_CONFIG": str(root / "clusters.toml"),
        "JOBDECK_KNOWN_HOSTS": str(sshd.known_hosts),
        "JOBDECK_ADDRESSES": HOST,
        "JOBDECK_TRUSTED_PROXIES": PROXY_ADDRESS,
        "JOBDECK_SIGN_IN": "password",
        "JOBDECK_ADMINS": "@bio",
        "JOBDECK_METRICS_TOKEN": "metrics-secret",
        **changes,
    }


class JobdeckProcess(Process):
    def _start_program(self, log):
        return start_jobdeck(self._argv, stdout=log, stderr=log, **self._options)


class Site(ExitStack):
    """`clusters` is given the `Sshd` and returns the configuration, which must have oakley.

    To start sooner it is forked and given a migrated database, unless it is to start
    `from_nothing`.
    """

    def __init__(
        self,
        root,
        slurm,
        postgres,
        *,
        sign_in="password",
        prefix="",
        asks="",
        env=None,
        clusters=None,
        webs=1,
        workers=2,
        from_nothing=False,
        apps_host="",
    ):
        super().__init__()
        self._clusters = clusters or (
            lambda sshd: site_cluster(sshd, slurm, extra=f'groups = ["{GROUP}"]')
        )
        self._web_count, self._worker_count, self._from_nothing = webs, workers, from_nothing
        self.root, self.slurm, self.postgres = root, slurm, postgres
        self._sign_in, self._prefix, self._asks, self._changes = sign_in, prefix, asks, env or {}
        self._apis, self._apps_host = {}, apps_host

    def start(self):
        root, port, redis_port = self.root, free_port(), free_port()
        self.address = f"https://127.0.0.1:{port}{self._prefix}"
        self.web_ports = [free_port() for _ in range(self._web_count)]
        self.web_port, *more_ports = self.web_ports
        authority = Authority.create(root / "data/authority")
        self.sshd = self.enter_context(Sshd(authority=authority, asks=self._asks))
        self.callback(self.slurm.cancel_all)
        self.redis = self.enter_context(redis_server(root, redis_port))
        (root / "clusters.toml").write_text(self._clusters(self.sshd))
        database = self.postgres.new_database()
        if not self._from_nothing:
            load_migrated_tables(self.postgres, database)
        self.env = {"PATH": os.environ["PATH"], "HOME": str(root), "LANG": "C.UTF-8"}
        self.env |= site_environment(
            root,
            self.sshd,
            JOBDECK_URL=self.address,
            JOBDECK_APPS_URL=self._apps_host and f"https://{self._apps_host}:{port}",
            JOBDECK_SIGN_IN=self._sign_in,
            DATABASE_URL=self.postgres.url(database),
            REDIS_URL=f"redis://127.0.0.1:{redis_port}/0",
            **(self._start_provider() if self._sign_in == "oidc" else {}),
            **self._changes,
        )
        passwords = PASSWORDS | {"root": "root-password"} if self._sign_in == "header" else None
        self.nginx = self.enter_context(
            Nginx(root, port, self.web_port, self._prefix, passwords, more_ports=more_ports)
        )

        self.started_at = time.time()
        # All at once, as `docker compose up` starts them.
        one_each = ["--processes", "1"] if more_ports else []
        self.webs = [
            self._launch(f"web{number}", "web", "--port", web_port, *one_each)
            for number, web_port in enumerate(self.web_ports, 1)
        ]
        self.web = self.webs[0]
        self.workers = [
            self._launch(f"worker{number}", "worker") for number in range(1, self._worker_count + 1)
        ]
        self.beat = self._launch("beat", "beat")
        for process in self.processes:
            process.wait_until_ready()
        wait_for(
            lambda: all(map(is_listening, self.web_ports)) and self.metric("jobdeck_cluster_up")
        )
        return self

    @property
    def processes(self):
        return [*self.webs, *self.workers, self.beat]

    def port_of(self, web):
        return self.web_ports[self.webs.index(web)]

    def system_processes(self):
        """All of Jobdeck's, with those that `jobdeck web` forks."""
        forks = [each for web in self.webs for each in psutil.Process(web.pid).children()]
        return [*(psutil.Process(process.pid) for process in self.processes), *forks]

    def database_connections(self):
        """How many each of those processes has."""
        return [
            sum(each.raddr[1:] == (self.postgres.port,) for each in process.net_connections("tcp"))
            for process in self.system_processes()
        ]

    def command(self, *arguments, **env):
        return run_jobdeck([JOBDECK, *arguments], env=self.env | env)

    def client(self, **options):
        options = LOOPBACK | {"verify": self.nginx.trust} | options
        return self.enter_context(httpx.Client(base_url=self.address, **options))

    def api(self, name):
        if name not in self._apis:
            made = self.command("token", "--user", name)
            assert made.returncode == 0, made.stderr
            api = Api(self.address, made.stdout.strip(), verify=self.nginx.trust)
            self._apis[name] = self.enter_context(api)
        return self._apis[name]

    def metric(self, name):
        """Asked of the web process itself. None if it has no value yet."""
        token = {"Authorization": f"Bearer {self.env['JOBDECK_METRICS_TOKEN']}"}
        address = f"http://127.0.0.1:{self.web_port}/metrics"
        text = httpx.get(address, headers=token, **LOOPBACK).text
        found = re.search(rf'^{name}{{cluster="oakley"}} (\S+)', text, re.MULTILINE)
        return float(found[1]) if found else None

    def _launch(self, name, *arguments):
        env, hidden = self._own_machine(name) if self._web_count > 1 else (self.env, [])
        process = JobdeckProcess(
            [JOBDECK, *arguments],
            self.root / f"{name}.log",
            lambda process: re.search("Listening|is running", process.log_since_launch),
            env=env,
            cwd=self.root,
            hidden=[self.sshd.directory / "home", *hidden],
            may_fork=not self._from_nothing,
        )
        self.push(process.launch())
        return process

    def _own_machine(self, name):
        """The variables of a process that has a copy of the keys, and the directories to hide.

        Its home and temporary directory are empty again at each start.
        """
        machines, keys, scratch = (self.root / each for each in ("machines", "data", "scratch"))
        names = ["beat", *(f"web{n + 1}" for n in range(self._web_count))]
        names += [f"worker{n + 1}" for n in range(self._worker_count)]
        for directory in (scratch, *(machines / each for each in names)):
            directory.mkdir(parents=True, exist_ok=True)
        secret_key(keys)
        data = machines / name / "data"
        data.mkdir(mode=0o700)
        for key in ("authority", "secret-key"):
            shutil.copy(keys / key, data)
        own = {"JOBDECK_DATA_DIR": str(data), "HOME": str(scratch), "TMPDIR": str(scratch)}
        return self.env | own, [keys, scratch, *(machines / each for each in names if each != name)]

    def _start_provider(self):
        port, secret = free_port(), secrets.token_hex(16)
        return_address = f"{self.address}/sign-in/oidc/"
        self.provider = self.enter_context(oidc_provider(self.root, port, return_address, secret))
        return {
            "JOBDECK_OIDC_ISSUER": f"http://127.0.0.1:{port}",
            "JOBDECK_OIDC_CLIENT_ID": "jobdeck",
            "JOBDECK_OIDC_CLIENT_SECRET": secret,
            "JOBDECK_OIDC_CLAIM": "email",
            "JOBDECK_ACCOUNT_RULE": r"(.+)@example\.edu",
        }


@pytest.fixture(scope="module")
def start_site(tmp_path_factory, slurm, postgres):
    """Takes the options of `Site`, and returns one that runs until the module ends."""
    with ExitStack() as sites:

        def start(**options):
            root = tmp_path_factory.mktemp("site")
            return sites.enter_context(Site(root, slurm, postgres, **options)).start()

        yield start
