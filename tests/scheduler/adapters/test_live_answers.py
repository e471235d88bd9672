"""Controls and answers on each real scheduler that declares them, on jobs in that condition."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase

import pytest

from scheduler.adapters import ADAPTERS
from scheduler.adapters.capabilities import DryRun, History, JobOrigin
from scheduler.adapters.declarations import Evidence
from scheduler.model.arrays import tasks_in_id
from scheduler.model.controls import Control, Order
from scheduler.model.dependencies import After, Dependency
from scheduler.model.obstacles import Obstacle
from scheduler.model.requests import Stream
from scheduler.model.states import State
from tests.support.adapters.chosen_tasks import chosen
from tests.support.waiting import wait_for

FOR_EVER = "sleep 600"
UNTIL_TOLD = "until [ -e {0}/go ]; do sleep 0.1; done"


def where(is_true_of):
    """Run the test on each live scheduler of which this is true. SSH makes no difference here."""
    names = [
        f"{name}-direct"
        for name, each in ADAPTERS.items()
        if each.evidence is Evidence.LIVE and is_true_of(each)
    ]
    return pytest.mark.parametrize("account", names, indirect=True)


def where_it_has(control_or_dependency):
    return where(
        lambda each: control_or_dependency in {*each.controls, *each.dependency_rules.kinds}
    )


def in_state(account, job_id, state):
    return account.when(job_id, lambda job: job.state is state)


def until_told(account):
    return UNTIL_TOLD.format(f"'{account.directory}'")


@where_it_has(Control.HOLD)
def test_waiting_tasks_are_held_lowered_and_released(account):
    adapter = account.adapter
    array_id = account.submit(FOR_EVER, array="1-5%1")

    def states():
        return sorted((job.state, job.task_count) for job in account.jobs(array_id).values())

    def waiting():
        return [job for job in account.jobs(array_id).values() if not job.started_at]

    wait_for(lambda: (State.RUNNING, 1) in states())
    assert adapter.control(Order(Control.HOLD), [array_id]) == {}
    wait_for(lambda: states() == [(State.HELD, 4), (State.RUNNING, 1)])
    (held,) = waiting()
    assert adapter.obstacle(held) is Obstacle.HELD_BY_USER
    assert adapter.control(Order(Control.LOWER_PRIORITY), [held.id]) == {}
    assert states() == [(State.HELD, 4), (State.RUNNING, 1)]
    assert adapter.control(Order(Control.RELEASE), [held.id]) == {}
    wait_for(lambda: State.HELD not in dict(states()))
    wait_for(lambda: {adapter.obstacle(job) for job in waiting()} == {Obstacle.ARRAY_LIMIT})


@where_it_has(Control.STOP)
def test_refusal_is_for_one_job_and_spares_the_others(account):
    job_id = account.submit(FOR_EVER)
    in_state(account, job_id, State.RUNNING)
    refusals = account.adapter.control(Order(Control.STOP), ["--user=ada", job_id, "999998"])
    assert list(refusals) == ["--user=ada"]
    assert account.outcome(job_id).state is State.CANCELLED


@where_it_has(Control.SIGNAL)
def test_signal_reaches_the_script(account):
    ready = account.directory / "ready"
    job_id = account.submit("trap 'exit 42' USR1; touch ready; while :; do sleep 0.1; done")
    job = in_state(account, job_id, State.RUNNING)
    wait_for(ready.exists)
    assert account.adapter.control(Order(Control.SIGNAL, "USR1"), [job.id]) == {}
    assert account.outcome(job_id).exit_code == 42


@where_it_has(After.END)
def test_job_waits_for_the_end_of_another(account):
    first = account.submit(f"{until_told(account)}; exit 1")
    second = account.submission("true", script="second.sh")
    second = account.send(replace(second, dependencies=(Dependency(After.END, first),)))
    job = account.when(second, lambda job: account.adapter.obstacle(job) is Obstacle.DEPENDENCY)
    assert (job.state, job.dependencies) == (State.BLOCKED, (Dependency(After.END, first),))
    account.write("go", "")
    assert account.outcome(second).state is State.COMPLETED


@where_it_has(After.SUCCESS)
def test_failure_starts_one_dependent_and_dooms_the_other(account):
    first = account.submit(f"{until_told(account)}; exit 1")
    later = account.submission("true", script="later.sh")
    doomed, rescue = (
        account.send(replace(later, dependencies=(Dependency(after, first),)))
        for after in (After.SUCCESS, After.FAILURE)
    )
    account.write("go", "")
    assert account.outcome(rescue).state is State.COMPLETED
    never = Obstacle.DEPENDENCY_NEVER
    assert not account.when(doomed, lambda job: account.adapter.obstacle(job) is never).started_at


@where(lambda each: each.arrays.can_rerun_tasks)
def test_only_the_chosen_tasks_run_again(account):
    task = account.adapter.dialect.task_id
    body = f'echo "ran {task}"; case "{task}" in 3|4|7) exit 1; esac'
    submission = account.from_starter(body, array="2-7")
    array_id = account.send(submission)
    tasks = wait_for(lambda: len(found := account.finished(array_id)) == 6 and found)
    failed = [tasks_in_id(each.id)[0][0] for each in tasks.values() if each.state is State.FAILED]

    again = replace(submission, only_tasks=chosen(*failed))
    again_id = account.send(again)

    def ran():
        return [each for each in account.finished(again_id).values() if each.started_at]

    wait_for(lambda: len(ran()) == 3)
    assert {each.batch_size for each in ran()} <= {None, 3}
    patterns = account.adapter.log_patterns(again, again_id, account.user)
    logs = [
        path.read_text()
        for path in account.directory.iterdir()
        if any(fnmatchcase(str(path), each.pattern) for each in patterns)
    ]
    assert sorted(filter(None, logs)) == ["ran 3\n", "ran 4\n", "ran 7\n"]


@where(lambda each: each.has(JobOrigin))
def test_origin_while_it_runs_and_accounting_afterwards(account):
    adapter, began = account.adapter, datetime.now(UTC) - timedelta(seconds=2)
    submission = account.from_starter(f"echo oops >&2; {until_told(account)}", cores=2)
    job = in_state(account, job_id := account.send(submission), State.RUNNING)
    origin = adapter.require(JobOrigin).origin(job)
    assert origin.directory == str(account.directory)
    assert origin.script.startswith(f"{account.directory}/")
    account.write("go", "")
    account.outcome(job_id)
    (errors,) = [each.pattern for each in origin.logs if each.stream is Stream.ERRORS]
    found = [path for path in account.directory.iterdir() if fnmatchcase(str(path), errors)]
    assert [path.read_text() for path in found] == ["oops\n"]

    def accounted():
        return [
            each
            for each in adapter.require(History).past_jobs(account.user, began).jobs
            if each.id == job.id
        ]

    (past,) = wait_for(accounted)
    assert (past.state, past.exit_code, past.cpus) == (State.COMPLETED, 0, 2)
    assert past.cpu_seconds is not None
    assert (
        adapter.require(History)
        .past_jobs(account.user, datetime.now(UTC) + timedelta(minutes=1))
        .jobs
        == ()
    )


@where(lambda each: each.has(DryRun))
def test_dry_run_queues_nothing(account):
    submission = account.submission("true")
    before = sorted(account.directory.iterdir())
    assert account.adapter.require(DryRun).dry_run(submission).is_accepted
    refused = account.adapter.require(DryRun).dry_run(
        account.with_options(submission, arguments=("--no-such-option",))
    )
    assert not refused.is_accepted
    assert refused.words
    assert [job for job in account.adapter.list_jobs().jobs if not job.state.is_final] == []
    assert sorted(account.directory.iterdir()) == before
