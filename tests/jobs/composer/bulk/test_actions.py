"""Submitting, moving, archiving and deleting many jobs together."""

from pathlib import Path

import pytest

from jobs.composer.bulk import plans
from jobs.composer.models import Job, Project, Run
from tests.support.pages.forms import OpenForm
from tests.support.portals.in_process import words


def dialog(jobdeck, action, *jobs, query=""):
    ticks = "".join(f"&ticked={job.pk}" for job in jobs)
    return jobdeck.htmx.get(f"/jobs/ticked/{action}/?{query}{ticks}")


def confirm(jobdeck, action, shown, **typed):
    return jobdeck.htmx.post(f"/jobs/ticked/{action}/", OpenForm(shown).sent(**typed))


def files_box(shown):
    return shown.text.split('name="files" value="')[1].partition('"')[0]


def act(jobdeck, action, *jobs, **more):
    order = {"action": action, "jobs": [job.pk for job in jobs], **more}
    return jobdeck.call("POST", "job-actions", order)


def start_after(jobdeck, later, earlier):
    jobdeck.call("PATCH", f"jobs/{later.pk}", {"starts_after": [{"job": earlier.pk}]})


def in_place(jobdeck, path, name):
    made = jobdeck.call("POST", "jobs", {"path": str(path), "in_place": True, "name": name})
    return Job.objects.get(pk=made["id"])


def test_ticked_chain_is_submitted_in_order_and_only_once(jobdeck):
    first = jobdeck.new_job("echo 1 >> ~/order", name="first")
    second = jobdeck.new_job("echo 2 >> ~/order", name="second")
    unticked, orphan = jobdeck.new_job(name="unticked"), jobdeck.new_job(name="orphan")
    last = jobdeck.new_job(name="last")
    for later, earlier in ((second, first), (orphan, unticked), (last, orphan)):
        start_after(jobdeck, later, earlier)

    shown = dialog(jobdeck, "submit", last, orphan, second, first)
    assert "first Not submitted second Not submitted 2 jobs are skipped" in words(shown)
    assert "orphan: It starts after “unticked”, which has not been submitted." in words(shown)
    assert "last: It starts after “orphan”, which is skipped." in words(shown)
    assert not Run.objects.exists()

    assert "Submitting 2 jobs." in confirm(jobdeck, "submit", shown)["HX-Trigger"]
    jobdeck.wait_for_state(second, "completed")
    assert (jobdeck.home / "order").read_text() == "1\n2\n"

    assert "submitted meanwhile" in confirm(jobdeck, "submit", shown).text
    assert Run.objects.count() == 2


@pytest.mark.also_on_postgresql
def test_confirmation_acts_only_on_the_matching_jobs_that_it_showed(jobdeck, monkeypatch):
    Job.objects.bulk_create(Job(owner=jobdeck.user, name=f"scan {n}") for n in range(60))
    Job.objects.create(owner=jobdeck.user, name="other")
    shown = dialog(jobdeck, "move", query="matching=on&q=scan")
    Job.objects.create(owner=jobdeck.user, name="scan, made later")
    Job.objects.filter(name="scan 7").delete()

    moved = confirm(jobdeck, "move", shown, new_project="Scans")

    project = Project.objects.get()
    assert moved["HX-Redirect"] == f"/jobs/?project={project.pk}"
    assert project.jobs.count() == 59
    assert confirm(jobdeck, "move", shown, new_project="Scans").status_code == 409

    shown = dialog(jobdeck, "archive", query=f"matching=on&project={project.pk}")
    confirm(jobdeck, "archive", shown)
    assert Job.objects.filter(is_archived=False).count() == 2
    order = {"action": "unarchive", "filter": {"archived": True, "q": "scan 5"}}
    assert len(jobdeck.call("POST", "job-actions", order)["jobs"]) == 15

    monkeypatch.setattr(plans, "MAX_JOBS", 10)
    assert dialog(jobdeck, "delete", query="matching=on").status_code == 413
    assert dialog(jobdeck, "delete").text == "Tick some jobs first."


def test_job_that_was_submitted_since_the_preview_is_neither_archived_nor_deleted(jobdeck):
    job = jobdeck.new_job()
    previews = {action: dialog(jobdeck, action, job) for action in ("archive", "delete")}
    jobdeck.call("POST", f"jobs/{job.pk}/submit")

    for action, shown in previews.items():
        assert confirm(jobdeck, action, shown).status_code == 409
        assert "queued or running" in act(jobdeck, action, job)["skipped"][0]["reason"]
    assert list(Job.objects.values_list("is_archived", "deletion")) == [(False, "")]


def test_delete_says_what_it_destroys_and_spares_the_rest(jobdeck):
    plain, host, busy = (jobdeck.new_job(name=name) for name in ("plain", "host", "busy"))
    guest = in_place(jobdeck, host.directory, "guest")
    stays = in_place(jobdeck, busy.directory, "stays")
    (jobdeck.home / "own").mkdir()
    own = in_place(jobdeck, jobdeck.home / "own", "own")
    start_after(jobdeck, stays, plain)
    ticked = (plain, host, guest, busy, own)

    shown = dialog(jobdeck, "delete", *ticked)
    assert "Delete 5 jobs" in words(shown)
    assert "for good 2 directories," in words(shown)
    assert "1 other job starts after these" in words(shown)
    assert "The files of 2 jobs stay in any case busy: The job “stays” runs in" in words(shown)
    files = act(jobdeck, "delete", *ticked, files=True, dry_run=True)["files"]
    assert files["directories"] == sorted([plain.directory, host.directory])
    assert files["disk_bytes"] > 0

    jobdeck.call("DELETE", f"jobs/{stays.pk}")  # The dialog has still promised to keep those files.
    confirm(jobdeck, "delete", shown, files=files_box(shown))
    assert Job.objects.count() == 5, "the request leaves the work to a worker"
    jobdeck.work()

    assert not Job.objects.exists()
    assert [job.name for job in ticked if Path(job.directory).exists()] == ["busy", "own"]


def test_directory_stays_while_a_job_that_is_being_deleted_still_runs_in_it(jobdeck):
    host = jobdeck.new_job()
    guest = in_place(jobdeck, host.directory, "guest")
    Run.objects.create(job=guest, number=1, state="running")
    Job.objects.filter(pk=guest.pk).update(deletion="record")

    assert jobdeck.request("DELETE", f"jobs/{host.pk}?files=true").status_code == 409
    assert Path(host.directory).exists()


def test_delete_keeps_files_by_default_and_survives_a_lost_message(jobdeck):
    by_page, by_api = jobdeck.new_job(), jobdeck.new_job()
    confirm(jobdeck, "delete", dialog(jobdeck, "delete", by_page))
    act(jobdeck, "delete", by_api)
    jobdeck.take_messages()
    assert act(jobdeck, "submit", by_api)["skipped"][0]["reason"] == "The job is being deleted."

    jobdeck.poll()

    assert not Job.objects.exists()
    assert Path(by_page.directory, "job.sh").exists()
    assert Path(by_api.directory, "job.sh").exists()


def test_stop_of_all_that_match_keeps_to_the_project(jobdeck):
    project = jobdeck.call("POST", "projects", {"name": "p"})["id"]
    for job in (jobdeck.new_job(name="inside", project=project), jobdeck.new_job(name="outside")):
        jobdeck.call("POST", f"jobs/{job.pk}/submit")

    shown = words(jobdeck.htmx.get(f"/jobs/control/?control=stop&project={project}"))

    assert "inside" in shown
    assert "outside" not in shown
    jobdeck.take_messages()


def test_too_many_submits_are_refused_before_any_is_made(jobdeck):
    jobs = (Job(owner=jobdeck.user, cluster="local", script="a.sh") for _ in range(201))
    Job.objects.bulk_create(jobs)

    answer = jobdeck.request("POST", "job-actions", {"action": "submit", "filter": {}})

    assert answer.status_code == 413
    assert not Run.objects.exists()


def test_api_refuses_an_order_that_is_not_clear(jobdeck):
    for order in (
        {"action": "delete"},
        {"action": "delete", "jobs": [1], "filter": {}},
        {"action": "delete", "filter": {"projekt": 1}},
        {"action": "move", "jobs": [1]},
        {"action": "archive", "jobs": [1], "files": True},
    ):
        assert jobdeck.request("POST", "job-actions", order).status_code == 422, order
