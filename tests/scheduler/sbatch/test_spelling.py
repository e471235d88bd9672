import pytest

from scheduler.sbatch.script import read_script


def warnings(directive):
    return read_script(f"#!/bin/sh\n#SBATCH {directive}\n").warnings


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("--partiton=debug -N 2 # quick", "--partition=debug -N 2 # quick"),
        ("--tiem 10", "--time 10"),
        ("--cpus_per_task=4", "--cpus-per-task=4"),
        ("-partition=debug", "--partition=debug"),
    ],
)
def test_slip_is_mended(written, meant):
    (warning,) = warnings(written)
    assert (warning.line, warning.mended) == (2, f"#SBATCH {meant}")


@pytest.mark.parametrize(
    ("written", "words"),
    [("--walltime=10", "mean --time?"), ("--mem-per-core=1G", "--mem-per-"), ("--lustre", "site")],
)
def test_what_a_site_may_have_added_is_not_mended(written, words):
    (warning,) = warnings(written)
    assert words in warning.message
    assert warning.mended is None


@pytest.mark.parametrize("written", ["--container-image=a", "--part=debug", "-pdebug"])
def test_abbreviations_and_common_plugins_are_no_mistakes(written):
    assert warnings(written) == ()
