"""Choosing what a template gets, and where it is kept."""

from playwright.sync_api import expect


def test_ticks_outlast_a_change_of_folder_on_a_narrow_screen(visit, job, directory, tmp_path):
    for name in (".env", "notes/a", "notes/b", ".venv/pyvenv.cfg", "a-long-name-" * 9):
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text("text")
    page = visit("jobs/new/", viewport={"width": 380, "height": 740})
    page.get_by_role("button", name="Shared folders").click()
    page.get_by_label("Add a folder").fill(str(tmp_path))
    page.get_by_role("button", name="Add folder").click()
    expect(page.get_by_text("The gallery now shows")).to_be_visible()
    page.goto(page.url.replace("jobs/new/", f"jobs/{job['id']}/"))

    page.get_by_role("button", name="Save as Template").click()
    dialog = page.locator("#dialog")
    expect(dialog.get_by_label(".env Its name")).not_to_be_checked()
    dialog.get_by_text("What is in notes").click()
    dialog.get_by_role("checkbox", name="b 4").uncheck()
    dialog.get_by_label("Keep it in").select_option(index=1)
    expect(dialog.get_by_label("read every ticked file")).not_to_be_checked()
    assert dialog.evaluate("each => each.scrollWidth <= each.clientWidth")
    dialog.get_by_role("button", name="Save template").click()

    expect(page.get_by_text("The template was saved.")).to_be_visible()
    saved = {each.name for each in tmp_path.glob("*/**/*")}
    assert saved == {"job.sh", "manifest.yml", "notes", "a", "a-long-name-" * 9}
