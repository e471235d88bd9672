"""What the mirror does for schedulers that tell less, or later, than Slurm."""

from dataclasses import replace

import pytest

from jobs.clusters.models import Identity
from scheduler.adapters import ADAPTERS
from scheduler.adapters.capabilities import Shells
from scheduler.model.errors import Refused
from scheduler.model.states import Cause
from tests.jobs.active.scripted import NOON, ScriptedAdapter, job, states
from tests.support.capabilities import declare, give_capability
from tests.support.needs import need_test_users


@pytest.fixture
def late_accounting(monkeypatch):
    declare(monkeypatch, ScriptedAdapter, "timing", outcome_delay_seconds=20)


def state_of(deck, job_id=1):
    return deck.call("GET", f"queue/oakley/{job_id}")["state"]


@pytest.mark.usefixtures("late_accounting")
def test_job_is_not_called_ended_while_accounting_may_be_late(deck, oakley, later):
    oakley.queue = [job(1), job(2)]
    deck.poll()
    oakley.queue = []
    deck.poll()
    later(seconds=15)
    assert states(deck) == {"1": "running", "2": "running"}

    oakley.accounting = [job(1, "completed")]
    deck.poll()
    assert (state_of(deck, 1), state_of(deck, 2)) == ("completed", "running")
    later(seconds=6)
    deck.poll()
    assert state_of(deck, 2) == "ended"


@pytest.mark.usefixtures("late_accounting")
def test_job_that_was_missing_once_gets_the_whole_wait_the_next_time(deck, oakley, later):
    for queue in ([job(1)], [], [job(1)], []):
        oakley.queue = queue
        deck.poll()
        later(seconds=15)
    assert state_of(deck) == "running"


@pytest.mark.usefixtures("late_accounting")
def test_waiting_job_that_vanishes_when_stopped_is_cancelled_at_once(deck, oakley):
    oakley.queue = [job(1, "queued")]
    deck.poll()
    deck.call("POST", "queue/oakley/1/stop")
    deck.work()
    oakley.queue = []
    deck.poll()
    assert state_of(deck) == "cancelled"


def test_accounting_corrects_cancelled_if_the_job_had_finished_first(deck, oakley, later):
    oakley.queue = [job(1, started_at=NOON)]
    deck.poll()
    deck.call("POST", "queue/oakley/1/stop")
    oakley.queue = []
    deck.poll()
    assert state_of(deck) == "cancelled"

    oakley.accounting = [job(1, "completed")]
    later(minutes=1)
    deck.poll()
    assert state_of(deck) == "completed"


def test_refused_stop_does_not_make_a_vanished_job_cancelled(deck, oakley):
    oakley.queue = [job(1)]
    deck.poll()
    oakley.fail("stop", Refused("Not allowed."))
    deck.call("POST", "queue/oakley/1/stop")
    deck.work()
    oakley.queue = []
    deck.poll()
    assert state_of(deck) == "ended"


def test_group_is_the_owners_primary_group(deck, oakley, monkeypatch):
    need_test_users()
    declare(monkeypatch, ScriptedAdapter, "reporting", unix_groups=False)
    users = ["ben", "cy", "from.elsewhere", "$(id)", "-u"]
    oakley.queue = [job(n, user=user, group="", account="") for n, user in enumerate(users)]
    deck.poll()

    everyone = deck.call("GET", "queue?scope=all&sort=id")["items"]
    assert [each["group"] for each in everyone] == ["chem", "bio", "", "", ""]
    assert states(deck, "queue?scope=group") == {"0": "running"}


def test_facts_and_site_are_shown_as_text(deck, oakley):
    facts = (("Master host", "<b>n1</b>\0"),)
    oakley.queue = [job(1, native_state="Rr", site="Nebraska", facts=facts)]
    deck.poll()

    assert deck.call("GET", "queue/oakley/1")["facts"] == {"Master host": "<b>n1</b>\ufffd"}
    page = deck.read("/active/oakley/1/")
    assert all(each in page for each in ("SiteNebraska", "stateRr", "Master host<b>n1</b>"))


def test_job_that_dies_of_the_stops_signal_is_cancelled(deck, oakley):
    oakley.queue = [job(1), job(2)]
    deck.poll()
    deck.call("POST", "queue/oakley/1/stop")
    deck.work()
    oakley.queue = [job(number, "failed", cause=Cause.SIGNAL, signal=9) for number in (1, 2)]
    deck.poll()
    assert (state_of(deck, 1), state_of(deck, 2)) == ("cancelled", "failed")


def test_ids_sort_by_their_number_and_not_by_their_hosts(deck, oakley):
    ids = ["c20n04.9.0", "c1-2.10.0", "11.head01"]
    oakley.queue = [replace(job(1), id=each, submission_id=each) for each in reversed(ids)]
    deck.poll()
    assert list(states(deck, "queue?sort=id")) == ids


def test_submit_time_is_kept_where_only_waiting_jobs_have_one(deck, oakley):
    for listed in (job(1, "queued"), job(1, submitted_at=None)):
        oakley.queue = [listed]
        deck.poll()
    assert deck.call("GET", "queue/oakley/1")["submitted_at"] == "2026-03-01T12:00:00Z"


@pytest.mark.parametrize("scheduler", ["htcondor", "torque"])
def test_default_account_that_the_scheduler_cannot_take_costs_only_the_interactive_command(
    deck, oakley, monkeypatch, scheduler
):
    def command_with(account):
        Identity.objects.update(default_account=account)
        return deck.call("GET", "clusters/oakley/you")["interactive_command"]

    give_capability(monkeypatch, ScriptedAdapter, ADAPTERS[scheduler].implementation(Shells))
    deck.poll()
    assert "chem" in command_with("chem")
    assert command_with("chimie-générale") == ""
