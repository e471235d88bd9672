"""A job of known size that measures itself, as a yardstick for what Jobdeck measures."""

import shlex
from typing import NamedTuple

import numpy
import pytest

from tests.support.session.requirements import lacks
from tests.support.waiting import wait_for

PYTHON = "/usr/bin/python3"  # which every user may run
TOLERANCE = 0.15

PROGRAM = """
import os, sys, time

sizes = {sizes!r}
node = os.environ.get("SLURMD_NODENAME") if len(sizes) > 1 else next(iter(sizes))
busy, mebibytes = sizes[node]
held = b"x" * (mebibytes * 2**20)
due = time.time()
end = due + {seconds!r}
with open(f"measured-{{node}}.log", "w", buffering=1) as log:
    while time.time() < end and not os.path.exists("released"):
        with open("/proc/self/statm") as statm:
            resident = int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        print(time.time(), time.process_time(), resident, file=log)
        # By its CPU clock, so that what it uses does not swing with the machine's load.
        due, until = due + 0.1, time.process_time() + 0.1 * busy
        while time.process_time() < until:
            pass
        time.sleep(max(due - time.time(), 0))
        due = max(due, time.time() - 0.1)
"""


class Size(NamedTuple):
    busy: float  # the part of the time for which it tries to keep one core busy
    mebibytes: int


ONE_CORE = {"here": Size(0.4, 200)}
THREE_NODES = {"node01": Size(0.15, 300), "node02": Size(0.3, 200), "node03": Size(0, 400)}
# Slurm's own figures count CPU time in whole seconds, so they need a job that uses many.
THREE_BUSY_NODES = {"node01": Size(0.3, 300), "node02": Size(1, 200), "node03": Size(0, 400)}


class MeasuredJob:
    """`script` is a whole job script, to be run in `directory`.

    With one size it runs wherever it is put; with several, on the nodes that they name.
    """

    def __init__(self, directory, sizes=ONE_CORE, seconds=300):
        self.directory = directory
        self.sizes = sizes
        try:
            open(PYTHON).close()
        except OSError:
            lacks(PYTHON, "apt install python3")
        plain = {node: tuple(size) for node, size in sizes.items()}
        command = shlex.join([PYTHON, "-c", PROGRAM.format(sizes=plain, seconds=seconds)])
        directives = [f"--mem={max(size.mebibytes for size in sizes.values()) + 200}M"]
        if len(sizes) > 1:
            directives += [f"--nodes={len(sizes)}", f"--nodelist={','.join(sizes)}"]
            command = f"srun --ntasks-per-node=1 {command}"
        self.body = "".join(f"#SBATCH {each}\n" for each in directives) + command
        self.script = f"#!/bin/bash\n{self.body}\n"

    def wait_until_steady(self):
        """Until it holds its memory on every node."""
        wait_for(lambda: all(len(self._log(node)) > 1 for node in self.sizes))

    def release(self):
        (self.directory / "released").touch()

    def span(self, node=""):
        """The times between which it has measured itself on `node`, or on all nodes."""
        logs = [self._log(each) for each in self._nodes(node)]
        return max(log[0][0] for log in logs), min(log[-1][0] for log in logs)

    def cpu_cores(self, node, start, end):
        """By its own CPU clock. An empty `node` means all of them together."""
        used = 0
        for each in self._nodes(node):
            times, clocks, _ = zip(*self._log(each), strict=True)
            before, after = numpy.interp([start, end], times, clocks)
            used += after - before
        return used / (end - start)

    def memory_bytes(self, node=""):
        return sum(self._log(each)[-1][2] for each in self._nodes(node))

    def steady(self, samples, node=""):
        """Those with a CPU figure whose whole interval the job has measured."""
        first, last = self.span(node)
        return [
            each
            for each in samples
            if each.cpu_cores is not None and first <= each.at - each.seconds and each.at <= last
        ]

    def is_measured(self, samples, node, seconds):
        return sum(each.seconds for each in self.steady(samples, node)) >= seconds

    def assert_matches(self, samples, node=""):
        """`samples` have `at`, `seconds`, `cpu_cores` and `memory_bytes`, and are of one node."""
        steady = self.steady(samples, node)
        assert steady, samples
        found, own = self._mean_cores(steady, node)
        memory = steady[-1].memory_bytes
        print(f"{node or 'job'}: {found:.3f} cores for {own:.3f};", end=" ")
        print(f"{memory / 2**20:.0f} MiB for {self.memory_bytes(node) / 2**20:.0f}")
        assert found == pytest.approx(own, rel=TOLERANCE, abs=0.02)
        assert memory == pytest.approx(self.memory_bytes(node), rel=TOLERANCE)

    def _mean_cores(self, steady, node):
        """By the samples, and by its own clock."""
        seconds = sum(each.seconds for each in steady)
        found = sum(each.cpu_cores * each.seconds for each in steady)
        own = sum(self.cpu_cores(node, s.at - s.seconds, s.at) * s.seconds for s in steady)
        return found / seconds, own / seconds

    def _nodes(self, node):
        return [node] if node in self.sizes else list(self.sizes)

    def _log(self, node):
        path = self.directory / f"measured-{node}.log"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [tuple(map(float, line.split())) for line in lines]
