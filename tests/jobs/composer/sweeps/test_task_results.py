"""Any array has a table of tasks, in which last lines that are JSON become columns and a plot."""

import csv
import json
import math
from pathlib import Path

import pytest

from jobs.composer.arrays.attempts import Attempt, Outcome
from jobs.composer.arrays.job_tasks import Task
from jobs.composer.sweeps import json_results, task_listing, task_plot
from jobs.composer.sweeps.task_columns import TaskTable
from jobs.composer.sweeps.task_outputs import TaskOutput
from jobs.composer.sweeps.task_plot import PlotChoice
from jobs.composer.sweeps.task_table import Sweep
from jobs.composer.views.runs import array_tasks
from scheduler.model.errors import Refused
from tests.support.portals.in_process import page_of

OWN_ARRAY = r"""#SBATCH --array=0,2,11,12
#SBATCH -o %j_%3a.log
#SBATCH -e %j_%3a.err
echo '==> ./other <=='
case $SLURM_ARRAY_TASK_ID in
    0) echo '{"loss": 0.123456789, "fit": {"note": "=1+1", "<b>": -1e-07}}' ;;
    2) echo '{"loss": NaN}' ;;
    11) printf '{"loss": -2}' ;;
    12) echo '{"loss": -9}'; echo 'it broke' >&2; exit 3 ;;
esac"""


def table_of(*rows):
    """Each row has a task's values and its result, and may end with its state."""
    tasks = [
        Task(number, values, attempts=[Attempt(Outcome(*state or ["completed"]), None)])
        for number, (values, _, *state) in enumerate(rows, start=1)
    ]
    written = {number: TaskOutput(result=row[1]) for number, row in enumerate(rows, start=1)}
    return TaskTable(Sweep(tasks, {}), written, {})


def tasks(jobdeck, job, query=""):
    return jobdeck.call("GET", f"jobs/{job.pk}/tasks?{query}")["items"]


@pytest.mark.parametrize(
    ("line", "result"),
    [
        (
            '{"a": {"b": 1, "c": [1, "é"]}, "d": null, "e": true, "f": {}, "g": -Infinity}',
            {"a.b": 1, "a.c": '[1, "é"]', "d": None, "e": True, "f": "{}", "g": -math.inf},
        ),
        ('{"a": {"b": {"c": {"d": {"e": 1}}}}}', {"a.b.c.d": '{"e": 1}'}),
        (r'{"\ud800": "\u0000"}', {"\ufffd": "\ufffd"}),
        ("{'loss': 1}", {}),
        ('{"loss": 1} done', {}),
        ("[1, 2]", {}),
        ('{"a":' + "[" * 1990 + "]" * 1990 + "x}", {}),
        (json.dumps({"a": "x" * 4000}), {}),
    ],
    ids=range(8),
)
def test_last_line_is_read_only_if_it_is_a_json_object(line, result):
    assert json_results.read(line) == result


def test_numbers_sort_before_texts_and_what_is_missing_is_always_last():
    cells = ["b", math.nan, 10**400, None, "10", 9.5, True, -math.inf]
    table = table_of(*(({}, {"x": cell}) for cell in cells))

    def order(sort):
        return [task.number for task in table.in_order(table.sweep.tasks, sort)]

    assert order("x") == [8, 6, 5, 3, 1, 7, 2, 4]
    assert order("-x") == [3, 5, 6, 8, 7, 1, 2, 4]


def test_result_keeps_a_column_of_its_own_unless_it_repeats_a_value():
    table = table_of(
        ({"lr": "0.10", "n": "1"}, {"lr": 0.1, "n": 1, "state": "a", "-x": 1}),
        ({"lr": "2", "n": "2"}, {"lr": 2, "n": 7} | {f"k{at}": at for at in range(40)}),
    )
    keys = [each.key for each in table.result_columns]
    assert keys[:4] == ["result.n", "result.state", "result.-x", "k0"]
    assert (len(keys), table.results_left_out) == (40, 3)


def test_plot_has_a_series_for_the_other_value_and_only_results_that_fit():
    table = table_of(
        ({"lr": "0.1", "net": "small"}, {"loss": 3}),
        ({"lr": "0.001", "net": "small"}, {"loss": 0}),
        ({"lr": "0.01", "net": "small"}, {"loss": math.nan}),
        ({"lr": "0.1", "net": "big"}, {"loss": 2}),
        ({"lr": "0.01", "net": "big"}, {"loss": 9}, "failed"),
    )

    def drawn(**choice):
        plot = task_plot.make(table, PlotChoice(**choice))
        points = {each.name: [(p.x, p.y) for p in each.points] for each in plot.series}
        return plot.x_scale, points, plot.left_out

    assert drawn() == ("log", {"big": [(0.1, 2)], "small": [(0.001, 0), (0.1, 3)]}, 2)
    assert drawn(y_scale="log", x_scale="linear", series="-") == (
        "linear",
        {"loss": [(0.1, 3), (0.1, 2)]},
        3,
    )
    assert drawn(x="net")[:2] == (
        "category",
        {"0.001": [("small", 0)], "0.1": [("big", 2), ("small", 3)]},
    )
    with pytest.raises(Refused, match="The columns that can are: loss"):
        drawn(y="net")


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ("1 2 4 8 16", "log"),
        ("1 3 10 30 100", "log"),
        ("1 2 3 4 5 6 7 8 9 10 11 12", "linear"),
        ("0 1 10 100", "linear"),
    ],
)
def test_x_axis_starts_as_the_values_were_spaced(values, scale):
    table = table_of(*(({"x": each}, {"y": 1}) for each in values.split()))
    assert task_plot.make(table, PlotChoice()).x_scale == scale


def test_array_without_a_form_has_the_table_on_its_page_in_csv_and_in_the_api(jobdeck, monkeypatch):
    job = jobdeck.run(jobdeck.new_job(OWN_ARRAY))
    assert page_of(job, "tasks/") in jobdeck.browser.get(page_of(job)).text

    listed = tasks(jobdeck, job, "sort=loss")
    assert [(each["number"], each["result"]["loss"]) for each in listed] == [
        (12, -9),
        (11, -2),
        (0, 0.123456789),
        (2, "NaN"),
    ]
    assert (listed[0]["state"], listed[0]["last_line"]) == ("failed", "it broke")
    assert [each["number"] for each in tasks(jobdeck, job, "sort=-task&state=completed")] == [
        11,
        2,
        0,
    ]
    refusal = jobdeck.request("GET", f"jobs/{job.pk}/tasks?sort=los")
    assert "They have task, state, exit_code, last_line, loss" in refusal.json()["detail"]

    plot = jobdeck.call("GET", f"jobs/{job.pk}/plot")
    assert (plot["x"], plot["y"], plot["by"], plot["left_out"]) == ("task", "loss", None, 2)
    assert plot["series"][0]["points"][1] == {"task": 11, "x": 11, "y": -2}

    text = jobdeck.browser.get(page_of(job, "tasks.csv", sort="-loss")).getvalue()
    headings, first, *_ = csv.reader(text.decode("utf-8-sig").splitlines())
    assert headings == ["task", "state", "exit_code", "last_line", "loss", "fit.note", "fit.<b>"]
    assert (first[4], first[5], float(first[6])) == ("0.123456789", "'=1+1", -1e-07)

    monkeypatch.setattr(array_tasks, "PAGE_SIZE", 1)
    page = jobdeck.browser.get(page_of(job, "tasks/", sort="loss", x="gone")).text
    assert ('id="task-12"' in page, 'id="task-0"' in page, "fit.<b>" in page) == (
        True,
        False,
        False,
    )
    assert "The lowest is -2, in task 11." in page

    monkeypatch.setattr(task_listing, "MAX_TASKS_READ", 3)
    page = jobdeck.read(page_of(job, "tasks/", sort="loss"))
    assert ("0.123457" in page, "are sorted and plotted for at most" in page) == (True, True)
    assert jobdeck.request("GET", f"jobs/{job.pk}/tasks?sort=loss").status_code == 413


def test_rerun_replaces_only_its_own_tasks_results(jobdeck):
    script = '[ $SLURM_ARRAY_TASK_ID = 1 -o -e fixed ] && echo "{\\"job\\": $SLURM_ARRAY_JOB_ID}"'
    job = jobdeck.run(jobdeck.new_job(f"#SBATCH --array=1-2 -o %a.log\n{script}"))
    Path(job.directory, "fixed").touch()

    jobdeck.call("POST", f"jobs/{job.pk}/submit?only_failed=true")
    job = jobdeck.wait_for_state(job, "completed")

    ids = [int(run.scheduler_id) for run in job.runs.all()]
    assert [each["result"] for each in tasks(jobdeck, job)] == [{"job": each} for each in ids]


def test_result_follows_the_last_line_of_a_running_task(jobdeck):
    script = """echo '{"step": 1}'; until [ -e go ]; do sleep 0.1; done; echo '{"step": 2}'"""
    job = jobdeck.submit(jobdeck.new_job(f"#SBATCH --array=7\n{script}"))

    def shows(result):
        return [(each["number"], each["result"]) for each in tasks(jobdeck, job)] == [(7, result)]

    jobdeck.poll_until(lambda: shows({"step": 1}))
    Path(job.directory, "go").touch()
    jobdeck.poll_until(lambda: shows({"step": 2}))


def test_job_id_in_a_logs_name_is_not_taken_for_a_tasks_number(jobdeck):
    job = jobdeck.run(jobdeck.new_job("#SBATCH --array=1-2 -o %j.log\necho $SLURM_ARRAY_TASK_ID"))

    assert [each["last_line"] for each in tasks(jobdeck, job)] == ["", ""]
    assert "lack the tasks' numbers" in jobdeck.read(page_of(job, "tasks/"))
