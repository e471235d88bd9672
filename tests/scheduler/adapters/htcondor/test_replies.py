"""Reading HTCondor's answers. Those that are not in recorded/ are written to the same format."""

import json
import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.htcondor import HTCondorAdapter, ids
from scheduler.adapters.htcondor.capabilities import resource_use
from scheduler.adapters.htcondor.listing import jobs
from scheduler.adapters.htcondor.replies import Ad
from scheduler.model.commands import Reply
from scheduler.model.errors import Refused, TimedOut, Unreachable
from scheduler.model.records import NodeState
from scheduler.model.reports import ResourceUse
from scheduler.model.states import Cause, State
from tests.support.adapters.stopping import stop
from tests.support.adapters.transcript import Transcript

RECORDED = Path(__file__).with_name("recorded")
SEEDED = settings(derandomize=True, deadline=None, max_examples=60)
JOB = {"ClusterId": 12, "ProcId": 0, "Owner": "ada", "JobStatus": 2, "JobStartDate": 1_700_000_000}


def recorded(name):
    return (RECORDED / name).read_bytes()


def printed(*ads):
    return "[\n" + "\n,\n".join(json.dumps(ad, indent=2) for ad in ads) + "\n]\n" if ads else ""


def answering(*exchanges):
    transcript = Transcript()
    for exchange in exchanges:
        transcript.expect(*exchange)
    return HTCondorAdapter(transcript.run, Installation()), transcript


def listed(stdout):
    return answering(("condor_q",), ("condor_q", stdout))[0].list_jobs()


def looked_up(history, queue="", **keywords):
    adapter, transcript = answering(
        ("condor_q",), ("condor_q", queue), ("condor_history", *history)
    )
    return adapter.look_up(["12"], **keywords), transcript.commands


def test_recorded_listing_of_a_newer_version_with_few_attributes():
    found = listed(recorded("v25-q-json.out")).jobs
    assert [(job.id, job.user) for job in found[:2]] == [("8.0", "ben"), ("12.0", "cy")]
    assert (len(found), {job.state for job in found}) == (9, {State.QUEUED})


@pytest.mark.parametrize("name", ["dead-q-json.err", "hung-q.err"])
@pytest.mark.parametrize("exit_code", [0, 1])
def test_failure_is_no_empty_queue_whatever_the_exit_code(name, exit_code):
    adapter, _ = answering(("condor_q", b"", recorded(name), exit_code))
    with pytest.raises(Unreachable, match=r"condor_schedd was not found|Failed to fetch"):
        adapter.list_jobs()


def test_banner_hides_neither_jobs_nor_an_empty_list():
    banner = "[site] Welcome\n"
    empty = ("condor_q", f"{banner}<classads>\n</classads>\n")
    adapter, _ = answering(("condor_q", banner), empty, ("condor_q", banner + printed(JOB)))
    assert [job.id for job in adapter.list_jobs().jobs] == ["12.0"]


def test_broken_ad_hides_no_other_and_reads_the_same_each_time():
    def poll(size):
        text = printed(JOB | {"Odd": "X", "ImageSize": size}, JOB | {"ClusterId": 13})
        return listed(text.replace('"X"', "?"))

    assert [job.id for job in poll(1).jobs] == ["13.0"]
    assert poll(1).unreadable == poll(2).unreadable == ('"ClusterId": 12, "ProcId": 0',)


def test_job_is_not_called_unknown_beside_an_unreadable_entry_without_an_id():
    with pytest.raises(Unreachable):
        looked_up((), queue="[\n{\n  ?\n}\n]\n")


def test_ospool_job():
    ad = JOB | {
        "RemoteHost": "slot1_4@glidein_77_88@node7.example.org",
        "MATCH_EXP_JOBGLIDEIN_ResourceName": "Example-CE1",
        "projectname": "Lab",
        "AcctGroup": "group_opportunistic",
        "RequestMemory": "/Expr(MemoryUsage * 2)/",
        "MemoryProvisioned": 512,
        "AllowedExecuteDuration": 72_000,
        "JobDurationCategory": "Medium",
        "JobBatchName": "a\n}\n,\n{|",
    }
    (job,) = listed(printed(ad)).jobs
    assert (job.nodes, job.site, job.account) == ("node7.example.org", "Example-CE1", "Lab")
    assert (job.memory_bytes, job.time_limit_seconds) == (512 * 1024**2, 72_000)
    assert (job.name, job.facts) == (ad["JobBatchName"], (("Duration category", "Medium"),))


POLICY = {"JobStatus": 3, "RemoveReason": "The system macro SYSTEM_PERIODIC_REMOVE was TRUE"}
HELD = {"LastJobStatus": 5, "LastHoldReasonCode": 21, "LastHoldReason": "over request_memory"}


@pytest.mark.parametrize(
    ("ad", "state", "cause"),
    [
        ({"JobStatus": 4, "ExitCode": 3}, State.FAILED, Cause.EXIT_CODE),
        ({"JobStatus": 4}, State.ENDED, None),
        ({"JobStatus": 3, "LastJobStatus": 4, "ExitCode": 0}, State.COMPLETED, None),
        (POLICY | HELD | {"NumJobStarts": 1}, State.FAILED, Cause.MEMORY),
        (POLICY | HELD | {"LastHoldReasonCode": 47}, State.FAILED, Cause.TIME_LIMIT),
        (POLICY | HELD | {"LastJobStatus": 2, "NumJobStarts": 2}, State.FAILED, None),
        (POLICY, State.FAILED, Cause.NOT_STARTED),
        (POLICY | HELD | {"RemoveReason": "enough (by user ada)"}, State.CANCELLED, None),
        ({"JobStatus": 6}, State.RUNNING, None),
        ({"JobStatus": 7}, State.SUSPENDED, None),
    ],
)
def test_states_and_causes(ad, state, cause):
    (job,) = listed(printed(JOB | ad)).jobs
    assert (job.state, job.cause) == (state, cause)


def test_only_tasks_that_never_started_are_folded():
    task = {"ClusterId": 12, "TotalSubmitProcs": 5003, "JobStatus": 1}
    ads = [task | {"ProcId": process} for process in range(5003)]
    ads[0] |= {"JobStartDate": 1_700_000_000, "LastRemoteHost": "slot1@a"}
    ads[1] |= {"JobStatus": 5, "HoldReasonCode": 1}
    ads[2] |= {"JobStatus": 5, "HoldReasonCode": 15}
    found = {
        job.id: (job.task_count, job.is_range, job.nodes) for job in listed(printed(*ads)).jobs
    }
    assert found == {
        "12.0": (1, False, ""),
        "12.held-1": (1, True, ""),
        "12.held-15": (1, True, ""),
        "12.idle": (5000, True, ""),
    }


def test_history_is_bounded_and_an_earlier_job_with_the_same_id_gives_way():
    new, old = (JOB | {"JobStatus": 4, "QDate": date, "ExitCode": date} for date in (2, 1))
    listing, commands = looked_up((printed(new, old),), since=datetime.fromtimestamp(9000, UTC))
    assert [job.exit_code for job in listing.jobs] == [2]
    assert re.search(r"-scanlimit \d+ -since 'EnteredCurrentStatus < 5400 ", str(commands[-1]))


def test_history_that_is_off_is_no_error_but_one_that_hangs_or_is_cut_off_is():
    assert looked_up((b"", b"Error: No history file is defined", 1))[0].jobs == ()
    with pytest.raises(Unreachable):
        looked_up((printed(JOB)[:-4], b"", 137))
    adapter, transcript = answering(("condor_q",), ("condor_q",))
    transcript.expect("condor_history", raises=TimedOut("No answer."))
    with pytest.raises(TimedOut):
        adapter.look_up(["12"])


@pytest.mark.parametrize("text", ["ada", "-all", "", "12.", "12 || true", "12.0\n", "١٢", "012"])
def test_what_is_no_id_is_never_sent(text):
    adapter, _ = answering()
    with pytest.raises(Refused):
        stop(adapter, [text])
    assert adapter.look_up([text]).jobs == ()


def test_submit_replies():
    read = answering()[0].read_submit_reply
    assert read(Reply(0, b"Welcome 1.0\n12.0 - 12.2\n")) == "12"
    assert read(Reply(0, recorded("submit-guide.out"))) == "3"
    for name in ("submit-curly.err", "dead-submit.err"):
        with pytest.raises(Refused):
            read(Reply(1, b"", recorded(name)))
    lost = b"\nERROR: Failed to commit job submission into the queue.\n"
    with pytest.raises(Unreachable):
        read(Reply(1, b"", lost))
    with pytest.raises(Refused, match="project"):
        read(Reply(1, b"", lost + b"ERROR: You must name a project.\n"))


def test_slots_add_up_to_machines():
    (node,) = (
        answering(("condor_status", recorded("status-json.out")))[0].require(Inventory).list_nodes()
    )
    assert (node.name, node.load) == ("localhost", 6.52)
    static = {"Machine": "a", "SlotType": "Static", "Cpus": 2, "Memory": 1024, "GPUs": 1}
    shared = {"Machine": "b", "SlotType": "Partitionable", "Cpus": 0, "TotalSlotCpus": 8.0}
    slots = [static | {"State": "Claimed"}, static | {"State": "Unclaimed"}, shared, shared]
    slots += [static | {"Machine": "c", "State": "Drained"}, {"Name": "slot1@d", "Offline": True}]
    nodes = answering(("condor_status", printed(*slots)))[0].require(Inventory).list_nodes()
    assert [(node.state, node.cpus, node.cpus_allocated, node.gpus) for node in nodes] == [
        (NodeState.MIXED, 4, 2, 2),
        (NodeState.ALLOCATED, 16, 16, 0),
        (NodeState.DRAINED, 2, 0, 1),
        (NodeState.DOWN, 0, 0, 0),
    ]


def test_table_is_the_jobs_own_last_one_in_a_shared_log(tmp_path):
    def event(process, memory):
        return f"""\
005 (1234.{process:03}.000) 2026-01-02 03:04:05 Job terminated.
\tPartitionable Resources :    Usage  Request Allocated Assigned
\t   Cpus                 :                 1         1
\t   GPUs                 :     0.25        1         1 "GPU-1, GPU-2"
\t   Memory (MB)          : {memory:8}       64       128

\tJob terminated of its own accord at 2026-01-02T03:04:05Z with exit-code 0.
...
"""

    held = "012 (1234.001.000) 2026-01-02 03:04:06 Job was held.\n...\n"
    (tmp_path / "-a b.log").write_text(event(1, 5) + event(1, 7) + event(10, 9) + held)
    ad = Ad({"ClusterId": 1234, "ProcId": 1, "Iwd": str(tmp_path), "UserLog": "-a b.log"})
    text = subprocess.check_output(resource_use.table_command(ad).argv, text=True)
    assert resource_use.read_table(text) == (
        ResourceUse(name="Cpus", requested="1", allocated="1"),
        ResourceUse(name="GPUs", used="0.25", requested="1", allocated="1"),
        ResourceUse(name="Memory (MB)", used="7", requested="64", allocated="128"),
    )


VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just({"a": [1]})
OTHER_NAMES = st.sampled_from([*jobs.ATTRIBUTES[2:], "Unknown"])


@SEEDED
@given(st.dictionaries(OTHER_NAMES, VALUES | st.integers(0, 9), max_size=25))
def test_any_attributes_keep_the_job(attributes):
    listing, _ = looked_up((), queue=printed({"ClusterId": 12, "ProcId": 0} | attributes))
    assert {job.submission_id for job in listing.jobs} == {"12"}
    for job in listing.jobs:
        assert ids.constraint(job.id).startswith("ClusterId == 12 && ")


@SEEDED
@given(st.integers().filter(lambda status: not 1 <= status <= 7))
def test_unknown_state_stays_in_the_queue(status):
    (job,) = listed(printed(JOB | {"JobStatus": status})).jobs
    assert not job.state.is_final


WHOLE = printed(JOB | {"List": [1, {"a": []}]}, JOB | {"ProcId": 1}).encode()
CUT_OFF = st.integers(1, len(WHOLE) - 2).map(lambda length: WHOLE[:length])


@SEEDED
@given(CUT_OFF | st.binary(min_size=1).filter(lambda data: data.decode(errors="replace").strip()))
def test_noise_and_cut_off_answers_are_no_listing(stdout):
    adapter = HTCondorAdapter(lambda command: Reply(0, stdout), Installation())
    for ask in (
        adapter.list_jobs,
        adapter.require(Inventory).list_nodes,
        lambda: adapter.look_up(["12"]),
    ):
        with pytest.raises(Unreachable):
            ask()
