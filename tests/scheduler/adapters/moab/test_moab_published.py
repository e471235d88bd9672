"""What real sites and Moab's manual have published."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.moab import MoabAdapter, checkjob, replies
from scheduler.adapters.moab.capabilities import outlook
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable
from scheduler.model.reports import Opening
from scheduler.model.states import State
from tests.support.session.requirements import published

NOW = datetime(2026, 6, 1, tzinfo=UTC)


def sample(name):
    return published(f"schedulers/moab/published/{name}").read_text()


def with_empty_torque(queue, completed=""):
    def run(command):
        if command.argv[0] == "qstat":
            unknown = b"qstat: Unknown Job Id Error 5087810\n" if completed else b""
            return Reply(153 if unknown else 0, b"<Data></Data>", unknown)
        return Reply(0, (completed if "-c" in command.argv else queue).encode())

    return MoabAdapter(run, Installation())


def short_replies(command):
    """Neither exit codes nor streams are known, so each is tried."""
    (text,) = [e["text"] for e in json.loads(sample("replies.json")) if e["command"] == command]
    return [Reply(0, text.encode()), Reply(0, b"", text.encode()), Reply(1, b"", text.encode())]


def test_queue():
    running, idle = with_empty_torque(sample("showq.xml")).list_jobs().jobs
    assert (running.state, running.cpus, running.time_limit_seconds) == (State.RUNNING, 20, 172800)
    assert running.started_at.timestamp() == 1553362801
    assert (idle.state, idle.started_at, idle.queue) == (State.QUEUED, None, "")
    assert idle.id == running.id.replace("5096381", "4761849")


def test_section_counts_for_more_than_the_state():
    listed = with_empty_torque(sample("showq_three_sections.xml")).list_jobs().jobs
    assert [job.state for job in listed] == [State.RUNNING, State.RUNNING, State.QUEUED, State.HELD]


@pytest.mark.parametrize("name", ["showq_all_sections.txt", "showq_running_only.txt"])
def test_table_from_a_wrapper_that_drops_arguments_is_no_empty_queue(name):
    with pytest.raises(Unreachable):
        with_empty_torque(sample(name)).list_jobs()


def test_completed():
    adapter = with_empty_torque(sample("showq.xml"), sample("showq_completed.xml"))
    (job,) = adapter.look_up(["5087810"]).jobs
    assert (job.state, job.exit_code, job.node_count) == (State.COMPLETED, 0, 1)
    assert job.ended_at - job.started_at == timedelta(seconds=169164)


def test_reasons():
    reason = checkjob.read_reason(sample("checkjob_blocked.txt"))
    assert (reason.split()[0], reason.split()[-1], "MAXJOB" in reason) == ("violates", "agua", True)
    assert checkjob.read_reason(sample("checkjob_running.txt")) == ""
    written = sample("mjobctl_diag.xml").split('BlockReason="')[1].partition('"')[0]
    words = checkjob.without_changing_parts(written).split()
    assert (words[0], words[-1]) == ("violates", "ALL")


def test_start():
    start = checkjob.read_start(sample("showstart_idle.txt"), NOW)
    assert start - NOW == timedelta(hours=3, minutes=31)


def test_outlook():
    assert outlook.read_openings(sample("showbf.txt"), NOW) == (
        Opening(partition="ALL", cpus=14728, nodes=1839, seconds=27383),
        Opening(partition="ALL", cpus=256, nodes=30),
    )
    assert outlook.read_reservations(sample("showres_jobs.txt"), NOW) == ()
    (system,) = outlook.read_reservations(sample("showres_system.txt"), NOW)
    assert (system.name, system.nodes, system.cpus) == ("system.1", 1, 2)
    assert system.starts_at - NOW == timedelta(hours=11, minutes=36)
    assert system.ends_at - system.starts_at == timedelta(days=1)
    figures = dict(outlook.read_statistics(sample("showstats.txt")))
    assert (len(figures), figures["Running jobs"]) == (6, "5")


def test_short_replies():
    for reply in short_replies("a Moab command, server not answering"):
        with pytest.raises(Unreachable, match="timed out"):
            replies.objection(reply)
    for reply in short_replies("checkjob -v 15913928, straight after a successful qsub"):
        assert replies.text_if_allowed(reply) == ""
    for reply in short_replies("canceljob 4761849 (job gone)"):
        assert replies.ERRORS.job_gone.search(replies.objection(reply))
    assert replies.objection(short_replies("canceljob 4761849")[0]) == ""
