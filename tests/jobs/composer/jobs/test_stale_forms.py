"""A form that was left open saves only what its user changed, and asks about a conflict."""

from pathlib import Path

import pytest

from jobs.composer.job_templates import script_values
from jobs.composer.models import Job
from tests.support.pages.forms import OpenForm
from tests.support.portals.in_process import page_of, words

MANIFEST = """
name: Form
parameters:
  size: {type: integer, default: 1}
  word: {type: text, default: w}
  mode: {type: choice, choices: [fast, slow], default: fast}
  loud: {type: yes/no}
"""


@pytest.fixture
def sweep(jobdeck):
    folder = jobdeck.home / "jobdeck/templates/form"
    folder.mkdir(parents=True)
    (folder / "manifest.yml").write_text(MANIFEST)
    (folder / "job.sh").write_text("#!/bin/bash\necho $size $word\n")
    return jobdeck.new_job(template="local:form", values={"size": "1-10"})


def opened(jobdeck, job, route):
    return OpenForm(jobdeck.browser.get(page_of(job, route)))


def save(jobdeck, job, route, form, button=None, **typed):
    return jobdeck.htmx.post(page_of(job, route) + "?save", form.sent(button, **typed))


def save_values(jobdeck, job, form=None, button=None, **values):
    typed = {f"value-{name}": value for name, value in values.items()}
    return save(jobdeck, job, "values/", form or opened(jobdeck, job, "values/"), button, **typed)


def stored_values(job):
    return Job.objects.get(pk=job.pk).form.typed


def test_stale_options_tab_does_not_shrink_a_sweep(jobdeck, sweep):
    tab = opened(jobdeck, sweep, "options/")
    save_values(jobdeck, sweep, size="1-12")

    preview = words(jobdeck.htmx.post(page_of(sweep, "options/"), tab.sent(cores="2")))
    save(jobdeck, sweep, "options/", tab, cores="2")

    sweep.refresh_from_db()
    assert (sweep.options.array, sweep.options.cores) == ("1-12", 2)
    assert "Array range is now 1-12, and saving keeps that" in preview
    assert "--array=1-12" in preview


@pytest.mark.parametrize(("button", "cores"), [("Save with mine", 2), ("Save with the other", 4)])
def test_option_changed_in_two_places_is_asked_about(jobdeck, button, cores):
    job = jobdeck.new_job()
    tab = opened(jobdeck, job, "options/")
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"cores": 3}})

    question = save(jobdeck, job, "options/", tab, cores="2", name="New")
    assert "Cores is now 3, and you have 2" in words(question)
    assert jobdeck.show(job)["name"] == job.name

    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"cores": 4}})
    question = save(jobdeck, job, "options/", OpenForm(question), "Save with mine")
    assert "Cores is now 4, and you have 2" in words(question)
    save(jobdeck, job, "options/", OpenForm(question), button)
    assert (jobdeck.show(job)["name"], jobdeck.show(job)["options"]["cores"]) == ("New", cores)


def test_options_that_the_form_cannot_spell_survive_a_save(jobdeck):
    job = jobdeck.new_job()
    arguments = ["--comment=“two\nlines”"]
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"arguments": arguments}})

    save(jobdeck, job, "options/", opened(jobdeck, job, "options/"), name="New")

    assert (jobdeck.show(job)["name"], jobdeck.show(job)["options"]["arguments"]) == (
        "New",
        arguments,
    )


@pytest.mark.parametrize("carried", ["{", "[]", '{"name": 1}', "[" * 100_000])
def test_damaged_form_is_refused(jobdeck, carried):
    job = jobdeck.new_job()
    answer = jobdeck.htmx.post(page_of(job, "options/?save"), {"name": "New", "opened": carried})
    assert (answer.status_code, jobdeck.show(job)["name"]) == (422, job.name)


def test_stale_values_tab_does_not_shrink_a_sweep(jobdeck, sweep):
    save_values(jobdeck, sweep, mode=["slow", "fast"])
    tab = opened(jobdeck, sweep, "values/")
    save_values(jobdeck, sweep, size="1-12", loud="yes", mode="slow")

    save_values(jobdeck, sweep, tab, word="mine")

    assert stored_values(sweep) == {"size": "1-12", "word": "mine", "mode": "slow", "loud": "yes"}
    assert jobdeck.show(sweep)["options"]["array"] == "1-12"
    assert jobdeck.call("GET", f"jobs/{sweep.pk}/tasks")["count"] == 12


@pytest.mark.parametrize(
    ("button", "size"), [("Save with mine", "5"), ("Save with the other", "6")]
)
def test_value_changed_in_two_places_is_asked_about(jobdeck, sweep, button, size):
    tab = opened(jobdeck, sweep, "values/")
    save_values(jobdeck, sweep, size="6")

    question = save_values(jobdeck, sweep, tab, size="5", word="mine")

    assert "is now 6, and you have 5" in words(question)
    assert stored_values(sweep)["word"] == "w"
    save_values(jobdeck, sweep, OpenForm(question), button)
    assert (stored_values(sweep)["size"], stored_values(sweep)["word"]) == (size, "mine")


def test_values_saved_at_the_same_moment_leave_script_and_form_agreeing(
    jobdeck, sweep, monkeypatch
):
    tab, other_tab = opened(jobdeck, sweep, "values/"), opened(jobdeck, sweep, "values/")

    def overtake(job):
        monkeypatch.setattr(script_values, "shell_script_of", program_of)
        save_values(jobdeck, sweep, other_tab, word="theirs")
        return program_of(job)

    program_of = script_values.shell_script_of
    monkeypatch.setattr(script_values, "shell_script_of", overtake)

    assert save_values(jobdeck, sweep, tab, size="3").status_code == 409
    assert (stored_values(sweep)["size"], stored_values(sweep)["word"]) == ("1-10", "theirs")
    assert "theirs" in Path(sweep.directory, "job.sh").read_text()


def conditions(jobdeck, job):
    return {each["job"]: each["after"] for each in jobdeck.show(job)["starts_after"]}


def test_stale_start_after_dialog_keeps_what_was_chosen_elsewhere(jobdeck):
    job, removed, added, mine = (jobdeck.new_job() for _ in range(4))
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"starts_after": [{"job": removed.pk}]})
    dialog = opened(jobdeck, job, "starts-after/")
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"starts_after": [{"job": added.pk}]})

    save(jobdeck, job, "starts-after/", dialog, **{f"job-{mine.pk}": "end"})

    assert conditions(jobdeck, job) == {added.pk: "success", mine.pk: "end"}
    jobdeck.call("DELETE", f"jobs/{removed.pk}")
    refusal = save(jobdeck, job, "starts-after/", dialog, **{f"job-{removed.pk}": "end"})
    assert "has left the queue or been deleted" in words(refusal)


@pytest.mark.parametrize(
    ("button", "after"), [("Save with mine", "end"), ("Save with the other", "success")]
)
def test_condition_changed_in_two_places_is_asked_about(jobdeck, button, after):
    job, earlier = jobdeck.new_job(), jobdeck.new_job(name="first")
    dialog = opened(jobdeck, job, "starts-after/")
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"starts_after": [{"job": earlier.pk}]})

    question = save(jobdeck, job, "starts-after/", dialog, **{f"job-{earlier.pk}": "end"})

    assert "The condition on “first” is now succeeds, and you have ends" in words(question)
    assert conditions(jobdeck, job) == {earlier.pk: "success"}
    save(jobdeck, job, "starts-after/", OpenForm(question), button)
    assert conditions(jobdeck, job) == {earlier.pk: after}
