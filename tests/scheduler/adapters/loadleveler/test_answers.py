"""Why a step waits, and what else LoadLeveler tells. Replies are written, and not recorded."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from scheduler.adapters.capabilities import (
    ClusterOutlook,
    FairShare,
    History,
    JobDetails,
    JobOrigin,
    Processes,
    Shells,
)
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import NotFound, Refused, TimedOut, Unreachable, Unsupported
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.reports import NodeClaim, Outlook
from scheduler.model.requests import JobOptions, LogPattern, Stream, Submission
from scheduler.model.states import State
from tests.support.adapters.capabilities import over_ssh, shell_line
from tests.support.adapters.chosen_tasks import chosen

NOTHING = "llq: There is currently no job status to report.\n"
TOTALS = "\n1 job step(s) in queue, 1 waiting, 0 pending, 0 running, 0 held, 0 preempted\n"
STEP = JobRecord(id="head.7.0", submission_id="head.7", user="ada", queue="a", state=State.QUEUED)
HISTORY = """\
================== Job head.x 7 ==================
             Job Id: head.x.7
           Job Name: tides
              Owner: ada
------------------ Step head.x.7.0 ------------------
        Job Step Id: head.x.7.0
         Queue Date: Mon Mar  2 09:15:00 2026
             Status: Completed
      Dispatch Time: Mon Mar  2 09:16:00 2026
    Completion Date: Mon Mar  2 09:18:00 2026
    Completion Code: 768
                Cmd: /w[1]/.jobdeck/llsubmit-Ab12/job.cmd
                Out: out.7
                Err: out.7
Initial Working Dir: /w[1]
          Step Type: Serial
     Step User Time: 0+00:01:30.500000
   Step System Time: 0+00:00:10.000000
        Step maxrss: 2048
"""


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def section(number, status, **fields):
    fields |= {"Job Step Id": f"head.x.{number}", "Status": status}
    lines = (f"  {key.replace('__', ' ')}: {value}\n" for key, value in fields.items())
    return f"===== Job Step head.x.{number} =====\n{''.join(lines)}"


@pytest.fixture
def listed(transcript, adapter):
    def read(*sections):
        transcript.expect("llq", "".join(sections) + TOTALS)
        return adapter.list_jobs().jobs

    return read


@pytest.mark.parametrize(
    ("status", "fields", "obstacle"),
    [
        ("User Hold", {}, "held_by_user"),
        ("System Hold", {}, "held_by_operator"),
        ("User and System Hold", {}, "held_by_operator"),
        ("Not Run", {}, "dependency_never"),
        ("Deferred", {"Hold Job Until": "Mon Mar  2 09:15:00 2026"}, "start_time"),
        ("Idle", {"Reservation ID": "head.3.r"}, "reservation"),
        ("Deferred", {}, "unknown"),
        ("Not Queued", {}, "unknown"),
    ],
)
def test_obstacles(adapter, listed, status, fields, obstacle):
    (job,) = listed(section("7.0", status, **fields))
    assert adapter.obstacle(job) is Obstacle(obstacle)


@pytest.mark.parametrize(
    ("text", "after"),
    [
        ("(prep == 0)", After.SUCCESS),
        ("prep != 0", After.FAILURE),
        ("(prep >= 0)", After.END),
        ("(prep == CC_REMOVED)", After.OTHER),
        ("(prep == 0) || (prep == 2)", After.OTHER),
    ],
)
def test_step_waits_for_another_of_its_own_job(adapter, listed, text, after):
    firsts = (section(number, "Running", Step__Name="prep") for number in ("7.0", "8.0"))
    *_, job = listed(*firsts, section("7.1", "Not Queued", Dependency=text))
    assert (job.state, job.dependencies) == (State.BLOCKED, (Dependency(after, "head.7.0"),))
    assert adapter.obstacle(job) is Obstacle.DEPENDENCY


def test_dependency_that_is_met_is_no_obstacle(adapter, listed):
    first = section("7.0", "Completed", Step__Name="prep")
    _, job = listed(first, section("7.1", "Not Queued", Dependency="(prep == 0)"))
    assert adapter.obstacle(job) is Obstacle.UNKNOWN


def test_dependency_on_another_job_and_a_rerun_are_refused(adapter):
    submission = Submission(name="a", directory="/w", script="a.sh", script_text="true\n")
    with pytest.raises(Refused, match="only between the steps of one job"):
        adapter.submit_command(replace(submission, dependencies=(Dependency(After.END, "h.1"),)))
    with pytest.raises(Refused, match="whole job"):
        adapter.submit_command(replace(submission, only_tasks=chosen(0)))


def test_place_is_by_system_priority_and_then_age(transcript, adapter):
    def other(number, priority, minute, status="Idle"):
        date = f"Mon Mar  2 09:{minute}:00 2026"
        return section(number, status, q_sysprio=priority, Queue__Date=date)

    own = other("7.0", -5, 20)
    queue = [own, other("8.0", 0, 30), other("6.0", -5, 10), other("5.0", -9, 10)]
    transcript.expect("llq", "head.x.7.0!I!a\n")
    transcript.expect("llq", own + TOTALS)
    transcript.expect("llq", "=== EVALUATIONS FOR JOB STEP 7 ===\nNot enough resources to start.\n")
    transcript.expect("llq", "".join(queue) + other("4.0", 9, 10, "User Hold") + TOTALS)
    details = adapter.require(JobDetails).details(STEP)
    assert (details.place, details.place_among) == (3, "the 4 steps that wait in a")
    assert details.obstacle is Obstacle.RESOURCES


def test_failure_of_the_extras_keeps_the_attributes(transcript, adapter):
    transcript.expect("llq", "head.x.7.0!I!a\n")
    transcript.expect("llq", section("7.0", "Idle") + TOTALS)
    for _ in range(2):
        transcript.expect("llq", raises=TimedOut("slow"))
    assert ("Status", "Idle") in adapter.require(JobDetails).details(STEP).attributes


def test_origin_after_the_end(transcript, adapter):
    for _ in range(2):
        transcript.expect("llq", NOTHING)
        transcript.expect("llsummary", HISTORY)
    origin = adapter.require(JobOrigin).origin(STEP)
    assert (origin.directory, origin.script) == ("/w[1]", "/w[1]/.jobdeck/llsubmit-Ab12/script")
    assert origin.logs == (LogPattern(Stream.OUTPUT, "/w[[]1]/out.7"),)
    with pytest.raises(NotFound):
        adapter.require(JobOrigin).origin(replace(STEP, id="head.7.1"))


def test_processes_are_those_on_the_first_host(transcript, adapter):
    transcript.expect("llq", "head.x.7.0!R!a\n")
    hosts = "   Allocated Hosts : n9.x::\n      + n1.x::\n"
    transcript.expect("llq", section("7.0", "Running") + hosts + TOTALS)
    transcript.expect("ssh", "jobdeck-processes\n41 1 R 60 55 1024 wrf\njobdeck-processes\n")
    assert [each.command for each in adapter.require(Processes).processes(STEP)] == ["wrf"]
    *_, node, line = transcript.commands[-1].argv
    assert (node, line.split()[-1]) == ("n9", "LOADL_STEP_ID=head.x.7.0")
    assert shell_line(adapter, replace(STEP, nodes="n[1-2]")) == "ssh n1"


def test_shell_and_top_are_on_the_first_host(transcript, adapter):
    for _ in range(2):
        transcript.expect("llq", "head.x.7.0!R!a\n")
        hosts = "   Allocated Hosts : n9.x::\n      + n1.x::\n"
        transcript.expect("llq", section("7.0", "Running") + hosts + TOTALS)
    shells, step = adapter.require(Shells), replace(STEP, state=State.RUNNING, directory="/w")
    node, script = over_ssh(shells.shell_in_job(step))
    assert (node, script.split()[:3]) == ("n9", ["cd", "--", "/w"])
    node, script = over_ssh(shells.top_of_job(step))
    assert (node, script.split()[-1]) == ("n9", "LOADL_STEP_ID=head.x.7.0")
    with pytest.raises(Unsupported, match="LoadLeveler has no interactive jobs"):
        shells.interactive_job(JobOptions(), "shell-1", None)


def test_past_jobs(transcript, adapter):
    for _ in range(2):
        transcript.expect("llsummary", HISTORY)
    (job,) = adapter.require(History).past_jobs("ada", utc(2026, 3, 2)).jobs
    assert transcript.commands[0].argv[:6] == ("llsummary", "-l", "-u", "ada", "-e", "1772409600")
    assert (job.id, job.name, job.user, job.exit_code) == ("head.7.0", "tides", "ada", 3)
    assert (job.cpu_seconds, job.peak_memory_bytes) == (100, 2 << 20)
    assert adapter.require(History).past_jobs("ada", utc(2026, 3, 3)).jobs == ()


def test_closed_history_is_empty_but_a_failure_is_not(transcript, adapter):
    for _ in range(2):
        transcript.expect("llsummary", stderr="Cannot open the history file.\n", exit_code=1)
    assert (
        adapter.require(History).past_jobs("ada", utc(2026, 3, 2)).jobs
        == adapter.require(FairShare).own_share("ada")
        == ()
    )
    transcript.expect("llsummary", HISTORY, exit_code=137)
    with pytest.raises(Unreachable):
        adapter.require(History).past_jobs("ada", utc(2026, 3, 2))


def test_reservations(transcript, adapter):
    text = """\
=============== Reservation head.3.r ===============
         Start Time: Mon Mar  2 08:00:00 2026
  Expected End Time: Mon Mar  2 10:00:00 2026
             Status: WAITING
              Nodes: 2
                     n1.x
                     n2.x
          Job Steps: 0
"""
    transcript.expect("llqres", text + text.replace("WAITING", "CANCEL"))
    outlook = adapter.require(ClusterOutlook).outlook()
    assert [(each.name, each.nodes) for each in outlook.reservations] == [("head.3.r", 2)]
    assert outlook.claims == (
        NodeClaim(nodes="n[1-2]", starts_at=utc(2026, 3, 2, 8), ends_at=utc(2026, 3, 2, 10)),
    )
    transcript.expect("llqres", "llqres: There is currently no reservation to report.\n")
    assert adapter.require(ClusterOutlook).outlook() == Outlook()
    transcript.expect("llqres", stderr="llqres: 2539-463 Cannot connect to head.\n", exit_code=1)
    with pytest.raises(Unreachable):
        adapter.require(ClusterOutlook).outlook()


@pytest.mark.parametrize(
    ("line", "ending", "mended"),
    [
        ("#@ wall_clok_limit = 60", "mean wall_clock_limit?", "#@ wall_clock_limit = 60"),
        ("# @ nodes = 2", "mean node?", "# @ node = 2"),
        ("# @ account = chem", "mean account_no?", None),
        ("# @ queu", "mean queue?", "# @ queue"),
        ("# @ zzz = 1", "no keyword zzz.", None),
    ],
)
def test_misspelt_keyword(adapter, line, ending, mended):
    text = f"# @ network.MPI = sn_all\n# @ author\n{line}\n# @ queue\n"
    (warning,) = adapter.read_script(text).warnings
    assert (warning.line, warning.mended) == (3, mended)
    assert warning.message.endswith(ending)
