"""The commands of docs/admins/backup.md, run as they stand there.

A site's quick form is in test_site.py.
"""

import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import httpx
import psycopg
import pytest

from tests.faults.make_stored_data import RECORDINGS, TOKEN
from tests.faults.test_stored_data import start_on
from tests.support.pages.http_clients import signed_in_to_portal, signed_in_to_site
from tests.support.paths import JOBDECK, REPOSITORY
from tests.support.portals.personal import LOCAL_CONFIG, LOOPBACK, Api, Portal
from tests.support.session.requirements import need_program
from tests.support.waiting import is_listening, wait_for

UNTIL_GO = "until [ -e go ]; do sleep 0.1; done"
COUNTED = "echo ran >>runs"


def run_documented(heading, env, directory):
    guide = (REPOSITORY / "docs/admins/backup.md").read_text()
    commands = re.search(rf"\n## {heading}\n.*?```sh\n(.*?)```", guide, re.DOTALL)[1]
    env = env | {"PATH": f"{Path(JOBDECK).parent}:{env['PATH']}"}
    subprocess.run(["sh", "-ec", commands], env=env, cwd=directory, check=True)


def assert_paused(api):
    refused = api.get("jobs")
    assert (refused.status_code, "restored from a backup" in refused.text) == (401, True)


def resume_newest_token(pages):
    page = pages.get("/tokens/").text
    assert "restored from a backup" in page
    pages.post(re.search(r"/tokens/\d+/resume/", page)[0]).raise_for_status()


def submitted(api, job, state):
    api.call("POST", f"jobs/{job['id']}/submit")
    return api.wait_for_state(job, state)


def test_personal_portal(tmp_path, request):
    need_program("sqlite3")
    portal = Portal(tmp_path, config=LOCAL_CONFIG).start()
    request.addfinalizer(portal.close)
    env = portal.env | {"JOBDECK_DATA_DIR": str(portal.data)}
    with signed_in_to_portal(portal) as earlier:
        made = earlier.post("/tokens/new/", data={"name": "leaked", "days": 7}).text
        leaked = Api(portal.address, re.search(r'value="(jobdeck_[^"]+)"', made)[1])
        request.addfinalizer(leaked.close)
        api = portal.api
        ended = api.run(api.new_job("exit 3"))
        running = submitted(api, api.new_job(f"#SBATCH -c 4\n{UNTIL_GO}"), "running")
        waiting = submitted(api, api.new_job(COUNTED), "queued")
        run_documented("Back up a personal portal", env, portal.home)
        earlier.post("/tokens/1/revoke/").raise_for_status()
        assert leaked.get("jobs").status_code == 401
        Path(running["directory"], "go").touch()
        later = api.run(api.new_job("true"))
        api.wait_for_state(waiting, "completed")
        cookies = earlier.cookies

    portal.stop()
    (portal.data / "jobdeck.sqlite3").write_bytes(b"damaged")
    shutil.rmtree(portal.data / "queues")
    run_documented("Restore a personal portal", env, portal.home)
    portal.start()

    assert httpx.get(f"{portal.address}/jobs/", cookies=cookies, **LOOPBACK).is_redirect
    assert_paused(api)
    with signed_in_to_portal(portal) as pages:
        resume_newest_token(pages)
    assert_paused(leaked)
    assert api.call("GET", "jobs")["count"] == 3
    assert api.call("GET", f"jobs/{ended['id']}") == ended
    api.wait_for_state(running, "ended")
    api.wait_for_state(waiting, "held")
    assert "may have run" in api.call("GET", f"queue/local/{waiting['scheduler_id']}")["reason"]
    assert int(api.run(ended)["scheduler_id"]) > int(later["scheduler_id"])
    assert Path(waiting["directory"], "runs").read_text() == "ran\n"
    for file in (portal.data, portal.data / "jobdeck.sqlite3", portal.home / "jobdeck-backup"):
        assert not file.stat().st_mode & 0o077


def test_command_does_the_same_for_data_that_cannot_be_told_from_an_upgrade(tmp_path, request):
    portal, _ = start_on(RECORDINGS / "0.2.0", tmp_path, request)
    with (
        closing(sqlite3.connect(portal.data / "jobdeck.sqlite3", timeout=30)) as database,
        database,
    ):
        # It is deleted once it has left the queue.
        database.execute("UPDATE composer_job SET deletion = 'files' WHERE name = 'Held'")
    with Api(portal.address, TOKEN) as api:
        (held,) = api.call("GET", "jobs", params={"state": "held"})["items"]
        env = portal.env | {"JOBDECK_DATA_DIR": str(portal.data)}
        run_documented("Finish a restore", env, portal.home)
        assert_paused(api)

    api, entry = portal.api, f"queue/local/{held['scheduler_id']}"
    wait_for(lambda: api.call("GET", entry)["obstacle"] == "held_after_restore")
    assert "not deleted" in api.call("GET", f"jobs/{held['id']}")["problem"]


def restore_repeats_nothing(deployment, directory):
    """A signal and a submit wait for the worker when the backup is made, and are then sent."""
    need_program("pg_dump")
    site, api = deployment.site, deployment.api
    running = deployment.new_job(f"trap 'echo got >>signals' USR1; touch ready; {UNTIL_GO}")
    waiting = deployment.new_job(f"#SBATCH -J own-name -o own.log\n{COUNTED}; echo done")
    running = submitted(api, running, "running")
    wait_for(Path(running["directory"], "ready").exists)
    with deployment.down("worker 1", "worker 2"):
        deployment.submit(waiting)
        sent = api.post(f"queue/oakley/{running['scheduler_id']}/signal?signal=USR1")
        run_documented("Back up a site", site.env, directory)
    ran = api.wait_for_state(waiting, "completed")
    wait_for(Path(running["directory"], "signals").exists)

    for part in deployment.own_parts:
        deployment.kill(part)
    run_documented("Restore a site", site.env, directory)
    for part in deployment.own_parts:
        deployment.revive(part)
    for web in site.webs:
        web.wait_until_ready()

    assert deployment.browser.get("/jobs/").is_redirect
    assert_paused(api)
    resume_newest_token(signed_in_to_site(site, "ada"))
    assert api.wait_for_state(waiting, "completed")["scheduler_id"] == ran["scheduler_id"]
    assert api.call("GET", sent.headers["Location"].partition("/v1/")[2])["counts"]["unknown"] == 1
    assert Path(waiting["directory"], "runs").read_text() == "ran\n"
    assert Path(running["directory"], "signals").read_text() == "got\n"
    assert deployment.show(running)["state"] == "running"


@pytest.mark.long
def test_site_that_has_lost_its_data(start_site, tmp_path):
    need_program("pg_dump")
    site = start_site(asks="password")
    api = site.api("ada")
    ended = api.run(api.new_job("exit 3"))
    running = submitted(api, api.new_job(UNTIL_GO), "running")
    for process in site.workers:
        process.stop()
    unsent = api.new_job(COUNTED)
    api.call("POST", f"jobs/{unsent['id']}/submit")
    run_documented("Back up a site", site.env, tmp_path)
    api.new_job()

    for process in site.processes:
        process.stop()
    shutil.rmtree(site.env["JOBDECK_DATA_DIR"])
    with psycopg.connect(site.env["DATABASE_URL"]) as database:
        database.execute("DROP TABLE composer_run CASCADE")
        database.execute("CREATE TABLE of_a_later_version (job bigint REFERENCES composer_job)")
    site.slurm.run("ada", "touch", f"{running['directory']}/go")
    run_documented("Restore a site", site.env, tmp_path)
    run_documented("Finish a restore", site.env, tmp_path)
    for process in site.processes:
        process.launch()
    wait_for(lambda: is_listening(site.web_port))

    assert_paused(api)
    token = site.command("token", "--user", "ada").stdout.strip()
    with Api(site.address, token, verify=site.nginx.trust) as api:
        assert api.call("GET", "jobs")["count"] == 3
        assert api.call("GET", f"jobs/{ended['id']}") == ended
        api.wait_for_state(running, "completed")
        api.wait_for_state(unsent, "ended")
        assert api.run(unsent)["state"] == "completed"
    assert Path(unsent["directory"], "runs").read_text() == "ran\n"
