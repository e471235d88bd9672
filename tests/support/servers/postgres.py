"""A pytest plugin whose `postgres` fixture is a real server on a loopback port."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.servers.process import Process
from tests.support.session.requirements import need_program
from tests.support.waiting import free_port


class Postgres:
    def __init__(self, port, password, programs):
        self.port, self.password, self.programs = port, password, programs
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
    server = Postgres(free_port(), secrets.token_hex(8), initdb.resolve().parent)
    (directory / "password").write_text(server.password)
    options = {"cwd": directory}
    if os.geteuid() == 0:  # which PostgreSQL refuses to run as
        options["user"] = "nobody"
        shutil.chown(directory, "nobody")
        shutil.chown(directory / "password", "nobody")
    prepare = [initdb, "-NDdata", "-Ujobdeck", "-Ascram-sha-256", "--pwfile=password", "-EUTF8"]
    subprocess.run([*prepare, "--locale=C.UTF-8"], check=True, capture_output=True, **options)
    serve = [initdb.with_name("postgres"), "-Ddata", "-F", "-h127.0.0.1", "-k", ""]
    with Process([*serve, "-p", server.port], directory / "log", server.answers, **options) as run:
        server.process = run
        yield server
        run.stop(signal.SIGINT)
    shutil.rmtree(directory)
