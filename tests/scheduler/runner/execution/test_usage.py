"""The supervisor's measurements, as the portal fetches them."""

import os
import shlex
import sys

import pytest

from scheduler.model.states import State
from scheduler.runner.execution import machine_usage, usage_files
from scheduler.runner.execution.usage_files import UNKNOWN, CurveFile, Point
from scheduler.runner.model import machine
from tests.scheduler.usage.rounds import Rounds
from tests.support.adapters.local_queue import HOLD
from tests.support.schedulers.measured_job import MeasuredJob
from tests.support.waiting import wait_for

MIB = 2**20
FORKS = """
import os, time
held = b"x" * 200 * 2**20
os.fork(), os.fork()
time.sleep(600)
"""
# Short-lived children, and an orphan whose time the script never gets.
BRIEF = """
burn() { bash -c 'for ((i = 0; i < 20000; i++)); do :; done'; }
( (for n in {1..20}; do burn; done; times >orphan; touch finished) & )
until [ -e finished ] && ((SECONDS >= 4)); do burn; done
times >own
sleep 0.5
"""


def test_a_job_of_known_size(queue):
    job = MeasuredJob(queue.directory)
    job_id = queue.submit(job.body)
    job.wait_until_steady()
    rounds = Rounds("auto", queue.adapter)

    def measured():
        steady = job.steady(rounds.of(job_id))
        return job.is_measured(steady, "", seconds=4) and steady

    job.assert_matches(rounds.until(measured))

    times = [each.at for each in rounds.of(job_id)]
    assert times == sorted(set(times))
    assert {(each.at % 2, each.node) for each in rounds.samples} == {(0, machine.name())}
    whole = rounds.of("")[-1]
    assert whole.cpu_cores > 0
    assert whole.memory_bytes > job.memory_bytes()


def test_a_job_that_nobody_watched_has_all_its_children_s_time(queue):
    job = queue.run(BRIEF)
    rounds = Rounds("scheduler", queue.adapter)
    rounds.next()
    times = [
        each.rstrip("s").split("m") for each in (queue.text("own") + queue.text("orphan")).split()
    ]
    own = sum(60 * int(minutes) + float(seconds) for minutes, seconds in times)
    samples = rounds.of(job.id)
    assert len(samples) >= 2
    assert sum(each.cpu_cores * each.seconds for each in samples) == pytest.approx(own, rel=0.15)

    assert os.listdir(queue.state / "usage")  # until the next round shows that they were stored
    assert [each for each in rounds.next() if each.job] == []
    assert (os.listdir(queue.state / "usage"), rounds.memory["cursor"]) == ([], {})


def test_pages_that_workers_share_count_once(queue):
    job_id = queue.submit(shlex.join([sys.executable, "-c", FORKS]))
    rounds = Rounds("auto", queue.adapter, jobs=[])
    wait_for(lambda: list(queue.state.glob("usage/*")))
    rounds.next()
    assert rounds.of(job_id) == []  # it is kept until a poll has seen the job
    rounds.jobs = None
    rounds.until(lambda: sum(each.memory_bytes > 150 * MIB for each in rounds.of(job_id)) >= 2)
    assert rounds.of(job_id)[-1].memory_bytes == pytest.approx(200 * MIB, rel=0.15)


def test_a_job_outlives_a_curve_that_cannot_be_written(queue):
    queue.state.mkdir()
    (queue.state / "usage").write_text("in the way")
    assert queue.run("sleep 2.5").state is State.COMPLETED
    assert Rounds("auto", queue.adapter).next()


def test_curves_that_nobody_fetched_go_in_time(queue):
    for name in ("1", "2"):
        CurveFile(str(queue.state), name, "token").add(Point(2, 2, 1, 1))
    os.utime(queue.state / "usage/1.token", (0, 0))
    queue.submit(HOLD)
    assert [path.name for path in queue.state.glob("usage/*.token")] == ["2.token"]


def test_a_point_cut_short_by_a_full_disk_spoils_no_other(tmp_path, monkeypatch):
    curve, write = CurveFile(str(tmp_path), "1", "token"), os.pwrite
    curve.add(Point(2, 2, 1, 1))
    with monkeypatch.context() as full:
        full.setattr(os, "pwrite", lambda file, data, at: write(file, data[:5], at))
        curve.add(Point(4, 2, 1, 1))
    assert usage_files.fetch(str(tmp_path), {}, [])[0]["points"] == [Point(2, 2, 1, 1)]
    curve.add(Point(6, 2, 1, 1))
    assert usage_files.fetch(str(tmp_path), {"1.token": 2}, [])[0]["points"] == [Point(6, 2, 1, 1)]


def test_a_long_job_s_file_stays_small_and_keeps_totals_and_peaks(tmp_path):
    curve = CurveFile(str(tmp_path), "1", "token")
    for number in range(1, 20_001):
        curve.add(Point(2 * number, 2, number % 2, 999 if number == 77 else UNKNOWN))
    points = usage_files.fetch(str(tmp_path), {}, [])[0]["points"]
    assert len(points) <= usage_files.MAX_POINTS
    assert sum(each.cpu_cores * each.seconds for each in points) == pytest.approx(20_000)
    assert max(each.memory_bytes for each in points) == 999
    assert max(each.seconds for each in points) <= 64
    rest = usage_files.fetch(str(tmp_path), {"1.token": 1010}, [])[0]["points"]
    assert sum(each.seconds for each in rest) == 40_000 - 1010


def test_a_backlog_comes_in_parts_with_nothing_twice(queue):
    for number in range(600):
        curve = CurveFile(str(queue.state), f"1_{number}", "token")
        for step in range(1, 51):
            curve.add(Point(2 * step, 2, 1, 1))
    rounds = Rounds("auto", queue.adapter, jobs=[])
    rounds.until(lambda: not rounds.memory["cursor"], pause=0)
    fetched = [(each.job, each.at) for each in rounds.samples if each.job]
    assert len(fetched) == len(set(fetched)) == 30_000


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("echo '100, 1'; echo '50, 2'", (1.5, 3 * MIB)),
        ("echo '[N/A], 1'", (None, MIB)),
        ("echo 'No devices were found'; exit 6", (None, None)),
    ],
)
def test_the_machine_s_gpus(tmp_path, monkeypatch, body, expected):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{body}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    reading = machine_usage.read()
    assert (reading.get("gpus_busy"), reading.get("gpu_memory_bytes")) == expected
