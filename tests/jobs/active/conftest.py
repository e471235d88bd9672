import pytest

from tests.jobs.active import scripted


@pytest.fixture
def schedulers(deck, monkeypatch):
    return scripted.install(deck, monkeypatch)


@pytest.fixture
def oakley(schedulers):
    return schedulers["oakley"]


@pytest.fixture
def ruby(schedulers):
    return schedulers["ruby"]


@pytest.fixture
def later(monkeypatch):
    """Takes `timedelta`'s keywords, and moves the portal's clock."""
    return scripted.movable_clock(monkeypatch)


def pytest_itemcollected(item):
    """Repeat this folder's tests on PostgreSQL, because the app is mostly queries and locks."""
    item.add_marker("also_on_postgresql")
