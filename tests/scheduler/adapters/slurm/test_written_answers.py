"""Orders and answers that the test cluster cannot stage. The replies are written, not recorded."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import (
    ClusterOutlook,
    FairShare,
    History,
    JobDetails,
    JobOrigin,
    StepUsage,
)
from scheduler.adapters.slurm import SlurmAdapter
from scheduler.model.controls import Control, Order, Refusal
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import NotFound, Refused, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import OTHER_EXIT_CODE, JobRecord
from scheduler.model.requests import JobOptions, Submission
from scheduler.model.states import State
from tests.scheduler.adapters.slurm.test_transcripts import (
    ACCOUNTED,
    REBOOTING,
    RUNNING,
    TIMED_OUT,
    option,
    recorded,
    table,
)
from tests.support.adapters.chosen_tasks import chosen
from tests.support.adapters.transcript import Transcript
from tests.support.session.requirements import published

WAITING = {"JobArrayID": "7", "State": "PENDING", "Reason": "Priority"}
JOB = JobRecord(id="7", submission_id="7", state=State.QUEUED, user="first.last", queue="batch")
SUBMISSION = Submission(name="a", directory="/jobs", script="a.sh", script_text="#!/bin/sh\n")
FORGOTTEN = {"stderr": recorded("squeue-unknown.err"), "exit_code": 1}
NO_ACCOUNTING = {"stderr": recorded("noacct-sacct.err"), "exit_code": 1}


@pytest.fixture
def transcript():
    transcript = Transcript()
    yield transcript
    transcript.assert_finished()


@pytest.fixture
def adapter(transcript):
    return SlurmAdapter(transcript.run, Installation())


def test_thousand_jobs_are_stopped_by_one_command_and_held_by_two(transcript, adapter):
    ids = [str(number) for number in range(868_000, 869_000)]
    transcript.expect("scancel")
    assert list(adapter.control(Order(Control.STOP), [*ids, "0", "9" * 12])) == ["0", "9" * 12]
    transcript.expect("squeue", table(*(WAITING | {"JobArrayID": each} for each in ids)))
    transcript.expect("scontrol")
    assert adapter.control(Order(Control.HOLD), ids) == {}
    assert transcript.commands[-1].argv[-2:] == ("uhold", ",".join(ids))


def test_complaint_about_some_tasks_is_for_the_id_that_was_given(transcript, adapter):
    listed = [WAITING | {"JobArrayID": each} for each in ("7_[3-9:2%2]", "8_[1-9]")]
    transcript.expect("squeue", table(*listed))
    stderr = "7_3: No error\n7_5,7: Job is finished\n8_2: No error\nslurm_suspend error: No error\n"
    transcript.expect("scontrol", stderr=stderr, exit_code=1)
    refusals = adapter.control(Order(Control.HOLD), ["7_[1-9:2%2]", "8_2"])
    assert refusals == {"7_[1-9:2%2]": Refusal("Job is finished")}
    assert transcript.commands[-1].argv[-1] == "7_[3,5,7,9],8_2"


@pytest.mark.parametrize("failure", [{"stderr": TIMED_OUT}, {"exit_code": 137}, {"exit_code": 1}])
def test_order_without_a_usable_answer(transcript, adapter, failure):
    transcript.expect("squeue", table(WAITING))
    transcript.expect("scontrol", **failure)
    with pytest.raises(Unreachable):
        adapter.control(Order(Control.HOLD), ["7"])


@pytest.mark.parametrize(
    ("reason", "obstacle"),
    [
        ("None", Obstacle.NOT_YET_CONSIDERED),
        (REBOOTING, Obstacle.RESOURCES),
        ("Licenses", Obstacle.LICENSES),
        ("ReqNodeNotAvail, Reserved for maintenance", Obstacle.RESERVATION),
        ("QOSMaxGRESPerUser", Obstacle.USER_LIMIT),
        ("AssocMaxJobsLimit", Obstacle.USER_LIMIT),
        ("AssocGrpBillingMinutes", Obstacle.ALLOCATION),
        ("AssocGrpCPURunMinutesLimit", Obstacle.GROUP_LIMIT),
        ("MaxCpuPerAccount", Obstacle.GROUP_LIMIT),
        ("QOSMaxWallDurationPerJobLimit", Obstacle.OVER_LIMIT),
        ("QOSMinGRES", Obstacle.OVER_LIMIT),
        ("BadConstraints", Obstacle.NO_NODE_FITS),
        ("InvalidAccount", Obstacle.NOT_ALLOWED),
        ("launch failed requeued held", Obstacle.HELD_FOR_FAULT),
        ("SomethingNew", Obstacle.UNKNOWN),
    ],
)
def test_obstacles(transcript, adapter, reason, obstacle):
    transcript.expect("squeue", table(WAITING | {"Reason": reason}))
    assert adapter.obstacle(adapter.list_jobs().jobs[0]) is obstacle


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("afterok:2_*(failed),singleton(unfulfilled)", [(After.SUCCESS, "2")]),
        ("afterany:2_3:4,after:5+10", [(After.END, "2_3"), (After.END, "4"), (After.START, "5")]),
        ("afterok:1(unfulfilled)?afterok:2(unfulfilled)", [(After.OTHER, "1"), (After.OTHER, "2")]),
    ],
)
def test_listed_dependencies(transcript, adapter, text, expected):
    transcript.expect("squeue", table(WAITING | {"Dependency": text}))
    assert adapter.list_jobs().jobs[0].dependencies == tuple(Dependency(*e) for e in expected)


def test_rerun_keeps_the_limit(adapter):
    again = replace(SUBMISSION, options=JobOptions(array="1-99%4"), only_tasks=chosen(3, 8, 9))
    arrays = [each for each in adapter.submit_command(again).argv if each.startswith("--array")]
    assert arrays[-1] == "--array=3,8-9%4"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"dependencies": (Dependency(After.END, "1,afterok:2"),)}, "cannot wait"),
        (
            {
                "dependencies": (Dependency(After.END, "1"),),
                "options": JobOptions(arguments=("-d", "afterok:2?afterok:3")),
            },
            "any one of",
        ),
    ],
)
def test_submissions_that_slurm_cannot_take(adapter, change, words):
    with pytest.raises(Refused, match=words):
        adapter.submit_command(replace(SUBMISSION, **change))


def test_attributes_survive_the_failure_of_all_else(transcript, adapter):
    transcript.expect("scontrol", "JobId=7 JobName=a\n")
    for program in ("squeue", "scontrol", "sprio"):
        transcript.expect(program, stderr=TIMED_OUT)
    details = adapter.require(JobDetails).details(replace(JOB, reason="QOSGrpGRES"))
    assert (details.attributes[0], details.explanation) == (("JobId", "7"), "Reason: QOSGrpGRES")


def test_origin_on_an_old_release_and_without_accounting(transcript, adapter):
    transcript.expect("squeue", **FORGOTTEN)
    for column in ("StdOut", "SubmitLine"):
        transcript.expect("sacct", "", f'sacct: error: Invalid field requested: "{column}"', 1)
    transcript.expect("sacct", table(ACCOUNTED | {"JobIDRaw": "7", "WorkDir": "/jobs"}))
    transcript.expect("sacct", "", "sacct: unrecognized option '--batch-script'", 1)
    origin = adapter.require(JobOrigin).origin(JOB)
    assert (origin.directory, origin.script, origin.options.queue) == ("/jobs", "", "batch")
    assert [each.pattern for each in origin.logs] == ["/jobs/slurm-7.out"]

    transcript.expect("squeue", **FORGOTTEN)
    transcript.expect("sacct", **NO_ACCOUNTING)
    with pytest.raises(NotFound):
        adapter.require(JobOrigin).origin(JOB)


def test_past_jobs_have_their_use_and_leave_out_what_runs_again(transcript, adapter):
    rows = table(
        ACCOUNTED | {"State": "NODE_FAIL"},
        ACCOUNTED | {"JobID": "8", "Start": "100", "TotalCPU": "1-00:00:05"},
        {"JobID": "8.batch", "TRESUsageInTot": "cpu=00:00:01,mem=4096"},
        {"JobID": "8.0", "TRESUsageInTot": "cpu=00:00:01,mem=2G"},
    )
    transcript.expect("sacct", rows)
    transcript.expect("squeue", table(RUNNING))
    since = datetime(2026, 1, 1, tzinfo=UTC)
    (job,) = adapter.require(History).past_jobs("first.last", since).jobs
    assert (job.id, job.cpu_seconds, job.peak_memory_bytes) == ("8", 86_405, 2 * 1024**3)
    transcript.expect("sacct", **NO_ACCOUNTING)
    assert adapter.require(History).past_jobs("first.last", since).jobs == ()


@pytest.mark.parametrize("words", ["Too wide of a date range", "Query result exceeds size limit"])
def test_past_jobs_are_asked_for_in_windows_that_meet(transcript, adapter, words):
    on_the_border = table(ACCOUNTED | {"State": "REQUEUED", "Submit": "100"})
    transcript.expect("sacct", stderr=f"sacct: error: {words}", exit_code=1)
    transcript.expect("sacct", on_the_border)
    rerun = table(ACCOUNTED | {"Submit": "200"})
    transcript.expect("sacct", lambda command: on_the_border(command) + rerun(command))
    transcript.expect("squeue")
    since = datetime.now(UTC) - timedelta(days=40)
    (job,) = adapter.require(History).past_jobs("first.last", since).jobs
    assert (job.state, job.restarts) == (State.COMPLETED, 1)
    whole, first, second = (
        (option(each, "--starttime="), option(each, "--endtime="))
        for each in transcript.commands[:3]
    )
    assert (first[0], first[1], second[1]) == (whole[0], second[0], "now")


def test_windows_do_not_shrink_for_ever(transcript, adapter):
    for _ in ("a day", "12 hours", "6 hours"):
        transcript.expect("sacct", stderr="sacct: error: Too wide of a date range", exit_code=1)
    with pytest.raises(Unreachable, match="Too wide"):
        adapter.require(History).past_jobs("ada", datetime.now(UTC) - timedelta(days=1))


@pytest.mark.parametrize(
    ("version", "facts"),
    [("slurm 25.05.8", {OTHER_EXIT_CODE: "255"}), ("slurm 25.11.0", {}), ("slurm 26.05.3", {})],
)
def test_accountings_exit_code_is_doubted_only_in_releases_that_cut_it(
    transcript, adapter, version, facts
):
    transcript.expect("squeue", **FORGOTTEN)
    transcript.expect("sacct", table(ACCOUNTED | {"State": "FAILED", "ExitCode": "127:0"}))
    transcript.expect("sacct", version)
    (job,) = adapter.look_up(["7"]).jobs
    assert (job.exit_code, dict(job.facts)) == (127, facts)


@pytest.mark.parametrize(
    ("start", "of_sibling", "state"),
    [
        ("N/A", (), State.QUEUED),
        ("100", (), State.RUNNING),
        ("100", (ACCOUNTED,), State.COMPLETED),
    ],
)
def test_revoked_job_that_no_other_cluster_lists(transcript, adapter, start, of_sibling, state):
    for _ in ("the queue", "its siblings", "a look-up", "its siblings"):
        transcript.expect("squeue", table(WAITING | {"State": "REVOKED", "StartTime": start}))
    revoked = ACCOUNTED | {"State": "REVOKED"}
    transcript.expect("sacct", table(revoked))
    transcript.expect("sacct", table(*of_sibling, revoked))
    assert adapter.list_jobs().jobs == ()
    assert [job.state for job in adapter.look_up(["7"]).jobs] == [state]


@pytest.mark.parametrize("job", ["job 7", "JobId=7"])  # the second is from 26.05
def test_job_without_steps_has_no_sample(transcript, adapter, job):
    transcript.expect("sstat", stderr=f"sstat: error: No steps running for {job}\n")
    assert adapter.require(StepUsage).step_usage(["7"]) == []


def test_share_with_an_allocation(transcript, adapter):
    transcript.expect("sshare", " chem||||cpu=600|cpu=6000\n  chem|ada||0.250000|cpu=90,mem=5|\n")
    facts = dict(adapter.require(FairShare).own_share("ada"))
    assert facts["Use by all of chem"] == "10.0 of 100 CPU hours"
    assert facts["Your recent use in chem"] == "1.5 CPU hours"


def test_published_reservation(transcript, adapter):
    sample = published("schedulers/slurm/published/scontrol_reservation.txt")
    transcript.expect("scontrol", sample.read_text())
    transcript.expect("squeue")
    (found,) = adapter.require(ClusterOutlook).outlook().reservations
    assert (found.nodes, found.cpus, found.is_maintenance) == (102, 25152, False)
