"""A full disk under the jobs' directories, and under the portal's own data."""

import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest

from tests.support.pages.http_clients import signed_in_to_portal, signed_in_to_site
from tests.support.portals.personal import LOCAL_CONFIG, Portal
from tests.support.portals.site import Site
from tests.support.servers.postgres import Postgres
from tests.support.system.file_systems import fill, small_disk
from tests.support.waiting import wait_for

PAGES = ("/jobs/", "/active/", "/history/", "/clusters/")
FROM_SCRIPT = {"HX-Request": "true"}


def says_full(response):
    return response.status_code == 507 and "is full" in response.text


@pytest.fixture(scope="module")
def portal(tmp_path_factory):
    """Its data is on a disk of its own."""
    with small_disk(tmp_path_factory.mktemp("disk"), 40) as disk:
        portal = Portal(tmp_path_factory.mktemp("portal"), config=LOCAL_CONFIG)
        (portal.home / "jobdeck").mkdir()
        portal.data.symlink_to(disk)
        portal.start()
        try:
            yield portal
        finally:
            portal.close()


class OnSmallDisk(Postgres):
    """Its new databases are in a tablespace. The write-ahead log, which all share, is not."""

    def __init__(self, server, disk):
        super().__init__(server.port, server.password, server.programs)
        self.disk = disk

    def new_database(self):
        self.run(f"CREATE TABLESPACE small LOCATION '{self.disk}'")
        self.run("CREATE DATABASE on_small_disk TABLESPACE small")
        return "on_small_disk"

    def drop(self):
        self.run("DROP DATABASE IF EXISTS on_small_disk WITH (FORCE)")
        self.run("DROP TABLESPACE IF EXISTS small")

    def run(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)


@pytest.fixture(scope="module")
def site(tmp_path_factory, slurm, postgres):
    with ExitStack() as stack:
        disk = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jobdeck-disk-")))
        shutil.chown(disk, "nobody")
        server = OnSmallDisk(postgres, stack.enter_context(small_disk(disk, 40)))
        stack.callback(server.drop)
        site = Site(tmp_path_factory.mktemp("site"), slurm, server, asks="password")
        yield stack.enter_context(site).start()


def check_full_job_directories(api, pages, jobs_directory):
    with small_disk(jobs_directory, 2):
        job, spare = api.new_job("echo whole"), api.new_job()
        directory, files = Path(job["directory"]), f"jobs/{job['id']}/files"
        script = (directory / "job.sh").read_bytes()
        api.call("PUT", f"{files}/old.dat", content=b"old")
        fill(directory / "output.dat")
        before = sorted(jobs_directory.rglob("*"))

        assert says_full(api.put(f"{files}/job.sh", content=b"#!/bin/bash\nfalse\n"))
        assert says_full(api.put(f"{files}/new.dat", content=bytes(30_000)))
        assert says_full(api.post("jobs", json={"template": "hello"}))
        assert says_full(api.post("jobs", json={"copy_of": job["id"]}))
        save = f"/jobs/{job['id']}/files/save/?path=job.sh"
        assert says_full(pages.put(save, content=b"false\n", headers=FROM_SCRIPT))
        api.call("POST", f"jobs/{job['id']}/submit")
        assert "is full" in wait_for(lambda: api.call("GET", f"jobs/{job['id']}")["problem"])
        assert "is full" in pages.get(f"/jobs/{job['id']}/").text

        assert sorted(jobs_directory.rglob("*")) == before
        assert api.get(f"{files}/job.sh").content == script
        api.call("DELETE", f"{files}/old.dat")
        fill(directory / "output.dat")
        api.call("DELETE", f"jobs/{spare['id']}", params={"files": True})
        assert not Path(spare["directory"]).exists()

        api.call("DELETE", f"{files}/output.dat")
        ended = api.run(job)
        wait_for(lambda: api.output(ended) == "whole\n")
        assert len(ended["runs"]) == 1


def first_refusal(api, job):
    """A database has room of its own, which lasts a while. Returns the last change it took, too."""
    taken = job["options"]["arguments"]
    for number in range(3000):
        # Such text cannot be compressed.
        arguments = [f"--comment={number}-{hash((number, each))}" for each in range(100)]
        answer = api.patch(f"jobs/{job['id']}", json={"options": {"arguments": arguments}})
        if not answer.is_success:
            return answer, taken
        taken = arguments
    pytest.fail("the database never ran out of room")


def test_job_directories_of_a_personal_portal(portal):
    with signed_in_to_portal(portal) as pages:
        check_full_job_directories(portal.api, pages, portal.home / "jobdeck")


@pytest.mark.long
def test_job_directories_of_a_site(site):
    jobs_directory = site.sshd.home("ada") / "jobdeck"
    jobs_directory.mkdir()
    shutil.chown(jobs_directory, "ada")
    check_full_job_directories(site.api("ada"), signed_in_to_site(site, "ada"), jobs_directory)


def test_data_of_a_personal_portal(portal):
    api, filler = portal.api, portal.data / "filler"
    job, doomed, doomed_too = api.new_job(), api.new_job(), api.new_job()
    running = api.new_job("until [ -e go ]; do sleep 0.2; done; touch gone; exit 3")
    api.call("POST", f"jobs/{running['id']}/submit")
    api.wait_for_state(running, "running")
    with signed_in_to_portal(portal) as pages:
        fill(filler)
        refusal, taken = first_refusal(api, job)
        assert says_full(refusal)
        Path(running["directory"], "go").touch()
        wait_for(Path(running["directory"], "gone").exists)

        def refused(request):
            """What another process gives back lets a little through."""
            return wait_for(lambda: fill(filler) or says_full(request()))

        refused(lambda: pages.post("/tokens/new/", data={"name": "another", "days": 7}))
        refused(lambda: api.post("jobs", json={"template": "hello"}))
        jobs = api.call("GET", "jobs")["items"]
        listed = {Path(each["directory"]) for each in jobs}
        assert set((portal.home / "jobdeck").iterdir()) <= listed
        assert api.call("GET", f"jobs/{job['id']}")["options"]["arguments"] == taken
        for page in (*PAGES, f"/jobs/{job['id']}/"):
            assert pages.get(page).status_code == 200

        api.call("DELETE", f"jobs/{doomed['id']}", params={"files": True})
        fill(filler)
        deleted = pages.post(f"/jobs/{doomed_too['id']}/delete/", data={"files": "on"})
        assert "was deleted, with its files" in deleted.text

    filler.unlink()
    assert api.wait_for_state(running, "failed", "completed", "ended")["exit_code"] == 3
    assert api.run(api.new_job("true"))["state"] == "completed"
    wait_for(lambda: (portal.data / "reserve").stat().st_size == 8 * 1024**2)
    with closing(sqlite3.connect(portal.data / "jobdeck.sqlite3")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert "Traceback" not in portal.log, portal.log


def test_personal_portal_starts_on_a_full_disk(portal):
    job = portal.api.new_job()
    portal.stop()
    fill(portal.data / "filler")
    portal.start()
    with signed_in_to_portal(portal) as pages:
        assert pages.get("/jobs/").status_code == 200
    portal.api.call("DELETE", f"jobs/{job['id']}", params={"files": True})
    (portal.data / "filler").unlink()


@pytest.mark.long
def test_database_of_a_site(site):
    api, pages, filler = (
        site.api("ben"),
        signed_in_to_site(site, "ben"),
        site.postgres.disk / "filler",
    )
    job, doomed = api.new_job("true"), api.new_job()
    fill(filler)
    try:
        refusal, taken = first_refusal(api, job)
        assert says_full(refusal)
        assert api.call("GET", f"jobs/{job['id']}")["options"]["arguments"] == taken
        for page in PAGES:
            assert pages.get(page).status_code == 200
        # Until the audit log has no room either.
        name = f"jobs/{doomed['id']}/files/{'x' * 250}"

        def has_missed_the_audit_log():
            for _ in range(10):
                api.call("PUT", name, content=b"x")
                api.call("DELETE", name)
            return "Not in the audit log" in site.web.log

        wait_for(has_missed_the_audit_log, timeout=120)
    finally:
        filler.unlink()
    api.call("PATCH", f"jobs/{job['id']}", json={"options": {"arguments": []}})
    assert api.run(job)["state"] == "completed"
    assert not any("Traceback" in each.log for each in site.processes)
