import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from scheduler.model.commands import Command
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.requests import Submission
from scheduler.submit_once import (
    recall_submission,
    reserve_submission,
    submit_once,
    withdraw_submission,
)
from scheduler.transports.local import LocalTransport


class CountingScheduler:
    """A scheduler whose job ids count its submits."""

    def __init__(self):
        self.run = LocalTransport().run
        self.script = "echo >> submits; wc -l < submits"

    def submit_command(self, submission):
        return Command(("bash", "-c", self.script), directory=submission.directory)

    def read_submit_reply(self, reply):
        if reply.exit_code:
            raise Refused(reply.complaint)
        return reply.text.strip()


@pytest.fixture
def adapter(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return CountingScheduler()


@pytest.fixture
def job(tmp_path, adapter):
    directory = tmp_path / "Müller's $run"
    directory.mkdir()
    job = Submission(name="job", directory=str(directory), script="job.sh", script_text="")
    for token in "ab":
        reserve_submission(adapter, job, token)
    return job


def test_each_token_submits_once(adapter, job):
    assert recall_submission(adapter, job, "a") is None
    assert [submit_once(adapter, job, token) for token in "aab"] == ["1", "1", "2"]
    assert recall_submission(adapter, job, "a") == withdraw_submission(adapter, job, "a") == "1"


def test_simultaneous_attempts_submit_once(adapter, job):
    def attempt(_):
        with suppress(Unreachable):  # the winner has not had its answer yet
            return submit_once(adapter, job, "a")

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(attempt, range(6))) - {None} == {"1"}
    assert submit_once(adapter, job, "b") == "2"


def test_refusal_is_remembered_in_the_schedulers_words(adapter, job):
    adapter.script = "echo 'No such queue' >&2; exit 1"

    for attempt in (submit_once, submit_once, recall_submission):
        with pytest.raises(Refused, match=r"^No such queue$"):
            attempt(adapter, job, "a")


def test_attempt_that_died_is_not_repeated(adapter, job):
    adapter.script = "kill -KILL $PPID"
    with suppress(Refused):
        submit_once(adapter, job, "a")

    for attempt in (submit_once, recall_submission, withdraw_submission):
        with pytest.raises(Unreachable):
            attempt(CountingScheduler(), job, "a")


def test_withdrawn_token_never_submits(adapter, job):
    assert withdraw_submission(adapter, job, "a") is None

    with pytest.raises(Refused, match="stopped"):
        submit_once(adapter, job, "a")
    assert recall_submission(adapter, job, "a") is None
    assert submit_once(adapter, job, "b") == "1"


def test_missing_directory_does_not_prove_that_nothing_was_submitted(adapter, job):
    submit_once(adapter, job, "a")
    shutil.rmtree(job.directory)

    with pytest.raises(Unreachable):
        recall_submission(adapter, job, "a")


def test_refused_connection_does_not_prove_that_nothing_was_submitted(adapter, job):
    def refuse(command):
        raise Refused("This account may not be used.")

    adapter.run = refuse

    with pytest.raises(Unreachable):
        recall_submission(adapter, job, "a")


def test_nothing_is_submitted_without_a_marker(adapter, job):
    shutil.rmtree(f"{job.directory}/.jobdeck")
    open(f"{job.directory}/.jobdeck", "w").close()

    with pytest.raises(Refused, match="cannot be written to"):
        reserve_submission(adapter, job, "c")


def test_job_that_deletes_the_marker_is_neither_refused_nor_submitted_again(adapter, job):
    adapter.script += "; rm -r .jobdeck"

    for attempt in (submit_once, recall_submission, withdraw_submission, submit_once):
        with pytest.raises(Unreachable):
            attempt(adapter, job, "a")
    assert Path(job.directory, "submits").read_text() == "\n"
