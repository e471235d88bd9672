"""A chain's template, its project and actions on many jobs, over SSH and on real Slurm."""

from pathlib import Path

from jobs.active.models import QueueEntry
from jobs.composer.models import Job
from portal.accounts.models import AuditSubject


def test_chain_is_saved_made_submitted_measured_and_deleted(jobdeck_site):
    ada = jobdeck_site.member("ada")
    first, second = ada.new_job("sleep 1", name="first"), ada.new_job("true", name="second")
    ada.call("PATCH", f"jobs/{first.pk}", {"options": {"cores": 2}})
    ada.call("PATCH", f"jobs/{second.pk}", {"starts_after": [{"job": first.pk}]})
    template = ada.call("POST", "templates", {"job": first.pk, "chain": True, "name": "Both"})
    last = ada.call("POST", "jobs", {"template": template["id"]})
    chosen = {"filter": {"project": last["project"]}}

    submitted = ada.call("POST", "job-actions", {"action": "submit", **chosen})
    assert [each["id"] for each in submitted["jobs"]] == last["chain"]
    ada.wait_for_state(Job.objects.get(pk=last["id"]), "completed")

    ada.call("POST", f"projects/{last['project']}/measure")
    jobdeck_site.work()
    project = ada.call("GET", f"projects/{last['project']}")
    keys = Job.objects.filter(pk__in=last["chain"]).values("current_run__entry_key")
    used = sum(each.cpus * each.run_seconds for each in QueueEntry.objects.filter(key__in=keys))
    assert round(project["core_hours"] * 3600) == used >= 2
    assert (project["uncounted_runs"], project["disk_problem"]) == (0, "")
    assert project["disk_bytes"] > 0

    ada.call("POST", "job-actions", {"action": "delete", "files": True, **chosen})
    jobdeck_site.work()
    assert not Path(last["directory"]).exists()
    assert set(ada.user.jobs.all()) == {first, second}
    events = AuditSubject.objects.filter(job_key=last["id"]).order_by("pk")
    assert [(each.event.action, each.outcome or each.event.outcome) for each in events] == [
        ("New job", "done"),
        ("Submit", "done"),
        ("Delete job", "done"),
    ]
