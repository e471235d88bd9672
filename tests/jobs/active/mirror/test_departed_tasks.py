"""A task that is stopped while it waits has a row that names it, and is counted once."""

import csv
import io
from datetime import timedelta
from urllib.parse import quote

import pytest

from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from scheduler.model.arrays import tasks_in_id
from scheduler.model.indices import Indices
from tests.jobs.active.scripted import NOON, job
from tests.jobs.active.test_on_slurm import AsAda
from tests.support.adapters.stopping import stop

LATER = NOON + timedelta(hours=1)


def by_state(rows):
    """Return, by state, the indices that the ids name, repeating any that is named twice."""
    found = {}
    for job_id, state in rows:
        assert tasks_in_id(job_id), job_id
        found.setdefault(state, []).extend(n for each in tasks_in_id(job_id) for n in each)
    return {state: sorted(indices) for state, indices in found.items()}


def tasks(array):
    own = QueueEntry.objects.filter(submission_id=array)
    return by_state(own.filter(is_active=False).values_list("scheduler_id", "state"))


def exported(jobdeck, array, search=""):
    text = b"".join(jobdeck.browser.get("/history/export/", {"q": search})).decode("utf-8-sig")
    rows = csv.DictReader(io.StringIO(text, newline=""))
    own = [row for row in rows if row["id"].startswith((f"{array}_", f"{array}."))]
    return by_state((row["id"], row["state"]) for row in own)


@pytest.fixture(params=["slurm", "gridengine", "htcondor", "local"])
def held_array(request, jobdeck, monkeypatch):
    """Submit a real array of eight held tasks, and give its cluster, id and first index."""
    if request.param == "local":
        made = jobdeck.new_job("#SBATCH --hold\n#SBATCH --array=1-8\ntrue")
        yield "local", jobdeck.submit(made).current_run.scheduler_id, 1
        return
    cluster = request.getfixturevalue(request.param)
    monkeypatch.setattr(connections, "this_machine", AsAda())
    jobdeck.configure(cluster.config("live", "Live"))
    if request.param == "slurm":
        yield "live", cluster.sbatch("ada", "--hold", "--array=1-8", "--wrap=true"), 1
    elif request.param == "gridengine":
        yield "live", cluster.qsub("ada", "true", "-h", "-t", "1-8"), 1
    else:
        settings = ("executable=/bin/true", "hold=true", "-queue", "8")
        answer = cluster.run("ada", "condor_submit", "-terse", *settings)
        yield "live", answer.partition(".")[0], 0
    cluster.cancel_all()


def test_on_a_real_scheduler(jobdeck, held_array):
    cluster, array, first = held_array
    address = f"queue/{cluster}/{array}"

    def counts():
        return jobdeck.request("GET", address).json().get("task_counts")

    jobdeck.poll_until(lambda: counts() == {"held": 8})
    some = [first + 2, first + 3, first + 6]
    named = registry.find(cluster).adapter_class.id_of_tasks(array, Indices.of(some))
    jobdeck.call("POST", "actions", {"action": "stop", "cluster": cluster, "ids": named})
    jobdeck.poll_until(lambda: counts() == {"held": 5, "cancelled": 3})

    assert tasks(array) == exported(jobdeck, array, search=named) == {"cancelled": some}
    page = jobdeck.browser.get(f"/active/{cluster}/{array}/?state=cancelled").context["page"]
    assert by_state((each.scheduler_id, each.state) for each in page) == {"cancelled": some}
    assert "Cancelled" in jobdeck.read(f"/active/{cluster}/{quote(page[0].scheduler_id)}/")

    jobdeck.call("POST", f"{address}/stop")
    jobdeck.poll_until(lambda: counts() == {"cancelled": 8})
    jobdeck.call("GET", "history")  # which reads accounting
    jobdeck.poll()
    assert tasks(array) == exported(jobdeck, array) == {"cancelled": [*range(first, first + 8)]}
    assert counts() == {"cancelled": 8}


@pytest.mark.parametrize("held_array", ["slurm"], indirect=True)
def test_tasks_cancelled_by_number_from_a_shell(jobdeck, held_array):
    _, array, _ = held_array
    adapter = connections.connect("live", jobdeck.user).adapter
    jobdeck.poll()
    stop(adapter, [f"{array}_5"])
    jobdeck.poll()
    assert tasks(array) == {"cancelled": [5]}

    stop(adapter, [f"{array}_[1-8]"])  # after which Slurm lists only the array's bare id
    jobdeck.poll()
    rows = list(QueueEntry.objects.order_by("key").values())
    jobdeck.poll()
    assert tasks(array) == {"cancelled": [*range(1, 9)]}
    assert list(QueueEntry.objects.order_by("key").values()) == rows


def test_late_accounting_takes_its_tasks_out_of_the_rows_that_were_inferred(jobdeck, oakley, later):
    oakley.queue = [job("7_[1-9]", "queued", task_count=9)]
    jobdeck.poll()
    jobdeck.call("POST", "actions", {"action": "stop", "ids": "7_[8-9]"})
    jobdeck.work()
    oakley.queue = [job("7_[4-7]", "queued", task_count=4)]
    jobdeck.poll()
    assert tasks("7") == {"ended": [1, 2, 3], "cancelled": [8, 9]}

    oakley.accounting = [job(each, "completed", started_at=NOON) for each in ("7_1", "7_3", "7_8")]
    later(minutes=1)
    jobdeck.poll()
    assert tasks("7") == {"completed": [1, 3, 8], "ended": [2], "cancelled": [9]}
    counts = jobdeck.call("GET", "queue/oakley/7")["task_counts"]
    assert counts == {"completed": 3, "ended": 1, "cancelled": 1, "queued": 4}


def test_range_from_accounting_leaves_out_the_tasks_that_ran(jobdeck, oakley):
    jobdeck.poll()
    oakley.past = [
        job("7_1", "completed", started_at=NOON, ended_at=LATER),
        job("7_[1-4%1]", "cancelled", task_count=4, ended_at=LATER),
    ]
    jobdeck.call("GET", "history")
    jobdeck.poll()

    assert tasks("7") == {"completed": [1], "cancelled": [2, 3, 4]}
    assert jobdeck.call("GET", "queue/oakley/7")["task_counts"] == {"completed": 1, "cancelled": 3}


def test_array_that_vanishes_after_stops_for_each_of_its_parts_is_cancelled(jobdeck, oakley):
    oakley.queue = [job("7_[1-4]", "queued", task_count=4)]
    jobdeck.poll()
    for ids in ("7_[1-2]", "7_[3-4]"):
        jobdeck.call("POST", "actions", {"action": "stop", "ids": ids})
    for stop_some in jobdeck.take_messages():
        stop_some()
    oakley.queue = []
    jobdeck.poll()

    assert tasks("7") == {"cancelled": [1, 2, 3, 4]}


@pytest.mark.parametrize("is_seen_running", [True, False])
def test_tasks_that_a_rerun_deletes_at_once_never_count(jobdeck, oakley, later, is_seen_running):
    """Grid Engine's rerun of one task is listed so, between its qsub and its qdel."""
    oakley.queue = [job("7_[1-3]", "held", task_count=1, batch_size=1)]
    jobdeck.poll()
    if is_seen_running:
        oakley.queue = [job("7_2", started_at=NOON, batch_size=1)]
        jobdeck.poll()
    oakley.queue = []
    for _ in range(3):
        later(minutes=1)
        jobdeck.poll()
    oakley.accounting = [job("7_2", "completed", started_at=NOON, ended_at=LATER)]
    later(minutes=5)
    jobdeck.poll()

    assert tasks("7") == {"completed": [2]}
    array = jobdeck.call("GET", "queue/oakley/7")
    assert (array["state"], array["task_counts"]) == ("completed", {"completed": 1})
