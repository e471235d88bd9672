"""The commands of docs/deployment.md, run as they stand there."""

import re
import shutil
import subprocess

import psycopg
import pytest

from tests.support.needs import need_program
from tests.support.portal import LOCAL_CONFIG, Portal
from tests.support.servers import REPOSITORY
from tests.support.visitors import signed_in
from tests.support.waiting import is_listening, wait_for


def run_documented(heading, env, directory):
    guide = (REPOSITORY / "docs/deployment.md").read_text()
    commands = re.search(rf"### {heading}\n.*?```sh\n(.*?)```", guide, re.DOTALL)[1]
    subprocess.run(["sh", "-ec", commands], env=env, cwd=directory, check=True)


def test_personal_portal(tmp_path, request):
    need_program("sqlite3")
    portal = Portal(tmp_path, config=LOCAL_CONFIG).start()
    request.addfinalizer(portal.close)
    api, env = portal.api, portal.env | {"JOBDECK_DATA_DIR": str(portal.data)}
    job = api.run(api.new_job("exit 3"))
    run_documented("Back up a personal portal", env, portal.home)
    api.new_job()

    portal.stop()
    (portal.data / "jobdeck.sqlite3").write_bytes(b"damaged")
    shutil.rmtree(portal.data / "queues")
    run_documented("Restore a personal portal", env, portal.home)
    portal.start()

    assert api.call("GET", "jobs")["items"] == [job]
    assert api.call("GET", "history")["count"] == 1
    assert int(api.run(job)["scheduler_id"]) == int(job["scheduler_id"]) + 1
    for file in (portal.data, portal.data / "jobdeck.sqlite3", portal.home / "jobdeck-backup"):
        assert not file.stat().st_mode & 0o077


@pytest.mark.long
def test_site(start_site, tmp_path):
    need_program("pg_dump")
    site = start_site(asks="password")
    api, pages = site.api("ada"), signed_in(site, "ada")
    ended = api.run(api.new_job("exit 3"))
    running = api.new_job("until [ -e go ]; do sleep 0.2; done")
    api.call("POST", f"jobs/{running['id']}/submit")
    api.wait_for_state(running, "running")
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
    for process in site.processes:
        process.launch()
    wait_for(lambda: is_listening(site.web_port))

    assert api.call("GET", "jobs")["count"] == 2
    assert api.call("GET", f"jobs/{ended['id']}") == ended
    assert pages.get("/jobs/").url.path == "/jobs/"
    api.wait_for_state(running, "completed")
    assert api.run(api.new_job("true"))["state"] == "completed"
