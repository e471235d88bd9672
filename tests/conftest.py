import pytest

pytest.register_assert_rewrite("tests.support")

pytest_plugins = [
    "tests.support.accounts",
    "tests.support.browser",
    "tests.support.compute_nodes",
    "tests.support.databases",
    "tests.support.deck",
    "tests.support.gridengine",
    "tests.support.htcondor",
    "tests.support.laptop",
    "tests.support.miniq",
    "tests.support.order",
    "tests.support.portal",
    "tests.support.prometheus",
    "tests.support.provider_deck",
    "tests.support.servers",
    "tests.support.site",
    "tests.support.site_deck",
    "tests.support.skip_summary",
    "tests.support.slurm",
    "tests.support.sshd",
    "tests.support.tabs",
]
