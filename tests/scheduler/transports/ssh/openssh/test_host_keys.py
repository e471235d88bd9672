import subprocess

import pytest

from scheduler.transports.ssh import HostKeyProblem, SignInNeeded
from tests.scheduler.transports.ssh.dialogue import TRUST, Person, each_client, whoami
from tests.support.servers.sshd import make_key

# A personal portal leaves these cases to ssh.
on_a_site = pytest.mark.parametrize("client", ["paramiko"])


def keygen(*arguments):
    return subprocess.run(["ssh-keygen", *arguments], check=True, capture_output=True, text=True)


def public_key(server):
    return server.host_key.with_suffix(".pub").read_text()


@pytest.mark.parametrize("hashed", ["yes", "no"])
def test_new_host_is_shown_then_appended(client_machine, hashed):
    server = client_machine.cluster(known=False)
    client_machine.config.write_text(f"HashKnownHosts {hashed}\n")
    before = f"# mine\nnonsense\nother {client_machine.public_key}\n"
    client_machine.known_hosts.write_text(before)
    transport = client_machine.to(server)
    with pytest.raises(SignInNeeded, match="new host"):
        whoami(transport)

    person = Person(TRUST)
    transport.sign_in(person)
    (question,) = person.questions
    assert (question.kind, question.host) == ("host_key", server.host)
    assert question.fingerprint == f"ED25519 {keygen('-lf', server.host_key).stdout.split()[1]}"
    assert client_machine.known_hosts.read_text().startswith(before)
    assert (server.host in client_machine.known_hosts.read_text()) == (hashed == "no")
    assert whoami(client_machine.to(server)) == "ada"


def test_strict_checking_is_the_users_choice(client_machine):
    server = client_machine.cluster(known=False)
    client_machine.config.write_text("StrictHostKeyChecking yes\n")
    with pytest.raises(HostKeyProblem, match="you have requested strict checking"):
        client_machine.to(server).sign_in(Person())

    client_machine.config.write_text("StrictHostKeyChecking accept-new\n")
    assert whoami(client_machine.to(server)) == "ada"


def test_declined_host_gets_no_credentials(client_machine):
    server = client_machine.cluster(known=False)
    transport = client_machine.to(server)
    with pytest.raises(SignInNeeded, match="cancelled"):
        transport.sign_in(Person(None))
    assert transport.needs_sign_in
    assert not client_machine.known_hosts.exists()
    assert "ada" not in server.log.replace(str(server.directory), "").split()


@pytest.mark.parametrize("key_type", ["ed25519", "ecdsa"])
@each_client
def test_changed_key_is_refused_with_the_command_that_mends_it(client_machine, tmp_path, key_type):
    server = client_machine.cluster(known=False)
    old_key = make_key(tmp_path / "old", key_type)
    client_machine.known_hosts.write_text(f"[{server.host}]:{server.port} {old_key}\n")
    transport = client_machine.to(server)
    with pytest.raises(HostKeyProblem, match="has changed") as refusal:
        transport.sign_in(Person())
    assert "Accepted" not in server.log

    subprocess.run(str(refusal.value).partition("with: ")[2], shell=True, check=True)
    if client_machine.authority:
        client_machine.known_hosts.write_text(server.known_hosts.read_text())
    transport.sign_in(Person(TRUST))
    assert whoami(transport) == "ada"


@pytest.mark.parametrize("key_type", ["rsa", "ecdsa"])
@on_a_site
def test_server_is_asked_for_the_type_of_key_that_is_known(client_machine, tmp_path, key_type):
    second_key = make_key(tmp_path / "second", key_type)
    server = client_machine.cluster(known=False, config=f"HostKey {tmp_path}/second")
    client_machine.known_hosts.write_text(f"[{server.host}]:{server.port} {second_key}\n")
    assert whoami(client_machine.to(server)) == "ada"


@on_a_site
def test_patterns(client_machine):
    server = client_machine.cluster(known=False)
    for pattern in ("other,[127.0.0.?]:*", "127.0.*"):
        client_machine.known_hosts.write_text(f"{pattern} {public_key(server)}")
        assert whoami(client_machine.to(server)) == "ada"
    client_machine.known_hosts.write_text(f"[127.*]:*,![127.0.0.1]:* {public_key(server)}")
    with pytest.raises(HostKeyProblem, match="not known"):
        whoami(client_machine.to(server))


def test_alias_and_other_files(client_machine):
    server = client_machine.cluster(known=False)
    (client_machine.directory / "work").write_text(f"oakley {public_key(server)}")
    client_machine.config.write_text(
        f"HostKeyAlias oakley\nUserKnownHostsFile /none {client_machine.directory}/work\n"
    )
    assert whoami(client_machine.to(server)) == "ada"


@each_client
def test_revoked_key_is_refused_though_known(client_machine):
    server = client_machine.cluster()
    with client_machine.known_hosts.open("a") as file:
        file.write(f"@revoked * {public_key(server)}")
    with pytest.raises(HostKeyProblem, match="revoked"):
        client_machine.to(server).sign_in(Person())


@pytest.fixture
def certified(client_machine, authority, tmp_path):
    """Starts a server whose key is signed with the given options of ssh-keygen."""

    def start(*options, key_type="ed25519"):
        key = tmp_path / "host"
        make_key(key, key_type)
        keygen("-s", authority.key_path, "-I", "login", *options, key)
        client_machine.known_hosts.write_text(f"@cert-authority 127.0.0.* {authority.public_key}\n")
        return client_machine.cluster(
            known=False, config=f"HostKey {key}\nHostCertificate {key}-cert.pub"
        )

    return start


@pytest.mark.parametrize("key_type", ["ed25519", "ecdsa", "rsa"])
@on_a_site
def test_host_certificate(client_machine, certified, authority, tmp_path, key_type):
    server = certified("-h", "-n", "127.0.0.1", key_type=key_type)
    assert whoami(client_machine.to(server)) == "ada"

    with client_machine.known_hosts.open("a") as file:
        file.write(f"@revoked * {authority.public_key}\n")
    with pytest.raises(HostKeyProblem, match="revoked"):
        whoami(client_machine.to(server))

    client_machine.known_hosts.write_text(f"@cert-authority * {make_key(tmp_path / 'stranger')}\n")
    with pytest.raises(HostKeyProblem, match="not known"):
        whoami(client_machine.to(server))


@pytest.mark.parametrize(
    "options",
    [("-h", "-n", "elsewhere"), ("-h", "-n", "127.0.0.1", "-V", "-2d:-1d"), ("-n", "127.0.0.1")],
    ids=["other host", "expired", "a user's"],
)
@on_a_site
def test_unfit_host_certificate_proves_nothing(client_machine, certified, options):
    with pytest.raises(HostKeyProblem, match="not known"):
        whoami(client_machine.to(certified(*options)))
