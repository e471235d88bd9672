"""A manifest in a project gives a form and a sweep, and the project stays as it is."""

from pathlib import Path

import pytest

from jobs.composer.models import Job
from tests.support.pages.forms import OpenForm
from tests.support.portals.in_process import page_of, words
from tests.support.research_project import MANIFEST, TRAIN, research_project


@pytest.fixture
def project(jobdeck):
    return research_project(jobdeck.home / "proj")


def in_place(jobdeck, **details):
    source = {} if "copy_of" in details else {"path": "proj"}
    made = jobdeck.call("POST", "jobs", {"in_place": True, **source, **details})
    return Job.objects.get(pk=made["id"])


def form_of(jobdeck, job):
    return jobdeck.call("GET", f"jobs/{job.pk}/values")


def change(jobdeck, job, **values):
    return jobdeck.request("PATCH", f"jobs/{job.pk}/values", {"values": values})


def answers(jobdeck, job):
    tasks = jobdeck.call("GET", f"jobs/{job.pk}/tasks")["items"]
    folders = [each["results_folder"] for each in tasks]
    return [Path(job.directory, each, "answer").read_text().strip() for each in folders if each]


def test_sweep_runs_in_place_and_a_fix_counts_when_failed_tasks_run_again(jobdeck, project):
    job = in_place(jobdeck, values={"rate": [1, 13]})
    assert (job.name, job.script, job.options.array) == ("Training", "slurm/train.sbatch", "1-2")

    job = jobdeck.run(job)
    assert (job.state, answers(jobdeck, job), project.status) == ("failed", ["1 small"], [])
    first = job.current_run
    assert "2) export rate=13 ;;" in first.script_text
    assert Path(job.directory, first.script_copy).read_text() == first.script_text

    project.commit({"slurm/train.sbatch": TRAIN.replace("exit 3", "net=fixed")})
    project.commit({"manifest.yml": MANIFEST.replace("5m", "9m")})
    jobdeck.call("POST", f"jobs/{job.pk}/submit?only_failed=true")
    job = jobdeck.wait_for_state(job, "completed")

    assert (answers(jobdeck, job), project.status) == (["1 small", "13 fixed"], [])
    assert job.current_run.time_limit_seconds == 540
    assert "have been changed since" not in jobdeck.read(page_of(job, "tasks/"))
    assert Path(job.directory, first.script_copy).read_text() == first.script_text


def test_jobs_in_one_directory_keep_their_own_values_uploads_and_results(jobdeck, project):
    first = in_place(jobdeck, values={"rate": "1, 2"})
    upload = f"{form_of(jobdeck, first)['inputs_folder']}/table/a.csv"
    change(jobdeck, first, table=upload)
    assert "lacks its input" in jobdeck.submit(first).problem
    jobdeck.call("PUT", f"jobs/{first.pk}/files/{upload}", b"old")
    assert project.status == []

    second = in_place(jobdeck, copy_of=first.pk, values={"net": "big"})
    jobdeck.call("PUT", f"jobs/{first.pk}/files/{upload}", b"new")
    first, second = map(jobdeck.run, (first, second))

    assert answers(jobdeck, first) == ["1 small new", "2 small new"]
    assert answers(jobdeck, second) == ["1 big old", "2 big old"]
    assert project.status == []

    copy = jobdeck.call("POST", "jobs", {"copy_of": second.pk})
    taken = Path(copy["directory"], "jobdeck-files").rglob("*")
    assert sorted(each.name for each in taken if each.is_file()) == [".gitignore", "a.csv"]
    assert Path(copy["directory"], "results/paper.txt").exists()


def test_job_from_a_template_shares_its_script_but_not_its_values(jobdeck):
    first = jobdeck.new_job(template="rates", values={"temperature": 300})
    script = Path(first.directory, "job.sh").read_text()

    second = jobdeck.run(in_place(jobdeck, copy_of=first.pk, values={"temperature": 350}))

    assert "export temperature=350" in second.current_run.script_text
    assert Path(first.directory, "job.sh").read_text() == script
    assert not Path(first.directory, "results").exists()
    assert jobdeck.request("DELETE", f"jobs/{first.pk}?files=true").status_code == 409


def test_what_the_user_has_not_set_follows_the_manifest(jobdeck, project):
    job = in_place(jobdeck, values={"net": "small"})
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"time_limit_seconds": 60}})
    old_tab = OpenForm(jobdeck.browser.get(page_of(job, "values/")))
    changed = (
        MANIFEST.replace("default: 1", "default: 1-3")
        .replace("small, big", "big, small")
        .replace("5m", "9m, cores: 1")
        .replace("table: {type: file, optional: yes}", "seed: {default: x}\ntasks_at_once: 2")
    )
    project.write({"manifest.yml": changed})

    shown = form_of(jobdeck, job)
    assert (shown["values"], shown["task_count"]) == (
        {"rate": "1-3", "net": "small", "seed": "x"},
        3,
    )
    options = jobdeck.show(job)["options"]
    assert (options["array"], options["time_limit_seconds"], options["cores"]) == ("1-3%2", 60, 1)

    jobdeck.htmx.post(page_of(job, "values/", save=1), old_tab.sent(**{"value-net": "big"}))
    assert jobdeck.show(job)["values"] == {"rate": "1-3", "net": "big", "seed": "x"}


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (None, "manifest.yml, which is gone"),
        ("name: Training", "no longer has parameters"),
        (MANIFEST.replace("number", "nubmer"), "“nubmer” is not one of"),
        (MANIFEST.replace("default: 1", "max: 2"), "5 is too much"),
    ],
    ids=["gone", "no form", "mistake", "narrower"],
)
def test_manifest_that_no_longer_fits_stops_the_submit(jobdeck, project, manifest, message):
    job = in_place(jobdeck, values={"rate": 5})
    project.write({"manifest.yml": manifest})

    assert message in jobdeck.submit(job).problem
    assert message in jobdeck.read(page_of(job, "values/"))


def test_manifest_is_only_for_its_own_script_and_only_if_it_is_jobdecks(jobdeck, project):
    def values(script):
        return jobdeck.show(in_place(jobdeck, script=script))["values"]

    assert values("slurm/prep.sbatch") is None
    project.write({"slurm/manifest.yml": "script: prep.sbatch\nparameters: {n: {default: 4}}"})
    assert values("slurm/prep.sbatch") == {"n": "4"}
    assert values("slurm/train.sbatch")["rate"] == "1"

    project.write({"manifest.yml": "kind: Pod\n---\nkind: Service\n"})
    assert values("setup.sh") is None


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("parameters:\n  n: [\n", "manifest.yml"),
        (MANIFEST.replace("parameters", "paramaters"), "Write “parameters”"),
        (MANIFEST.replace("train.", "trian."), "is for slurm/trian.sbatch, which is not in"),
        ("parameters: {net: small}", "parameters.net must have indented lines"),
    ],
    ids=["no YAML", "misspelt", "no script", "bare value"],
)
def test_mistake_in_a_manifest_makes_no_job_without_its_form(jobdeck, project, manifest, message):
    project.write({"manifest.yml": manifest})

    refusal = jobdeck.request("POST", "jobs", {"path": "proj", "script": "slurm/train.sbatch"})

    assert (refusal.status_code, message in refusal.json()["detail"]) == (422, True)


def test_values_are_read_and_changed_through_the_api(jobdeck):
    job = jobdeck.new_job(template="rates")

    changed = change(jobdeck, job, temperature="100 to 400 times 2", decay=False).json()

    assert (changed["expanded"]["temperature"], changed["task_count"]) == (["100", "200", "400"], 3)
    assert (changed["values"]["energy"], jobdeck.show(job)["options"]["array"]) == ("75", "1-3")
    assert "export decay=no\n" in Path(job.directory, "job.sh").read_text()
    assert "0 is too little" in words(change(jobdeck, job, temperature=0))
    assert "has no parameter" in words(change(jobdeck, job, colour="red"))
    assert form_of(jobdeck, job) == changed
    assert change(jobdeck, jobdeck.new_job(), temperature=1).status_code == 404

    copy = jobdeck.call("POST", "jobs", {"copy_of": job.pk, "values": {"temperature": 7}})
    assert "export temperature=7\n" in Path(copy["directory"], "job.sh").read_text()
    assert (copy["options"]["array"], form_of(jobdeck, job)) == ("", changed)
