"""The editor saves exactly the bytes that the user meant, and loses no work."""

import errno
import json
import os
import re
from pathlib import Path

import pytest

from tests.support.portals.in_process import page_of


@pytest.fixture
def job(jobdeck):
    return jobdeck.new_job()


@pytest.fixture
def file(job):
    return Path(job.directory, "notes.txt")


def open_in_editor(jobdeck, job, path="notes.txt"):
    page = jobdeck.browser.get(page_of(job, "files/", path=path)).text
    return json.loads(re.search(r'id="opened-file"[^>]*>(.*?)</script>', page, re.DOTALL)[1])


def save(jobdeck, job, text, path="notes.txt", **query):
    return jobdeck.htmx.put(page_of(job, "files/save/", path=path, **query), text)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"old\n", "é\n温度\n".encode()),
        (b"old\r\n", "é\r\n温度\r\n".encode()),
        (b"\xef\xbb\xbfold\r\n", "\ufeffé\r\n温度\r\n".encode()),
    ],
)
def test_save_keeps_the_files_line_ends_and_mode(jobdeck, job, file, before, after):
    file.write_bytes(before)
    file.chmod(0o750)
    opened = open_in_editor(jobdeck, job)
    assert opened["text"] == "old\n"

    save(jobdeck, job, "é\r\n温度\r\n", version=opened["version"])

    assert file.read_bytes() == after
    assert file.stat().st_mode & 0o777 == 0o750


def test_text_that_html_would_change_opens_as_it_is(jobdeck, job, file):
    text = "\n\t</script><b>&amp;\x0c\x85 "
    file.write_text(text)

    assert open_in_editor(jobdeck, job)["text"] == text


def test_second_tab_is_asked_before_it_overwrites(jobdeck, job, file):
    file.write_text("old")
    opened = open_in_editor(jobdeck, job)["version"]
    saved = save(jobdeck, job, "one", version=opened).json()["version"]

    assert save(jobdeck, job, "two", version=opened).status_code == 409
    assert file.read_text() == "one"
    assert save(jobdeck, job, "one more", version=saved).status_code == 200
    assert save(jobdeck, job, "two").status_code == 200
    assert file.read_text() == "two"


@pytest.mark.parametrize("change", [Path.unlink, lambda file: file.write_bytes(b"\xe9\xe9\xe9")])
def test_change_from_a_shell_is_noticed(jobdeck, job, file, change):
    file.write_text("old")
    version = open_in_editor(jobdeck, job)["version"]
    change(file)

    refusal = save(jobdeck, job, "new", version=version)

    assert (refusal.status_code, "elsewhere" in refusal.text) == (409, True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"ok\ncaf\xe9", "not UTF-8 text: line 2"),
        (b"\x89HDF\0", "binary file"),
        ("text".encode("utf-16"), "UTF-16"),
        (b"x" * (12 * 1024**2 + 1), "is over 12 MiB"),
    ],
    ids=["latin-1", "binary", "utf-16", "huge"],
)
def test_file_that_cannot_be_edited_says_why_and_downloads(jobdeck, job, file, content, cause):
    file.write_bytes(content)

    page = jobdeck.browser.get(page_of(job, "files/", path=file.name)).text

    assert cause in page
    assert "opened-file" not in page
    download = page_of(job, "files/raw/", path=file.name)
    assert download in page
    assert jobdeck.browser.get(download).getvalue() == content


def test_largest_file_opens_and_saves(jobdeck, job, file):
    text = ("x" * 63 + "\n") * (12 * 1024**2 // 64)
    file.write_text(text)
    opened = open_in_editor(jobdeck, job)

    assert save(jobdeck, job, text.upper(), version=opened["version"]).status_code == 200
    assert save(jobdeck, job, text + "x").status_code == 413

    assert file.read_bytes() == text.upper().encode()


@pytest.mark.parametrize("body", [b"caf\xe9", b"a\0b"])
def test_what_is_not_text_is_not_saved(jobdeck, job, file, body):
    file.write_text("old")

    assert save(jobdeck, job, body).status_code == 422

    assert file.read_text() == "old"


def test_full_disk_leaves_the_old_file_whole_and_deleting_works(jobdeck, job, file, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    file.write_text("old")
    monkeypatch.setattr(os, "fsync", full)

    for refusal in (
        save(jobdeck, job, "new"),
        jobdeck.request("PUT", f"jobs/{job.pk}/files/{file.name}", b"new"),
    ):
        assert (refusal.status_code, "full" in refusal.text) == (507, True)

    assert file.read_text() == "old"
    assert sorted(os.listdir(job.directory)) == [".jobdeck", "job.sh", "notes.txt"]
    jobdeck.call("DELETE", f"jobs/{job.pk}?files=true")
    assert not file.exists()
