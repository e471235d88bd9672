"""Making, changing, uploading and downloading files in Edit Files."""

import os
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.browser.chromium import type_script
from tests.support.pages.files import contents
from tests.support.portals.personal import LOCAL_CONFIG

MARKS_PAGE = "<script>localStorage.ran = 'yes'</script>"
SVG = f'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30">{MARKS_PAGE}</svg>'


@pytest.fixture(scope="module")
def portal_options():
    return {"config": LOCAL_CONFIG, "env": {"JOBDECK_UPLOAD_LIMIT": "2 MiB"}}


@pytest.fixture
def page(visit, job):
    return visit(f"jobs/{job['id']}/files/")


@pytest.fixture
def inputs(tmp_path):
    """A folder on the user's own computer."""
    folder = tmp_path / "inputs"
    (folder / "deep").mkdir(parents=True)
    (folder / "a+b & c.txt").write_text("plus")
    (folder / "deep/温度.dat").write_bytes(bytes(range(256)))
    return folder


def choose(page, menu, item):
    page.locator(".file-tools summary", has_text=menu).click()
    page.get_by_role("button", name=item, exact=True).click()


def give_name(page, name):
    page.get_by_role("dialog").get_by_label("Name", exact=True).fill(name)
    page.keyboard.press("Enter")


def test_new_rename_and_delete(page, directory):
    dialog = page.get_by_role("dialog")
    choose(page, "New", "Folder")
    give_name(page, "data #1")
    page.get_by_role("link", name="data #1").click()
    expect(page.get_by_text("This folder is empty.")).to_be_visible()

    choose(page, "New", "File")
    give_name(page, "a.txt")
    expect(page.get_by_role("heading", name="data #1/a.txt")).to_be_visible()
    page.get_by_label("Rename a.txt").click()
    give_name(page, "b.txt")
    expect(page.get_by_role("heading", name="data #1/b.txt")).to_be_visible()
    assert contents(directory / "data #1") == {"b.txt": b""}

    page.get_by_role("link", name="Top").click()
    page.get_by_label("Delete data #1").click()
    expect(dialog).to_contain_text("1 file, 0 B")
    dialog.get_by_role("button", name="Delete", exact=True).click()
    expect(page.locator("#files .clipped")).to_have_text(["job.sh"])
    assert not (directory / "data #1").exists()


def test_dialog_works_from_the_moment_it_is_filled(page):
    page.evaluate(
        """() => addEventListener("htmx:afterSwap", ({ target }) => {
            if (target.id !== "dialog") return;
            target.querySelector("input").value = "quick.txt";
            target.querySelector("form").requestSubmit();
        })"""
    )
    choose(page, "New", "File")
    expect(page.get_by_role("heading", name="quick.txt")).to_be_visible()


def test_taken_name_is_refused_in_the_dialog(page, directory):
    choose(page, "New", "File")
    give_name(page, "job.sh")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("job.sh")
    assert "echo hello" in (directory / "job.sh").read_text()
    give_name(page, "other.sh")
    expect(page.get_by_role("heading", name="other.sh")).to_be_visible()


def test_deleting_the_open_file_does_not_ask_about_its_changes(page):
    type_script(page, "echo never saved\n")
    page.on("dialog", lambda question: question.dismiss())
    page.get_by_label("Delete job.sh").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_text("This folder is empty.")).to_be_visible()


def test_long_folder_is_paged_and_searched_and_odd_names_open(visit, job, directory):
    for number in range(120):
        (directory / f"frame-{number:03}").touch()
    (directory / os.fsdecode(b"z\xff.txt")).write_text("odd one")
    page = visit(f"jobs/{job['id']}/files/")
    expect(page.locator("#pager")).to_contain_text("101–122 of 122")  # where its script is
    page.get_by_label("Previous page").click()
    expect(page.locator("#pager")).to_contain_text("1–100 of 122")
    page.get_by_label("Find a file").fill(".txt")
    expect(page.locator("#files .clipped")).to_have_text(["z\ufffd.txt"])
    page.locator("#files tbody a").click()
    expect(page.locator("#editor")).to_contain_text("odd one")


def test_upload_by_picker_and_download_as_zip(page, directory, inputs):
    with page.expect_file_chooser() as picker:
        choose(page, "Upload", "A folder")
    picker.value.set_files(inputs)
    expect(page.get_by_text("Uploaded 2 files.")).to_be_visible()
    assert contents(directory / "inputs") == contents(inputs)

    page.get_by_role("link", name="inputs").click()
    (inputs / "later.txt").write_text("later")
    with page.expect_file_chooser() as picker:
        choose(page, "Upload", "Files")
    picker.value.set_files(inputs / "later.txt")
    expect(page.get_by_role("link", name="later.txt")).to_be_visible()

    with page.expect_download() as download:
        page.locator(".file-tools summary", has_text="More").click()
        page.get_by_role("link", name="Download as a zip").click()
    assert download.value.suggested_filename == "inputs.zip"
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(inputs.parent / "unpacked")
    assert contents(inputs.parent / "unpacked/inputs") == contents(inputs)


def test_upload_by_drop_on_the_editor(page, directory, inputs, tmp_path):
    (inputs / "empty").mkdir()
    (tmp_path / "single.txt").write_text("single")
    box = page.locator("#editor").bounding_box()
    data = {"items": [], "files": [str(inputs), f"{tmp_path}/single.txt"], "dragOperationsMask": 1}
    devtools = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        place = {"x": box["x"] + 100, "y": box["y"] + 100}
        devtools.send("Input.dispatchDragEvent", {"type": kind, "data": data, **place})
    expect(page.locator("#files .clipped")).to_have_text(["inputs", "job.sh", "single.txt"])
    expect(page.get_by_text("Uploaded 3 files.")).to_be_visible()
    assert contents(directory / "inputs") == contents(inputs)


def test_upload_shows_progress_and_can_be_cancelled(page, directory, tmp_path):
    for name, size in (("first", 1024**2), ("second", 1024**2 + 1)):
        (tmp_path / name).write_bytes(bytes(size))
    page.route(
        "**/uploads/*/", lambda route: None if route.request.method == "PATCH" else route.fallback()
    )
    page.locator("#pick-files").set_input_files([tmp_path / "first", tmp_path / "second"])
    expect(page.locator("#upload")).to_contain_text("49%, 1 of 2 files")
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_text("Wait for the upload to finish.")).to_be_visible()

    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("1 of 2 were uploaded.")).to_be_visible()
    expect(page.locator("#files .clipped")).to_have_text(["first", "job.sh"])
    assert not list(directory.glob(".jobdeck-*.part"))


def test_upload_past_the_limit_is_refused_before_it_starts(page, directory, tmp_path):
    (tmp_path / "big").write_bytes(bytes(3 * 1024**2))
    page.locator("#pick-files").set_input_files(tmp_path / "big")
    expect(page.get_by_text("big is larger than the limit of 2 MiB")).to_be_visible()
    assert not (directory / "big").exists()


def test_uploaded_picture_and_page_are_shown_and_run_no_script(page):
    uploads = {"plot.SVG": SVG, "report.html": MARKS_PAGE}
    page.locator("#pick-files").set_input_files(
        [
            {"name": name, "mimeType": "text/html", "buffer": uploads[name].encode()}
            for name in uploads
        ]
    )
    page.get_by_role("link", name="plot.SVG").click()
    expect(page.get_by_role("img", name="plot.SVG")).to_have_js_property("naturalWidth", 40)
    page.get_by_role("link", name="report.html").click()
    expect(page.locator("#report")).to_be_visible()
    page.get_by_role("link", name="Edit", exact=True).click()
    expect(page.locator("#editor")).to_contain_text(MARKS_PAGE)

    for name in uploads:
        with page.expect_download() as download:  # as when its address is pasted
            page.evaluate("(name) => location.assign(`raw/?path=${name}`)", name)
        assert download.value.suggested_filename == name
    assert page.evaluate("localStorage.ran") is None
