"""Sharing a connection that the user has opened, and signed in to, in a terminal."""

import os
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from scheduler import terminals
from scheduler.model.errors import Unreachable
from scheduler.transports.ssh import SignInNeeded
from tests.scheduler.transports.ssh.dialogue import Person, own_masters, whoami
from tests.support.waiting import wait_for


@pytest.fixture
def users_ssh(client_machine):
    """Runs the user's own ssh, which shares its connection and gets the next one-time code."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        client_machine.config.write_text(f"ControlMaster auto\nControlPath {directory}/%r-%p\n")

        def run(server, *arguments):
            askpass = directory / "askpass"
            askpass.write_text(f"#!/bin/sh\necho {server.next_code('ada')}\n")
            askpass.chmod(0o700)
            ssh = subprocess.Popen(
                [*client_machine.ssh, "-p", str(server.port), f"ada@{server.host}", *arguments],
                stdin=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force"},
            )
            stack.enter_context(ssh)
            stack.callback(ssh.kill)
            wait_for((directory / f"ada-{server.port}").exists)
            if "-N" not in arguments:
                wait_for(lambda: "Starting session" in server.log)
            return ssh

        yield run


@pytest.mark.parametrize("sessions", [10, 2])
def test_it_is_used_with_no_code_and_left_running(client_machine, users_ssh, sessions):
    server = client_machine.cluster(asks="key, code", config=f"MaxSessions {sessions}")
    ssh = users_ssh(server, "cat")
    transport = client_machine.to(server)

    assert whoami(transport) == "ada"
    assert terminals.try_out(transport)
    (server.home("ada") / "big").write_bytes(bytes(8_000_000))
    download = transport.files.read(f"{server.home('ada')}/big")
    next(download)
    assert whoami(transport) == "ada"
    assert (server.connections_made, own_masters()) == (1, [])

    transport.close()
    with pytest.raises(Unreachable):
        list(download)
    session_server = server.connection_processes()[-1]
    wait_for(lambda: [each.name() for each in session_server.children()] == ["cat"])
    assert ssh.poll() is None


def test_one_that_is_opened_later_is_found_without_a_sign_in(client_machine, users_ssh):
    server = client_machine.cluster(asks="key, code")
    transport = client_machine.to(server)
    with pytest.raises(SignInNeeded):
        whoami(transport)

    first = users_ssh(server, "-N")
    transport.sign_in(Person())
    assert whoami(transport) == "ada"

    first.terminate()
    first.wait()
    users_ssh(server, "-N")
    assert whoami(transport) == "ada"


@pytest.mark.parametrize("fault", ["full", "silent", "killed"])
def test_one_that_cannot_serve_is_replaced_by_a_sign_in(client_machine, users_ssh, fault):
    server = client_machine.cluster(asks="key, code", config="MaxSessions 1")
    ssh = users_ssh(server, "cat" if fault == "full" else "-N")
    if fault == "silent":
        server.freeze_connections()
    elif fault == "killed":  # It leaves its socket behind.
        ssh.kill()
        ssh.wait()
    transport = client_machine.to(server, silence_seconds=1 if fault == "silent" else 20)

    transport.sign_in(Person(server.next_code("ada")))

    assert whoami(transport) == "ada"


@pytest.mark.parametrize(("fault", "sessions"), [("silent", 2), ("full", 4)])
def test_one_that_fails_later_is_replaced_although_a_terminal_is_open(
    client_machine, users_ssh, fault, sessions
):
    server = client_machine.cluster(asks="key, code", config=f"MaxSessions {sessions}")
    users_ssh(server, "-N")
    transport = client_machine.to(server, silence_seconds=3, wait_seconds=1)
    with transport.open_bash():
        if fault == "silent":
            server.freeze_connections()
        else:
            for _ in range(3):
                users_ssh(server, "echo >> ~/started; cat")
            started = server.home("ada") / "started"
            wait_for(lambda: started.exists() and started.read_text() == "\n" * 3)

        def asks_for_a_sign_in():
            with pytest.raises(Unreachable):
                whoami(transport)
            return transport.needs_sign_in

        wait_for(asks_for_a_sign_in)
        transport.sign_in(Person(server.next_code("ada")))
        assert whoami(transport) == "ada"


def test_jobdecks_jump_is_no_master_for_the_users_sessions(client_machine, users_ssh):
    gate, server = client_machine.cluster(), client_machine.cluster()
    shared = client_machine.config.read_text()
    jump = f"Match user ada\n ProxyJump ben@{gate.host}:{gate.port}\n"
    client_machine.config.write_text(shared + jump)

    assert whoami(client_machine.to(server)) == "ada"

    assert "Accepted publickey for ben" in gate.log
    assert not list(Path(shared.split()[-1]).parent.iterdir())
