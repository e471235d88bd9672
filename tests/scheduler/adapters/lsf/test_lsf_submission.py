"""Scripts, and what is said to bsub."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.adapters.base import Installation
from scheduler.adapters.lsf import LsfAdapter
from scheduler.model.commands import Reply
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.requests import JobOptions, Stream, Submission

GIB = 1024**3
ADAPTER = LsfAdapter(None, Installation())
SCRIPT = """\
#!/bin/bash
#BSUB -J "old[1-10:3]%2" -q short  # a comment
#BSUB -n 16 -W 90
#BSUB -R "select[avx2 && tmp>10] rusage[mem=2GB:duration=5:licence=1] span[ptile=8]"
module load gcc
#BSUB -gpu "num=2:mode=shared" \\
  -oo logs/%J.%I.txt
##BSUB -x
"""


def submission(text="true\n", name="run", **options):
    return Submission(
        name=name,
        directory="/w[1]",
        script="job.sh",
        script_text=text,
        options=JobOptions(**options),
    )


def sent(text="true\n", **options):
    words = ADAPTER.submit_command(submission(text, **options)).argv[5:]
    assert len(set(words[::2])) == len(words) / 2
    return dict(zip(words[::2], words[1::2], strict=True))


def test_script_goes_to_standard_input(tmp_path):
    (tmp_path / "bsub").write_text("#!/bin/bash\ncat\n")
    (tmp_path / "bsub").chmod(0o755)
    (tmp_path / "-rf $x é.sh").write_text(SCRIPT)
    command = LsfAdapter(None, Installation(str(tmp_path))).submit_command(
        Submission(name="a", directory=str(tmp_path), script="-rf $x é.sh", script_text=SCRIPT)
    )
    assert subprocess.check_output(command.argv, cwd=command.directory, text=True) == SCRIPT
    assert (command.env, command.fresh_login) == ({}, True)


def test_every_option():
    names = {"account": "chem", "queue": "long", "qos": "gold", "features": "avx2, ib"}
    amounts = {"time_limit_seconds": 5401, "nodes": 2, "cores": 4, "memory_bytes": GIB, "gpus": 1}
    assert sent(name="Müller's [1-9]", array="1,5-9:2%3", **names, **amounts) == {
        "-J": "Mullers_1-9[1,5-9:2]%3",
        "-P": "chem",
        "-q": "long",
        "-sla": "gold",
        "-W": "1:31",
        "-n": "8",
        "-M": "2048MB",
        "-gpu": "num=1",
        "-R": "select[avx2 && ib] rusage[mem=1024MB/host] span[ptile=4]",
        "-o": "output-%J_%I.log",
        "-env": "all, ~LSB_NTRIES",
    }


def test_naming_the_job_keeps_the_scripts_array():
    assert sent(SCRIPT) == {"-J": "run[1-10:3]%2", "-env": "all, ~LSB_NTRIES"}


def test_options_replace_only_their_part_of_a_directive():
    flags = sent(SCRIPT, memory_bytes=GIB, features="ib", gpus=4, nodes=3)
    reserved = "rusage[licence=1, mem=1024MB/host]"
    assert flags["-R"] == f"select[(tmp>10) && (ib)] {reserved} span[ptile=8]"
    assert (flags["-n"], flags["-gpu"]) == ("24", "num=4:mode=shared")


def test_memory_is_not_reserved_for_another_resources_duration():
    flags = sent('#BSUB -R "rusage[licence=1:duration=2]"', memory_bytes=GIB)
    assert flags["-R"] == "rusage[licence=1:duration=2, mem=1024MB/host]"


def test_script_that_asks_for_whole_nodes_is_given_no_slots():
    flags = sent("#BSUB -nnodes 2", nodes=4)
    assert (flags["-nnodes"], flags.keys() & {"-n", "-R"}) == ("4", set())


@pytest.mark.parametrize(
    ("text", "priority", "value"),
    [("", -10, "40"), ("", -500, "1"), ("", 0, None), ("#BSUB -sp 80", 0, "50")],
)
def test_priority(text, priority, value):
    assert sent(text, priority=priority).get("-sp") == value


def test_scripts_priority_is_counted_from_the_normal_one():
    reading = LsfAdapter.read_script("#BSUB -sp 30")
    assert (reading.asked.priority, reading.directives[0].option) == (-20, "priority")


@pytest.mark.parametrize(
    ("text", "arguments", "value"),
    [
        ("", ("-env", "all"), "all, ~LSB_NTRIES"),
        ('#BSUB -env "all, ~A, B=1"', (), "all, ~LSB_NTRIES, ~A, B=1"),
        ("", ("-env", "none"), "none"),
        ('#BSUB -env "allocation, B=1"', (), None),
        ("#BSUB -L /bin/bash", (), None),
    ],
)
def test_job_gets_the_variables_that_it_asks_for_without_the_limit_on_tries(text, arguments, value):
    assert sent(text, arguments=arguments).get("-env") == value


def test_further_arguments_are_merged():
    flags = sent(cores=2, arguments=("-R", "order[ut]", "-w", "done(1)", "-J", "x[1-2]"))
    assert flags["-R"] == "order[ut] span[hosts=1]"
    assert (flags["-w"], flags["-J"]) == ("done(1)", "run[1-2]")


@pytest.mark.parametrize(
    ("text", "options", "advice"),
    [
        ("", {"array": "0-3"}, "from 1"),
        ("", {"features": "a] span[b"}, "not the name"),
        ("", {"arguments": ("-x", "hostname")}, "in place of the script"),
        ("", {"arguments": ("-hl", "hostname")}, "in place of the script"),
        ("#BSUB -K", {}, "waits"),
        ("#BSUB -gpu -", {"gpus": 0}, "Remove"),
        ('#BSUB -R "1*{mem>1} + 4*{mem>2}"', {"cores": 2}, "braces"),
    ],
)
def test_what_cannot_be_said_is_refused(text, options, advice):
    with pytest.raises(Refused, match=advice):
        sent(text, **options)


def test_replies():
    accepted = b"Project <7> has 12 hours left\nJob <45> is submitted to default queue <a>.\n"
    assert ADAPTER.read_submit_reply(Reply(0, accepted)) == "45"
    with pytest.raises(Refused, match="No such queue"):
        ADAPTER.read_submit_reply(Reply(255, b"", b"x: No such queue. Job not submitted.\n"))
    with pytest.raises(Unreachable):
        ADAPTER.read_submit_reply(Reply(255, b"", b"Communication time out. Job not submitted.\n"))


@pytest.mark.parametrize(
    ("text", "patterns"),
    [
        ("", {Stream.OUTPUT: "/w[[]1]/output-45.log"}),
        (SCRIPT, {Stream.OUTPUT: "/w[[]1]/logs/45.[0-9]*.txt"}),
        ("#BSUB -cwd /s/%U -o o/ -e e%I", {"output": "/s/ada/o/45.out", "errors": "/s/ada/e0"}),
        ("#BSUB -o /dev/null", {}),
    ],
)
def test_log_patterns(text, patterns):
    found = ADAPTER.log_patterns(submission(text), "45", "ada")
    assert {each.stream: each.pattern for each in found} == patterns


def test_reading_a_script():
    reading = LsfAdapter.read_script(SCRIPT)
    assert reading.warnings == ()
    assert reading.asked == JobOptions(
        queue="short",
        time_limit_seconds=5400,
        nodes=2,
        cores=8,
        memory_bytes=2 * GIB,
        gpus=2,
        array="1-10:3%2",
        features="avx2",
    )
    assert [(each.line, each.option) for each in reading.directives] == [
        *((2, "array"), (2, "queue"), (3, "cores"), (3, "time_limit_seconds")),
        *((4, "features"), (4, "memory_bytes"), (4, "nodes"), (6, "gpus"), (6, None)),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#BSUB -W 01:00:00", "minutes"),
        ("#BSUB –q short", "long dash"),
        ("#BSUB -J “a b”", "curly"),
        ('#BSUB -J "a b', "never closed"),
        ("#BSUB -J a b", "no option"),
        ("#BSUB -J a[0-9]", "from 1"),
        ("#BSUB -o $HOME/out", "not expanded"),
        ("#BSUB q short", "ignored"),
        ("# BSUB -x", "##"),
        ("cat <<END\n#BSUB -x\nEND", "here-document"),
    ],
)
def test_warnings(text, words):
    (warning,) = LsfAdapter.read_script(text).warnings
    assert words in warning.message


def test_other_comments_are_no_directives():
    reading = LsfAdapter.read_script("#SBATCH -n 2\n#PBS -q a\n# BSUB lines go here\n")
    assert (reading.directives, reading.warnings) == ((), ())


def test_cores_are_those_of_the_first_host():
    script = f'LSB_MCPU_HOSTS="a 4 b 2"; echo "{LsfAdapter.dialect.cores}"'
    assert subprocess.check_output(["bash", "-c", script], text=True) == "4\n"


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["-n", "-R", "-J", "-W", "-M", "-gpu", ""]),
            st.sampled_from(["", "0", "span[ptile=0]", "rusage[mem=.]", "a[", "num="]),
            st.text(max_size=8),
        )
    )
)
def test_any_directive_can_be_read(lines):
    text = "\n".join(f"#BSUB {flag} {value}{noise}" for flag, value, noise in lines)
    reading = LsfAdapter.read_script(text)
    assert all(1 <= each.line <= text.count("\n") + 1 for each in reading.directives)
