"""Following ~/.ssh/config and the agent."""

import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from scheduler.model.errors import Refused, Unreachable
from scheduler.transports.ssh import LoginRefused, PersonalLogin
from tests.scheduler.transports.ssh.dialogue import whoami
from tests.support.servers.sshd import make_key
from tests.support.session.requirements import need_program
from tests.support.waiting import free_port, wait_for


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def host_block(alias, server, user, *lines):
    lines = [f"HostName {server.host}", f"Port {server.port}", f"User {user}", *lines]
    return f"Host {alias}\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(
    "destination",
    ["", "-oProxyCommand=id", "ada@-x", "-ada@x", "a b", "a;id", "$(id)@x", "x`id`", "x\n", "@x"],
)
def test_destination_that_is_not_a_name_is_refused(destination):
    with pytest.raises(Refused, match="not an SSH destination"):
        PersonalLogin(destination)


def test_alias_with_include_match_and_tokens(client_machine, tmp_path):
    server = client_machine.cluster()
    client_machine.key.rename(client_machine.directory / "key of ben")
    (tmp_path / "included").write_text(host_block("oakley", server, "ben"))
    client_machine.config.write_text(
        f"Include {tmp_path}/included\nMatch user ben\n"
        f'    IdentityFile "{client_machine.directory}/key of %r"\n'
    )
    assert whoami(client_machine.to_alias("oakley")) == "ben"


def test_user_in_the_destination_wins(client_machine):
    client_machine.config.write_text(host_block("oakley", client_machine.cluster(), "ben"))
    assert whoami(client_machine.to_alias("cy@oakley")) == "cy"


@pytest.mark.parametrize(
    ("setting", "cipher"),
    [
        ("Ciphers chacha20-poly1305@openssh.com,aes256-gcm@openssh.com", "aes256-gcm@openssh.com"),
        ("Ciphers chacha20-poly1305@openssh.com", "chacha20-poly1305@openssh.com"),
        ("Ciphers aes256-ctr,aes256-gcm@openssh.com", "aes256-ctr"),
    ],
)
def test_faster_cipher_is_preferred_only_among_those_allowed(client_machine, setting, cipher):
    server = client_machine.cluster(config="LogLevel DEBUG1")
    client_machine.config.write_text(host_block("oakley", server, "ada", setting))
    assert whoami(client_machine.to_alias("oakley")) == "ada"
    assert f"server->client cipher: {cipher} " in server.log


def test_broken_config_is_explained(client_machine):
    client_machine.config.write_text("Prot 22\n")
    with pytest.raises(Unreachable, match=r"line 1: Bad configuration option"):
        whoami(client_machine.to_alias("127.0.0.1"))


@pytest.mark.parametrize("key_type", ["ed25519", "rsa"])
def test_key_in_the_agent(client_machine, add_to_agent, tmp_path, key_type):
    public_key = make_key(tmp_path / "key", key_type, "", "-b", "2048")
    add_to_agent(tmp_path / "key")
    server = client_machine.cluster(authorized_keys=[public_key])
    assert whoami(client_machine.to(server)) == "ada"

    for setting in ("IdentitiesOnly yes", "IdentityAgent none"):
        client_machine.config.write_text(setting)
        with pytest.raises(LoginRefused):
            whoami(client_machine.to(server))


def test_locked_key_that_the_agent_holds_goes_before_its_other_keys(
    client_machine, add_to_agent, tmp_path
):
    for name in "abc":
        make_key(tmp_path / name)
        add_to_agent(tmp_path / name)
    add_to_agent(client_machine.key)
    subprocess.run(["ssh-keygen", "-qp", "-a1", "-P", "", "-N", "sesame", "-f", client_machine.key])
    assert whoami(client_machine.to(client_machine.cluster(config="MaxAuthTries 2"))) == "ada"


@pytest.mark.parametrize("place", ["beside the key", "CertificateFile", "agent"])
def test_users_own_certificate(client_machine, authority, add_to_agent, place):
    sign = [
        "ssh-keygen",
        "-q",
        "-s",
        authority.key_path,
        "-I",
        "me",
        "-n",
        "ada",
        client_machine.key,
    ]
    subprocess.run(sign, check=True)
    if place == "CertificateFile":
        (client_machine.directory / "id_ed25519-cert.pub").rename(
            client_machine.directory / "today"
        )
        client_machine.config.write_text(f"CertificateFile {client_machine.directory}/today\n")
    elif place == "agent":
        add_to_agent(client_machine.key)
        client_machine.key.unlink()
    assert (
        whoami(client_machine.to(client_machine.cluster(authority=authority, authorized_keys=[])))
        == "ada"
    )


def test_chain_of_jump_hosts(client_machine):
    outer, gate, inner, login = (client_machine.cluster() for _ in range(4))
    client_machine.config.write_text(
        host_block("outer", outer, "cy")
        + host_block("gate", gate, "ben", "ProxyJump outer")
        + host_block("oakley", login, "ada", f"ProxyJump gate,ssh://zed@{inner.host}:{inner.port}")
    )
    transport = client_machine.to_alias("oakley")
    assert whoami(transport) == "ada"
    for server, user in ((outer, "cy"), (gate, "ben"), (inner, "zed")):
        assert f"Accepted publickey for {user}" in server.log

    gate.drop_connections()
    assert transport.run_script("echo back", 30).text == "back\n"


def test_jump_host_with_tokens_for_all_other_hosts(client_machine):
    gate, login = client_machine.cluster(), client_machine.cluster()
    client_machine.config.write_text(
        host_block("gate", gate, "ben")
        + host_block("oakley", login, "ada")
        + "Host * !gate\n ProxyJump %r@gate\n"
    )
    assert whoami(client_machine.to_alias("oakley")) == "ada"
    assert "Accepted publickey for ada" in gate.log


def test_jump_host_that_leads_nowhere(client_machine):
    gate, login = client_machine.cluster(), client_machine.cluster()
    login.stop()
    client_machine.config.write_text(
        host_block("gate", gate, "ben") + host_block("oakley", login, "ada", "ProxyJump gate")
    )
    with pytest.raises(Unreachable, match=f"Could not connect to 127.0.0.1, port {login.port}"):
        whoami(client_machine.to_alias("oakley"))


def test_jump_hosts_in_a_circle(client_machine):
    client_machine.config.write_text(
        "HostName 127.0.0.1\nHost a\n ProxyJump b\nHost b\n ProxyJump a\n"
    )
    with pytest.raises(Unreachable, match="circle"):
        whoami(client_machine.to_alias("a"))


def test_proxy_command_is_used_and_ended(client_machine):
    gate, login = client_machine.cluster(), client_machine.cluster()
    options = f"-F none -i '{client_machine.key}' -oUserKnownHostsFile={gate.known_hosts}"
    ssh = f"{need_program('ssh')} {options}"
    proxy = f"ProxyCommand {ssh} -p {gate.port} -W %h:%p ben@{gate.host}"
    client_machine.config.write_text(host_block("oakley", login, "ada", proxy))
    before = set(psutil.Process().children())
    transport = client_machine.to_alias("oakley")
    assert whoami(transport) == "ada"
    assert "Accepted publickey for ben" in gate.log

    processes = set(psutil.Process().children(recursive=True)) - before
    clients = [each for each in processes if each.name() == "ssh"]
    assert len(clients) == 2
    transport.close()
    wait_for(lambda: all(map(has_ended, clients)))


def test_failing_proxy_command_is_quoted(client_machine):
    client_machine.config.write_text("ProxyCommand sh -c 'echo VPN is down for %h >&2'\n")
    with pytest.raises(Unreachable, match=r"(?s)Could not connect.*VPN is down for 127\.0\.0\.1"):
        whoami(client_machine.to_alias("127.0.0.1"))


def test_settings_that_are_meant_for_a_terminal_do_no_harm(client_machine):
    port = free_port()
    settings = (
        *("RequestTTY force", "RemoteCommand tmux attach", "LogLevel QUIET", "SessionType none"),
        *("ForkAfterAuthentication yes", "ControlPersist yes", "ExitOnForwardFailure yes"),
        f"LocalForward 127.0.0.1:{port} 127.0.0.1:{port}",
    )
    server = client_machine.cluster()
    client_machine.config.write_text(host_block("oakley", server, "ada", *settings))
    transport = client_machine.to_alias("oakley")
    assert whoami(transport) == "ada"
    socket.create_server(("127.0.0.1", port)).close()  # The user's own ssh can still have it.

    transport.close()
    wait_for(lambda: not server.connection_processes())


def test_ssh_ends_with_a_portal_that_is_killed(client_machine):
    server = client_machine.cluster()
    portal = f"""
import os
from scheduler.transports.ssh import PersonalLogin
login = PersonalLogin("ada@{server.host}", {server.port}, {client_machine.ssh})
link = login.connect(None, 20, None)
print(link._path, flush=True)
os.kill(os.getpid(), 9)
"""
    killed = subprocess.run([sys.executable, "-c", portal], stdout=subprocess.PIPE, text=True)
    assert "Accepted publickey for ada" in server.log
    wait_for(lambda: not server.connection_processes())
    assert not Path(killed.stdout.strip()).parent.exists()
