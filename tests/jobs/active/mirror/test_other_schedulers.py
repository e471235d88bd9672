"""What the mirror does for schedulers that tell less, or later, than Slurm."""

from dataclasses import replace

import pytest

from jobs.clusters.models import Identity
from scheduler.adapters import ADAPTERS
from scheduler.adapters.capabilities import Shells
from scheduler.model.errors import Refused
from scheduler.model.states import Cause
from tests.jobs.active.scripted import NOON, ScriptedAdapter, job, states
from tests.support.adapters.capabilities import declare, give_capability
from tests.support.session.requirements import need_test_users


@pytest.fixture
def late_accounting(monkeypatch):
    declare(monkeypatch, ScriptedAdapter, "timing", outcome_delay_seconds=20)


def state_of(jobdeck, job_id=1):
    return jobdeck.call("GET", f"queue/oakley/{job_id}")["state"]


@pytest.mark.usefixtures("late_accounting")
def test_job_is_not_called_ended_while_accounting_may_be_late(jobdeck, oakley, later):
    oakley.queue = [job(1), job(2)]
    jobdeck.poll()
    oakley.queue = []
    jobdeck.poll()
    later(seconds=15)
    assert states(jobdeck) == {"1": "running", "2": "running"}

    oakley.accounting = [job(1, "completed")]
    jobdeck.poll()
    assert (state_of(jobdeck, 1), state_of(jobdeck, 2)) == ("completed", "running")
    later(seconds=6)
    jobdeck.poll()
    assert state_of(jobdeck, 2) == "ended"


@pytest.mark.usefixtures("late_accounting")
def test_job_that_was_missing_once_gets_the_whole_wait_the_next_time(jobdeck, oakley, later):
    for queue in ([job(1)], [], [job(1)], []):
        oakley.queue = queue
        jobdeck.poll()
        later(seconds=15)
    assert state_of(jobdeck) == "running"


@pytest.mark.usefixtures("late_accounting")
def test_waiting_job_that_vanishes_when_stopped_is_cancelled_at_once(jobdeck, oakley):
    oakley.queue = [job(1, "queued")]
    jobdeck.poll()
    jobdeck.call("POST", "queue/oakley/1/stop")
    jobdeck.work()
    oakley.queue = []
    jobdeck.poll()
    assert state_of(jobdeck) == "cancelled"


def test_accounting_corrects_cancelled_if_the_job_had_finished_first(jobdeck, oakley, later):
    oakley.queue = [job(1, started_at=NOON)]
    jobdeck.poll()
    jobdeck.call("POST", "queue/oakley/1/stop")
    oakley.queue = []
    jobdeck.poll()
    assert state_of(jobdeck) == "cancelled"

    oakley.accounting = [job(1, "completed")]
    later(minutes=1)
    jobdeck.poll()
    assert state_of(jobdeck) == "completed"


def test_refused_stop_does_not_make_a_vanished_job_cancelled(jobdeck, oakley):
    oakley.queue = [job(1)]
    jobdeck.poll()
    oakley.fail("stop", Refused("Not allowed."))
    jobdeck.call("POST", "queue/oakley/1/stop")
    jobdeck.work()
    oakley.queue = []
    jobdeck.poll()
    assert state_of(jobdeck) == "ended"


def test_group_is_the_owners_primary_group(jobdeck, oakley, monkeypatch):
    need_test_users()
    declare(monkeypatch, ScriptedAdapter, "reporting", unix_groups=False)
    users = ["ben", "cy", "from.elsewhere", "$(id)", "-u"]
    oakley.queue = [job(n, user=user, group="", account="") for n, user in enumerate(users)]
    jobdeck.poll()

    everyone = jobdeck.call("GET", "queue?scope=all&sort=id")["items"]
    assert [each["group"] for each in everyone] == ["chem", "bio", "", "", ""]
    assert states(jobdeck, "queue?scope=group") == {"0": "running"}


def test_facts_and_site_are_shown_as_text(jobdeck, oakley):
    facts = (("Master host", "<b>n1</b>\0"),)
    oakley.queue = [job(1, native_state="Rr", site="Nebraska", facts=facts)]
    jobdeck.poll()

    assert jobdeck.call("GET", "queue/oakley/1")["facts"] == {"Master host": "<b>n1</b>\ufffd"}
    page = jobdeck.read("/active/oakley/1/")
    assert all(each in page for each in ("SiteNebraska", "stateRr", "Master host<b>n1</b>"))


def test_job_that_dies_of_the_stops_signal_is_cancelled(jobdeck, oakley):
    oakley.queue = [job(1), job(2)]
    jobdeck.poll()
    jobdeck.call("POST", "queue/oakley/1/stop")
    jobdeck.work()
    oakley.queue = [job(number, "failed", cause=Cause.SIGNAL, signal=9) for number in (1, 2)]
    jobdeck.poll()
    assert (state_of(jobdeck, 1), state_of(jobdeck, 2)) == ("cancelled", "failed")


def test_ids_sort_by_their_number_and_not_by_their_hosts(jobdeck, oakley):
    ids = ["c20n04.9.0", "c1-2.10.0", "11.head01"]
    oakley.queue = [replace(job(1), id=each, submission_id=each) for each in reversed(ids)]
    jobdeck.poll()
    assert list(states(jobdeck, "queue?sort=id")) == ids


def test_submit_time_is_kept_where_only_waiting_jobs_have_one(jobdeck, oakley):
    for listed in (job(1, "queued"), job(1, submitted_at=None)):
        oakley.queue = [listed]
        jobdeck.poll()
    assert jobdeck.call("GET", "queue/oakley/1")["submitted_at"] == "2026-03-01T12:00:00Z"


@pytest.mark.parametrize("scheduler", ["htcondor", "torque"])
def test_default_account_that_the_scheduler_cannot_take_costs_only_the_interactive_command(
    jobdeck, oakley, monkeypatch, scheduler
):
    def command_with(account):
        Identity.objects.update(default_account=account)
        return jobdeck.call("GET", "clusters/oakley/you")["interactive_command"]

    give_capability(monkeypatch, ScriptedAdapter, ADAPTERS[scheduler].implementation(Shells))
    jobdeck.poll()
    assert "chem" in command_with("chem")
    assert command_with("chimie-générale") == ""
