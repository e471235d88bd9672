import glob

import pytest

from scheduler.model.requests import LogPattern, Stream
from scheduler.transports.local_files import LocalFiles
from scheduler.workspace.logs import TAIL_BYTES, find_logs, is_log, read_tail, terminal_text

files = LocalFiles()


def tail_of(path, *since):
    [log] = find_logs(files, [LogPattern(Stream.OUTPUT, str(path))])
    return read_tail(files, log, *since)


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        (b"\x1b[1;31mred\x1b[0m", "red"),
        (b"\x1b]0;title\x07text", "text"),
        (b"1%\r50%\r\x1b[K100%\r\nnext\r\n", "100%\nnext\n"),
        (b"caf\xe9\0\ttab", "caf\ufffd\ttab"),
    ],
)
def test_text_is_shown_as_a_terminal_leaves_it(written, seen):
    assert terminal_text(written) == seen


def test_following_byte_by_byte_loses_and_repeats_nothing(tmp_path):
    log = tmp_path / "log"
    written = "温度\r\n\x1b[32mok\x1b[0m\n1%\r2%\r\x1b[K\nend".encode()
    shown, since = "", ()

    for length in range(len(written) + 1):
        log.write_bytes(written[:length])
        tail = tail_of(log, *since)
        shown, since = shown + tail.lines, (tail.next_offset, tail.next_check)

    assert shown + tail.unfinished_line == "温度\nok\n2%\nend"


def test_long_progress_bar_is_not_skipped_again_at_every_look(tmp_path):
    log = tmp_path / "log"
    bar = b"\r 50% ##########" * (TAIL_BYTES // 8)
    log.write_bytes(bar)
    first = tail_of(log)
    log.write_bytes(bar + b"\r 51% ##########" * 10)

    second = tail_of(log, first.next_offset, first.next_check)

    assert (second.skipped_bytes, second.unfinished_line) == (0, " 51% ##########")


@pytest.mark.parametrize("text", ["new\n", "the new text\n", "a text that is longer by now\n"])
def test_file_that_was_written_anew_is_read_from_its_start(tmp_path, text):
    (tmp_path / "log").write_text("the old text\n")
    old = tail_of(tmp_path / "log")
    (tmp_path / "log").write_text(text)

    tail = tail_of(tmp_path / "log", old.next_offset, old.next_check)

    assert (tail.started_over, tail.lines) == (True, text)


def test_logs_are_found_in_task_order(tmp_path):
    directory = tmp_path / "run [1]"
    directory.mkdir()
    for name in ("t10.out", "t2.out", "other"):
        (directory / name).touch()
    patterns = [
        LogPattern(Stream.OUTPUT, f"{glob.escape(str(directory))}/t*.out"),
        LogPattern(Stream.ERRORS, f"{tmp_path}/not-yet/*.err"),
    ]

    found = [log.path for log in find_logs(files, patterns)]

    assert found == [f"{directory}/t2.out", f"{directory}/t10.out"]
    assert is_log(found[0], patterns)
    assert not is_log(f"{directory}/tables/t2.out", patterns)
