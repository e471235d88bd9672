"""What is typed into a form reaches the script as it was meant, or the form asks."""

import json
import os
import subprocess
from importlib import import_module
from pathlib import Path

import pytest
from django.apps import apps
from hypothesis import example, given, settings
from hypothesis import strategies as st

from jobs.composer.models import JobForm
from jobs.composer.parameters import script_block
from jobs.composer.parameters.declarations import Kind, Parameter
from jobs.composer.parameters.form_values import FormValues
from scheduler.adapters import ADAPTERS
from tests.support.portals.in_process import page_of

NUMBER = Parameter(name="x", kind=Kind.NUMBER, label="X")
ORDINARY = [
    "y ~ x",
    "a / b",
    "/data/in",
    "../x",
    "~/x",
    "--out=/tmp",
    "a\tb",
    "\t",
    " padded ",
    "\x1b[1m\x01\x7f",
    "$(touch made) `touch made`; touch made > made *",
    "'; touch made; '",
    'it\'s "so" \\',
    "a ;; *) touch made",
    "<<esac",
    "#SBATCH --mem=1T",
    "#PBS -l nodes=9",
    "#$ -q long",
    "#BSUB -n 9",
    "#MSUB -l nodes=9",
    "# @ queue",
    "queue 9",
    script_block.BEGIN,
    script_block.END,
]
ENDS = "\0\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"  # of a string, or to some program of a line
PIECES = st.text(st.characters(codec="utf-8", exclude_characters=ENDS), min_size=1, max_size=20)
LINES = st.lists(st.sampled_from(ORDINARY) | PIECES, min_size=1, max_size=4).map("".join)
SHOW = """import json, os, sys
json.dump([sys.argv[1:], os.environ["arguments"]], open("seen", "w"))
"""


@pytest.mark.parametrize(
    ("typed", "one", "several"),
    [
        ("1,234,567", "1234567", "1, 234, 567"),
        ("100,200,300", "100200300", "100, 200, 300"),
        ("12,345.6", "12345.6", "12, 345.6"),
        ("-1,234,567.5", "-1234567.5", "-1, 234, 567.5"),
        ("1 234 567", "1234567", "1, 234, 567"),
        ("1\N{NARROW NO-BREAK SPACE}234", "1234", "1, 234"),
        ("1.234.567", "1234567", "1, 234, 567"),
        ("1.234,5", "1234.5", "1.234, 5"),
        ("1'234'567", "1234567", "1, 234, 567"),
        ("5, 1,234,567", "1234567", "1, 234, 567"),
        ("1..1,234,567", "1234567", "1, 234, 567"),
        ("1,234", "1234 or 1.234", "1, 234"),
        ("1,5", "1.5", "1, 5"),
    ],
)
def test_number_with_marks_is_asked_about(typed, one, several):
    with pytest.raises(ValueError, match="could be one number") as asked:
        NUMBER.values(typed)
    assert f"For one number, write {one}. For a list, write {several}." in str(asked.value)


@pytest.mark.parametrize(
    "typed",
    [
        "1,2,3",
        "10,20,30",
        "100, 200, 300",
        "100;200;300",
        "100\n200\n300",
        "100\t200\t300",
        "0,100,200",
        "5,10,100,200",
        "100,200,1000",
        "1000 2000",
        "1.234",
        "0.5 100",
        "1.234,5.678",
    ],
)
def test_list_that_cannot_be_one_number_is_taken(typed):
    assert NUMBER.values(typed) == typed.replace(",", " ").replace(";", " ").split()


@pytest.fixture
def template(jobdeck):
    directory = jobdeck.home / "jobdeck/templates/old"
    directory.mkdir(parents=True)
    (directory / "job.sh").write_text("#!/bin/bash\n")
    (directory / "manifest.yml").write_text(
        "parameters:\n  x: {type: number, default: '100,200,300'}\n  word: {default: a}"
    )
    return "local:old"


def test_form_asks_and_makes_no_job(jobdeck, template):
    refusal = jobdeck.request("POST", "jobs", {"template": template, "values": {"x": "1,234,567"}})

    assert "For one number, write 1234567." in refusal.json()["detail"]
    assert jobdeck.new_job(template=template, values={"x": [100, 200]}).options.array == "1-2"


@pytest.mark.parametrize("typed", ["100,200,300", "100 200  300", "100\N{NO-BREAK SPACE}200\n300"])
def test_job_and_template_stored_with_such_a_list_keep_their_tasks(jobdeck, template, typed):
    job = jobdeck.new_job(template=template)
    declared = [["x", {"type": "number", "default": typed}], ["word", {"type": "text"}]]
    JobForm.objects.update(declared=declared, typed={"x": typed, "word": " a \r\n\t"})
    (migration,) = Path(apps.get_app_config("composer").path).glob("migrations/*_typed_values.py")

    import_module(f"jobs.composer.migrations.{migration.stem}").keep_meanings(apps, None)

    tasks = jobdeck.call("GET", f"jobs/{job.pk}/tasks")["items"]
    assert [task["values"] for task in tasks] == [{"x": "100"}, {"x": "200"}, {"x": "300"}]
    form = JobForm.objects.get()
    answers = FormValues(form.parameters, form.typed, why_no_sweep="")
    assert answers.values == {"x": ["100", "200", "300"], "word": ["a"]}
    assert "could be one number" not in jobdeck.read(page_of(job, "values/"))


@pytest.fixture(scope="module")
def empty_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("job")


def with_examples(test):
    for text in ORDINARY:
        test = example(text=text)(test)
    return test


@settings(max_examples=100, deadline=None, derandomize=True)
@given(text=LINES)
@with_examples
def test_any_line_of_text_arrives_unchanged_and_runs_nothing(empty_directory, text):
    declared = [Parameter(name=name, kind=Kind.TEXT, label=name) for name in ("fixed", "swept")]
    answers = FormValues(declared, {"fixed": text, "swept": f"first\r\n{text}."}, why_no_sweep="")
    assert not answers.problem
    bare = "#!/bin/bash\n#SBATCH -t 1\nprintenv -0 fixed swept >&2\n"
    lines = script_block.build_block(answers.values, "$1")
    script = script_block.insert_block(bare, "job.sh", lines)

    ran = subprocess.run(
        ["bash", "-s", "2"], input=script.encode(), cwd=empty_directory, capture_output=True
    )

    assert ran.stderr.decode() == f"{text}\0{text}.\0"
    assert not os.listdir(empty_directory)
    assert script_block.insert_block(script, "job.sh", lines) == script
    assert script_block.constants_in(script)["fixed"] == text
    assert script_block.tasks_in(script)[2] == {"swept": f"{text}."}
    for adapter in ADAPTERS.values():
        assert adapter.read_script(script).directives == adapter.read_script(bare).directives


def test_your_python_gives_the_script_its_text_and_runs_none_of_it(jobdeck):
    text = " ".join(ORDINARY)
    job = jobdeck.new_job(template="your-python", values={"script": "show.py", "arguments": text})
    jobdeck.call("PUT", f"jobs/{job.pk}/files/show.py", SHOW.encode())

    assert jobdeck.run(job).state == "completed"

    assert json.loads(Path(job.directory, "results/seen").read_text()) == [text.split(), text]
    assert not list(Path(job.directory).rglob("made"))


def test_text_is_not_taken_for_a_fault_of_the_script(jobdeck, template):
    words = [*ORDINARY, "python missing.py < /no/such/input"]
    for value in (words, " ".join(words)):
        job = jobdeck.new_job(template=template, values={"x": 1, "word": value})
        assert jobdeck.call("GET", f"jobs/{job.pk}/checks")["items"] == []
