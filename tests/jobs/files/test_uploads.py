"""Uploads by tus, and of many small files at once."""

import io
import os
import random
import sys
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.clusters.connecting import unfinished_writes
from jobs.files.models import Upload
from portal.workers import tasks
from tests.support.pages.files import TUS, batch_of, contents, make
from tests.support.system.file_systems import small_disk
from tests.support.system.permissions import mode_of


def test_upload_that_is_cut_twenty_times_arrives_whole_and_never_in_part(files, home):
    data, cuts = random.Random(0).randbytes(8 * 1024**2), random.Random(1)
    address = files.begin_upload("~/new/data", len(data)).headers["Location"]
    offsets = [0]

    for _ in range(20):
        rest = data[offsets[-1] :]
        cut = io.BytesIO(rest[: cuts.randrange(len(rest) // 8)])
        assert files.patch(address, offsets[-1], rest, **{"wsgi.input": cut}).status_code == 422
        offsets.append(files.offset(address))
        assert not (home / "new/data").exists()

    assert len(set(offsets)) > 15
    assert files.patch(address, 0, data).status_code == 409
    assert files.patch(address, offsets[-1], data).status_code == 413
    assert files.patch(address, offsets[-1], data[offsets[-1] :]).status_code == 204
    assert contents(home / "new") == {"data": data}
    Upload.objects.update(is_whole=False)  # as if the portal had died just before it noted that
    assert files.offset(address) == len(data)


def test_replaced_file_keeps_its_mode_and_its_other_names(files, home):
    make(home, {"private": b"old", "linked": b"old and long"})
    (home / "private").chmod(0o600)
    os.link(home / "linked", home / "other name")

    for name in ("private", "linked"):
        address = files.begin_upload(name, 6).headers["Location"]
        files.patch(address, 0, b"new")
        assert [mode_of(each) for each in home.glob(".jobdeck-*.part")] == [0o600]
        files.patch(address, 3, b"est")

    assert contents(home) == dict.fromkeys(["private", "linked", "other name"], b"newest")
    assert mode_of(home / "private") == 0o600


def test_file_that_appears_meanwhile_is_not_replaced_unasked(files, home):
    address = files.begin_upload("a.txt", 3, clash="keep-both").headers["Location"]
    make(home, {"a.txt": b"theirs"})

    files.patch(address, 0, b"our")

    assert contents(home) == {"a.txt": b"theirs", "a-2.txt": b"our"}
    assert files.begin_upload("a.txt", 3, clash="skip").status_code == 409


def test_upload_that_was_kept_beside_another_file_is_whole_though_its_answer_was_lost(files, home):
    make(home, {"a.txt": b"one", "a-2.txt": b"two"})
    address = files.begin_upload("a.txt", 3, clash="keep-both").headers["Location"]
    as_it_began = Upload.objects.get()
    files.patch(address, 0, b"our")
    as_it_began.save()

    assert files.offset(address) == 3
    assert Upload.objects.get().path == str(home / "a-3.txt")


def test_upload_that_is_cut_off_as_it_begins_leaves_no_draft(files, jobdeck, home, monkeypatch):
    monkeypatch.setattr(Upload, "save", lambda _: sys.exit())
    with pytest.raises(SystemExit):
        files.begin_upload("new/a.txt", 3)
    assert contents(home / "new")

    unfinished_writes.abandon_all()
    tasks.recover()
    jobdeck.work()

    assert not contents(home / "new")


def test_only_the_room_limits_an_upload(files, jobdeck, home):
    with small_disk(home / "disk", 1) as disk:
        refusal = files.begin_upload(disk / "big", 20 * 1024**3)
        assert (refusal.status_code, "room for 1 MiB" in refusal.text) == (507, True)
        assert contents(disk) == {}
    assert jobdeck.api.generic("POST", "/api/v1/clusters/local/uploads").status_code == 412
    assert "creation" in jobdeck.api.options("/api/v1/clusters/local/uploads")["Tus-Extension"]
    assert files.begin_upload("empty", 0).status_code == 201
    assert (home / "empty").read_bytes() == b""


def test_unfinished_upload_is_listed_until_it_is_discarded_or_expires(files, jobdeck, home):
    first, _ = (files.begin_upload(name, 9).headers["Location"] for name in "ab")
    assert jobdeck.read("/file-tasks/").count("is not finished") == 2

    jobdeck.api.delete(first, headers=TUS)
    assert jobdeck.api.head(first, headers=TUS).status_code == 404
    Upload.objects.update(touched_at=timezone.now() - timedelta(days=8))
    tasks.clean_up()
    jobdeck.work()

    assert (contents(home), Upload.objects.count()) == ({}, 0)


def test_batch_that_is_sent_twice_makes_each_file_once(files, jobdeck, home):
    make(home, {"file": b"in the way"})
    sent = {"d/a": b"a\n", "file/b": b"b", "../c": b"c", "d/empty/": b"", "d/last": b"\0"}

    for _ in range(2):
        answer = jobdeck.htmx.post(
            files.address("~", "batch/", clash="keep-both"), batch_of(sent), "text/plain"
        )

    assert [name for name, x, _ in answer.json()["report"] if x == "failed"] == ["file/b", "../c"]
    assert contents(home / "d") == {"a": b"a\n", "empty": None, "last": b"\0"}


def test_resumed_upload_follows_the_latest_answer(files, jobdeck, home):
    make(home, {"a": b"old"})
    address = files.begin_upload("a", 3, clash="replace").headers["Location"]

    assert jobdeck.api.head(address, headers=TUS | {"Upload-Clash": "skip"}).status_code == 404

    assert contents(home) == {"a": b"old"}
