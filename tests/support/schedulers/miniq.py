"""The manual's toy scheduler and its example adapter, in the shape of the other live clusters."""

import fcntl
import getpass
from contextlib import contextmanager
from pathlib import Path

import pytest

from docs.contributors.examples import miniq_adapter
from docs.contributors.examples.miniq_inventory import MiniqAdapterWithInventory
from scheduler.adapters import ADAPTERS
from tests.support.schedulers.live_cluster import LiveCluster

# By the name of the fixture that starts the scheduler, as for the adapters that are shipped.
EXAMPLE_ADAPTERS = {
    "miniq": miniq_adapter.MiniqAdapter,
    "miniq_with_inventory": MiniqAdapterWithInventory,
}


class Miniq(LiveCluster):
    """It has no controller. What can fail or hang is its directory, and the lock in it."""

    user = getpass.getuser()
    bin = str(Path(miniq_adapter.__file__).parent)

    def __init__(self, directory, scheduler):
        super().__init__(directory)
        self.scheduler = scheduler
        self._home = directory / "miniq"
        self._home.mkdir()
        self.env = {"MINIQ_HOME": str(self._home)}

    def cancel_all(self):
        self.run(self.user, "miniq", "cancel", *(job.name for job in self._home.glob("[0-9]*")))

    @contextmanager
    def controller_stopped(self):
        moved = self._home.rename(self.directory / "moved")
        try:
            yield
        finally:
            moved.rename(self._home)

    @contextmanager
    def controller_frozen(self):
        with (self._home / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _registered(name, directory, monkeypatch):
    monkeypatch.setitem(ADAPTERS, name, EXAMPLE_ADAPTERS[name])
    cluster = Miniq(directory, name)
    yield cluster
    cluster.cancel_all()


@pytest.fixture
def miniq(tmp_path, monkeypatch):
    yield from _registered("miniq", tmp_path, monkeypatch)


@pytest.fixture
def miniq_with_inventory(tmp_path, monkeypatch):
    yield from _registered("miniq_with_inventory", tmp_path, monkeypatch)
