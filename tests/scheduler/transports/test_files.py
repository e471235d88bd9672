"""What `Files` promises, on this machine and over SSH."""

import grp
import os
import random
import stat
import tracemalloc
from dataclasses import replace
from itertools import repeat

import pytest

from scheduler.model.errors import Conflict, DiskFull, NotFound, Refused
from scheduler.transports.files import Kind
from scheduler.transports.local_files import LocalFiles
from tests.support.session.requirements import need_test_users

NAMES = ("-rf", "a b", " it's", "a\nb\n", "$(id)", "*", "a\\n", "%s", "温度", "caf\udce9")
MIB = 1024 * 1024


@pytest.fixture
def files(account):
    return account.transport.files


@pytest.fixture
def job(account):
    (account.home / "job").mkdir()
    return account.give(account.home / "job")


@pytest.fixture
def template(account):
    path = account.home / "template"
    (path / "data/empty").mkdir(parents=True)
    for name in ("data", "data/empty"):
        (path / name).chmod(0o775)
    for name, mode in {"run.sh": 0o755, "data/fixed": 0o444, "data/secret": 0o600}.items():
        (path / name).write_text(name)
        (path / name).chmod(mode)
    for name in NAMES:
        (path / name).write_bytes(os.fsencode(name))
    (path / "link").symlink_to("data")
    (path / "dangling").symlink_to("-nowhere")
    os.mkfifo(path / "pipe")
    return account.give(path)


@pytest.fixture
def shared_group(job):
    need_test_users()
    group = grp.getgrnam("jobdeck-users").gr_gid
    os.chown(job, -1, group)
    job.chmod(0o2770)
    return group


def mode_of(path):
    return stat.S_IMODE(path.lstat().st_mode)


@pytest.mark.parametrize("shell", ["bash", "zsh", "tcsh", "fish"])
def test_files_work_under_the_logins_umask_whatever_the_profile_prints(account, files, job):
    content = bytes(range(256)) + "é温度\r\n".encode()
    files.make_directory(f"{job}/a/b")
    files.write(f"{job}/a/text", [content])
    files.write(f"{job}/a/program", [], mode=0o755)

    assert files.home() == str(account.home)
    assert b"".join(files.read(f"{job}/a/text")) == (job / "a/text").read_bytes() == content
    modes = {entry.name: entry.mode for entry in files.walk(str(job))}
    assert modes == {"a": 0o770, "a/b": 0o770, "a/text": 0o660, "a/program": 0o750}


def test_any_name_can_be_written_listed_read_renamed_and_removed(files, job):
    for name in NAMES:
        files.write(f"{job}/{name}", [os.fsencode(name)])
    assert {entry.name for entry in files.list(str(job))} == set(os.listdir(job)) == set(NAMES)
    for name in NAMES:
        assert files.stat(f"{job}/{name}").name == name
        assert files.resolve(f"{job}/{name}") == f"{job}/{name}"
        files.rename(f"{job}/{name}", f"{job}/{name}2")
        assert b"".join(files.read(f"{job}/{name}2")) == os.fsencode(name)
        files.remove(f"{job}/{name}2")
    assert os.listdir(job) == []


def test_nul_in_a_path_is_refused(files, job):
    path = f"{job}/..\0/escaped"
    for operation in (files.stat, files.resolve, files.remove, files.make_directory, files.list):
        with pytest.raises(Refused, match="NUL"):
            operation(path)
    with pytest.raises(Refused, match="NUL"):
        files.write(path, [b"x"])


def test_stat_and_list_describe_each_kind_and_follow_no_link(files, template):
    os.utime(template / "run.sh", (0, 1_700_000_000.25))
    listed = {entry.name: entry for entry in files.list(str(template))}
    script = listed["run.sh"]
    assert (script.size, script.modified, script.mode) == (6, 1_700_000_000.25, 0o755)
    assert (listed["link"].link_target, listed["dangling"].link_target) == ("data", "-nowhere")
    kinds = {"run.sh": Kind.FILE, "data": Kind.DIRECTORY, "link": Kind.LINK, "pipe": Kind.OTHER}
    for name, kind in kinds.items():
        assert listed[name].kind is kind
        assert files.stat(f"{template}/{name}") == listed[name]


def test_walk_gives_parents_first_and_follows_only_the_link_it_starts_at(files, template):
    names = [entry.name for entry in files.walk(str(template))]
    assert names.index("data") < names.index("data/fixed")
    assert "link/fixed" not in names
    assert {entry.name for entry in files.walk(f"{template}/link")} == {"empty", "fixed", "secret"}


def test_resolve_shows_where_a_path_really_leads(account, files, job):
    (job / "out").symlink_to("..")
    assert files.resolve(f"{job}/out/new/file") == f"{account.home}/new/file"
    assert files.resolve(f"{job}/missing/../../x") == f"{account.home}/x"


@pytest.mark.long
def test_65000_files(files, job):
    for number in range(65_000):
        os.mknod(f"{job}/{number}")
    assert len({entry.name for entry in files.list(str(job))}) == 65_000
    files.remove(str(job))
    assert not job.exists()


@pytest.mark.parametrize("operation", ["stat", "list", "walk", "read", "remove"])
def test_missing_path_is_not_found(files, job, operation):
    with pytest.raises(NotFound, match="gone does not exist"):
        list(getattr(files, operation)(f"{job}/gone"))


def test_nothing_is_made_in_a_missing_directory(files, job):
    with pytest.raises(NotFound):
        files.write(f"{job}/gone/file", repeat(bytes(MIB)))
    with pytest.raises(NotFound):
        files.make_link(f"{job}/gone/link", "x")
    with pytest.raises(NotFound):
        files.rename(f"{job}/gone", f"{job}/new")
    assert os.listdir(job) == []


def test_wrong_kind_of_file_is_refused(files, template):
    with pytest.raises(Refused, match="Is a directory"):
        list(files.read(f"{template}/data"))
    with pytest.raises(Refused, match="Is a directory"):
        files.write(f"{template}/data", [b"x"])
    with pytest.raises(Refused, match="Not a directory"):
        files.list(f"{template}/run.sh")
    with pytest.raises(Refused, match="Not a directory"):
        files.make_directory(f"{template}/run.sh/below")
    with pytest.raises(Refused, match="Invalid argument"):
        list(files.read(f"{template}/pipe"))


def test_taken_name_is_a_conflict(files, template):
    for taken in ("data", "data/empty", "dangling", "-rf"):
        with pytest.raises(Conflict, match=f"{taken} already exists"):
            files.rename(f"{template}/run.sh", f"{template}/{taken}")
        with pytest.raises(Conflict):
            files.make_link(f"{template}/{taken}", "x")
        with pytest.raises(Conflict):
            files.make_directory(f"{template}/{taken}")
    files.make_directory(f"{template}/data", exist_ok=True)
    assert (template / "run.sh").read_text() == "run.sh"


def test_permissions_are_respected(account, files, template):
    (template / "data/secret").chmod(0)
    (template / "data/empty").chmod(0)
    with account.unprivileged():
        with pytest.raises(Refused, match="Permission denied"):
            files.write(f"{template}/data/fixed", [b"new"])
        with pytest.raises(Refused, match="Permission denied"):
            list(files.read(f"{template}/data/secret"))
        with pytest.raises(Refused, match="Permission denied"):
            list(files.walk(str(template)))
    (template / "data/empty").chmod(0o700)
    assert (template / "data/fixed").read_text() == "data/fixed"
    assert sorted(os.listdir(template / "data")) == ["empty", "fixed", "secret"]


def test_parts_of_a_5_gb_log(files, job):
    with (job / "log").open("wb") as log:
        log.seek(5_000_000_000)
        log.write(b"the end\n")

    def read(offset, length=None):
        return b"".join(files.read(f"{job}/log", offset, length))

    assert read(5_000_000_000) == b"the end\n"
    assert read(5_000_000_004, 3) == b"end"
    assert read(1, MIB + 1) == bytes(MIB + 1)
    assert read(0, 0) == read(6_000_000_000) == b""


def test_large_file_streams_in_little_memory(files, job):
    block = random.randbytes(MIB + 1)
    tracemalloc.start()
    try:
        files.write(f"{job}/big", repeat(block, 48))
        position = 0
        for chunk in files.read(f"{job}/big"):
            start = position % len(block)
            assert (block[start : start + len(chunk)] + block[: len(chunk)]).startswith(chunk)
            position += len(chunk)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert position == 48 * len(block)
    assert peak < 16 * MIB


def test_abandoned_reads_and_walks_use_nothing_up(files, job):
    (job / "big").write_bytes(bytes(8 * MIB))
    for _ in range(12):
        assert next(files.read(f"{job}/big"))
        assert next(files.walk(str(job))).name == "big"


def test_saving_keeps_mode_and_group(account, files, job, shared_group):
    script = job / "run.sh"
    script.write_text("old")
    os.chown(script, account.user.pw_uid, account.user.pw_gid)
    script.chmod(0o754)
    files.write(str(script), [b"ne", b"", b"w"])
    assert (script.read_text(), mode_of(script)) == ("new", 0o754)
    assert script.stat().st_gid == account.user.pw_gid != shared_group


def test_new_files_take_a_setgid_directorys_group(files, job, template, shared_group):
    files.copy(str(template), list(files.walk(str(template))), str(job))
    files.make_directory(f"{job}/new/below")
    files.write(f"{job}/new/below/file", [b"x"])
    assert {path.lstat().st_gid for path in job.rglob("*")} == {shared_group}
    assert mode_of(job / "new/below") == mode_of(job / "data") == 0o2770


def test_interrupted_write_leaves_the_old_file_and_no_draft(files, job):
    class BrowserLeft(Exception):
        pass

    def upload():
        yield bytes(3 * MIB)
        raise BrowserLeft

    files.write(f"{job}/file", [b"old"])
    with pytest.raises(BrowserLeft):
        files.write(f"{job}/file", upload())
    assert os.listdir(job) == ["file"]
    assert (job / "file").read_text() == "old"


def test_full_disk_keeps_the_old_file_and_allows_deleting(files, small_disk, template):
    files.write(f"{small_disk}/file", [b"old"])
    with pytest.raises(DiskFull, match="full"):
        files.write(f"{small_disk}/file", repeat(bytes(MIB)))
    assert os.listdir(small_disk) == ["file"]
    assert (small_disk / "file").read_text() == "old"

    (template / "big").write_bytes(bytes(2 * MIB))
    files.make_directory(f"{small_disk}/copy")
    with pytest.raises(DiskFull, match="disk/copy"):
        files.copy(str(template), list(files.walk(str(template))), f"{small_disk}/copy")
    files.remove(f"{small_disk}/copy")
    assert os.listdir(small_disk) == ["file"]


def test_links_are_replaced_and_removed_but_never_followed(files, job, template):
    for name in ("plain", "slash", "inside"):
        files.make_link(f"{job}/{name}", str(template))
    files.make_link(f"{job}/file", f"{template}/run.sh")
    files.write(f"{job}/file", [b"new"])
    files.remove(f"{job}/plain")
    files.remove(f"{job}/slash/")
    assert sorted(os.listdir(job)) == ["file", "inside"]
    files.remove(str(job))
    assert not job.exists()
    assert (template / "run.sh").read_text() == "run.sh"


@pytest.mark.parametrize("way", ["copy", "fetch from itself", "fetch from here"])
def test_copy_keeps_links_and_programs_and_takes_only_what_is_listed(files, job, template, way):
    entries = [
        replace(entry, link_target="moved") if entry.name == "dangling" else entry
        for entry in files.walk(str(template))
        if entry.name != "a b"
    ]
    if way == "copy":
        files.copy(str(template), entries, str(job))
    else:
        origin = files if way == "fetch from itself" else LocalFiles()
        files.fetch(origin, str(template), entries, str(job))

    assert set(os.listdir(job)) == set(os.listdir(template)) - {"a b", "pipe"}
    assert (job / "caf\udce9").read_bytes() == b"caf\xe9"
    assert (os.readlink(job / "link"), os.readlink(job / "dangling")) == ("data", "moved")
    modes = {"run.sh": 0o750, "data/fixed": 0o640, "data/secret": 0o600, "data/empty": 0o770}
    assert {name: mode_of(job / name) for name in modes} == modes


def test_this_machine_can_fetch_from_the_account(files, template, tmp_path):
    LocalFiles().fetch(files, f"{template}/data", list(files.walk(f"{template}/data")), tmp_path)
    assert (tmp_path / "fixed").read_text() == "data/fixed"
    assert (tmp_path / "empty").is_dir()
