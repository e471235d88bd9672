"""Fixtures for two scripted clusters, oakley and ruby, and for moving the portal's clock."""

import pytest

from tests.jobs.active import scripted


@pytest.fixture
def schedulers(jobdeck, monkeypatch):
    return scripted.install(jobdeck, monkeypatch)


@pytest.fixture
def oakley(schedulers):
    return schedulers["oakley"]


@pytest.fixture
def ruby(schedulers):
    return schedulers["ruby"]


@pytest.fixture
def later(monkeypatch):
    """Return a function that moves the portal's clock, and takes the keywords of `timedelta`."""
    return scripted.movable_clock(monkeypatch)
