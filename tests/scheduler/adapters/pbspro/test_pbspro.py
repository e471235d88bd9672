"""What is particular to PBS Pro."""

from datetime import UTC, datetime
from fnmatch import fnmatchcase

import pytest

from scheduler.adapters.capabilities import Inventory, JobDetails
from scheduler.adapters.pbspro import PbsProAdapter as Pro
from scheduler.model.commands import Reply
from scheduler.model.errors import Refused
from scheduler.model.records import NodeState
from scheduler.model.requests import JobOptions
from scheduler.model.states import Cause, State
from tests.scheduler.adapters.pbs.stand_ins import (
    GIB,
    answering,
    exchanges,
    listed,
    nodes_in,
    only_job,
    reading,
    recorded,
    resources_sent,
    submission,
    written,
)
from tests.support.session.requirements import published


def test_published_finished_jobs():
    reply = published("schedulers/pbspro/published/site_finished.json").read_bytes()
    overrun, done = listed(Pro, reply).values()
    assert (overrun.cause, overrun.node_count, overrun.cpus) == (Cause.TIME_LIMIT, 40, 8320)
    assert (done.state, done.user, done.time_limit_seconds) == (State.COMPLETED, "user2", 21600)
    assert (done.ended_at - done.started_at).total_seconds() == 168
    assert dict(done.facts)["Project"] == done.account


def test_published_queues():
    reply = published("schedulers/pbspro/published/site_queues.json").read_bytes()
    debug, routed_to, router = (
        answering(Pro, recorded(Pro, "qstat_Bf.txt"), reply).require(Inventory).list_queues()
    )
    assert (debug.least_time_seconds, debug.time_limit_seconds) == (300, 3600)
    assert (debug.most_nodes, debug.most_running_per_user) == (31, 1)
    assert (routed_to.is_open, router.is_open, router.most_nodes) == (False, True, 2048)


@pytest.mark.parametrize(
    "name", ["escape_char", "newline", "markup", "comma_quote", "numbers", "numbers.dev"]
)
def test_recorded_environments(name):
    (job,) = listed(Pro, recorded(Pro, f"qstat_env_{name}.json")).values()
    assert (job.state, job.directory) == (State.HELD, "/home/ada")


@pytest.mark.parametrize("value", [b"005", b'"a\\"', b'"\\d\xe9"', b'"x"},"job_state":"F'])
def test_no_environment_hides_or_changes_a_job(value):
    job = {"job_state": "Q", "Variable_List": {"A": "VALUE"}}
    reply = written(Pro, {"1.head": job, "2.head": job}).replace(b'"VALUE"', value, 1)
    assert [each.state for each in listed(Pro, reply).values()] == [State.QUEUED] * 2


def test_both_clients_give_the_same_record():
    old, new = (recorded(Pro, f"qstat_running_2nodes{each}.json") for each in ("", ".dev"))
    assert listed(Pro, old) == listed(Pro, new)
    assert listed(Pro, old)["4.head"].started_at == datetime(2026, 12, 25, 17, 13, 39, tzinfo=UTC)


def test_name_of_digits_stays_text():
    jobs = listed(Pro, recorded(Pro, "qstat_odd_names.json"))
    assert [job.name for job in jobs.values()] == ["1st", "007"]


def test_client_that_gives_only_the_first_job_is_asked_for_the_others():
    complaint = recorded(Pro, "qstat_known_and_unknown.json.stderr")
    first = Reply(153, recorded(Pro, "qstat_known_and_unknown.dev.json"), complaint)
    adapter = answering(Pro, first, recorded(Pro, "qstat_dependency.json"))
    listing = adapter.look_up(["7.head", "99999", "8.head"])
    assert [job.id for job in listing.jobs] == ["7.head", "8.head"]
    assert adapter.commands[1].argv[-2:] == ("-x -f -F json -t", "8.head")


def test_history_may_be_off():
    """qstat's source gives exit code 0 with this complaint."""
    off = Reply(0, written(Pro, {}), b"qstat: PBS is not configured to maintain job history\n")
    adapter = answering(Pro, off, recorded(Pro, "qstat_held.json"))
    assert [job.id for job in adapter.look_up(["7.head"]).jobs] == ["7.head"]
    assert ["-x" in each.argv for each in adapter.commands] == [True, False]

    gone = answering(Pro, off, exchanges(Pro)["finished job without -x"][1]).look_up(["0.head"])
    assert (gone.jobs, gone.unreadable) == ((), ())


def test_deleted_array_has_no_exit_code():
    (job,) = listed(Pro, recorded(Pro, "qstat_array_deleted.json")).values()
    assert (job.state, job.exit_code, job.task_count) == (State.CANCELLED, None, 6)


@pytest.mark.parametrize(
    ("task", "state"),
    [
        ({"job_state": "X", "comment": "Subjob finished"}, State.ENDED),
        ({"job_state": "X", "comment": "Subjob failed"}, State.FAILED),
        ({"job_state": "X", "comment": "Subjob terminated"}, State.CANCELLED),
        ({"job_state": "Q", "Hold_Types": "u"}, State.HELD),
    ],
)
def test_task_does_not_take_on_its_arrays_status_or_start(task, state):
    array = {"job_state": "B", "Exit_status": 0, "stime": "Fri Dec 25 17:13:39 2026"}
    entries = {"9[].head": array | {"array_indices_submitted": "1-9:2"}, "9[1].head": array | task}
    (job,) = listed(Pro, written(Pro, entries)).values()
    assert (job.state, job.exit_code, job.started_at, job.batch_size) == (state, None, None, 5)


@pytest.mark.parametrize(
    ("letter", "status", "state", "cause"),
    [
        ("F", -27, State.FAILED, Cause.MEMORY),
        ("F", -1, State.FAILED, Cause.NOT_STARTED),
        ("F", 267, State.FAILED, Cause.SIGNAL),
        ("E", 3, State.RUNNING, None),
        ("U", 0, State.SUSPENDED, None),
        ("M", 0, State.QUEUED, None),
    ],
)
def test_exit_status_counts_only_at_the_end(letter, status, state, cause):
    job = only_job(Pro, job_state=letter, Exit_status=status, exec_host="n1/0")
    assert (job.state, job.cause, job.exit_code) == (state, cause, None)


def test_comment_is_the_reason_and_the_estimate_is_in_the_details():
    (doomed,) = listed(Pro, recorded(Pro, "qstat_never_fits.json")).values()
    assert (doomed.state, doomed.reason[:13]) == (State.BLOCKED, "Can Never Run")

    comment = "Not Running: Insufficient amount of resource: ncpus (R: 16 A: 8 T: 16)"
    estimate = {"start_time": "Tue Jan  1 12:00:00 2030"}
    reply = written(Pro, {"1.head": {"job_state": "Q", "comment": comment, "estimated": estimate}})
    job = listed(Pro, reply)["1.head"]
    assert (job.state, job.reason[-5:], job.started_at) == (State.QUEUED, "ncpus", None)
    details = answering(Pro, reply).require(JobDetails).details(job)
    assert details.explanation == comment
    assert details.estimated_start == datetime(2030, 1, 1, 12, tzinfo=UTC)


def test_recorded_nodes():
    head, first, second = nodes_in(Pro, recorded(Pro, "pbsnodes.json"))
    assert (head.state, head.reason) == (NodeState.DRAINED, "login node, no jobs")
    assert (first.state, first.cpus, first.cpus_allocated) == (NodeState.MIXED, 8, 5)
    assert (second.memory_bytes, second.gpus) == (16 * GIB, 2)


@pytest.mark.parametrize(
    ("states", "together"),
    [
        (("job-busy", "job-busy"), NodeState.ALLOCATED),
        (("job-busy", "free"), NodeState.MIXED),
        (("state-unknown,down", "offline"), NodeState.DRAINED),
        (("Stale", "novel"), NodeState.DOWN),
    ],
)
def test_vnodes_are_one_host(states, together):
    vnodes = {"big": {"state": "free", "resources_available": {"host": "big", "ncpus": 0}}}
    for at, state in enumerate(states):
        available = {"host": "big", "ncpus": 4, "mem": "@big[0]" if at else "8gb"}
        vnodes[f"big[{at}]"] = {"state": state, "resources_available": available}
    (host,) = nodes_in(Pro, written(Pro, vnodes, "nodes"))
    assert (host.name, host.state, host.cpus, host.memory_bytes) == ("big", together, 8, 8 * GIB)


def test_script_is_read_in_job_options_terms():
    found = reading(Pro, "-l select=2:ncpus=8:mem=4gb+ngpus=1", "-l walltime=60", "-l walltime=90")
    assert found.asked == JobOptions(
        nodes=3, cores=8, memory_bytes=4 * GIB, gpus=1, time_limit_seconds=60
    )
    assert [(each.text, each.option) for each in found.directives[:4]] == [
        ("-l select=2", "nodes"),
        ("ncpus=8", "cores"),
        ("mem=4gb", "memory_bytes"),
        ("+ngpus=1", "gpus"),
    ]
    assert [each.line for each in found.warnings] == [4]


@pytest.mark.parametrize(
    ("script", "options", "sent"),
    [
        ("select=2:ncpus=8", {}, []),
        ("nodes=2:ppn=8", {}, []),
        ("select=2:ncpus=8:mpiprocs=8:ib=1", {"cores": 4}, ["select=2:ncpus=4:mpiprocs=4:ib=1"]),
        ("select=ncpus=8:mpiprocs=2", {"cores": 4}, ["select=1:ncpus=4:mpiprocs=2"]),
        ("select=1:mem=1gb+3", {"gpus": 1}, ["select=1:mem=1gb:ngpus=1+3:ngpus=1"]),
        ("select=1:ncpus=2,place=excl", {"nodes": 3}, ["select=3:ncpus=2", "place=scatter:excl"]),
        ("select=1:ncpus=2,place=pack", {"nodes": 3}, ["select=3:ncpus=2"]),
        ("ncpus=4,mem=2gb", {"cores": 2}, ["select=1:ncpus=2:mem=2gb"]),
        ("nodes=2:qdr:ppn=8", {}, ["select=2:ncpus=8:mpiprocs=8", "place=scatter"]),
    ],
)
def test_options_change_only_their_part_of_the_request(script, options, sent):
    assert resources_sent(Pro, f"-l {script}", **options) == sent


@pytest.mark.parametrize(
    ("array", "sent"),
    [("0-20:2%3", "0-20:2%3"), ("1,3,5", "1-5:2"), ("2,9", "2-9:7"), ("7", "7-8:2")],
)
def test_array_is_one_range(array, sent):
    assert resources_sent(Pro, array=array) == [sent]


def test_list_that_is_no_range_is_refused():
    with pytest.raises(Refused, match="one range"):
        resources_sent(Pro, array="1,2,7")
    assert "one range" in reading(Pro, "-J 1-1").warnings[0].message


def test_output_is_written_directly_unless_the_script_says_otherwise():
    assert "-k oed" in str(answering(Pro).submit_command(submission()))
    assert "-k" not in answering(Pro).submit_command(submission("-k n")).argv


@pytest.mark.parametrize(
    ("directive", "job_id", "name"),
    [
        ("-j oe", "4.head", "/data/run/Mullers_run.o4"),
        ("-j oe", "9[].head", "/data/run/Mullers_run.o9.3"),
        ("-o out.^array_index^", "9[].head", "/data/run/out.3"),
        ("-o head:/logs/", "9[].head", "/logs/9[3].head.OU"),
        ("-k oe", "4.head", "/home/ada/Mullers_run.o4"),
    ],
)
def test_logs(directive, job_id, name):
    adapter = answering(Pro, *[b"ada:x:1:1:Ada:/home/ada:/bin/sh\n"] * 2)
    first = adapter.log_patterns(submission(directive), job_id, "ada")[0]
    assert (first.stream, fnmatchcase(name, first.pattern)) == ("output", True)
