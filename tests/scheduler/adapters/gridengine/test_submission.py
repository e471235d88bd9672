"""Scripts, qsub's arguments and its answers."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.adapters.base import Installation
from scheduler.adapters.gridengine import GridEngineAdapter, rerun
from scheduler.model.commands import Reply
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.indices import Indices
from scheduler.model.requests import JobOptions, Submission
from tests.support.adapters.capabilities import interactive_line
from tests.support.adapters.chosen_tasks import chosen

ADAPTER = GridEngineAdapter(None, Installation())
GIBIBYTE = 1024**3


def submission(text, **options):
    return Submission(
        name="run",
        directory="/d[1]",
        script="job.sh",
        script_text=text,
        options=JobOptions(**options),
    )


def sent(text, **options):
    argv = ADAPTER.submit_command(submission(text, **options)).argv
    return " ".join(argv[argv.index("qsub") + 1 : argv.index("-terse")]).replace(" -cwd", "")


@pytest.mark.parametrize(
    ("text", "options", "arguments"),
    [
        ("", {"cores": 1, "memory_bytes": GIBIBYTE}, "-l h_vmem=1G"),
        ("", {"cores": 4, "memory_bytes": GIBIBYTE}, "-pe smp 4 -l h_vmem=256M"),
        ("", {"nodes": 2, "cores": 4, "memory_bytes": GIBIBYTE}, "-pe mpi 8 -l h_vmem=256M"),
        ("#$ -pe orte 8", {"cores": 1}, "-pe orte 1"),
        ("#$ -pe orte 8", {"nodes": 2}, "-pe orte 8"),
        ("#$ -pe smp 2", {"nodes": 2, "cores": 2}, "-pe mpi 4"),
        ("#$ -pe smp 2-8", {"parallel_environment": "omp"}, "-pe omp 2-8"),
        ("#$ -pe smp 2 -l m_mem_free=1G", {"memory_bytes": 8 * GIBIBYTE}, "-l m_mem_free=4G"),
        ("#$ -l ngpus=2", {"gpus": 0}, "-l ngpus=0"),
        ("", {"array": "1,3,5%2"}, "-t 1-5:2 -tc 2"),
        ("#$ -t 1-9 -tc 2", {"array": "4"}, "-t 4 -tc 0"),
        ("#$ -sync y", {"priority": -5000}, "-p -1023 -sync n"),
        ("", {"arguments": ("-soft", "-l", "a"), "queue": "b"}, "-soft -l a -hard -q b"),
    ],
)
def test_options(text, options, arguments):
    assert sent(text, **options) == arguments


@pytest.mark.parametrize(
    "options", [{"array": "0-9"}, {"array": "1,2,7"}, {"array": "x"}, {"features": "h_rt=5"}]
)
def test_what_cannot_be_expressed_is_refused(options):
    with pytest.raises(Refused):
        sent("", **options)


def test_directory_that_would_be_expanded_is_refused():
    with pytest.raises(Refused, match="HOME"):
        ADAPTER.submit_command(replace(submission(""), directory="/jobs/a$HOME"))


def test_names():
    names = ["Müller's run 2", "1a:b", "none"]
    assert list(map(ADAPTER.job_name, names)) == ["Mullers_run_2", "job_1a_b", "job_none"]


@pytest.mark.parametrize(
    "text", [b"3\n", b"Welcome\n3.1-10:2\n", b'Your job-array 3.1-4:1 ("a") has been submitted\n']
)
def test_id_is_found(text):
    assert ADAPTER.read_submit_reply(Reply(0, text)) == "3"


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Reply(0, b"verification: found suitable queue(s)\n"), Refused),
        (Reply(1, stderr=b'Unable to run job: unknown resource "nosuch"\n'), Refused),
        (
            Reply(1, stderr=b"Unable to run job: failed receiving gdi request response\n"),
            Unreachable,
        ),
    ],
)
def test_only_a_definite_no_is_a_refusal(reply, error):
    with pytest.raises(error):
        ADAPTER.read_submit_reply(reply)


def test_directives_are_read_anywhere():
    reading = ADAPTER.read_script(
        "#!/bin/bash\n#$ -P chem -l h_rt=1::,mem_free=2G # note\necho\n#$-pe smp 4\n"
        "#$HOME/bin/old -q x\n#$ -p -5 -soft -q fast.q\n#SBATCH -N 2\n"
    )
    assert [(each.line, each.text, each.option) for each in reading.directives] == [
        (2, "-P chem", "account"),
        (2, "-l h_rt=1::", "time_limit_seconds"),
        (2, "-l mem_free=2G", "memory_bytes"),
        (4, "-pe smp 4", "cores"),
        (6, "-p -5", "priority"),
        (6, "-soft", None),
        (6, "-q fast.q", None),
    ]
    assert reading.warnings == ()
    assert reading.asked == JobOptions(
        account="chem",
        time_limit_seconds=3600,
        cores=4,
        memory_bytes=8 * GIBIBYTE,
        priority=-5,
        parallel_environment="smp",
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\n  #$ -cwd", "indented"),
        ("\n#$ \u2013cwd", "long dash"),
        ("\n#$ cwd", "not an option"),
        ("\n#$ -l h_rt=1:30", "hours:minutes:seconds"),
        ("qsub <<END\n#$ -N inner\nEND", "here-document"),
    ],
)
def test_warnings(text, words):
    (warning,) = ADAPTER.read_script(text).warnings
    assert (warning.line, words in warning.message) == (2, True)


WORDS = [
    "\n#$ ",
    "-l",
    "-pe",
    "-t",
    "-tc",
    "-p",
    "-S",
    "h_rt=",
    "vf=1",
    "'",
    ",",
    "9" * 30,
    "²",
    " ",
]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3)).map(" ".join))
def test_any_script_can_be_read_and_sent(text):
    lines = text.split("\n")
    assert all("#$" in lines[each.line - 1] for each in ADAPTER.read_script(text).directives)
    assert "-pe" in sent(text, cores=2)


@pytest.mark.parametrize(
    ("text", "patterns"),
    [
        ("", ["/d[[]1]/run.o7", "/d[[]1]/run.e7"]),
        ("#$ -t 1-2 -j y -o logs/", ["/d[[]1]/logs/run.o7.*"]),
        ("#$ -j yes -wd /w -o logs", ["/w/logs", "/w/logs/run.o7"]),
        ("#$ -o :$JOB_NAME.$JOB_ID.$TASK_ID.out -e /dev/null", ["/d[[]1]/run.7.*.out"]),
        ("#$ -o $HOME/a.log -e ~/a.log", ["/*/ada/a.log"]),
    ],
)
def test_log_patterns(text, patterns):
    assert [each.pattern for each in ADAPTER.log_patterns(submission(text), "7", "ada")] == patterns


@pytest.mark.parametrize(
    ("line", "likely", "mended"),
    [
        ("#$ --cwd -j y", "-cwd", "#$ -cwd -j y"),
        ("#$ -V -hold-jid 4 # note", "-hold_jid", "#$ -V -hold_jid 4 # note"),
        ("#$-PE smp 2", "-pe", "#$-pe smp 2"),
        ("#$ -cdw", "-cwd", None),
        ("#$ -n run", "-N", "#$ -N run"),
        ("#$ -walltime 1", "no option -walltime.", None),
    ],
)
def test_misspelt_option(line, likely, mended):
    (warning,) = ADAPTER.read_script(line).warnings
    assert (likely in warning.message, warning.mended) == (True, mended)


@pytest.mark.parametrize(
    "changes",
    [
        {"dependencies": (Dependency(After.SUCCESS, "4"),)},
        {"dependencies": (Dependency(After.END, "*"),)},
        {"only_tasks": chosen(2)},
        {"only_tasks": chosen(1, 2, 3)},
        {"only_tasks": chosen(1), "script_text": "#$ -t 1-9 -h -h"},
        {"only_tasks": chosen(1), "script_text": ""},
    ],
)
def test_dependency_or_rerun_that_cannot_be_had_is_refused(changes):
    with pytest.raises(Refused):
        ADAPTER.submit_command(replace(submission("#$ -t 1-9:2"), **changes))


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.integers(1, 4), st.sets(st.integers(0, 19), min_size=1))
def test_rerun_deletes_exactly_the_other_tasks(step, positions):
    whole = range(3, 100, step)[:20]
    kept = [whole[at] for at in sorted(positions)]
    deleted = [task for each in rerun.gaps(whole, kept) for task in Indices.parse(each)]
    assert sorted(deleted + kept) == list(whole)


def test_interactive_command():
    options = JobOptions(queue="*@big", cores=2, array="1-5")
    assert interactive_line(ADAPTER, options) == "qrsh -now n -q '*@big' -pe smp 2"
