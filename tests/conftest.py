import pytest

pytest.register_assert_rewrite("tests.support")

pytest_plugins = [
    "tests.support.browser",
    "tests.support.deck",
    "tests.support.portal",
    "tests.support.slurm",
    "tests.support.sshd",
]
