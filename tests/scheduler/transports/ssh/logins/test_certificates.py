"""A site's logins, and the limits that sshd itself puts on them."""

import stat
import subprocess
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import paramiko
import pytest
from cryptography.hazmat.primitives.serialization import load_ssh_public_identity

from scheduler.model.errors import Conflict, Refused, Unreachable
from scheduler.transports.ssh import Authority, HostKeyProblem, LoginRefused, tools
from scheduler.transports.ssh.logins import certificates
from scheduler.transports.ssh.paramiko_client.authentication import Authentication
from scheduler.transports.ssh.paramiko_client.known_hosts import line_of
from scheduler.transports.ssh.paramiko_client.link import ParamikoLink
from tests.scheduler.transports.ssh.dialogue import whoami
from tests.support.waiting import wait_for


@pytest.fixture
def server(start_sshd, authority):
    return start_sshd(authority=authority)


def test_authority_key_is_private_readable_by_openssh_and_never_overwritten(authority):
    assert stat.S_IMODE(authority.key_path.stat().st_mode) == 0o600
    derived = tools.run("ssh-keygen", "-y", "-f", str(authority.key_path)).text.split()
    with pytest.raises(Conflict):
        Authority.create(authority.key_path)
    assert authority.public_key.split()[:2] == derived[:2]


@pytest.mark.parametrize(
    ("path", "group", "addresses"),
    [
        ("/ca", "*", ["192.0.2.7"]),
        ("/ca", "users", []),
        ("/ca", "users", ["*"]),
        ("/ca", "users", ["192.0.2.7/24"]),
        ("/ca\nPermitRootLogin yes", "users", ["192.0.2.7"]),
    ],
)
def test_sshd_lines_refuse_what_would_widen_or_break_the_block(path, group, addresses):
    with pytest.raises(Refused):
        Authority.sshd_lines(path, group, addresses)


def test_certificate_is_narrow_and_new_each_time(authority):
    first, second = (authority.issue("ada", ["192.0.2.7", "2001:db8::/32"], "a\nb") for _ in "12")
    assert first.get_base64() != second.get_base64()
    certificate = load_ssh_public_identity(line_of(first.public_blob))
    assert certificate.valid_principals == [b"ada"]
    assert certificate.critical_options == {b"source-address": b"192.0.2.7/32,2001:db8::/32"}
    assert certificate.extensions == {}
    assert certificate.key_id == b"jobdeck:a_b"
    assert certificate.valid_before - certificate.valid_after == 300


def test_everyone_is_themselves_and_the_log_names_the_actor(server, ssh_transport):
    for user in ("ada", "ben", "cy", "deckpoll"):
        login = server.certificate_login(user, actor=f"{user}@example.edu")
        assert whoami(ssh_transport(login)) == user
        assert f"ID jobdeck:{user}@example.edu" in server.log


@pytest.mark.parametrize("user", ["root", "root:x", "", "ada,root"])
def test_portal_refuses_root(server, user):
    with pytest.raises(Refused):
        server.certificate_login(user)


def test_sshd_refuses_root_even_in_the_group(start_sshd, authority, tmp_path):
    trusted = tmp_path / "ca.pub"
    trusted.write_text(authority.public_key)
    server = start_sshd(config=authority.sshd_lines(trusted, "root", ["127.0.0.1"]))
    with closing(ParamikoLink(server.host, server.port, server.known_hosts)) as link:
        login = Authentication(link.connection, "", "root")
        assert not login.try_key(authority.issue("root", [server.host], "test"))


@pytest.mark.parametrize(
    "setting",
    [
        "AuthorizedPrincipalsFile /etc/ssh/principals/%u",
        "AuthorizedPrincipalsCommand /bin/echo someone-else\nAuthorizedPrincipalsCommandUser root",
    ],
    ids=["file", "command"],
)
def test_sshd_with_principals_of_its_own_takes_the_users_name_and_no_other(
    start_sshd, authority, ssh_transport, setting
):
    server = start_sshd(authority=authority, config=setting)
    assert whoami(ssh_transport(server.certificate_login("ada"))) == "ada"

    with closing(ParamikoLink(server.host, server.port, server.known_hosts)) as link:
        login = Authentication(link.connection, "", "ada")
        assert not login.try_key(authority.issue("ben", [server.host], "test"))


def test_sshd_refuses_accounts_outside_the_group(server, ssh_transport):
    with pytest.raises(LoginRefused, match="group"):
        whoami(ssh_transport(server.certificate_login("zed")))


def test_sshd_refuses_other_addresses(start_sshd, server, authority, ssh_transport):
    with pytest.raises(LoginRefused):
        whoami(ssh_transport(server.certificate_login("ada", source_addresses=["127.0.0.2"])))
    wait_for(lambda: "not from a permitted source address" in server.log)

    elsewhere = start_sshd(authority=authority, addresses=["127.0.0.2"])
    with pytest.raises(LoginRefused):
        whoami(ssh_transport(elsewhere.certificate_login("ada")))


def test_small_clock_error_is_allowed_but_certificates_expire(server, ssh_transport, monkeypatch):
    def login_with_clock_ahead_by(seconds):
        clock = SimpleNamespace(time=lambda: time.time() + seconds)
        monkeypatch.setattr(certificates, "time", clock)
        return whoami(ssh_transport(server.certificate_login("ada")))

    assert login_with_clock_ahead_by(90) == login_with_clock_ahead_by(-90) == "ada"
    with pytest.raises(LoginRefused, match="clocks"):
        login_with_clock_ahead_by(-200)
    wait_for(lambda: "expired" in server.log)


def test_no_forwarding_and_no_terminal(server):
    with closing(server.certificate_login("ada").connect(None, 60, None)) as link:
        with pytest.raises(paramiko.ChannelException, match="Administratively prohibited"):
            link.connection.open_channel("direct-tcpip", (server.host, server.port), ("", 0))
        with pytest.raises(paramiko.SSHException):
            link.connection.open_session().get_pty()


@pytest.mark.parametrize(("hang_ups", "is_refusal"), [(1, False), (2, True)])
def test_hang_up_is_a_refusal_only_if_it_is_repeated(server, monkeypatch, hang_ups, is_refusal):
    try_key, left = Authentication.try_key, [True] * hang_ups

    def after_sshd_has_died(login, key):
        if left and left.pop():
            server.drop_connections()
        return try_key(login, key)

    monkeypatch.setattr(Authentication, "try_key", after_sshd_has_died)

    with pytest.raises(Unreachable) as failure:
        server.certificate_login("ada").verify()
    assert isinstance(failure.value, LoginRefused) == is_refusal


def test_second_factor_is_explained(start_sshd, authority, ssh_transport):
    server = start_sshd(authority=authority, asks="key, code")
    with pytest.raises(LoginRefused, match="also wants keyboard-interactive"):
        whoami(ssh_transport(server.certificate_login("ada")))


def test_unknown_host_is_refused_with_the_command_that_adds_it(server, ssh_transport, tmp_path):
    login = server.certificate_login("ada", known_hosts=tmp_path / "known hosts")
    with pytest.raises(HostKeyProblem, match="ssh-ed25519 SHA256:") as refusal:
        whoami(ssh_transport(login))
    subprocess.run(str(refusal.value).partition("with: ")[2], shell=True, check=True)
    assert whoami(ssh_transport(login)) == "ada"


def test_personal_keys_are_never_used(
    client_machine, add_to_agent, authority, ssh_transport, monkeypatch
):
    add_to_agent(client_machine.key)
    (client_machine.directory.parent / ".ssh").symlink_to(client_machine.directory)
    monkeypatch.setenv("HOME", str(client_machine.directory.parent))
    with pytest.raises(LoginRefused):
        whoami(
            ssh_transport(client_machine.cluster().certificate_login("ada", authority=authority))
        )


def test_rotated_key_is_used_at_the_next_connect(server, authority, ssh_transport):
    transport = ssh_transport(server.certificate_login("ada"))
    whoami(transport)
    authority.key_path.unlink()
    with pytest.raises(LoginRefused, match="authority does not exist"):
        whoami(ssh_transport(server.certificate_login("ada")))

    server.trusted_authorities.write_text(Authority.create(authority.key_path).public_key)
    server.drop_connections()
    assert whoami(transport) == "ada"


def test_old_connection_finishes_its_download_but_gets_no_new_work(server, ssh_transport):
    transport = ssh_transport(server.certificate_login("ada", max_age_seconds=1))
    (server.home("ada") / "big").write_bytes(bytes(8_000_000))
    download = transport.files.read(f"{server.home('ada')}/big")
    first = next(download)
    old = server.connection_processes()[0]
    wait_for(lambda: whoami(transport) and server.connections_made > 1)

    assert old.is_running()
    assert len(first) + sum(map(len, download)) == 8_000_000
    wait_for(lambda: not old.is_running())


def test_idle_transport_holds_no_thread_or_socket(server, ssh_transport):
    before = set(threading.enumerate())
    transport = ssh_transport(server.certificate_login("ada", idle_seconds=0.5))
    whoami(transport)
    wait_for(lambda: set(threading.enumerate()) <= before and not server.connection_processes())
    assert whoami(transport) == "ada"
