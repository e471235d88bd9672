"""A job's output and runs, as they happen and afterwards."""

import re
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.support.browser.chromium import select_text, selected_text
from tests.support.waiting import wait_for

WAITS = "#SBATCH --output=job.log\ntouch started\nuntil [ -e released ]; do sleep 0.1; done"


@pytest.fixture
def job(portal):
    """One that runs until it is released. The test writes its log."""
    job = portal.api.new_job(WAITS)
    portal.api.call("POST", f"jobs/{job['id']}/submit")
    wait_for(Path(job["directory"], "started").exists)  # by when the log has been made empty
    yield portal.api.wait_for_state(job, "running")
    Path(job["directory"], "released").touch()


@pytest.fixture
def write(directory):
    def append(text):
        with (directory / "job.log").open("a", newline="") as log:
            log.write(text)

    return append


def test_colours_progress_bars_and_markup_read_as_text(visit, job, write):
    write("\x1b[1;32mconverged\x1b[0m <b>温度</b>\n 10%\r 50%")
    log = visit(f"jobs/{job['id']}/output/").locator(".log")
    expect(log).to_have_js_property("textContent", "converged <b>温度</b>\n 50%")
    write("\r100%\ndone\n")
    expect(log).to_have_js_property("textContent", "converged <b>温度</b>\n100%\ndone\n")


def test_huge_log_shows_its_end_and_follows_unless_one_is_reading(visit, job, directory, write):
    with (directory / "job.log").open("ab") as sparse:
        sparse.truncate(5 * 1024**3)
    write("".join(f"\nstep {number}" for number in range(20_000)) + "\n")
    page = visit(f"jobs/{job['id']}/output/")
    log = page.locator(".log")
    expect(log).to_contain_text("5 GiB not shown")
    write("second\n" * 9 + "second last\n")
    expect(log.get_by_text("second last")).to_be_in_viewport(ratio=0.9)

    select_text(log.get_by_text("second last"))
    write("third\n" * 9)
    expect(log).to_contain_text("third")
    assert selected_text(page).endswith("second last\n")

    log.evaluate("(log) => (log.scrollTop = 500)")
    write("fourth\n")
    expect(log).to_contain_text("fourth")
    expect(log).to_have_js_property("scrollTop", 500)


def test_overview_keeps_still_when_the_job_ends(visit, job, directory, write):
    write("first line\n")
    page = visit(f"jobs/{job['id']}/")
    expect(page.locator("#pane-output")).to_contain_text("first line")
    expect(page.locator("#next-script")).to_contain_text("released")
    parts = [page.locator(each) for each in (".tabs", "#pane-output", "#next-script")]
    before = [part.bounding_box() for part in parts]

    write("more\n" * 50 + "last line\n")
    (directory / "released").touch()
    expect(page.locator("#job-state")).to_contain_text("Completed")
    expect(page.locator("#timeline")).to_contain_text("Completed")
    expect(page.locator("#pane-output")).to_contain_text("last line")
    assert [part.bounding_box() for part in parts] == before


@pytest.mark.parametrize("tab", ["", "output/"])
def test_chosen_task_of_an_array_is_in_the_address(visit, portal, tab):
    job = portal.api.new_job('#SBATCH --array=1-2\necho "task $SLURM_ARRAY_TASK_ID"')
    portal.api.run(job)
    page = visit(f"jobs/{job['id']}/{tab}")
    expect(page.locator("#job-state")).to_contain_text("2 of 2")
    expect(page.locator(".log")).to_have_text("task 1")
    page.get_by_label("Output file").select_option(index=1)
    expect(page.locator(".log")).to_have_text("task 2")
    page.reload()
    expect(page.locator(".log")).to_have_text("task 2")


def test_earlier_run_keeps_its_cause_script_and_output(visit, portal):
    job = portal.api.new_job("echo first attempt; exit 3")
    portal.api.run(job)
    Path(job["directory"], "job.sh").write_text("#!/bin/bash\necho second attempt\n")
    page = visit(f"jobs/{job['id']}/")
    expect(page.locator("#job-state")).to_contain_text("Failed: exit code 3")
    page.get_by_role("button", name="Submit again").click()
    expect(page.locator("#job-state")).to_contain_text("Completed")

    page.get_by_role("link", name="Runs").click()
    expect(page.locator("tbody .state")).to_have_text(["Completed", "Failed: exit code 3"])
    page.get_by_role("link", name="Run 1", exact=True).click()
    expect(page.locator(".code").first).to_contain_text("exit 3")
    page.get_by_role("link", name="See its output").click()
    expect(page.locator(".log")).to_have_text("first attempt")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text() == "first attempt\n"
    page.get_by_label("Run", exact=True).select_option("Run 2")
    expect(page.locator(".log")).to_have_text("second attempt")


def test_times_are_in_the_viewers_zone_whatever_the_viewers_clock_says(visit, job):
    zone = "Asia/Kathmandu"
    made = datetime.fromisoformat(job["created_at"]).astimezone(ZoneInfo(zone))
    page = visit(f"jobs/{job['id']}/", timezone_id=zone)
    expect(page.locator("#job-facts time")).to_contain_text(f"{made:%H:%M:%S}")

    page.add_init_script("{ const now = Date.now; Date.now = () => now() + 3 * 3600_000; }")
    page.reload()
    expect(page.locator("#job-state time")).to_have_text(re.compile(r"^(\dm )?\d+s$"))
