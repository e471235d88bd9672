import os

import pytest

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh import HostKeyProblem, LoginRefused, Prompt, verify_password
from scheduler.transports.ssh.logins.passwords import CannotAnswer, Secrets
from tests.support.servers.sshd import PASSWORDS
from tests.support.waiting import wait_for

PASSWORD = PASSWORDS["ada"]


def verify(server, password, code="", user="ada"):
    return verify_password(server.host, server.port, user, server.known_hosts, password, code)


@pytest.mark.parametrize("asks", ["password", "prompted password"])
def test_password(start_sshd, asks):
    server = start_sshd(asks=asks)
    assert verify(server, PASSWORD)
    assert not verify(server, PASSWORDS["ben"])
    assert not verify(server, "")
    assert not verify(server, PASSWORD, user="nobody-here")
    assert not verify(server, PASSWORD, user="ada:x")
    assert "Starting session" not in server.log
    wait_for(lambda: not server.connection_processes())


@pytest.mark.parametrize("asks", ["password+code", "password, code"])
def test_password_and_code(start_sshd, asks):
    server = start_sshd(asks=asks)
    code = server.next_code("ada")
    assert not verify(server, "wrong", code)
    assert not verify(server, PASSWORD)
    assert not verify(server, PASSWORD, "abcdef")
    assert verify(server, PASSWORD, code)
    assert not verify(server, PASSWORD, code)


def test_password_that_is_only_the_first_step_proves_nothing(start_sshd):
    server = start_sshd(asks="password", config="AuthenticationMethods password,publickey")
    assert not verify(server, PASSWORD)


def test_server_that_lets_anyone_in_proves_nothing(start_sshd):
    server = start_sshd(asks="nothing")
    assert not verify(server, "anything")
    wait_for(lambda: "Accepted keyboard-interactive" in server.log)


def test_no_verdict_is_not_a_wrong_password(start_sshd):
    server = start_sshd()
    with pytest.raises(LoginRefused, match="does not ask for passwords"):
        verify(server, PASSWORD)
    with pytest.raises(HostKeyProblem):
        verify_password(server.host, server.port, "ada", os.devnull, PASSWORD)
    server.stop()
    with pytest.raises(Unreachable, match="Could not connect"):
        verify(server, PASSWORD)


@pytest.mark.parametrize(
    ("labels", "answers"),
    [
        (["Verification code:", "Password:"], ["123456", "secret"]),
        (["One-time password (OATH) for `ada':", "ada's password:"], ["123456", "secret"]),
        (["Passwort:", "Bestätigung:"], ["secret", "123456"]),
        (["First Factor:", "Second Factor:"], ["secret", "123456"]),
    ],
)
def test_each_prompt_gets_the_secret_it_means(labels, answers):
    secrets = Secrets("secret", "123456")
    assert [secrets.answer(Prompt(label)) for label in labels] == answers


def test_code_is_not_offered_as_a_new_password():
    secrets = Secrets("secret", "123456")
    secrets.answer(Prompt("Password:"))
    with pytest.raises(CannotAnswer):
        secrets.answer(Prompt("New password:"))
