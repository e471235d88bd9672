"""The built-in queue, in the shape of the other live clusters."""

import getpass
import sqlite3
from contextlib import closing, contextmanager

from scheduler.adapters.base import Installation
from scheduler.runner.storage.store import FILE_NAME
from tests.support.adapters.accounts import live_account
from tests.support.adapters.stopping import stop
from tests.support.schedulers.live_cluster import LiveCluster
from tests.support.waiting import wait_for


class BuiltInQueue(LiveCluster):
    """It has no controller. What can fail or hang is the file that holds its state."""

    scheduler = "local"
    user = getpass.getuser()  # it runs on the Python that runs Jobdeck
    env = {"JOBDECK_LOCAL_CORES": "4"}

    def __init__(self, directory):
        super().__init__(directory)
        self._state = directory / "queue" / FILE_NAME
        self.installation = Installation(env=self.env, state_directory=str(self._state.parent))
        self._adapter = live_account(self, self.user).adapter
        self._adapter.installation = self.installation
        self._adapter.list_jobs()

    def cancel_all(self):
        stop(self._adapter, [job.submission_id for job in self._adapter.list_jobs().jobs])
        wait_for(lambda: all(job.state.is_final for job in self._adapter.list_jobs().jobs))

    @contextmanager
    def controller_stopped(self):
        whole = self._state.read_bytes()
        self._state.write_bytes(b"damaged" * 100)
        try:
            yield
        finally:
            self._state.write_bytes(whole)

    @contextmanager
    def controller_frozen(self):
        with closing(sqlite3.connect(self._state, isolation_level=None)) as database:
            database.execute("BEGIN EXCLUSIVE")
            yield
