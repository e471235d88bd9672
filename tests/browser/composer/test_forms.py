"""A beginner's first jobs, from a template's form, on real Slurm."""

import math
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.portals.personal import slurm_config

COUNTER = """import sys
total = sum(map(int, open(sys.argv[1])))
open("total.txt", "w").write(str(total))
print("total", total)
"""


@pytest.fixture(scope="module")
def portal_options(slurm):
    return {"config": slurm_config(slurm)}


def create_and_submit(page):
    page.get_by_role("button", name="Create New Job").click()
    expect(page.locator("#job-state")).to_contain_text("Not submitted")
    page.get_by_role("button", name="Submit").click()


def upload(name, text):
    return {"name": name, "mimeType": "text/plain", "buffer": text.encode()}


def test_sweep_of_ten(visit):
    page = visit("jobs/new/")
    page.get_by_label("Search templates").fill("arrhenius")
    temperature = page.get_by_label("Temperature (K)")
    temperature.fill("0")
    expect(page.locator("#field-value-temperature")).to_contain_text("The least is 1.")
    temperature.fill("400 to 850 step 50")
    page.get_by_label("Activation energy").fill("20")
    page.get_by_label("Its unit").select_option("kcal/mol")
    expect(page.locator("#template-script")).to_contain_text("export unit=kcal/mol")
    expect(page.locator("#template-script")).to_contain_text("10) export temperature=850")
    expect(page.locator("#outcome")).to_contain_text("A sweep of 10 tasks")

    create_and_submit(page)

    expect(page.locator("#sweep td.task-state")).to_have_text(["Completed"] * 10)
    temperatures = range(400, 851, 50)
    rates = [1e13 * math.exp(-20 * 4184 / 8.314462618 / each) for each in temperatures]
    expect(page.locator("#sweep td.value")).to_have_text([str(each) for each in temperatures])
    expect(page.locator("#sweep td.last-line")).to_have_text([f"k = {k:.4g} /s" for k in rates])
    page.get_by_role("link", name="Output of task 10").click()
    expect(page.locator("#pane-output")).to_contain_text("Task 10 of 10: temperature=850")


def test_own_script_over_uploaded_files_fails_and_is_mended(visit):
    page = visit("jobs/new/?template=your-python")
    page.get_by_label("Name").fill("Totals")
    page.get_by_role("button", name="Create New Job").click()
    expect(page.locator("#field-value-script")).to_contain_text("Choose a file.")
    page.get_by_label("Python script").set_input_files(upload("count.py", COUNTER))
    data = page.get_by_label("Data file")
    data.set_input_files([upload("día 1.txt", "1\n2\n"), upload("b's.txt", "three\n")])
    page.get_by_label("Memory").fill("100M")
    expect(page.locator("#outcome")).to_contain_text("A sweep of 2 tasks")
    create_and_submit(page)
    expect(page.locator("#task-2")).to_contain_text("ValueError: invalid literal")
    expect(page.locator("#job-state")).to_contain_text("Failed")

    expect(page.get_by_role("link", name="Edit count.py")).to_be_visible()
    page.get_by_role("link", name="inputs/data/b's.txt").click()
    expect(page.locator("#editor")).to_contain_text("three")

    # The list shrinks to the mended file, so there is no task 2 to run again.
    page.get_by_role("link", name="Values").click()
    data.set_input_files(upload("b's.txt", "30\n"))
    page.get_by_role("button", name="Save values").click()
    page.get_by_role("button", name="Run only the 1 failed task").click()
    expect(page.get_by_text("task 1 is no longer what it was")).to_be_visible()

    page.get_by_role("link", name="Values").click()
    data.set_input_files([upload("día 1.txt", "1\n2\n"), upload("b's.txt", "30\n")])
    page.get_by_role("button", name="Save values").click()
    page.get_by_role("button", name="Run only the 1 failed task").click()

    expect(page.locator("#sweep td.last-line")).to_have_text(["total 3", "total 30"])
    with page.expect_download() as download:
        page.get_by_role("link", name="All results").click()
    with zipfile.ZipFile(download.value.path()) as results:
        assert results.read("results/2/total.txt") == b"30"
