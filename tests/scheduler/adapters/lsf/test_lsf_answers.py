"""Why a job waits, and what else LSF tells. Replies are written, and not recorded."""

import json
import subprocess
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import (
    ClusterOutlook,
    FairShare,
    History,
    JobDetails,
    JobOrigin,
    Processes,
    Shells,
)
from scheduler.adapters.lsf import LsfAdapter
from scheduler.adapters.lsf.capabilities.outlook import read_reservations
from scheduler.adapters.lsf.expressions import dependencies
from scheduler.model.commands import Reply
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import NotFound, Refused, TimedOut, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.reports import NodeClaim, Outlook
from scheduler.model.requests import JobOptions, LogPattern, Stream, Submission
from scheduler.model.states import State
from tests.support.adapters.capabilities import interactive_line, over_ssh, shell_line
from tests.support.adapters.chosen_tasks import chosen
from tests.support.adapters.transcript import Transcript

DOWN = "Failed in an LSF library call: LIM is down; try later\n"
WAITING = {"JOBID": "7", "STAT": "PEND", "QUEUE": "normal", "USER": "ada"}
TASK = JobRecord(id="7[3]", submission_id="7", user="ada", state=State.RUNNING)
HISTORY = """
Job <7[3]>, Job Name <run[3]>, User <ada>, Project <chem>, Command <./run.sh>
Tue Mar  3 09:15:20 2026: Submitted from host <login1>, to Queue <normal>, CWD </w>, Ou
                     tput File (overwrite) <o.%J.%I>, Dependency Condition <done(5)>;
Tue Mar  3 09:16:00 2026: [3] dispatched to <node09>;
Tue Mar  3 09:17:30 2026: Exited with exit code 3. The CPU time used is 88.6 seconds;

MEMORY USAGE:
MAX MEM: 220 Mbytes;  AVG MEM: 100 Mbytes
"""


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def document(*records):
    return json.dumps({"COMMAND": "bjobs", "RECORDS": records})


def listed(record):
    reply = Reply(0, document(record).encode())
    return LsfAdapter(lambda command: reply, Installation()).list_jobs().jobs[0]


def submitted(text="true\n", options=None, **more):
    submission = Submission(name="run", directory="/w", script="a.sh", script_text=text, **more)
    submission = replace(submission, options=options or JobOptions())
    words = LsfAdapter(None, Installation()).submit_command(submission).argv[5:]
    assert len(set(words[::2])) == len(words) / 2
    return dict(zip(words[::2], words[1::2], strict=True))


@pytest.fixture
def transcript():
    made = Transcript()
    yield made
    made.assert_finished()


@pytest.fixture
def adapter(transcript):
    return LsfAdapter(transcript.run, Installation())


@pytest.mark.parametrize(
    ("native", "reason", "obstacle"),
    [
        ("PEND", "New job is waiting for scheduling;", "not_yet_considered"),
        ("PEND", "Job dependency condition not satisfied;", "dependency"),
        ("PEND", "Dependency condition invalid or never satisfied;", "dependency_never"),
        ("PEND", "The job has a specified start time;", "start_time"),
        ("PEND", "The job array has reached its job slot limit;", "array_limit"),
        ("PEND", "The queue is inactivated by the administrator;", "queue_closed"),
        ("PEND", "User has reached the per-user job slot limit of the queue;", "user_limit"),
        ("PEND", "One of the user's groups has reached its job slot limit;", "group_limit"),
        ("PEND", "Resource (slot) limit defined on queue has been reached;", "group_limit"),
        ("PEND", "Job requirements for reserving resource (g_license) not satisfied", "licenses"),
        ("PEND", "Host is locked: 1 host; Not enough job slot(s): 9 hosts;", "resources"),
        ("PEND", "Closed by LSF administrator: 2 hosts;", "nodes_unavailable"),
        ("PEND", "The advance reservation is not active;", "reservation"),
        ("PEND", "User has no access to the host partition: 2 hosts;", "not_allowed"),
        ("PEND", "Job's resource requirements not satisfied: 2 hosts;", "unknown"),
        ("PSUSP", "The job was suspended by the user while pending;", "held_by_user"),
        ("PSUSP", "The job was suspended by LSF admin or root while pending;", "held_by_operator"),
        ("PSUSP", "The job's pre-exec command exited with non-zero status;", "held_for_fault"),
        ("EXIT", "TERM_ORPHAN_SYSTEM: terminated automatically by LSF", "dependency_never"),
        ("EXIT", "TERM_OWNER: job killed by owner", "unknown"),
    ],
)
def test_obstacles(native, reason, obstacle):
    job = listed(WAITING | {"STAT": native, "PEND_REASON": reason, "EXIT_REASON": reason})
    assert LsfAdapter.obstacle(job) is Obstacle(obstacle)


def test_place_counts_only_jobs_that_could_start(adapter, transcript):
    blocked = WAITING | {"JOBID": "4", "PEND_REASON": "The job has a specified start time;"}
    others = [WAITING | {"JOBID": "2", "STAT": state} for state in ("RUN", "PSUSP", "PEND")]
    transcript.expect("bjobs", document(WAITING))
    transcript.expect("bjobs", "Job <7>\n PENDING REASONS:\n Not enough job slot(s): n1;\n")
    transcript.expect("bjobs", document(*others, blocked, WAITING, WAITING | {"JOBID": "6"}))
    details = adapter.require(JobDetails).details(listed(WAITING))
    assert (details.place, details.obstacle) == (2, Obstacle.RESOURCES)
    assert details.place_among.startswith("the 3 jobs that wait in normal")
    assert transcript.commands[-1].argv[-2:] == ("-q", "normal")


def test_failure_of_the_extras_keeps_the_attributes(adapter, transcript):
    transcript.expect("bjobs", document(WAITING))
    transcript.expect("bjobs", raises=TimedOut("slow"))
    transcript.expect("bjobs", stderr=DOWN, exit_code=255)
    details = adapter.require(JobDetails).details(listed(WAITING))
    assert (dict(details.attributes), details.place) == (WAITING, None)


@pytest.mark.parametrize(("other", "found"), [("DONE", Obstacle.DEPENDENCY_NEVER), ("RUN", None)])
def test_waiting_for_a_job_to_fail(adapter, transcript, other, found):
    condition = submitted(dependencies=(Dependency(After.FAILURE, "5"),))["-w"]
    record = WAITING | {"PEND_REASON": "Job dependency condition not satisfied;"}
    record["DEPENDENCY"] = condition
    transcript.expect("bjobs", document(record))
    transcript.expect("bjobs")
    transcript.expect("bjobs", document({"JOBID": "5", "STAT": other}))
    assert adapter.require(JobDetails).details(listed(record)).obstacle is found


def test_dependencies_are_added_to_the_scripts_and_read_back():
    asked = tuple(map(Dependency, (After.SUCCESS, After.END, After.FAILURE), "345"))
    options = JobOptions(arguments=("-w", "started(2)"))
    sent = submitted("#BSUB -w 'done(1)'\n", options, dependencies=asked)["-w"]
    assert sent == (
        "(done(1)) && (started(2)) && done(3) && ended(4) && (exit(5) || (ended(5) && !done(5)))"
    )
    written = (Dependency(After.SUCCESS, "1"), Dependency(After.START, "2"))
    assert listed(WAITING | {"DEPENDENCY": sent}).dependencies == (*written, *asked)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("12 && done(13[2])", [("success", "12"), ("success", "13[2]")]),
        ('done("14") && ended(prep)', []),
        ("done(1) || done(2)", [("other", "1"), ("other", "2")]),
        ("exit(1, != 3) && numexit(2, > 0)", [("other", "1"), ("failure", "2")]),
        ("done(1[*]) && done(2[1,3])", [("other", "1"), ("other", "2")]),
    ],
)
def test_dependencies_from_a_shell(text, meant):
    assert [(each.after, each.id) for each in dependencies.read(text)] == meant


@pytest.mark.parametrize("each", [Dependency(After.END, "1) || (2"), Dependency(After.START, "1")])
def test_dependency_that_cannot_be_sent(each):
    with pytest.raises(Refused):
        submitted(dependencies=(each,))


def test_chosen_tasks_keep_their_indices_and_the_limit():
    sent = submitted("#BSUB -J a[1-99]%4\n", only_tasks=chosen(40, 3, 8, 9, 10))
    assert (sent["-J"], sent["-o"]) == ("run[3,8-10,40]%4", "output-%J_%I.log")


def test_tasks_that_cannot_be_run_again():
    with pytest.raises(Refused, match="whole job"):
        submitted(only_tasks=chosen(3))


def test_origin_of_a_waiting_range(adapter, transcript):
    text = "#!/bin/bash\n#BSUB -J a[1-9] -q normal -n 4\nfor a in b; do :\ndone\n"
    files = {"SUB_CWD": "$HOME/a[1]", "OUTPUT_FILE": "o.%J.%I", "ERROR_FILE": "/e/"}
    transcript.expect("bjobs", document(WAITING | files | {"COMMAND": text.replace("\n", ";")}))
    transcript.expect("printenv", "/home/ada\n")
    transcript.expect("bjobs", f"#!/bin/sh\nA=secret\n# LSBATCH: User input\n{text}ExitStat=$?\n")
    job = replace(TASK, id="7[3-9]", is_range=True, queue="normal", cpus=4, account="chem")
    origin = adapter.require(JobOrigin).origin(job)
    assert (origin.directory, origin.script, origin.script_text) == ("/home/ada/a[1]", "", text)
    assert [each.pattern for each in origin.logs] == [
        "/home/ada/a[[]1]/o.7.[0-9]*",
        "/e/7.[0-9]*.err",
    ]
    assert origin.options == JobOptions(account="chem")


def test_origin_after_the_end(adapter, transcript):
    for reply in ({"stdout": HISTORY}, {"stderr": "No matching job found\n", "exit_code": 255}):
        transcript.expect("bjobs", stderr="Job <7[3]> is not found\n", exit_code=255)
        transcript.expect("bhist", **reply)
    origin = adapter.require(JobOrigin).origin(replace(TASK, node_count=2, cpus=8))
    assert (origin.script, origin.logs) == ("/w/run.sh", (LogPattern(Stream.OUTPUT, "/w/o.7.3"),))
    assert origin.options == JobOptions(nodes=2, cores=4, array="3")
    with pytest.raises(NotFound):
        adapter.require(JobOrigin).origin(TASK)


def test_processes_are_those_of_the_task_on_its_first_host(adapter, transcript):
    transcript.expect("bjobs", document({"JOBID": "7", "EXEC_HOST": "2*n9:2*n1"}))
    transcript.expect("ssh", "jobdeck-processes\n41 1 R 60 55 1024 g16 a\njobdeck-processes\n")
    assert [each.command for each in adapter.require(Processes).processes(TASK)] == ["g16 a"]
    *_, node, line = transcript.commands[-1].argv
    assert (node, line.split()[-2:]) == ("n9", ["LSB_JOBID=7", "LSB_JOBINDEX=3"])


def arguments_given(command, program, tmp_path):
    """Run the command for a user of zsh, with a stand-in that prints its arguments."""
    (tmp_path / program).write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / program).chmod(0o755)
    variables = {"PATH": f"{tmp_path}:/usr/bin:/bin", "SHELL": "/bin/zsh"}
    return subprocess.check_output(command.argv, env=variables, text=True).splitlines()


def test_shell_and_top_of_a_task(adapter, transcript, tmp_path):
    shell = adapter.require(Shells).shell_in_job(TASK)
    assert arguments_given(shell, "battach", tmp_path) == ["-L", "/bin/zsh", "7[3]"]
    transcript.expect("bjobs", document({"JOBID": "7", "EXEC_HOST": "2*n9:2*n1"}))
    node, script = over_ssh(adapter.require(Shells).top_of_job(TASK))
    assert (node, script.split()[-2:]) == ("n9", ["LSB_JOBID=7", "LSB_JOBINDEX=3"])


def test_interactive_job_has_its_name_whatever_was_typed(adapter, tmp_path):
    shells = adapter.require(Shells)
    options = JobOptions(queue="short", array="1-3", arguments=("-J", "a[1-2]", "-K", "-x"))
    command = shells.interactive_job(options, "shell-1", "/w")
    assert command.directory == "/w"
    given = arguments_given(command, "bsub", tmp_path)
    assert given == ["-Is", "-J", "shell-1", "-q", "short", "-x", "/bin/zsh", "-l"]
    with pytest.raises(Refused, match="in place of the shell"):
        shells.interactive_job(JobOptions(arguments=("-x", "vim")), "shell-1", None)


def test_commands_to_paste():
    assert shell_line(LsfAdapter, TASK) == "battach -L /bin/bash '7[3]'"
    assert (
        interactive_line(LsfAdapter, JobOptions(queue="short", cores=4))
        == "bsub -Is -q short -n 4 -R 'span[hosts=1]' bash"
    )


def test_past_jobs(adapter, transcript):
    for _ in range(2):
        transcript.expect("bhist", HISTORY)
    (job,) = adapter.require(History).past_jobs("ada", utc(2026, 3, 3, 9, 17)).jobs
    assert transcript.commands[0].argv[-2:] == ("-C", "2026/03/03/09:17,")
    assert (job.id, job.exit_code, job.submitted_at) == ("7[3]", 3, utc(2026, 3, 3, 9, 15))
    assert (job.cpu_seconds, job.peak_memory_bytes) == (89, 220 << 20)
    assert job.dependencies == (Dependency(After.SUCCESS, "5"),)
    assert adapter.require(History).past_jobs("ada", utc(2026, 3, 3, 9, 17, 31)).jobs == ()


def test_closed_history_is_empty_but_a_failure_is_not(adapter, transcript):
    transcript.expect("bhist", stderr="lsb.events: Permission denied\n", exit_code=255)
    assert adapter.require(History).past_jobs("ada", utc(2026, 1, 1)).jobs == ()
    for reply in ((HISTORY, "", 137), ("", DOWN, 255)):
        transcript.expect("bhist", *reply)
        with pytest.raises(Unreachable):
            adapter.require(History).past_jobs("ada", utc(2026, 1, 1))


def test_use_is_recorded_only_once_a_job_has_ended():
    used = WAITING | {"CPU_USED": "12.0 second(s)", "MAX_MEM": "1 Gbytes"}
    done, running = (listed(used | {"STAT": each}) for each in ("DONE", "RUN"))
    assert (done.cpu_seconds, done.peak_memory_bytes) == (12, 1 << 30)
    assert (running.cpu_seconds, running.peak_memory_bytes) == (None, None)


def test_own_share(adapter, transcript):
    transcript.expect("busers", "USER/GROUP JL/P MAX NJOBS PEND RUN\nada - - 12 4 8\n")
    transcript.expect(
        "bqueues",
        "SHARE_INFO_FOR: normal/\n USER/GROUP SHARES PRIORITY STARTED RESERVED CPU_TIME\n"
        "ben 1 0.333 0 0 0.0\nada 1 0.020 8 0 9000.0\n\nUSERS: all\n",
    )
    transcript.expect("bhpart", stderr="No host partition in the system\n", exit_code=255)
    assert dict(adapter.require(FairShare).own_share("ada")) == {
        "Slots in use": "8",
        "Slots waited for": "4",
        "Fair share in normal": "priority 0.020, which is number 2 of 2, "
        "after 2.5 recent CPU hours",
    }


def test_reservations():
    text = b"""\
RSVID     TYPE  USER    NCPUS  RSV_HOSTS   TIME_WINDOW
system#0  sys   system  32     n1:0/16     12/31/22/0-1/2/6/30
                               n2:0/16
Reservation Status: Inactive

RSVID     TYPE  USER    NCPUS  RSV_HOSTS   TIME_WINDOW
course#1  group chem    4/8    n3:4/8      8:00-12:00 *
Next Active Period:
        Mon Dec 21 07:00:00 2026 - Mon Dec 21 11:00:00 2026
"""
    outlook = read_reservations(Reply(0, text), utc(2026, 12, 20))
    assert [
        (each.name, each.nodes, each.cpus, each.is_maintenance) for each in outlook.reservations
    ] == [
        ("system#0", 2, 32, True),
        ("course#1", 1, 8, False),
    ]
    assert outlook.claims == (
        NodeClaim(nodes="n[1-2]", starts_at=utc(2026, 12, 31, 22), ends_at=utc(2027, 1, 2, 6, 30)),
        NodeClaim(nodes="n3", starts_at=utc(2026, 12, 21, 7), ends_at=utc(2026, 12, 21, 11)),
    )


def test_no_reservations_is_not_a_failure(adapter, transcript):
    transcript.expect("brsvs", stderr="No reservation found\n", exit_code=255)
    assert adapter.require(ClusterOutlook).outlook() == Outlook()
    transcript.expect("brsvs", stderr=DOWN, exit_code=255)
    with pytest.raises(Unreachable):
        adapter.require(ClusterOutlook).outlook()


@pytest.mark.parametrize(
    ("line", "ending", "mended"),
    [
        ("#BSUB -n 2 --cwd /w", "mean -cwd?", "#BSUB -n 2 -cwd /w"),
        ("#BSUB -j run", "mean -J?", "#BSUB -J run"),
        ("#BSUB -nodes 2", "mean -nnodes?", None),
        ("#BSUB --time=1:00", "mean -W?", None),
        ("#BSUB -zzz", "no option -zzz.", None),
    ],
)
def test_misspelt_option(line, ending, mended):
    (warning,) = LsfAdapter.read_script(f"#BSUB -qshort -w 1 -ti\n{line}\n").warnings
    assert (warning.line, warning.mended) == (2, mended)
    assert warning.message.endswith(ending)
