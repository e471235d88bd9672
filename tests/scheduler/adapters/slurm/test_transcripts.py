"""Replies that the test cluster cannot be made to give, and recorded ones."""

import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import Accounts, Inventory
from scheduler.adapters.slurm import SlurmAdapter
from scheduler.model.commands import Reply
from scheduler.model.controls import Control, Order, Refusal
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.records import NodeState
from scheduler.model.requests import JobOptions, Submission
from scheduler.model.states import Cause, State
from scheduler.transports.local import LocalTransport
from tests.support.adapters.stopping import stop
from tests.support.adapters.transcript import Transcript
from tests.support.session.requirements import published

TIMED_OUT = "slurm_load_jobs error: Socket timed out on send/recv operation\n"
VERSION = "slurm 23.11.4\n"
OLD_SETTING = "squeue: error: Ignoring obsolete FastSchedule=1\n"
MAINTENANCE = "Down for maintenance\n"
RUNNING = {"JobArrayID": "7", "State": "RUNNING", "NodeList": "node01", "UserName": "first.last"}
REBOOTING = (
    "Nodes required for job are DOWN, DRAINED, REBOOTING or reserved for jobs in higher priority "
    "partitions"
)
ACCOUNTED = {"JobID": "7", "State": "COMPLETED", "NodeList": "node01", "User": "first.last"}


@pytest.fixture
def transcript():
    transcript = Transcript()
    yield transcript
    transcript.assert_finished()


@pytest.fixture
def adapter(transcript):
    return SlurmAdapter(transcript.run, Installation())


def recorded(name):
    return (Path(__file__).with_name("recorded") / name).read_text(errors="surrogateescape")


def sample(name):
    return published(f"schedulers/slurm/published/{name}").read_text().splitlines()


def option(command, name):
    return next(each.removeprefix(name) for each in command.argv if each.startswith(name))


def table(*rows):
    """Print the rows, keyed by column, in the format that the command asks for."""

    def reply(command):
        if "sacct" in command.argv:
            end = option(command, "--delimiter=")
            layout = [(column, end) for column in option(command, "--format=").split(",")]
        else:
            layout = [each.split(":") for each in option(command, "--Format=").split(",")]
        lines = ("".join(row.get(column, "") + end for column, end in layout) for row in rows)
        return "".join(f"{line}\n" for line in lines)

    return reply


def keyed(columns, rows):
    return [dict(zip(columns.split(), row, strict=False)) for row in rows]


@pytest.fixture
def read(transcript, adapter):
    def read(**fields):
        transcript.expect("squeue", table(RUNNING | fields))
        (job,) = adapter.list_jobs().jobs
        return job

    return read


def test_recorded_queue(transcript, adapter):
    columns = "- JobArrayID - - UserName State Reason exit_code NodeList TimeLimit - tres-alloc"
    lines = re.findall(r"^\d+\|.*", recorded("squeue-O-delim.txt"), re.MULTILINE)
    transcript.expect("squeue", table(*keyed(columns, (line.split("|") for line in lines))))
    jobs = {job.id: job for job in adapter.list_jobs().jobs}

    assert len(jobs) == 21
    assert (jobs["3"].cause, jobs["3"].exit_code) == (Cause.EXIT_CODE, 3)
    assert (jobs["4"].cause, jobs["4"].signal) == (Cause.SIGNAL, 9)
    assert (jobs["19"].cause, jobs["19"].exit_code) == (Cause.NOT_STARTED, None)
    assert [jobs[each].state for each in ("14", "16", "6", "5")] == [
        State.QUEUED,
        State.BLOCKED,
        State.BLOCKED,
        State.HELD,
    ]
    assert (jobs["17_[3-10%2]"].task_count, jobs["17_[3-10%2]"].submission_id) == (8, "17")
    assert (jobs["1"].memory_bytes, jobs["8"].gpus) == (3 * 1024**3, 1)
    assert transcript.commands[0].timeout_seconds == 180


@pytest.mark.parametrize(
    ("native", "reason", "status", "state", "cause"),
    [
        ("COMPLETING", "NonZeroExitCode", "768", State.RUNNING, None),
        ("OUT_OF_MEMORY", "OutOfMemory", "253", State.FAILED, Cause.MEMORY),
        ("FAILED", "None", "0:125", State.FAILED, Cause.MEMORY),
        ("FAILED", "NonZeroExitCode", "3:0", State.FAILED, Cause.EXIT_CODE),
        ("FAILED", "None", "139", State.FAILED, Cause.SIGNAL),
        ("NODE_FAIL", "NodeDown", "0", State.FAILED, Cause.NODE),
        ("PREEMPTED", "None", "15", State.FAILED, Cause.PREEMPTED),
        ("PENDING", "launch failed requeued held", "0", State.HELD, None),
        ("PENDING", "None", "0", State.QUEUED, None),
        ("PENDING", "ReqNodeNotAvail, UnavailableNodes:n[1-2]", "0", State.BLOCKED, None),
        ("PENDING", REBOOTING, "0", State.QUEUED, None),
        ("SPECIAL_EXIT", "None", "0", State.HELD, None),
        ("HIBERNATING", "None", "0", State.RUNNING, None),
    ],
)
def test_states(read, native, reason, status, state, cause):
    job = read(State=native, Reason=reason, exit_code=status)
    assert (job.state, job.cause, job.native_state) == (state, cause, native)


@pytest.mark.parametrize(
    ("fields", "gpus"),
    [
        ({"tres-alloc": "cpu=1,gres/gpu=2,gres/gpu:a100=2,gres/gpumem=80G"}, 2),
        ({"tres-alloc": "gres/gpu:a100=2,gres/gpu:v100=1"}, 3),
        ({"tres-alloc": "cpu=40,gres/gpfs:ess:1", "tres-per-node": "N/A"}, 0),
        ({"tres-per-node": "gres:gpu:h200_4g.71gb:2", "NumNodes": "3"}, 6),
        ({"tres-per-node": "gres/gpu", "NumNodes": "2-4"}, 2),
        ({"tres-per-task": "cpu=2,gres/gpu=1", "NumTasks": "4"}, 4),
        ({"tres-per-job": "gres/gpu:5"}, 5),
    ],
)
def test_gpus_of_a_job(read, fields, gpus):
    assert read(**fields).gpus == gpus


def test_times_across_a_change_to_summer_time(read):
    job = read(State="COMPLETED", StartTime="1774744200", EndTime="1774747800")
    assert job.started_at == datetime(2026, 3, 29, 0, 30, tzinfo=UTC)
    assert job.ended_at == datetime(2026, 3, 29, 1, 30, tzinfo=UTC)


def test_unreadable_values_do_not_lose_the_job(read):
    job = read(TimeLimit="INVALID", NumCPUs="many", StartTime="9" * 30, JobArrayID="7_[1,4,...]")
    assert (job.time_limit_seconds, job.cpus, job.started_at) == (None, None, None)
    assert (job.is_range, job.user) == (True, "first.last")


def test_odd_entry_hides_no_other_and_reads_the_same_each_time(transcript, adapter):
    rows = table(RUNNING, RUNNING | {"JobArrayID": "what"}, RUNNING | {"JobArrayID": "8+1"})
    transcript.expect("squeue", rows)
    transcript.expect("squeue", lambda command: "CLUSTER: oakley\n" + rows(command))
    listing = adapter.list_jobs()
    assert [job.id for job in listing.jobs] == ["7", "8+1"]
    assert len(listing.unreadable) == 1
    assert adapter.list_jobs() == listing


@pytest.mark.parametrize(
    ("reply", "for_version"),
    [
        ({"stderr": TIMED_OUT}, None),
        ({"stdout": table(RUNNING), "exit_code": 137}, None),
        ({"stdout": lambda command: table(RUNNING, RUNNING)(command)[:-15]}, {"stdout": VERSION}),
        ({"stdout": MAINTENANCE}, {"stdout": MAINTENANCE}),
        ({"stdout": MAINTENANCE}, {"stdout": VERSION}),
        ({"stdout": MAINTENANCE}, {"raises": Unreachable("slow")}),
        (
            {"stderr": f"{OLD_SETTING}squeue: error: New"},
            {"stdout": VERSION, "stderr": OLD_SETTING},
        ),
        ({"stderr": OLD_SETTING}, {"stdout": VERSION, "stderr": OLD_SETTING, "exit_code": 1}),
    ],
)
def test_failed_listing_is_not_an_empty_queue(transcript, adapter, reply, for_version):
    for ask in (adapter.list_jobs, lambda: adapter.look_up(["7"])):
        transcript.expect("squeue", **reply)
        if for_version:
            transcript.expect("squeue", **for_version)
        with pytest.raises(Unreachable):
            ask()


def test_missing_configuration_is_named_before_slurms_own_words(transcript, adapter):
    words = (
        "squeue: error: fetch_config: DNS SRV lookup failed\n"
        "squeue: fatal: Could not establish a configuration source\n"
    )
    transcript.expect("squeue", stderr=words, exit_code=1)
    with pytest.raises(Unreachable, match=r"find no slurm\.conf.*\n.*DNS SRV"):
        adapter.list_jobs()


@pytest.mark.parametrize("rows", [(), (RUNNING,)])
def test_what_a_program_always_prints_is_no_failure(transcript, adapter, rows):
    above, below = "Welcome\n", "Goodbye\n"
    transcript.expect("squeue", lambda command: above + table(*rows)(command) + below, OLD_SETTING)
    transcript.expect("squeue", above + VERSION + below, OLD_SETTING)
    assert len(adapter.list_jobs().jobs) == len(rows)
    assert transcript.commands[-1].argv[-1] == "--version"


def test_missing_program_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    adapter = SlurmAdapter(LocalTransport().run, Installation(bin=str(tmp_path)))
    with pytest.raises(Unreachable, match=f"{tmp_path}/squeue was not found"):
        adapter.list_jobs()


def test_large_queue(transcript, adapter):
    transcript.expect("squeue", table(*(RUNNING | {"JobArrayID": str(n)} for n in range(50_000))))
    assert len(adapter.list_jobs().jobs) == 50_000


def test_accounting_is_believed_only_about_finished_jobs(transcript, adapter):
    rows = [line.split("|") for line in recorded("sacct-ended.txt").splitlines()[1:]]
    allocations = keyed("JobID State ExitCode", (row for row in rows if "." not in row[0]))
    transcript.expect("squeue")
    transcript.expect("sacct", table(*(ACCOUNTED | row for row in allocations)))
    jobs = adapter.look_up(["2", "9", "12", "17"]).jobs
    assert [(job.id, job.state, job.cause) for job in jobs] == [
        ("2", State.FAILED, Cause.TIME_LIMIT),
        ("9", State.CANCELLED, None),
        ("12", State.CANCELLED, None),
    ]


@pytest.mark.parametrize(
    "failure",
    [{"stderr": recorded("noacct-sacct.err"), "exit_code": 1}, {"raises": Unreachable("slow")}],
)
def test_purged_job_is_absent_without_accounting(transcript, adapter, failure):
    transcript.expect("squeue", stderr=recorded("squeue-unknown.err"), exit_code=1)
    transcript.expect("sacct", **failure)
    assert adapter.look_up(["7"]).jobs == ()


def test_unreadable_entry_is_no_proof_that_a_job_has_left(transcript, adapter):
    transcript.expect("squeue", table(RUNNING | {"JobArrayID": "7654?"}))
    transcript.expect("sacct")
    [unreadable] = adapter.look_up(["7654"]).unreadable
    assert "7654" in unreadable

    transcript.expect("squeue", table(RUNNING | {"JobArrayID": "?"}))
    transcript.expect("sacct")
    with pytest.raises(Unreachable):
        adapter.look_up(["7654"])


def test_newest_attempt_of_the_newest_job_with_an_id_counts(transcript, adapter):
    attempts = table(
        ACCOUNTED | {"State": "FAILED", "ExitCode": "3:0", "Submit": "300", "JobName": "a\nb"},
        ACCOUNTED | {"State": "REQUEUED", "Submit": "200"},
        ACCOUNTED | {"Submit": "100"},
        ACCOUNTED | {"JobID": "7_1", "Submit": "50"},
    )
    transcript.expect("squeue")
    transcript.expect("sacct", attempts)
    (job,) = adapter.look_up(["7", "7"]).jobs
    assert (job.exit_code, job.restarts, job.name) == (3, 1, "a\nb")


def test_purged_tasks_join_those_in_the_queue_but_an_older_arrays_do_not(transcript, adapter):
    transcript.expect("squeue", table(RUNNING | {"JobArrayID": "7_2", "SubmitTime": "200"}))
    tasks = [("7_1", "200", "210"), ("7_2", "200", "210"), ("7_3", "100", "110")]
    rows = keyed("JobID Submit End", tasks)
    transcript.expect("sacct", table(*(ACCOUNTED | row for row in rows)))
    jobs = adapter.look_up(["7"]).jobs
    assert {job.id: job.state for job in jobs} == {"7_1": State.COMPLETED, "7_2": State.RUNNING}


def test_cancelled_range_listed_under_the_plain_id_hides_no_purged_task(transcript, adapter):
    transcript.expect("squeue", table(RUNNING | {"State": "CANCELLED", "NodeList": ""}))
    cancelled = ACCOUNTED | {"JobID": "7_[2-9]", "State": "CANCELLED by 1001"}
    transcript.expect("sacct", table(ACCOUNTED | {"JobID": "7_1"}, cancelled))
    assert [job.id for job in adapter.look_up(["7"]).jobs] == ["7", "7_1"]


def test_accounting_is_asked_in_chunks_for_what_the_queue_lacks(transcript, adapter):
    transcript.expect("squeue", table(RUNNING))
    transcript.expect("sacct")
    transcript.expect("sacct")
    ids = [str(number) for number in range(700)]
    adapter.look_up(ids)
    asked = [each for c in transcript.commands[1:] for each in option(c, "--jobs=").split(",")]
    assert asked == [each for each in ids if each != "7"]


def test_recorded_nodes(transcript, adapter):
    columns = "NodeList PartitionName StateLong CPUsState - Memory AllocMem - Gres GresUsed"
    rows = (line.replace("*", "").split("|") for line in recorded("sinfo-N.txt").splitlines())
    transcript.expect("sinfo", table(*keyed(columns, rows)))
    assert [
        (n.name, n.queues, n.cpus_allocated, n.gpus)
        for n in adapter.require(Inventory).list_nodes()
    ] == [
        ("node01", ("batch", "debug"), 6, 0),
        ("node02", ("batch", "debug"), 2, 0),
        ("node03", ("batch",), 1, 0),
        ("node04", ("batch",), 1, 2),
    ]


@pytest.mark.parametrize(
    ("state", "load", "free", "expected"),
    [
        ("mixed", "3.25", "15000", (3.25, 1000 * 2**20)),
        ("drained", "0.00", "22669", (0, None)),  # the hardware has more than is configured
        ("idle", "N/A", "N/A", (None, None)),
        ("idle*", "3.25", "15000", (None, None)),
        ("idle~", "3.25", "15000", (None, None)),
    ],
)
def test_what_a_node_uses(transcript, adapter, state, load, free, expected):
    row = {"NodeList": "n1", "StateLong": state, "Memory": "16000"}
    transcript.expect("sinfo", table(row | {"CPUsLoad": load, "FreeMem": free}))
    (node,) = adapter.require(Inventory).list_nodes()
    assert (node.load, node.memory_used_bytes) == expected


def test_gpus_of_a_node(transcript, adapter):
    gres = {"Gres": "gpu:h200_4g.71gb:2(S:0-1),shard:8", "GresUsed": "gpu:(null):2(IDX:0,2)"}
    transcript.expect("sinfo", table({"NodeList": "g1", "StateLong": "idle~", **gres}))
    (node,) = adapter.require(Inventory).list_nodes()
    assert (node.state, node.gpus, node.gpus_allocated) == (NodeState.IDLE, 2, 2)


def test_published_nodes_of_newer_releases(transcript, adapter):
    states = [[f"n{n}", *line.split()] for n, line in enumerate(sample("sinfo_states_25.05.txt"))]
    columns = "NodeList AllocMem Memory CPUsState StateLong PartitionName Gres GresUsed"
    rows = keyed("NodeList - StateLong Gres GresUsed", states)
    rows += keyed(columns, map(str.split, sample("sinfo_two_gpu_types_25.11.txt")))
    transcript.expect("sinfo", table(*rows))
    nodes = adapter.require(Inventory).list_nodes()
    assert NodeState.UNKNOWN not in {node.state for node in nodes}
    assert [(node.gpus, node.gpus_allocated) for node in nodes if node.gpus] == [
        (4, used) for used in (4, 3, 4, 0, 1)
    ]


def test_published_queue_of_a_newer_release(transcript, adapter):
    columns = "JobArrayID Account UserName Partition State NumNodes NumCPUs tres-alloc"
    rows = keyed(columns, (line.split("|") for line in sample("squeue_24.11.txt")))
    transcript.expect("squeue", table(*rows))
    jobs = adapter.list_jobs().jobs
    assert len(jobs) == len(rows)
    assert all(job.memory_bytes and job.cpus for job in jobs)


def test_accounts_on_other_clusters_are_left_out(transcript, adapter):
    transcript.expect("sacctmgr", "oakley|chem\noakley|chem\nruby|bio\n")
    transcript.expect("scontrol", "BatchStartTimeout = 10 sec\nClusterName             = oakley\n")
    assert adapter.require(Accounts).list_accounts("ada") == ("chem",)


def test_no_accounts_without_accounting(transcript, adapter):
    transcript.expect("sacctmgr", stderr=recorded("noacct-sacctmgr.err"), exit_code=1)
    assert adapter.require(Accounts).list_accounts("ada") == ()


def test_submit_command():
    adapter = SlurmAdapter(None, Installation(bin="/opt/slurm/bin"))
    submission = Submission(
        name="a/b\nc",
        directory="/jobs/1",
        script="-rf.sh",
        script_text="#!/bin/sh\n",
        options=JobOptions(cores=2),
    )
    command = adapter.submit_command(submission)
    sbatch = (
        "env -uSBATCH_CLUSTERS -uSBATCH_OUTPUT -uSBATCH_ERROR -uSBATCH_OPEN_MODE "
        "-uSBATCH_ARRAY_INX -uSBATCH_WAIT /opt/slurm/bin/sbatch"
    )
    expected = f"{sbatch} --cpus-per-task=2 --parsable --job-name=a_b_c ./-rf.sh"
    assert (str(command), command.directory, command.fresh_login) == (expected, "/jobs/1", True)


@pytest.mark.parametrize(
    "stdout",
    [
        b"123\n",
        b"123;oakley\n",
        b"Quota at 95%\n2026\n123\nSee you in 2027\n",
        b"Submitted batch job 123 on cluster oakley\n42\n",
    ],
)
def test_id_among_banners_and_warnings(transcript, adapter, stdout):
    if b"oakley" in stdout:
        transcript.expect("scontrol", "ClusterName = oakley\n")
    stderr = b"sbatch: error: no account given, using 4711\n"
    assert adapter.read_submit_reply(Reply(0, stdout, stderr)) == "123"


@pytest.mark.parametrize(
    ("exit_code", "stderr", "error"),
    [
        (1, "Batch job submission failed: Invalid partition name specified", Refused),
        (1, "Unable to contact slurm controller (connect failure)", Refused),
        (255, "sbatch: unrecognized option '--x'", Refused),
        (127, "The program sbatch was not found.", Refused),
        (0, recorded("test-only.err"), Refused),
        (1, "Socket timed out on send/recv operation", Unreachable),
        (1, "Unable to contact slurm controller (receive failure)", Unreachable),
        (1, "Zero Bytes were transmitted or received", Unreachable),
        (137, "Killed", Unreachable),
        (-9, "", Unreachable),
        (1, "", Unreachable),
        (0, "", Unreachable),
    ],
)
def test_only_a_certain_no_is_a_refusal(adapter, exit_code, stderr, error):
    with pytest.raises(error) as caught:
        adapter.read_submit_reply(Reply(exit_code, b"", stderr.encode()))
    assert stderr.strip() in str(caught.value)


def test_full_queue_is_a_refusal_that_is_waited_for(transcript, adapter):
    submission = Submission(name="a", directory="/jobs", script="a.sh", script_text="#!/bin/sh\n")
    assert adapter.submit_command(submission).timeout_seconds > sum(range(16)) + 60  # its pauses
    transcript.expect("sbatch", VERSION)
    with pytest.raises(Refused, match="queue is probably full"):
        adapter.read_submit_reply(Reply(1, b"", recorded("queue-full.err").encode()))


def test_stop_reports_errors_despite_exit_code_zero(transcript, adapter):
    stderr = (
        "scancel: error: Kill job error on job id 6: Invalid job id specified\n"
        "scancel: error: Kill job error on job id 7: Access/permission denied\n"
    )
    transcript.expect("scancel", stderr=stderr)
    refusals = adapter.control(Order(Control.STOP), ["6", "7"])
    assert refusals == {"7": Refusal("Access/permission denied", lacks_rights=True)}


def test_ranges_are_stopped_in_the_notation_of_scancel(transcript, adapter):
    transcript.expect("scancel")
    stop(adapter, ["7_[1-5:2,8-9%2]", "8+0"])
    assert transcript.commands[0].argv[-3:] == ("7_[1,3,5]", "7_[8-9]", "8+0")


@pytest.mark.parametrize("text", ["--me", "", "7 8", "7_[1,..."])
def test_what_is_no_id_never_reaches_scancel(adapter, text):
    with pytest.raises(Refused, match="not a Slurm job id"):
        stop(adapter, [text])
