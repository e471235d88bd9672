"""Replies that are written to the documented formats, and not recorded."""

import time
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import Inventory, JobDetails, StepUsage
from scheduler.adapters.loadleveler import LoadLevelerAdapter, values
from scheduler.adapters.loadleveler.ids import read_id
from scheduler.adapters.loadleveler.listing import llq
from scheduler.adapters.shared.times import write_duration
from scheduler.model.commands import Reply
from scheduler.model.errors import NotFound, Refused, Unreachable
from scheduler.model.records import JobRecord, NodeRecord, NodeState, QueueRecord
from scheduler.model.states import Cause, State
from scheduler.notation import hostlists
from tests.support.adapters.replay import Replay
from tests.support.adapters.stopping import stop

seeded = settings(derandomize=True, deadline=None, max_examples=40)

NOTHING = "llq: There is currently no job status to report.\n"
DOWN = 'llq: 2539-463 Cannot connect to head "LoadL_negotiator" on port 9614.\n'
TOTALS = "\n2 job step(s) in queue, 0 waiting, 0 pending, 2 running, 0 held, 0 preempted\n"
FIELDS = {
    "Job Name": "tides",
    "Owner": "first.last-of-many",
    "Queue Date": "Mon Mar  2 09:15:00 2026",
    "Status": "Running",
    "Dispatch Time": "Mon Mar  2 09:16:00 2026",
    "Completion Date": "",
    "Completion Code": "",
    "Node Resources": "",
    "Resources": "",
    "Step Type": "Serial",
    "Allocated Host": "node01.example.org",
    "Class": "short",
    "Wall Clk Hard Limit": "00:10:00 (600 seconds)",
}


def section(step_id, fields=FIELDS, tail=""):
    lines = [f"{key:>19}: {value}\n" for key, value in fields.items()]
    return f"===== Job Step {step_id} =====\n{''.join(lines)}{tail}"


def listing(*sections):
    return llq.read_listing(Reply(0, "".join([*sections, TOTALS]).encode()))


def step(tail="", **changes):
    fields = FIELDS | {key.replace("_", " "): value for key, value in changes.items()}
    (job,) = listing(section("head.7.0", fields, tail)).jobs
    return job


@pytest.mark.parametrize(
    ("state", "statuses"),
    [
        (State.QUEUED, "I,Idle,V,Vacated"),
        (State.BLOCKED, "NQ,Not Queued,NotQueued,D,Deferred"),
        (State.HELD, "H,User Hold,S,System Hold,HS,User and System Hold"),
        (State.RUNNING, "P,Pending,ST,Starting,R,Running,CK,Checkpointing,Something New"),
        (State.RUNNING, "CP,Complete Pending,RP,Remove Pending,VP,Vacate Pending,XP"),
        (State.SUSPENDED, "E,Preempted,EP,Preempt Pending,MP,Resume Pending"),
        (State.CANCELLED, "CA,Canceled,RM,Removed,NR,Not Run"),
        (State.FAILED, "X,Rejected,SX,Submission Error,TX,Terminated"),
        (State.ENDED, "C,Completed"),
    ],
)
def test_states(state, statuses):
    for status in statuses.split(","):
        job = step(Status=status)
        assert (job.state, job.native_state) == (state, status)


@pytest.mark.parametrize("status", ["Remove Pending", "Something New", ""])
def test_step_that_was_never_placed_is_not_running(status):
    assert step(Status=status, Dispatch_Time="", Allocated_Host="").state is State.QUEUED


@pytest.mark.parametrize("status", ["Vacated", "Rejected"])
def test_earlier_attempt_is_no_start(status):
    job = step(Status=status)
    assert (job.started_at, job.nodes) == (None, "")


@pytest.mark.parametrize(
    ("status", "code", "minute", "outcome"),
    [
        ("Completed", "0", 17, (State.COMPLETED, None, 0, None)),
        ("Completed", "768", 17, (State.FAILED, Cause.EXIT_CODE, 3, None)),
        ("Completed", "139", 17, (State.FAILED, Cause.SIGNAL, None, 11)),
        ("Completed", "9", 26, (State.FAILED, Cause.TIME_LIMIT, None, 9)),
        ("Removed", "0", 26, (State.FAILED, Cause.TIME_LIMIT, None, None)),
        ("Removed", "0", 17, (State.CANCELLED, None, None, None)),
        ("Rejected", "0", 17, (State.FAILED, Cause.NOT_STARTED, None, None)),
    ],
)
def test_outcome_while_llq_still_shows_it(status, code, minute, outcome):
    job = step(
        Status=status, Completion_Code=code, Completion_Date=f"Mon Mar  2 09:{minute}:00 2026"
    )
    assert (job.state, job.cause, job.exit_code, job.signal) == outcome
    assert job.ended_at == datetime(2026, 3, 2, 9, minute, tzinfo=UTC)


@pytest.mark.parametrize(
    ("date", "is_known"),
    [
        ("Mon Mar  2 09:15:00 UTC 2026", True),
        ("Mon Mar 02 09:15:00 CUT 2026", True),
        ("Mon Mar  2 09:15:00 CST 2026", False),
        ("Mon Feb 30 09:15:00 2026", False),
    ],
)
def test_date_with_a_zone(date, is_known):
    moment = datetime(2026, 3, 2, 9, 15, tzinfo=UTC)
    assert step(Queue_Date=date).submitted_at == (moment if is_known else None)


def test_resources_are_totals():
    tail = """\
   Allocated Hosts : node01.example.org::en0(1,MPI,IP,0M)
                   + node02.example.org::en0(1,MPI,IP,0M)

   Master Task
   -----------

      Num Task Inst: 1

   Task
   ----

      Num Task Inst: 6
"""
    parallel = {"Step_Type": "General Parallel", "Allocated_Host": ""}
    job = step(tail, Resources="ConsumableCpus(2) ConsumableMemory(1.000 gb)", **parallel)
    assert (job.nodes, job.node_count, job.cpus, job.memory_bytes) == (
        "node[01-02]",
        2,
        12,
        6 << 30,
    )
    job = step(tail, Node_Resources="ConsumableMemory(1.000 gb)", **parallel)
    assert (job.cpus, job.memory_bytes) == (6, 2 << 30)


def test_value_that_looks_like_a_field_is_text():
    job = step(Job_Name="Status: Completed ===== Job Step head.8.0 =====")
    assert (job.state, job.user) == (State.RUNNING, "first.last-of-many")


def test_odd_entry_hides_no_other():
    found = listing("Welcome!\n", section("???"), section("head.7.0"))
    assert ([job.id for job in found.jobs], found.unreadable) == (["head.7.0"], ("???",))


@pytest.mark.parametrize(
    "reply",
    [
        {},
        {"stdout": "Welcome!\n"},
        {"stdout": NOTHING, "stderr": DOWN},
        {"stdout": DOWN + NOTHING},
        {"stdout": NOTHING, "exit_code": 137},
        {"stdout": section("head.7.0")},
        {"stdout": "head.7.0!R!short\nhead.8"},
        {"stdout": section("head.7.0") + TOTALS, "exit_code": 1},
    ],
)
def test_failed_or_cut_off_reply_is_no_empty_queue(transcript, adapter, reply):
    for ask in (adapter.list_jobs, lambda: adapter.look_up(["head.8"])):
        transcript.expect("llq", **reply)
        with pytest.raises(Unreachable):
            ask()


def test_large_queue():
    padding = {f"Limit {number}": "undefined" for number in range(100)}
    text = section("head.NUMBER.0", padding | FIELDS)
    sections = [text.replace("NUMBER", str(number)) for number in range(2000)]
    started = time.process_time()
    assert len(listing(*sections).jobs) == 2000
    assert time.process_time() - started < 3


@pytest.mark.parametrize("host", ["head", "head.example.org"])
def test_steps_match_their_job_however_the_host_is_spelled(transcript, adapter, host):
    accepted = b'llsubmit: The job "head.example.org.7" with 2 job steps has been submitted.\n'
    job_id = adapter.read_submit_reply(Reply(0, accepted))
    transcript.expect("llq", f"Hello!\n{host}.7.0!R!a\n{host}.7.1!NQ!a\nother.7.0!R!a\n")
    transcript.expect("llq", section(f"{host}.7.0") + section(f"{host}.7.1") + TOTALS)

    jobs = adapter.look_up([job_id, job_id]).jobs
    assert [(job.id, job.submission_id) for job in jobs] == [
        ("head.7.0", job_id),
        ("head.7.1", job_id),
    ]
    assert transcript.commands[-1].argv == ("llq", "-l", f"{host}.7.0", f"{host}.7.1")
    assert transcript.commands[-1].env["TZ"] == "UTC0"


def test_step_that_leaves_during_a_look_up_hides_no_other(transcript, adapter):
    transcript.expect("llq", "head.7.0!R!a\nhead.8.0!R!a\nhead..9!R!a\n")
    transcript.expect("llq", section("head.8.0") + TOTALS, NOTHING)
    found = adapter.look_up(["head.7", "head.8", "head.9"])
    assert ([job.id for job in found.jobs], found.unreadable) == (["head.8.0"], ("head..9",))


@pytest.mark.parametrize(("asked", "steps"), [("head.7", "12"), ("head.7.2", "2")])
def test_only_unfinished_steps_are_stopped(transcript, adapter, asked, steps):
    transcript.expect("llq", "head.x.7.0!C!a\nhead.x.7.1!R!a\nhead.x.7.2!H!a\nhead.x.77.0!R!a\n")
    transcript.expect("llcancel")
    transcript.expect("llq", NOTHING)
    stop(adapter, [asked])
    assert transcript.commands[1].argv == ("llcancel", *(f"head.x.7.{each}" for each in steps))


@pytest.mark.parametrize("text", ["", "all", "-u", "-h.1", "head.1 head.2", "head.1\n"])
def test_what_is_no_id_never_reaches_llcancel(adapter, text):
    with pytest.raises(Refused, match="not a LoadLeveler job id"):
        stop(adapter, [text])


def test_failure_to_stop(transcript, adapter):
    def try_to_stop(complaint, afterwards=None):
        transcript.expect("llq", "head.7.0!R!a\n")
        transcript.expect("llcancel", stderr=complaint, exit_code=1)
        if afterwards:
            transcript.expect("llq", afterwards)
        stop(adapter, ["head.7"])

    try_to_stop("No such step.", afterwards=NOTHING)
    with pytest.raises(Refused, match="Not yours"):
        try_to_stop("Not yours.", afterwards="head.7.0!R!a\n")
    with pytest.raises(Unreachable):
        try_to_stop(DOWN)


@pytest.mark.parametrize(
    ("exit_code", "words", "error"),
    [
        (1, "Your budget is used up.", Refused),
        (127, "llsubmit: command not found", Refused),
        (0, 'llsubmit: Processed command file through Submit Filter: "a.1".', Unreachable),
        (255, "Timed out.\nllsubmit: This job has not been submitted.", Unreachable),
        (137, "Killed", Unreachable),
    ],
)
def test_only_a_certain_no_is_a_refusal(adapter, exit_code, words, error):
    with pytest.raises(error):
        adapter.read_submit_reply(Reply(exit_code, words.encode()))


def test_details_of_a_waiting_step(transcript, adapter):
    evaluation = "No room yet.\nWill start by: Tue Mar  3 01:00:00 2026"
    heading = "===== EVALUATIONS FOR JOB STEP head.7.0 ====="
    transcript.expect("llq", "head.7.0!I!a\n")
    transcript.expect("llq", section("head.7.0") + TOTALS)
    transcript.expect("llq", f"{section('head.7.0')}\n{heading}\n\n{evaluation}\n{TOTALS}")
    transcript.expect("llq", stderr=DOWN, exit_code=1)
    details = adapter.require(JobDetails).details(step(Status="Idle"))
    assert details.explanation == evaluation
    assert details.estimated_start == datetime(2026, 3, 3, 1, tzinfo=UTC)
    assert ("Queue Date", FIELDS["Queue Date"]) in details.attributes


@pytest.mark.parametrize("rest", ["\nnote: secret\n                 In: /dev/null", ""])
def test_details_leave_out_the_environment(transcript, adapter, rest):
    transcript.expect("llq", "head.7.0!R!a\n")
    fields = {"Args": "-v", "Env": f"TOKEN=secret{rest}"} | FIELDS
    transcript.expect("llq", section("head.7.0", fields) + TOTALS)
    attributes = adapter.require(JobDetails).details(step()).attributes
    assert "secret" not in str(attributes)
    assert {("Args", "-v"), ("Class", "short")} <= set(attributes)


def test_usage_is_given_only_for_steps_that_are_measured(transcript, adapter):
    used = {"Step User Time": "1+00:00:05.250000", "Step System Time": "00:01:00.000000"}
    used |= {"Step maxrss": "2048"}
    changes = [used, used | {"Step Type": "General Parallel"}, used | {"Status": "Idle"}]
    changes += [dict.fromkeys(used, "0"), {}]
    ids = [f"head.example.org.7.{number}" for number in range(len(changes))]
    transcript.expect("llq", "".join(f"{each}!R!a\n" for each in [*ids, "head.8.0"]))
    sections = (section(each, FIELDS | fields) for each, fields in zip(ids, changes, strict=True))
    transcript.expect("llq", "".join(sections) + TOTALS)
    serial, parallel = adapter.require(StepUsage).step_usage([str(read_id(each)) for each in ids])
    assert transcript.commands[-1].argv == ("llq", "-l", "-x", *ids)
    assert (serial.job, serial.nodes, serial.cpu_seconds) == ("head.7.0", ("node01",), 86465)
    assert (serial.memory_bytes, parallel.memory_bytes) == (2 << 20, None)


def test_usage_of_a_step_that_has_left_asks_for_no_others(transcript, adapter):
    transcript.expect("llq", "head.8.0!R!a\n")
    assert adapter.require(StepUsage).step_usage(["head.7.0"]) == ()


def test_details_of_a_step_that_has_just_left(transcript, adapter):
    transcript.expect("llq", "head.7.0!R!a\n")
    transcript.expect("llq", NOTHING)
    with pytest.raises(NotFound):
        adapter.require(JobDetails).details(step())


def test_machines_and_classes():
    adapter = LoadLevelerAdapter(Replay("loadleveler", "inventory").run, Installation())
    first, *others = adapter.require(Inventory).list_nodes()
    assert first == NodeRecord(
        name="node01",
        state=NodeState.MIXED,
        queues=("short", "long-run"),
        features=("essl", "fast"),
        cpus=8,
        cpus_allocated=2,
        memory_bytes=16 << 30,
        memory_allocated_bytes=512 << 20,
        load=1.95,
        memory_used_bytes=1 << 30,
    )
    assert [(node.state, node.cpus_allocated, node.load) for node in others] == [
        (NodeState.ALLOCATED, 8, 8.02),
        (NodeState.DRAINED, 0, 0),
        (NodeState.DOWN, 0, None),
    ]
    limits = {"most_nodes": 2, "most_cpus": 16, "most_running_per_user": 3}
    assert adapter.require(Inventory).list_queues() == (
        QueueRecord(name="short", time_limit_seconds=14_400, **limits),
        QueueRecord(name="long-run"),
    )


one_line = st.text(st.characters(exclude_characters="\n", codec="utf-8"), max_size=30)


@seeded
@given(
    st.sets(st.sampled_from(list(FIELDS))),
    st.dictionaries(st.sampled_from([*FIELDS, "Step Cpus", "Job Step Id", "Novel"]), one_line),
)
def test_dropped_added_and_garbled_fields_never_lose_a_step(dropped, garbled):
    fields = {key: value for key, value in FIELDS.items() if key not in dropped} | garbled
    odd, usual = listing(section("head.7.0", fields), section("head.8.0")).jobs
    assert (odd.id, usual.id, usual.state) == ("head.7.0", "head.8.0", State.RUNNING)


pieces = st.sampled_from([section("head.7.0"), TOTALS, DOWN, "head.7.0!R!a\n", "\n", "!", "="])


@seeded
@given(st.lists(st.binary(max_size=20) | pieces.map(str.encode), max_size=6).map(b"".join))
def test_any_bytes_give_an_answer_or_unreachable(output):
    adapter = LoadLevelerAdapter(lambda command: Reply(0, output), Installation())
    with suppress(Unreachable):
        assert adapter.list_jobs().jobs
    with suppress(Unreachable):
        adapter.look_up(["head.7"])
    with suppress(Unreachable, NotFound):
        adapter.require(JobDetails).details(
            JobRecord(id="head.7.0", submission_id="head.7", state=State.QUEUED)
        )
    for ask in (adapter.require(Inventory).list_nodes, adapter.require(Inventory).list_queues):
        with pytest.raises(Unreachable):
            ask()


labels = st.from_regex(r"[a-z][a-z0-9-]{0,6}[0-9]", fullmatch=True)


@seeded
@given(st.lists(labels, min_size=1, max_size=4), st.integers(0, 10**9), st.integers(0, 999))
def test_ids_are_split_from_the_right(host, number, step_number):
    job = f"{'.'.join(host)}.{number}"
    assert read_id(job) == (host[0], str(number), None)
    assert read_id(f"{job}.{step_number}") == (host[0], str(number), str(step_number))


@seeded
@given(st.lists(labels, min_size=1, max_size=6))
def test_continued_host_list(hosts):
    tail = "   Allocated Hosts : " + "\n      + ".join(f"{host}.example.org::" for host in hosts)
    job = step(tail, Step_Type="General Parallel", Allocated_Host="")
    assert sorted(hostlists.expand(job.nodes)) == sorted(set(hosts))


@seeded
@given(st.integers(1, 2**45))
def test_limits_and_sizes_are_read_back(amount):
    assert values.limit_seconds(write_duration(amount)) == amount
    assert amount <= values.size_bytes(values.format_size(amount)) < amount + 2**20
