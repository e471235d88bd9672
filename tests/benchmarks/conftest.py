"""Benchmarks run the real `jobdeck` command, since a fork shares memory with its server."""

import pytest


@pytest.fixture(scope="session", autouse=True)
def without_forks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JOBDECK_TEST_FORK", "0")
        yield
