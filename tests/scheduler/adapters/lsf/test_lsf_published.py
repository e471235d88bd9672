"""What real sites have published."""

import json
from datetime import UTC, datetime

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.lsf import LsfAdapter, replies
from scheduler.adapters.lsf.capabilities import details, inventory
from scheduler.adapters.lsf.listing import bjobs
from scheduler.adapters.lsf.listing.units import Units
from scheduler.model.commands import Reply
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.records import NodeState
from scheduler.model.states import State
from tests.support.adapters.stopping import stop
from tests.support.session.requirements import published

NOW = datetime(2027, 1, 2, tzinfo=UTC)


def sample(name):
    return published(f"schedulers/lsf/published/{name}").read_text()


def job_in(name):
    """Two of the samples did not ask for the id."""
    (entry,) = replies.entries(Reply(0, sample(name).encode()))
    return bjobs.read_job({"JOBID": "1"} | entry, NOW, Units("MB", "MB"))


def answers(command):
    """Neither exit codes nor all streams are known, so each is tried."""
    texts = [e["text"] for e in json.loads(sample("replies.json")) if command in e["command"]]
    assert texts
    for text in map(str.encode, texts):
        for reply in (Reply(0, text), Reply(0, b"", text), Reply(255, text), Reply(255, b"", text)):
            if reply.stdout or not text.startswith(b"{"):
                yield reply, LsfAdapter(lambda command, reply=reply: reply, Installation())


def test_done():
    job = job_in("bjobs_done.json")
    assert (job.id, job.name, job.state, job.exit_code) == ("22005", "ls -l", State.COMPLETED, 0)
    assert (job.user, job.queue, job.account) == ("otptest", "short-dmg", "default")
    assert (job.nodes, job.directory) == ("exec-host", "/some/test")
    assert (job.node_count, job.cpus, job.time_limit_seconds) == (1, 2, 600)
    assert job.submitted_at == job.ended_at == datetime(2026, 12, 28, 19, 56, tzinfo=UTC)


def test_details_of_a_finished_job():
    (entry,) = replies.entries(Reply(0, sample("bjobs_done.json").encode()))
    rows = {row.name: row for row in details.read_details(entry, "", NOW).resources}
    assert (rows["Run time"].requested, rows["Memory"].used) == ("00:10:00", "5.2 Gbytes")
    (reading,) = bjobs.read_usage(
        [entry | {"STAT": "RUN", "MEM": entry["MAX_MEM"]}], Units("MB", "MB")
    )
    assert (reading.nodes, reading.cpu_seconds) == (("exec-host",), 1)
    assert reading.memory_bytes == int(5.2 * 1024**3)


def test_table_from_a_wrapper_that_drops_arguments_is_no_empty_queue():
    with pytest.raises(Unreachable):
        replies.entries(Reply(0, sample("bjobs_wide.txt").encode()))


def test_held_and_killed():
    held, killed = job_in("bjobs_held.json"), job_in("bjobs_killed.json")
    assert (held.state, held.queue, held.started_at, held.group) == (State.HELD, "batch", None, "")
    assert (killed.state, killed.exit_code) == (State.CANCELLED, None)


def test_hosts_and_load():
    (node,) = inventory.read_nodes(sample("bhosts.txt"), "", "", "")
    assert (node.state, node.cpus, node.cpus_allocated) == (NodeState.MIXED, 32, 19)
    (node,) = inventory.read_nodes(
        "HOST_NAME\nnode2", "HOST_NAME maxmem\nnode2 2G", sample("lsload.txt"), ""
    )
    assert (node.load, node.memory_used_bytes) == (0.4, pytest.approx(0.4 * 1024**3))


def test_queues():
    found = inventory.read_queues(sample("bqueues.txt"), "")
    assert (len(found), found[3].name) == (10, "night")
    assert all(queue.is_open for queue in found)


def test_short_replies():
    for reply, adapter in answers("bsub -q"):
        if reply.exit_code == 0:
            assert adapter.read_submit_reply(reply) == "617551"
    for reply, adapter in answers("site filter"):
        with pytest.raises(Refused, match="-o option"):
            adapter.read_submit_reply(reply)
    for _, adapter in answers("bkill"):
        stop(adapter, ["764254593"])
    for _, adapter in answers("no jobs"):
        assert adapter.list_jobs().jobs == ()
    for job_id in ("864220165", "123"):
        for _, adapter in answers(f" {job_id}"):
            found = adapter.look_up([job_id])
            assert (found.jobs, found.unreadable) == ((), ())
