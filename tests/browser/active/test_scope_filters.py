"""Jobs that three people submit from a shell appear under the right one of the three filters."""

import pytest
from playwright.sync_api import expect


@pytest.fixture
def three_jobs(slurm):
    """ada and ben are in chem, and cy is in bio."""
    slurm.cancel_all()
    for user in ("ada", "ben", "cy"):
        slurm.sbatch(user, f"--job-name=by-{user}", "--mem=10M", "--wrap=sleep 900")
    yield
    slurm.cancel_all()


@pytest.mark.usefixtures("three_jobs")
def test_your_jobs_your_group_and_all_jobs(client_machine, open_page):
    client_machine.login_node("oakley", "ada")
    page = open_page(client_machine.serve("--ssh", "oakley").link)
    names = page.locator("td.column-name")

    page.get_by_role("link", name="Active Jobs").click()
    expect(names).to_have_text(["by-ada"])
    page.get_by_role("link", name="All jobs").click()
    expect(names).to_have_text(["by-cy", "by-ben", "by-ada"])
    page.get_by_role("link", name="Your group").click()
    expect(names).to_have_text(["by-ben", "by-ada"])

    group = page.get_by_label("Group", exact=True)
    expect(group).not_to_contain_text("bio")
    group.select_option("account:chem")
    page.reload()
    expect(group).to_have_value("account:chem")
    expect(names).to_have_text(["by-ben", "by-ada"])

    page.locator("tbody", has_text="by-ben").get_by_label("Details").click()
    expect(page.locator(".opened")).to_have_count(1)
    expect(page.get_by_role("button", name="Stop")).to_have_count(0)

    page.get_by_role("link", name="Your jobs").click()
    expect(names).to_have_text(["by-ada"])
    page.get_by_label("Details").click()
    page.get_by_role("button", name="Stop").click()
    page.get_by_role("button", name="Stop job").click()
    expect(page.locator("td.column-state")).to_have_text("Cancelled")
