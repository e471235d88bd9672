"""`python manage.py`, as in any Django project."""

import os
import re
import signal
import subprocess
from contextlib import suppress

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.portals.migrated_database import MANAGE
from tests.support.portals.personal import LOCAL_CONFIG, LOOPBACK, Api, Portal
from tests.support.waiting import free_port, is_listening, wait_for


@pytest.fixture
def portal(tmp_path):
    """Never started: it lends its home, data and configuration."""
    portal = Portal(tmp_path, config=LOCAL_CONFIG)
    portal.env["JOBDECK_DATA_DIR"] = str(portal.data)
    portal.env["JOBDECK_CONFIG"] = str(tmp_path / "config.toml")
    return portal


def manage(portal, *arguments):
    return subprocess.run(
        [*MANAGE, *arguments], env=portal.env, capture_output=True, text=True, timeout=120
    )


def test_check_finds_nothing_wrong(portal):
    done = manage(portal, "check")

    assert (done.returncode, done.stderr) == (0, "")
    assert "no issues" in done.stdout


def test_check_names_the_file_the_key_and_the_fix(portal, tmp_path):
    (tmp_path / "config.toml").write_text('[clusters.oakley]\nscheduler = "slurm"\ntitel = "Oak"')

    done = manage(portal, "check")

    assert done.returncode == 1
    assert f"{tmp_path}/config.toml: clusters.oakley.titel" in done.stderr
    assert "Did you mean title?" in done.stderr


def test_migrate_and_runserver_run_a_job(portal, tmp_path):
    assert "Applying active.0001_initial... OK" in manage(portal, "migrate").stdout
    port, log = free_port(), tmp_path / "runserver.log"
    address = f"http://127.0.0.1:{port}"
    with log.open("w") as output:
        server = subprocess.Popen(
            [*MANAGE, "runserver", f"127.0.0.1:{port}"],
            env=portal.env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            # A test run in a shell's background would pass on that Ctrl-C is ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        wait_for(lambda: "Ctrl-C" in log.read_text() or server.poll() is not None)
        link = re.search(rf"{address}/sign-in/\S+", log.read_text())
        assert link, log.read_text()
        with httpx.Client(follow_redirects=True, **LOOPBACK) as visitor:
            assert visitor.get(link[0]).url.path == "/"
            assert visitor.get(f"{address}/static/portal/app.js").status_code == 200
        with Api(address, portal.command("token").stdout.strip()) as api:
            assert api.run(api.new_job("true"))["state"] == "completed"
        with pytest.raises(InvalidStatus, match="401"):  # Django's own server would give 404.
            connect(f"ws://127.0.0.1:{port}/changes/", proxy=None)
        os.killpg(server.pid, signal.SIGINT)
        assert server.wait(30) == 0
        wait_for(lambda: not is_listening(port))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)

    assert "Traceback" not in log.read_text()
