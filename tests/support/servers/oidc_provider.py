"""A real OpenID Connect provider on a loopback port."""

from pathlib import Path

from tests.support.paths import TOOLS
from tests.support.servers.process import Process
from tests.support.session.requirements import INSTALL_TOOLS, lacks, need_program
from tests.support.waiting import is_listening


def oidc_provider(directory, port, redirect_address, secret):
    """Its sign-in page takes any name and password."""
    if not (TOOLS / "node_modules/oidc-provider").exists():
        lacks("oidc-provider", INSTALL_TOOLS)
    script = Path(__file__).with_name("oidc_provider.mjs")
    (rules := directory / "oidc-rules.json").write_text("{}")
    argv = [need_program("node"), script, TOOLS, port, redirect_address, secret, rules]
    return Process(argv, directory / "oidc.log", lambda _: is_listening(port))
