"""A 2 GiB upload and download over SSH in Chromium, and what they add to the server's memory.

Run as root: pytest -s tests/benchmarks/large_transfer.py
"""

import filecmp
import os
import time

from playwright.sync_api import expect

from tests.support.system.memory import PeakMemory

SIZE = 2 * 2**30


def test_two_gibibytes_add_under_100_megabytes(client_machine, open_page, tmp_path):
    client_machine.login_node("oakley")
    portal = client_machine.serve("--ssh", "oakley")
    job = portal.api.new_job(cluster="oakley")
    original = tmp_path / "large.bin"
    with original.open("wb") as file:
        file.writelines(os.urandom(2**20) for _ in range(SIZE // 2**20))
    page = open_page(portal.link)
    page.goto(f"{portal.address}/jobs/{job['id']}/files/")
    memory = PeakMemory(portal.process.pid)

    started, shown = time.perf_counter(), set()
    page.locator("#pick-files").set_input_files(original)
    expect(page.locator("#upload")).to_be_visible()
    while page.locator("#upload").is_visible():
        shown.add(page.locator("#upload [data-amount]").text_content())
        page.wait_for_timeout(200)
    uploaded = time.perf_counter()

    page.get_by_role("link", name="large.bin").click()
    address = page.get_by_role("link", name="Download").evaluate("link => link.href")
    length = page.evaluate(
        "async url => { const answer = await fetch(url); await answer.body.cancel();"
        " return answer.headers.get('Content-Length') }",
        address,
    )
    asked = time.perf_counter()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    copy = download.value.path()
    downloaded = time.perf_counter()

    added = memory.added_megabytes()
    print(
        f"\nup {uploaded - started:.0f} s with {len(shown)} steps of progress, "
        f"down {downloaded - asked:.0f} s, memory +{added:.0f} MB"
    )
    assert filecmp.cmp(original, copy, shallow=False)
    assert len(shown) > 5
    assert length == str(SIZE)  # from which the browser shows the download's progress
    assert added < 100
    original.unlink()
