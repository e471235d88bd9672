"""A chain is saved as a template, or written by hand, and its jobs are made together."""

import re
import stat
from pathlib import Path

import pytest

from jobs.clusters.connecting import connections
from jobs.composer.chains import prerequisites
from jobs.composer.job_templates import catalog
from jobs.composer.job_templates.site_templates import SiteTemplates
from jobs.composer.job_templates.template_sources import Origin, TemplateSource
from jobs.composer.models import Job, Project
from scheduler.model.errors import DiskFull, Refused
from scheduler.workspace import copying
from tests.support.pages.forms import OpenForm
from tests.support.portals.in_process import page_of, words

TWO_STEPS = """
name: Two steps
steps:
  report:
    script: run.sh
    after: count
    parameters:
      word: {type: text}
  count:
    name: Count them
    script: run.sh
    options: {time_limit: 5m}
    parameters:
      word: {type: text, default: one}
"""
SCRIPT = '#!/bin/bash\necho "$word" >> words\n'


def start_after(jobdeck, later, **earlier):
    conditions = [{"after": after, "job": job.pk} for after, job in earlier.items()]
    jobdeck.call("PATCH", f"jobs/{later.pk}", {"starts_after": conditions})


def in_place(jobdeck, script, text, name):
    script.parent.mkdir(exist_ok=True)
    script.write_text(f"#!/bin/bash\n{text}\n")
    new = {"path": str(script), "directory": str(script.parent), "in_place": True, "name": name}
    return Job.objects.get(pk=jobdeck.call("POST", "jobs", new)["id"])


def write_template(folder, manifest, *scripts):
    for name in scripts or ["run.sh"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(SCRIPT)
    (folder / "manifest.yml").write_text(manifest)


def own_template(jobdeck, manifest, *scripts):
    write_template(jobdeck.home / "jobdeck/templates/chain", manifest, *scripts)
    return "local:chain"


def made_from(jobdeck, template, **more):
    keys = jobdeck.call("POST", "jobs", {"template": template, **more})["chain"]
    return [Job.objects.get(pk=key) for key in keys]


def job_directories(jobdeck):
    return {each.name for each in (jobdeck.home / "jobdeck").iterdir()} - {"templates"}


def test_saved_chain_is_made_again_with_its_directories_and_conditions(jobdeck):
    first = jobdeck.run(jobdeck.new_job("echo 21 > number", name="Prepare"))
    home = Path(first.directory)
    (home / "number").unlink()
    second = in_place(jobdeck, home / "double.sh", "echo $((2 * $(<number))) > twice", "Double")
    third = in_place(jobdeck, home / "sub/copy.sh", "cp ../twice answer", "Double")
    sweep = jobdeck.new_job(template="rates", values={"temperature": [300, 310]})
    jobdeck.call("PATCH", f"jobs/{second.pk}", {"options": {"time_limit_seconds": 300}})
    start_after(jobdeck, second, success=first)
    start_after(jobdeck, third, success=second, end=first)
    start_after(jobdeck, sweep, end=third)

    saved = jobdeck.call("POST", "templates", {"job": second.pk, "chain": True, "name": "Study"})
    assert [(each["key"], each["directory"], each["after"]) for each in saved["steps"][:3]] == [
        ("prepare", "prepare", {}),
        ("double", "prepare", {"prepare": "success"}),
        ("double-2", "prepare/sub", {"double": "success", "prepare": "end"}),
    ]
    assert not list(jobdeck.home.glob("jobdeck/templates/**/*.out"))

    prepare, double, copy, rates = made = made_from(jobdeck, saved["id"])
    assert [job.name for job in made] == ["Prepare", "Double", "Double", sweep.name]
    assert {job.project.name for job in made} == {"Study"}
    assert prepare.directory == double.directory != first.directory
    assert copy.directory == f"{prepare.directory}/sub"
    assert prerequisites.prerequisites_of(copy) == [("success", double), ("end", prepare)]
    assert (double.options.time_limit_seconds, rates.options.array) == (300, sweep.options.array)
    jobdeck.call("POST", f"jobs/{rates.pk}/submit?chain=true")
    jobdeck.wait_for_state(rates, "completed")
    assert Path(copy.directory, "answer").read_text() == "42\n"
    assert made_from(jobdeck, saved["id"])[0].project.name == "Study (2)"

    assert jobdeck.request("DELETE", f"jobs/{prepare.pk}?files=true").status_code == 409
    jobdeck.call("DELETE", f"jobs/{prepare.pk}")
    jobdeck.call(
        "POST", "job-actions", {"action": "delete", "jobs": [double.pk, copy.pk], "files": True}
    )
    jobdeck.work()
    assert not Path(prepare.directory).exists()
    assert not Job.objects.filter(pk__in=[double.pk, copy.pk]).exists()


def test_dialog_lists_each_directory_and_saves_only_the_chain_that_it_showed(jobdeck, tmp_path):
    first = jobdeck.new_job(name="a")
    second = jobdeck.new_job(f"cat {first.directory}/data", name="b")
    for job in (first, second):
        for name in ("data", ".env"):
            Path(job.directory, name).write_text("text")
    Path(second.directory).chmod(0o700)
    address = page_of(first, "save-chain-as-template/")
    assert "in no chain" in jobdeck.htmx.get(address).text
    start_after(jobdeck, second, success=first)
    (shared := tmp_path / "shared").mkdir()
    jobdeck.htmx.post("/jobs/new/shared/", {"cluster": "local", "path": shared})

    dialog = jobdeck.htmx.get(address)
    assert f"“b” names {first.directory}" in words(dialog)
    form = OpenForm(dialog).sent(shelf_id=re.search(r"local~\d+", dialog.text)[0], name="Both")
    assert jobdeck.htmx.post(address, form | {"b.keep": []}).status_code == 200

    [template] = shared.iterdir()
    saved = {str(each.relative_to(template)) for each in template.rglob("*") if each.is_file()}
    assert saved == {"manifest.yml", "a/job.sh", "a/data", "b/job.sh"}
    assert stat.S_IMODE(template.stat().st_mode) & 0o077 == 0

    start_after(jobdeck, jobdeck.new_job(name="c"), success=second)
    assert "The chain has changed" in jobdeck.htmx.post(address, form).text


def test_steps_of_a_handwritten_template_keep_their_own_values_in_one_script(jobdeck):
    template = own_template(jobdeck, TWO_STEPS)
    page = jobdeck.browser.get(f"/jobs/new/?template={template}")
    assert "1. Count them" in words(page)
    assert "2. report Starts after “Count them” succeeds." in words(page)
    form = OpenForm(page).sent()
    assert "Give a value." in jobdeck.htmx.post("/jobs/new/", form).text
    assert (
        "STEP.PARAMETER"
        in jobdeck.request("POST", "jobs", {"template": template, "values": {"word": "x"}}).text
    )
    assert not Job.objects.exists()

    answer = jobdeck.htmx.post("/jobs/new/", form | {"report-value-word": "two"})

    report = Job.objects.get(name="report")
    assert answer["HX-Redirect"] == page_of(report)
    jobdeck.call("POST", f"jobs/{report.pk}/submit?chain=true")
    jobdeck.wait_for_state(report, "completed")
    assert Path(report.directory, "words").read_text() == "one\ntwo\n"
    again = made_from(jobdeck, template, values={"report.word": "x"}, project=report.project_id)
    assert jobdeck.show(again[1])["values"] == {"word": "x"}
    assert Project.objects.get().jobs.count() == 4


def test_mistakes_in_steps_are_named(jobdeck):
    step = "script: run.sh"
    mistakes = {
        f"a: {{{step}, after: b}}, b: {{{step}, after: [a]}}": "a waits for b waits for a",
        f"a: {{{step}, after: c}}": "steps.a.after: “c” is not one of the steps, which are a.",
        f"a: {{{step}}}, b: {{{step}, after: {{a: ok}}}}": "“ok” is not one of success, end",
        "a: {scirpt: run.sh}": "steps.a: “scirpt” is not one of name,",
        "a: {directory: x}": "steps.a needs a script",
        "a: {script: other.sh}": "The script of the step “a”, other.sh, is missing.",
        f"a: {{{step}, directory: ../x}}": "steps.a.directory: ../x is outside",
        f"a: {{{step}, options: {{time_limit: soon}}}}": "steps.a: options.time_limit",
        f"a b: {{{step}}}": "name “a b” with up to 60 letters",
    }
    for steps, message in mistakes.items():
        template = own_template(jobdeck, f"steps: {{{steps}}}")
        assert message in jobdeck.request("POST", "jobs", {"template": template}).json()["detail"]


@pytest.mark.parametrize("steps", ["steps: 1000", "script: run.sh\nsteps: [{script: other.sh}]"])
def test_steps_with_another_purpose_leave_a_template_as_it_was(jobdeck, steps):
    assert jobdeck.new_job(template=own_template(jobdeck, steps)).script == "run.sh"


@pytest.mark.parametrize("failing", ["second copy", "conditions"])
def test_failure_halfway_leaves_nothing(jobdeck, monkeypatch, failing):
    steps = "steps: {a: {directory: a, script: r.sh}, b: {directory: b, script: r.sh, after: a}}"
    template = own_template(jobdeck, steps, "a/r.sh", "b/r.sh")
    owner, name = (copying, "copy") if failing == "second copy" else (prerequisites, "add")
    real, calls = getattr(owner, name), []

    def fail_the_second_time(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise DiskFull("The disk is full.")
        real(*arguments)

    monkeypatch.setattr(owner, name, fail_the_second_time)

    assert jobdeck.request("POST", "jobs", {"template": template}).status_code == 507
    assert (Job.objects.count(), Project.objects.count(), job_directories(jobdeck)) == (0, 0, set())
    assert len(made_from(jobdeck, template)) == len(job_directories(jobdeck)) == 2


def test_step_of_a_sites_template_follows_no_link_out_of_it(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/r.sh").write_text("private")
    steps = "steps: {a: {directory: a, script: r.sh}, b: {directory: b, script: r.sh}}"
    write_template(tmp_path / "site/chain", steps, "a/other.sh")
    (tmp_path / "site/chain/a/r.sh").symlink_to(tmp_path / "outside/r.sh")
    (tmp_path / "site/chain/b").symlink_to(tmp_path / "outside")
    templates = SiteTemplates(connections.this_machine.files, str(tmp_path / "site"))
    template = catalog.read_template(TemplateSource(Origin.SITE, templates), "chain")
    linked_script, linked_directory = template.steps

    with pytest.raises(Refused, match="leads out of the site's templates"):
        template.of_step(linked_script).folder.open("r.sh")
    with pytest.raises(Refused, match="leads out of this directory"):
        template.of_step(linked_directory)


def test_renamed_directory_and_script_stay_the_steps(jobdeck):
    template = own_template(jobdeck, "steps: {a: {directory: a, script: r.sh}}", "a/r.sh")
    for path, new in (("a/r.sh", "go.sh"), ("a", "first")):
        jobdeck.htmx.post(f"/jobs/templates/{template}/files/rename/?path={path}", {"name": new})

    assert made_from(jobdeck, template)[0].script == "go.sh"
