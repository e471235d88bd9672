"""Importing Job Composer's data, with a scheduler that says what the test tells it to."""

import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection

from jobs.composer.models import Job, OnDemandHome
from jobs.composer.ondemand import database
from portal.workers import tasks
from scheduler.model.errors import TimedOut, Unreachable
from scheduler.model.states import Cause
from tests.jobs.active import scripted
from tests.jobs.active.scripted import NOON, job
from tests.jobs.composer.ondemand.job_composer import (
    JobComposer,
    jobs_by_name,
    notes_in,
    run_import,
)
from tests.support.portals.in_process import page_of, words

OFFER = "/jobs/ondemand/offer/"
REPORT = "/jobs/ondemand/report/oakley/"
DAY = timedelta(days=1)


@pytest.fixture
def oakley(jobdeck, monkeypatch):
    return scripted.install(jobdeck, monkeypatch)["oakley"]


@pytest.fixture
def composer(jobdeck, oakley):
    return JobComposer(jobdeck.home)


def states(jobdeck):
    return {name: each["state"] for name, each in jobs_by_name(jobdeck).items()}


def counts(added=0, already_there=0, left_out=0):
    return {"added": added, "already_there": already_there, "left_out": left_out}


def test_database_imports_whole_and_once(jobdeck, composer):
    attributes = json.dumps(
        {"account": "PZS1", "job_array_request": "1-4", "copy_environment": "0"}
    )
    draft = composer.add("Müller's <b>draft</b>", job_attrs=attributes, at=NOON - DAY)
    for number, status in enumerate([None, *"UQHRSCF"], 1):
        directory = composer.add(f"was {status}", str(number), status, at=NOON)
    (directory / "slurm-8.out").write_text("the result\n")
    composer.add("elsewhere", batch_host="ruby", at=NOON + DAY)
    composer.template("one", "name: Benzène\nhost: oakley\nscript: main_job.sh\nnotes: Mine")
    before = composer.snapshot()

    report = run_import(jobdeck)

    assert (report["jobs"], report["templates"]) == (counts(10), counts(1))
    assert (report["notes"], report["problem"]) == ([], "")
    (newest, *submitted, oldest) = jobs_by_name(jobdeck).values()
    assert (newest["cluster"], newest["state"]) == ("ruby", "draft")
    assert [each["state"] for each in submitted] == ["ended"] * 8
    assert (oldest["name"], oldest["directory"]) == ("Müller's <b>draft</b>", str(draft))
    assert (oldest["options"]["account"], oldest["options"]["array"]) == ("PZS1", "1-4")
    failed = Job.objects.get(name="was F")
    assert "as it does a job that was stopped" in jobdeck.read(page_of(failed, "runs/1/"))
    assert "slurm-8.out" in jobdeck.read(page_of(failed, "runs/1/panes/"))
    for page in ("", "options/", "files/", "output/", "usage/", "runs/"):
        jobdeck.read(page_of(failed, page))
    template = jobdeck.call("GET", "templates")["items"][0]
    assert template["name"] == "Benzène"
    assert (
        "from a template"
        in Path(jobdeck.new_job(template=template["id"]).directory, "main_job.sh").read_text()
    )

    jobdeck.call("DELETE", f"jobs/{failed.pk}?files=true")
    again = run_import(jobdeck, "ruby")  # which has the same home

    assert (again["jobs"], again["templates"]) == (counts(0, 10), counts(0, 1))
    assert "was F" not in states(jobdeck)
    assert composer.snapshot() == before


def test_accounting_is_believed_only_of_the_same_job(jobdeck, composer, oakley):
    names = ["failed", "reused", "another's", "earlier", "requeued", "array"]
    places = [composer.add(name, str(number), at=NOON) for number, name in enumerate(names, 1)]
    oakley.accounting = [
        job(1, "failed", cause=Cause.MEMORY, started_at=NOON, ended_at=NOON + DAY),
        job(2, "completed", submitted_at=NOON + DAY, directory=str(places[1])),
        job(3, "completed", user="ben"),
        job(4, "completed", submitted_at=NOON - DAY, restarts=1, directory=str(places[3])),
        job(5, "completed", submitted_at=NOON + DAY, restarts=1, directory=str(places[4])),
        job("6_1", "completed"),
        job("6_2", "failed", cause=Cause.EXIT_CODE, exit_code=3),
    ]

    run_import(jobdeck)

    expected = dict.fromkeys(names, "ended")
    expected |= {"failed": "failed", "requeued": "completed", "array": "failed"}
    assert states(jobdeck) == expected
    runs = {each.name: each.current_run for each in Job.objects.all()}
    assert (runs["failed"].cause, runs["failed"].ended_at) == ("memory", NOON + DAY)
    assert runs["array"].task_counts == {"completed": 1, "failed": 1}


def test_id_that_is_reused_after_the_import_is_another_job(jobdeck, composer, oakley):
    composer.add("old", "7")
    run_import(jobdeck)
    oakley.queue = [job(7)]
    jobdeck.poll()
    assert states(jobdeck) == {"old": "ended"}


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_jobs_in_the_queue_are_followed_and_can_be_stopped(jobdeck, composer, oakley, is_mirrored):
    composer.add("runs", "1", "Q", at=NOON)
    composer.add("waits", "2", "C", at=NOON)  # OnDemand says so too when a scheduler is silent
    oakley.queue = [job(1, started_at=NOON), job("2_[1-9]", "held", task_count=9)]
    if is_mirrored:
        jobdeck.poll()

    run_import(jobdeck)

    assert states(jobdeck) == {"runs": "running", "waits": "held"}
    jobdeck.call("POST", f"jobs/{jobs_by_name(jobdeck)['waits']['id']}/stop")
    oakley.queue[0] = replace(oakley.queue[0], state=scripted.State.COMPLETED)
    jobdeck.poll()
    assert states(jobdeck) == {"runs": "completed", "waits": "cancelled"}


def test_jobs_wait_for_a_scheduler_that_is_down(jobdeck, composer, oakley, monkeypatch):
    composer.add("done", "1", at=NOON)
    composer.add("on ruby", "1", at=NOON, batch_host="ruby")
    oakley.accounting = [job(1, "completed")]
    with monkeypatch.context() as outage:
        outage.setattr(
            scripted.ScriptedInventory, "list_queues", lambda self: self.adapter.look_up([])
        )
        oakley.fail("look up", Unreachable("No contact"))
        report = run_import(jobdeck)
    assert report["jobs"] == counts(1, left_out=1)
    assert "Oakley did not answer, so import again later. No contact" in jobdeck.read(REPORT)

    oakley.before.clear()
    assert run_import(jobdeck)["jobs"] == counts(1, 1)
    assert states(jobdeck) == {"done": "completed", "on ruby": "ended"}


def test_failed_look_up_ends_no_job_that_may_be_running(jobdeck, composer, oakley):
    composer.add("done", "1", "C")
    composer.add("running", "2", "R")
    oakley.fail("look up", TimedOut("Too slow"))
    assert "may still be in the queue" in notes_in(run_import(jobdeck))["running"]
    assert states(jobdeck) == {"done": "ended"}


def test_odd_rows_hide_no_other_and_are_explained(jobdeck, composer):
    shutil.rmtree(composer.add("gone", "1"))
    composer.add("nowhere", staged_dir=None)
    composer.add("outside", script_name="../../x.sh")
    composer.add("no script", script_name="missing.sh")
    composer.add("options", job_attrs=json.dumps({"account": "a b", "job_array_request": "9-1"}))
    composer.add("bad id", "--all; rm")
    composer.add("retired", "5.head", batch_host="glenn")
    composer.add(None, job_attrs="[" * 5000, created_at="soon", updated_at="9999-12-31T23:59-23:00")
    composer.add(b"caf\xe9\0" + b"x" * 300, job_attrs=None)
    composer.template("broken", "name: [")
    composer.template("no manifest")
    (composer.root / "templates/dangling").symlink_to("/nowhere")

    report = run_import(jobdeck)

    assert (report["jobs"], report["templates"]) == (counts(8, 0, 1), counts(2, 0, 1))
    expected = {
        "nowhere": "no directory",
        "dangling": "does not exist",
        "gone": "no longer exists",
        "outside": "names no script",
        "no script": "missing.sh does not exist",
        "options": "array was not kept",
        "bad id": "no readable job id",
        "broken": "not valid YAML",
    }
    notes = notes_in(report)
    assert notes.keys() == expected.keys()
    for name, text in expected.items():
        assert text in notes[name]
    assert "no cluster here by the name of glenn, so those jobs go to Oakley" in jobdeck.read(
        REPORT
    )
    assert {"Job 8", "caf\ufffd\ufffd" + "x" * 195} <= states(jobdeck).keys()
    assert "no manifest" in [each["name"] for each in jobdeck.call("GET", "templates")["items"]]


def test_changes_that_are_only_in_the_write_ahead_log_come_too(jobdeck, composer):
    with closing(composer.connect()) as ondemand:
        ondemand.executescript("PRAGMA journal_mode = WAL; SELECT * FROM jobs")
        composer.add("latest")
        assert b"latest" not in composer.file.read_bytes()
        run_import(jobdeck)
    assert states(jobdeck) == {"latest": "draft"}

    before = composer.snapshot()  # a reader of this database would make two files beside it
    assert run_import(jobdeck)["jobs"] == counts(0, 1)
    assert composer.snapshot() == before


def spoiled_by(sql):
    def spoil(composer):
        with closing(composer.connect()) as ondemand:
            ondemand.executescript(sql)

    return spoil


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
ENDLESS_VIEW = f"""DROP TABLE jobs; CREATE VIEW jobs AS {ENDLESS} SELECT
    i AS workflow_id, i AS status, i AS job_cache, i AS created_at, i AS updated_at FROM n"""


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda c: c.file.write_text("not a database" * 20), "is damaged"),
        (lambda c: c.file.write_bytes(c.file.read_bytes()[:5000]), "is damaged"),
        (lambda c: os.truncate(c.file, 10 * 1024**3), "(10 GiB) is over 64 MiB"),
        (lambda c: Path(f"{c.file}-journal").write_bytes(b"\xd9\xd5"), "or was cut off"),
        (spoiled_by("DROP TABLE workflows"), "it has no workflows.id"),
        (spoiled_by(ENDLESS_VIEW), "is not Job Composer's"),
        (
            spoiled_by("ALTER TABLE jobs DROP status; ALTER TABLE jobs ADD status AS (hex(id))"),
            "it has no jobs.status",
        ),
        (
            spoiled_by(f"{ENDLESS} INSERT INTO workflows (name) SELECT i FROM n LIMIT 20000"),
            "more than 20,000 jobs",
        ),
    ],
    ids=["text", "cut", "huge", "journal", "table", "view", "computed", "many"],
)
def test_unreadable_database_is_explained_and_templates_still_come(
    jobdeck, composer, spoil, reason
):
    composer.add("job")
    composer.template("one")
    spoil(composer)
    report = run_import(jobdeck)
    assert reason in report["problem"]
    assert (report["jobs"], report["templates"]) == (counts(), counts(1))


def test_database_that_changes_while_it_is_copied_is_copied_again(jobdeck, composer, monkeypatch):
    copy, late = database._copy, ["late"]

    def copy_and_change(*arguments):
        digest = copy(*arguments)
        while late:
            composer.add(late.pop())
        return digest

    monkeypatch.setattr(database, "_copy", copy_and_change)
    run_import(jobdeck)
    assert states(jobdeck) == {"late": "draft"}


def test_two_imports_at_once_add_each_thing_once(jobdeck, composer, oakley):
    for number in range(1, 6):
        composer.add(f"job {number}", str(number))
        composer.template(f"template {number}")
    oakley.before["look up"] = threading.Barrier(2, timeout=60).wait  # both found nothing imported
    for cluster in ("oakley", "oakley", "ruby"):
        jobdeck.call("POST", f"clusters/{cluster}/ondemand-import", {})

    def carry_out(message):
        with closing(connection):
            message()

    with ThreadPoolExecutor(2) as workers:
        assert len(list(workers.map(carry_out, jobdeck.take_messages()))) == 2

    assert Job.objects.count() == len(list((jobdeck.home / "jobdeck/templates").iterdir())) == 5
    for kind in ("jobs", "templates"):
        both = [home.report[kind] for home in OnDemandHome.objects.all()]
        assert [sum(each[key] for each in both) for key in counts()] == [5, 5, 0]


def test_recovery_resumes_an_import_whose_message_was_lost(jobdeck, composer, monkeypatch):
    later = scripted.movable_clock(monkeypatch)
    composer.add("job")
    jobdeck.call("POST", "clusters/oakley/ondemand-import", {})
    jobdeck.take_messages()
    assert "0 jobs imported so far" in jobdeck.read(REPORT)
    other = jobdeck.request("POST", "clusters/oakley/ondemand-import", {"directory": "~/x"})
    assert other.status_code == 409
    later(seconds=5)
    tasks.recover()
    jobdeck.work()
    assert "1 job imported." in jobdeck.read(REPORT)


def test_offer_comes_once_there_is_data_and_stays_dismissed(jobdeck, oakley, monkeypatch):
    later = scripted.movable_clock(monkeypatch)
    jobdeck.read("/jobs/")
    assert not OnDemandHome.objects.exists()  # the page itself looks at no cluster
    assert not jobdeck.read(OFFER)
    JobComposer(jobdeck.home)
    assert not jobdeck.read(OFFER)
    later(hours=25)
    assert jobdeck.read(OFFER).count("Job Composer on") == 1
    assert words(jobdeck.htmx.post(OFFER)) == ""
    later(hours=25)
    assert not jobdeck.read(OFFER)


def test_portal_with_another_name(jobdeck, oakley):
    JobComposer(jobdeck.home, "awesim").add("job")
    assert jobdeck.request("GET", "clusters/oakley/ondemand-import").status_code == 404
    assert "Job Composer has no data in" in run_import(jobdeck)["problem"]
    assert "See the last import" in jobdeck.read("/jobs/ondemand/")
    form = {"cluster": "oakley", "directory": "~/awesim/data/sys/myjobs/production.sqlite3"}
    assert jobdeck.htmx.post("/jobs/ondemand/", form)["HX-Redirect"] == REPORT
    jobdeck.work()
    assert states(jobdeck) == {"job": "draft"}
