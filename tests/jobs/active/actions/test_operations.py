"""Acting on many jobs: which are chosen, what the scheduler is sent, and what is reported."""

import pytest

from jobs.active.actions import operation_worker
from jobs.active.models import Action, QueueEntry
from portal.workers import tasks
from scheduler.model.controls import Refusal
from scheduler.model.errors import Unreachable
from tests.jobs.active.scripted import job, states
from tests.support.portals.in_process import confirming, words


@pytest.fixture(autouse=True)
def queue(jobdeck, oakley):
    oakley.queue = [
        job(10),
        job(11, "queued"),
        job(12, "queued", user="ben"),
        job(13, "held", reason="held_by_user"),
        job(14, "blocked", reason="error"),
        job("15_1"),
        job("15_[2-9]", "queued", task_count=8),
        job(16, "completed"),
    ]
    jobdeck.poll()


def act(jobdeck, action, **chosen):
    """Apply an action through the API, and return the status and the problem of each id."""
    made = jobdeck.call("POST", "actions", {"action": action, **chosen})
    jobdeck.work()
    results = jobdeck.call("GET", f"actions/{made['id']}/results")["items"]
    return {each["id"]: f"{each['status']} {each['problem']}".strip() for each in results}


def key_of(job_id):
    return QueueEntry.with_batches.get(scheduler_id=job_id).key


def sent(scheduler, control):
    return [sorted(ids) for ids in scheduler.heard(control)]


@pytest.mark.parametrize(
    ("action", "ids"),
    [
        ("stop", ["10", "11", "13", "14", "15"]),
        ("hold", ["11", "14", "15"]),
        ("release", ["13"]),
        ("suspend", ["10", "15"]),
        ("lower-priority", ["11", "13", "14", "15"]),
        ("clear-error", ["14"]),
    ],
)
def test_all_own_jobs_to_which_it_applies_go_in_one_command(jobdeck, oakley, action, ids):
    assert act(jobdeck, action, filter={"scope": "all"}) == dict.fromkeys(ids, "done")
    assert sent(oakley, action) == [ids]


def test_filter_by_state_spares_the_other_tasks_of_an_array(jobdeck, oakley):
    act(jobdeck, "stop", filter={"state": "queued"})
    assert sent(oakley, "stop") == [["11", "15_[2-9]"]]


def test_filter_acts_on_the_same_whether_or_not_it_is_folded(jobdeck, oakley):
    for fold in (False, True):
        act(jobdeck, "suspend", filter={"q": "15_1", "fold": fold})
    assert oakley.heard("suspend") == [["15_1"], ["15_1"]]


@pytest.mark.parametrize("typed", ["11-14", "11 – 14", "11,13;14", " 14\n11-13, 11 "])
def test_range_touches_only_own_jobs(jobdeck, oakley, typed):
    assert act(jobdeck, "stop", ids=typed) == dict.fromkeys(["11", "13", "14"], "done")


def test_each_typed_id_gets_its_own_result(jobdeck, oakley):
    assert act(jobdeck, "hold", ids="10 11 12 16 99 20-30 15_[3,5] -rf") == {
        "10": "skipped It is running.",
        "11": "done",
        "12": "skipped It is not yours.",
        "16": "skipped It has already ended.",
        "99": "skipped There is no such job.",
        "20-30": "skipped None of your jobs in the queue has an id in that range.",
        "15_[3,5]": "done",
        "-rf": "skipped There is no such job.",
    }
    assert sent(oakley, "hold") == [["11", "15_[3,5]"]]


def test_id_on_two_clusters_needs_the_cluster(jobdeck, oakley, ruby):
    ruby.queue = [job(10), job(11, user="cy")]
    jobdeck.poll()
    for ids in ("10", "9-11"):
        refused = jobdeck.request("POST", "actions", {"action": "stop", "ids": ids})
        assert "Choose the cluster" in refused.json()["detail"]
    act(jobdeck, "stop", ids="11")
    act(jobdeck, "stop", ids="10", cluster="ruby")
    assert (oakley.heard("stop"), ruby.heard("stop")) == ([["11"]], [["10"]])


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"ids": "1-999999999999"}, 413),
        ({"ids": "1-" + "9" * 5000}, 413),
        ({"ids": " ".join(map(str, range(1001)))}, 413),
        ({"ids": "868834-50"}, 422),
        ({"filter": {"stat": "queued"}}, 422),
        ({"filter": {}, "cluster": "ruby"}, 422),
        ({}, 422),
        ({"ids": "10", "action": "signal"}, 422),
        ({"ids": "10", "action": "signal", "signal": "9; reboot"}, 422),
    ],
)
def test_what_is_unclear_or_too_much_is_refused(jobdeck, body, status):
    assert jobdeck.request("POST", "actions", {"action": "stop"} | body).status_code == status
    assert not Action.objects.exists()


def test_refusals_are_reported_for_each_job_and_leave_it_unmarked(jobdeck, oakley):
    oakley.refusals = {"10": Refusal("<Access denied>", lacks_rights=True)}
    made = jobdeck.call("POST", "actions", {"action": "stop", "ids": "10 11"})
    jobdeck.poll()

    counts = jobdeck.call("GET", f"actions/{made['id']}")["counts"]
    assert (counts["done"], counts["failed"], counts["pending"]) == (1, 1, 0)
    page = jobdeck.read(f"/actions/{made['id']}/")
    assert "1 of 2 stopped. 1 refused. For 1, the cluster reserves this step for its oper" in page
    assert "10 Refused <Access denied> 11 Stopped" in page
    assert "reserves that for its operators" in jobdeck.read("/active/oakley/10/")
    oakley.queue = []
    jobdeck.poll()
    assert states(jobdeck, "history")["10"] == "ended"


def test_silent_scheduler_is_not_sent_the_rest(jobdeck, oakley, monkeypatch):
    monkeypatch.setattr(operation_worker, "ACTIONS_PER_CHUNK", 1)
    oakley.fail("stop", Unreachable("Timed out"))
    assert act(jobdeck, "stop", ids="10 11") == {
        "10": "unknown Timed out",
        "11": "failed Timed out",
    }
    assert "may not have been stopped" in jobdeck.read("/active/oakley/10/")


def test_signal_is_never_sent_twice_even_if_its_worker_died(jobdeck, oakley, later):
    oakley.fail("signal", SystemExit())
    place = jobdeck.request("POST", "queue/oakley/10/signal?signal=USR1").headers["Location"]
    with pytest.raises(SystemExit):
        jobdeck.work()
    for _ in range(2):
        later(minutes=10)
        tasks.recover()
        jobdeck.work()
    assert oakley.heard("signal") == [["USR1", "10"]]
    assert jobdeck.api.get(place).json()["counts"]["unknown"] == 1


def test_one_job_is_refused_what_does_not_apply_or_is_not_offered(jobdeck):
    assert jobdeck.request("POST", "queue/oakley/10/hold").status_code == 409
    assert jobdeck.request("POST", "queue/oakley/10/requeue").status_code == 422
    assert jobdeck.request("POST", "queue/oakley/12/hold").status_code == 403
    controls = {
        row.entry.scheduler_id: row.controls for row in jobdeck.htmx.get("/active/").context["rows"]
    }
    assert [each.control for each in controls["10"]] == ["suspend", "signal"]


def test_dry_run_counts_and_sends_nothing(jobdeck):
    made = jobdeck.call("POST", "actions", {"action": "hold", "ids": "10 11", "dry_run": True})
    assert (made["id"], made["counts"]["pending"], made["counts"]["skipped"]) == (None, 1, 1)
    assert not Action.objects.exists()


def test_only_the_jobs_that_were_counted_are_acted_on(jobdeck, oakley):
    address = "/actions/new/?control=stop&state=queued&scope=all"
    asked = jobdeck.htmx.get(address)
    assert "9 tasks of 2 jobs will be stopped" in words(asked)
    assert "Left alone: 12. It is not yours." in words(asked)
    oakley.queue[1] = job(11)
    oakley.queue.append(job(17, "queued"))
    jobdeck.poll()

    jobdeck.htmx.post(address, confirming(asked))
    jobdeck.work()
    assert oakley.heard("stop") == [["15_[2-9]"]]
    assert "It had changed" in Action.objects.get(scheduler_id="11").problem
    damaged = jobdeck.htmx.post(address, confirming(asked) | {"keys": "1-999999999999"})
    assert damaged.status_code == 409


def test_array_stands_for_its_ticked_tasks(jobdeck, oakley):
    act(jobdeck, "stop", keys=[key_of("15_1"), key_of("15")])
    assert oakley.heard("stop") == [["15"]]


def test_held_jobs_are_grouped_by_reason_and_released_by_group(jobdeck, oakley):
    oakley.queue += [job(each, "held", reason="held_for_file") for each in (20, 21)]
    oakley.queue += [job(22, "held", reason="held_for_file", user="ben")]
    jobdeck.poll()
    holds = jobdeck.htmx.get("/active/?scope=all").context["holds"]
    assert [(each.obstacle, each.tasks) for each in holds] == [
        ("held_for_file", 2),
        ("held_by_user", 1),
    ]
    act(jobdeck, "release", filter={"state": "held", "obstacle": "held_for_file"})
    assert sent(oakley, "release") == [["20", "21"]]
