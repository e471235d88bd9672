"""Logins that need a person."""

import gc
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import paramiko
import pytest

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh import LoginRefused, Prompt, SignInNeeded
from tests.scheduler.transports.ssh.dialogue import TRUST, Person, whoami
from tests.support.servers.sshd import PASSWORDS, make_key
from tests.support.waiting import wait_for

PASSWORD = PASSWORDS["ada"]


@pytest.fixture
def locked_key(client_machine):
    client_machine.key.unlink()
    client_machine.public_key = make_key(client_machine.key, "ed25519", "open sesame", "-a", "1")


def test_passphrase_is_asked_again_if_wrong_and_never_kept(client_machine, locked_key):
    server = client_machine.cluster()
    transport = client_machine.to(server)
    with pytest.raises(SignInNeeded):
        whoami(transport)
    person = Person("wrong", "open sesame")
    transport.sign_in(person)
    assert whoami(transport) == "ada"
    assert "did not unlock" in person.questions[1].text

    gc.collect()
    keys = [found for found in gc.get_objects() if type(found) is paramiko.Ed25519Key]
    assert client_machine.public_key.split()[1] not in [key.get_base64() for key in keys]


def test_locked_key_can_be_skipped_for_the_password(client_machine, locked_key):
    transport = client_machine.to(client_machine.cluster(asks="password"))
    transport.sign_in(Person("", PASSWORD))
    assert whoami(transport) == "ada"


@pytest.mark.parametrize(
    ("asks", "wants_password", "wants_code"),
    [
        ("password", True, False),
        ("prompted password", True, False),
        ("password+code", True, True),
        ("password, code", True, True),
        ("key, code", False, True),
    ],
)
def test_password_and_code(client_machine, asks, wants_password, wants_code, caplog):
    caplog.set_level(logging.DEBUG)
    if wants_password:
        client_machine.key.unlink()
    server = client_machine.cluster(asks=asks)
    transport = client_machine.to(server)
    with pytest.raises(SignInNeeded):
        whoami(transport)
    assert transport.needs_sign_in

    secrets = [PASSWORD] if wants_password else []
    secrets += [server.next_code("ada")] if wants_code else []
    person = Person(*secrets)
    transport.sign_in(person)
    assert whoami(transport) == "ada"
    assert not transport.needs_sign_in
    assert [question.kind for question in person.questions] == ["secret"] * len(secrets)
    if wants_code:
        assert person.questions[-1].prompts == (Prompt("One-time password (OATH) for `ada':"),)
    assert not any(secret in caplog.text for secret in secrets)
    handlers = [found for found in gc.get_objects() if type(found) is paramiko.AuthHandler]
    assert not any(handler.password for handler in handlers)


def test_lost_connection_is_tried_once_and_then_waits_for_a_new_code(client_machine):
    server = client_machine.cluster(asks="key, code")
    transport = client_machine.to(server)
    transport.sign_in(Person(server.next_code("ada")))
    server.drop_connections()
    for _ in range(10):
        with pytest.raises(SignInNeeded):
            whoami(transport)
    assert server.connections_made == 2

    transport.sign_in(Person(server.next_code("ada")))
    assert whoami(transport) == "ada"


def test_wrong_code_is_one_attempt(client_machine):
    server = client_machine.cluster(asks="password+code", authorized_keys=[])
    transport = client_machine.to(server)
    with pytest.raises(LoginRefused, match="not accepted"):
        transport.sign_in(Person(PASSWORD, "abcdef"))
    with pytest.raises(LoginRefused, match="not accepted"):
        whoami(transport)
    assert transport.needs_sign_in
    assert server.connections_made == 1


def test_refused_key_is_not_tried_again_until_someone_acts(client_machine):
    server = client_machine.cluster(authorized_keys=[])
    transport = client_machine.to(server)
    for _ in range(10):
        with pytest.raises(LoginRefused, match="the server takes publickey"):
            whoami(transport)
    assert transport.needs_sign_in
    assert server.connections_made == 1

    server.authorized_keys.write_text(client_machine.public_key)
    transport.sign_in(Person())
    assert whoami(transport) == "ada"


def test_too_many_keys_count_as_a_refusal(client_machine, add_to_agent, tmp_path):
    for name in "abc":
        make_key(tmp_path / name)
        add_to_agent(tmp_path / name)
    transport = client_machine.to(
        client_machine.cluster(authorized_keys=[], config="MaxAuthTries 2")
    )
    with pytest.raises(LoginRefused, match="IdentitiesOnly"):
        whoami(transport)


def test_jump_host_asks_too(client_machine):
    gate = client_machine.cluster(known=False, asks="key, code")
    login = client_machine.cluster(known=False, asks="password", authorized_keys=[])
    client_machine.config.write_text(f"Match user ada\n    ProxyJump ben@{gate.host}:{gate.port}\n")
    transport = client_machine.to(login)
    with pytest.raises(SignInNeeded):
        whoami(transport)
    person = Person(TRUST, gate.next_code("ben"), TRUST, PASSWORD)
    transport.sign_in(person)
    assert whoami(transport) == "ada"
    assert [question.kind for question in person.questions] == ["host_key", "secret"] * 2


def test_others_fail_fast_while_the_person_thinks(client_machine):
    server = client_machine.cluster(asks="key, code")
    transport = client_machine.to(server, wait_seconds=600)

    def ask(question):
        assert threading.current_thread() is threading.main_thread()
        with ThreadPoolExecutor() as threads:
            assert isinstance(threads.submit(whoami, transport).exception(), SignInNeeded)
            assert isinstance(threads.submit(transport.sign_in, ask).exception(), SignInNeeded)
        return [server.next_code("ada")]

    transport.sign_in(ask)
    transport.sign_in(Person())
    assert whoami(transport) == "ada"
    assert server.connections_made == 1


def test_cancelling_at_the_code_leaves_nothing_open(client_machine):
    server = client_machine.cluster(asks="key, code")
    transport = client_machine.to(server)
    before = set(threading.enumerate())
    with pytest.raises(SignInNeeded, match="cancelled"):
        transport.sign_in(Person(None))
    assert transport.needs_sign_in
    wait_for(lambda: set(threading.enumerate()) <= before)


def test_server_that_gives_up_waiting_for_the_code(client_machine):
    server = client_machine.cluster(asks="key, code")
    transport = client_machine.to(server)

    def answer_too_late(question):
        server.drop_connections()
        return [server.next_code("ada")]

    with pytest.raises(Unreachable, match="cut off or timed out"):
        transport.sign_in(answer_too_late)
    transport.sign_in(Person(server.next_code("ada")))
    assert whoami(transport) == "ada"
