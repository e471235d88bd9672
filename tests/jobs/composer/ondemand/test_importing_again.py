"""A second import brings nothing back or twice, and repairs what version 0.2.0 imported."""

import json
import os
import shutil
from importlib import import_module

import pytest
from django.apps import apps

from jobs.composer.models import Job, Run
from jobs.composer.ondemand import environment
from tests.jobs.active import scripted
from tests.jobs.active.scripted import NOON
from tests.jobs.composer.ondemand.job_composer import JobComposer, notes_in, run_import


@pytest.fixture
def composer(jobdeck, monkeypatch):
    scripted.install(jobdeck, monkeypatch)
    return JobComposer(jobdeck.home)


@pytest.fixture
def own_templates(jobdeck):
    return jobdeck.home / "jobdeck/templates"


def upgrade():
    """Forget what version 0.2.0 did not record, and do what the migration does."""
    apps.get_model("composer", "ImportedTemplate").objects.all().delete()
    apps.get_model("composer", "UnconfirmedRun").objects.all().delete()
    migration = import_module("jobs.composer.migrations.0004_ondemand_records")
    migration.note_earlier_imports(apps, None)


@pytest.mark.parametrize("cluster", ["oakley", "ruby"])
def test_template_that_was_deleted_or_renamed_does_not_come_back(
    jobdeck, composer, own_templates, cluster
):
    for name in ("deleted", "renamed here", "renamed there"):
        composer.template(name, f"name: {name}")
    run_import(jobdeck)
    jobdeck.htmx.post("/jobs/templates/oakley:deleted-ondemand/delete/")
    (own_templates / "renamed here-ondemand").rename(own_templates / "better")
    (composer.root / "templates/renamed there").rename(composer.root / "templates/other")
    shutil.copytree(composer.root / "templates/deleted", composer.root / "templates/new")

    report = run_import(jobdeck, cluster)

    assert report["templates"] == {"added": 1, "already_there": 3, "left_out": 0}
    assert sorted(os.listdir(own_templates)) == ["better", "new-ondemand", "renamed there-ondemand"]


def test_deleted_template_stays_away_when_its_original_changes(jobdeck, composer, own_templates):
    original = composer.template("one")
    run_import(jobdeck)
    shutil.rmtree(own_templates / "one-ondemand")
    (original / "main_job.sh").write_text("changed")

    run_import(jobdeck)

    assert not os.listdir(own_templates)


def test_other_portals_template_of_the_same_name_is_not_taken_for_it(
    jobdeck, composer, own_templates
):
    composer.template("one")
    JobComposer(jobdeck.home, "awesim").template("one", "name: Another")
    run_import(jobdeck)

    report = run_import(jobdeck, directory="~/awesim/data/sys/myjobs")
    assert "Rename that directory" in notes_in(report)["one"]

    (own_templates / "one-ondemand").rename(own_templates / "first")
    assert run_import(jobdeck, directory="~/awesim/data/sys/myjobs")["templates"]["added"] == 1


def test_copy_keeps_the_script_that_the_originals_directory_lists_first(jobdeck, composer):
    original = composer.template("many", "name: Many")
    for letter in "zyxabcdefghi":
        (original / f"{letter}.sh").touch()

    run_import(jobdeck)

    first = next(name for name in os.listdir(original) if name.endswith(".sh"))
    assert jobdeck.new_job(template="oakley:many-ondemand").script == first


@pytest.mark.parametrize("cluster", ["oakley", "ruby"])
def test_templates_from_before_the_upgrade_do_not_come_twice(
    jobdeck, composer, own_templates, cluster
):
    for name in ("kept", "deleted", "renamed"):
        composer.template(name)
    (composer.root / "templates/left out").symlink_to(jobdeck.home / "later")
    run_import(jobdeck)
    upgrade()
    shutil.rmtree(own_templates / "deleted-ondemand")
    (own_templates / "renamed-ondemand").rename(own_templates / "better")
    shutil.copytree(own_templates / "better", jobdeck.home / "later")
    composer.template("new")

    for _ in range(2):
        run_import(jobdeck, cluster)

    expected = ["better", "kept-ondemand", "left out-ondemand", "new-ondemand"]
    assert sorted(os.listdir(own_templates)) == expected


def test_jobs_from_before_the_upgrade_are_repaired_once(jobdeck, composer, monkeypatch):
    monkeypatch.setitem(environment.BY_SCHEDULER, "scripted", environment.Arguments(("-V",)))
    ticked = json.dumps({"copy_environment": "1"})
    for name in ("untouched", "completed here", "own arguments", "deleted"):
        composer.add(name, script_name="bin/go.sh", job_attrs=ticked)
    composer.add("running", "7", "R", at=NOON, batch_host="glenn")
    run_import(jobdeck)
    Job.objects.update(cluster="oakley", option_values={}, starts_beside_script=False)
    Run.objects.update(cluster="oakley", state="ended")
    upgrade()
    Job.objects.get(name="completed here").runs.create(number=1, command="qsub", state="completed")
    Job.objects.filter(name="own arguments").update(option_values={"arguments": ["-h"]})
    Job.objects.filter(name="deleted").delete()

    report = run_import(jobdeck)

    assert (report["jobs"]["added"], report["jobs_repaired"]) == (0, 3)
    assert {
        job.name: (job.cluster, job.state, job.starts_beside_script, job.options.arguments)
        for job in Job.objects.all()
    } == {
        "untouched": ("oakley", "draft", True, ("-V",)),
        "completed here": ("oakley", "draft", False, ()),
        "own arguments": ("oakley", "draft", True, ("-h",)),
        "running": ("glenn", "running", False, ()),
    }
    assert "3 jobs from an earlier import were" in jobdeck.read("/jobs/ondemand/report/oakley/")
    Job.objects.update(option_values={})
    assert run_import(jobdeck)["jobs_repaired"] == 0
