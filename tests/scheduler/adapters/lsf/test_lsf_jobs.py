"""Listing, looking up and stopping. Replies are written to the documented formats."""

import json
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import Inventory, JobDetails, Privacy, SpooledOutput, StepUsage
from scheduler.adapters.lsf import LsfAdapter, ids, values
from scheduler.adapters.lsf.listing import bhist, bjobs, dates, units
from scheduler.model.commands import Reply
from scheduler.model.errors import NotFound, Refused, TimedOut, Unreachable
from scheduler.model.indices import Indices
from scheduler.model.records import JobRecord, NodeState, QueueRecord
from scheduler.model.requests import Stream
from scheduler.model.states import Cause, State
from scheduler.notation import hostlists
from tests.support.adapters.replay import Replay
from tests.support.adapters.stopping import stop
from tests.support.adapters.transcript import Transcript

MIB, GIB = 1024**2, 1024**3
seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)

RUNNING = {
    "JOBID": "7",
    "JOBINDEX": "0",
    "STAT": "RUN",
    "USER": "first.last",
    "EXEC_HOST": "4*node01:4*node02",
    "SUBMIT_TIME": "Mar  3 09:15:20 2026",
    "START_TIME": "Mar  3 09:16:02 2026",
    "FINISH_TIME": "Mar  3 10:16:02 2026 L",
    "RUNTIMELIMIT": "60.0/node01",
    "COMBINED_RESREQ": "select[type == local] rusage[mem=2048.00] span[ptile=4]",
    "JOB_NAME": "run",
}
WAITING = RUNNING | {"STAT": "PEND", "EXEC_HOST": "", "MIN_REQ_PROC": "8"}


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def document(*records):
    whole = {"COMMAND": "bjobs", "JOBS": len(records), "RECORDS": records}
    return json.dumps(whole, indent=2, separators=(",", ":"))


def answering(stdout="", stderr="", exit_code=0, env=None):
    reply = Reply(exit_code, stdout.encode(errors="surrogateescape"), stderr.encode())
    return LsfAdapter(lambda command: reply, Installation(env=env or {}))


def listed(*records):
    return answering(document(*records), env={"LSF_UNIT_FOR_LIMITS": "MB"}).list_jobs().jobs


@pytest.fixture
def transcript():
    made = Transcript()
    yield made
    made.assert_finished()


@pytest.fixture
def adapter(transcript):
    return LsfAdapter(transcript.run, Installation())


@pytest.mark.parametrize(
    ("text", "now", "meant"),
    [
        ("Dec 31 23:58", utc(2027, 1, 1, 0, 2), utc(2026, 12, 31, 23, 58)),
        ("Jan  1 00:01", utc(2026, 12, 31, 23, 59), utc(2027, 1, 1, 0, 1)),  # its clock is ahead
        ("Feb 29 12:00", utc(2028, 3, 1), utc(2028, 2, 29, 12)),
        ("Feb 29 12:00", utc(2029, 1, 5), utc(2028, 2, 29, 12)),
        ("Jun  1 08:00 L", utc(2026, 6, 1, 9), utc(2026, 6, 1, 8)),
        ("Jun  1 08:00 X", utc(2026, 6, 1, 9), utc(2026, 6, 1, 8)),
        ("Mon Jun  1 08:00:07 2020", utc(2026, 6, 1), utc(2020, 6, 1, 8, 0, 7)),
        ("Jun  1 08:00 E", utc(2026, 6, 1, 9), None),
        ("Feb 30 08:00", utc(2026, 6, 1), None),
    ],
)
def test_year_of_a_past_date(text, now, meant):
    assert dates.past(text, now) == meant


def test_estimate_may_be_in_the_next_year_or_overdue():
    assert dates.expected("Jan  2 06:00 E", utc(2026, 12, 30)) == utc(2027, 1, 2, 6)
    assert dates.expected("Dec 31 23:00", utc(2027, 1, 1)) == utc(2026, 12, 31, 23)


def test_job_that_spans_more_than_a_year_keeps_its_order():
    times = {"SUBMIT_TIME": "May  1 00:00", "START_TIME": "Jan  5 00:00"}
    job = bjobs.read_job(RUNNING | times, utc(2026, 6, 1), units.UNKNOWN)
    assert (job.submitted_at, job.started_at) == (utc(2025, 5, 1), utc(2026, 1, 5))


def test_running_job():
    (job,) = listed(RUNNING)
    assert (job.nodes, job.node_count, job.cpus) == ("node[01-02]", 2, 8)
    assert (job.memory_bytes, job.time_limit_seconds) == (4 * GIB, 3600)
    assert (job.started_at, job.ended_at) == (utc(2026, 3, 3, 9, 16, 2), None)


def test_waiting_job_has_what_it_asked_for_and_no_forecast():
    (job,) = listed(WAITING)
    assert (job.cpus, job.node_count, job.nodes, job.started_at) == (8, 2, "", None)


def test_bare_sizes_are_in_the_configured_unit():
    adapter = answering(document(RUNNING), env={"LSF_UNIT_FOR_LIMITS": "KB"})
    assert adapter.list_jobs().jobs[0].memory_bytes == 4 * MIB


@pytest.mark.parametrize(
    ("native", "reason", "state"),
    [
        ("PEND", "Job slot limit reached: 12 hosts;", State.QUEUED),
        ("PEND", "Job dependency condition not satisfied;", State.BLOCKED),
        ("PEND", "The user has reached his/her job slot limit;", State.BLOCKED),
        ("PSUSP", "Job dependency condition not satisfied;", State.HELD),
        ("WAIT", "", State.QUEUED),
        ("USUSP", "", State.SUSPENDED),
        ("SSUSP", "", State.SUSPENDED),
        ("UNKWN", "", State.RUNNING),
        ("ZOMBI", "", State.RUNNING),
    ],
)
def test_states_in_the_queue(native, reason, state):
    assert listed(WAITING | {"STAT": native, "PEND_REASON": reason})[0].state is state


def test_reason_does_not_change_with_its_figures():
    reason = "Not enough job slot(s): {0} hosts; Limit reached (Resource: mem, Limit Value: {0});"
    first, second = (listed(WAITING | {"PEND_REASON": reason.format(n)}) for n in (3, 40))
    assert first == second
    assert first[0].reason == "Limit reached; Not enough job slot(s)"


@pytest.mark.parametrize(
    ("reason", "code", "outcome"),
    [
        ("", "3", (State.FAILED, Cause.EXIT_CODE, 3)),
        ("", "", (State.FAILED, Cause.SIGNAL, None)),
        ("TERM_RUNLIMIT: over", "140", (State.FAILED, Cause.TIME_LIMIT, None)),
        ("TERM_MEMLIMIT: over", "130", (State.FAILED, Cause.MEMORY, None)),
        ("TERM_PREEMPT: gone", "130", (State.FAILED, Cause.PREEMPTED, None)),
        ("TERM_ZOMBIE: gone", "", (State.FAILED, Cause.NODE, None)),
        ("TERM_CWD_NOTEXIST: no", "2", (State.FAILED, Cause.NOT_STARTED, None)),
        ("TERM_FORCE_ADMIN: gone", "137", (State.CANCELLED, None, None)),
        ("TERM_REQUEUE_OWNER: again", "130", (State.QUEUED, None, None)),
    ],
)
def test_exit_reasons(reason, code, outcome):
    (job,) = listed(RUNNING | {"STAT": "EXIT", "EXIT_REASON": reason, "EXIT_CODE": code})
    assert (job.state, job.cause, job.exit_code) == outcome


def test_waiting_tasks_are_folded_by_state_and_reason():
    def task(index, base, **more):
        return base | {"JOBINDEX": str(index), "JOB_NAME": f"run[{index}]"} | more

    jobs = listed(
        task(1, RUNNING),
        task(2, WAITING, PEND_REASON="The job has been requeued;"),
        task(3, WAITING, STAT="PSUSP"),
        *(task(index, WAITING) for index in range(4, 5001)),
    )
    assert [(job.id, job.is_range, job.task_count) for job in jobs] == [
        ("7[1]", False, 1),
        ("7[2]", False, 1),
        ("7[3-3]", True, 1),
        ("7[4-5000]", True, 4997),
    ]
    assert {(job.name, job.submission_id) for job in jobs} == {("run", "7")}


def test_name_that_is_a_whole_script_is_one_short_line():
    (job,) = listed(RUNNING | {"JOB_NAME": "#!/bin/bash\n#BSUB -n 1\n" + "echo a[1]" * 900})
    assert job.name.startswith("#!/bin/bash #BSUB -n 1 echo")
    assert (len(job.name), job.id) == (100, "7")


def test_unescaped_name_hides_no_job():
    text = document(RUNNING | {"JOB_NAME": "NAME"}, RUNNING | {"JOBID": "8"})
    jobs = answering("Welcome {ada}\n" + text.replace('NAME"\n', 'a "b" \\q\udcff"\n')).list_jobs()
    assert [job.name for job in jobs.jobs] == ['a "b" \\q\ufffd', "run"]


def test_odd_entry_is_reported_and_hides_no_other():
    listing = answering(document({"JOBID": "x"}, 5, RUNNING)).list_jobs()
    assert ([job.id for job in listing.jobs], len(listing.unreadable)) == (["7"], 2)


@pytest.mark.parametrize(
    ("stdout", "stderr", "code"),
    [
        ("", "", 0),
        ("", "LSF is down. Please wait ...\nNo job found\n", 255),
        (document(), "batch system daemon not responding ... still trying\n", 0),
        (document(), "", 255),
        (document(RUNNING, RUNNING)[:-20], "", 0),
    ],
)
def test_failure_is_no_empty_queue(stdout, stderr, code):
    with pytest.raises(Unreachable):
        answering(stdout, stderr, code).list_jobs()


def test_older_bjobs_is_asked_again_without_later_fields(adapter, transcript):
    transcript.expect("bjobs", stderr="<gpu_num> is not a valid field name.", exit_code=255)
    transcript.expect("bjobs", document(RUNNING))
    assert len(adapter.list_jobs().jobs) == 1
    for name in ("gpu_num", "combined_resreq"):
        assert [name in str(each) for each in transcript.commands] == [True, False]
    assert transcript.commands[0].env["TZ"] == "UTC"


def test_job_that_bjobs_passes_over_is_not_taken_for_gone():
    with pytest.raises(Unreachable, match="job 8"):
        answering(document(RUNNING)).look_up(["7", "8"])


def test_slow_history_is_no_error(adapter, transcript):
    transcript.expect("bjobs", document(RUNNING), "Job <8> is not found\n", 255)
    transcript.expect("bhist", raises=TimedOut("slow"))
    assert [job.id for job in adapter.look_up(["7", "8"]).jobs] == ["7"]
    assert "7" not in transcript.commands[-1].argv


HISTORY = """
Job <7[1]>, Job Name <run[1]>, User <ada>, Project <chem>, Command <echo Exited
                      with exit code 9>
Tue Mar  3 09:15:20 2026: Submitted from host <login1>, to Queue <normal>, CWD </w>;
Tue Mar  3 09:16:00 2026: [1] dispatched to <node09>;
Tue Mar  3 09:17:00 2026: Exited with exit code 99. The CPU time used is 1.0 seconds;
Tue Mar  3 09:17:00 2026: Pending: Job has been requeued;
Tue Mar  3 09:18:00 2026: [1] dispatched 4 Task(s) on Host(s) <2*node01> <2*nod
                     e02>, Allocated 4 Slot(s) on Host(s) <2*node01> <2*node02>;
Tue Mar  3 09:28:00 2026: Exited by signal 12. The CPU time used is 9.0 seconds;
Tue Mar  3 09:28:00 2026: Completed <exit>; TERM_RUNLIMIT: job killed after rea
                     ching LSF run time limit;

 RUNLIMIT
 10.0 min
------------------------------------------------------------------------------

Job <7[3]>, Job Name <run[3]>, User <ada>, Project <chem>, Command <true>
Tue Mar  3 09:15:20 2026: Submitted from host <login1>, to Queue <normal>, CWD </w>;
"""


def test_history_adds_the_tasks_that_bjobs_has_forgotten(adapter, transcript):
    transcript.expect("bjobs", document(RUNNING | {"JOBINDEX": "2", "STAT": "DONE"}))
    transcript.expect("bhist", HISTORY)
    first, second = adapter.look_up(["7"]).jobs
    assert (first.id, first.name, first.queue, first.directory) == ("7[1]", "run", "normal", "/w")
    assert (first.cause, first.exit_code, first.signal) == (Cause.TIME_LIMIT, None, 12)
    assert (first.nodes, first.cpus, first.time_limit_seconds) == ("node[01-02]", 4, 600)
    assert first.ended_at - first.started_at == timedelta(minutes=10)
    assert (second.id, second.submitted_at) == ("7[2]", first.submitted_at)


@pytest.mark.parametrize(
    "job_id", ["0", "00", "", " 0", "0[1]", "7[0]", "7[]", "4294967296", "-u", "7 0", "7\n", "٠"]
)
def test_nothing_that_could_mean_every_job_is_sent(adapter, transcript, job_id):
    with pytest.raises(Refused):
        stop(adapter, [job_id])
    stop(adapter, [])
    assert adapter.look_up([job_id]).jobs == ()
    assert adapter.require(StepUsage).step_usage([job_id]) == ()
    assert transcript.commands == []


def test_refusal_to_stop_names_only_the_refused_job():
    words = "Job <7>: Job has already finished\nJob <8>: User permission denied\n"
    with pytest.raises(Refused, match=r"^Job <8>: User permission denied$"):
        stop(answering("", words, 255), ["7", "8"])


def test_details_of_waiting_tasks(adapter, transcript):
    transcript.expect("bjobs", document(WAITING))
    transcript.expect("bjobs", "Job <7[4]>\n PENDING REASONS:\n No slot: n1;\n Closed: n2;\n\n X\n")
    details = adapter.require(JobDetails).details(
        JobRecord(id="7[4-9,12]", submission_id="7", state=State.QUEUED)
    )
    assert {command.argv[-1] for command in transcript.commands} == {"7[4]"}
    assert details.explanation == "No slot: n1;\nClosed: n2;"
    assert details.estimated_start == utc(2026, 3, 3, 9, 16, 2)
    assert details.resources[0].requested == "60.0 min"


def test_details_of_a_forgotten_job():
    with pytest.raises(NotFound):
        answering("", "Job <7> is not found\n", 255).require(JobDetails).details(listed(RUNNING)[0])


def test_usage():
    figures = {"JOBINDEX": "2", "CPU_USED": "16038 second(s)", "MEM": "522 MBytes"}
    (step,) = (
        answering(document(RUNNING | figures, WAITING)).require(StepUsage).step_usage(["7[2]", "7"])
    )
    assert (step.job, step.nodes) == ("7[2]", ("node01", "node02"))
    assert (step.cpu_seconds, step.memory_bytes) == (16038, 522 * MIB)
    assert answering("\tSBD_SLEEP_TIME = 7\n").require(StepUsage).step_usage_seconds() == 7


def test_hidden_jobs():
    adapter = answering("\tSECURE_JOB_INFO_LEVEL = 3\nLSF administrators: ben lsfadmin\n")
    assert adapter.require(Privacy).private_data() == {
        "jobs": "lsb.params has SECURE_JOB_INFO_LEVEL=3"
    }
    assert adapter.require(Privacy).missing_privilege("ada") == "ada is no LSF administrator"
    assert adapter.require(Privacy).missing_privilege("ben") == ""
    assert answering("\tSECURE_JOB_INFO_LEVEL = 0\n").require(Privacy).private_data() == {}
    assert list(
        answering("\tSECURE_INFODIR_USER_ACCESS = Y\n").require(Privacy).private_data()
    ) == ["past_jobs"]
    assert answering("\tSECURE_INFODIR_USER_ACCESS = G\n").require(Privacy).private_data() == {}
    with pytest.raises(Unreachable):
        answering("Welcome to the cluster\n").require(Privacy).private_data()


def test_each_stream_is_cut_from_bpeek(tmp_path):
    bpeek = tmp_path / "bpeek"
    bpeek.write_text(
        "#!/bin/bash\necho banner; echo '<< output from stdout >>'; seq 30000\n"
        "echo '<< output from stderr >>'; echo oops $1\n"
    )
    bpeek.chmod(0o755)

    def run(command):
        done = subprocess.run(command.argv, capture_output=True)
        return Reply(done.returncode, done.stdout, done.stderr)

    adapter, (job,) = LsfAdapter(run, Installation(str(tmp_path))), listed(RUNNING)
    output = adapter.require(SpooledOutput).spooled_output(job, Stream.OUTPUT)
    assert (len(output), output[-7:]) == (64 * 1024, b"\n30000\n")
    assert adapter.require(SpooledOutput).spooled_output(job, Stream.ERRORS) == b"oops 7\n"


def test_nodes_and_queues():
    adapter = LsfAdapter(Replay("lsf", "inventory").run, Installation())
    mixed, full, closed, down, gpu = nodes = adapter.require(Inventory).list_nodes()
    assert [node.state for node in nodes] == [
        NodeState(each) for each in ("mixed", "allocated", "drained", "down", "idle")
    ]
    assert (mixed.features, mixed.load, mixed.memory_used_bytes) == (("avx2", "ib"), 3.9, 16 * GIB)
    assert (full.load, full.memory_used_bytes) == (17.5, 64 * GIB - 512 * MIB)
    assert (mixed.queues, closed.queues) == (("normal", "wide"), ("wide",))
    assert (closed.reason, down.memory_bytes) == ("closed_Adm", None)
    assert (gpu.cpus, gpu.gpus, gpu.gpus_allocated) == (48, 2, 1)
    assert adapter.require(Inventory).list_queues() == (
        QueueRecord(
            name="normal",
            is_default=True,
            time_limit_seconds=86400,
            least_cpus=1,
            most_cpus=32,
            most_memory_bytes=60 * GIB,
        ),
        QueueRecord(name="wide", is_open=False, most_nodes=4),
    )


@seeded
@given(
    dropped=st.sets(st.sampled_from(sorted(set(RUNNING) - {"JOBID", "JOBINDEX"}))),
    changed=st.dictionaries(
        st.sampled_from([*(name.upper() for name in bjobs.FIELDS[2:]), "NEW"]), st.text(max_size=20)
    ),
)
def test_other_fields_and_states_never_lose_the_job(dropped, changed):
    record = {key: value for key, value in RUNNING.items() if key not in dropped} | changed
    (job,) = listed(record)
    assert (job.id, job.state.is_final) == ("7", False)


@seeded
@given(noise=st.binary(max_size=60), cut=st.integers(0, len(document(RUNNING)) - 1))
def test_damaged_reply_is_never_an_empty_queue(noise, cut):
    text = document(RUNNING)[:cut] + noise.decode(errors="surrogateescape")
    adapter = answering(text)
    with suppress(Unreachable):
        listing = adapter.list_jobs()
        assert listing.jobs or listing.unreadable
    for ask in (adapter.require(Inventory).list_nodes, adapter.require(Inventory).list_queues):
        with pytest.raises(Unreachable):
            ask()
    assert len(bhist.finished(HISTORY[:cut] + text)) <= 1


@seeded
@given(st.integers(1, 2**45), st.integers(1, 10**8))
def test_sizes_and_limits_are_rounded_up(size, seconds):
    assert 0 <= values.size(values.format_size(size), "KB") - size < MIB
    assert 0 <= values.limit_seconds(values.format_limit(seconds)) - seconds < 60


@seeded
@given(st.dictionaries(st.integers(1, 99).map("n{:02}".format), st.integers(1, 9), min_size=1))
def test_both_forms_of_a_host_list(slots):
    short = ":".join(f"{count}*{host}" for host, count in slots.items())
    long = ":".join(host for host, count in slots.items() for _ in range(count))
    first, second = (listed(RUNNING | {"EXEC_HOST": each})[0] for each in (short, long))
    assert first == second
    assert (set(hostlists.expand(first.nodes)), first.cpus) == (set(slots), sum(slots.values()))


@seeded
@given(st.sets(st.integers(1, 10**5), min_size=1, max_size=200))
def test_stopping_a_range_names_exactly_its_tasks(indices):
    targets = ids.for_bkill(ids.of_range("7", Indices.of(indices)))
    assert {index for each in targets for index in Indices.parse(each[2:-1])} == indices
