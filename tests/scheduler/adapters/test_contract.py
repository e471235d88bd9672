"""What every adapter promises. Those that cannot run here answer from their transcripts."""

from dataclasses import fields

import pytest

from scheduler.adapters import ADAPTERS
from scheduler.adapters.capabilities import ExitCodeFiles, Inventory, JobDetails
from scheduler.adapters.declarations import Feature
from scheduler.adapters.feature_table import lists_queues
from scheduler.model.errors import Refused, TimedOut, Unreachable
from scheduler.model.requests import JobOptions
from scheduler.model.states import Cause, State
from tests.support.adapters.stopping import stop
from tests.support.schedulers.miniq import EXAMPLE_ADAPTERS
from tests.support.waiting import wait_for

EVERY_ADAPTER = ADAPTERS | EXAMPLE_ADAPTERS
FOR_EVER = "sleep 600"
UNKNOWN = "999998"
MEBIBYTE = 1024**2


def skip_unless(is_there, what):
    if not is_there:
        pytest.skip(f"the scheduler lacks {what}")


def running(account, job_id):
    return account.when(job_id, lambda job: job.state is State.RUNNING)


def exit_code_of(account, job_id):
    """Where the scheduler forgets a job at once, the job has written its code down."""
    if account.adapter.has(ExitCodeFiles):
        wait_for(lambda: all(job.state.is_final for job in account.jobs(job_id).values()))
        (code,) = (
            account.adapter.require(ExitCodeFiles)
            .exit_codes_left(str(account.directory), job_id)
            .values()
        )
        return code
    job = account.outcome(job_id)
    assert job.submission_id == job_id
    outcome = (State.FAILED, Cause.EXIT_CODE) if job.exit_code else (State.COMPLETED, None)
    assert (job.state, job.cause) == outcome
    assert job.submitted_at <= job.started_at <= job.ended_at
    return job.exit_code


def test_empty_queue_is_an_answer(stage):
    listing = stage.scene("empty").adapter.list_jobs()
    assert [job for job in listing.jobs if not job.state.is_final] == []
    assert listing.unreadable == ()


def test_unknown_job_is_absent_and_stopping_it_is_no_error(stage):
    adapter = stage.scene("unknown").adapter
    assert adapter.look_up([]).jobs == ()
    assert adapter.look_up([UNKNOWN]).jobs == ()
    stop(adapter, [UNKNOWN])


def test_dead_scheduler_is_neither_empty_nor_hung(stage):
    account, outage = stage.dead()
    adapter = account.adapter
    questions = [adapter.list_jobs, lambda: adapter.look_up([UNKNOWN])]
    # Nodes that do not belong to the site are known to another service.
    if adapter.has(Inventory) and adapter.compute_nodes.belong_to_site:
        questions.append(adapter.require(Inventory).list_nodes)
    with outage:
        for ask in questions:
            with pytest.raises(Unreachable, match=r"\w") as failure:
                ask()
            assert not isinstance(failure.value, TimedOut)
        with pytest.raises(Unreachable):
            stop(adapter, [UNKNOWN])


def test_hung_scheduler_times_out(stage):
    account, outage = stage.hung()
    with outage:
        with pytest.raises(TimedOut):
            account.adapter.list_jobs()
        with pytest.raises(TimedOut):
            account.adapter.look_up([UNKNOWN])


def test_job_completes(stage):
    account = stage.scene("completes")
    assert exit_code_of(account, account.send(account.from_starter("true"))) == 0


def test_job_fails_with_its_exit_code(stage):
    account = stage.scene("fails")
    assert exit_code_of(account, account.submit("exit 3")) == 3


def test_running_job_is_listed_and_can_be_stopped(stage):
    account = stage.scene("stopped")
    job_id = account.submit(FOR_EVER, time_limit_seconds=600)
    job = running(account, job_id)
    assert all([job.user, job.nodes, job.started_at])
    assert (job.ended_at, job.exit_code, job.is_range) == (None, None, False)
    listed = {each.id: each for each in account.adapter.list_jobs().jobs}[job.id]
    assert (listed.state, listed.submission_id) == (State.RUNNING, job_id)

    stop(account.adapter, [job.id])
    if account.adapter.reporting.outcomes:
        assert account.outcome(job_id).state is State.CANCELLED
    else:
        wait_for(lambda: all(each.state.is_final for each in account.jobs(job_id).values()))
    stop(account.adapter, [job_id])


def test_refusal_has_the_schedulers_words(stage):
    account = stage.scene("refused")
    with pytest.raises(Refused, match=r"\w"):
        account.submit("true", arguments=("--no-such-option",))


def test_array_is_one_submission_of_several_tasks(stage):
    skip_unless("array" in stage.adapter_class.options, "arrays")
    account = stage.scene("array")
    array_id = account.submit(FOR_EVER, array="1-6%2")

    def under_way():
        tasks = account.jobs(array_id).values()
        return any(task.state is State.RUNNING for task in tasks) and list(tasks)

    tasks = wait_for(under_way)
    assert {task.submission_id for task in tasks} == {array_id}
    assert sum(task.task_count for task in tasks) == 6
    assert any(task.is_range and task.task_count > 1 and not task.started_at for task in tasks)
    stop(account.adapter, [array_id])


def test_every_node_and_queue_is_listed_once(stage):
    skip_unless(stage.adapter_class.has(Inventory), "an inventory")
    adapter = stage.scene("inventory").adapter
    nodes, queues = (
        adapter.require(Inventory).list_nodes(),
        adapter.require(Inventory).list_queues(),
    )
    assert len({node.name for node in nodes}) == len(nodes) > 0
    assert sum(node.cpus for node in nodes) > 0
    assert len({queue.name for queue in queues}) == len(queues)
    assert bool(queues) == lists_queues(adapter)
    assert sum(queue.is_default for queue in queues) <= 1
    assert set(adapter.require(Inventory).list_choices()) <= adapter.options.names


def test_details_of_a_running_job(stage):
    skip_unless(stage.adapter_class.has(JobDetails), "details")
    account = stage.scene("details")
    job = running(account, account.submit(FOR_EVER))
    details = account.adapter.require(JobDetails).details(job)
    assert len(dict(details.attributes)) > 10
    assert any(job.user in value for _, value in details.attributes)
    assert details.estimated_start is None


@pytest.mark.parametrize("adapter", EVERY_ADAPTER.values(), ids=EVERY_ADAPTER)
def test_starters_directives_are_read_back(adapter):
    options = JobOptions(
        time_limit_seconds=5400,
        cores=2,
        memory_bytes=512 * MEBIBYTE,
        array="1-6" if Feature.ARRAYS in adapter.features() else "",
    )
    starter = adapter.starter("echo hello", options)
    reading = adapter.read_script(starter.files[starter.script])

    assert starter.files["job.sh"].startswith("#!/bin/bash\n")
    assert starter.files["job.sh"].endswith("\necho hello\n")
    assert reading.warnings == ()
    for name in ("time_limit_seconds", "cores", "memory_bytes", "array"):
        assert getattr(reading.asked, name) == getattr(options, name), name
    assert {each.option for each in reading.directives} - {None} <= adapter.options.names


@pytest.mark.parametrize("adapter", EVERY_ADAPTER.values(), ids=EVERY_ADAPTER)
def test_declarations_agree(adapter):
    assert adapter.options.names <= {each.name for each in fields(JobOptions)}
    has_arrays = Feature.ARRAYS in adapter.features()
    assert has_arrays == bool(adapter.dialect.task_id)
    assert Feature.MULTI_NODE not in adapter.features() or adapter.dialect.parallel_example
    assert ("queue" in adapter.options) <= lists_queues(adapter)
