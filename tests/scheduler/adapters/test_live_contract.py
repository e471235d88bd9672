"""The promises that only a real scheduler can show to be kept: files, times and limits."""

from datetime import UTC, datetime
from fnmatch import fnmatchcase

from scheduler.adapters.capabilities import Inventory
from scheduler.model.requests import Stream
from scheduler.model.states import Cause, State
from tests.support.adapters.stopping import stop
from tests.support.waiting import wait_for

FOR_EVER = "sleep 600"


def logs(account, submission, submission_id):
    """By stream, the contents of the files that the adapter says the submission writes."""
    files = sorted(path for path in account.directory.rglob("*") if path.is_file())
    found = {}
    for log in account.adapter.log_patterns(submission, submission_id, account.user):
        matching = [path.read_text() for path in files if fnmatchcase(str(path), log.pattern)]
        found[log.stream] = [*found.get(log.stream, []), *matching]
    return found


def test_plain_script_runs_in_its_directory_under_any_name(account):
    before = datetime.now(UTC).replace(microsecond=0)
    body = "pwd; echo oops >&2; echo made >result"
    submission = account.submission(body, name="Müller's run 2", script="-rf.sh")
    job_id = account.send(submission)
    killed_id = account.submit("kill -KILL $$")
    job, killed = account.outcome(job_id), account.outcome(killed_id)

    assert (job.state, job.exit_code, job.cause) == (State.COMPLETED, 0, None)
    assert (job.name, job.user) == (account.adapter.job_name("Müller's run 2"), account.user)
    assert before <= job.submitted_at <= job.started_at <= job.ended_at <= datetime.now(UTC)
    written = "".join(text for each in logs(account, submission, job_id).values() for text in each)
    assert written == f"{account.directory}\noops\n"
    assert (account.directory / "result").read_text() == "made\n"
    assert (killed.state, killed.cause, killed.signal) == (State.FAILED, Cause.SIGNAL, 9)
    assert killed.exit_code is None


def test_options_override_directives(account):
    submission = account.from_starter(
        FOR_EVER, time_limit_seconds=300, memory_bytes=128 * 1024**2, cores=1
    )
    options = {"time_limit_seconds": 600, "memory_bytes": 256 * 1024**2, "cores": 2}
    job_id = account.send(account.with_options(submission, **options))
    job = account.when(job_id, lambda job: job.state is State.RUNNING)

    assert (job.time_limit_seconds, job.memory_bytes, job.cpus) == (600, 256 * 1024**2, 2)
    wait_for(
        lambda: (
            sum(node.cpus_allocated for node in account.adapter.require(Inventory).list_nodes())
            == 2
        )
    )


def test_array_tasks_have_their_own_outcomes_and_logs(account):
    task = account.adapter.dialect.task_id
    submission = account.from_starter(f'echo "{task}"; exit "{task}"', name="a/b *", array="1-2")
    array_id = account.send(submission)
    tasks = wait_for(lambda: len(found := account.finished(array_id)) == 2 and found)

    assert sorted(task.exit_code for task in tasks.values()) == [1, 2]
    assert logs(account, submission, array_id)[Stream.OUTPUT] == ["1\n", "2\n"]


def test_waiting_tasks_are_one_range_that_can_be_stopped_by_its_id(account):
    array_id = account.submit(FOR_EVER, array="1-19:2%1")

    def active():
        return [job for job in account.jobs(array_id).values() if not job.state.is_final]

    wait_for(lambda: any(job.state is State.RUNNING for job in active()))
    (waiting,) = [job for job in active() if job.is_range]
    assert (waiting.submission_id, waiting.task_count, waiting.started_at) == (array_id, 9, None)

    stop(account.adapter, [waiting.id])
    wait_for(lambda: [job.state for job in active()] == [State.RUNNING])
    stop(account.adapter, [array_id])
    assert {job.state for job in account.finished(array_id).values()} == {State.CANCELLED}
