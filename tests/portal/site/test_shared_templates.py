"""A folder of templates that several users share, each with their own rights."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from jobs.composer.job_templates import template_sources
from jobs.composer.own_templates import saving
from tests.support.pages.save_dialog import posted_by
from tests.support.portals.in_process import page_of, words
from tests.support.system.permissions import rights


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:
        shutil.chown(name, group="chem")
        Path(name).chmod(0o2770)
        yield name


def test_one_member_saves_it_another_runs_it_and_an_outsider_is_refused(jobdeck_site, folder):
    ada, ben, cy = map(jobdeck_site.member, ("ada", "ben", "cy"))
    place = {"cluster": "oakley", "path": folder}
    shared = template_sources.add_shared_folder(ada.user, "oakley", folder)
    original = ada.new_job("id -un > who")
    saving.save_job(original, name="Zeolite", notes="", source_id=shared.source_id)

    ben.htmx.post("/jobs/new/shared/", place)
    (template,) = ben.call("GET", "templates?q=zeolite")["items"]
    job = ben.run(ben.new_job(template=template["id"]))
    assert Path(job.directory, "who").read_text() == "ben\n"

    assert "Permission denied" in words(cy.htmx.post("/jobs/new/shared/", place))
    assert cy.call("GET", "templates?q=zeolite")["items"] == []


def test_dialog_says_who_can_read_and_only_a_tick_opens_private_files(jobdeck_site, folder):
    ada = jobdeck_site.member("ada")
    shared = template_sources.add_shared_folder(ada.user, "oakley", folder)
    job = ada.new_job("true")
    for name in (".env", "a.tmp", "env/pyvenv.cfg", "src/input", "src/key.txt"):
        ada.call("PUT", f"jobs/{job.pk}/files/{name}", name.encode())
    ada.call("PUT", f"jobs/{job.pk}/files/src/key.txt", b"-----BEGIN PRIVATE KEY-----")
    ada.call("PUT", f"jobs/{job.pk}/files/.gitignore", b"*.tmp")
    subprocess.run(["git", "init", "-q"], cwd=job.directory, user="ada", env={}, check=True)
    address = page_of(job, "save-as-template/", shelf_id=shared.source_id)

    def save(name, **more):
        dialog = ada.htmx.get(address)
        ada.htmx.post(
            address, posted_by(dialog) | {"name": name, "shelf_id": shared.source_id} | more
        )
        (made,) = Path(folder).glob(f"{name}-*")
        saved = sorted(each.name for each in made.rglob("*"))
        assert saved == [".gitignore", "input", "job.sh", "manifest.yml", "src"]
        return words(dialog), rights("ben", made / "src/input")

    said, bens = save("open")
    assert ("You and the group chem will be able to read it" in said, bens) == (True, "r")

    Path(job.directory).chmod(0o700)
    said, bens = save("private")
    assert ("Only you will be able to read it" in said, bens) == (True, "")
    assert save("opened", open_to_group="on")[1] == "r"
