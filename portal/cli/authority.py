"""`jobdeck authority`: the key with which a site signs its certificates."""

from contextlib import suppress

from portal.settings import site as sites
from scheduler.model.errors import Conflict
from scheduler.transports.ssh import Authority

KEY_ON_CLUSTER = "/etc/ssh/jobdeck_authority.pub"


def instructions(group: str) -> str:
    site = sites.current()
    sshd_lines = Authority.sshd_lines(KEY_ON_CLUSTER, group, site.addresses)
    with suppress(Conflict):
        Authority.create(site.authority_key)
    return (
        f"# The private key is {site.authority_key}. On each login node:\n"
        f"#\n"
        f"# 1. Add this line to {KEY_ON_CLUSTER}\n"
        f"{Authority(site.authority_key).public_key}\n"
        f"#\n"
        f"# 2. Add these lines at the end of /etc/ssh/sshd_config, and reload sshd\n"
        f"{sshd_lines}"
    )
