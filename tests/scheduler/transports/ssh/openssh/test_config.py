"""Following ~/.ssh/config and the agent."""

import subprocess

import psutil
import pytest

from scheduler.model.errors import Refused, Unreachable
from scheduler.transports.ssh import LoginRefused, PersonalLogin
from tests.scheduler.transports.ssh.dialogue import whoami
from tests.support.needs import need_program
from tests.support.sshd import make_key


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


def test_alias_with_include_match_and_tokens(laptop, tmp_path):
    server = laptop.cluster()
    laptop.key.rename(laptop.directory / "key of ben")
    (tmp_path / "included").write_text(host_block("oakley", server, "ben"))
    laptop.config.write_text(
        f'Include {tmp_path}/included\nMatch user ben\n    IdentityFile "~/.ssh/key of %r"\n'
    )
    assert whoami(laptop.to_alias("oakley")) == "ben"


def test_user_in_the_destination_wins(laptop):
    laptop.config.write_text(host_block("oakley", laptop.cluster(), "ben"))
    assert whoami(laptop.to_alias("cy@oakley")) == "cy"


def test_broken_config_is_explained(laptop):
    laptop.config.write_text("Prot 22\n")
    with pytest.raises(Unreachable, match=r"line 1: Bad configuration option"):
        whoami(laptop.to_alias("127.0.0.1"))


@pytest.mark.parametrize(
    ("key_type", "options"), [("rsa", ["-b", "2048"]), ("ecdsa", []), ("ecdsa", ["-m", "PEM"])]
)
def test_default_key_files(laptop, key_type, options):
    public_key = make_key(laptop.directory / f"id_{key_type}", key_type, "", *options)
    assert whoami(laptop.to(laptop.cluster(authorized_keys=[public_key]))) == "ada"


@pytest.mark.parametrize("key_type", ["ed25519", "rsa"])
def test_key_in_the_agent(laptop, add_to_agent, tmp_path, key_type):
    public_key = make_key(tmp_path / "key", key_type, "", "-b", "2048")
    add_to_agent(tmp_path / "key")
    server = laptop.cluster(authorized_keys=[public_key])
    assert whoami(laptop.to(server)) == "ada"

    for setting in ("IdentitiesOnly yes", "IdentityAgent none"):
        laptop.config.write_text(setting)
        with pytest.raises(LoginRefused):
            whoami(laptop.to(server))


def test_locked_key_that_the_agent_holds_goes_before_its_other_keys(laptop, add_to_agent, tmp_path):
    for name in "abc":
        make_key(tmp_path / name)
        add_to_agent(tmp_path / name)
    add_to_agent(laptop.key)
    subprocess.run(["ssh-keygen", "-qp", "-a1", "-P", "", "-N", "sesame", "-f", laptop.key])
    assert whoami(laptop.to(laptop.cluster(config="MaxAuthTries 2"))) == "ada"


@pytest.mark.parametrize("place", ["beside the key", "CertificateFile", "agent"])
def test_users_own_certificate(laptop, authority, add_to_agent, place):
    sign = ["ssh-keygen", "-q", "-s", authority.key_path, "-I", "me", "-n", "ada", laptop.key]
    subprocess.run(sign, check=True)
    if place == "CertificateFile":
        (laptop.directory / "id_ed25519-cert.pub").rename(laptop.directory / "today")
        laptop.config.write_text("CertificateFile ~/.ssh/today\n")
    elif place == "agent":
        add_to_agent(laptop.key)
        laptop.key.unlink()
    assert whoami(laptop.to(laptop.cluster(authority=authority, authorized_keys=[]))) == "ada"


def test_chain_of_jump_hosts(laptop):
    outer, gate, inner, login = (laptop.cluster() for _ in range(4))
    laptop.config.write_text(
        host_block("outer", outer, "cy")
        + host_block("gate", gate, "ben", "ProxyJump outer")
        + host_block("oakley", login, "ada", f"ProxyJump gate,zed@{inner.host}:{inner.port}")
    )
    transport = laptop.to_alias("oakley")
    assert whoami(transport) == "ada"
    for server, user in ((outer, "cy"), (gate, "ben"), (inner, "zed")):
        assert f"Accepted publickey for {user}" in server.log

    gate.drop_connections()
    assert transport.run_script("echo back", 30).text == "back\n"


def test_jump_host_that_leads_nowhere(laptop):
    gate, login = laptop.cluster(), laptop.cluster()
    login.stop()
    laptop.config.write_text(
        host_block("gate", gate, "ben") + host_block("oakley", login, "ada", "ProxyJump gate")
    )
    with pytest.raises(Unreachable, match=f"Could not connect to 127.0.0.1, port {login.port}"):
        whoami(laptop.to_alias("oakley"))


def test_jump_hosts_in_a_circle(laptop):
    laptop.config.write_text("HostName 127.0.0.1\nHost a\n ProxyJump b\nHost b\n ProxyJump a\n")
    with pytest.raises(Unreachable, match="circle"):
        whoami(laptop.to_alias("a"))


def test_proxy_command_is_used_and_ended(laptop):
    gate, login = laptop.cluster(), laptop.cluster()
    ssh = f"{need_program('ssh')} -F none -i '{laptop.key}' -oUserKnownHostsFile={gate.known_hosts}"
    proxy = f"ProxyCommand {ssh} -p {gate.port} -W %h:%p ben@{gate.host}"
    laptop.config.write_text(host_block("oakley", login, "ada", proxy))
    before = set(psutil.Process().children())
    transport = laptop.to_alias("oakley")
    assert whoami(transport) == "ada"
    assert "Accepted publickey for ben" in gate.log

    (process,) = set(psutil.Process().children()) - before
    transport.close()
    assert not process.is_running()


def test_failing_proxy_command_is_quoted(laptop):
    laptop.config.write_text("ProxyCommand sh -c 'echo VPN is down for %h >&2'\n")
    with pytest.raises(Unreachable, match=r"ProxyCommand .* failed: VPN is down for 127\.0\.0\.1"):
        whoami(laptop.to_alias("127.0.0.1"))
