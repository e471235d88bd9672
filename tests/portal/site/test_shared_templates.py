"""A folder of templates that several users share, each with their own rights."""

import shutil
import tempfile
from pathlib import Path

import pytest

from jobs.composer import own_templates, shelves
from tests.support.deck import words


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:
        shutil.chown(name, group="chem")
        Path(name).chmod(0o2770)
        yield name


def test_one_member_saves_it_another_runs_it_and_an_outsider_is_refused(site_deck, folder):
    ada, ben, cy = map(site_deck.member, ("ada", "ben", "cy"))
    place = {"cluster": "oakley", "path": folder}
    shared = shelves.add_shared_folder(ada.user, "oakley", folder)
    original = ada.new_job("id -un > who")
    own_templates.save_job(original, name="Zeolite", notes="", shelf_id=shared.shelf_id)

    ben.htmx.post("/jobs/new/shared/", place)
    (template,) = ben.call("GET", "templates?q=zeolite")["items"]
    job = ben.run(ben.new_job(template=template["id"]))
    assert Path(job.directory, "who").read_text() == "ben\n"

    assert "Permission denied" in words(cy.htmx.post("/jobs/new/shared/", place))
    assert cy.call("GET", "templates?q=zeolite")["items"] == []
