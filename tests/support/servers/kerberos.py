"""A real Kerberos realm on a loopback port, with the user ada and the SSH service of localhost."""

import os
import subprocess
from contextlib import ExitStack

from tests.support.servers.sshd import HOST, PASSWORDS
from tests.support.session.requirements import need_program
from tests.support.waiting import free_port, wait_for

REALM = "JOBDECK.TEST"
CONFIG = """
[libdefaults]
    default_realm = {realm}
    dns_lookup_kdc = false
    dns_lookup_realm = false
    dns_canonicalize_hostname = false
    qualify_shortname = ""
    ignore_acceptor_hostname = true
[realms]
    {realm} = {{
        kdc = {host}:{port}
        kdc_listen = {host}:{port}
        kdc_tcp_listen = {host}:{port}
        database_name = {directory}/principals
        key_stash_file = {directory}/stash
    }}
[logging]
    kdc = FILE:{directory}/log
"""


class Realm(ExitStack):
    """`env` has the variables with which sshd, ssh and kinit all use it."""

    SSHD_CONFIG = "GSSAPIAuthentication yes\nGSSAPIStrictAcceptorCheck no\nPubkeyAuthentication no"

    def __init__(self, directory):
        super().__init__()
        directory.mkdir()
        config, log = directory / "krb5.conf", directory / "log"
        values = {"realm": REALM, "host": HOST, "port": free_port(), "directory": directory}
        config.write_text(CONFIG.format(**values))
        log.touch()
        self.env = {
            "KRB5_CONFIG": str(config),
            "KRB5_KDC_PROFILE": str(config),
            "KRB5_KTNAME": str(directory / "keytab"),
            "KRB5RCACHEDIR": str(directory),
            "KRB5CCNAME": str(directory / "tickets"),
        }
        self._run("kdb5_util", "create", "-s", "-P", "master")
        self._run("kadmin.local", "addprinc", "-pw", PASSWORDS["ada"], "ada")
        self._run("kadmin.local", "addprinc", "-randkey", f"host/{HOST}")
        self._run("kadmin.local", "ktadd", f"host/{HOST}")
        kdc = subprocess.Popen(
            [need_program("krb5kdc"), "-n"], env=os.environ | self.env, stderr=subprocess.DEVNULL
        )
        self.enter_context(kdc)
        self.callback(kdc.terminate)
        wait_for(lambda: "commencing operation" in log.read_text())

    def kinit(self):
        self._run("kinit", "ada", input=PASSWORDS["ada"].encode())

    def _run(self, program, *arguments, **options):
        argv = [need_program(program), *arguments]
        done = subprocess.run(argv, env=os.environ | self.env, capture_output=True, **options)
        assert done.returncode == 0, done.stderr
