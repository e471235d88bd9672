import pytest

from scheduler.relay.remote.scrollback import MAIN_BYTES, Scrollback

ENTER, LEAVE = b"\x1b[?1049h", b"\x1b[?1049l"


def replay_of(output, piece=30000):
    scrollback = Scrollback()
    for start in range(0, len(output), piece):
        scrollback.add(output[start : start + piece])
    return scrollback.replay()


@pytest.mark.parametrize("piece", [1, 3, 1000])
@pytest.mark.parametrize(
    ("output", "replay"),
    [
        ("\x1b[31m温\x1b[m\r\n".encode(), "\x1b[31m温\x1b[m\r\n".encode()),
        (b"a" + ENTER + b"vim" + LEAVE + b"b", b"ab"),
        (b"a" + ENTER + b"vim", b"a" + ENTER + b"vim"),
        (b"\x1b[?1;1000h\x1b=a\x1b[?1l", b"a\x1b[?1000h\x1b=\x1b[?1l"),
        (b"\x1b[?2004ha" + ENTER + b"\x1b[?2004l" + LEAVE, b"a\x1b[?2004l"),
        (b"a\x1b[6n\x1b[c\x1b[>c\x1b]11;?\x07\x1b[?12$p\x1bP+q54\x1b\\b", b"ab"),
        (b"\x1b[?1000hold" + ENTER + b"\x1bcnew", b"new"),
        (b"\x1b[?25la\x1b[?10", b"a\x1b[?25l\x1b[?10"),
    ],
)
def test_replay_draws_the_same_however_the_output_was_split(output, replay, piece):
    assert replay_of(output, piece) == replay


def test_long_output_keeps_its_last_whole_lines():
    lines = [f"温度 {number}\r\n".encode() for number in range(300_000)]

    replay = replay_of(b"".join(lines))

    kept = replay.removeprefix(b"\n").splitlines(keepends=True)
    assert kept == lines[-len(kept) :]
    assert MAIN_BYTES * 0.99 < len(replay) <= 2 * MAIN_BYTES


def test_progress_bar_or_full_screen_program_pushes_nothing_out():
    bar = b"".join(b"\r\x1b[32m%9d\x1b[m %s" % (step, b"#" * 60) for step in range(60_000))

    replay = replay_of(b"result\r\n" + ENTER + b"\x1b[Hhtop" * 500_000 + LEAVE + bar + b"\r\n")

    assert replay.startswith(b"result\r\n\r")
    assert replay.endswith(bar[-100:] + b"\r\n")
