"""Watches how much the memory of a server and its workers grows."""

import threading

import psutil


class PeakMemory(threading.Thread):
    def __init__(self, pid):
        super().__init__(daemon=True)
        self._processes = [psutil.Process(pid), *psutil.Process(pid).children()]
        self._done = threading.Event()
        self.before = self.peak = self._now()
        self.start()

    def _now(self):
        return sum(each.memory_info().rss for each in self._processes if each.is_running())

    def run(self):
        while not self._done.wait(0.02):
            self.peak = max(self.peak, self._now())

    def added_megabytes(self):
        self._done.set()
        return (self.peak - self.before) / 1e6
