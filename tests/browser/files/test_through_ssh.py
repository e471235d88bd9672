"""Files in a browser, through real sshd, on a personal portal and on a site."""

import filecmp
import gzip
import json
import os
import random
import re
import subprocess
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.browser.chromium import type_script
from tests.support.pages.files import contents, make
from tests.support.portals.deployments import SITE_ONLY_IF_LONG, running_deployment
from tests.support.system.permissions import mode_of
from tests.support.waiting import wait_for

SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30"/>'
REPORT = b"""<!doctype html><script src="lib/draw.js"></script><p id="out"></p><script>
localStorage.setItem("ran", "yes");
try { parent.document.title } catch { out.textContent = `${drawn()} in ${origin}` }
</script>"""
# A browser can make a short film of a canvas.
FILM = """async () => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 32, height: 16 });
    const recorder = new MediaRecorder(canvas.captureStream(), { mimeType: "video/webm" });
    const drawing = setInterval(() => canvas.getContext("2d").fillRect(0, 0, 9, 9), 20);
    const parts = [];
    await new Promise((resolve) => {
        recorder.ondataavailable = ({ data }) => {
            parts.push(data);
            if (new Blob(parts).size > 200) resolve();
        };
        recorder.start(50);
    });
    clearInterval(drawing);
    recorder.stop();
    return [...new Uint8Array(await new Blob(parts).arrayBuffer())];
}"""


@pytest.fixture(scope="module", params=SITE_ONLY_IF_LONG)
def deployment(request):
    with running_deployment(request.param, request) as running:
        yield running


@pytest.fixture
def folder(deployment, request):
    return deployment.home / request.node.originalname[:20]


@pytest.fixture
def open_files(deployment, folder, open_page):
    """Takes the files that the folder is to have, and returns a page that shows it."""

    def open_with(files):
        folder.mkdir()
        make(folder, files)
        subprocess.run(["chown", "-hR", "ada", folder], check=True)
        address = str(deployment.browser.base_url).rstrip("/")
        page = open_page("about:blank", ignore_https_errors=True)
        cookies = deployment.browser.cookies.items()
        page.context.add_cookies([{"name": x, "value": y, "url": address} for x, y in cookies])
        page.goto(f"{address}/files/oakley/?path={folder}")
        return page

    return open_with


def listed(page):
    return page.locator("#files .clipped")


def in_dialog(page, button):
    page.get_by_role("dialog").get_by_role("button", name=button, exact=True).click()


def act(page, name, button):
    page.get_by_label(f"Choose {name}", exact=True).check()
    page.get_by_role("button", name=button, exact=True).click()


def test_browse_and_change_by_keyboard_and_dialogs(open_files, folder):
    page = open_files({"a.txt": b"a", "b.txt": b"b", "out/a.txt": b"old", "out/deep/run.sh": b""})
    expect(page.locator("#space")).to_contain_text("free")
    expect(page.locator("#file-search")).to_be_visible()

    page.keyboard.press("a")
    page.keyboard.press("Shift+ArrowDown")
    expect(page.locator("#chosen-count")).to_have_text("2 chosen")
    page.keyboard.press("Control+x")
    page.keyboard.press("Home")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.keyboard.press("Control+v")
    in_dialog(page, "Move")
    expect(page.locator("#clash")).to_contain_text("Already there: a.txt")
    in_dialog(page, "Move")
    expect(listed(page)).to_have_text(["deep", "a-2.txt", "a.txt", "b.txt"])

    act(page, "deep", "Archive…")
    page.get_by_label("Format").select_option(".tar.gz")
    in_dialog(page, "Archive")
    act(page, "deep.tar.gz", "Extract…")
    in_dialog(page, "Browse…")
    page.locator("#path-picker .crumbs button", has_text=folder.name).click()
    expect(page.locator("#path-choices")).to_have_text("out")
    page.get_by_role("button", name="Choose this folder").click()
    in_dialog(page, "Extract")
    wait_for((folder / "deep/run.sh").exists)
    act(page, "b.txt", "Permissions…")
    page.get_by_label("Everyone else may").select_option("Nothing")
    page.get_by_label("Group", exact=True).select_option("chem")
    in_dialog(page, "Change")
    expect(page.get_by_role("row", name="b.txt")).to_contain_text(re.compile(r"chem\s+rw-r-----"))

    page.get_by_role("link", name="b.txt").press("Delete")
    in_dialog(page, "Delete")
    expect(listed(page)).to_have_count(4)
    expect(page.locator("#space")).to_contain_text("still take 1 B")
    page.get_by_role("button", name="Undo").click()
    expect(listed(page)).to_have_count(5)
    assert mode_of(folder / "out/b.txt") == 0o640

    page.get_by_label("Type a path").click()
    page.get_by_label("Path", exact=True).fill(f"~/{folder.name}/de")
    expect(page.locator("#completions option")).to_have_count(1)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="run.sh").click()
    type_script(page, "#!/bin/bash\necho ran >result\n")
    page.keyboard.press("Control+s")
    expect(page.locator("#save-state")).to_have_text("Saved")
    page.get_by_role("button", name="Submit…").click()
    in_dialog(page, "Submit")
    expect(page.get_by_role("heading", level=1)).to_have_text("run.sh")
    wait_for((folder / "deep/result").exists)


def test_upload_goes_on_after_a_reload_and_a_restart(deployment, open_files, folder, tmp_path):
    page = open_files({})
    data = os.urandom(24 * 1024**2)
    picked = make(tmp_path / "in", {"large": data, "deep/small": b"small"})
    network = page.context.new_cdp_session(page)
    offsets = []
    page.on(
        "request", lambda x: x.method == "PATCH" and offsets.append(int(x.headers["upload-offset"]))
    )
    page.on("dialog", lambda question: question.accept())

    def throttle(bytes_per_second):
        conditions = {"latency": 0, "downloadThroughput": -1, "uploadThroughput": bytes_per_second}
        network.send("Network.emulateNetworkConditions", conditions | {"offline": False})

    def wait_for_more_than(size):
        drafts = (folder / "in").glob
        return wait_for(lambda: [x for x in drafts(".jobdeck-*.part") if x.stat().st_size > size])

    throttle(1024**2)
    page.locator("#pick-folder").set_input_files(picked)
    (draft,) = wait_for_more_than(1000)
    page.reload()
    expect(page.locator("#activity")).to_contain_text("is not finished")
    page.locator("#pick-folder").set_input_files(picked)
    reached = draft.stat().st_size
    in_dialog(page, "Skip")
    wait_for_more_than(reached)
    with deployment.down(deployment.own_parts[0]):
        expect(page.locator("#upload")).to_contain_text("will go on by itself")
        assert not (folder / "in/large").exists()
    throttle(-1)

    expect(page.get_by_text("Uploaded 1 file, and skipped 1.")).to_be_visible()
    assert contents(folder / "in") == contents(picked)
    assert offsets.count(0) == 1
    page.get_by_label("Choose in", exact=True).check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert archive.read(f"{folder.name}/in/large") == data


def test_files_are_shown_without_a_download(open_files, folder):
    page = open_files(
        {
            "plots/a.svg": SVG,
            "notes.md": b"# Notes\n![The plot](plots/a.svg)",
            "table.csv": b"kelvin,rate\n300,1.5\n",
            "report.html": REPORT,
            "lib/draw.js": b"drawn = () => 'drawn'",
            "run.log": b"\xe9\n" + b"step\n" * 50_000 + b"\x1b[1mthe end\n",
            "old.log.gz": gzip.compress(b"step\n" * 50_000 + b"ERROR here\n"),
        }
    )
    make(folder, {"film.webm": bytes(page.evaluate(FILM))})

    def show(name):
        with page.expect_navigation():
            page.locator("#files").get_by_role("link", name=name).click()
        return page.get_by_role("region", name="Open file")

    expect(show("notes.md").get_by_alt_text("The plot")).to_have_js_property("naturalWidth", 40)
    expect(show("table.csv").get_by_role("cell")).to_have_text(["300", "1.5"])
    expect(show("film.webm").locator("video")).to_have_js_property("videoWidth", 32)
    expect(show("report.html").frame_locator("#report").locator("#out")).to_have_text(
        "drawn in null"
    )
    assert page.evaluate("localStorage.ran") is None
    show("old.log.gz").get_by_label("Search the whole file").fill("error")
    page.keyboard.press("Enter")
    expect(page.locator("#match")).to_be_in_viewport()
    show("run.log").get_by_role("link", name="End").click()
    expect(page.locator("#text")).to_contain_text("step the end")
    with (folder / "run.log").open("a") as log:
        log.write("one more\n")
    expect(page.locator("#text")).to_contain_text("the end one more")

    show("plots")
    page.get_by_role("link", name="Gallery").click()
    expect(page.locator("#files img")).to_have_js_property("naturalWidth", 40)


@pytest.mark.long
def test_upload_that_is_killed_at_random_twenty_times(deployment, open_files, folder, tmp_path):
    page, chance = open_files({}), random.Random(0)
    file = make(tmp_path, {"large": chance.randbytes(200 * 1024**2)}) / "large"
    network = page.context.new_cdp_session(page)
    conditions = {"latency": 0, "downloadThroughput": -1, "offline": False}
    network.send("Network.emulateNetworkConditions", conditions | {"uploadThroughput": 2 * 1024**2})
    page.on("dialog", lambda question: question.accept())

    def arrived():
        return sum(each.stat().st_size for each in folder.glob(".jobdeck-*.part"))

    page.locator("#pick-files").set_input_files(file)
    for way in chance.sample(["reload", "ssh"] * 8 + ["portal"] * 4, 20):
        wanted = arrived() + chance.randrange(1024**2, 2 * 1024**2)
        wait_for(lambda wanted=wanted: arrived() > wanted)
        if way == "reload":
            page.reload()
            page.locator("#pick-files").set_input_files(file)
        elif way == "ssh":
            deployment.sshd.drop_connections()
        else:
            with deployment.down(deployment.own_parts[0]):
                assert not (folder / "large").exists()
    network.send("Network.emulateNetworkConditions", conditions | {"uploadThroughput": -1})

    expect(page.get_by_text("Uploaded 1 file.")).to_be_visible()
    assert os.listdir(folder) == ["large"]
    assert filecmp.cmp(file, folder / "large", shallow=False)


@pytest.mark.long
def test_search_favourites_long_work_and_ways_to_other_pages(
    deployment, open_files, folder, make_huge
):
    cells = [{"cell_type": "code", "source": "1 + 1", "outputs": [{"text": "two"}]}]
    notebook = json.dumps({"cells": cells}).encode()
    page = open_files({".hidden": b"", "deep/fit.ipynb": notebook, "huge": b"", "job.sh": b"true"})
    make_huge(folder / "huge")

    def more(item):
        page.locator(".file-tools summary", has_text="More").click()
        page.get_by_text(item).click()

    page.get_by_label("Favourite").click()
    expect(page.get_by_label("Places").get_by_role("link", name=folder.name)).to_be_visible()
    page.get_by_role("link", name="Hidden (1)").click()
    expect(listed(page)).to_have_count(4)
    page.get_by_role("link", name="Size").click()
    expect(listed(page)).to_have_text(["deep", "huge", "job.sh", ".hidden"])
    more("What takes the space?")
    expect(page.locator("#largest tr").first).to_contain_text("deep/")
    in_dialog(page, "Close")

    act(page, "huge", "Archive…")
    in_dialog(page, "Archive")
    expect(page.locator(".task.is-running")).to_contain_text("of 2 TiB")
    with deployment.down(*deployment.own_parts):
        (draft,) = folder.glob(".jobdeck-*.part")
        size = draft.stat().st_size
        wait_for(lambda: draft.stat().st_size > size)
    page.reload()
    page.locator(".task.is-running").get_by_role("button", name="Cancel").click()
    expect(page.locator(".task.is-cancelled")).to_be_visible()
    act(page, "huge", "Delete…")
    in_dialog(page, "Delete now")
    act(page, "job.sh", "Copy…")
    page.get_by_label("To the folder").fill(str(folder / "deep"))
    in_dialog(page, "Copy")
    page.locator(".task.is-done", has_text="Copying").get_by_role("button", name="Report").click()
    expect(page.locator("#task-report")).to_have_text(re.compile(r"job.sh\s*Done"))
    in_dialog(page, "Close")
    assert sorted(os.listdir(folder)) == [".hidden", "deep", "job.sh"]

    page.get_by_role("link", name="Subfolders").click()
    page.get_by_label("Find a file").fill("*.ipynb")
    page.get_by_role("link", name="deep/fit.ipynb").click()
    expect(page.locator(".notebook .output")).to_have_text("two")
    more("Start Jupyter here")
    expect(page.get_by_label("Start in")).to_have_value(str(folder / "deep"))
    page.go_back()
    more("Make a job of this directory")
    in_dialog(page, "Create New Job")
    expect(page.get_by_role("heading", level=1)).to_have_text("deep")
