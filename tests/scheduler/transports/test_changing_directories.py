"""Files and folders come and go while they are walked, copied and written, on both transports."""

import os
import shutil
import threading
from contextlib import contextmanager

import pytest

from scheduler.model.errors import NotFound, Refused
from scheduler.transports.local_files import LocalFiles
from scheduler.workspace import copying
from scheduler.workspace.folder import Folder
from tests.support.waiting import wait_for


@pytest.fixture
def files(account):
    return account.transport.files


@pytest.fixture
def job(account):
    path = account.home / "job"
    (path / "scratch/deep").mkdir(parents=True)
    for name in ("job.sh", "a.tmp", "fixed.tmp", "scratch/deep/b.tmp"):
        (path / name).write_text(name)
    (path / "fixed.tmp").chmod(0o444)
    (path / "scratch/latest").symlink_to("deep")
    return account.give(path)


@pytest.fixture
def target(account):
    (account.home / "copy").mkdir()
    return account.give(account.home / "copy")


@pytest.fixture(params=["on one machine", "between machines"])
def source(request, files, job):
    return Folder(files if request.param == "on one machine" else LocalFiles(), str(job))


@contextmanager
def temporary_folders_in(directory):
    """Keep making and removing folders in a directory, as a running job does."""
    has_ended = threading.Event()

    def work():
        while not has_ended.is_set():
            for number in range(30):
                (directory / f"tmp{number}/below").mkdir(parents=True)
                (directory / f"tmp{number}/link").symlink_to("below")
            for number in range(30):
                shutil.rmtree(directory / f"tmp{number}")

    worker = threading.Thread(target=work)
    worker.start()
    try:
        yield
    finally:
        has_ended.set()
        worker.join()


def test_what_vanishes_before_it_is_copied_is_left_out(files, source, job, target):
    entries = list(source.walk())
    shutil.rmtree(job / "scratch")
    for name in ("a.tmp", "fixed.tmp"):
        (job / name).unlink()

    copying.copy(source, entries, Folder(files, str(target)))

    assert os.listdir(target) == ["job.sh"]


@pytest.mark.parametrize("gone", ["job", "copy"])
def test_copy_fails_if_either_directory_vanishes(account, files, source, target, gone):
    entries = list(source.walk())
    shutil.rmtree(account.home / gone)

    with pytest.raises(NotFound, match=f"{account.home}/{gone}"):
        copying.copy(source, entries, Folder(files, str(target)))
    assert not (account.home / gone).exists()


def test_folders_that_vanish_do_not_stop_a_walk_or_a_measurement(files, job):
    folder = Folder(files, str(job))
    with temporary_folders_in(job):
        for _ in range(15):
            assert "scratch/deep/b.tmp" in [entry.name for entry in folder.walk()]
            assert copying.measure(folder).files >= 5


@pytest.mark.parametrize("name", ["secret", "it's\n: é\\"])
def test_other_failures_name_the_real_file(account, files, job, target, name):
    (job / "scratch" / name).touch(mode=0)
    entries = list(files.walk(str(job)))
    (job / "a.tmp").unlink()
    (job / "scratch/deep" / name).mkdir(mode=0)
    with account.unprivileged():
        with pytest.raises(Refused) as in_copy:
            files.copy(str(job), entries, str(target))
        with pytest.raises(Refused) as in_walk:
            list(files.walk(str(job)))

    assert str(in_copy.value) == f"{job}/scratch/{name}: Permission denied."
    assert str(in_walk.value) == f"{job}/scratch/deep/{name}: Permission denied."


CHANGES = {
    "upload": lambda folder: folder.write("new/below/file", [b"x"]),
    "upload at the top": lambda folder: folder.write("file", [b"x"]),
    "new folder": lambda folder: folder.make_directory("new/below", exist_ok=True),
    "the directory itself": lambda folder: folder.make_directory("./", exist_ok=True),
    "rename": lambda folder: folder.rename("job.sh", "new/job.sh"),
}


class DeletedBeforeStep:
    """Wraps real `files`, and deletes `directory` just before their call number `step`."""

    def __init__(self, files, directory, step):
        self._files, self._directory, self.steps_left = files, directory, step

    def __getattr__(self, name):
        self.steps_left -= 1
        if self.steps_left == -1:
            shutil.rmtree(self._directory)
        return getattr(self._files, name)


@pytest.mark.parametrize("change", CHANGES)
def test_no_change_makes_a_deleted_directory_again(account, files, change):
    job = account.home / "job"
    for step in range(20):
        job.mkdir()
        (job / "job.sh").touch()
        account.give(job)
        interrupted = DeletedBeforeStep(files, job, step)
        try:
            CHANGES[change](Folder(interrupted, str(job)))
        except NotFound:
            assert not job.exists()
        else:
            assert interrupted.steps_left >= 0, "it was deleted, and nobody was told"
            break
    assert 0 < step < 19


def test_upload_is_told_that_its_folder_has_gone_and_leaves_nothing_where_that_went(files, job):
    def upload():
        yield bytes(3 * 1024 * 1024)
        wait_for(lambda: list(job.glob("scratch/.jobdeck-*")))
        (job / "scratch").rename(job / "moved")
        yield b"the end"

    with pytest.raises(NotFound, match=r"scratch/big was not saved, because .* deleted or moved"):
        Folder(files, str(job)).write("scratch/big", upload())

    assert not (job / "scratch").exists()
    assert sorted(os.listdir(job / "moved")) == ["deep", "latest"]
