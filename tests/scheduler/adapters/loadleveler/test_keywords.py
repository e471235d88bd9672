"""Reading `# @` keywords, and amending them."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.adapters.loadleveler import LoadLevelerAdapter
from scheduler.adapters.loadleveler.command_file.syntax import read_statements, steps_of
from scheduler.adapters.loadleveler.submission import CommandFile
from scheduler.model.errors import Refused
from scheduler.model.requests import JobOptions, Stream, Submission

read_script = LoadLevelerAdapter.read_script


def script(*statements):
    return "#!/bin/bash\n" + "".join(f"# @ {each}\n" for each in statements) + "true\n"


def submission(text, name="Müller's run 2", file="job.sh", **options):
    return Submission(
        name=name,
        directory="/jobs/[1]",
        script=file,
        script_text=text,
        options=JobOptions(**options),
    )


def sent(text, **options):
    """Each step's settings, as llsubmit will take them."""
    lines = CommandFile(submission(text, **options)).keywords().split("\n")
    steps = steps_of(list(read_statements(lines)))
    return [{key: value for key, value in step.settings.items() if value} for step in steps]


def test_keywords_with_any_blanks_any_case_and_continued_lines():
    reading = read_script(
        "#!/bin/ksh\n#@CLASS=short\n#  \t@  Account_No = tides\necho between\n"
        "# @ resources = consumablecpus(2) \\\n#   ConsumableMemory(1 gb) \\\n licence(1)\n"
        "# @ wall_clock_limit = 1:30:00,1:25:00\n# @ node = 2,4\n# @ total_tasks = 7\n"
        '# @ user_priority = 0\n# @ requirements = (Feature == "a") && (Feature == "b")\n'
        "# @ QUEUE\n"
    )
    assert reading.warnings == ()
    assert reading.asked == JobOptions(
        queue="short",
        account="tides",
        cores=2,
        memory_bytes=4 << 30,
        time_limit_seconds=5400,
        nodes=2,
        priority=-50,
        features="a,b",
    )
    assert [(each.line, each.option) for each in reading.directives[:5]] == [
        (2, "queue"),
        (3, "account"),
        (5, "cores"),
        (5, "memory_bytes"),
        (5, None),
    ]


@pytest.mark.parametrize(("limit", "seconds"), [("90", 90), ("1:30", 90), ("unlimited", None)])
def test_time_limit_counts_from_the_seconds(limit, seconds):
    reading = read_script(script(f"wall_clock_limit = {limit}"))
    assert (reading.asked.time_limit_seconds, reading.warnings) == (seconds, ())


def test_comments_and_other_dialects_are_no_keywords():
    reading = read_script(
        "#SBATCH -t 5\n# @author Ada\n## @ class = a\n# @ queue is long\n# a@b=c\n"
    )
    assert (reading.directives, reading.warnings) == ((), ())


def test_last_value_in_each_step_counts():
    reading = read_script(
        script("class = a", "class = b", "queue", "class = c", "queue", "node = 2")
    )
    assert [each.value for each in reading.directives] == ["b", "c"]
    assert reading.asked == JobOptions(queue="b")


def test_file_that_only_describes_a_job_names_its_program():
    assert read_script("# @ executable = solve\n# @ queue\n").program == "solve"


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        (script("queue", "class = a"), 3, "below the last # @ queue, on line 2"),
        (script("class short"), 2, "class = VALUE"),
        (script("queue = short"), 2, "class = NAME"),
        (script("comment = “a”"), 2, "curly quote"),
        (script("wall_clock_limit = 2h"), 2, "not a time limit"),
        (script("resources = ConsumableMemory(2G)"), 2, "not a memory size"),
        (script("comment = a \\", "queue"), 2, "makes line 3 part"),
        ("cat <<END\n# @ class = a\nEND\n", 2, "here-document"),
    ],
)
def test_warnings(text, line, advice):
    (warning,) = read_script(text).warnings
    assert warning.line == line
    assert advice in warning.message


def test_plain_script_becomes_one_step_with_logs():
    assert CommandFile(submission("true\n", cores=4)).keywords().splitlines() == [
        "# @ job_name = Mullers_run_2",
        "# @ output = output-$(jobid).$(stepid).log",
        "# @ error = errors-$(jobid).$(stepid).log",
        "# @ environment = COPY_ALL; OMP_NUM_THREADS=4",
        "# @ resources = ConsumableCpus(4)",
        "# @ queue",
    ]


def test_options_apply_to_every_step_and_the_rest_is_inherited():
    text = script(
        *("job_name = mine", "step_name = a", "CLASS = x", "output = o", "queue"),
        *("dependency = (a == 0)", "class = y", "wall_clock_limit = 5", "queue", "queue"),
    )
    steps = sent(text, queue="z", account="tides", time_limit_seconds=360_000, priority=-70)
    for step in steps:
        assert (step["class"], step["account_no"], step["user_priority"]) == ("z", "tides", "0")
        assert (step["wall_clock_limit"], step["output"]) == ("100:00:00", "o")
        assert step["job_name"] == "Mullers_run_2"
        assert "environment" not in step
    assert [step.get("step_name") for step in steps] == ["a", None, None]
    assert [step.get("dependency") for step in steps] == [None, "(a == 0)", None]


def test_memory_replaces_only_memory():
    text = script(
        *("resources = ConsumableCpus(2) licence(1)", "queue"),
        *("resources = ConsumableMemory(1 gb)", "queue"),
    )
    steps = sent(text, memory_bytes=3 << 30)
    assert [step.get("resources") for step in steps] == ["ConsumableCpus(2) licence(1)", None]
    assert {step["node_resources"] for step in steps} == {"ConsumableMemory(3 gb)"}


def test_cores_reach_the_body_of_a_starter():
    text = LoadLevelerAdapter.starter("true", JobOptions(cores=2)).files["job.sh"]
    (step,) = sent(text, cores=8)
    assert step["resources"] == "ConsumableCpus(8)"
    assert step["environment"] == "COPY_ALL; OMP_NUM_THREADS=8"


@pytest.mark.parametrize(
    ("statements", "nodes", "expected"),
    [
        ((), 1, (None, None)),
        ((), 3, ("parallel", "3")),
        (("job_type = MPICH", "blocking = 4"), 1, ("MPICH", "1")),
    ],
)
def test_nodes(statements, nodes, expected):
    (step,) = sent(script(*statements), nodes=nodes)
    assert (step.get("job_type"), step.get("node"), step.get("blocking")) == (*expected, None)


@pytest.mark.parametrize("statement", ["job_type = bluegene", "task_geometry = {(0,1)(2)}"])
def test_nodes_that_are_set_another_way_are_refused(statement):
    with pytest.raises(Refused, match="Leave Nodes empty"):
        sent(script(statement), nodes=2)


@pytest.mark.parametrize(
    ("written", "kept"), [('(Feature == "old")', ""), ("Memory > 9", "(Memory > 9) && ")]
)
def test_features_keep_other_requirements(written, kept):
    (step,) = sent(script(f"requirements = {written}"), features="a, b")
    assert step["requirements"] == f'{kept}(Feature == "a") && (Feature == "b")'


@pytest.mark.parametrize("option", ["account", "queue", "features"])
@pytest.mark.parametrize("value", ["a\n# @ class = b", "a\\", "$(home)", 'a") || ("'])
def test_value_that_could_be_more_than_a_name_is_refused(option, value):
    with pytest.raises(Refused, match="cannot take"):
        sent("true\n", **{option: value})


texts = st.lists(st.sampled_from(["\n", "# @ queue", "\\", "a", " "]) | st.text(max_size=2))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(["name", "file", "account", "queue", "features"]), texts.map("".join))
def test_no_value_adds_or_hides_a_keyword(where, value):
    text = script("output = log-$(executable)", "account_no = a", "class = b", "requirements = c")
    with suppress(Refused):
        assert [set(step) for step in sent(text, **{where: value})] == [set(sent(text)[0])]


def test_variables_for_the_executable_do_not_name_the_copy():
    text = script("output = $(base_executable).out", "queue", "executable = bin/solve", "queue")
    assert [step["output"] for step in sent(text)] == ["job.sh.out", "solve.out"]


def test_executable_with_a_variable_is_left_to_loadleveler():
    text = script("output = $(executable).out", "queue", "executable = part$(stepid)", "queue")
    assert [(step.get("executable"), step["output"]) for step in sent(text)] == [
        (None, "job.sh.out"),
        ("part$(stepid)", "$(executable).out"),
    ]


def test_log_patterns(adapter):
    text = script(
        "queue",
        *("output = $(job_name).$(Host).$(step_name)", "step_name = b", "error = /dev/null"),
        *("initialdir = sub", "queue"),
        *("output = /logs/$(user)-$(cluster)?", "error = /logs/$(user)-$(jobid)?", "queue"),
    )
    patterns = adapter.log_patterns(submission(text), "head.7", "ada")
    assert [(each.stream, each.pattern) for each in patterns] == [
        (Stream.OUTPUT, "/jobs/[[]1]/output-7.0.log"),
        (Stream.ERRORS, "/jobs/[[]1]/errors-7.0.log"),
        (Stream.OUTPUT, "/jobs/[[]1]/sub/Mullers_run_2.*.b"),
        (Stream.OUTPUT, "/logs/ada-7[?]"),
    ]
