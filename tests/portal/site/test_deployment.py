"""docs/admins/deployment.md from nothing, with the compose file's own commands run as processes."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.paths import JOBDECK, REPOSITORY, TOOLS
from tests.support.portals.personal import Api
from tests.support.servers.nginx import PROXY_ADDRESS, Nginx, replaced
from tests.support.servers.process import Process
from tests.support.servers.sshd import GROUP, Sshd
from tests.support.session.requirements import INSTALL_TOOLS, lacks, need_program
from tests.support.waiting import free_port, wait_for


@pytest.fixture
def compose(tmp_path):
    """Takes changes to the example's .env, and returns what `docker compose config` does."""
    program = TOOLS / "conda/bin/docker-compose"
    if not program.exists():
        lacks("docker-compose", INSTALL_TOOLS)
    shutil.copy(REPOSITORY / "docker-compose.yml", tmp_path)

    def configure(changes):
        example = (REPOSITORY / "deploy/example.env").read_text()
        (tmp_path / ".env").write_text(replaced(example, changes))
        argv = [program, "config", "--format", "json"]
        env = {"HOME": str(tmp_path)}
        return subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)

    return configure


def test_there_is_no_default_secret(compose):
    unfilled = compose({})
    assert unfilled.returncode != 0
    assert re.search("(POSTGRES|REDIS)_PASSWORD.*set it in .env", unfilled.stderr)


def test_each_of_several_machines_uses_the_shared_stores_and_one_runs_beat(compose, tmp_path):
    shutil.copytree(REPOSITORY / "deploy", tmp_path / "deploy")
    guide = (REPOSITORY / "docs/admins/several-machines.md").read_text()
    lines = re.search(r"```sh\n(COMPOSE_FILE.*?)```", guide, re.DOTALL)[1]

    def services(more=""):
        changes = {"POSTGRES_PASSWORD=": f"{lines}{more}\nPOSTGRES_PASSWORD=p"}
        changes |= {"REDIS_PASSWORD=": "REDIS_PASSWORD=r", "#WORKERS=1": "WORKERS=3"}
        checked = compose(changes | {"#WEB_PROCESSES=2": "WEB_PROCESSES=4"})
        assert checked.returncode == 0, checked.stderr
        return json.loads(checked.stdout)["services"]

    assert set(services()) == {"web", "worker"}
    found = services("COMPOSE_PROFILES=beat")
    assert set(found) == {"web", "worker", "beat"}
    for variables in (each["environment"] for each in found.values()):
        assert variables["DATABASE_URL"] == "postgres://jobdeck:p@10.0.0.5:5432/jobdeck"
        assert variables["REDIS_URL"] == "redis://:r@10.0.0.5:6379/0"
    assert [each["host_ip"] for each in found["web"]["ports"]] == ["10.0.0.11"]
    assert (found["web"]["command"][-1], found["worker"]["deploy"]["replicas"]) == ("4", 3)


class Containers(ExitStack):
    """Each service as a process. `places` turns the containers' paths and addresses into ours."""

    def __init__(self, root, services, places):
        super().__init__()
        self._root, self._services, self._places = root, services, places

    def _local(self, text):
        pattern = "|".join(map(re.escape, self._places))
        return re.sub(pattern, lambda found: str(self._places[found[0]]), text)

    def _options(self, name):
        path = os.pathsep.join([str(Path(JOBDECK).parent), os.environ["PATH"]])
        variables = self._services[name]["environment"]
        env = {key: self._local(value) for key, value in variables.items()}
        return {"env": env | {"PATH": path, "HOME": str(self._root)}, "cwd": self._root}

    def run(self, name, *argv):
        return subprocess.run(argv, capture_output=True, text=True, **self._options(name))

    def is_healthy(self, name):
        kind, *words = map(self._local, self._services[name]["healthcheck"]["test"])
        return self.run(name, *(words if kind == "CMD" else ["sh", "-c", *words])).returncode == 0

    def up(self, name, *more):
        argv = [*map(self._local, self._services[name]["command"]), *more]
        log = self._root / f"{name}.log"
        process = Process(argv, log, lambda _: self.is_healthy(name), **self._options(name))
        assert not self.is_healthy(name)
        return self.enter_context(process)


@pytest.mark.long
def test_from_the_examples_to_a_job_and_a_new_key(tmp_path, compose, slurm, postgres):
    need_program("redis-server")
    port, web_port = free_port(), free_port()
    address = f"https://127.0.0.1:{port}/jobdeck"
    checked = compose(
        {
            "POSTGRES_PASSWORD=": f"POSTGRES_PASSWORD={postgres.password}",
            "REDIS_PASSWORD=": "REDIS_PASSWORD=0123abcd",
            "=https://hpc.example.edu/jobdeck": f"={address}",
            "=172.29.86.1": f"={PROXY_ADDRESS}",
            "=192.0.2.7": "=127.0.0.1",
        }
    )
    assert checked.returncode == 0, checked.stderr
    services = json.loads(checked.stdout)["services"]
    assert set(services) == {"web", "worker", "beat", "postgres", "redis"}
    site, keys = tmp_path / "site", tmp_path / "keys"
    places = {
        "postgres:5432/jobdeck": f"127.0.0.1:{postgres.port}/{postgres.new_database()}",
        "5432": postgres.port,
        "@redis:": "@127.0.0.1:",
        "6379": free_port(),
        "0.0.0.0": "127.0.0.1",
        "8642": web_port,
        "/var/lib/jobdeck": keys,
        "/etc/jobdeck": site,
        "/tmp/": f"{tmp_path}/",
    }
    with Containers(tmp_path, services, places) as containers:
        assert containers.is_healthy("postgres")
        containers.up("redis", "--bind", "127.0.0.1")

        def authority(*options):
            made = containers.run("web", "jobdeck", "authority", "--group", GROUP, *options)
            key, *sshd_lines = [line for line in made.stdout.splitlines() if line[0] != "#"]
            return f"{key}\n", "\n".join(sshd_lines)

        key, sshd_lines = authority()
        assert authority()[0] == key
        assert (keys / "authority").stat().st_mode & 0o777 == 0o600
        trusted = tmp_path / "trusted.pub"
        trusted.write_text(key)
        lines = replaced(sshd_lines, {"/etc/ssh/jobdeck_authority.pub": trusted})
        sshd = containers.enter_context(Sshd(config=lines))

        site.mkdir()
        filled_in = {
            "login.example.edu": sshd.host,
            "port = 22": f"port = {sshd.port}",
            "jobdeck-poll": "deckpoll",
            "# env": "env",
            "/etc/slurm/oakley.conf": slurm.env["SLURM_CONF"],
        }
        example = (REPOSITORY / "deploy/clusters.toml").read_text()
        (site / "clusters.toml").write_text(replaced(example, filled_in))

        def check():
            return containers.run("web", "jobdeck", "check", "--user", "ada")

        first = check()
        assert first.returncode == 1
        subprocess.run(re.search(r"ssh-keyscan .*", first.stdout)[0], shell=True, check=True)
        second = check()
        assert second.returncode == 0, second.stdout + second.stderr
        assert re.findall(r"ok   (.*?):", second.stdout) == [
            *("database", "broker", "authority", "host key", "login", "commands", "listing"),
            *("other users' jobs", "clock", "user", "jobs directory"),
        ]

        for name in ("web", "beat", "worker"):
            containers.up(name)
        nginx = containers.enter_context(Nginx(tmp_path, port, web_port, "/jobdeck"))

        def runs_as(name):
            token = containers.run("web", "jobdeck", "token", "--user", name).stdout.strip()
            with Api(address, token, verify=nginx.trust) as api:
                job = api.run(api.new_job("id -un"))
                return wait_for(lambda: api.output(job).strip())

        assert runs_as("ada") == "ada"
        assert "skip WebSocket" in second.stdout
        assert "ok   WebSocket" in check().stdout

        # docs/admins/signing-key.md: replacing the key, with no restart.
        new_key, _ = authority("--data-dir", str(keys / "next"))
        trusted.write_text(key + new_key)
        (keys / "next/authority").replace(keys / "authority")
        trusted.write_text(new_key)
        sshd.drop_connections()
        assert runs_as("ben") == "ben"
        trusted.write_text(key)
        assert "FAIL login: The portal's certificate" in check().stdout
