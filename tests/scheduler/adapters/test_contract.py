"""What every adapter promises, tried on the real schedulers."""

import getpass
from datetime import UTC, datetime
from fnmatch import fnmatchcase

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.local import LocalAdapter
from scheduler.errors import Refused
from scheduler.requests import Stream
from scheduler.states import Cause, State
from scheduler.transports.local import LocalTransport
from tests.support.adapter_accounts import Account, slurm_account
from tests.support.waiting import wait_for

FOR_EVER = "sleep 600"


@pytest.fixture(params=["slurm", "local"])
def account(request, tmp_path, monkeypatch):
    if request.param == "slurm":
        slurm = request.getfixturevalue("slurm")
        yield slurm_account(slurm, "ada")
        slurm.cancel_all()
        return
    monkeypatch.setenv("HOME", str(tmp_path))
    adapter = LocalAdapter(LocalTransport().run, Installation(state_directory=f"{tmp_path}/queue"))
    directory = tmp_path / "my job [1]"
    directory.mkdir()
    yield Account(adapter, getpass.getuser(), directory)
    adapter.stop([job.submission_id for job in adapter.list_jobs().jobs])
    wait_for(lambda: all(job.state.is_final for job in adapter.list_jobs().jobs))


def logs(account, submission, submission_id):
    """The contents of the files that the adapter says the submission writes."""
    files = sorted(path for path in account.directory.rglob("*") if path.is_file())
    return {
        log.stream: [path.read_text() for path in files if fnmatchcase(str(path), log.pattern)]
        for log in account.adapter.log_patterns(submission, submission_id, account.user)
    }


def test_job_runs_in_its_directory_and_completes(account):
    before = datetime.now(UTC).replace(microsecond=0)
    submission = account.submission("pwd; echo oops >&2", name="Müller's run 2", script="-rf.sh")
    job_id = account.send(submission)
    job = account.outcome(job_id)

    assert (job.state, job.exit_code, job.cause) == (State.COMPLETED, 0, None)
    assert job.name == account.adapter.job_name("Müller's run 2")
    assert (job.user, job.directory) == (account.user, str(account.directory))
    assert before <= job.submitted_at <= job.started_at <= job.ended_at <= datetime.now(UTC)
    assert logs(account, submission, job_id) == {Stream.OUTPUT: [f"{account.directory}\noops\n"]}
    assert job in account.adapter.list_jobs().jobs


def test_failures_have_a_cause(account):
    ids = [account.submit("exit 3"), account.submit("kill -KILL $$")]
    exited, killed = map(account.outcome, ids)
    assert (exited.state, exited.cause, exited.exit_code) == (State.FAILED, Cause.EXIT_CODE, 3)
    assert (killed.state, killed.cause, killed.signal) == (State.FAILED, Cause.SIGNAL, 9)
    assert killed.exit_code is None


def test_options_override_directives_and_a_running_job_can_be_stopped(account):
    job_id = account.submit(
        f"#SBATCH -t 5 --mem-per-cpu=64M -c 2\n{FOR_EVER}",
        time_limit_seconds=600,
        memory_bytes=200 * 1024**2,
        cores=1,
    )
    job = account.when(job_id, lambda job: job.state is State.RUNNING)
    assert (job.time_limit_seconds, job.memory_bytes, job.cpus) == (600, 200 * 1024**2, 1)
    assert job.started_at
    assert job.ended_at is None
    assert sum(node.cpus_allocated for node in account.adapter.list_nodes()) == 1

    account.adapter.stop([job_id])
    assert account.outcome(job_id).state is State.CANCELLED
    account.adapter.stop([job_id, "999999"])
    assert account.job(job_id).state is State.CANCELLED


def test_array_tasks_have_their_own_outcomes_and_logs(account):
    body = (
        "#SBATCH -o %x-%A-%3a.out -e %j.err\necho $SLURM_ARRAY_TASK_ID\nexit $SLURM_ARRAY_TASK_ID"
    )
    submission = account.submission(body, name="a/b *", array="0-1")
    array_id = account.send(submission)
    tasks = account.finished(array_id)

    assert {name: task.exit_code for name, task in tasks.items()} == {
        f"{array_id}_0": 0,
        f"{array_id}_1": 1,
    }
    assert logs(account, submission, array_id) == {
        Stream.OUTPUT: ["0\n", "1\n"],
        Stream.ERRORS: ["", ""],
    }


def test_waiting_tasks_are_one_range_that_can_be_stopped_by_its_id(account):
    array_id = account.submit(FOR_EVER, array="1-19:2%1")
    first = f"{array_id}_1"
    wait_for(lambda: (task := account.jobs(array_id).get(first)) and task.state is State.RUNNING)
    (waiting,) = [job for job in account.jobs(array_id).values() if job.is_range]
    assert (waiting.submission_id, waiting.task_count, waiting.started_at) == (array_id, 9, None)

    account.adapter.stop([waiting.id])
    wait_for(lambda: sum(not job.state.is_final for job in account.jobs(array_id).values()) == 1)
    assert account.jobs(array_id)[first].state is State.RUNNING
    account.adapter.stop([array_id])
    assert {job.state for job in account.finished(array_id).values()} == {State.CANCELLED}


def test_impossible_request_is_refused_and_queues_nothing(account):
    with pytest.raises(Refused, match=r"\w"):
        account.submit("true", name="impossible", arguments=("--no-such-option",))
    assert "impossible" not in {job.name for job in account.adapter.list_jobs().jobs}


@pytest.mark.parametrize("ids", [[], ["999998"], ["999998", "999999"]])
def test_unknown_ids_are_absent(account, ids):
    assert account.adapter.look_up(ids).jobs == ()


def test_every_node_is_listed_once_and_one_queue_is_the_default(account):
    nodes, queues = account.adapter.list_nodes(), account.adapter.list_queues()
    assert len({node.name for node in nodes}) == len(nodes) > 0
    assert {name for node in nodes for name in node.queues} == {queue.name for queue in queues}
    assert sum(queue.is_default for queue in queues) == 1
