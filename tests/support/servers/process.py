"""A server's process, with its log and the means to stop or crash it."""

import os
import signal
import subprocess
from contextlib import suppress

import psutil

from tests.support.schedulers.live_cluster import has_ended
from tests.support.waiting import wait_for


class Process:
    """A program that runs for the length of a `with` block. `is_ready` gets the `Process`."""

    def __init__(self, argv, log_file, is_ready, **options):
        self._argv, self._log_file, self._is_ready = list(map(str, argv)), log_file, is_ready
        self._options = options
        self._process = None
        self._log_start = 0

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    @property
    def pid(self):
        return self._process.pid

    @property
    def log(self):
        return self._log_file.read_text(errors="replace")

    @property
    def log_since_launch(self):
        return self._log_file.read_bytes()[self._log_start :].decode(errors="replace")

    def launch(self):
        with self._log_file.open("a") as log:
            self._log_start = log.tell()
            self._process = self._start_program(log)
        return self

    def wait_until_ready(self):
        wait_for(lambda: self._process.poll() is not None or self._is_ready(self), timeout=120)
        assert self._process.poll() is None, self.log
        return self

    def start(self):
        return self.launch().wait_until_ready()

    def stop(self, how=signal.SIGTERM):
        """Returns the exit code."""
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, how)
        return self._process.wait(60)

    def send_signal(self, number):
        self._process.send_signal(number)

    def wait(self):
        """Returns the exit code."""
        return self._process.wait(60)

    def crash(self):
        """Also ends the children that have left its process group, as PostgreSQL's do."""
        assert self._process.poll() is None, self.log
        parent = psutil.Process(self.pid)
        parent.suspend()
        children = parent.children(recursive=True)
        for process in children:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.stop(signal.SIGKILL)
        wait_for(lambda: all(map(has_ended, children)))

    def _start_program(self, log):
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        return subprocess.Popen(self._argv, start_new_session=True, **streams, **self._options)
