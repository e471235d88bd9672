import io
import os
import stat
import zipfile

from scheduler.transports.local_files import LocalFiles
from scheduler.workspace.zip_archive import members_of, stream_zip

files = LocalFiles()


def zipped(directory, entries=None):
    chunks = stream_zip(
        members_of(files, str(directory), entries or files.walk(str(directory))), "job"
    )
    return zipfile.ZipFile(io.BytesIO(b"".join(chunks)))


def test_modes_links_odd_names_and_odd_dates_are_kept(tmp_path):
    (tmp_path / "run.sh").write_text("script")
    (tmp_path / "run.sh").chmod(0o750)
    os.utime(tmp_path / "run.sh", (0, 0))
    (tmp_path / "link").symlink_to("/elsewhere")
    (tmp_path / os.fsdecode(b"caf\xe9")).touch()
    os.mkfifo(tmp_path / "pipe")

    archive = zipped(tmp_path)

    modes = {each.filename: each.external_attr >> 16 for each in archive.infolist()}
    assert set(modes) == {"job/", "job/run.sh", "job/link", "job/caf%e9"}
    assert modes["job/run.sh"] == stat.S_IFREG | 0o750
    assert (stat.S_ISLNK(modes["job/link"]), archive.read("job/link")) == (True, b"/elsewhere")


def test_files_that_change_meanwhile_do_not_break_it(tmp_path):
    for name in ("gone", "growing"):
        (tmp_path / name).write_text("start")
    entries = list(files.walk(str(tmp_path)))
    (tmp_path / "gone").unlink()
    (tmp_path / "growing").write_text("start and more")

    archive = zipped(tmp_path, entries)

    assert archive.read("job/growing") == b"start"
    assert b"gone does not exist" in archive.read("FILES-LEFT-OUT.txt")


def test_large_file_is_sent_in_pieces(tmp_path):
    (tmp_path / "noise").write_bytes(os.urandom(4 * 1024**2))

    chunks = stream_zip(members_of(files, str(tmp_path), files.walk(str(tmp_path))), "job")

    assert max(map(len, chunks)) < 1024**2
