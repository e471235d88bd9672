"""Why a job waits or has failed, and which jobs it depends on."""

import pytest

from jobs.active.explanations import reasons
from jobs.active.models import QueueEntry
from scheduler.model.dependencies import After, Dependency
from scheduler.model.obstacles import Obstacle
from scheduler.model.reports import Details
from tests.jobs.active.scripted import NOON, job


def findings(jobdeck, job_id):
    jobdeck.call("GET", f"queue/oakley/{job_id}/diagnosis")
    jobdeck.work()
    return jobdeck.call("GET", f"queue/oakley/{job_id}/diagnosis")["findings"]


def test_every_obstacle_has_a_sentence():
    assert set(reasons.OBSTACLES) == set(Obstacle)


@pytest.mark.parametrize(
    ("facts", "said"),
    [
        ({"cause": "exit_code", "exit_code": 3}, "Its script ended with exit code 3."),
        ({"cause": "exit_code", "exit_code": 127}, "a command was not found"),
        (
            {"cause": "exit_code", "exit_code": 139},
            "code 139, the mark of a program killed by SIGSEGV",
        ),
        ({"cause": "signal", "signal": 9}, "SIGKILL, which is most often"),
        ({"cause": "signal", "signal": 99}, "killed by signal 99."),
        ({"cause": "time_limit", "time_limit_seconds": 5400}, "time limit of 1h 30m."),
        (
            {"cause": "memory", "memory_bytes": 2**30},
            "more memory than the 1 GiB that it was given",
        ),
        ({"cause": "memory"}, "more memory than it was given"),
        ({"cause": "node"}, "A node failed"),
        ({"cause": "not_started"}, "before its script ran"),
        ({"cause": ""}, "does not say how"),
        ({"state": "cancelled", "obstacle": "dependency_never"}, "It never ran"),
    ],
)
def test_failure_is_put_into_words(facts, said):
    entry = QueueEntry(**{"state": "failed", "is_active": False} | facts)
    assert said in reasons.explain(entry).sentence


def test_owner_gets_the_sentence_at_once_and_then_the_schedulers_analysis(jobdeck, oakley):
    oakley.queue = [job(1, "queued", reason="resources")]
    oakley.details = Details(
        explanation="0 machines match",
        obstacle=Obstacle.NO_NODE_FITS,
        estimated_start=NOON,
        place=3,
        place_among="the 9 jobs in batch",
    )
    jobdeck.poll()
    assert "that it asks for are in use" in jobdeck.read("/active/oakley/1/why/")
    jobdeck.work()
    page = jobdeck.read("/active/oakley/1/why/")
    for text in (
        "No node has all",
        "3rd of the 9 jobs",
        "12:00 UTC An estimate",
        "0 machines match",
    ):
        assert text in page
    [found] = findings(jobdeck, 1)
    assert (found["obstacle"], found["place"]) == ("no_node_fits", 3)


def test_analysis_of_an_earlier_state_is_not_shown(jobdeck, oakley):
    oakley.queue, oakley.details = [job(1, "queued")], Details(obstacle=Obstacle.RESOURCES)
    jobdeck.poll()
    findings(jobdeck, 1)
    oakley.queue = [job(1, "held", reason="held_by_user")]
    jobdeck.poll()
    assert findings(jobdeck, 1)[0]["obstacle"] == "held_by_user"


def test_others_get_only_what_the_listing_says(jobdeck, oakley):
    oakley.queue = [job(each, "queued", user="ben", reason="priority") for each in (1, 2, 3)]
    oakley.queue += [job(0), job(4, "failed", user="ben")]
    jobdeck.poll()
    [found] = findings(jobdeck, 3)
    assert (found["summary"], found["place"]) == ("Jobs with a higher priority are ahead of it.", 3)
    assert findings(jobdeck, 4)[0]["errors"] == ""
    assert findings(jobdeck, 0) == []
    assert oakley.heard("details") == []
    for route in ("script", "output", "attributes"):
        assert jobdeck.request("GET", f"queue/oakley/4/{route}").status_code == 403


def test_array_is_explained_by_a_failed_and_a_waiting_task(jobdeck, oakley):
    oakley.queue = [
        job("7_1", "failed", cause="exit_code", exit_code=2, user="ben"),
        job("7_2", user="ben"),
        job("7_[3-9]", "blocked", reason="array_limit", task_count=7, user="ben"),
    ]
    jobdeck.poll()
    found = [(each["id"], each["kind"]) for each in findings(jobdeck, 7)]
    assert found == [("7_1", "failed"), ("7_[3-9]", "waiting")]


def test_tree_keeps_dependencies_that_are_met_and_shows_live_states(jobdeck, oakley):
    def after(*ids):
        return {"dependencies": tuple(Dependency(After.SUCCESS, each) for each in ids)}

    def outline(nodes):
        return {f"{each['id']} {each['state']}": outline(each["children"]) for each in nodes}

    last = job("4_[1-3]", "blocked", task_count=3, **after("3"))
    oakley.queue = [
        job(1),
        job(2, "blocked", **after("1", "99")),
        job(3, "blocked", **after("2")),
        last,
    ]
    jobdeck.poll()
    oakley.queue[:2] = [job(1, "completed"), job(2)]
    jobdeck.poll()

    tree = jobdeck.call("GET", "queue/oakley/3/dependencies")
    assert outline(tree["earlier"]) == {"2 running": {"1 completed": {}, "99 ": {}}}
    assert outline(tree["later"]) == {"4 blocked": {}}
    page = jobdeck.read("/active/oakley/3/")
    assert "job Running job 2 after job succeeds and Job 99 succeeds" in page
    assert "job Blocked job 3 after job succeeds" in page
    chain = jobdeck.call("GET", "queue/oakley/3/chain")
    ids = {each["key"]: each["scheduler_id"] for each in chain["items"]}
    pairs = {(ids[each["parents"][0]], ids[each["children"][0]]) for each in chain["links"]}
    assert pairs == {("1", "2"), ("99", "2"), ("2", "3"), ("3", "4")}
    assert chain["counts"] == {"completed": 1, "running": 1, "blocked": 2}
