"""A relative link reaches the same content in a copy as it did in the original."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from jobs.composer import own_templates
from jobs.composer.models import Job
from tests.support.deck import words

SCRIPT = "#!/bin/bash\ncat data/table inside back > seen\n"
LINKS = {
    "s.sh": "../common/s.sh",
    "data": "../common/data",
    "inside": "sub/own",
    "sub/up": "../inside",
    "back": "../linked/sub/own",
    "roundabout": "data/../s.sh",
    "dangling": "../common/later",
    "absolute": "/scratch/shared",
}


def make_template(shelf):
    """`shelf` gets the template `linked`, and the folder `common` that it draws on."""
    for name, text in {
        "common/s.sh": SCRIPT,
        "common/data/table": "shared\n",
        "common/units": "kelvin\n",
        "linked/sub/own": "own\n",
    }.items():
        (shelf / name).parent.mkdir(parents=True, exist_ok=True)
        (shelf / name).write_text(text)
    (shelf / "common/s.sh").chmod(0o755)
    (shelf / "common/data/units").symlink_to("../units")
    (shelf / "common/data/again").symlink_to("../data")
    for name, target in LINKS.items():
        (shelf / "linked" / name).symlink_to(target)
    return shelf / "linked"


def assert_whole(copy):
    copy = Path(copy)
    assert not (copy / "s.sh").is_symlink()
    assert os.access(copy / "s.sh", os.X_OK)
    assert (copy / "s.sh").read_text() == (copy / "roundabout").read_text() == SCRIPT
    assert (copy / "data/again/table").read_text() == "shared\n"
    assert (copy / "data/units").read_text() == "kelvin\n"
    for name in ("inside", "sub/up", "absolute"):
        assert os.readlink(copy / name) == LINKS[name]
    assert os.readlink(copy / "back") == "sub/own"


@pytest.fixture(params=["local", "ssh"])
def user(request, transactional_db):
    if request.param == "local":
        yield request.getfixturevalue("deck")
        return
    ada = request.getfixturevalue("site_deck").member("ada")
    yield ada
    for name in ("jobdeck", "work"):
        shutil.rmtree(ada.home / name)


def test_every_copy_on_one_machine(user):
    template = make_template(user.home / "jobdeck/templates")
    project = make_template(user.home / "work")
    subprocess.run(["chown", "-hR", f"--reference={user.home}", user.home], check=True)
    in_place = user.call("POST", "jobs", {"path": f"{project}/s.sh", "in_place": True})
    template_id = f"{in_place['cluster']}:linked"

    made = user.run(user.new_job(template=template_id))
    saved = own_templates.save_job(Job.objects.get(pk=in_place["id"]), name="Saved", notes="")
    copies = [
        user.call("POST", "jobs", source)["directory"]
        for source in ({"path": f"{project}/s.sh"}, {"copy_of": in_place["id"]})
    ]

    assert Path(made.directory, "seen").read_text() == "shared\nown\nown\n"
    assert_whole(made.directory)
    assert os.readlink(f"{made.directory}/data") == f"{template.parent}/common/data"
    for copy in (*copies, template.parent / saved.partition(":")[2]):
        assert_whole(copy)
        assert os.readlink(f"{copy}/dangling") == f"{project.parent}/common/later"


@pytest.mark.parametrize("parameters", ["", "parameters: {word: {default: hi}}"])
@pytest.mark.parametrize("script", ["bin/s.sh", "alias.sh"])
def test_script_behind_several_links_becomes_the_jobs_own(deck, script, parameters):
    template = make_template(deck.home / "jobdeck/templates")
    (template / "bin").symlink_to("../common")
    (template / "alias.sh").symlink_to("s.sh")
    (template / "manifest.yml").write_text(f"script: {script}\n{parameters}")

    job = deck.new_job(template="local:linked")

    assert Path(job.directory, script).resolve().is_relative_to(job.directory)
    assert ("word=hi" in Path(job.directory, script).read_text()) == bool(parameters)
    assert (template / "s.sh").read_text() == SCRIPT


@pytest.fixture
def site_template(site_deck, settings):
    settings.SITE_TEMPLATES_DIR = site_deck.root / "templates"
    return make_template(settings.SITE_TEMPLATES_DIR)


def test_another_machine_gets_the_content(site_deck, site_template):
    ada = site_deck.member("ada")

    job = ada.new_job(template="linked")
    shutil.rmtree(site_template.parent)

    assert_whole(job.directory)


def test_content_counts_towards_the_copy_limit(site_deck, site_template, settings):
    settings.COPY_LIMIT_BYTES = 1024
    (site_template / "data/big").write_bytes(bytes(2048))

    refusal = site_deck.member("ada").request("POST", "jobs", {"template": "linked"})

    assert refusal.status_code == 413
    assert "more than 1 KiB" in refusal.json()["detail"]
    assert "link data " in refusal.json()["detail"]


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("linked/key", "../../private/key"),
        ("linked/all", ".."),
        ("linked/history", "../.git/key"),
        ("common/data/key", "../../../private/key"),
        ("common/s.sh", "{root}/private/key"),
        ("linked/manifest.yml", "../../private/key"),
    ],
)
def test_sites_template_shows_nothing_else_of_the_portals_machine(
    site_deck, site_template, link, target
):
    for folder in (site_deck.root / "private", site_template.parent / ".git"):
        folder.mkdir()
        (folder / "key").write_text("name: hunter2\n")
    (site_template.parent / link).unlink(missing_ok=True)
    (site_template.parent / link).symlink_to(target.format(root=site_deck.root))
    ada = site_deck.member("ada")

    refusal = ada.request("POST", "jobs", {"template": "linked"})

    assert "leads out of the site's templates" in refusal.json()["detail"]
    assert not Job.objects.exists()
    assert "hunter2" not in words(ada.browser.get("/jobs/new/?template=linked"))
