"""Ways to log in that only the user's own ssh has."""

import subprocess

import pytest

from scheduler.transports.ssh import LoginRefused, SignInNeeded
from tests.scheduler.transports.ssh.dialogue import Person, whoami
from tests.support.servers.kerberos import Realm
from tests.support.servers.sshd import make_key
from tests.support.session.requirements import need_program

PKCS11_PROVIDER = "/usr/lib/softhsm/libsofthsm2.so"


def test_kerberos_ticket_is_enough_and_its_lack_is_explained(client_machine, tmp_path, monkeypatch):
    with Realm(tmp_path / "realm") as realm:
        for name, value in realm.env.items():
            monkeypatch.setenv(name, value)
        server = client_machine.cluster(config=Realm.SSHD_CONFIG, env=realm.env)
        client_machine.config.write_text("GSSAPIAuthentication yes\n")
        transport = client_machine.to(server)
        with pytest.raises(LoginRefused, match="Kerberos ticket, which kinit renews"):
            whoami(transport)

        realm.kinit()
        transport.sign_in(Person())
        assert whoami(transport) == "ada"
        server.drop_connections()
        assert whoami(transport) == "ada"
        assert server.log.count("Accepted gssapi-with-mic for ada") == 2


def test_pin_of_a_smart_card_is_asked_for(client_machine, tmp_path, monkeypatch):
    (tmp_path / "tokens").mkdir()
    (tmp_path / "softhsm.conf").write_text(f"directories.tokendir = {tmp_path}/tokens\n")
    monkeypatch.setenv("SOFTHSM2_CONF", str(tmp_path / "softhsm.conf"))
    public_key = make_key(tmp_path / "on-card", "rsa", "", "-b", "2048", "-m", "PKCS8")
    tool = [need_program("softhsm2-util"), "--pin", "4711", "--label", "card"]
    subprocess.run([*tool, "--init-token", "--free", "--so-pin", "0000"], check=True)
    subprocess.run(
        [*tool, "--import", tmp_path / "on-card", "--token", "card", "--id", "01"], check=True
    )
    client_machine.config.write_text(f"PKCS11Provider {PKCS11_PROVIDER}\n")
    transport = client_machine.to(client_machine.cluster(authorized_keys=[public_key]))
    with pytest.raises(SignInNeeded):
        whoami(transport)

    transport.sign_in(person := Person("4711"))
    assert whoami(transport) == "ada"
    assert person.questions[0].prompts[0].title == "Enter PIN for 'card'"
