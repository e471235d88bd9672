"""Questions about a job. Replies are recordings, or else written after the schedulers' source."""

import subprocess
from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase

import pytest

from scheduler.adapters.capabilities import (
    ClusterOutlook,
    History,
    Inventory,
    JobDetails,
    JobOrigin,
    Processes,
    Shells,
)
from scheduler.adapters.pbspro import PbsProAdapter as Pro
from scheduler.adapters.torque import TorqueAdapter as Torque
from scheduler.model.commands import Reply
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import NotFound, Refused, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.reports import NodeClaim
from scheduler.model.requests import JobOptions
from tests.scheduler.adapters.pbs.stand_ins import (
    GIB,
    answering,
    both,
    exchanges,
    listed,
    nodes_in,
    only_job,
    recorded,
    sample,
    written,
)
from tests.support.adapters.capabilities import interactive_line, over_ssh, shell_line

RESERVATIONS = b"""\
Resv ID: M12.head
Reserve_Name = NULL
reserve_state = RESV_CONFIRMED
reserve_start = Tue Jan 01 08:00:00 2030
reserve_end = Tue Jan 01 18:00:00 2030
Resource_List.ncpus = 16
resv_nodes = (n1:ncpus=8)+(n2[0]:ncpus=4+n2[1]:ncpus=4)

Resv ID: R13.head
reserve_state = RESV_UNCONFIRMED

"""


def only(pbs, stem):
    (job,) = listed(pbs, sample(pbs, stem)).values()
    return job


@both
@pytest.mark.parametrize(
    ("stem", "obstacle"),
    [
        ("queued", Obstacle.RESOURCES),
        ("held", Obstacle.HELD_BY_USER),
        ("waiting", Obstacle.START_TIME),
        ("dependency", Obstacle.DEPENDENCY),
        ("done_dependency_failed", Obstacle.DEPENDENCY_NEVER),
        ("done_exit3", Obstacle.UNKNOWN),
    ],
)
def test_recorded_obstacles(pbs, stem, obstacle):
    assert pbs.obstacle(only(pbs, stem)) is obstacle


@both
def test_recorded_array_waits_for_its_own_limit(pbs):
    rest = listed(pbs, sample(pbs, "array_tasks"))["9[].head[5-6]"]
    assert pbs.obstacle(rest) is Obstacle.ARRAY_LIMIT


@pytest.mark.parametrize(
    ("comment", "obstacle"),
    [
        ("", "not_yet_considered"),
        ("Can Never Run: Not enough total nodes available", "no_node_fits"),
        ("Can Never Run: Insufficient amount of queue resource: ncpus", "over_limit"),
        ("Not Running: Queue not started.", "queue_closed"),
        ("Not Running: User has reached queue workq running job limit.", "user_limit"),
        ("Not Running: would exceed user ada's limit on resource ncpus in complex", "user_limit"),
        ("Not Running: Server job limit reached for project x", "group_limit"),
        ("Not Running: Node has reached user run limit", "resources"),
        ("Not Running: Job would cross dedicated time boundary", "reservation"),
        ("Not Running: Job would conflict with reservation or top job", "priority"),
        ("Not Running: Node is in an ineligible state: offline", "nodes_unavailable"),
        ("Not Running: Node has no PBS license", "licenses"),
        ("Not Running: Job has zero shares for fairshare", "not_allowed"),
        ("Not Running: Something new", "unknown"),
    ],
)
def test_schedulers_comments(comment, obstacle):
    assert Pro.obstacle(only_job(Pro, job_state="Q", comment=comment)) == obstacle


@pytest.mark.parametrize(
    ("holds", "comment", "obstacle"),
    [
        ("u", "Job held by ada on Fri Dec 25 17:13:39 2026", Obstacle.HELD_BY_USER),
        ("uo", "Job held by root on Fri Dec 25 17:13:39 2026", Obstacle.HELD_BY_OPERATOR),
        ("s", "job held, too many failed attempts to run", Obstacle.HELD_FOR_FAULT),
    ],
)
def test_who_holds_it(holds, comment, obstacle):
    job = only_job(Pro, job_state="H", Hold_Types=holds, comment=comment)
    assert Pro.obstacle(job) is obstacle


@both
def test_dependencies_are_listed(pbs):
    assert only(pbs, "dependency").dependencies == (Dependency(After.SUCCESS, "4.head"),)
    depend = (
        r"afterany:2.head.example.org@head\:15001:3[4].head,beforeok:5.head,after:6.other,"
        "afterokarray:7[].head,afternotokarray:8[][1].head,afterokarray:9[][2].head"
    )
    assert [(e.after, e.id) for e in only_job(pbs, job_state="H", depend=depend).dependencies] == [
        ("end", "2.head"),
        ("end", "3[4].head"),
        ("start", "6.other"),
        ("success", "7[].head"),
        ("failure", "8[].head"),
        ("other", "9[].head"),
    ]


@pytest.mark.parametrize(("status", "obstacle"), [(3, Obstacle.DEPENDENCY_NEVER), (0, None)])
def test_torque_job_that_waits_for_what_has_failed(status, obstacle):
    other = written(Torque, {"4.head": {"job_state": "C", "exit_status": status}})
    job, reply = only(Torque, "dependency"), sample(Torque, "dependency")
    assert answering(Torque, reply, other).require(JobDetails).details(job).obstacle is obstacle
    assert answering(Torque, reply, Reply(111)).require(JobDetails).details(job).attributes


@both
def test_use_is_given_only_at_the_end(pbs):
    done, running = only(pbs, "done_walltime"), only(pbs, "running_2nodes")
    assert (done.cpu_seconds, done.peak_memory_bytes > 1024**2) == (0, True)
    assert (running.cpu_seconds, running.peak_memory_bytes) == (None, None)


@both
def test_origin_of_a_job_from_a_shell(pbs):
    origin = (
        answering(pbs, sample(pbs, "running_2nodes"))
        .require(JobOrigin)
        .origin(only(pbs, "running_2nodes"))
    )
    assert (origin.directory, origin.script) == ("/home/ada", "/home/ada/long.sh")
    assert [each.pattern[-10:] for each in origin.logs] == ["mpi_run.o4", "mpi_run.e4"]
    mail = ("-m", "abe", "-M", "ada@example.org")
    expected = JobOptions(account="chem-2026", time_limit_seconds=3600)
    if pbs is Torque:
        expected = replace(expected, nodes=2, cores=3, memory_bytes=GIB // 2, arguments=mail)
    else:
        chunks = ("-l", "select=2:ncpus=3:mpiprocs=3", "-l", "place=scatter")
        expected = replace(expected, arguments=(*chunks, *mail))
    assert origin.options == expected


@both
def test_origin_of_tasks(pbs):
    reply = sample(pbs, "array_tasks")
    jobs = listed(pbs, reply)
    origin = answering(pbs, reply, reply).require(JobOrigin).origin(jobs["9[2].head"])
    assert (origin.script, origin.options.array) == ("/home/ben/array.sh", "1-6%2")
    assert origin.logs[0].pattern == f"/home/ben/sweep.o9{'-' if pbs is Torque else '.'}2"
    waiting = answering(pbs, reply).require(JobOrigin).origin(jobs["9[].head[5-6]"])
    assert (waiting.script, waiting.logs) == (origin.script, ())


@pytest.mark.parametrize(
    ("attributes", "log"),
    [
        ({"Output_Path": "head:/r[1]/$PBS_JOBID.out"}, "/r[1]/1.head.out"),
        ({"Output_Path": "head:/logs/"}, "/logs/a.o1"),
        ({"Output_Path": "head:/r/a.o1", "Keep_Files": "oe"}, "/home/ada/a.o1"),
    ],
)
def test_origin_has_the_logs_and_nothing_of_that_one_submission(attributes, log):
    typed = "-h -W depend=afterok:0,afterany:2,umask=022 -v A=1,JOBDECK_TASKS=1+5"
    job = {"Job_Name": "a", "Join_Path": "oe", "submit_args": typed} | attributes
    adapter = answering(Torque, written(Torque, {"1.head": job}), b"ada:x:1:1::/home/ada:/bin/sh\n")
    origin = adapter.require(JobOrigin).origin(only_job(Torque))
    assert fnmatchcase(log, origin.logs[0].pattern)
    assert (origin.script, origin.options.arguments) == ("", ("-W", "umask=022", "-v", "A=1"))


@both
def test_processes_and_shell_are_on_the_first_node(pbs):
    job = only(pbs, "running_2nodes")
    node = "node02" if pbs is Torque else "node01"
    rows = b"jobdeck-processes\n7 1 R 60 59 2048 g16 water.com\njobdeck-processes\n"
    adapter = answering(pbs, sample(pbs, "running_2nodes"), rows)
    assert [each.command for each in adapter.require(Processes).processes(job)] == ["g16 water.com"]
    *_, asked, remote = adapter.commands[-1].argv
    assert (asked, remote.endswith("PBS_JOBID=4.head")) == (node, True)
    assert shell_line(pbs, job) == f"ssh {node}"
    assert (
        answering(pbs, sample(pbs, "done_exit0"))
        .require(Processes)
        .processes(only(pbs, "done_exit0"))
        == ()
    )


@pytest.mark.parametrize(("pbs", "shape"), [(Torque, "nodes=1:ppn=4"), (Pro, "select=1:ncpus=4")])
def test_interactive_command(pbs, shape):
    options = JobOptions(cores=4, queue="debug", array="1-3", arguments=("-v", "A=b c"))
    assert interactive_line(pbs, options) == f"qsub -I -v 'A=b c' -l {shape} -q debug"


@pytest.mark.parametrize(
    ("pbs", "node", "program", "option"),
    [(Torque, "node02", "pbs_track", "-a"), (Pro, "node01", "pbs_attach", "-p")],
)
def test_shell_joins_the_job_on_its_first_node_or_says_that_it_could_not(
    pbs, node, program, option, tmp_path
):
    job = replace(only(pbs, "running_2nodes"), directory=str(tmp_path))
    replies = [sample(pbs, "running_2nodes")] * 2
    shells = answering(pbs, *replies, bin=str(tmp_path)).require(Shells)
    asked, script = over_ssh(shells.shell_in_job(job))
    assert asked == node

    def on_node():
        variables = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "SHELL": "/bin/sh"}
        argv = ["bash", "-c", script]
        return subprocess.check_output(argv, input="echo $$; pwd", env=variables, text=True)

    assert "could not be made part of the job" in on_node()
    (tmp_path / program).write_text('#!/bin/sh\necho "$@" >~/asked\n')
    (tmp_path / program).chmod(0o755)
    pid, directory = on_node().splitlines()
    assert directory == str(tmp_path)
    assert (tmp_path / "asked").read_text() == f"-j 4.head {option} {pid}\n"
    assert over_ssh(shells.top_of_job(job))[1].endswith("PBS_JOBID=4.head")
    with pytest.raises(NotFound):
        shells.shell_in_job(only(pbs, "done_exit0"))


@pytest.mark.parametrize(("pbs", "last"), [(Torque, ("-d", ".")), (Pro, ("--", "/bin/bash"))])
def test_interactive_job_has_its_name_whatever_was_typed(pbs, last):
    shells = answering(pbs, bin="/opt/pbs/bin").require(Shells)
    options = JobOptions(array="1-3", arguments=("-N", "mine"))
    command = shells.interactive_job(options, "shell-1", "/w")
    assert command.directory == "/w"
    assert command.argv[:10] == (
        *("/opt/pbs/bin/qsub", "-I", "-N", "mine", "-v", "COLORTERM=truecolor"),
        *("-N", "shell-1", *last),
    )
    for arguments in (("job.sh",), (pbs.qsub.array_flag, "1-3")):
        with pytest.raises(Refused):
            shells.interactive_job(JobOptions(arguments=arguments), "shell-1", None)


def test_least_limits_of_a_queue():
    queue = b"Queue: wide\n    resources_min.nodect = 4\n    resources_min.procct = 64\n"
    (found,) = (
        answering(Torque, recorded(Torque, "qstat_Bf.txt"), queue).require(Inventory).list_queues()
    )
    assert (found.least_nodes, found.least_cpus) == (4, 64)


def test_past_jobs_on_pbs_pro():
    since = datetime(2026, 12, 25, 17, tzinfo=UTC)
    replies = b"Welcome\n1.head\n", sample(Pro, "done_exit3")
    adapter = answering(Pro, *replies)
    assert adapter.require(History).past_jobs("ben", since).jobs == (only(Pro, "done_exit3"),)
    assert adapter.commands[0].argv == ("qselect", "-x", "-u", "ben", "-tm.ge.202612251700.00")
    assert (
        answering(Pro, *replies).require(History).past_jobs("ben", since.replace(hour=18)).jobs
        == ()
    )

    off = Reply(0, b"", b"qselect: PBS is not configured to maintain job history\n")
    assert answering(Pro, off).require(History).past_jobs("ben", since).jobs == ()
    with pytest.raises(Unreachable):
        answering(Pro, exchanges(Pro)["server down: status"][1]).require(History).past_jobs(
            "ben", since
        )


def test_outlook_on_pbs_pro():
    estimated = {"exec_vnode": "(n3:ncpus=8)", "start_time": "Tue Jan  1 08:00:00 2030"}
    top = {"job_state": "Q", "estimated": estimated, "Resource_List": {"walltime": "10:00:00"}}
    outlook = (
        answering(Pro, RESERVATIONS, written(Pro, {"1.head": top}))
        .require(ClusterOutlook)
        .outlook()
    )
    (reservation,) = outlook.reservations
    assert (reservation.name, reservation.cpus, reservation.is_maintenance) == (
        "M12.head",
        16,
        True,
    )
    start, end = (datetime(2030, 1, 1, hour, tzinfo=UTC) for hour in (8, 18))
    assert outlook.claims == tuple(
        NodeClaim(nodes=nodes, starts_at=start, ends_at=end) for nodes in ("n[1-2]", "n3")
    )


@pytest.mark.parametrize(
    ("pbs", "name", "default"), [(Torque, "pbsnodes.xml", "batch"), (Pro, "pbsnodes.json", "workq")]
)
def test_nodes_that_name_no_queue_serve_the_default_one(pbs, name, default):
    assert {default in node.queues for node in nodes_in(pbs, recorded(pbs, name))} == {True}
