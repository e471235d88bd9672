"""Controls, obstacles and reruns on a real pool, with jobs that are in that condition."""

import os
import shlex
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from itertools import count

import psutil
import pytest

from scheduler.adapters.capabilities import (
    DryRun,
    FairShare,
    History,
    JobDetails,
    JobOrigin,
    Processes,
    StepUsage,
)
from scheduler.model.controls import Control, Order
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.requests import JobOptions, Stream, Submission
from scheduler.model.states import State
from tests.support.adapters.accounts import live_account
from tests.support.adapters.capabilities import shell_line
from tests.support.adapters.chosen_tasks import chosen
from tests.support.adapters.stopping import stop
from tests.support.waiting import wait_for

NEVER = ("requirements=false",)


@pytest.fixture
def ada(htcondor):
    yield live_account(htcondor, "ada")
    htcondor.cancel_all()


def order(account, control, *ids):
    return account.adapter.control(Order(control), ids)


def described(account, text, **options):
    account.write("job.sub", text)
    return Submission(
        name="test",
        directory=str(account.directory),
        script="job.sub",
        script_text=text,
        options=JobOptions(**options),
    )


def failed(account, cluster, size):
    tasks = wait_for(lambda: len(found := account.finished(cluster)) == size and found)
    return tuple(sorted(job.id for job in tasks.values() if job.state is State.FAILED))


def test_running_job_is_looked_into_suspended_resumed_and_requeued(ada, htcondor):
    ben = live_account(htcondor, "ben")
    cluster = ada.submit("exec sleep 617")
    job = ada.when(cluster, lambda job: job.state is State.RUNNING)

    def sleeper():
        own = (each for each in psutil.process_iter(["cmdline", "cwd"]))
        wanted = {"cmdline": ["sleep", "617"], "cwd": str(ada.directory)}
        return next((each for each in own if each.info == wanted), None)

    def listed():
        with suppress(Unreachable):  # until the node has told where the job is
            return [
                (each.pid, each.command) for each in ada.adapter.require(Processes).processes(job)
            ]

    process = wait_for(sleeper)
    # In the first seconds of a job, condor_ssh_to_job may take 20 s to fail.
    (first,) = wait_for(lambda: ada.adapter.require(StepUsage).step_usage([job.id]))
    wait_for(lambda: ada.adapter.require(StepUsage).step_usage([job.id])[0].clock > first.clock)
    assert wait_for(listed) == [(process.pid, "sleep 617")]
    shell = shlex.split(shell_line(ada.adapter, job))
    assert htcondor.run("ada", *shell, "echo $CONDOR_JOB_ID").split()[-1] == job.id
    wait_for(
        lambda: dict(ada.adapter.require(FairShare).own_share("ada")).get("Cores in use") == "1"
    )
    assert ben.adapter.require(FairShare).own_share("ben") == ()

    for control in (Control.SUSPEND, Control.REQUEUE, Control.STOP):
        assert order(ben, control, job.id)[job.id].lacks_rights
    refusals = order(ada, Control.HOLD, job.id, "999998")
    assert [(each.words.split()[-1], each.lacks_rights) for each in refusals.values()] == [
        ("running.", False),
        ("queue.", False),
    ]

    for control, state in ((Control.SUSPEND, State.SUSPENDED), (Control.RESUME, State.RUNNING)):
        assert order(ada, control, job.id) == {}
        is_stopped = state is State.SUSPENDED
        wait_for(lambda so=is_stopped: (process.status() == psutil.STATUS_STOPPED) == so)
        ada.when(cluster, lambda job, state=state: job.state is state)
        assert order(ada, control, job.id) == {}
    assert order(ada, Control.SUSPEND, cluster) == {}
    wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
    assert order(ada, Control.REQUEUE, job.id) == {}
    ada.when(cluster, lambda job: (job.state, job.restarts) == (State.RUNNING, 1))


def test_priority_place_and_holds_of_waiting_jobs(ada, htcondor):
    ben = live_account(htcondor, "ben")
    first, second = (ada.submit("true", arguments=NEVER) for _ in range(2))
    lowest = ada.submit("true", arguments=NEVER, priority=-50)
    batch = ada.submit("true", arguments=NEVER, array="1-4%1")
    bens = ben.submit("true", arguments=NEVER, array="1-4%1")
    for cluster in (batch, bens):
        wait_for(lambda: htcondor.run("ada", "condor_q", "-allusers", cluster, "-af", "ProcId"))  # noqa: B023

    def priorities(cluster):
        return htcondor.run("ada", "condor_q", "-allusers", cluster, "-af", "JobPrio").split()

    details = ada.adapter.require(JobDetails).details(ada.job(first))
    assert (details.place, details.place_among) == (1, "your 4 idle jobs")
    refusals = order(ada, Control.LOWER_PRIORITY, f"{first}.0", lowest, bens, batch)
    assert {name: each.lacks_rights for name, each in refusals.items()} == {bens: True}
    found = [priorities(each) for each in (first, second, lowest, batch, bens)]
    assert found == [["-20"], ["0"], ["-50"], ["-20"], ["0"]]
    assert [
        ada.adapter.require(JobDetails).details(ada.job(each)).place
        for each in (second, first, batch)
    ] == [
        1,
        2,
        3,
    ]
    stop(ada.adapter, [f"{batch}.0"])
    wait_for(lambda: htcondor.run("ada", "condor_q", f"{batch}.1", "-af", "JobPrio") == "-20\n")

    htcondor.run("root", "condor_hold", second)
    assert list(order(ada, Control.HOLD, first, second, f"{bens}.idle")) == [f"{bens}.idle"]
    obstacles = [ada.adapter.obstacle(ada.job(each)) for each in (first, second)]
    assert obstacles == [Obstacle.HELD_BY_USER, Obstacle.HELD_BY_OPERATOR]
    assert order(ben, Control.RELEASE, first)[first].lacks_rights
    assert order(ada, Control.RELEASE, first, lowest) == {}
    assert ada.job(first).state is State.QUEUED


def test_lowering_the_tasks_that_wait_leaves_the_rest_of_the_batch(ada, htcondor):
    batch = ada.submit("true", arguments=NEVER, array="1-4%3", priority=5)

    def priorities():
        return htcondor.run("ada", "condor_q", batch, "-af", "JobPrio").split()

    wait_for(lambda: len(priorities()) == 3)
    htcondor.run("ada", "condor_hold", f"{batch}.0", f"{batch}.1")
    htcondor.run("ada", "condor_prio", "-p", "-50", f"{batch}.1")

    assert order(ada, Control.LOWER_PRIORITY, f"{batch}.idle") == {}

    assert priorities() == ["5", "-50", "-20"]
    stop(ada.adapter, [f"{batch}.2"])
    wait_for(lambda: htcondor.run("ada", "condor_q", f"{batch}.3", "-af", "JobPrio") == "-20\n")


def test_job_that_is_removed_as_it_waits_again_ran_until_it_left_its_node(ada, htcondor):
    cluster = ada.submit("sleep 600")
    ada.when(cluster, lambda job: job.state is State.RUNNING)
    htcondor.run("ada", "condor_hold", cluster)
    wait_for(lambda: "undefined" in htcondor.run("ada", "condor_q", cluster, "-af", "RemoteHost"))
    left_by = datetime.now(UTC)
    wait_for(lambda: (datetime.now(UTC) - left_by).total_seconds() > 1)

    stop(ada.adapter, [cluster])

    job = ada.outcome(cluster)
    assert job.started_at <= job.ended_at <= left_by


def test_a_thousand_ids_are_one_command(ada):
    cluster = ada.submit("true", arguments=NEVER, array="0-1000")
    run, commands = ada.adapter.run, []
    ada.adapter.run = lambda command: commands.append(command) or run(command)
    assert order(ada, Control.HOLD, *(f"{cluster}.{number}" for number in range(1000))) == {}
    assert len(commands) == 1
    counts = {job.state: job.task_count for job in ada.jobs(cluster).values()}
    assert counts == {State.HELD: 1000, State.QUEUED: 1}


def test_obstacles(ada):
    scripts = (f"job-{number}.sh" for number in count())

    def submit(*commands, body="sleep 600", **options):
        appended = tuple(word for each in commands for word in ("-append", each))
        return ada.submit(body, script=next(scripts), arguments=appended, **options)

    hungry = "exec perl -e '$a = q(x) x shift; sleep 600' 200000000"
    transfer = ("should_transfer_files=YES", "transfer_input_files=nosuch.txt")
    listed = {
        Obstacle.HELD_FOR_MEMORY: submit(body=hungry, memory_bytes=64 * 1024**2),
        Obstacle.HELD_FOR_TIME: submit("allowed_job_duration=1"),
        Obstacle.HELD_FOR_FILE: submit(*transfer),
        Obstacle.HELD_FOR_FAULT: submit("on_exit_hold=true", body="true"),
        Obstacle.HELD_BY_USER: submit("hold=true"),
        Obstacle.START_TIME: submit("deferral_time=2100000000"),
        Obstacle.GROUP_LIMIT: submit("concurrency_limits=database:9999999"),
    }
    for expected, cluster in listed.items():
        ada.when(cluster, lambda job, expected=expected: ada.adapter.obstacle(job) is expected)

    # No slot then has five cores, though the machine does.
    for cluster in [submit(cores=3), submit(cores=3)]:
        ada.when(cluster, lambda job: job.state is State.RUNNING)
    analysed = [
        (submit(cores=5), Obstacle.RESOURCES),
        (submit(cores=9), Obstacle.NO_NODE_FITS),
        (submit('requirements=OSGVO_OS_STRING == "RHEL 5"'), Obstacle.NO_NODE_FITS),
    ]
    for cluster, expected in analysed:
        job = ada.when(cluster, lambda job: job.reason == "no match found")
        details = ada.adapter.require(JobDetails).details(job)
        assert (details.obstacle, "Of 1 machines" in details.explanation) == (expected, True)


def test_rerun_of_a_rerun_keeps_each_tasks_item_and_counters(ada):
    began = datetime.now(UTC)
    ada.write("say.sh", '#!/bin/bash\necho "$CONDOR_JOB_ID $*"; [ ! -e "fail-$1" ]\n')
    ada.write("items.txt", "a 1\nb, two words\nc 3\n")
    text = """\
executable = say.sh
environment = "CONDOR_JOB_ID=$(Cluster).$(Process)"
arguments = $(Process) $(Step) $(Row) $(name) $(rest)
output = $(Cluster)-$INT(ProcId,%02d).out
max_materialize = 4
queue 2 name, rest from items.txt
"""
    for number in (1, 3, 4):
        ada.write(f"fail-{number}", "")
    submission = described(ada, text)
    assert len(failed(ada, ada.send(submission), 6)) == 3
    earlier = {"earlier_count": 6, "earlier_at": datetime.now(UTC)}
    (ada.directory / "fail-1").unlink()
    first, second = chosen(1, 3, 4, **earlier), chosen(3, 4, **earlier)
    assert len(failed(ada, ada.send(replace(submission, only_tasks=first)), 3)) == 2
    third = ada.send(replace(submission, only_tasks=second))

    assert len(failed(ada, third, 2)) == 2
    found = {path.name: path.read_text() for path in ada.directory.glob(f"{third}-*")}
    assert found == {
        f"{third}-03.out": f"{third}.0 3 1 1 b two words\n",
        f"{third}-04.out": f"{third}.1 4 0 2 c 3\n",
    }
    origin = ada.adapter.require(JobOrigin).origin(ada.jobs(third)[f"{third}.0"])
    assert origin.script == f"{ada.directory}/job.sub"
    assert fnmatchcase(f"{ada.directory}/{third}-03.out", origin.logs[0].pattern)
    past = {job.id: job for job in ada.adapter.require(History).past_jobs("ada", began).jobs}
    assert past.items() >= ada.jobs(third).items()

    os.utime(ada.directory / "items.txt", (0, began.timestamp() + 3600))
    with pytest.raises(Refused, match=r"items\.txt, has changed"):
        ada.send(replace(submission, only_tasks=second))


def test_rerun_of_a_plain_scripts_array(ada):
    submission = ada.submission('echo "$CONDOR_TASK_ID"; exit 1', array="5,9,70%2")
    cluster = ada.send(replace(submission, only_tasks=chosen(70)))
    ada.outcome(cluster)
    assert [path.read_text() for path in ada.directory.glob(f"output-{cluster}.*")] == ["70\n"]


def test_origin_of_a_job_from_a_shell_with_its_own_directory(ada, htcondor):
    text = (
        "executable = /bin/true\ninitialdir = run\noutput = ../logs/o\nerror = e\nhold = true\n"
        "should_transfer_files = YES\nrequest_memory = 2GB\nqueue\n"
    )
    assert ada.adapter.require(DryRun).dry_run(
        described(ada, "executable = /bin/true\nqueue 3\n")
    ).words == ("3 job(s) dry-run.")
    ada.write("job.sub", text)
    submit = 'cd "$0" && mkdir run logs && condor_submit -terse job.sub'
    cluster = htcondor.run("ada", "bash", "-c", submit, str(ada.directory)).partition(".")[0]

    origin = ada.adapter.require(JobOrigin).origin(ada.job(cluster))
    assert (origin.script, origin.options.memory_bytes) == (f"{ada.directory}/job.sub", 2 * 1024**3)
    assert [log.stream for log in origin.logs] == [Stream.OUTPUT, Stream.ERRORS]
    for log, name in zip(origin.logs, ("logs/o", "run/e"), strict=True):
        assert fnmatchcase(f"{ada.directory}/{name}", log.pattern)
