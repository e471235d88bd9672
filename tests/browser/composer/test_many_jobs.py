"""Ticking jobs in My Jobs, across pages and refreshes, and making the jobs of a chain."""

from pathlib import Path

from playwright.sync_api import expect


def test_ticks_outlast_refreshes_and_reach_past_the_page(portal, visit, tmp_path):
    for number in range(52):
        new = {"path": str(tmp_path), "in_place": True, "name": f"scan {number}"}
        newest = portal.api.call("POST", "jobs", json=new)
    page = visit("jobs/")
    dialog, count = page.locator("#dialog"), page.locator("[data-ticks]")
    page.get_by_label("Choose scan 50").check()
    portal.api.call("PATCH", f"jobs/{newest['id']}", json={"name": "other"})
    expect(page.get_by_label("Choose other")).to_be_visible()
    expect(page.get_by_label("Choose scan 50")).to_be_checked()

    page.get_by_label("Tick all 52 that match").check()
    expect(count).to_have_text("52 ticked")
    page.get_by_label("Choose other").uncheck()
    expect(count).to_have_text("49 ticked")
    page.get_by_label("Tick all 52 that match").check()
    page.get_by_label("Search", exact=True).fill("scan")
    expect(page.get_by_label("Tick all 51 that match")).not_to_be_checked()

    page.get_by_label("Tick all 51 that match").check()
    page.get_by_role("button", name="Move…").click()
    dialog.get_by_label("Or a new project").fill("Scans")
    dialog.get_by_role("button", name="Move 51 jobs").click()
    expect(page.locator("#project-figures")).to_contain_text("Jobs 51")

    page.get_by_role("link", name="Name").click()
    page.get_by_label("Choose scan 0").check()
    page.get_by_role("button", name="Archive…").click()
    dialog.get_by_role("button", name="Archive 1 job").click()
    expect(page.locator("#archived-note")).to_contain_text("1 archived job is not listed")
    expect(count).to_be_hidden()


def test_each_step_of_a_chain_gets_its_own_upload(portal, visit, tmp_path):
    template = portal.home / "jobdeck/templates/chain"
    for key in "ab":
        (template / key).mkdir(parents=True)
        (template / key / "run.sh").write_text("#!/bin/bash\ntrue\n")
        (tmp_path / f"{key}.txt").write_text(key)
    step = "script: run.sh, parameters: {data: {type: file}}"
    steps = f"a: {{directory: a, {step}}}, b: {{directory: b, after: a, {step}}}"
    (template / "manifest.yml").write_text(f"steps: {{{steps}}}")
    page = visit("jobs/new/?template=local:chain")
    for key in "ab":
        page.locator(f"#step-{key} [type=file]").set_input_files(tmp_path / f"{key}.txt")

    page.get_by_role("button", name="Create the Jobs").click()

    expect(page.get_by_role("button", name="Submit the chain…")).to_be_visible()
    for job in portal.api.call("GET", "jobs?limit=2")["items"]:
        key = job["name"]
        assert Path(job["directory"], job["values"]["data"]).read_text() == key
