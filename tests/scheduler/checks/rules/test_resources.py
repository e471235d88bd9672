"""Requests against a cluster's queues, nodes and accounts."""

import pytest

from scheduler.adapters import ADAPTERS
from scheduler.checks.rules.resources import AvailableResources, NodeGroup, check_resources
from scheduler.model.records import QueueRecord
from scheduler.model.requests import JobOptions

GIB = 1024**3
OFFER = AvailableResources(
    queues=[
        QueueRecord(name="batch", is_default=True, time_limit_seconds=7200),
        QueueRecord(name="wide", least_nodes=2, most_cpus=24),
        QueueRecord(name="gpu1"),
        QueueRecord(name="gpu2", is_open=False),
    ],
    nodes=[
        NodeGroup(4, 8, 16 * GIB, features=["ib"], queues=["batch", "wide"]),
        NodeGroup(1, 4, 64 * GIB, gpus=2, features=["big"], queues=["batch", "gpu1"]),
    ],
    accounts=["chem", "bio"],
)


def check(scheduler, asked, offer=OFFER, **options):
    adapter = ADAPTERS[scheduler]
    lines = ["#!/bin/bash", f"{adapter.dialect.name} {asked}", "true"]
    reading = adapter.read_script("\n".join(lines))
    return check_resources(JobOptions(**options), lines, reading, adapter, offer)


@pytest.mark.parametrize(
    ("scheduler", "asked", "message"),
    [
        ("slurm", "-t 3:00:00", "The default queue, batch, allows at most 2h"),
        ("slurm", "-p wide -N 1", "needs at least 2 nodes"),
        ("slurm", "-p wide -n 32", "allows at most 24 cores"),
        ("slurm", "-p gpu2", "is closed"),
        ("slurm", "-A physics", "Choose from chem, bio."),
        ("slurm", "-c 9", "No node has 9 cores. The most is 8 cores."),
        ("slurm", "--ntasks-per-node=6 -c 2", "No node has 12 cores."),
        ("slurm", "-N 2 -n 20", "No node has 10 cores."),
        ("slurm", "-n 100", "have 36 in all"),
        ("slurm", "-n 2 --mem=65G", "No node has 65 GiB of memory."),
        ("slurm", "-p wide --gres=gpu:1", "No node in the queue wide has 1 GPU."),
        ("slurm", "-C bgi", "Choose from big, ib."),
        ("slurm", "-c 8 --mem=32G", "8 cores and 32 GiB of memory together"),
        ("slurm", "-N 5 -c 8", "only 4 can run it"),
        ("torque", "-l nodes=1:ppn=9", "No node has 9 cores."),
        ("pbspro", "-l select=1:ncpus=9", "No node has 9 cores."),
        ("lsf", "-n 9 -R 'span[hosts=1]'", "No node has 9 cores."),
        ("gridengine", "-pe mpi 64", "have 36 in all"),
    ],
)
def test_request_that_cannot_be_met_is_shown_on_its_line(scheduler, asked, message):
    [finding] = check(scheduler, asked)

    assert message in finding.message
    assert (finding.line, finding.fix) == (2, None)


@pytest.mark.parametrize(
    ("scheduler", "asked"),
    [
        ("slurm", "-A CHEM -t 2:00:00 -c 8 -N 4"),
        ("slurm", "-p batch,gpu1 -t 9:00:00"),
        ("slurm", "-n 32 --mem-per-cpu=3G"),
        ("slurm", "-N 1-4 -n 32"),
        ("slurm", "-C 'ib|other'"),
        ("pbspro", "-l select=16:ncpus=2"),
        ("torque", "-q batch@head -l procs=32,mem=100gb"),
        ("lsf", "-n 32"),
        ("gridengine", "-q *.q -pe mpi 32 -l h_vmem=3G"),
        ("local", "-p elsewhere -A other -N 9"),
    ],
)
def test_request_that_may_be_met_raises_no_alarm(scheduler, asked):
    assert check(scheduler, asked) == []


def test_nothing_is_said_of_a_cluster_that_tells_nothing():
    assert check("slurm", "-p any -A any -c 999 -C any", AvailableResources()) == []


def test_options_and_further_arguments_override_the_script():
    assert check("slurm", "-c 99", cores=2) == []
    assert check("slurm", "-c 99", arguments=("-c", "2")) == []
    [finding] = check("slurm", "-c 2", cores=99)
    assert (finding.line, finding.option) == (None, "cores")


def test_typo_is_fixed_only_if_one_name_is_near():
    [in_script] = check("slurm", "-pbtach")
    [in_options] = check("slurm", "", account="chme")
    [ambiguous] = check("slurm", "-p gpu3")

    assert in_script.fix.edits[0].new == ("#SBATCH -pbatch",)
    assert in_options.fix.set_option == ("account", "chem")
    assert ambiguous.fix is None


@pytest.mark.parametrize(
    ("scheduler", "directives", "lines"),
    [
        ("slurm", ["-n 128", "-c 1"], [2]),
        ("slurm", ["-c 1", "-n 128"], [3]),
        ("slurm", ["-N 1", "-n 128", "-c 1"], [3]),
        ("slurm", ["-n 2", "-c 99"], [3]),
        ("slurm", ["-c 8", "hetjob", "-n 30"], []),
        ("slurm", ["-c 2", "hetjob", "-c 9"], [4]),
        ("pbspro", ["-l select=1:ncpus=8+2:ncpus=6"], []),
    ],
)
def test_line_at_fault_among_several(scheduler, directives, lines):
    asked = f"\n{ADAPTERS[scheduler].dialect.name} ".join(directives)

    assert [each.line for each in check(scheduler, asked)] == lines
