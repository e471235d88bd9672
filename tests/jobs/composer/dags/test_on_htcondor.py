"""DAGs on a real HTCondor pool: rescued, held and stopped, whoever submitted them."""

import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

import pytest

from jobs.active.models import ClusterQuery, QueueEntry
from jobs.active.queries import query_requests
from jobs.clusters.connecting import connections
from jobs.composer.models import Job
from tests.jobs.active.test_on_slurm import AsAda
from tests.support.portals.in_process import page_of, words
from tests.support.waiting import wait_for

SUBMIT_FILE = """executable = step.sh
arguments = $(JOB)
output = $(JOB).out
error = $(JOB).err
requirements = $(where:true)
queue
"""
# A node fails while a file says so, and the node named flaky fails only the first time.
STEP = """#!/bin/bash
export PATH
echo "$1" >> started
echo "$1, start $(grep -cxF "$1" started)"
while [ -e "$1.waits" ]; do sleep 0.2; done
[ "$1" = flaky ] && mkdir flaked && exit 7
[ -e "$1.fails" ] && { echo "It boils." >&2; exit 3; }
exit 0
"""


@pytest.fixture
def project(jobdeck, htcondor, monkeypatch):
    """Return a function that writes files in a directory of ada's on the pool, and returns it."""
    monkeypatch.setattr(connections, "this_machine", AsAda())
    monkeypatch.setattr(query_requests, "MIN_INTERVAL", timedelta(seconds=0.5))
    jobdeck.configure(htcondor.config("pool", "Pool"))
    directory = Path(tempfile.mkdtemp(prefix="dag ", dir="/tmp"))

    def write(files):
        for name, text in {"step.sub": SUBMIT_FILE, "step.sh": STEP, **files}.items():
            (directory / name).write_bytes(text.encode())
        for path in (directory, *directory.iterdir()):
            shutil.chown(path, "ada")
        return directory

    yield write
    htcondor.cancel_all()
    shutil.rmtree(directory)


def job_in(jobdeck, directory):
    made = jobdeck.call("POST", "jobs", {"path": str(directory), "in_place": True, "name": "flow"})
    return Job.objects.get(pk=made["id"])


def nodes_when(jobdeck, route, **states):
    """Wait until the DAG's nodes have these states, and return all its nodes by name."""
    seen = {}

    def reached():
        ClusterQuery.objects.filter(topic__startswith="dag", is_pending=False).delete()
        jobdeck.request("GET", f"{route}/dag")
        jobdeck.work()
        found = jobdeck.request("GET", f"{route}/dag").json().get("items", ())
        seen.update({each["name"]: each for each in found})
        return all(seen.get(name, {}).get("state") == state for name, state in states.items())

    try:
        jobdeck.poll_until(reached)
    except BaseException as failure:
        failure.add_note(str(seen))
        raise
    return seen


def output_of(jobdeck, node, stream="output"):
    """Return a node's output. A job that no poll has seen is first found in HTCondor's history."""

    def read():
        ClusterQuery.objects.filter(topic="past jobs", is_pending=False).delete()
        jobdeck.call("GET", "history")
        route = f"queue/pool/{node['scheduler_id']}/output?stream={stream}"
        return jobdeck.request("GET", route).json().get("text")

    return jobdeck.poll_until(read)


def queue_of(htcondor):
    """Return the status of each job in the queue, by its node. DAGMan's own is “undefined”."""
    lines = htcondor.run("ada", "condor_q", "-af", "DAGNodeName", "JobStatus").splitlines()
    return dict(map(str.split, lines))


def test_failed_dag_is_rescued_and_then_run_from_the_start(jobdeck, project):
    dag = (
        "JOB first step.sub\r\nJOB flaky step.sub\r\nJOB boil step.sub\r\nJOB last step.sub\r\n"
        "RETRY flaky 1\r\nPARENT first CHILD boil\r\nPARENT flaky boil CHILD last\r\n"
    )
    windows = STEP.replace("\n", "\r\n")
    directory = project({"my flow.dag": dag, "boil.fails": "", "step.sh": windows})
    job = job_in(jobdeck, directory)
    route = f"jobs/{job.pk}"
    assert job.script == "my flow.dag"
    assert jobdeck.request("GET", f"{route}/rescue").status_code == 404

    assert jobdeck.run(job).state == "failed"
    first = nodes_when(jobdeck, route, first="completed", flaky="completed", boil="failed")
    notes = [each["note"] for each in first.values()]
    assert notes == ["", "attempt 2", "exit code 3", "an earlier node failed"]
    rescue = {"file": "my flow.dag.rescue001", "done": 2, "total": 4}
    assert jobdeck.call("GET", f"{route}/rescue") == rescue

    # The rescue file is neither used nor thrown away unasked.
    assert "2 of 4 nodes done" in jobdeck.request("POST", f"{route}/submit").json()["detail"]
    assert "2 of 4 nodes are done" in words(jobdeck.htmx.post(page_of(job, "submit/")))
    together = jobdeck.call("POST", "job-actions", {"action": "submit", "jobs": [job.pk]})
    assert "rescue file" in together["skipped"][0]["reason"]
    assert job.runs.count() == 1

    copy = jobdeck.call("POST", "jobs", {"copy_of": job.pk})
    assert [each.name for each in Path(copy["directory"]).glob("*.dag*")] == ["my flow.dag"]

    # A project counts the cores of the nodes' jobs, and none for DAGMan.
    group = jobdeck.call("POST", "projects", {"name": "flow"})["id"]
    jobdeck.call("PATCH", route, {"project": group})
    nodes = [each for each in QueueEntry.objects.all() if each.dag_id]
    hours = jobdeck.call("GET", f"projects/{group}")["core_hours"]
    assert round(hours * 3600) == sum(each.cpus * (each.run_seconds or 0) for each in nodes)

    (directory / "boil.fails").unlink()
    jobdeck.htmx.post(page_of(job, "submit/"), {"start": "rescue"})
    jobdeck.wait_for_state(job, "completed")
    second = nodes_when(jobdeck, route, boil="completed", last="completed")
    assert second["first"] == first["first"] | {"note": "in an earlier run"}
    started = sorted((directory / "started").read_text().split())
    assert started == ["boil", "boil", "first", "flaky", "flaky", "last"]
    assert output_of(jobdeck, first["boil"], "errors") == "It boils.\n"
    assert output_of(jobdeck, second["boil"]) == "boil, start 2\n"
    earlier = nodes_when(jobdeck, f"{route}/runs/1", first="completed", boil="failed", last="draft")
    assert earlier["boil"]["scheduler_id"] == first["boil"]["scheduler_id"]

    # The rescue file is still there, but the DAG has succeeded since.
    assert jobdeck.request("GET", f"{route}/rescue").status_code == 404
    (directory / "first.waits").touch()
    jobdeck.submit(job)
    nodes_when(jobdeck, route, first="running", boil="draft")
    assert output_of(jobdeck, first["first"]) == "first, start 1\n"
    assert output_of(jobdeck, second["boil"]) == "boil, start 2\n"
    assert (directory / "my flow.dag").read_bytes() == dag.encode()

    jobdeck.call("POST", f"{route}/stop")
    jobdeck.wait_for_state(job, "cancelled")
    nodes_when(jobdeck, route, first="cancelled")


def test_dag_from_a_shell_is_held_stopped_and_continued_as_a_whole(jobdeck, htcondor, project):
    nowhere = 'JOB {0} step.sub\nVARS {0} where="false"\n'
    dag = "JOB done step.sub\nJOB long step.sub\nSUBDAG EXTERNAL sub inner.dag\n"
    files = {"flow.dag": dag + nowhere.format("idle"), "inner.dag": nowhere.format("deep")}
    directory = project(files | {"long.waits": ""})
    submit = 'chmod +x "$0/step.sh"; cd "$0"; condor_submit_dag flow.dag'
    dag_id = htcondor.run("ada", "bash", "-c", submit, directory).split("cluster ")[1].split(".")[0]
    route = f"queue/pool/{dag_id}"
    nodes_when(jobdeck, route, done="completed", long="running", idle="queued", sub="running")
    going = {"undefined": "2", "long": "2", "idle": "1", "sub": "2", "deep": "1"}
    wait_for(lambda: queue_of(htcondor) == going)

    def control(action, expected):
        jobdeck.poll_until(lambda: jobdeck.request("POST", f"{route}/{action}").status_code < 300)
        jobdeck.poll_until(lambda: queue_of(htcondor) == expected)

    assert "only be held or stopped" in jobdeck.request("POST", f"{route}/suspend").text
    held = dict.fromkeys(going, "5") | {"long": "2"}
    control("hold", held)
    nodes_when(jobdeck, route, long="running", idle="held", sub="held")
    control("release", going)
    nodes_when(jobdeck, route, done="completed", idle="queued")

    key = jobdeck.call("GET", route)["key"]
    job = Job.objects.get(pk=jobdeck.call("POST", "jobs", {"entry": key})["id"])
    assert (job.script, job.option_values) == ("flow.dag", {})
    jobdeck.call("POST", f"jobs/{job.pk}/submit?rescue=false")
    jobdeck.work()
    assert f"still in the queue, as job {dag_id}" in jobdeck.show(job)["problem"]

    # DAGMan writes no rescue file if it is stopped while it is held.
    control("hold", held)
    control("stop", {})
    nodes_when(jobdeck, route, done="completed", long="cancelled", idle="cancelled")
    assert jobdeck.call("GET", f"jobs/{job.pk}/rescue")["done"] == 1
    (directory / "long.waits").unlink()
    project({name: text.replace("false", "true") for name, text in files.items()})
    jobdeck.call("POST", f"jobs/{job.pk}/submit?rescue=true")
    jobdeck.wait_for_state(job, "completed")
    started = sorted((directory / "started").read_text().split())
    assert started == ["deep", "done", "idle", "long", "long"]

    assert "Reading the DAG" in jobdeck.read(f"/active/pool/{dag_id}/")
    QueueEntry.objects.filter(key=key).update(user="ben")
    assert "Reading the DAG" not in jobdeck.read(f"/active/pool/{dag_id}/")
    assert jobdeck.request("GET", f"{route}/dag").status_code == 403
    assert jobdeck.htmx.get(f"/jobs/of-entry/{key}/dag/").status_code == 404
