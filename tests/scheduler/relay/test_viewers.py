"""What the viewers of a terminal get, and what becomes of their typing."""

import hashlib

import psutil
import pytest

from scheduler.relay.remote import viewers
from tests.support.waiting import wait_for


def test_output_is_whole_and_in_order_and_bytes_pass_unchanged(account, open_terminal):
    viewer = open_terminal(account.transport).attach()

    viewer.type("seq 300000; printf '\\xff\\xfe\\0%s\\n' end\r")
    viewer.expect(b"\xff\xfe\0end")

    assert "\r\n".join(map(str, range(1, 300001))).encode() in viewer.output


def test_paste_of_a_megabyte_arrives_whole(account, open_terminal):
    pasted = "".join(f"{number} é温 {'x' * 60}\n" for number in range(15000)).encode()
    assert len(pasted) > 2**20
    viewer = open_terminal(account.transport).attach()
    viewer.type("stty -echo; echo $((6 * 7)); sha256sum\r")
    viewer.expect("42")

    viewer.type(pasted + b"\x04")

    viewer.expect(hashlib.sha256(pasted).hexdigest())


def test_ctrl_c_gets_past_a_paste_that_is_not_read(local, open_terminal):
    terminal = open_terminal(local)
    viewer = terminal.attach()
    viewer.type("stty -echo; sleep 600\r")
    wait_for(lambda: terminal.status().program == "sleep")
    viewer.type("# unread\n" * 50000)

    viewer.type("\x03")

    wait_for(lambda: terminal.status().program == "")


def test_viewer_resumes_where_it_was_and_learns_what_of_its_typing_arrived(local, open_terminal):
    terminal = open_terminal(local)
    first = terminal.attach(name="tab")
    start = first.message_with("offset")
    first.type(typed := "echo a$((6 * 7)); read -r; echo b$((6 * 7))\r")
    first.expect("a42\r\n")
    offset = start["offset"] - start["length"] + len(first.output)
    first.close()
    terminal.attach().type("\r")

    second = terminal.attach(name="tab", offset=offset)

    assert second.expect("(?s)(.*)b42")[1] == b"\r\n"
    assert second.message_with("count")["count"] == len(typed)


def test_flood_is_held_to_what_the_viewer_has_shown_and_no_stalled_viewer_holds_it_up(
    local, tmp_path, open_terminal
):
    terminal = open_terminal(local)
    stalled = terminal.attach(name="closed laptop")
    host = psutil.Process(int(stalled.ask("$PPID")))
    memory = host.memory_info().rss

    stalled.type("head -c 40000000 /dev/zero | tr '\\0' x; echo; touch done; echo $((6 * 7))\r")
    wait_for((tmp_path / "done").exists)

    assert host.memory_info().rss - memory < 15_000_000
    stalled.type(b"")
    stalled.messages.clear()
    while len([each for each in stalled.messages if "count" in each]) < 2:
        stalled.read()
    assert len(stalled.output) < viewers.UNSHOWN_BYTES + 2 * viewers.CHUNK_BYTES

    stalled.tell(type="shown", offset=len(stalled.output))
    stalled.expect(viewers.RESET)
    stalled.tell(type="shown", offset=10**9)
    stalled.expect("x\r\n42")


def test_stream_that_nobody_reads_holds_up_no_other_on_the_relay(account, open_terminal):
    flooded, other = open_terminal(account.transport), open_terminal(account.transport)
    flooded.attach().type("head -c 20000000 /dev/zero\r")
    wait_for(lambda: flooded.status().program == "head")
    viewer = other.attach()

    viewer.type("seq 200000\r")

    viewer.expect("199999\r\n200000")


def test_viewer_that_was_used_last_decides_the_size_and_alone_answers(local, open_terminal):
    terminal = open_terminal(local)
    laptop, phone = terminal.attach(), terminal.attach()
    laptop.tell(type="resize", cols=150, rows=50)
    assert laptop.ask("$(stty size)") == "50 150"
    phone.tell(type="resize", cols=40, rows=20)
    assert phone.ask("$(stty size)") == "20 40"

    phone.type("echo at $((6 * 7)); read -r; echo got ${#REPLY}\r")
    laptop.expect("at 42")
    laptop.type("\x1b[1;1R")
    laptop.type("ab\r")

    laptop.expect("got 2")
    assert laptop.ask("$(stty size)") == "50 150"


def test_full_screen_program_is_asked_to_redraw_once_its_start_is_forgotten(local, open_terminal):
    terminal = open_terminal(local)
    first = terminal.attach()
    draw = "printf '\\e[?1049h'; head -c 600000 /dev/zero; echo $((6 * 7))"
    first.type(f"bash -c \"trap 'echo redrawn at \\$(stty size)' WINCH; {draw}; ")
    first.type('while :; do sleep 0.05; done"\r')
    first.expect(b"\x0042")

    terminal.attach().expect("redrawn at 24 80")


def test_message_that_makes_no_sense_ends_only_its_connection(local, open_terminal):
    terminal = open_terminal(local)
    shell = terminal.attach().ask("$$")

    for message in ({}, {"type": "resize", "cols": "wide"}, {"type": "shown", "offset": None}):
        viewer = terminal.attach()
        viewer.tell(**message)
        with pytest.raises(EOFError):
            viewer.expect("never")

    assert terminal.attach().ask("$$") == shell
