"""Runs the tests in three passes side by side, for `make test` and `test-long`.

    python -m tests.run usual|long [PYTEST ARGUMENTS]

Django has one database in a process, so each pass is a pytest of its own. The first pass is shown
as it runs, and the others after it.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.session.skip_summary import summary

SELECTIONS = {
    "usual": {"sqlite": ["--once", "-m", "not long"], "postgresql": ["--once", "-m", "not long"]},
    "long": {"sqlite": ["-m", "long"], "postgresql": []},
}


class Pass(NamedTuple):
    title: str
    database: str
    processes: int
    niceness: int
    arguments: tuple[str, ...] = ()


# A portal keeps polling and its pages keep refreshing for as long as their test lasts. So few such
# tests run at once, and they come first for the cores. The others use the time that they wait.
PASSES = [
    Pass("portal", "sqlite", 2, 0, ("--portals=only",)),
    Pass("SQLite", "sqlite", 3, 8, ("--portals=none",)),
    Pass("PostgreSQL", "postgresql", 2, 8),
]
# A file stays in one process, because its tests share servers. `order` puts slow files first.
BY_FILE = ["--dist=loadfile", "--no-loadscope-reorder"]


def start_pass(chosen, selection, arguments, directory, output):
    argv = [sys.executable, "-m", "pytest", f"--numprocesses={chosen.processes}", *BY_FILE]
    argv += [f"--skips-to={directory / chosen.title}.json", *SELECTIONS[selection][chosen.database]]
    argv += [*chosen.arguments, *arguments]
    env = os.environ | {"JOBDECK_TEST_DATABASE": chosen.database}
    streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
    process = subprocess.Popen(argv, env=env, start_new_session=True, **streams)
    # Linux may share the cores out by session, and every server that a test starts has its own.
    with suppress(OSError):
        Path(f"/proc/{process.pid}/autogroup").write_text(str(chosen.niceness))
    return process


def interrupt(processes):
    """Stop the passes as Ctrl-C would, so that they stop their servers."""
    for process in processes:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)


def main(selection, *arguments):
    with tempfile.TemporaryDirectory(prefix="jobdeck-passes-") as name:
        directory = Path(name)
        logs = {each.title: directory / f"{each.title}.log" for each in PASSES[1:]}
        passes = {}
        for each in PASSES:
            with logs[each.title].open("w") if each.title in logs else nullcontext() as output:
                passes[each.title] = start_pass(each, selection, arguments, directory, output)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: interrupt(passes.values()))
        codes = {title: process.wait() for title, process in passes.items()}
        for title, log in logs.items():
            print(f"\nMeanwhile, in the {title} pass:\n{log.read_text(errors='replace')}")
        skips = [each for file in directory.glob("*.json") for each in json.loads(file.read_text())]

    # One pass may have no share of the chosen tests, but not all.
    accepted = {pytest.ExitCode.OK}
    if pytest.ExitCode.OK in codes.values():
        accepted.add(pytest.ExitCode.NO_TESTS_COLLECTED)
    for title, code in codes.items():
        print(f"The {title} pass {'passed' if code in accepted else 'FAILED'}.")
    print(summary(skips))
    return 0 if accepted.issuperset(codes.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
