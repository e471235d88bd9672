from concurrent.futures import ThreadPoolExecutor

from scheduler.adapters.capabilities import Inventory
from scheduler.model.records import NodeState
from scheduler.model.states import State
from scheduler.runner.model import machine
from tests.support.adapters.local_queue import HOLD, LocalQueue
from tests.support.waiting import wait_for


def test_a_small_job_does_not_overtake_a_large_one(queue):
    first = queue.submit(HOLD)
    large = queue.submit("echo large >> order", cores=2)
    small = queue.submit("echo small >> order")

    assert [(job.id, job.state, job.reason) for job in queue.adapter.list_jobs().jobs] == [
        (first, State.RUNNING, ""),
        (large, State.QUEUED, "Resources"),
        (small, State.QUEUED, "Priority"),
    ]
    (node,) = queue.adapter.require(Inventory).list_nodes()
    assert (node.state, node.cpus, node.cpus_allocated) == (NodeState.MIXED, 2, 1)

    # From here on no command runs, as when the portal is down.
    queue.release()
    wait_for(lambda: (queue.directory / f"slurm-{small}.out").exists() and not queue.supervisors())
    assert queue.text("order") == "large\nsmall\n"
    assert {job.state for job in queue.adapter.list_jobs().jobs} == {State.COMPLETED}
    assert queue.adapter.require(Inventory).list_nodes()[0].state is NodeState.IDLE
    assert list((queue.state / "running").iterdir()) == []


def test_a_job_waits_for_memory_that_another_has_asked_for(queue):
    most = machine.memory_bytes() * 2 // 3
    queue.submit(HOLD, memory_bytes=most)
    second = queue.submit("true", memory_bytes=most)

    assert queue.state_of(second) is State.QUEUED
    queue.release()
    assert queue.outcome(second).state is State.COMPLETED


def test_a_job_accepted_when_there_were_more_cores_runs_alone(queue, tmp_path):
    queue.submit(HOLD)
    large = queue.submit("true", cores=2)
    smaller_machine = LocalQueue(tmp_path, cores=1)

    assert smaller_machine.state_of(large) is State.QUEUED
    queue.release()
    assert smaller_machine.outcome(large).state is State.COMPLETED


def test_concurrent_submits_each_run_once_within_the_cores(queue):
    body = "mkdir alone || exit 1; echo $SLURM_JOB_ID >> ran; rmdir alone"
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda _: queue.submit(body, cores=2), range(8)))

    assert {queue.outcome(id).state for id in ids} == {State.COMPLETED}
    assert queue.text("ran").split() == [str(number) for number in range(1, 9)]
