"""The pages work by keyboard alone and on a phone, whatever things are called."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser.chromium import sideways_overflow

NAME = "<script>alert(1)</script>" + "W" * 170
FILE_NAME = "<img src=x onerror=alert(1)>" + "W" * 200


def tab_to(page, control, key="Tab"):
    expect(control).to_be_visible()
    page.wait_for_load_state()
    for _ in range(60):
        page.keyboard.press(key)
        if control.evaluate("(control) => control === document.activeElement"):
            return
    raise AssertionError(f"{key} never reaches {control}")


def use(page, control):
    tab_to(page, control)
    page.keyboard.press("Enter")


def test_job_is_made_edited_submitted_and_deleted_by_keyboard(visit):
    page = visit("jobs/")
    use(page, page.locator("summary", has_text="New Job"))
    use(page, page.get_by_role("link", name="From a template"))
    tab_to(page, page.get_by_label("Name"))
    page.keyboard.type("typed\n")
    use(page, page.get_by_role("link", name="Edit Files"))

    tab_to(page, page.locator("#editor textarea"))
    page.keyboard.press("Control+a")
    page.keyboard.insert_text("#!/bin/bash\necho no mouse\nsleep 900\n")
    expect(page.locator("#save-state")).to_have_text("Unsaved changes")
    page.keyboard.press("Escape")
    page.keyboard.press("Enter")
    expect(page.locator("#save-state")).to_have_text("Saved")
    submit = page.get_by_role("button", name="Submit")
    tab_to(page, submit, key="Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#pane-output")).to_contain_text("no mouse")

    use(page, submit)
    expect(page.locator("#toasts")).to_have_text(submit.get_attribute("title"))
    use(page, page.get_by_role("button", name="Delete"))
    use(page, page.get_by_role("button", name="Stop and delete"))
    expect(page.get_by_role("heading", level=1)).to_have_text("My Jobs")
    expect(page.get_by_role("link", name="typed")).to_have_count(0)


def test_menu_closes_behind_the_focus_and_a_dialog_gives_the_focus_back(visit):
    page = visit("jobs/")
    menu = page.locator("summary", has_text="New Job")
    use(page, menu)
    use(page, page.get_by_role("button", name="From a directory"))
    expect(page.get_by_label("Directory", exact=True)).to_be_focused()
    page.keyboard.press("Escape")
    expect(menu).to_be_focused()

    page.keyboard.press("Enter")
    tab_to(page, page.get_by_label("Search"))
    expect(page.get_by_role("link", name="From a template")).to_be_hidden()


def test_my_jobs_is_searched_and_filtered(visit, portal):
    portal.api.run(portal.api.new_job("exit 1", name="phenol broken"))
    portal.api.new_job(name="phenol draft")
    page = visit("jobs/")
    page.get_by_label("Search").fill("phenol")
    expect(page.locator("td.column-name")).to_have_text(["phenol draft", "phenol broken"])
    page.get_by_label("State").select_option("Failed")
    expect(page.locator("td.column-name")).to_have_text(["phenol broken"])
    page.get_by_label("State").select_option("Held")
    expect(page.get_by_role("link", name="Show all your jobs")).to_be_visible()


def test_no_page_or_dialog_is_wider_than_a_phone(visit, portal):
    job = portal.api.run(portal.api.new_job(f"echo '{NAME}'", name=NAME))
    Path(job["directory"], FILE_NAME).write_text(NAME)
    home = f"jobs/{job['id']}/"
    page = visit("jobs/", viewport={"width": 380, "height": 700})
    for path, last_to_appear in {
        "jobs/": page.get_by_role("link", name=NAME),
        "jobs/new/": page.locator("#template-script"),
        "active/": page.locator("#entries"),
        "history/": page.get_by_text(NAME[1:7]),
        "nowhere/": page.get_by_role("heading", name="Not found"),
        home: page.locator(".log", has_text=NAME),
        f"{home}options/": page.locator("#command"),
        f"{home}output/": page.locator(".log", has_text=NAME),
        f"{home}runs/": page.locator("#run-1"),
        f"{home}runs/1/": page.locator("#timeline"),
        f"{home}files/?path={FILE_NAME}": page.get_by_role("heading", name=FILE_NAME),
    }.items():
        page.goto(f"{portal.address}/{path}")
        expect(last_to_appear).to_be_visible()
        assert sideways_overflow(page) == 0, path

    expect(page.get_by_role("heading", level=1)).to_have_text(NAME)
    dialog = page.get_by_role("dialog")
    for button in ("Copy Job", "Save as Template", "Delete", f"Delete {FILE_NAME}"):
        page.get_by_role("button", name=button, exact=True).click()
        expect(dialog.get_by_role("heading", level=2)).to_be_visible()
        expect(dialog).to_be_in_viewport(ratio=1)
        assert dialog.evaluate("(dialog) => dialog.scrollWidth - dialog.clientWidth") == 0, button
        page.keyboard.press("Escape")
