"""Output that others have published."""

import json
from datetime import UTC, datetime

import pytest

from scheduler.adapters.capabilities import FairShare, Inventory
from scheduler.adapters.loadleveler.capabilities import origin
from scheduler.adapters.loadleveler.listing import llq
from scheduler.model.commands import Reply
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.records import NodeState, QueueRecord
from scheduler.model.states import State
from scheduler.notation import hostlists
from tests.support.adapters.stopping import stop
from tests.support.session.requirements import published

# Two samples were published without their last line.
TOTALS = "\n\n1 job step(s) in queue, 1 waiting, 0 pending, 0 running, 0 held, 0 preempted\n"


def sample(name):
    return published(f"schedulers/loadleveler/published/{name}").read_text()


def replies_of(program):
    entries = json.loads(sample("replies.json"))
    return [each["text"] for each in entries if each["command"].split()[0] == program]


@pytest.fixture
def only_step(transcript, adapter):
    def read(text):
        transcript.expect("llq", text)
        listing = adapter.list_jobs()
        assert listing.unreadable == ()
        (job,) = listing.jobs
        return job

    return read


def test_running_serial_step(only_step):
    job = only_step(sample("llq_l_serial_running.txt") + TOTALS)
    assert (job.id, job.submission_id) == ("cma20n04.2882680.0", "cma20n04.2882680")
    assert (job.user, job.group, job.queue, job.account) == ("nwp", "nwpop", "serial_op", "")
    assert (job.state, job.native_state, job.exit_code) == (State.RUNNING, "Running", None)
    assert (job.nodes, job.node_count, job.cpus, job.memory_bytes) == ("cma18n06", 1, 1, None)
    assert job.time_limit_seconds == 8_640_010
    assert job.submitted_at == datetime(2016, 9, 8, 0, 9, 2, tzinfo=UTC)
    assert (job.started_at, job.ended_at) == (datetime(2016, 9, 8, 0, 9, 3, tzinfo=UTC), None)
    assert job.facts == (
        ("Step type", "Serial"),
        ("Node usage", "shared"),
        ("User priority", "100"),
    )


def test_running_parallel_step(only_step):
    job = only_step(sample("llq_l_parallel_running.txt"))
    assert set(hostlists.expand(job.nodes)) == {"cma13n08", "cma05n21", "cma16n06", "cma15n15"}
    assert (job.node_count, job.cpus, job.time_limit_seconds) == (4, 128, 1_296_010)
    assert job.directory.endswith("/p02/tmpdir_wrf")


def test_waiting_parallel_step(only_step):
    job = only_step(sample("llq_l_parallel_idle.txt") + TOTALS)
    assert (job.name, job.state, job.nodes, job.started_at) == ("haze", State.QUEUED, "", None)
    assert (job.node_count, job.cpus, job.time_limit_seconds) == (16, None, 75_600)


def test_waiting_step_with_many_blocks_of_nodes(only_step):
    job = only_step(sample("llq_l_many_node_blocks_idle.txt"))
    assert (job.state, job.node_count, job.cpus) == (State.QUEUED, 10, 257)


@pytest.mark.parametrize("name", ["parallel_running", "many_node_blocks_idle"])
def test_attributes_have_distinct_names_and_no_line_for_each_task(name):
    attributes = llq.read_attributes(Reply(0, sample(f"llq_l_{name}.txt").encode()))
    assert 50 < len(dict(attributes)) == len(attributes) < 150
    assert dict(attributes)["Shell"] == "/usr/bin/ksh"
    assert dict(attributes)["In"] == "/dev/null"


def test_raw_listing():
    summaries = llq.read_summaries(Reply(0, sample("llq_r_id_st_c.txt").encode()))
    assert [str(step.id) for step in summaries.steps] == ["node1c1.267412.10", "node2c1.123456.0"]
    assert not any(step.state.is_final for step in summaries.steps)


@pytest.mark.parametrize("name", ["llq_5_steps.txt", "llq_one_job.txt"])
def test_table_from_a_wrapper_that_drops_arguments_is_no_empty_queue(transcript, adapter, name):
    for ask in (adapter.list_jobs, lambda: adapter.look_up(["head.1"])):
        transcript.expect("llq", sample(name))
        with pytest.raises(Unreachable, match="could not be read"):
            ask()


def test_machines(transcript, adapter):
    transcript.expect("llstatus", sample("llstatus.txt"))
    transcript.expect("llstatus", "Name = n06.example.org\nCpus = 8\n")
    nodes = {node.name: node for node in adapter.require(Inventory).list_nodes()}
    assert len(nodes) == 65
    assert {node.state for node in nodes.values()} == {NodeState.IDLE}
    assert (nodes["n06"].load, nodes["n06"].cpus, nodes["triton"].load) == (0.71, 8, 0)


def test_class(transcript, adapter):
    transcript.expect("llclass", sample("llclass_l_operation.txt"))
    assert adapter.require(Inventory).list_queues() == (
        QueueRecord(name="operation", time_limit_seconds=8_640_010, most_memory_bytes=100 << 30),
    )


def test_replies_of_llsubmit(adapter):
    *accepted, chatter, refusal = (text.encode() for text in replies_of("llsubmit"))
    assert [adapter.read_submit_reply(Reply(0, text, chatter)) for text in accepted] == [
        "meso-d.16247",
        "fe1.61332",
        "juqueen1c1.281506",
        "c1a0303.4290133",
        "htcf02c01p02.134491",
    ]
    for reply in (Reply(0, refusal), Reply(255, chatter, refusal)):
        with pytest.raises(Refused, match="has not been submitted"):
            adapter.read_submit_reply(reply)


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_reply_of_llq_for_an_empty_queue(transcript, adapter, stream):
    transcript.expect("llq", **{stream: replies_of("llq")[0]})
    assert adapter.list_jobs().jobs == ()


def test_reply_of_llcancel(transcript, adapter):
    (text,) = replies_of("llcancel")
    transcript.expect("llq", "head.7.0!R!a\n")
    transcript.expect("llcancel", text)
    transcript.expect("llq", "head.7.0!RP!a\n")
    stop(adapter, ["head.7"])


@pytest.mark.parametrize(
    ("name", "script", "output"),
    [
        ("llq_l_parallel_idle.txt", "/RUN_CUACE.cmd", "/cma/u/haze_xp/out/haze.2876749.out"),
        ("llq_l_serial_running.txt", "/postp_240.job1", "/12/post/postp_240.1"),
    ],
)
def test_origin(name, script, output):
    ((_, section),) = llq.sections_of(Reply(0, sample(name).encode()))
    found = origin.read_origin(section)
    assert found.script.endswith(script)
    assert found.logs[0].pattern.endswith(output)


def test_own_usage(transcript, adapter):
    text = sample("llsummary.txt")
    transcript.expect("llsummary", text)
    assert [value for _, value in adapter.require(FairShare).own_share("user001")] == [
        "118",
        "128",
        "7.9",
    ]
