"""Links in copies over SSH, and in the templates that a site keeps on the portal's machine."""

import shutil

import pytest

from jobs.composer.models import Job
from tests.support.pages.linked_template import (
    assert_whole,
    check_every_copy_on_one_machine,
    make_template,
)
from tests.support.portals.in_process import words


def test_every_copy_on_a_login_node(jobdeck_site):
    check_every_copy_on_one_machine(jobdeck_site.member("ada"))


@pytest.fixture
def site_template(jobdeck_site, settings):
    settings.SITE_TEMPLATES_DIR = jobdeck_site.root / "templates"
    return make_template(settings.SITE_TEMPLATES_DIR)


def test_another_machine_gets_the_content(jobdeck_site, site_template):
    ada = jobdeck_site.member("ada")

    job = ada.new_job(template="linked")
    shutil.rmtree(site_template.parent)

    assert_whole(job.directory)


def test_content_counts_towards_the_copy_limit(jobdeck_site, site_template, settings):
    settings.COPY_LIMIT_BYTES = 1024
    (site_template / "data/big").write_bytes(bytes(2048))

    refusal = jobdeck_site.member("ada").request("POST", "jobs", {"template": "linked"})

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
    jobdeck_site, site_template, link, target
):
    for folder in (jobdeck_site.root / "private", site_template.parent / ".git"):
        folder.mkdir()
        (folder / "key").write_text("name: hunter2\n")
    (site_template.parent / link).unlink(missing_ok=True)
    (site_template.parent / link).symlink_to(target.format(root=jobdeck_site.root))
    ada = jobdeck_site.member("ada")

    refusal = ada.request("POST", "jobs", {"template": "linked"})

    assert "leads out of the site's templates" in refusal.json()["detail"]
    assert not Job.objects.exists()
    assert "hunter2" not in words(ada.browser.get("/jobs/new/?template=linked"))
