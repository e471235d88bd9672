from fnmatch import fnmatchcase

import pytest

from scheduler.model.requests import JobOptions, Stream, Submission
from scheduler.sbatch.filenames import log_patterns
from scheduler.sbatch.placeholders import expand


def patterns(directives, *, directory="/jobs/a", name="run", **options):
    submission = Submission(
        name=name,
        directory=directory,
        script="job.sh",
        script_text=f"#!/bin/sh\n#SBATCH {directives}\n",
        options=JobOptions(**options),
    )
    return {each.stream: each.pattern for each in log_patterns(submission, "12", "ada", name)}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("%j_%A_%a_%J", "93_93_4294967294_93"),
        ("%x-%u-%N-%n-%t-%s", "x%jy-ada-node01-0-0-batch"),
        ("%5j_%05j_%12j_%9x", "00093_00093_0000000093_x%jy"),
        ("%%j_%%%j_%z_%3z_%", "%j_%93_%z_3z_%"),
        (r"c\_%j\\x", r"c_%j\x"),
    ],
)
def test_expansion(pattern, expected):
    assert expand(pattern, {"j": "93", "x": "x%jy", "u": "ada", "N": "node01"}) == expected


@pytest.mark.parametrize(
    ("directives", "output", "errors"),
    [
        ("", "/jobs/a/slurm-12.out", None),
        ("-e %x.%4j.err", "/jobs/a/slurm-12.out", "/jobs/a/run.0012.err"),
        ("-o log -e ./log", "/jobs/a/log", None),
        ("-D sub -o ../%u.out", "/jobs/a/ada.out", None),
        ("--chdir=/scratch -o %N.out", "/scratch/*.out", None),
        ("-o /dev/null -e /logs/e", None, "/logs/e"),
        ("-o none", None, None),
        ("--tiem=5 oops -o out", "/jobs/a/out", None),
    ],
)
def test_where_a_job_writes(directives, output, errors):
    found = patterns(directives)
    assert (found.get(Stream.OUTPUT), found.get(Stream.ERRORS)) == (output, errors)


def test_array_pattern_matches_its_tasks_and_no_other_submission():
    pattern = patterns("", array="1-10")[Stream.OUTPUT]
    names = ["12_1", "12_10", "12", "123_1", "112_1", "12_x"]
    matched = [name for name in names if fnmatchcase(f"/jobs/a/slurm-{name}.out", pattern)]
    assert matched == ["12_1", "12_10"]


def test_wildcards_in_names_are_literal():
    pattern = patterns("-o %x?.out", directory="/jobs/[a]", name="*")[Stream.OUTPUT]
    assert fnmatchcase("/jobs/[a]/*?.out", pattern)
    assert not fnmatchcase("/jobs/[a]/ab.out", pattern)
