"""What becomes of “Start after” when a job is copied or moved, or its earlier job goes."""

from datetime import timedelta

from django.utils import timezone

from jobs.active.history import retention
from jobs.active.models import QueueEntry
from jobs.composer.models import Job
from scheduler.adapters.local import LocalAdapter
from scheduler.model.dependencies import After
from tests.support.adapters.capabilities import declare
from tests.support.pages.forms import OpenForm
from tests.support.portals.in_process import page_of, words
from tests.support.portals.personal import LOCAL_CONFIG

SCRATCH = '[clusters.scratch]\nscheduler = "local"\njobs_dir = "~/scratch"'


def job_after(jobdeck, name="second", **condition):
    job = jobdeck.new_job("true", name=name, cluster="local")
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"starts_after": [condition]})
    return job


def test_copy_keeps_its_conditions_and_the_dialog_says_so(jobdeck):
    job = job_after(jobdeck, job=jobdeck.new_job(name="first").pk, after="end")

    copy = jobdeck.call("POST", "jobs", {"copy_of": job.pk})

    assert copy["starts_after"] == jobdeck.show(job)["starts_after"] != []
    assert copy["starts_after_dropped"] == []
    assert "the copy starts after: “first” ends" in jobdeck.read(page_of(job, "copy/"))


def test_copy_on_another_cluster_says_which_conditions_it_cannot_keep(jobdeck):
    jobdeck.configure(LOCAL_CONFIG + SCRATCH)
    job = job_after(jobdeck, job=jobdeck.new_job(name="first", cluster="local").pk)

    dialog = jobdeck.read(page_of(job, "copy/", cluster="scratch"))
    made = jobdeck.browser.post(
        page_of(job, "copy/"), {"name": "x", "cluster": "scratch"}, follow=True
    )
    copy = jobdeck.call("POST", "jobs", {"copy_of": job.pk, "cluster": "scratch"})

    assert "cannot keep this condition: Start after “first” succeeds" in dialog
    assert "the copy does not wait until “first” succeeds" in words(made)
    assert copy["starts_after"] == []
    assert copy["starts_after_dropped"] == [{"after": "success", "name": "first"}]


def test_move_says_which_earlier_jobs_stay_behind(jobdeck):
    jobdeck.configure(LOCAL_CONFIG + SCRATCH)
    job = job_after(jobdeck, job=jobdeck.new_job(name="first", cluster="local").pk)
    tab = OpenForm(jobdeck.browser.get(page_of(job, "options/")))

    preview = jobdeck.htmx.post(page_of(job, "options/"), tab.sent(cluster="scratch"))

    assert "this job cannot start after “first”" in words(preview)


def test_delete_dialog_names_the_jobs_that_wait_and_what_becomes_of_them(jobdeck):
    first = jobdeck.submit(jobdeck.new_job("sleep 600"))
    job_after(jobdeck, "draft", job=first.pk)
    jobdeck.submit(job_after(jobdeck, "hopeful", job=first.pk))
    jobdeck.submit(job_after(jobdeck, "tidier", job=first.pk, after="end"))

    dialog = jobdeck.read(page_of(first, "delete/"))

    assert "3 jobs start after this one" in dialog
    assert "draft will show that this job is gone" in dialog
    assert "hopeful is in the queue, and can never start" in dialog
    assert "tidier is in the queue, and may start as soon as" in dialog


def test_job_whose_earlier_job_was_deleted_is_not_submitted_until_the_condition_goes(jobdeck):
    first = jobdeck.new_job()
    job = job_after(jobdeck, job=first.pk)
    jobdeck.call("PATCH", f"jobs/{first.pk}", {"name": "first"})

    jobdeck.call("DELETE", f"jobs/{first.pk}")

    for query in ("", "?chain=true"):
        refusal = jobdeck.request("POST", f"jobs/{job.pk}/submit{query}")
        assert refusal.status_code == 409
        assert "“first”, which is gone" in refusal.json()["detail"]
    assert jobdeck.htmx.post(page_of(job, "submit/")).status_code == 409
    assert "a job that is gone. Start after “first” succeeds" in jobdeck.read(page_of(job))
    for shown in (jobdeck.show(job), jobdeck.call("POST", "jobs", {"copy_of": job.pk})):
        assert shown["starts_after"] == []
        assert shown["starts_after_gone"] == [{"after": "success", "name": "first"}]
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"starts_after": []})
    assert jobdeck.run(job).state == "completed"


def test_shell_job_that_leaves_history_is_missed(jobdeck):
    ended = jobdeck.run(jobdeck.new_job("true", name="shell"))
    key = ended.current_run.entry_key
    Job.objects.filter(pk=ended.pk).delete()
    job = job_after(jobdeck, entry=key)
    long_ago = timezone.now() - timedelta(days=5000)
    QueueEntry.objects.update(ended_at=long_ago, changed_at=long_ago, is_listed=False)

    retention.forget_old()

    assert not QueueEntry.objects.exists()
    assert jobdeck.request("POST", f"jobs/{job.pk}/submit").status_code == 409
    assert jobdeck.show(job)["starts_after_gone"] == [{"after": "success", "name": "shell"}]


def test_submitting_knowingly_removes_only_the_conditions_that_were_shown(jobdeck):
    first, other, job = jobdeck.new_job(), jobdeck.new_job(), jobdeck.new_job("true")
    wanted = [{"job": first.pk}, {"job": other.pk}]
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"starts_after": wanted})
    jobdeck.call("DELETE", f"jobs/{first.pk}")
    address = page_of(job, "starts-after/submit/")
    dialog = OpenForm(jobdeck.htmx.get(address))
    jobdeck.call("DELETE", f"jobs/{other.pk}")

    assert jobdeck.htmx.post(address, dialog.sent()).status_code == 409
    assert len(jobdeck.show(job)["starts_after_gone"]) == 2
    jobdeck.htmx.post(address, OpenForm(jobdeck.htmx.get(address)).sent())
    assert (jobdeck.show(job)["state"], jobdeck.show(job)["starts_after_gone"]) == (
        "submitting",
        [],
    )


def test_dialog_removes_a_condition_that_cannot_be_met_only_when_told_to(jobdeck, monkeypatch):
    first, other, job = jobdeck.new_job(), jobdeck.new_job(), jobdeck.new_job()
    wanted = [{"job": first.pk}, {"job": other.pk}]
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"starts_after": wanted})
    jobdeck.call("DELETE", f"jobs/{first.pk}")
    declare(monkeypatch, LocalAdapter, "dependency_rules", kinds=frozenset({After.END}))
    address = page_of(job, "starts-after/")
    dialog = OpenForm(jobdeck.htmx.get(address))

    assert jobdeck.htmx.post(address, dialog.sent()).status_code == 204
    assert job.prerequisites.count() == 2
    jobdeck.htmx.post(address, dialog.sent(**{x: "" for x in dialog.fields if x != "opened"}))
    assert job.prerequisites.count() == 0
