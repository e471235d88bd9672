"""Making, listing, extracting and downloading archives."""

import io
import os
import subprocess
import tarfile
import zipfile

import pytest

from scheduler.transports.local import LocalTransport
from tests.support.pages.files import contents, make, outcomes
from tests.support.session.requirements import need_tool
from tests.support.system.file_systems import small_disk
from tests.support.system.permissions import mode_of

TREE = {"run": None, "run/温度": b"1" * 3_000_000, "run/last": "温度", "run/e": None, "run/0": b""}


def tar_of(path, *members):
    with tarfile.open(path, "w") as archive:
        for name, kind, target in members:
            info = tarfile.TarInfo(name)
            info.type, info.linkname, info.mode = kind, target, 0o4755
            archive.addfile(info)
    return path


@pytest.mark.parametrize(("suffix", "python"), [(".zip", "3.6"), (".tar.gz", "3.6"), (".tar", "")])
def test_archive_comes_back_as_it_was_and_is_as_private(files, home, monkeypatch, suffix, python):
    if python:
        monkeypatch.setattr(LocalTransport, "python", need_tool(f"conda/bin/python{python}"))
    make(home, TREE)
    (home / "run/0").chmod(0o700)

    files.done("archive", "run", to=f"a{suffix}")
    files.done("extract", f"a{suffix}", to="back")

    assert contents(home / "back") == TREE
    assert (mode_of(home / f"a{suffix}"), mode_of(home / "back/run/0")) == (0o600, 0o700)
    assert "run/last → 温度" in files.read(f"a{suffix}")
    assert "name is taken" in files.run("extract", f"a{suffix}", to="back")["problem"]
    assert "already exists" in files.run("archive", "run", to=f"a{suffix}")["problem"]


def test_extraction_writes_nothing_outside_its_target(files, home):
    outside = make(home / "outside", {"kept": b"kept"})
    make(home / "to", {"there": str(outside), "replaced": f"{outside}/kept"})
    archive = tar_of(
        home / "evil.tar",
        ("../outside/dots", tarfile.REGTYPE, ""),
        (f"{outside}/absolute", tarfile.REGTYPE, ""),
        ("link", tarfile.SYMTYPE, str(outside)),
        ("link/through", tarfile.REGTYPE, ""),
        ("there/through", tarfile.REGTYPE, ""),
        ("hard", tarfile.LNKTYPE, f"{outside}/kept"),
        ("hard-through", tarfile.LNKTYPE, "link/kept"),
        ("device", tarfile.CHRTYPE, ""),
        ("replaced", tarfile.REGTYPE, ""),
        ("again", tarfile.LNKTYPE, "replaced"),
    )

    task = files.run("extract", archive, to="to", clash="replace")

    assert contents(outside) == {"kept": b"kept"}
    assert [name for name, x in outcomes(task).items() if x == "done"] == [
        "link",
        "replaced",
        "again",
    ]
    assert (home / "to/replaced").stat().st_mode & 0o7777 == 0o755


def test_what_will_not_fit_or_is_damaged_is_refused_before_anything_is_written(files, home):
    with zipfile.ZipFile(home / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("small", b"1")
        archive.writestr("large", bytes(5 * 1024**2))
    whole = tar_of(home / "whole.tar", ("a", tarfile.REGTYPE, ""), ("b", tarfile.REGTYPE, ""))
    make(home, {"cut.tar": whole.read_bytes()[:512], "text.zip": b"not an archive"})

    with small_disk(home / "disk", 4) as disk:
        for name, cause in (
            ("bomb.zip", "at least 5 MiB"),
            ("cut.tar", "cut short"),
            ("text.zip", "cannot be read"),
        ):
            assert cause in files.run("extract", name, to="disk/new")["problem"]
        assert contents(disk) == {}


def test_archives_of_other_programs_are_extracted(files, home):
    with zipfile.ZipFile(home / "windows.zip", "w") as archive:
        member = zipfile.ZipInfo("data\\a.txt")
        member.create_system = 0
        archive.writestr(member, b"a")
    make(home / "from", {"b": b"b"})
    os.link(home / "from/b", home / "from/c")
    subprocess.run(["tar", "-czf", home / "dot.tgz", "-C", home / "from", "."], check=True)

    files.done("extract", "windows.zip", "dot.tgz", to="to")
    files.done("extract", "dot.tgz", to="to", clash="replace")

    assert contents(home / "to") == {"data": None, "data/a.txt": b"a", "b": b"b", "c": b"b"}
    assert mode_of(home / "to/c") == 0o644


def test_selection_streams_as_a_zip(files, jobdeck, home):
    make(home / "d", {"a": b"a", "in/b": b"b", "other": b""})
    form = {"is_selection": "", "chosen": ["d/a", "d/in", "d/gone"]}

    response = jobdeck.browser.post(files.address("d", "zip/"), form)

    with zipfile.ZipFile(io.BytesIO(response.getvalue())) as archive:
        assert archive.namelist() == ["d/", "d/a", "d/in/", "d/in/b", "FILES-LEFT-OUT.txt"]
        assert archive.read("FILES-LEFT-OUT.txt") == b"gone: It does not exist.\n"
