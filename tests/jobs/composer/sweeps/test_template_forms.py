"""Making a job from a template's form, changing its values, and following its sweep."""

import csv
from pathlib import Path

import pytest
from django.urls import reverse

from jobs.composer.models import Job
from tests.support.portals.in_process import page_of, words

MANIFEST = """name: Größen
options: {time_limit: 2m}
parameters:
  size: {type: integer, label: Größe, min: -5, max: 2000, default: 1}
  word: {default: plain}
  method: {choices: [fast, exact]}
  verbose: {type: yes/no, default: yes}
  data: {type: file, optional: yes}
"""
SCRIPT = """#!/bin/bash
[ -e "fail-$size" ] && { echo "bad size" >&2; exit 3; }
echo "$word/$method/$verbose/$size"
"""


@pytest.fixture(autouse=True)
def template(jobdeck, settings):
    settings.SITE_TEMPLATES_DIR = jobdeck.root / "site"
    directory = settings.SITE_TEMPLATES_DIR / "sizes"
    directory.mkdir(parents=True)
    (directory / "manifest.yml").write_text(MANIFEST)
    (directory / "job.sh").write_text(SCRIPT)
    return directory


def made(jobdeck, **values):
    return jobdeck.new_job(template="sizes", values=values)


def form(**values):
    given = {"size": "1", "word": "w", "method": "fast"} | values
    fields = {f"value-{name}": value for name, value in given.items()}
    return {"template": "sizes", "cluster": "local", "name": "Sizes", "filled": "yes", **fields}


def tasks(jobdeck, job, *keys):
    found = jobdeck.call("GET", f"jobs/{job.pk}/tasks")["items"]
    return [tuple(each[key] for key in keys) for each in found]


def output_of(job):
    return Path(job.current_run.log_patterns[0].pattern).read_text()


def test_form_makes_a_job_with_its_values_and_options(jobdeck, template):
    (template / "manifest.yml").unlink()
    for name, text in {"manifest.yaml": MANIFEST, "job.sh": SCRIPT}.items():
        (template / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert "Größe From -5 to 2000." in jobdeck.read("/jobs/new/?template=sizes")
    typed = form(word="<b>$(id)", size="007") | {"time_limit": "3m"}

    preview = jobdeck.htmx.post("/jobs/new/preview/", typed)
    assert "export word='<b>$(id)'" in words(preview)
    assert not Job.objects.exists()

    jobdeck.htmx.post("/jobs/new/", typed)
    job = jobdeck.run(Job.objects.get())
    assert output_of(job) == "<b>$(id)/fast/no/7\n"
    assert (job.options.time_limit_seconds, job.options.array) == (180, "")
    assert tasks(jobdeck, job) == []


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"size": "2001"}, "2001 is too much"),
        ({"size": ""}, "Give a value."),
        ({"size": "1-600", "method": ["fast", "exact"]}, "600 × 2 is 1,200"),
        ({"data": "../../.bashrc"}, "outside the job"),
    ],
)
def test_wrong_values_make_no_job(jobdeck, values, message):
    assert message in words(jobdeck.htmx.post("/jobs/new/", form(**values)))
    refusal = jobdeck.request("POST", "jobs", {"template": "sizes", "values": values})
    assert message in refusal.json()["detail"]
    assert not Job.objects.exists()


def test_template_that_is_an_array_makes_no_sweep(jobdeck, template):
    (template / "manifest.yml").write_text(MANIFEST.replace("time_limit: 2m", "array: 1-3"))
    assert "is an array already" in words(jobdeck.htmx.post("/jobs/new/", form(size="1-2")))
    assert made(jobdeck, size=2).options.array == "1-3"


def test_sweep_has_a_task_for_each_combination(jobdeck):
    job = made(jobdeck, size="-1 to 0", word=["=a", "b c"], verbose=False)
    assert job.options.array == "1-4"
    assert tasks(jobdeck, job, "state") == [("draft",)] * 4
    Path(job.directory, "fail-0").touch()

    jobdeck.run(job)

    assert tasks(jobdeck, job, "values", "state", "exit_code", "last_line") == [
        ({"size": "-1", "word": "=a"}, "completed", 0, "=a/fast/no/-1"),
        ({"size": "-1", "word": "b c"}, "completed", 0, "b c/fast/no/-1"),
        ({"size": "0", "word": "=a"}, "failed", 3, "bad size"),
        ({"size": "0", "word": "b c"}, "failed", 3, "bad size"),
    ]
    failed = jobdeck.read(page_of(job, "tasks/", state="failed"))
    assert ("bad size" in failed, "/fast/" in failed) == (True, False)
    table = jobdeck.browser.get(page_of(job, "tasks.csv")).getvalue().decode("utf-8-sig")
    assert list(csv.reader(table.splitlines()))[:2] == [
        ["task", "size", "word", "state", "exit_code", "last_line"],
        ["1", "-1", "'=a", "completed", "0", "'=a/fast/no/-1"],
    ]


def test_changed_values_keep_the_users_edits_and_the_table_of_the_run(jobdeck):
    job = jobdeck.run(made(jobdeck, size=[1, 2]))
    script = Path(job.directory, "job.sh")
    script.write_text(script.read_text() + "echo mine\n")

    jobdeck.htmx.post(page_of(job, "values/") + "?save", form(size="9"))

    assert tasks(jobdeck, job, "values") == [({"size": "1"},), ({"size": "2"},)]
    assert "have been changed since" in jobdeck.read(page_of(job, "tasks/"))
    assert output_of(jobdeck.run(job)) == "w/fast/no/9\nmine\n"


def test_values_stay_while_the_job_is_in_the_queue(jobdeck, template):
    (template / "job.sh").write_text("#!/bin/bash\nsleep 600\n")
    job = jobdeck.submit(made(jobdeck))

    refusal = jobdeck.htmx.post(page_of(job, "values/") + "?save", form(size="9"))

    assert "while the job is in the queue" in words(refusal)
    assert "export size=1\n" in Path(job.directory, "job.sh").read_text()


def test_job_is_not_submitted_without_its_input(jobdeck):
    job = made(jobdeck, data="inputs/a.csv")
    assert "lacks its input inputs/a.csv" in jobdeck.submit(job).problem
    assert "The job lacks inputs/a.csv" in jobdeck.read(page_of(job, "values/"))

    jobdeck.call("PUT", f"jobs/{job.pk}/files/inputs/a.csv", b"1,2\n")
    assert jobdeck.run(job).state == "completed"


def test_copy_and_saved_template_keep_the_form(jobdeck):
    job = made(jobdeck, size="1-3")
    copy = Job.objects.get(pk=jobdeck.call("POST", "jobs", {"copy_of": job.pk})["id"])
    jobdeck.htmx.post(page_of(copy, "values/") + "?save", form(size="4, 5"))
    assert [len(tasks(jobdeck, each)) for each in (job, copy)] == [3, 2]

    jobdeck.htmx.post(page_of(copy, "save-as-template/"), {"name": "Mine"})
    [saved] = jobdeck.call("GET", "templates?q=mine")["items"]
    assert [each["name"] for each in saved["parameters"]][:2] == ["size", "word"]
    assert jobdeck.new_job(template=saved["id"]).options.array == "1-2"
    assert jobdeck.new_job(template=saved["id"], values={"size": 4}).options.array == ""


def test_copy_and_saved_template_leave_the_results_behind(jobdeck):
    job = made(jobdeck, size="1-3")
    for path in ("results/1/energy", "inputs/results/energy"):
        jobdeck.call("PUT", f"jobs/{job.pk}/files/{path}", b"1")

    copy = Job.objects.get(pk=jobdeck.call("POST", "jobs", {"copy_of": job.pk})["id"])
    jobdeck.htmx.post(page_of(job, "save-as-template/"), {"name": "Mine"})

    [saved] = jobdeck.call("GET", "templates?q=mine")["items"]
    for new in (copy, jobdeck.new_job(template=saved["id"])):
        assert not Path(new.directory, "results").exists()
        assert Path(new.directory, "inputs/results/energy").exists()


def test_saved_template_keeps_an_array_that_is_no_sweep(jobdeck):
    job = made(jobdeck, word="null")
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"array": "1-5"}})
    assert "/tasks/" not in jobdeck.browser.get(page_of(job)).text

    jobdeck.htmx.post(page_of(job, "save-as-template/"), {"name": "Mine"})

    [saved] = jobdeck.call("GET", "templates?q=mine")["items"]
    again = jobdeck.new_job(template=saved["id"])
    assert (again.options.array, again.form.typed["word"]) == ("1-5", "null")


def test_template_that_could_not_be_read_again_is_not_saved(jobdeck):
    job = made(jobdeck, word=[f"{number:0100}" for number in range(700)])

    refusal = jobdeck.htmx.post(page_of(job, "save-as-template/"), {"name": "Mine"})

    assert "manifest.yml would be over 64" in words(refusal)
    assert not list((jobdeck.home / "jobdeck/templates").iterdir())


def test_wrong_parameter_does_not_blank_a_templates_name_and_notes(jobdeck):
    directory = jobdeck.home / "jobdeck/templates/mine"
    directory.mkdir(parents=True)
    (directory / "manifest.yml").write_text("name: Opt\nnotes: Read me\nparameters: {x: 1}\n")

    dialog = jobdeck.htmx.get(reverse("composer:describe-template", args=["local:mine"]))

    assert ('value="Opt"' in dialog.text, "Read me" in dialog.text) == (True, True)


def test_tasks_that_share_an_output_file_are_given_no_line_of_it(jobdeck, template):
    (template / "job.sh").write_text("#!/bin/bash\n#SBATCH -o all.log\necho $size\n")
    job = jobdeck.run(made(jobdeck, size=[1, 2]))

    assert tasks(jobdeck, job, "last_line") == [("",), ("",)]
    assert "all tasks' output to one file" in jobdeck.read(page_of(job, "tasks/"))


def test_waiting_task_is_not_given_an_earlier_runs_output(jobdeck, template):
    body = "echo $size\nwhile [ -e wait ]; do sleep 0.1; done"
    (template / "job.sh").write_text(f"#!/bin/bash\n#SBATCH -o %a.log\n{body}\n")
    job = jobdeck.run(made(jobdeck, size=[1, 2]))
    Path(job.directory, "wait").touch()
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"array": "1-2%1"}})

    jobdeck.submit(job)

    jobdeck.poll_until(lambda: tasks(jobdeck, job, "state", "last_line")[0] == ("running", "1"))
    assert tasks(jobdeck, job, "last_line")[1] == ("",)
