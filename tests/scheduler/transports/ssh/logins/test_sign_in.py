"""Logins that need a person."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh import LoginRefused, Prompt, SignInNeeded
from tests.scheduler.transports.ssh.dialogue import TRUST, Person, own_masters, whoami
from tests.support.servers.sshd import PASSWORDS, make_key
from tests.support.waiting import wait_for

PASSWORD = PASSWORDS["ada"]


def left_on_this_machine():
    """Return the command lines, variables and files of the ssh that this process runs."""
    (ssh,) = own_masters()
    directory = Path(ssh.cmdline()[ssh.cmdline().index("-S") + 1]).parent
    assert directory.stat().st_mode & 0o077 == 0
    files = [path.read_text() for path in directory.iterdir() if path.is_file()]
    return repr([ssh.cmdline(), ssh.environ(), files])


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
    assert "open sesame" not in left_on_this_machine()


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
    assert not any(secret in left_on_this_machine() for secret in secrets)


def test_lost_connection_is_tried_once_and_then_waits_for_a_new_code(client_machine):
    server = client_machine.cluster(asks="key, code")
    transport = client_machine.to(server)
    transport.sign_in(Person(server.next_code("ada")))
    server.drop_connections()
    for _ in range(10):
        with pytest.raises(SignInNeeded):
            whoami(transport)
    # The first try shows that a key is accepted, and the second that a code is still wanted.
    assert server.connections_made == 3

    transport.sign_in(Person(server.next_code("ada")))
    assert whoami(transport) == "ada"


@pytest.mark.parametrize("is_jump_host", [False, True])
def test_nobody_is_asked_for_a_password_while_nobody_can_answer(client_machine, is_jump_host):
    server = client_machine.cluster(
        asks="password+code", authorized_keys=[], config="LogLevel DEBUG1"
    )
    if is_jump_host:
        client_machine.config.write_text(
            f"Match user ada\n ProxyJump ben@{server.host}:{server.port}"
        )
    with pytest.raises(SignInNeeded):
        whoami(client_machine.to(server))
    assert "method publickey" in server.log
    assert "method keyboard-interactive" not in server.log


def test_second_step_that_asks_nothing_needs_no_person(client_machine):
    config = "AuthenticationMethods publickey,keyboard-interactive"
    assert whoami(client_machine.to(client_machine.cluster(asks="nothing", config=config))) == "ada"


def test_wrong_code_is_said_and_asked_again(client_machine, tmp_path):
    (tmp_path / "banner").write_text("Use the code from your phone.\n")
    server = client_machine.cluster(
        asks="password+code", authorized_keys=[], config=f"Banner {tmp_path}/banner"
    )
    person = Person(PASSWORD, "abcdef", PASSWORD, server.next_code("ada"))
    client_machine.to(server).sign_in(person)
    assert [question.text.splitlines() for question in person.questions] == [
        ["Sign in as ada@127.0.0.1.", "Use the code from your phone."],
        ["Sign in as ada@127.0.0.1."],
        ["That was not accepted. Try again.", "Sign in as ada@127.0.0.1."],
        ["Sign in as ada@127.0.0.1."],
    ]


def test_wrong_codes_are_one_attempt(client_machine):
    server = client_machine.cluster(asks="password+code", authorized_keys=[])
    transport = client_machine.to(server)
    with pytest.raises(LoginRefused, match="not accepted"):
        transport.sign_in(Person(*[PASSWORD, "abcdef"] * 3))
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


def test_right_answers_to_a_jump_host_are_not_called_wrong(client_machine, locked_key):
    gate = client_machine.cluster(asks="key, code")
    login = client_machine.cluster(authorized_keys=[])
    client_machine.config.write_text(f"Match user ada\n    ProxyJump ben@{gate.host}:{gate.port}\n")
    with pytest.raises(LoginRefused, match=r"login as ada@\S+ was refused"):
        client_machine.to(login).sign_in(Person("open sesame", gate.next_code("ben")))

    login.authorized_keys.write_text(client_machine.public_key)
    person = Person("open sesame", gate.next_code("ben"), "open sesame")
    client_machine.to(login).sign_in(person)
    assert person.questions[2].text == person.questions[0].text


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
    wait_for(lambda: set(threading.enumerate()) <= before and not server.connection_processes())
    assert not own_masters()


def test_cancelling_sends_no_empty_password(client_machine):
    server = client_machine.cluster(asks="password", authorized_keys=[])
    with pytest.raises(SignInNeeded, match="cancelled"):
        client_machine.to(server).sign_in(Person(None))
    wait_for(lambda: not server.connection_processes())
    assert "Failed password" not in server.log
    assert "Failed none" not in server.log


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
