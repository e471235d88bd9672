"""Tests the samples that the accounting source makes from sstat's answers."""

import time

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.slurm import SlurmAdapter
from scheduler.adapters.slurm.capabilities.usage import SlurmStepUsage
from scheduler.model.commands import Reply
from scheduler.model.readings import StepReading
from scheduler.usage.base import RunningJob
from tests.scheduler.usage.rounds import Rounds

MIB = 2**20


class Cluster:
    def __init__(self):
        self.now = 1_700_000_000
        self.configuration = "JobAcctGatherFrequency  = energy=5,task=30"
        self.reply = Reply(0)
        self.asked = 0
        adapter = SlurmAdapter(self.run, Installation())
        jobs = [RunningJob("7", "ada", ("n1", "n2")), RunningJob("8", "stranger", ("n1",))]
        self.rounds = Rounds("scheduler", adapter, jobs=jobs, owners={"ada": adapter})

    def run(self, command):
        if "scontrol" in command.argv:
            return Reply(0, self.configuration.encode())
        assert "--jobs=7" in command.argv
        self.asked += 1
        return self.reply

    def after(self, seconds, *steps):
        """Steps are "name nodes CPU-time memory". The answer is CPU and memory by node."""
        rows = ["7.{}|{}|cpu={},energy=0,mem={},vmem=1".format(*step.split()) for step in steps]
        self.reply = Reply(0, "\n".join(rows).encode())
        self.now += seconds
        return {each.node: (each.cpu_cores, each.memory_bytes) for each in self.rounds.next()}


@pytest.fixture
def cluster(monkeypatch):
    cluster = Cluster()
    monkeypatch.setattr(time, "time", lambda: cluster.now)
    return cluster


def test_steps_on_one_node_each_are_put_down_to_those(cluster):
    extern = "extern n[1-2] 213503982334-14:25:51 1024"
    first = cluster.after(0, extern, "batch n1 00:00:00 1M", "0 n2 23:59:30 2048K")
    assert first == {"n1": (None, MIB), "n2": (None, 2 * MIB)}
    second = cluster.after(30, extern, "batch n1 00:15.000 1M", "0 n2 1-00:00:30 4096")
    assert second == {"n1": (0.5, MIB), "n2": (2, 4096)}


def test_figures_that_are_renewed_late_are_rated_by_the_schedulers_clock(cluster, monkeypatch):
    def after_a_minute(clock, cpu_seconds):
        facts = {"cpu_seconds": cpu_seconds, "memory_bytes": MIB, "clock": clock}
        reading = StepReading(job="7", name="job", nodes=("n1",), **facts)
        monkeypatch.setattr(SlurmStepUsage, "step_usage", lambda *_: [reading])
        return cluster.after(60)

    assert after_a_minute(100, 200) == {"n1": (None, MIB)}
    assert after_a_minute(100, 200) == {}
    assert after_a_minute(190, 380) == {"n1": (2, MIB)}


@pytest.mark.parametrize("name", ["0", "extern"])
def test_work_across_nodes_is_the_job_s_total(cluster, name):
    cluster.after(0, "batch n1 00:00:00 1M", f"{name} n[1-2] 00:00:00 1G")
    found = cluster.after(30, "batch n1 00:00:00 1M", f"{name} n[1-2] 00:01:00 1G")
    assert found == {"": (2, 1025 * MIB)}


def test_figures_are_no_fresher_than_slurm_gathers_them(cluster):
    found = [cluster.after(5, "batch n1 00:00:00 1M") for _ in range(13)]
    assert [index for index, each in enumerate(found) if each] == [0, 6, 12]
    assert {each.seconds for each in cluster.rounds.samples} == {30}
    assert cluster.asked == 3


def test_steps_that_come_and_go_give_no_spikes(cluster):
    def cores(*steps, seconds=30):
        found = cluster.after(seconds, "batch n1 00:00:00 1M", *(f"{each} 1M" for each in steps))
        return found["n1"][0]

    assert cores("0 n1 10:00:00") is None
    assert cores("0 n1 10:00:30", "1 n1 00:00:15") == 1.5
    assert cores("1 n1 00:00:45") is None  # one has ended
    assert cores("0 n1 10:01:30", "1 n1 00:01:15") is None  # no: it was left out
    assert cores("0 n1 10:02:00", "1 n1 00:01:45", "5 n1 00:00:01") is None  # 2 to 4 were missed
    assert cores() is None
    assert cores("6 n1 00:00:30") == 1
    assert cores("6 n1 00:00:02") is None
    assert cores("6 n1 00:01:30") is None
    assert cores("6 n1 00:02:00") == 1
    assert cores("6 n1 01:02:00", seconds=3600) is None


def test_why_there_are_no_figures(cluster):
    cluster.reply = Reply(0, stderr=b"sstat: error: couldn't get steps for job 7")
    assert (cluster.rounds.next(), cluster.rounds.problem) == ([], "")
    cluster.now += 30
    cluster.reply = Reply(0, stderr=b"sstat: error: Socket timed out")
    for _ in range(2):
        assert cluster.rounds.next() == []
        assert "Socket timed out" in cluster.rounds.problem
    cluster.configuration = "JobAcctGatherType       = jobacct_gather/none"
    assert cluster.after(4000, "batch n1 00:00:00 0") == {}
    assert cluster.rounds.problem == "Slurm is not set up to measure running jobs."
