"""PostgreSQL, Redis, nginx and an OpenID Connect provider, each real and on a loopback port."""

import os
import secrets
import shutil
import signal
import ssl
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.support.clusters import has_ended
from tests.support.needs import INSTALL_TOOLS, lacks, need_program
from tests.support.waiting import free_port, is_listening, wait_for

REPOSITORY = Path(__file__).parents[2]
TOOLS = REPOSITORY / ".tools"  # .ci/test-tools fills it
PROXY_ADDRESS = "127.0.0.2"  # nginx's, so that a test's own requests come from elsewhere


class Process:
    """A program that runs for the length of a `with` block. `is_ready` gets the `Process`."""

    def __init__(self, argv, log_file, is_ready, **options):
        self._argv, self._log_file, self._is_ready = list(map(str, argv)), log_file, is_ready
        self._options = options
        self._process = None
        self._log_start = 0

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    @property
    def pid(self):
        return self._process.pid

    @property
    def log(self):
        return self._log_file.read_text(errors="replace")

    @property
    def log_since_launch(self):
        return self._log_file.read_bytes()[self._log_start :].decode(errors="replace")

    def launch(self):
        with self._log_file.open("a") as log:
            self._log_start = log.tell()
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._process = subprocess.Popen(
                self._argv, start_new_session=True, **streams, **self._options
            )
        return self

    def wait_until_ready(self):
        wait_for(lambda: self._process.poll() is not None or self._is_ready(self), timeout=120)
        assert self._process.poll() is None, self.log
        return self

    def start(self):
        return self.launch().wait_until_ready()

    def stop(self, how=signal.SIGTERM):
        """Returns the exit code."""
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, how)
        return self._process.wait(60)

    def crash(self):
        """Also ends the children that have left its process group, as PostgreSQL's do."""
        assert self._process.poll() is None, self.log
        parent = psutil.Process(self.pid)
        parent.suspend()
        children = parent.children(recursive=True)
        for process in children:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.stop(signal.SIGKILL)
        wait_for(lambda: all(map(has_ended, children)))


class Postgres:
    def __init__(self, port, password):
        self.port, self.password = port, password
        self.process = None

    def url(self, database="postgres"):
        return f"postgres://jobdeck:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"site_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return name

    def answers(self, _):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True


@pytest.fixture(scope="session")
def postgres():
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debians[-1] if debians else Path(need_program("initdb"))
    directory = Path(tempfile.mkdtemp(prefix="jobdeck-postgres-"))
    server = Postgres(free_port(), secrets.token_hex(8))
    (directory / "password").write_text(server.password)
    options = {"cwd": directory}
    if os.geteuid() == 0:  # which PostgreSQL refuses to run as
        options["user"] = "nobody"
        shutil.chown(directory, "nobody")
        shutil.chown(directory / "password", "nobody")
    prepare = [initdb, "-NDdata", "-Ujobdeck", "-Ascram-sha-256", "--pwfile=password", "-EUTF8"]
    subprocess.run([*prepare, "--locale=C.UTF-8"], check=True, capture_output=True, **options)
    serve = [initdb.with_name("postgres"), "-Ddata", "-F", "-h127.0.0.1", "-k", "", "-N300"]
    with Process([*serve, "-p", server.port], directory / "log", server.answers, **options) as run:
        server.process = run
        yield server
        run.stop(signal.SIGINT)
    shutil.rmtree(directory)


def redis_server(directory, port):
    argv = [need_program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    return Process(argv, directory / "redis.log", lambda _: is_listening(port), cwd=directory)


class Nginx(Process):
    """With deploy/nginx.conf. `passwords` makes it sign users in, and name them in the header."""

    def __init__(self, directory, port, upstream_port, prefix, passwords=None):
        self.certificate, key = directory / "certificate.pem", directory / "key.pem"
        make = [need_program("openssl"), "req", "-x509", "-nodes", "-newkey", "rsa:2048"]
        make += ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(
            [*make, "-out", self.certificate, "-keyout", key], check=True, capture_output=True
        )
        changes = {
            "listen 443": f"listen 127.0.0.1:{port}",
            "/etc/ssl/certs/hpc.example.edu.pem": str(self.certificate),
            "/etc/ssl/private/hpc.example.edu.key": str(key),
            "location /jobdeck/": f"location {prefix}/",
            "127.0.0.1:8642;": f"127.0.0.1:{upstream_port}; proxy_bind {PROXY_ADDRESS};",
        }
        if passwords:
            lines = [f"{name}:{{PLAIN}}{password}\n" for name, password in passwords.items()]
            (directory / "users").write_text("".join(lines))
            changes['X-Remote-User "";'] = (
                "X-Remote-User $remote_user; auth_basic site; auth_basic_user_file users;"
            )
        server = replaced((REPOSITORY / "deploy/nginx.conf").read_text(), changes)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        (directory / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}\n"
            f"http {{ access_log off; {scratch}\n{server}}}"
        )
        argv = [need_program("nginx"), "-e", "stderr", "-p", directory, "-c", "nginx.conf"]
        super().__init__(argv, directory / "nginx.log", lambda _: is_listening(port))

    @property
    def trust(self):
        """For httpx's `verify`."""
        return ssl.create_default_context(cafile=self.certificate)


def oidc_provider(directory, port, redirect_address, secret):
    """Its sign-in page takes any name and password."""
    if not (TOOLS / "node_modules/oidc-provider").exists():
        lacks("oidc-provider", INSTALL_TOOLS)
    script = Path(__file__).with_name("oidc_provider.mjs")
    (rules := directory / "oidc-rules.json").write_text("{}")
    argv = [need_program("node"), script, TOOLS, port, redirect_address, secret, rules]
    return Process(argv, directory / "oidc.log", lambda _: is_listening(port))


def replaced(text, changes):
    for old, new in changes.items():
        assert old in text, f"{old!r} is not in {text}"
        text = text.replace(old, str(new))
    return text
