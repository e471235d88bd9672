"""What an admin reads in the audit log is what happened, on real Slurm."""

import html
import re
from urllib.parse import urlencode

import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from jobs.composer.models import Job, Run
from portal import restores
from portal.workers import tasks
from tests.support.pages.forms import OpenForm
from tests.support.portals.in_process import confirming, page_of

HELD = "#SBATCH --hold\ntrue"
SECRET = "xyzzy"


@pytest.fixture
def ada(jobdeck_site):
    return jobdeck_site.member("ada")


@pytest.fixture
def log(jobdeck_site):
    """Gives the events that a search finds, the earliest first, as the admin's page has them."""
    jobdeck_site.set_environment(JOBDECK_ADMINS="cy")
    admin = jobdeck_site.member("cy")

    def search(words="", columns=("action", "outcome")):
        page = admin.browser.get(f"/audit/?{urlencode({'q': words})}")
        assert page.status_code == 200
        rows = re.findall(r'<tr id="event-.*?</tr>', page.text, re.DOTALL)
        return [" | ".join(cell(row, name) for name in columns) for row in reversed(rows)]

    return search


def cell(row, name):
    found = re.search(rf'<td class="[^"]*\b{name}">(.*?)</td>', row, re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", "", found[1] if found else "")).split())


def details(log, words=""):
    return log(words, ["detail"])


def queued(member, name, script=HELD):
    job = member.submit(member.new_job(script, name=name))
    member.poll_until(lambda: Run.objects.get(job=job).entry_key)
    return Job.objects.get(pk=job.pk)


def confirm(member, address):
    assert member.htmx.post(address, confirming(member.htmx.get(address))).status_code == 200


def test_submit_waits_and_is_then_what_slurm_made_of_it(ada, log):
    job = ada.new_job(f"#SBATCH --partition={SECRET}\ntrue", name="benzene")

    ada.htmx.post(page_of(job, "submit/"))
    assert log("submit") == ["Submit | Waiting"]
    ada.work()
    assert log("submit") == log("refused") == ["Submit | Refused"]
    assert "Invalid partition name specified" in details(log, "submit")[0]

    ada.call("PUT", f"jobs/{job.pk}/files/job.sh", f"#!/bin/bash\n#SBATCH --{SECRET}\n".encode())
    ada.submit(job)
    assert "unrecognized option" in details(log, "submit")[1]
    assert SECRET not in str(details(log))

    ada.call("PUT", f"jobs/{job.pk}/files/job.sh", f"#!/bin/bash\n{HELD}\n".encode())
    ada.call("POST", f"jobs/{job.pk}/submit")
    ada.call("POST", f"jobs/{job.pk}/stop")
    scheduler_id = ada.submit(job).current_run.scheduler_id
    assert log("benzene")[-3:] == ["Submit | Skipped", "Stop | Done", "Submit | Done"]
    assert details(log)[-1] == f"ada's “benzene” on oakley, id {scheduler_id}"

    ada.htmx.post(page_of(job, "delete/"), {"stop": ""})
    assert log()[-2:] == ["Stop | Waiting", "Delete job | Waiting"]
    ada.poll_until(lambda: not Job.objects.exists())
    assert log()[-2:] == ["Stop | Done", "Delete job | Done"]


def test_only_what_was_done_is_logged_as_done(jobdeck_site, ada, log):
    job = ada.new_job(name="<b>mine</b>")
    options = page_of(job, "options/")
    stale = OpenForm(ada.browser.get(options))
    (ada.home / "shared templates").mkdir(exist_ok=True)

    ada.htmx.post("/jobs/new/shared/", {"cluster": "oakley", "path": "~/shared templates"})
    ada.htmx.post(f"{options}?save", stale.sent(time_limit=SECRET))
    ada.call("PATCH", f"jobs/{job.pk}", {"options": {"cores": 2}})
    ada.htmx.post(f"{options}?save", stale.sent(cores="3"))
    ada.request("PATCH", f"jobs/{job.pk}", {"options": {"cores": SECRET}})
    ada.htmx.post("/jobs/new/from-directory/", {"cluster": SECRET})
    ada.request("POST", f"jobs/{job.pk}/stop")
    jobdeck_site.member("ben").request("DELETE", f"jobs/{job.pk}")
    ada.call("POST", "actions", {"action": "hold", "ids": SECRET})
    # These only look.
    ada.htmx.post(options, stale.sent(cores="4"))
    ada.htmx.post(page_of(job, "checks/"), SECRET, "text/plain")
    ada.htmx.post("/jobs/new/preview/", {"template": "hello", "cluster": "oakley"})
    ada.htmx.post("/actions/new/?control=stop", {"way": "mine"})
    ada.call("POST", "actions", {"action": "stop", "filter": {}, "dry_run": True})

    assert log() == [
        "New job | Done",
        "Add shared folder | Done",
        "Change options | Refused",
        "Change options | Done",
        "Change options | Refused",
        "Change options | Refused",
        "New job | Refused",
        "Stop | Refused",
        "Delete job | Refused",
        "Hold | Skipped",
    ]
    assert "changed elsewhere" in details(log)[4]
    assert details(log, "ben")[0].startswith("ada's “<b>mine</b>” on oakley")
    assert SECRET not in str(details(log))


def test_name_or_id_finds_a_jobs_whole_story_after_it_is_gone(ada, log):
    job = ada.new_job(HELD, name="first")
    other = queued(ada, "other")
    ids = []

    def stop_after_submit(stop):
        run = ada.submit(job).current_run
        ada.poll_until(lambda: Run.objects.get(pk=run.pk).entry_key)
        ids.append(run.scheduler_id)
        stop(run.scheduler_id, Run.objects.get(pk=run.pk).entry_key)
        ada.wait_for_state(job, "cancelled")

    stop_after_submit(lambda id, key: ada.htmx.post(page_of(job, "stop/")))
    stop_after_submit(lambda id, key: ada.htmx.post(f"/active/oakley/{id}/stop/"))
    stop_after_submit(lambda id, key: confirm(ada, f"/actions/new/?control=stop&ticked={key}"))
    ada.call("PATCH", f"jobs/{job.pk}", {"name": "second"})
    stop_after_submit(lambda id, key: confirm(ada, f"/jobs/control/?control=stop&ticked={job.pk}"))
    stop_after_submit(lambda id, key: ada.call("POST", f"queue/oakley/{id}/stop"))
    stop_after_submit(lambda id, key: ada.call("POST", "actions", {"action": "stop", "ids": id}))
    ada.call("DELETE", f"jobs/{job.pk}")
    number = ids[0]
    ada.call("PATCH", f"jobs/{other.pk}", {"name": f"1{number} or {number}0"})

    thrice = ["Submit", "Stop"] * 3
    story = ["New job", "Write file", *thrice, "Change options", *thrice, "Delete job"]
    for word in ("first", "SECOND", ids[0], ids[-1]):
        assert log(word) == [f"{action} | Done" for action in story], word


def test_order_for_many_has_an_outcome_for_each(jobdeck_site, ada, log, slurm):
    array = queued(ada, "sweep", f"#SBATCH --array=1-9\n{HELD}").current_run.scheduler_id
    plain = [slurm.sbatch("cy", "--hold", "--wrap", "true") for _ in range(6)]
    admin = jobdeck_site.member("cy")
    jobdeck_site.poll()

    ada.call("POST", "actions", {"action": "stop", "ids": f"{array}_3"})
    admin.call("POST", "actions", {"action": "stop", "ids": " ".join([array, *plain])})
    assert log("stop") == ["Stop | Waiting", "Stop | 7 waiting"]
    jobdeck_site.work()

    stops = ["Stop | Done", "Stop | 1 refused 6 done"]
    for word in ("sweep", array, f"{array}_3"):
        assert log(word) == ["New job | Done", "Write file | Done", "Submit | Done", *stops], word
    [shown] = details(log, "refused")
    assert shown.startswith(f"ada's “sweep” on oakley, id {array}: refused")
    assert "denied" in shown
    assert f"id {plain[-1]}:" not in shown
    assert details(log, plain[-1])[0].startswith(f"cy's “wrap” on oakley, id {plain[-1]}: done")


def test_work_that_ends_without_an_answer_does_not_wait_for_ever(ada, log):
    job = ada.new_job()
    ada.call("POST", f"jobs/{job.pk}/submit")
    Run.objects.update(state="ended")

    tasks.recover()

    assert log("submit") == ["Submit | Unknown"]


def test_events_of_version_0_2_0_are_no_more_certain_than_they_were(ada, log):
    job = ada.submit(ada.new_job(HELD, name="benzene"))
    about = "(ada's “benzene” on oakley)"
    stored = [
        ("Sign in", "by password, as ada", "accepted"),
        ("New job", "/jobs/new/shared/", "accepted"),
        ("Submit", f"/api/v1/jobs/{job.pk}/submit {about}", "accepted"),
        ("Write file", f"/jobs/{job.pk}/files/save/ job.sh {about}", "refused"),
    ]
    earlier = [("accounts", "0001_initial")]
    try:
        MigrationExecutor(connection).migrate(earlier)
        state = MigrationExecutor(connection).loader.project_state(earlier)
        events = state.apps.get_model("accounts", "AuditEvent").objects
        events.all().delete()
        for action, detail, outcome in stored:
            events.create(user="ada", address="::1", action=action, detail=detail, outcome=outcome)
    finally:
        executor = MigrationExecutor(connection)
        executor.migrate(executor.loader.graph.leaf_nodes())

    assert log() == [
        "Sign in | Done",
        "New job | Requested",
        "Submit | Requested",
        "Write file | Refused",
    ]
    for shown, (_, detail, _) in zip(details(log), stored, strict=True):
        assert shown.startswith(detail)
        assert ("An earlier version named this action" in shown) == detail.startswith("/")
    assert log(job.current_run.scheduler_id)[-2:] == log("benzene")


def test_deletion_that_a_restore_cancelled_is_not_done_by_a_later_one(jobdeck_site, ada, log):
    job = queued(ada, "benzene")
    ada.htmx.post(page_of(job, "delete/"), {"stop": ""})
    sessions = list(Session.objects.all())
    restores.declare()
    Session.objects.bulk_create(sessions)  # in place of signing in again

    Run.objects.update(state="ended")
    ada.htmx.post(page_of(job, "delete/"))

    assert log("delete") == ["Delete job | Unknown", "Delete job | Done"]
