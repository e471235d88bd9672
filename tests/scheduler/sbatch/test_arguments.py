import pytest

from scheduler.model.requests import JobOptions
from scheduler.sbatch.arguments import Clashes, arguments_for, clashes


def test_unset_options_give_no_arguments():
    assert arguments_for(JobOptions()) == []


def test_every_option():
    options = JobOptions(
        account="chem",
        queue="debug",
        time_limit_seconds=90_000,
        nodes=2,
        cores=4,
        memory_bytes=2 * 1024**3,
        gpus=1,
        array="1-9%2",
        qos="short",
        priority=-10,
        arguments=("--comment", "a b"),
    )
    assert arguments_for(options) == [
        "--account=chem",
        "--partition=debug",
        "--time=1-01:00:00",
        "--nodes=2",
        "--cpus-per-task=4",
        "--mem=2G",
        "--gres=gpu:1",
        "--array=1-9%2",
        "--qos=short",
        "--nice=10",
        "--comment",
        "a b",
    ]


@pytest.mark.parametrize(
    ("directive", "count", "argument"),
    [
        ("--gres=scratch:10,gpu:a100:4", 2, "--gres=gpu:a100:2,scratch:10"),
        ("--gres=gpu", 2, "--gres=gpu:2"),
        ("--gpus=h200_4g.71gb:4", 2, "--gres=gpu:h200_4g.71gb:2"),
        ("--gpus-per-node=a100:4", 2, "--gpus-per-node=a100:2"),
        ("--gres=scratch:10,gpu:4", 0, "--gres=scratch:10"),
        ("--gres=gpu:4", 0, "--gres=none"),
    ],
)
def test_gpu_count_keeps_the_model_and_other_resources(directive, count, argument):
    assert arguments_for(JobOptions(gpus=count), f"#!/bin/sh\n#SBATCH {directive}\n") == [argument]


def test_clashing_line_hands_over_its_other_options():
    script = "#!/bin/sh\n#SBATCH --mem-per-cpu=1G -c2 -t5 -H -N1\n#SBATCH -t9\n"
    options = JobOptions(memory_bytes=1024**3, nodes=2)
    assert clashes(options, script) == Clashes((2,), ("--cpus-per-task=2", "--hold"))


def test_same_spelling_is_no_clash():
    script = "#!/bin/sh\n#SBATCH --mem=1G --gpus-per-node=2\n"
    assert clashes(JobOptions(memory_bytes=1024**3, gpus=1), script) == Clashes((), ())
