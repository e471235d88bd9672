"""Terminals on a personal portal's own machine, through the API and the pages."""

import json
from datetime import timedelta

import psutil
import pytest
from django.utils import timezone
from websockets.exceptions import InvalidStatus

from jobs.terminal import closing, statuses
from jobs.terminal.models import Terminal
from scheduler import terminals
from scheduler.model.errors import Unreachable
from scheduler.transports.local import LocalTransport
from tests.support.portals.in_process import page_of, words
from tests.support.portals.personal import LOCAL_CONFIG
from tests.support.waiting import has_ended, wait_for


def new_terminal(jobdeck, **fields):
    return jobdeck.call("POST", "terminals", {"cluster": "local", **fields})


def listed(jobdeck):
    return jobdeck.call("GET", "terminals")["items"]


def make_old(field, **age):
    Terminal.objects.update(**{field: timezone.now() - timedelta(**age)})


def test_program_opens_uses_resizes_resumes_and_closes_a_terminal(jobdeck, attach):
    (jobdeck.home / "my project").mkdir()
    terminal = new_terminal(jobdeck, directory="~/my project")
    assert listed(jobdeck) == [terminal]

    first = attach(jobdeck, terminal)
    first.socket.send(json.dumps({"cols": 123, "rows": 45}))
    shell, seen = first.ask("$$ $PWD $(stty size)").split(" ", 1)
    assert seen == f"{jobdeck.home}/my project 45 123"
    first.socket.close()
    second = attach(jobdeck, terminal)
    second.expect("45 123")
    assert second.ask("$$") == shell

    jobdeck.call("DELETE", f"terminals/{terminal['id']}")
    assert listed(jobdeck) == []
    jobdeck.work()
    assert second.wait_for_close() == (4404, "That terminal has been closed.")
    wait_for(lambda: has_ended(shell))
    assert not Terminal.objects.exists()
    assert jobdeck.request("DELETE", f"terminals/{terminal['id']}").status_code == 404
    with pytest.raises(InvalidStatus, match="404"):
        attach(jobdeck, terminal)


@pytest.mark.parametrize(
    ("body", "status", "complaint"),
    [
        ({"cluster": "local", "directory": "missing"}, 404, "missing"),
        ({"cluster": "local", "directory": "/etc/passwd"}, 422, "is not a directory"),
        ({"cluster": "local", "directory": "a\0b"}, 422, "directory"),
        ({"cluster": "elsewhere"}, 404, "no cluster"),
        ({}, 422, "Give a cluster"),
        ({"entry": 999}, 404, "no such job"),
        ({"entry": 1, "directory": "/"}, 422, "either"),
        ({"cluster": "local", "command": "id"}, 422, "command"),
    ],
)
def test_bad_request_starts_nothing(jobdeck, body, status, complaint):
    response = jobdeck.request("POST", "terminals", body)

    assert (response.status_code, complaint in response.text) == (status, True)
    assert not Terminal.objects.exists()


def test_bad_text_frame_closes_the_socket_and_not_the_shell(jobdeck, attach):
    terminal = new_terminal(jobdeck)
    for text in ("ls\r", '{"cols": 0, "rows": 24}', '{"cols": 70000, "rows": 24}', "[]"):
        client = attach(jobdeck, terminal)
        client.socket.send(text)
        assert client.wait_for_close()[0] == 1008

    assert attach(jobdeck, terminal).ask("$(stty size)") == "24 80"


def test_cluster_caps_terminals_or_turns_them_off(jobdeck, attach):
    jobdeck.configure(f"{LOCAL_CONFIG}max_terminals = 1")
    job, terminal = jobdeck.new_job(), new_terminal(jobdeck)
    refusal = jobdeck.request("POST", "terminals", {"cluster": "local"})
    assert (refusal.status_code, "Close one first" in refusal.text) == (409, True)
    jobdeck.call("DELETE", f"terminals/{terminal['id']}")
    terminal = new_terminal(jobdeck)
    assert "Open terminal here" in jobdeck.read(page_of(job))

    jobdeck.configure(f"{LOCAL_CONFIG}terminals = false")

    assert jobdeck.request("POST", "terminals", {"cluster": "local"}).status_code == 403
    with pytest.raises(InvalidStatus, match="404"):
        attach(jobdeck, terminal)
    assert "Terminals are turned off" in jobdeck.read("/terminal/")
    assert "Open terminal here" not in jobdeck.read(page_of(job))


@pytest.mark.parametrize(("code", "stays_listed"), [(0, False), (1, True)])
def test_leaving_the_shell_closes_its_terminal_unless_it_failed(
    jobdeck, attach, code, stays_listed
):
    client = attach(jobdeck, new_terminal(jobdeck))

    client.type(f"echo last $((6 * 7)); exit {code}\r")

    assert client.wait_for_close()[0] == 1000
    assert b"last 42" in client.output
    assert bool(listed(jobdeck)) == stays_listed


def test_shell_that_ends_unseen_stays_listed_with_its_last_words(jobdeck, attach):
    (jobdeck.home / ".bash_profile").write_text("echo Your account has expired; exit 7\n")
    terminal = new_terminal(jobdeck)

    def is_noticed():
        make_old("checked_at", minutes=1)
        listed(jobdeck)
        jobdeck.work()
        return listed(jobdeck)[0]["ended_at"]

    wait_for(is_noticed)
    assert "The shell has ended with exit code 7." in jobdeck.read("/terminal/")
    attach(jobdeck, terminal).expect("Your account has expired")

    make_old("ended_at", days=8)
    statuses.clean_up()
    assert listed(jobdeck) == []


def test_terminal_says_that_it_is_gone_or_was_left_idle(jobdeck, attach):
    jobdeck.configure(f"{LOCAL_CONFIG}terminal_idle_hours = 0.0006")
    for ending, reason in (("kill", "Its shell is gone."), ("idle", "left idle for 2s.")):
        terminal = new_terminal(jobdeck)
        client = attach(jobdeck, terminal)
        host = client.ask("$PPID")
        client.socket.close()
        if ending == "kill":
            psutil.Process(int(host)).kill()
        wait_for(lambda host=host: has_ended(host))

        code, said = attach(jobdeck, terminal).wait_for_close()

        assert (code, reason in said) == (4404, True)
        assert reason in jobdeck.read(f"/terminal/?id={terminal['id']}")


def test_close_is_carried_out_although_its_message_is_lost_and_the_node_is_down_at_first(
    jobdeck, attach, monkeypatch
):
    terminal = new_terminal(jobdeck)
    shell = attach(jobdeck, terminal).ask("$$")
    jobdeck.call("DELETE", f"terminals/{terminal['id']}")
    jobdeck.take_messages()
    make_old("closed_at", seconds=10)

    with monkeypatch.context() as outage:
        outage.setattr(terminals, "connect", raise_unreachable)
        closing.recover()
        jobdeck.work()
        closing.recover()
        assert (jobdeck.take_messages(), has_ended(shell)) == ([], False)
    make_old("checked_at", minutes=2)
    closing.recover()
    jobdeck.work()

    wait_for(lambda: has_ended(shell))
    assert not Terminal.objects.exists()


def raise_unreachable(*_):
    raise Unreachable("The connection was lost.")


def test_start_whose_answer_is_lost_leaves_no_shell(jobdeck, attach, monkeypatch):
    start = terminals.start
    monkeypatch.setattr(terminals, "start", lambda *given: start(*given) or raise_unreachable())

    assert jobdeck.request("POST", "terminals", {"cluster": "local"}).status_code == 503
    address = Terminal.objects.get().address
    jobdeck.work()

    with pytest.raises(terminals.Gone):
        terminals.status(LocalTransport(), address)
    assert not Terminal.objects.exists()


def test_tab_is_named_after_what_runs_until_the_user_names_it(jobdeck, attach):
    (jobdeck.home / "<b>").mkdir()
    terminal = new_terminal(jobdeck, directory="<b>")
    client = attach(jobdeck, terminal)
    wait_for(lambda: ": ~/<b>" in jobdeck.read("/terminal/"))
    client.type("sleep 600\r")
    wait_for(lambda: ": sleep" in jobdeck.read("/terminal/"))
    assert "sleep, which runs in it" in words(
        jobdeck.htmx.get(f"/terminal/{terminal['id']}/close/")
    )

    address = f"/terminal/{terminal['id']}/rename/"
    assert "at most 60" in words(jobdeck.htmx.post(address, {"name": "x" * 61}))
    jobdeck.htmx.post(address, {"name": "<i>build"})

    assert "<i>build" in jobdeck.read("/terminal/")
    assert listed(jobdeck)[0]["name"] == "<i>build"
