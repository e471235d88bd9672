import pytest

pytest.register_assert_rewrite("tests.support")

pytest_plugins = [
    "tests.support.browser.chromium",
    "tests.support.browser.tabs",
    "tests.support.portals.client_machine",
    "tests.support.portals.held_connections",
    "tests.support.portals.in_process",
    "tests.support.portals.in_process_site",
    "tests.support.portals.oidc_sign_in",
    "tests.support.portals.personal",
    "tests.support.portals.site",
    "tests.support.portals.web_server",
    "tests.support.schedulers.compute_nodes",
    "tests.support.schedulers.gridengine",
    "tests.support.schedulers.htcondor",
    "tests.support.schedulers.miniq",
    "tests.support.schedulers.slurm",
    "tests.support.schedulers.slurm_centre",
    "tests.support.servers.postgres",
    "tests.support.servers.prometheus",
    "tests.support.servers.smtp",
    "tests.support.servers.sshd",
    "tests.support.session.frame_stack",
    "tests.support.session.order",
    "tests.support.session.passes",
    "tests.support.session.skip_summary",
    "tests.support.system.file_systems",
    "tests.support.system.unix_accounts",
]
