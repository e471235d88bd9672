"""Jobdeck's own data is closed to others, however it was set up."""

from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from portal import startup
from portal.settings import environment, site
from scheduler.model.errors import Unreachable
from tests.support.waiting import wait_for


def test_open_data_directory_is_closed_and_other_files_are_left_alone(tmp_path, monkeypatch):
    secret = ["authority", "secret-key", "sign-in-secret", "jobdeck.sqlite3", "jobdeck.sqlite3-wal"]
    for name in (*secret, "notes.txt"):
        (tmp_path / name).touch()
        (tmp_path / name).chmod(0o664)
    (tmp_path / "queues").mkdir()
    for directory in (tmp_path, tmp_path / "queues"):
        directory.chmod(0o775)
    monkeypatch.setenv("JOBDECK_DATA_DIR", str(tmp_path))

    environment.data_directory()

    modes = {file.name: file.stat().st_mode & 0o777 for file in tmp_path.iterdir()}
    assert modes == dict.fromkeys(secret, 0o600) | {"queues": 0o700, "notes.txt": 0o664}
    assert tmp_path.stat().st_mode & 0o777 == 0o755


def test_postgresql_on_another_machine_must_ask_for_a_password(postgres, monkeypatch):
    def reach(database):
        parameters = psycopg.conninfo.conninfo_to_dict(postgres.url(database))
        stand_in = SimpleNamespace(get_connection_params=lambda: parameters)
        monkeypatch.setattr(startup, "connection", stand_in)
        startup.check_database()

    def asks_for_password(database):
        with psycopg.connect(postgres.url(database)) as made:
            return made.pgconn.used_password

    trusting = postgres.new_database()
    with psycopg.connect(postgres.url()) as server:
        rules = Path(server.execute("SHOW hba_file").fetchone()[0])
        rules.write_text(f"host {trusting} jobdeck 127.0.0.1/32 trust\n{rules.read_text()}")
        server.execute("SELECT pg_reload_conf()")
    wait_for(lambda: not asks_for_password(trusting))
    reach(trusting)

    monkeypatch.setattr(site, "is_loopback", lambda _: False)
    reach("postgres")
    with pytest.raises(Unreachable, match=r"asks for no password.*pg_hba\.conf"):
        reach(trusting)
