"""The editor in Edit Files never loses or damages text."""

import pytest
from playwright.sync_api import expect

from tests.support.browser.chromium import type_script


@pytest.fixture
def edit(visit, job):
    return lambda name="job.sh": visit(f"jobs/{job['id']}/files/?path={name}")


def save(page):
    page.keyboard.press("Control+s")
    expect(page.locator("#save-state")).to_have_text("Saved")


def test_windows_file_keeps_its_line_ends_and_its_characters(edit, directory):
    (directory / "notes.txt").write_bytes("\r\ncafé\r\n".encode())
    page = edit("notes.txt")
    page.locator("#editor .ace_scroller").click()
    page.keyboard.press("Control+End")
    page.keyboard.insert_text("温度")
    page.keyboard.press("Enter")
    expect(page.locator("#save-state")).to_have_text("Unsaved changes")
    save(page)
    assert (directory / "notes.txt").read_bytes() == "\r\ncafé\r\n温度\r\n".encode()
    page.reload()
    expect(page.locator(".ace_line")).to_have_text(["", "café", "温度", ""])


def test_unsaved_text_holds_back_leaving_and_submitting(edit):
    page = edit()
    type_script(page, "echo changed\n")
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_text("Save your changes first.")).to_be_visible()

    questions = []
    page.on("dialog", lambda question: (questions.append(question.type), question.dismiss()))
    page.get_by_role("link", name="Skip to the content").press("Enter")
    with page.expect_event("dialog"):
        page.get_by_role("link", name="Runs").click(no_wait_after=True)
    expect(page.locator("#editor")).to_contain_text("echo changed")

    save(page)
    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_text("No runs yet")).to_be_visible()
    assert questions == ["beforeunload"]


def test_second_tab_asks_before_replacing_the_firsts_text(edit, directory):
    first, second = edit(), edit()
    type_script(first, "echo first\n")
    save(first)
    type_script(second, "echo second\n")

    second.keyboard.press("Control+s")
    expect(second.get_by_role("dialog")).to_contain_text("job.sh was changed")
    second.get_by_role("button", name="Cancel").click()
    expect(second.locator("#save-state")).to_have_text("Unsaved changes")
    assert (directory / "job.sh").read_text() == "echo first\n"

    second.get_by_role("button", name="Save", exact=True).click()
    second.get_by_role("button", name="Replace it").click()
    expect(second.locator("#save-state")).to_have_text("Saved")
    assert (directory / "job.sh").read_text() == "echo second\n"


def test_failed_save_says_so_and_keeps_the_text(edit, directory):
    page = edit()
    type_script(page, "echo precious\n")
    page.route("**/save/**", lambda route: route.abort(), times=1)
    page.keyboard.press("Control+s")
    expect(page.get_by_text("The file was not saved.")).to_be_visible()
    expect(page.locator("#save-state")).to_have_text("Unsaved changes")
    save(page)
    assert (directory / "job.sh").read_text() == "echo precious\n"


def test_mistakes_are_pointed_out_while_typing_and_fixed_in_a_click(edit, directory):
    (directory / "job.sh").write_bytes(b"#!/bin/bash\r\necho hi\r\n")
    (directory / "solve").write_text("#!/bin/sh\n")
    page = edit()
    links = page.locator("#script-warnings a")
    type_script(page, "#!/bin/bash\n#SBATCH –-time=5\n./solve\n#SBATCH --mem=1G\n")
    expect(links).to_have_text(["Line 1", "Line 2", "Line 3", "Line 4"])
    expect(page.locator(".ace_gutter-cell.ace_warning")).to_have_text(["1", "2", "3", "4"])

    page.get_by_role("button", name="Mend it now").click()
    expect(links).to_have_text(["Line 2", "Line 3", "Line 4"])
    page.get_by_role("button", name="Make it executable").click()
    expect(links).to_have_text(["Line 2", "Line 4"])
    page.get_by_role("button", name="Move it up").click()
    expect(links).to_have_text(["Line 2"])
    page.keyboard.press("Control+z")
    expect(links).to_have_text(["Line 2", "Line 4"])
    save(page)

    page.get_by_role("link", name="Overview").click()
    page.get_by_role("button", name="Use plain characters").click()
    expect(page.locator("#checks li a")).to_have_text(["Line 4"])
    page.get_by_role("link", name="Line 4").click()
    expect(page.locator(".ace_gutter-active-line")).to_have_text("4")
    page.get_by_role("button", name="Move it up").click()
    expect(page.locator("#script-warnings")).to_contain_text("No problems found")
    save(page)
    mended = b"#!/bin/bash\n#SBATCH --time=5\n#SBATCH --mem=1G\n./solve\n"
    assert (directory / "job.sh").read_bytes() == mended


def test_upload_over_the_open_file_is_shown_and_can_be_edited(edit, directory):
    page = edit()
    uploaded = {"name": "job.sh", "mimeType": "text/plain", "buffer": b"echo uploaded\n"}
    page.locator("#pick-files").set_input_files(uploaded)
    page.get_by_role("button", name="Replace").click()
    expect(page.locator("#editor")).to_contain_text("echo uploaded")
    type_script(page, "echo edited\n")
    save(page)
    assert (directory / "job.sh").read_text() == "echo edited\n"


@pytest.mark.parametrize(
    ("content", "cause"), [(b"one\ncaf\xe9\n", "not UTF-8 text: line 2"), (b"\0\1", "binary file")]
)
def test_file_that_is_not_text_is_explained_and_downloads_whole(edit, directory, content, cause):
    (directory / "odd.dat").write_bytes(content)
    page = edit("odd.dat")
    expect(page.get_by_label("Open file")).to_contain_text(cause)
    expect(page.locator("#editor")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes() == content
