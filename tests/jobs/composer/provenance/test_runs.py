"""What a run records, how two runs compare, and how one is run again as it was."""

import os
import shutil
from pathlib import Path

import pytest

from jobs.active.models import QueueEntry
from jobs.composer.models import CodeContent, CodeRecord, EndRecord, Job
from scheduler.snapshots import client
from tests.support.git_projects import GitProject
from tests.support.portals.in_process import page_of, words

SCRIPT = """#!/bin/bash
#SBATCH -o logs/%j.out
if false; then module load gcc/13; fi
. ./model.sh
echo "rate,argument" >answer.csv
echo "$RATE,$1" >>answer.csv
"""
FILES = {"job.sh": SCRIPT, "model.sh": "RATE=1\n", ".gitignore": "logs/\ndata/\n"}
FINAL = ("completed", "failed")


@pytest.fixture
def project(jobdeck):
    project = GitProject(jobdeck.home / "proj", FILES)
    (project.path / "logs").mkdir()
    return project


def run_of(jobdeck, job, number, route=""):
    return jobdeck.call("GET", f"jobs/{job.pk}/runs/{number}{route}")


def again(jobdeck, job, number, query=""):
    """Return the API's answer, and the job in which the run was repeated, once that has ended."""
    answer = jobdeck.call("POST", f"jobs/{job.pk}/runs/{number}/again{query}")
    repeated = Job.objects.get(pk=answer["job"]["id"])
    return answer, jobdeck.wait_for_state(repeated, *FINAL) if answer["run"] else repeated


def answer_of(job):
    return Path(job.directory, "answer.csv").read_text().splitlines()[1]


def set_arguments(jobdeck, job, *arguments):
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"script_arguments": arguments}})


def test_runs_of_different_commits_are_told_apart(jobdeck, project):
    job, first_commit = project.job(jobdeck), project.head
    project.write({"model.sh": "RATE=2\n"})
    jobdeck.run(job)
    project.commit({"model.sh": "RATE=3\n", "<b>.py": "x\n"}, "Raise <the> rate")
    project.write({"job.sh": SCRIPT.replace("gcc/13", "gcc/14") + "exit 3\n"})
    set_arguments(jobdeck, job, "fast")
    jobdeck.run(job)

    QueueEntry.objects.update(peak_memory_bytes=2**30)
    first = run_of(jobdeck, job, 1)
    assert first["git"]["commit"] == first_commit
    assert (first["git"]["branch"], first["git"]["has_changes"]) == ("main", True)
    assert first["software"] == [{"kind": "module", "name": "gcc/13"}]
    (change,) = run_of(jobdeck, job, 1, "/code")["items"]
    assert change["diff"] == "@@ -1,1 +1,1 @@\n-RATE=1\n+RATE=2\n"
    compared = run_of(jobdeck, job, 1, "/comparison?run=2")
    assert {each["path"]: each["diff"] for each in compared["files"]} == {
        "<b>.py": "@@ -0,0 +1,1 @@\n+x\n",
        "model.sh": "@@ -1,1 +1,1 @@\n-RATE=2\n+RATE=3\n",
    }
    assert "+exit 3\n" in compared["script_diff"]
    assert compared["options"] == [{"name": "script_arguments", "before": None, "after": ["fast"]}]
    assert compared["software"] == [{"name": "module", "before": ["gcc/13"], "after": ["gcc/14"]}]
    assert (compared["before"]["state"], compared["after"]["exit_code"]) == ("completed", 3)
    assert compared["before"]["peak_memory_bytes"] == 2**30
    assert jobdeck.show(job)["runs"][1]["options"]["script_arguments"] == ["fast"]
    page = jobdeck.read(page_of(job, "runs/2/compare/"))
    for text in ("Raise <the> rate", "<b>.py added", "-RATE=2+RATE=3", "gcc/13 gcc/14", "– fast"):
        assert text in page

    shutil.rmtree(project.path / ".git")
    compared = run_of(jobdeck, job, 1, "/comparison?run=2")
    assert compared["is_same_code"] is None
    assert "no longer in the repository" in compared["problems"][0]
    assert "+RATE=2" in words(jobdeck.htmx.get(page_of(job, "runs/1/code/")))


def test_same_code_runs_again_in_place_with_its_own_options(jobdeck, project):
    job = project.job(jobdeck)
    project.write({"model.sh": "RATE=2\n"})
    set_arguments(jobdeck, job, "old")
    jobdeck.run(job)
    set_arguments(jobdeck, job, "new")
    project.commit({"model.sh": "RATE=2\n"})  # The commit differs, but the code does not.

    assert "still has the code" in words(jobdeck.htmx.get(page_of(job, "runs/1/again/")))
    answer, repeated = again(jobdeck, job, 1)

    assert (repeated, answer["run"], answer_of(job)) == (job, 2, "2,old")
    assert jobdeck.show(job)["options"]["script_arguments"] == ["new"]
    assert run_of(jobdeck, job, 2)["repeats"] == {"job": job.pk, "number": 1}
    assert run_of(jobdeck, job, 1, "/comparison?run=2")["is_same_code"] is True


def test_code_that_changes_after_the_request_is_not_run(jobdeck, project):
    job = jobdeck.run(project.job(jobdeck))
    jobdeck.call("POST", f"jobs/{job.pk}/runs/1/again")
    assert jobdeck.request("POST", f"jobs/{job.pk}/runs/1/again").status_code == 409

    project.write({"model.sh": "RATE=9\n"})
    jobdeck.work()

    assert "model.sh has just been changed" in jobdeck.show(job)["problem"]
    old_dialog = jobdeck.htmx.post(page_of(job, "runs/1/again/"), {"how": "here"})
    assert old_dialog.status_code == 409
    assert (Job.objects.count(), job.runs.count(), answer_of(job)) == (1, 1, "1,")


def test_changed_code_is_restored_into_a_new_job(jobdeck):
    files = {f"sim/{name}": text for name, text in FILES.items()}
    project = GitProject(jobdeck.home / "proj", files)
    project.write({"sim/model.sh": "RATE=2\n", "sim/logs/old": "", "sim/data/in.csv": "1\n"})
    job = jobdeck.run(project.job(jobdeck, "sim"))
    project.commit({"sim/model.sh": "RATE=3\n"})
    before = project.state_of_git(), project.status

    dialog = words(jobdeck.htmx.get(page_of(job, "runs/1/again/")))
    answer, restored = again(jobdeck, job, 1)

    assert "Different now: sim/model.sh" in dialog
    assert "sim/data/" in dialog
    assert "sim/data/" in answer["not_restored"]
    assert (restored.state, answer_of(restored)) == ("completed", "2,")
    assert (project.state_of_git(), project.status) == before
    assert Path(restored.directory).parent.stat().st_mode & 0o077 == 0
    compared = run_of(jobdeck, job, 1, f"/comparison?job={restored.pk}&run=1")
    assert (compared["is_same_code"], compared["script_diff"]) == (True, "")
    assert "Not restored: " in jobdeck.read(page_of(restored, "runs/1/"))

    jobdeck.call("DELETE", f"jobs/{restored.pk}?files=true")
    assert not Path(restored.directory).parent.exists()
    assert not CodeContent.objects.exclude(job=job).exists()


def test_restored_job_that_could_run_other_code_is_not_submitted(jobdeck, project):
    project.write({"job.sh": f"{SCRIPT}cd ~/proj\n", "solver": b"\0old"})
    job = jobdeck.run(project.job(jobdeck))
    project.write({"solver": b"\0new"})

    answer, restored = again(jobdeck, job, 1)

    assert (answer["run"], restored.state) == (None, "draft")
    assert "solver is not as it was, because it is not text" in restored.problem
    assert "job.sh names the original directory" in restored.problem


def test_job_without_git_is_compared_and_restored_with_its_values(jobdeck):
    job = jobdeck.run(jobdeck.new_job(template="rates", values={"temperature": 300}))
    program = Path(job.directory, "rates.py")
    original = program.read_text()
    program.write_text(f"{original}# tuned\n")
    form = {"filled": "yes", "value-temperature": "1, 2", "value-decay": "yes"}
    form |= {"value-energy": "75", "value-unit": "kJ/mol", "value-factor": "1e13"}
    jobdeck.htmx.post(page_of(job, "values/", save=1), form)
    jobdeck.run(job)

    compared = run_of(jobdeck, job, 1, "/comparison?run=2")
    assert compared["values"] == [{"name": "temperature", "before": "300", "after": ["1", "2"]}]
    assert [each["path"] for each in compared["files"]] == ["rates.py"]
    results = [x for x in run_of(jobdeck, job, 1, "/files")["items"] if "results/" in x["path"]]
    assert {(x["condition"], x["now_at"].split("/")[0]) for x in results} == {
        ("renamed", "results.run1-1")
    }

    shutil.rmtree(job.directory)
    _, restored = again(jobdeck, job, 1)
    assert (restored.state, restored.form.typed["temperature"]) == ("completed", "300")
    assert Path(restored.directory, "rates.py").read_text() == original


def test_form_in_a_project_runs_again_with_its_earlier_values_and_uploads(jobdeck, project):
    manifest = "parameters:\n  size: {type: integer, default: 1}\n  table: {type: file}\n"
    script = SCRIPT.replace("$1", "$size $(cat $table)")
    project.commit({"manifest.yml": manifest, "job.sh": script, ".gitignore": "logs/\n*.csv\n"})
    job = project.job(jobdeck)
    table = jobdeck.call("GET", f"jobs/{job.pk}/values")["inputs_folder"] + "/table.dat"
    jobdeck.call("PUT", f"jobs/{job.pk}/files/{table}", b"first")
    jobdeck.call("PATCH", f"jobs/{job.pk}/values", {"values": {"size": 5, "table": table}})
    jobdeck.run(job)
    jobdeck.call("PATCH", f"jobs/{job.pk}/values", {"values": {"size": 6}})

    assert again(jobdeck, job, 1)[1] == job
    assert (answer_of(job), run_of(jobdeck, job, 2)["values"]["size"]) == ("1,5 first", "5")

    jobdeck.call("PUT", f"jobs/{job.pk}/files/{table}", b"second")
    _, restored = again(jobdeck, job, 2)

    assert restored != job
    assert (answer_of(restored), restored.form.typed["size"]) == ("1,5 first", "5")
    assert project.status == []


def test_produced_files_are_previewed_until_something_changes_them(jobdeck, project):
    odd = os.fsdecode(b"caf\xe9.txt")
    project.commit({"job.sh": f"{SCRIPT}[ $1 ] || echo '<i>' | tee once.txt >$'caf\\xe9.txt'\n"})
    job = jobdeck.run(project.job(jobdeck))

    def conditions():
        listed = run_of(jobdeck, job, 1, "/files")["items"]
        return {each["path"]: (each["condition"], each["changed_by"]) for each in listed}

    def preview(path):
        return words(jobdeck.htmx.get(page_of(job, "runs/1/files/preview/", path=path)))

    # The record is made later, and the scheduler has not said when the job started or ended.
    EndRecord.objects.all().delete()
    job.runs.update(started_at=None, ended_at=None)
    assert set(conditions()) == {"answer.csv", "once.txt", "caf\uefe9.txt", "logs/1.out"}
    assert "rateargument" in preview("answer.csv")
    assert preview("caf\uefe9.txt") == "<i>"
    assert "outside this directory" in preview("../proj/once.txt")

    (project.path / odd).unlink()
    set_arguments(jobdeck, job, "second")
    jobdeck.run(job)

    assert conditions() == {
        "answer.csv": ("changed", {"job": job.pk, "number": 2}),
        "once.txt": ("unchanged", None),
        "caf\uefe9.txt": ("removed", None),
        "logs/1.out": ("unchanged", None),
    }
    assert "no longer holds what this run wrote" in jobdeck.read(page_of(job, "runs/1/files/"))
    assert run_of(jobdeck, job, 2, "/code")["items"] == []
    jobdeck.poll_until(
        EndRecord.objects.filter(run__number=2).exists
    )  # Nobody has had to ask for it.


def test_failure_to_record_stops_no_submit_and_no_note(jobdeck, monkeypatch):
    monkeypatch.setattr(client, "_START", "echo 'Cannot fork' >&2; exit 1")
    job = jobdeck.run(jobdeck.new_job("true"))

    assert job.state == "completed"
    assert "The code could not be recorded. Cannot fork" in jobdeck.read(page_of(job, "runs/1/"))
    assert jobdeck.request("POST", f"jobs/{job.pk}/runs/1/again").status_code == 409
    CodeRecord.objects.all().delete()  # An earlier version of Jobdeck made no record.
    assert "without a record of its code" in jobdeck.read(page_of(job, "runs/1/"))
    assert "No other run" in jobdeck.read(page_of(job, "runs/1/compare/"))

    address = page_of(job, "runs/1/note/")
    jobdeck.htmx.post(address, {"note": "<b>Good</b>\r\nKeep", "opened": ""})
    assert jobdeck.htmx.post(address, {"note": "Old tab", "opened": ""}).status_code == 409
    assert jobdeck.htmx.post(address, {"note": "x" * 2001}).status_code == 422
    assert run_of(jobdeck, job, 1)["note"] == "<b>Good</b>\nKeep"
    assert "<b>Good</b> Keep" in jobdeck.read(page_of(job, "runs/"))
    assert jobdeck.call("PATCH", f"jobs/{job.pk}/runs/1", {"note": ""})["note"] == ""
