"""Active Jobs on real Slurm. The portal's user is root; ada, ben and cy submit from a shell."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser.chromium import sideways_overflow
from tests.support.portals.personal import LOCAL_CONFIG, slurm_config
from tests.support.waiting import wait_for

MARKUP = "<script>alert(1)</script>" + "W" * 150
HELD = [f"align-{number:02}" for number in range(52)]


@pytest.fixture(scope="module")
def portal_options(slurm):
    return {"config": LOCAL_CONFIG + slurm_config(slurm)}


def sbatch(slurm, user, name, *arguments):
    return slurm.sbatch(user, f"--job-name={name}", "--mem=10M", *arguments, "--wrap=sleep 900")


@pytest.fixture(scope="module", autouse=True)
def ids(slurm, portal):
    """By name. Of 56 jobs, three run."""
    slurm.cancel_all()
    ids = {name: sbatch(slurm, "cy", name, "--hold") for name in HELD}
    ids[MARKUP] = sbatch(slurm, "ben", MARKUP, "--hold")
    ids["benzene"] = sbatch(slurm, "ada", "benzene", "--nodelist=node03", "--time=2:00:00")
    ids["water"] = sbatch(slurm, "ben", "water", "--nodelist=node01", "--partition=debug")
    ids["blast"] = sbatch(slurm, "cy", "blast", "--nodelist=node01")
    running = {"scope": "all", "state": "running"}
    wait_for(lambda: portal.api.call("GET", "queue", params=running)["count"] == 3)
    yield ids
    slurm.cancel_all()


def names(page):
    return page.locator("td.column-name")


def test_counts_filter_by_state_and_back_returns(visit):
    page = visit("active/")
    expect(page.get_by_text("None of your jobs is queued or running")).to_be_visible()
    page.get_by_role("link", name="All jobs").click()
    expect(page.locator("#count-all")).to_have_text("All 56")
    expect(page.locator("#count-held")).to_have_text("Held 53")

    page.get_by_role("link", name="Running 3").click()
    expect(names(page)).to_have_text(["blast", "water", "benzene"])
    page.get_by_label("Search").fill("water")
    expect(names(page)).to_have_text(["water"])
    expect(page.locator("#count-held")).to_have_text("Held 0")

    page.go_back()
    expect(names(page)).to_have_text(["blast", "water", "benzene"])
    expect(page.get_by_label("Search")).to_have_value("")
    page.go_back()
    expect(names(page)).to_have_count(50)
    page.go_forward()
    expect(names(page)).to_have_count(3)


def test_each_filter_narrows_and_outlives_a_reload(visit, ids):
    page = visit("active/?scope=all&state=running")
    for label, text, found in [
        ("User", "ada", ["benzene"]),
        ("Account", "chem", ["water", "benzene"]),
        ("Search", "NODE03", ["benzene"]),
        ("Search", f"{ids['blast']} bio", ["blast"]),
    ]:
        page.get_by_label(label, exact=True).fill(text)
        expect(names(page)).to_have_text(found)
        page.get_by_label(label, exact=True).clear()
        expect(names(page)).to_have_count(3)

    page.get_by_label("Queue", exact=True).select_option("debug")
    expect(names(page)).to_have_text(["water"])
    page.reload()
    expect(names(page)).to_have_text(["water"])

    page.get_by_label("Cluster").select_option("This machine")
    expect(page.get_by_text("No job matches these filters")).to_be_visible()
    expect(page.get_by_label("Queue", exact=True)).to_have_value("debug")  # which it lacks
    page.get_by_role("link", name="Clear the filters").click()
    expect(names(page)).to_have_count(50)


def test_link_clicked_right_after_typing_keeps_the_text(visit):
    page = visit("active/?scope=all")
    page.get_by_label("User", exact=True).evaluate(
        """(field) => {
            field.value = "ben";
            field.dispatchEvent(new Event("input", { bubbles: true }));
            document.querySelector("#count-running").click();
        }"""
    )
    expect(page).to_have_url(re.compile(r"scope=all&state=running&user=ben$"))
    expect(names(page)).to_have_text(["water"])


def test_sorting_and_paging(visit):
    page = visit("active/?scope=all&account=bio")
    page.get_by_role("link", name="Name", exact=True).click()
    expect(names(page)).to_have_text(HELD[:50])
    expect(page.locator("th.column-name")).to_have_attribute("aria-sort", "ascending")

    page.get_by_label("Next page").click()
    expect(names(page)).to_have_text([*HELD[50:], "blast"])
    expect(page.locator("#pager")).to_contain_text("51–53 of 53")
    expect(page.get_by_label("Next page")).to_be_disabled()
    expect(page.get_by_label("Next page")).to_be_focused()

    page.get_by_role("link", name="Name", exact=True).click()
    expect(names(page)).to_have_text(["blast", *reversed(HELD[3:])])


def test_new_page_is_shown_from_its_top(visit):
    page = visit("active/?scope=all&account=bio&sort=name&page=2")
    page.set_viewport_size({"width": 1280, "height": 250})
    page.get_by_label("Previous page").click()
    expect(names(page)).to_have_count(50)
    expect(names(page).first).to_be_in_viewport()


def test_row_opens_in_place_and_leads_to_the_jobs_page(visit, ids):
    page = visit("active/?scope=all&state=running")
    arrow = page.get_by_label(f"Details of job {ids['benzene']}")
    arrow.click()
    expect(page.locator(".opened")).to_contain_text("node03")
    expect(arrow).to_have_attribute("aria-expanded", "true")
    expect(page.get_by_role("button", name="Stop")).to_have_count(0)  # it is ada's

    page.get_by_role("link", name="Open its page").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("benzene")
    expect(page.locator("#entry-details")).to_contain_text("of 2h")
    page.go_back()
    expect(page.locator(".opened")).to_contain_text("node03")
    arrow.click()
    expect(page.locator(".opened")).to_have_count(0)


def test_own_job_is_stopped_from_its_row_and_moves_to_history(visit, slurm):
    job_id = sbatch(slurm, "root", "doomed")
    page = visit("active/")
    expect(page.locator("td.column-state")).to_have_text("Running")
    page.get_by_label(f"Details of job {job_id}").click()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("doomed.*is ended", re.DOTALL))
    page.get_by_role("button", name="Stop job").click()

    expect(page.locator("td.column-state")).to_have_text("Cancelled")
    expect(page.get_by_role("button", name="Stop")).to_be_disabled()
    page.get_by_role("link", name="History").click()
    expect(page.locator("tbody", has_text="doomed")).to_contain_text("Cancelled")


def test_name_with_markup_stays_text_on_a_phone(visit, ids):
    page = visit("active/?scope=all&user=ben", viewport={"width": 380, "height": 700})
    page.get_by_label(f"Details of job {ids[MARKUP]}").click()
    expect(page.locator(".is-open .column-name")).to_have_text(MARKUP)
    assert sideways_overflow(page) == 0
    page.get_by_role("link", name="Open its page").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    assert sideways_overflow(page) == 0


def test_refusal_shows_slurms_words_and_leaves_the_job_editable(visit, portal):
    job = portal.api.new_job("#SBATCH --partition=nowhere\ntrue", cluster="oakley")
    page = visit(f"jobs/{job['id']}/")
    page.get_by_role("button", name="Submit").click()
    problem = page.locator("#job-problem")
    expect(problem).to_contain_text("invalid partition specified: nowhere")

    problem.get_by_role("link", name="options").click()
    page.get_by_label("Queue").fill("debug")
    page.get_by_role("button", name="Save options").click()
    expect(page.get_by_text("The options were saved.")).to_be_visible()
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#job-state")).to_contain_text("Completed")
    expect(problem).to_have_count(0)


def test_unreachable_cluster_is_a_banner_above_the_old_rows(visit, slurm):
    page = visit("active/?scope=all&state=running&cluster=oakley")
    banner = page.locator("#banner-oakley")
    with slurm.controller_stopped():
        expect(banner).to_contain_text(re.compile(r"Oakley cannot be reached\.\s+Its jobs are"))
        expect(banner).to_contain_text("slurm_load_jobs error")
        expect(names(page)).to_have_text(["blast", "water", "benzene"])
    expect(banner).to_have_count(0)
