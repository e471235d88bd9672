"""The researchers' tutorial, followed step by step in a browser to take its pictures."""

import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.screenshots.camera import Camera
from tests.support.portals.personal import LOCAL_CONFIG, Portal
from tests.support.session.requirements import need_program, need_test_users

# The pictures show the machine's name, the user's name and the path of her home directory.
# In namespaces of its own, the portal runs as ada on "laptop", with an empty home.
AS_ADA_ON_A_LAPTOP = """
hostname laptop && mount --bind "$1" "$HOME" && shift &&
exec setpriv --reuid=ada --regid="$(id -g ada)" --init-groups "$@"
"""
UNTIL_THE_JOB_ENDS = 180_000


@pytest.fixture
def portal():
    need_test_users()
    # Only root may enter pytest's own temporary directories.
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        unshare = [need_program("unshare"), "--uts", "--mount"]
        portal = Portal(
            root,
            config=LOCAL_CONFIG,
            env={"HOME": pwd.getpwnam("ada").pw_dir, "PATH": os.defpath},
            wrapper=[*unshare, "sh", "-c", AS_ADA_ON_A_LAPTOP, "sh", root / "home"],
            from_nothing=True,
        )
        for path in (root, portal.home):
            shutil.chown(path, "ada")
        yield portal.start()
        portal.close()


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def follow(page, link):
    page.get_by_role("link", name=link, exact=True).click()


def choose_template(page, template):
    follow(page, "My Jobs")
    page.locator("summary", has_text="New Job").click()
    follow(page, "From a template")
    page.get_by_role("link", name=template).click()
    expect(page.locator("#chosen h2")).to_have_text(template)


def wait_for_state(page, state):
    expect(page.locator("#job-state")).to_contain_text(state, timeout=UNTIL_THE_JOB_ENDS)


def make_a_job(page, camera):
    choose_template(page, "CPU and memory workload")
    page.get_by_label("Name").fill("first-job")
    camera.take("tutorial-new-job", down_to="#chosen")
    press(page, "Create New Job")
    wait_for_state(page, "Not submitted")


def submit_it_and_watch(page, camera):
    press(page, "Submit")
    camera.take("tutorial-output", ".log:has-text('15 of 30 s')", down_to="#next-script")
    wait_for_state(page, "Completed")


def see_what_it_used(page, camera):
    follow(page, "Usage")
    # On a machine that is busy with other work, the job would not get the core that it asked for.
    expect(page.get_by_text("Kept its core")).to_be_visible()
    camera.take("tutorial-usage", ".comparisons", ".chart", down_to=".card:has(.usage)")


def edit_it(page, camera):
    follow(page, "Edit Files")
    page.locator("#editor .ace_scroller").click()
    expect(page.locator("#editor")).to_contain_text("--megabytes 200")
    page.evaluate("ace.edit('editor').find('200')")
    page.keyboard.type("600")
    page.keyboard.press("Control+s")
    expect(page.locator("#save-state")).to_contain_text("Saved")
    press(page, "Submit again")


def mend_the_failure(page, camera):
    wait_for_state(page, "Failed")
    follow(page, "Overview")
    camera.take(
        "tutorial-failed", "#last-errors", "#next-steps", down_to=".answers:has(#next-steps)"
    )
    page.get_by_role("button", name="Submit again with 1 GiB").click()
    wait_for_state(page, "Completed")
    follow(page, "Job Options")
    expect(page.get_by_label("Memory")).to_have_value("1 GiB")
    follow(page, "Runs")
    expect(page.get_by_role("link", name="Run 3", exact=True)).to_be_visible()


def run_a_sweep(page, camera):
    choose_template(page, "Reaction rates")
    page.get_by_label("Temperature (K)").fill("300 to 340 step 10")
    camera.take("tutorial-form", "#outcome:has-text('5 tasks')", down_to="#chosen")
    press(page, "Create New Job")
    press(page, "Submit")
    wait_for_state(page, "Completed")
    expect(page.locator("#sweep .last-line", has_text="k =")).to_have_count(5)
    expect(page.locator("#sweep tbody .state-completed")).to_have_count(5)
    camera.take("sweep", down_to="#sweep")
    with page.expect_download() as download:
        follow(page, "CSV")
    assert download.value.path().read_text().count("k =") == 5


def test_the_tutorial(portal, open_page):
    # In a lower window, the bar with Create New Job would stick to the bottom and cover the form.
    window = {"width": 1120, "height": 1060}
    page = open_page(portal.link, viewport=window, device_scale_factor=1.25)
    camera = Camera(page)
    make_a_job(page, camera)
    submit_it_and_watch(page, camera)
    see_what_it_used(page, camera)
    edit_it(page, camera)
    mend_the_failure(page, camera)
    run_a_sweep(page, camera)
