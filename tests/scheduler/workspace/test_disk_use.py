"""Measuring directories on several machines, and within a time limit."""

import os
from dataclasses import replace

from scheduler.transports.local import LocalTransport
from scheduler.workspace.disk_use import measure

MEBIBYTE = 2**20


def test_directory_that_two_machines_share_counts_once(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/data").write_bytes(os.urandom(MEBIBYTE))
    one, other = LocalTransport().run, LocalTransport().run

    for path in (tmp_path, tmp_path / "inner"):
        use = measure({one: [str(path)], other: [str(tmp_path)]}, seconds=120)

        assert MEBIBYTE <= use.size < 1.5 * MEBIBYTE
        assert use.problem == ""


def test_measuring_is_stopped_at_its_limit(tmp_path):
    (tmp_path / "du").write_text("#!/bin/sh\nexec sleep 1000\n")
    (tmp_path / "du").chmod(0o755)
    transport, env = LocalTransport(), {"PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def run(command):
        return transport.run(replace(command, env=env, timeout_seconds=120))

    assert measure({run: [str(tmp_path)]}, seconds=1).problem.startswith("Measuring was stopped")
