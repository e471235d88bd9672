import pytest

from scheduler.model.requests import JobOptions
from scheduler.sbatch.arguments import arguments_for
from scheduler.sbatch.script import read_script

GIB = 1024**3


def asked(*directives):
    return read_script("#!/bin/bash\n" + "".join(f"#SBATCH {each}\n" for each in directives)).asked


def test_script_without_directives_asks_for_nothing():
    assert asked() == JobOptions()


def test_options_written_as_directives_are_read_back():
    options = JobOptions(
        account="tides",
        queue="short",
        time_limit_seconds=90_000,
        nodes=2,
        cores=4,
        memory_bytes=3 * GIB,
        gpus=2,
        array="1-9:2%3",
        qos="high",
        priority=-10,
        features="ib,avx2",
    )
    assert asked(*arguments_for(options)) == options


def test_short_options_and_the_last_of_each():
    assert asked("-p a -N 2-4", "-p b -t 5") == JobOptions(
        queue="b", nodes=2, time_limit_seconds=300
    )


@pytest.mark.parametrize(
    ("layout", "gibibytes"),
    [
        ("", 1),
        ("-c 4", 4),
        ("-c 2 --ntasks-per-node=3", 6),
        ("-n 8", 8),
        ("-n 7 -N 2", 4),
    ],
)
def test_memory_for_each_core_becomes_memory_for_the_fullest_node(layout, gibibytes):
    assert asked(f"--mem-per-cpu=1G {layout}").memory_bytes == gibibytes * GIB


@pytest.mark.parametrize(
    ("directive", "gpus"),
    [
        ("--gres=gpu", 1),
        ("--gres=gpu:2", 2),
        ("--gres=gpu:a100", 1),
        ("--gres=scratch:10,gpu:h200_4g.71gb:3", 3),
        ("--gres=gpu:a100:1,gpu:v100:2", 3),
        ("--gres=gpumem:8", None),
        ("--gpus-per-node=4", 4),
        ("--gpus-per-node=a100:2", 2),
        ("--gpus-per-node=a100:2,v100:1", 3),
        ("--gpus=8", None),  # for the whole job
    ],
)
def test_gpus_for_each_node(directive, gpus):
    assert asked(directive).gpus == gpus


@pytest.mark.parametrize(
    "directive",
    [
        "--mem=0",  # all of the node's
        "--mem=1.5G",
        "--time=UNLIMITED",
        "--time=soon",
        "--nodes=many",
        "--cpus-per-task=-2",
        "--cpus-per-task=1_0",
        "--gpus-per-node=-1",
        "--gpus-per-node=a100",
        "--array=9-1",
        "--nice=0",
        "--constraint=intel|amd",
        "--constraint=[a*2&b*1]",
    ],
)
def test_what_job_options_cannot_say_is_left_unset(directive):
    assert asked(directive, "--qos=high") == JobOptions(qos="high")
