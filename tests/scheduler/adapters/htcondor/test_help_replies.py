"""Conditions that the test pool cannot be put in. The replies are written, not recorded."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import DryRun, FairShare, History, JobDetails
from scheduler.adapters.htcondor import HTCondorAdapter
from scheduler.adapters.htcondor.listing import jobs
from scheduler.adapters.htcondor.replies import Ad
from scheduler.model.commands import Reply
from scheduler.model.controls import Control, Order
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import Refused, TimedOut, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.requests import JobOptions, Submission
from tests.support.adapters.capabilities import interactive_line
from tests.support.adapters.chosen_tasks import chosen
from tests.support.adapters.transcript import Transcript

JOB = {"ClusterId": 12, "ProcId": 0, "Owner": "ada", "JobStatus": 1}
TASKS = [
    JOB | {"ProcId": number, "JobStatus": 4, "ExitCode": 1, "TotalSubmitProcs": 3}
    for number in range(3)
]


def answering(**replies):
    """By program, with `factory` for condor_q -factory: ads, text, or what to raise."""

    def run(command):
        options = [
            each.strip("-") for each in command.argv if each in ("-factory", "-better-analyze")
        ]
        programs = [each for each in command.argv if each.startswith("condor_")]
        reply = replies.get((options or programs or command.argv)[0].replace("-", "_"), "")
        if isinstance(reply, Exception):
            raise reply
        return Reply(0, (reply if isinstance(reply, str) else json.dumps(reply, indent=1)).encode())

    return HTCondorAdapter(run, Installation())


def submission(text, **fields):
    text = f"executable = /a\n{text}\n"
    return Submission(name="a", directory="/j", script="a.sub", script_text=text, **fields)


@pytest.mark.parametrize(
    ("code", "subcode", "reason", "expected"),
    [
        (21, 104, "Error from slot1@a: disk usage exceeded allocated disk", "held_for_disk"),
        (21, 103, "runtime exceeded maximum (60 seconds)", "held_for_time"),
        (21, 0, "Error from slot1@bigmemory-1: the machine is going down", "held_for_fault"),
        (34, 0, "Job has gone over cgroup memory limit of 64 megabytes", "held_for_memory"),
        (26, 102, "Job in status 2 put on hold due to disk usage 900", "held_for_disk"),
        (26, 0, "Exceeded the wall time of 72 hours", "held_for_time"),
        (3, 0, "expression 'MemoryUsage > 9 || DiskUsage > 9' was TRUE", "held_for_fault"),
        (12, 28, "Transfer output files failure: memory.dat: disk full", "held_for_file"),
        (47, 0, "", "held_for_time"),
        (1, 0, "wrong memory (by user ada@example.org)", "held_by_user"),
        (16, 0, "Spooling input data files", "unknown"),
        (None, 0, "", "unknown"),
    ],
)
def test_holds(code, subcode, reason, expected):
    hold = {"HoldReasonCode": code, "HoldReasonSubCode": subcode, "HoldReason": reason}
    job = jobs.read_job(Ad(JOB | hold | {"JobStatus": 5}))
    assert HTCondorAdapter.obstacle(job) is Obstacle(expected)


@pytest.mark.parametrize(("matched", "expected"), [(4, Obstacle.PRIORITY), (6, Obstacle.UNKNOWN)])
def test_refusal_counts_until_the_next_match(matched, expected):
    refusal = {"LastRejMatchReason": "insufficient priority ", "LastRejMatchTime": 5}
    job = jobs.read_job(Ad(JOB | refusal | {"LastMatchTime": matched}))
    assert HTCondorAdapter.obstacle(job) is expected


def test_analysis_that_hangs_loses_nothing_else():
    adapter = answering(condor_q=[JOB], better_analyze=TimedOut("No answer."))
    details = adapter.require(JobDetails).details(jobs.read_job(Ad(JOB)))
    assert (dict(details.attributes)["Owner"], details.place) == ("ada", 1)
    assert "No answer." in details.explanation


def test_job_that_is_passed_over_in_silence_is_refused():
    adapter = answering(condor_hold="ActionResult = 0\n", condor_q=[JOB], id="ben\n")
    (refusal,) = adapter.control(Order(Control.HOLD), ["12.0"]).values()
    assert (refusal.lacks_rights, "belongs to ada" in refusal.words) == (True, True)
    with pytest.raises(Unreachable):
        answering(condor_hold="Welcome\n").control(Order(Control.HOLD), ["12.0"])


def test_share_is_the_users_own_in_each_group():
    names = ("chem", "chem.ada@a", "first.ada@a", "ada@a")
    text = "NumSubmittors = 4\nIsAccountingGroup1 = true\n" + "".join(
        f'Name{number} = "{name}"\nWeightedResourcesUsed{number} = {number}.0\n'
        for number, name in enumerate(names, start=1)
    )
    facts = answering(condor_userprio=text).require(FairShare).own_share("ada")
    assert dict(facts) == {"Cores in use in chem": "2", "Cores in use": "4"}


def test_rest_of_a_batch_under_way_is_no_past_job():
    batch = {"TotalSubmitProcs": 9, "JobMaterializeNextProcId": 1}
    used = {"CompletionDate": 5000, "RemoteUserCpu": 7.0, "RemoteSysCpu": 2.0}
    ended = TASKS[0] | batch | used | {"ResidentSetSize_RAW": 3}
    adapter = answering(factory=[{"ClusterId": 12} | batch], condor_history=[ended])
    (job,) = adapter.require(History).past_jobs("ada", datetime.fromtimestamp(5000, UTC)).jobs
    assert (job.id, job.cpu_seconds, job.peak_memory_bytes) == ("12.0", 9, 3072)


@pytest.mark.parametrize(
    ("queue", "variables", "row"),
    [
        ("queue 3", "", "2,2,0"),
        ("queue in (a, b c)", ",item", "2,0,2,c"),
        ("queue x in a b $(c)", ",x", "2,0,2,$(c)"),
        ("queue x,y from (\n a 1\n # none\n b 2\n c 3\n)", ",x,y", "2,0,2,c 3"),
    ],
)
def test_rerun_has_the_tasks_row(queue, variables, row):
    again = submission(f"step = 7\narguments = $(step) $(Process)\n{queue}", only_tasks=chosen(2))
    argv = answering().submit_command(again).argv
    start = argv.index(f"queue rerun_process,rerun_step,rerun_row{variables} from (")
    assert argv[start + 1 : start + 3] == (row, ")")
    assert "arguments = $(step) $(rerun_process)" in argv


@pytest.mark.parametrize(
    ("text", "task", "words"),
    [
        ("queue 2\nqueue", 0, "just one queue"),
        ("queue matching *.in", 0, "not a number"),
        ("queue x from ls |", 0, "command"),
        ("queue x in [:3] (a b c d)", 0, "slice"),
        ("include : more.sub\nqueue 3", 0, "includes"),
        ("arguments = $$([ProcId + 1])\nqueue 3", 0, "ProcId"),
        ("queue 4", 0, "another number"),
        ("queue 3", 7, "another number"),
    ],
)
def test_rerun_that_would_not_be_the_same_is_refused(text, task, words):
    with pytest.raises(Refused, match=f"{words}.*Copy the job"):
        answering().submit_command(submission(text, only_tasks=chosen(task, earlier_count=3)))


def test_dependencies_and_a_dry_run_with_effects_are_refused():
    plain = submission("queue")
    with pytest.raises(Refused, match="DAGMan"):
        answering().submit_command(replace(plain, dependencies=(Dependency(After.END, "3"),)))
    with pytest.raises(Refused, match="line 2"):
        answering().require(DryRun).dry_run(submission("include command : ./make-list\nqueue"))


def test_interactive_command_is_quoted():
    assert interactive_line(HTCondorAdapter, JobOptions(cores=2, account="Lab")) == (
        "condor_submit -interactive -append request_cpus=2 -append '+ProjectName=\"Lab\"'"
    )


def test_suspended_job_is_vacated_though_the_schedd_learns_late_that_it_goes_on():
    done, nothing = "ActionResult = 1\njob_7_0 = 1\n", "ActionResult = 0\n"
    transcript = Transcript()
    transcript.expect("condor_continue", done)
    transcript.expect("condor_vacate_job", nothing)
    transcript.expect("condor_vacate_job", done)
    adapter = HTCondorAdapter(transcript.run, Installation())

    assert adapter.control(Order(Control.REQUEUE), ["7.0"]) == {}
    transcript.assert_finished()
