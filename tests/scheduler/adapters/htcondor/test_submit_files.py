import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.adapters.base import Installation
from scheduler.adapters.htcondor import HTCondorAdapter
from scheduler.model.arrays import parse_array
from scheduler.model.errors import Refused
from scheduler.model.requests import JobOptions, ScriptReading, Submission

SEEDED = settings(derandomize=True, deadline=None, max_examples=60)
ADAPTER = HTCondorAdapter(None, Installation())
read = HTCondorAdapter.read_script


def submission(text, script="job.sub", **options):
    return Submission(
        name="test",
        directory="/j[1]",
        script=script,
        script_text=text,
        options=JobOptions(**options),
    )


def test_directives_and_what_they_ask():
    reading = read(
        "# note\r\nname = run\r\nExecutable = $(name).sh\r\nrequest_memory = \\\r\n  1.5 GB\r\n"
        'request_disk = 2048\r\nMY.JobDurationCategory = "Long"\r\naccounting_group = chem\r\n'
        "request_cpus = TARGET.Cpus\r\nqueue 3\r\n"
    )
    assert [(each.line, each.option) for each in reading.directives] == [
        *((2, None), (3, None), (4, "memory_bytes"), (6, "disk_bytes")),
        *((7, "duration_category"), (8, "account"), (9, "cores"), (10, "array")),
    ]
    assert reading.asked == JobOptions(
        memory_bytes=1536 * 1024**2,
        disk_bytes=2 * 1024**2,
        duration_category="Long",
        account="chem",
        array="0-2",
    )
    assert (reading.program, reading.warnings) == ("run.sh", ())


@pytest.mark.parametrize(
    "text", ["#!/bin/bash\nexecutable=a.out\nqueue\n", "#SBATCH -t 5\noutput=x\necho $output\n", ""]
)
def test_scripts_have_no_directives(text):
    assert read(text) == ScriptReading()


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("+JobDurationCategory = \u201cLong\u201d\nqueue", 2, "curly quote"),
        ("+JobDurationCategory = Long\nqueue", 2, 'Write "Long"'),
        ("log = a", 2, "without a queue statement"),
        ("queue\nrequest_cpus = 2", 3, "below the last queue statement, on line 2"),
        ("requst_memory = 1GB\nqueue", 2, "Did you mean “request_memory”"),
        ("request_cpu = 2\nqueue", 2, "Did you mean “request_cpus”"),
        ('JobDurationCategory = "Long"\nqueue', 2, "Did you mean “+JobDurationCategory”"),
        ("request_cpus = 2 # two\nqueue", 2, "comment"),
        ("module load gcc\nqueue", 2, "no submit command"),
    ],
)
def test_warnings(text, line, words):
    (warning,) = read(f"executable = a\n{text}\n").warnings
    assert (warning.line, words in warning.message) == (line, True)


@pytest.mark.parametrize(
    ("line", "mended"),
    [
        ("  Requst_Memory= 1GB", "  request_memory= 1GB"),
        ("+JobDurationCategory = Long", '+JobDurationCategory = "Long"'),
        ("request_pus = 2", None),  # CPUs or GPUs
        ("walltime = 2:00:00", None),
        ('+ProjectNames = "a"', None),
        ("request_dsk = 1GB\nrequest_disk = 2GB", None),
    ],
)
def test_line_is_mended_only_when_that_is_certain(line, mended):
    (warning,) = read(f"executable = a\n{line}\nqueue\n").warnings
    assert (warning.line, warning.mended) == (2, mended)


def test_unusual_but_right_file_has_no_warnings():
    reading = read(
        "executable = $(tool)\noutputs = a\narguments = $(outputs)\nRequestCpus = 2\n"
        "if defined big\n  request_memory = 2GB\nendif\nnotes @=end\n  any text\n@end\n"
        "queue tool, size from (\n  a 1\n  b 2\n)\n"
    )
    assert (reading.warnings, reading.program, reading.asked.array) == ((), "", "")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("output = o.$(ClusterId).$(ProcId)\nerror = e\nqueue", {}, ["o.12.0", "e"]),
        ("output = $(cluster)_$(PROCESS)\nerror = $(output)\nqueue 2", {}, ["12_[0-9]*"]),
        ("output = $(Process)\nqueue", {"array": "1-3"}, ["[0-9]*"]),
        (
            "initialdir = run$(Step)\noutput = ../a*\nerror = e\nqueue 2",
            {},
            ["a[*]", "run[0-9]*/e"],
        ),
        ("a = x\na = $(a)y\noutput = $(a)$(b:z)$(c)\nqueue", {}, ["xyz"]),
        ("output = $Fn(f).$(f).out\nqueue f matching *.in", {}, ["*.*.out"]),
        ("output = a\nqueue\noutput = b\nqueue\noutput = c", {}, ["a", "b"]),
        ("output = a\nqueue", {"arguments": ("-a", "output=b", "error=e", "output=c")}, ["b", "e"]),
        ("output = /dev/null\nqueue", {}, []),
    ],
)
def test_log_patterns(text, options, expected):
    logs = ADAPTER.log_patterns(submission(f"executable = a\n{text}\n", **options), "12", "ada")
    assert [log.pattern for log in logs] == [f"/j[[]1]/{name}" for name in expected]


def test_account_replaces_the_accounting_group_of_a_file_without_a_project():
    request = submission("executable = /a\naccounting_group = chem\nqueue", account="bio")
    assert "accounting_group=bio" in ADAPTER.submit_command(request).argv


@pytest.mark.parametrize(
    "request_",
    [
        submission("executable = a\nqueue x in (a b)", array="1-2"),
        submission("executable = a\nqueue\nqueue", array="1-2"),
        submission("#!/bin/sh\n", array="1-9000,9002"),
        submission("#!/bin/sh\n", array="9999999999"),
        submission("#!/bin/sh\n", account='a"\nexecutable = b'),
        submission("#!/bin/sh\n", duration_category="$(x)"),
        submission("#!/bin/sh\n", script="$ENV(HOME).sh"),
        submission("#!/bin/sh\n", script="a\nqueue 9"),
        submission("#!/bin/sh\n", arguments=("-dry-run", "-")),
    ],
)
def test_what_cannot_be_said_is_refused(request_):
    with pytest.raises(Refused):
        ADAPTER.submit_command(request_)


RANGES = st.builds(
    lambda first, length, step: f"{first}-{first + length}:{step}",
    *(st.integers(0, 99), st.integers(0, 30), st.integers(1, 5)),
)


@SEEDED
@given(
    st.lists(RANGES, min_size=1, max_size=3).map(",".join),
    st.sampled_from(["", "%3"]),
    *(st.integers(1, 10**7),) * 3,
)
def test_starter_is_read_back(indices, limit, mebibytes, kibibytes, seconds):
    amounts = {"memory_bytes": mebibytes * 1024**2, "disk_bytes": kibibytes * 1024}
    amounts["time_limit_seconds"] = seconds
    starter = HTCondorAdapter.starter("true", JobOptions(array=indices + limit, **amounts))
    asked = read(starter.files["job.sub"]).asked

    def meaning(text):
        spec = parse_array(text)
        return {index for each in spec.ranges for index in each}, spec.limit

    assert meaning(asked.array) == meaning(indices + limit)
    assert {name: getattr(asked, name) for name in amounts} == amounts


PIECES = st.sampled_from(
    [
        *("\n", "\\\n", " = ", " @=", "$(", ")", "(", "#", "9" * 30, " in ", "output", "queue "),
        *("\nqueue\n", "\noutput = $(a)", "\na = $(b)$(b)\nb = $(a)$(a)\n", "\nrequest_memory = "),
    ]
)


@SEEDED
@given(st.lists(PIECES | st.text(max_size=3), max_size=30).map("".join))
def test_any_text_can_be_read(text):
    text = f"executable = a\n{text}"
    reading = read(text)
    lines = {each.line for each in (*reading.directives, *reading.warnings)}
    assert 1 in lines
    assert max(lines) <= text.count("\n") + 1
    logs = ADAPTER.log_patterns(submission(text), "12", "ada")
    assert all(log.pattern.startswith("/") for log in logs)
