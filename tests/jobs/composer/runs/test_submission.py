"""A submit happens at most once, whatever becomes of the request, the message or the worker."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from threading import Barrier

import pytest
from django.db import connection, transaction
from django.utils import timezone

from jobs.active.models import Operation, QueueEntry
from jobs.background import leases
from jobs.background.models import Lease
from jobs.clusters.connecting import connections
from jobs.composer import selectors
from jobs.composer.models import Job, Run, RunEvent
from jobs.composer.runs import preparation, stopping, submission, submit_worker
from portal.workers import tasks
from scheduler.adapters.local import LocalAdapter
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.records import Listing
from scheduler.transports.local_files import LocalFiles
from scheduler.transports.ssh.errors import SignInNeeded
from tests.support.portals.in_process import page_of
from tests.support.waiting import wait_for

COUNTING = "echo ran >> count"


class Killed(BaseException):
    """Ends a task as the death of its worker would: nothing handles it."""


@pytest.fixture
def around_submit(monkeypatch):
    """Replace the next submit to the scheduler with a function that is given the real one."""
    real = submit_worker.submit_once

    def intercept(replacement):
        def once(*arguments, **options):
            monkeypatch.setattr(submit_worker, "submit_once", real)
            return replacement(lambda: real(*arguments, **options))

        monkeypatch.setattr(submit_worker, "submit_once", once)

    return intercept


def fail_before(error):
    def replacement(*_):
        raise error

    return replacement


def fail_after(error):
    def replacement(submit):
        submit()
        raise error

    return replacement


def recover_later(jobdeck):
    """Recover as another process would, after the leases of this one have expired."""
    Lease.objects.all().delete()
    leases._held_in_this_process.clear()
    long_ago = timezone.now() - timedelta(minutes=5)
    Run.objects.update(created_at=long_ago)
    Operation.objects.update(requested_at=long_ago)
    tasks.recover()
    jobdeck.work()


def assert_ran_once(jobdeck, job):
    assert jobdeck.wait_for_state(job, "completed").runs.count() == 1
    assert QueueEntry.objects.count() == 1
    assert Path(job.directory, "count").read_text() == "ran\n"


def test_simultaneous_clicks_submit_once(jobdeck):
    job = jobdeck.new_job(COUNTING)
    together = Barrier(4)

    def click(_):
        together.wait()
        try:
            return jobdeck.request("POST", f"jobs/{job.pk}/submit").status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(click, range(4))) == [202, 409, 409, 409]
    assert_ran_once(jobdeck, job)


def test_message_delivered_twice_submits_once(jobdeck):
    job = jobdeck.new_job(COUNTING)
    jobdeck.call("POST", f"jobs/{job.pk}/submit")

    [submit] = jobdeck.take_messages()
    submit()
    submit()

    assert_ran_once(jobdeck, job)


def test_lost_message_is_sent_again(jobdeck):
    job = jobdeck.new_job(COUNTING)
    jobdeck.call("POST", f"jobs/{job.pk}/submit")
    jobdeck.take_messages()
    jobdeck.poll()
    assert jobdeck.show(job)["state"] == "submitting"

    recover_later(jobdeck)

    assert_ran_once(jobdeck, job)


@pytest.mark.parametrize("moment", [fail_before, fail_after])
def test_killed_worker_is_replaced(jobdeck, around_submit, moment):
    job = jobdeck.new_job(COUNTING)
    around_submit(moment(Killed))
    with pytest.raises(Killed):
        jobdeck.submit(job)

    recover_later(jobdeck)

    assert_ran_once(jobdeck, job)


@pytest.mark.parametrize("moment", [fail_before, fail_after])
def test_cut_connection_submits_once(jobdeck, around_submit, moment):
    job = jobdeck.new_job(COUNTING)
    around_submit(moment(Unreachable("The connection was cut.")))
    jobdeck.submit(job)

    recover_later(jobdeck)

    assert_ran_once(jobdeck, job)
    assert "answer was lost: The connection was cut." in jobdeck.read(page_of(job))


def test_slow_worker_and_its_replacement_submit_once(jobdeck, around_submit):
    job = jobdeck.new_job(COUNTING)
    around_submit(lambda submit: recover_later(jobdeck) or submit())

    jobdeck.submit(job)

    assert_ran_once(jobdeck, job)


def test_lost_job_is_found_by_its_name_where_no_directory_is_listed(
    jobdeck, around_submit, monkeypatch
):
    job = jobdeck.new_job(COUNTING, name="only one")
    listing = LocalAdapter.list_jobs

    def without_directories(adapter):
        return Listing(tuple(replace(each, directory="") for each in listing(adapter).jobs))

    def lose_the_answer(submit):
        submit()
        Path(job.directory, f".jobdeck/run-{job.runs.get().token.hex}/exit-code").unlink()
        raise Unreachable("The connection was cut.")

    monkeypatch.setattr(LocalAdapter, "list_jobs", without_directories)
    around_submit(lose_the_answer)
    jobdeck.submit(job)

    assert_ran_once(jobdeck, job)


def test_job_that_is_never_found_ends_and_is_not_resubmitted(jobdeck, around_submit, monkeypatch):
    job = jobdeck.new_job(COUNTING)

    def take_ticket_and_vanish(submit):
        Path(job.directory, f".jobdeck/run-{job.runs.get().token.hex}/ticket").rmdir()
        raise Unreachable("The login node went down.")

    around_submit(take_ticket_and_vanish)
    jobdeck.submit(job)
    recover_later(jobdeck)
    assert "will not submit it twice" in jobdeck.read(page_of(job))

    monkeypatch.setattr(submit_worker, "SEARCH_FOR", timedelta(0))
    jobdeck.poll()
    recover_later(jobdeck)

    assert jobdeck.show(job)["state"] == "ended"
    assert "Check its output before you submit it again" in jobdeck.read(page_of(job))
    assert not QueueEntry.objects.exists()


def test_job_that_wipes_its_directory_as_its_worker_dies_runs_once(jobdeck, around_submit):
    job = jobdeck.new_job(COUNTING)
    around_submit(fail_after(Killed))
    with pytest.raises(Killed):
        jobdeck.submit(job)
    shutil.rmtree(Path(job.directory, ".jobdeck"))

    recover_later(jobdeck)

    assert_ran_once(jobdeck, job)


def test_search_goes_on_while_the_marker_is_out_of_reach(jobdeck, around_submit, monkeypatch):
    job = jobdeck.new_job(COUNTING)
    around_submit(fail_before(Unreachable("The connection was cut.")))
    jobdeck.submit(job)
    monkeypatch.setattr(submit_worker, "SEARCH_FOR", timedelta(0))
    jobdeck.poll()

    with monkeypatch.context() as patch:
        patch.setattr(submit_worker, "recall_submission", fail_before(Unreachable("Still down.")))
        recover_later(jobdeck)
    recover_later(jobdeck)

    assert_ran_once(jobdeck, job)


def test_submit_waits_for_a_login_node_that_is_down(jobdeck, monkeypatch):
    job = jobdeck.new_job(COUNTING)

    with monkeypatch.context() as patch:
        patch.setattr(LocalFiles, "stat", fail_before(Unreachable("Connection refused.")))
        jobdeck.submit(job)
        recover_later(jobdeck)
    assert jobdeck.read(page_of(job)).count("cluster to answer: Connection refused.") == 1
    recover_later(jobdeck)

    assert_ran_once(jobdeck, job)


@pytest.mark.parametrize(
    ("problem", "at_first"), [(Unreachable("Down."), "submitting"), (SignInNeeded("Who?"), "draft")]
)
def test_submit_does_not_wait_for_ever_or_for_a_person(jobdeck, monkeypatch, problem, at_first):
    job = jobdeck.new_job(COUNTING)
    monkeypatch.setattr(LocalFiles, "stat", fail_before(problem))

    assert jobdeck.submit(job).state == at_first
    RunEvent.objects.update(at=timezone.now() - submit_worker.WAIT_FOR_CLUSTER)
    recover_later(jobdeck)

    assert jobdeck.show(job)["state"] == "draft"
    assert str(problem) in jobdeck.show(job)["problem"]


def test_slow_workers_failure_leaves_the_run_to_its_replacement(
    jobdeck, around_submit, monkeypatch
):
    job = jobdeck.new_job(COUNTING)
    real = preparation.reserve_submission

    def be_overtaken(*_):
        monkeypatch.setattr(preparation, "reserve_submission", real)
        around_submit(fail_after(Unreachable("The connection was cut.")))
        recover_later(jobdeck)
        raise Refused("The disk is full.")

    monkeypatch.setattr(preparation, "reserve_submission", be_overtaken)
    jobdeck.submit(job)
    recover_later(jobdeck)

    assert_ran_once(jobdeck, job)


def test_stop_before_the_worker_starts_submits_nothing(jobdeck):
    job = jobdeck.new_job(COUNTING)
    jobdeck.call("POST", f"jobs/{job.pk}/submit")

    assert jobdeck.call("POST", f"jobs/{job.pk}/stop")["state"] == "cancelled"

    jobdeck.poll()
    assert jobdeck.show(job)["state"] == "cancelled"
    assert not QueueEntry.objects.exists()


def test_stop_during_the_submit_command_stops_the_job(jobdeck, around_submit):
    job = jobdeck.new_job("sleep 600")
    around_submit(lambda submit: jobdeck.call("POST", f"jobs/{job.pk}/stop") and submit())

    jobdeck.submit(job)

    assert jobdeck.wait_for_state(job, "cancelled").current_run.scheduler_id
    assert QueueEntry.objects.get().state == "cancelled"


def test_worker_that_waits_for_a_job_does_not_hold_its_run(jobdeck):
    """A second Stop holds the job and then takes the run, so that would be a deadlock."""
    if connection.vendor == "sqlite":
        pytest.skip("SQLite has one writer at a time")
    job = jobdeck.new_job()
    run = submission.request_submit(job)
    Run.objects.update(attempted_at=timezone.now(), stop_requested_at=timezone.now())
    adapter = connections.connect(job.cluster, jobdeck.user).adapter

    def accept():
        with closing(connection):
            submit_worker.accept(run, adapter, "999")

    def is_worker_waiting():
        query = "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
        return connection.cursor().execute(query).fetchone()

    with ThreadPoolExecutor() as worker, transaction.atomic():
        selectors.lock(job)
        accepting = worker.submit(accept)
        wait_for(is_worker_waiting)
        Run.objects.select_for_update(nowait=True).get()
        stopping.request_stop(job)
    accepting.result()

    assert Run.objects.get().stop_action


def test_stop_after_a_lost_answer_stops_the_job(jobdeck, around_submit):
    job = jobdeck.new_job("sleep 600")
    around_submit(fail_after(Killed))
    with pytest.raises(Killed):
        jobdeck.submit(job)

    jobdeck.call("POST", f"jobs/{job.pk}/stop")
    recover_later(jobdeck)

    jobdeck.wait_for_state(job, "cancelled")
    assert QueueEntry.objects.get().state == "cancelled"


def test_slow_worker_cannot_submit_a_job_that_was_stopped_and_deleted(jobdeck, around_submit):
    job = jobdeck.new_job("sleep 600")

    def after_deletion(submit):
        jobdeck.call("POST", f"jobs/{job.pk}/stop")
        recover_later(jobdeck)
        jobdeck.call("DELETE", f"jobs/{job.pk}")
        return submit()

    around_submit(after_deletion)
    jobdeck.call("POST", f"jobs/{job.pk}/submit")
    jobdeck.poll()

    assert not Job.objects.exists()
    assert not QueueEntry.objects.exists()


def test_lost_stop_is_sent_again(jobdeck):
    job = jobdeck.wait_for_state(jobdeck.submit(jobdeck.new_job("sleep 600")), "running")
    jobdeck.call("POST", f"jobs/{job.pk}/stop")
    jobdeck.take_messages()
    assert "stopping…" in jobdeck.read(page_of(job))

    recover_later(jobdeck)

    assert jobdeck.wait_for_state(job, "cancelled")


def test_refusal_shows_the_schedulers_words_and_leaves_the_job_editable(jobdeck):
    job = jobdeck.submit(jobdeck.new_job(f"#SBATCH --cpus-per-task=99\n{COUNTING}"))

    assert (job.state, job.runs.count()) == ("draft", 0)
    assert "99" in job.problem
    assert " ".join(job.problem.split()) in jobdeck.read(page_of(job))

    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"cores": 1}})
    jobdeck.submit(job)
    assert_ran_once(jobdeck, job)


def test_refused_resubmit_keeps_earlier_runs_and_is_not_taken_for_a_success(jobdeck):
    job = jobdeck.run(jobdeck.new_job("echo first"))
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"cores": 99}})

    jobdeck.submit(job)

    shown = jobdeck.show(job)
    assert (shown["state"], shown["exit_code"]) == ("draft", None)
    assert [run["state"] for run in shown["runs"]] == ["completed"]
    assert "not submitted again. Its earlier runs are kept." in jobdeck.read(page_of(job))
    assert "Run 1" in jobdeck.read(page_of(job, "runs/"))
    assert page_of(job, "runs/1/panes/") in jobdeck.browser.get(page_of(job, "output/")).text


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "does not exist"),
        (b"\x7fELF\0\0", "binary file"),
        ("#!/bin/bash\n".encode("utf-16"), "UTF-16"),
        (b"echo no interpreter\n", "#!"),
    ],
)
def test_script_that_cannot_run_is_refused_with_the_cause(jobdeck, script, message):
    job = jobdeck.new_job()
    jobdeck.call("PUT" if script else "DELETE", f"jobs/{job.pk}/files/job.sh", script)

    job = jobdeck.submit(job)

    assert job.state == "draft"
    assert message in job.problem


def test_others_can_submit_from_a_directory_that_their_group_shares(jobdeck):
    shared = jobdeck.home / "project"
    shared.mkdir()
    shared.chmod(0o2770)
    (shared / "job.sh").write_text("#!/bin/bash\n")
    job = Job.objects.get(
        pk=jobdeck.call("POST", "jobs", {"path": "project", "in_place": True})["id"]
    )

    jobdeck.submit(job)

    assert (shared / ".jobdeck").stat().st_mode == shared.stat().st_mode


@pytest.mark.parametrize(("moment", "state"), [(fail_before, "ended"), (fail_after, "completed")])
def test_run_from_a_backup_is_looked_for_and_never_submitted(jobdeck, around_submit, moment, state):
    job = jobdeck.new_job(COUNTING)
    around_submit(moment(Killed))
    with pytest.raises(Killed):
        jobdeck.submit(job)

    submit_worker.withdraw_after_restore()

    wait_for(
        lambda: recover_later(jobdeck) or jobdeck.poll() or jobdeck.show(job)["state"] == state
    )
    assert Path(job.directory, "count").exists() == (state == "completed")
