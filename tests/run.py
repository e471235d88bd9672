"""Runs the SQLite pass and the PostgreSQL pass side by side, for `make test` and `test-long`.

    python -m tests.run usual|long [PYTEST ARGUMENTS]

Django has one database in a process, so each pass is a pytest of its own. The SQLite pass is
shown as it runs, and the PostgreSQL pass after it.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.session.skip_summary import summary

SELECTIONS = {
    "usual": {"sqlite": ["--once", "-m", "not long"], "postgresql": ["--once", "-m", "not long"]},
    "long": {"sqlite": ["-m", "long"], "postgresql": []},
}
# Tests often wait for real servers, so there are more processes than a small machine has cores.
# Still more would cost time, because every portal keeps polling while its test waits for a core.
PROCESSES = {"sqlite": 4, "postgresql": 1}
# A file stays in one process, because its tests share servers. `order` puts slow files first.
BY_FILE = ["--dist=loadfile", "--no-loadscope-reorder"]


def start_pass(database, selection, arguments, directory, output=None):
    argv = [sys.executable, "-m", "pytest", f"--numprocesses={PROCESSES[database]}", *BY_FILE]
    argv += [f"--skips-to={directory / database}.json", *SELECTIONS[selection][database]]
    argv += arguments
    env = os.environ | {"JOBDECK_TEST_DATABASE": database}
    # Linux may share the cores out by session, and every server that a test starts has its own.
    streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
    return subprocess.Popen(argv, env=env, start_new_session=True, **streams)


def interrupt(processes):
    """Stop the passes as Ctrl-C would, so that they stop their servers."""
    for process in processes:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)


def main(selection, *arguments):
    started = time.monotonic()
    psutil.cpu_percent()  # The next call measures from here.
    with tempfile.TemporaryDirectory(prefix="jobdeck-passes-") as name:
        directory = Path(name)
        log = directory / "postgresql.log"
        with log.open("w") as output:
            passes = {
                "SQLite": start_pass("sqlite", selection, arguments, directory),
                "PostgreSQL": start_pass("postgresql", selection, arguments, directory, output),
            }
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: interrupt(passes.values()))
        codes = {title: process.wait() for title, process in passes.items()}
        print(f"\nMeanwhile, on PostgreSQL:\n{log.read_text(errors='replace')}")
        skips = [each for file in directory.glob("*.json") for each in json.loads(file.read_text())]

    # One pass may have no share of the chosen tests, but not both.
    accepted = {pytest.ExitCode.OK}
    if pytest.ExitCode.OK in codes.values():
        accepted.add(pytest.ExitCode.NO_TESTS_COLLECTED)
    for title, code in codes.items():
        print(f"The {title} pass {'passed' if code in accepted else 'FAILED'}.")
    minutes = (time.monotonic() - started) / 60
    print(f"They took {minutes:.1f} minutes, and the cores were {psutil.cpu_percent():.0f}% busy.")
    print(summary(skips))
    return 0 if accepted.issuperset(codes.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
