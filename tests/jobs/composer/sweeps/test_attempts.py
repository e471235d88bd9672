"""A sweep shows each task with its latest attempt, whichever run that attempt was in."""

import csv
import io
import os
import time
import zipfile
from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from jobs.active.history import retention
from jobs.active.models import QueueEntry
from jobs.composer.models import Job
from jobs.composer.runs import reruns
from portal.workers import tasks
from tests.jobs.composer.output.test_job_logs import shown
from tests.support.portals.in_process import page_of, words

MANIFEST = "parameters:\n  size: {type: integer, default: 1}\n  method: {default: fast}\n"
SCRIPT = """#!/bin/bash
while [ -e "wait-$size" ]; do sleep 0.1; done
[ -e "fail-$size" ] && { echo "bad $size"; exit 3; }
[ -e only-print ] || { mkdir -p "$results"; echo "$method $size" > "$results/answer"; }
echo "$method $size"
"""
FINAL = ("completed", "failed", "cancelled", "ended")
CHANGED = "FILES-CHANGED-LATER.txt"


@pytest.fixture(autouse=True)
def template(jobdeck, settings):
    settings.SITE_TEMPLATES_DIR = jobdeck.root / "site"
    directory = settings.SITE_TEMPLATES_DIR / "sizes"
    directory.mkdir(parents=True)
    (directory / "manifest.yml").write_text(MANIFEST)
    (directory / "job.sh").write_text(SCRIPT)


def sweep(jobdeck, sizes, *marks, array=None):
    job = jobdeck.new_job(template="sizes", values={"size": sizes})
    for name in marks:
        Path(job.directory, name).touch()
    if array:
        set_options(jobdeck, job, array=array)
    return job


def set_options(jobdeck, job, **options):
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": options})


def set_values(jobdeck, job, size, method="fast"):
    form = {"filled": "yes", "value-size": size, "value-method": method}
    assert "HX-Redirect" in jobdeck.htmx.post(page_of(job, "values/", save=1), form).headers


def unmark(job, *names):
    for name in names:
        Path(job.directory, name).unlink()


def rerun(jobdeck, job, which="only_failed"):
    jobdeck.call("POST", f"jobs/{job.pk}/submit?{which}=true")
    return jobdeck.wait_for_state(job, *FINAL)


def table(jobdeck, job, *keys):
    found = jobdeck.call("GET", f"jobs/{job.pk}/tasks?limit=1000")["items"]
    return [tuple(each[key] for key in keys) if keys[1:] else each[keys[0]] for each in found]


def all_results(jobdeck, job):
    """Return the files in the “All results” download, with all logs under one name."""
    link = (
        jobdeck.htmx.get(page_of(job, "tasks/")).text.partition('" download')[0].rpartition('"')[2]
    )
    with zipfile.ZipFile(io.BytesIO(jobdeck.browser.get(link).getvalue())) as archive:
        files = {
            name: archive.read(name).decode() for name in archive.namelist() if name[-1] != "/"
        }
    return {
        name.removeprefix("results/").partition("slurm-")[0]: text for name, text in files.items()
    }


def test_new_values_neither_overwrite_nor_inherit_the_old_results(jobdeck, on_slurm):
    job = jobdeck.run(sweep(jobdeck, "1-10", "fail-30"))
    first = job.current_run.scheduler_id
    set_values(jobdeck, job, "20, 30, 40")
    job = jobdeck.run(job)

    assert table(jobdeck, job, "last_line") == ["fast 20", "bad 30", "fast 40"]
    assert "Files of task 2" not in jobdeck.htmx.get(page_of(job, "tasks/")).text
    results = all_results(jobdeck, job)
    assert sorted(results) == ["1/", "1/answer", "2/", "3/", "3/answer", "tasks.csv"]
    assert (results["1/answer"], results["2/"].splitlines()[-1]) == ("fast 20\n", "bad 30")
    kept = Path(job.directory, f"results.run1-{first}")
    assert [(kept / f"{n}/answer").read_text() for n in range(1, 11)] == [
        f"fast {n}\n" for n in range(1, 11)
    ]


def test_shared_value_that_differs_between_attempts_gets_a_column(jobdeck):
    job = jobdeck.run(sweep(jobdeck, "1-3", "fail-2"))
    unmark(job, "fail-2")
    set_values(jobdeck, job, "1-3", method="exact")
    job = rerun(jobdeck, job)

    methods = ["fast", "exact", "fast"]
    assert [each["method"] for each in table(jobdeck, job, "values")] == methods
    text = jobdeck.browser.get(page_of(job, "tasks.csv")).getvalue().decode("utf-8-sig")
    assert [row["method"] for row in csv.DictReader(io.StringIO(text))] == methods
    page = words(jobdeck.htmx.get(page_of(job, "tasks/")))
    assert (page.count("fast (earlier)"), "2 tasks were submitted with the values" in page) == (
        2,
        True,
    )


@pytest.mark.parametrize("scheduler", ["local", "slurm"])
def test_stopped_sweep_is_completed_only_once_all_its_tasks_are(jobdeck, scheduler, request):
    if scheduler == "slurm":
        request.getfixturevalue("on_slurm")
    job = sweep(jobdeck, "1-10", "fail-4", "wait-5", array="1-10%1")
    waiting, late = jobdeck.new_job("true"), jobdeck.new_job("true")
    for each in (waiting, late):
        jobdeck.call("PATCH", f"jobs/{each.pk}", {"starts_after": [{"job": job.pk}]})
    jobdeck.submit(job)
    jobdeck.submit(waiting)
    jobdeck.poll_until(lambda: table(jobdeck, job, "state")[4] == "running")
    jobdeck.call("POST", f"jobs/{job.pk}/stop")
    jobdeck.wait_for_state(job, "cancelled")

    unmark(job, "fail-4", "wait-5")
    job = rerun(jobdeck, job)
    assert table(jobdeck, job, "state") == ["completed"] * 4 + ["cancelled"] * 6
    assert (jobdeck.show(job)["state"], jobdeck.show(job)["exit_code"]) == ("cancelled", None)
    assert [each["id"] for each in jobdeck.call("GET", "jobs?state=cancelled")["items"]] == [job.pk]
    assert "4 completed, 6 cancelled" in jobdeck.submit(late).problem
    assert jobdeck.show(waiting)["state"] == "blocked"

    assert "Run the 6 unfinished tasks" in words(jobdeck.htmx.get(page_of(job, "unfinished/")))
    set_options(jobdeck, job, array="1-10")
    jobdeck.htmx.post(page_of(job, "unfinished/"))
    jobdeck.wait_for_state(job, "completed")
    assert table(jobdeck, job, "run") == [1, 1, 1, 2] + [3] * 6
    assert jobdeck.wait_for_state(waiting, "completed").runs.count() == 1


def test_rerun_that_is_refused_or_stopped_changes_no_other_task(jobdeck, on_slurm):
    job = jobdeck.run(sweep(jobdeck, "1-3", "fail-2"))
    before = table(jobdeck, job, "state", "last_line", "output")
    unmark(job, "fail-2")

    set_options(jobdeck, job, queue="nowhere")
    jobdeck.call("POST", f"jobs/{job.pk}/submit?only_failed=true")
    jobdeck.work()
    assert "partition" in jobdeck.show(job)["problem"]
    assert (jobdeck.show(job)["state"], table(jobdeck, job, "state", "last_line", "output")) == (
        "failed",
        before,
    )

    set_options(jobdeck, job, queue="", arguments=["--hold"])
    jobdeck.call("POST", f"jobs/{job.pk}/submit?only_failed=true")
    jobdeck.wait_for_state(job, "held")
    jobdeck.call("POST", f"jobs/{job.pk}/stop")
    jobdeck.wait_for_state(job, "cancelled")
    assert table(jobdeck, job, "state", "last_line")[1] == ("cancelled", "")

    set_options(jobdeck, job, arguments=[])
    assert rerun(jobdeck, job).state == "completed"
    assert table(jobdeck, job, "run") == [1, 3, 1]


def test_refused_part_of_a_sweep_leaves_the_failed_tasks_to_be_run_again(jobdeck):
    job = jobdeck.run(sweep(jobdeck, "1-4", "fail-2", array="1-2"))
    set_options(jobdeck, job, array="3-4", cores=100_000)
    jobdeck.call("POST", f"jobs/{job.pk}/submit")
    jobdeck.work()

    page = jobdeck.read(page_of(job))
    assert "was not submitted again" in page
    assert "2 of 4 done, 1 failed, 2 not submitted" in page
    assert jobdeck.show(job)["state"] == "failed"
    unmark(job, "fail-2")
    set_options(jobdeck, job, cores=None)
    rerun(jobdeck, job, "only_unfinished")
    assert table(jobdeck, job, "state") == ["completed"] * 4


def test_parts_of_a_sweep_add_up_and_an_older_runs_page_can_rerun(jobdeck):
    job = jobdeck.run(sweep(jobdeck, "1-6", "fail-2", "only-print", array="1-3"))
    first = job.current_run
    assert "3 of 6 done, 1 failed, 3 not submitted" in jobdeck.read(page_of(job))
    set_options(jobdeck, job, array="4-6")
    job = jobdeck.run(job)
    assert (job.state, table(jobdeck, job, "run")) == ("failed", [1, 1, 1, 2, 2, 2])

    unmark(job, "fail-2")
    again = f"/jobs/of-entry/{first.entry_key}/again/"
    jobdeck.htmx.post(again)
    jobdeck.wait_for_state(job, "completed")
    assert jobdeck.htmx.post(again).status_code == 409
    expected = [(run, "completed", f"fast {n}") for n, run in enumerate([1, 3, 1, 2, 2, 2], 1)]
    assert table(jobdeck, job, "run", "state", "last_line") == expected
    results = all_results(jobdeck, job)
    assert [results[f"{n}/"].splitlines()[-1] for n in range(1, 7)] == [
        each[2] for each in expected
    ]


def test_only_a_task_that_ran_out_of_time_finds_what_it_had_written(jobdeck):
    job = sweep(jobdeck, "1-2")
    script = Path(job.directory, "job.sh")
    values = script.read_text().partition("while [")[0]
    script.write_text(f'{values}mkdir -p "$results"; echo half >"$results/part"; exit 1\n')
    job = jobdeck.run(job)
    QueueEntry.objects.filter(task_number=2).update(cause="time_limit", exit_code=None)

    script.write_text(f'{values}cat "$results/part" || echo afresh\n')
    rerun(jobdeck, job)

    assert table(jobdeck, job, "last_line") == ["afresh", "half"]
    assert Path(job.directory, "results.run1-1/1/part").read_text() == "half\n"


def test_tasks_keep_their_states_when_history_drops_them(jobdeck, monkeypatch):
    job = jobdeck.run(sweep(jobdeck, "1-3", "fail-2"))
    QueueEntry.with_batches.update(is_listed=False)
    monkeypatch.setattr(retention, "kept_since", lambda: timezone.now() + timedelta(days=1))
    tasks.clean_up()
    assert not QueueEntry.with_batches.exists()

    assert table(jobdeck, job, "state", "exit_code") == [
        ("completed", 0),
        ("failed", 3),
        ("completed", 0),
    ]
    unmark(job, "fail-2")
    assert rerun(jobdeck, job).state == "completed"


def test_rerun_of_more_scattered_tasks_than_slurm_takes_goes_in_parts(jobdeck, on_slurm, slurm):
    job = jobdeck.new_job("#SBATCH --hold\ntrue")
    set_options(jobdeck, job, array="10000-13000%5")
    job = jobdeck.wait_for_state(jobdeck.submit(job), "held")
    jobdeck.call("POST", f"jobs/{job.pk}/stop")
    job = jobdeck.wait_for_state(job, "cancelled")
    scattered = [n for n in range(10_000, 13_001) if n % 7 in (0, 1, 3)]

    reruns.request(job, scattered)
    jobdeck.work()
    job = jobdeck.wait_for_state(job, "held")

    first, second = job.active_runs
    ids = f"--jobs={first.scheduler_id},{second.scheduler_id}"
    assert (
        sorted(map(int, slurm.run("root", "squeue", "-h", "-r", "-o%K", ids).split())) == scattered
    )
    assert f"--dependency=afterany:{first.scheduler_id}" in second.command
    assert job.progress.counts == {"held": len(scattered), "cancelled": 3001 - len(scattered)}
    jobdeck.call("POST", f"jobs/{job.pk}/stop")
    assert not jobdeck.wait_for_state(job, "cancelled").active_runs


def test_narrowed_range_stands_until_the_number_of_tasks_changes(jobdeck):
    job = sweep(jobdeck, "1-10", array="5-10%2")
    set_values(jobdeck, job, "1-10", method="exact")
    assert jobdeck.show(job)["options"]["array"] == "5-10%2"
    set_values(jobdeck, job, "1-12", method="exact")
    assert jobdeck.show(job)["options"]["array"] == "1-12%2"


def test_sweep_saved_as_a_template_keeps_its_limit(jobdeck):
    job = sweep(jobdeck, "1-10", array="1-10%2")
    jobdeck.htmx.post(page_of(job, "save-as-template/"), {"name": "Limited"})
    [saved] = jobdeck.call("GET", "templates?q=Limited")["items"]
    made = jobdeck.call("POST", "jobs", {"template": saved["id"], "values": {"size": "1-12"}})
    assert Job.objects.get(pk=made["id"]).options.array == "1-12%2"


def add_directive(job, directive):
    script = Path(job.directory, "job.sh")
    script.write_text(script.read_text().replace("\n", f"\n#SBATCH {directive}\n", 1))


def answers(directory):
    """Return the text of each file named answer, by its folder."""
    found = Path(directory).rglob("answer")
    return {str(each.parent.relative_to(directory)): each.read_text().strip() for each in found}


def test_errors_go_with_their_task_when_its_number_is_in_a_folders_name(jobdeck):
    job = sweep(jobdeck, "1-2")
    add_directive(job, "-o logs/%a/out -e logs/%a/err")
    script = Path(job.directory, "job.sh")
    script.write_text(f'{script.read_text()}echo "broke $size" >&2; exit 1\n')
    for number in "12":
        Path(job.directory, "logs", number).mkdir(parents=True)

    assert table(jobdeck, jobdeck.run(job), "last_line") == ["broke 1", "broke 2"]


@pytest.mark.parametrize(
    ("log", "sizes"),
    [("results/out.txt", ["1", "2"]), ("results/%a/out-%A.txt", ["1-2", "3-4"])],
)
def test_logs_that_lie_among_the_results_stay_where_their_runs_look(jobdeck, log, sizes):
    job = sweep(jobdeck, sizes[0])
    add_directive(job, f"-o {log}")
    for number in "12":
        Path(job.directory, log.replace("%a", number)).parent.mkdir(parents=True, exist_ok=True)
    job = jobdeck.run(job)
    set_values(jobdeck, job, sizes[1])
    before = answers(job.directory)
    set_options(jobdeck, job, cores=9999)
    assert jobdeck.submit(job).problem
    assert answers(job.directory) == before
    assert not list(Path(job.directory).glob("results.*"))
    set_options(jobdeck, job, cores=None)
    job = jobdeck.run(job)

    assert job.state == "completed"
    for number, size in enumerate(sizes, start=1):
        assert f"fast {size[0]}" in shown(jobdeck, job, number)
    assert len(answers(job.directory)) == (4 if "%a" in log else 2)


def test_directory_that_results_is_a_link_to_is_not_moved(jobdeck):
    job = sweep(jobdeck, "1")
    scratch = jobdeck.root / "scratch" / "project"
    scratch.mkdir(parents=True)
    (scratch / "thesis.txt").write_text("mine")
    Path(job.directory, "results").symlink_to(scratch)
    job = jobdeck.run(job)
    set_values(jobdeck, job, "2")
    job = jobdeck.run(job)

    assert (scratch / "thesis.txt").read_text() == "mine"
    assert Path(job.directory, "results").resolve(strict=True) == scratch
    assert answers(scratch) == {".": "fast 2"}


def test_sweep_that_is_run_in_place_by_another_job_keeps_its_results(jobdeck):
    first = jobdeck.run(sweep(jobdeck, "1-2"))
    set_values(jobdeck, first, "20, 30")
    Path(first.directory, "fail-30").touch()
    made = jobdeck.call("POST", "jobs", {"path": first.directory, "in_place": True})
    second = Job.objects.get(pk=made["id"])
    set_options(jobdeck, second, array="1-2")
    second = jobdeck.run(second)

    def zipped(job):
        return [text for name, text in all_results(jobdeck, job).items() if name.endswith("answer")]

    assert (zipped(first), zipped(second)) == (["fast 1\n", "fast 2\n"], ["fast 20\n"])
    unmark(first, "fail-30")
    set_values(jobdeck, first, "5-6")
    first = jobdeck.run(first)
    assert (zipped(first), zipped(second)) == (["fast 5\n", "fast 6\n"], ["fast 20\n"])


def test_results_that_came_with_a_copied_directory_are_not_the_new_jobs(jobdeck):
    first = jobdeck.run(sweep(jobdeck, "1-2"))
    made = jobdeck.call("POST", "jobs", {"path": first.directory})
    copy = Job.objects.get(pk=made["id"])
    Path(copy.directory, "fail-2").touch()
    set_options(jobdeck, copy, array="1-2")
    copy = jobdeck.run(copy)

    assert sorted(all_results(jobdeck, copy)) == ["1/", "1/answer", "2/", "tasks.csv"]
    assert sorted(answers(copy.directory).values()) == ["fast 1", "fast 1", "fast 2"]


def test_file_that_is_named_results_is_in_nobodys_way(jobdeck):
    job = jobdeck.run(sweep(jobdeck, "1-2", "only-print", "results", array="2"))
    assert "Submitting runs only the tasks 2." in words(jobdeck.htmx.get(page_of(job, "tasks/")))
    set_options(jobdeck, job, array="1-2")
    job = jobdeck.run(job)

    assert table(jobdeck, job, "last_line") == ["fast 1", "fast 2"]
    assert "Submitting runs only" not in words(jobdeck.htmx.get(page_of(job, "tasks/")))


def test_zip_names_the_results_that_were_changed_after_their_run(jobdeck):
    job = jobdeck.run(sweep(jobdeck, "1-2"))
    assert CHANGED not in all_results(jobdeck, job)
    answer = Path(job.directory, "results/2/answer")
    answer.write_text("from a shell\n")
    os.utime(answer, (time.time() + 3600,) * 2)

    assert all_results(jobdeck, job)[CHANGED].splitlines()[1:] == ["2/answer"]
