"""Orders, and answers about jobs, on a real cluster. See also test_live_answers.py."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from scheduler.adapters.capabilities import (
    ClusterOutlook,
    DryRun,
    FairShare,
    History,
    Inventory,
    JobDetails,
    JobOrigin,
    Processes,
)
from scheduler.adapters.slurm.control import LOW_NICE
from scheduler.model.controls import Control, Order
from scheduler.model.dependencies import After, Dependency
from scheduler.model.obstacles import Obstacle
from scheduler.model.requests import JobOptions, Stream
from scheduler.model.states import State
from tests.support.adapters.accounts import live_account
from tests.support.adapters.capabilities import interactive_line, shell_line
from tests.support.adapters.stopping import stop
from tests.support.waiting import wait_for

FOR_EVER = "sleep 600"
HELD = ("--hold", "--wrap=true")


@pytest.fixture(autouse=True)
def empty_queue_afterwards(slurm):
    yield
    slurm.cancel_all()


@pytest.fixture
def ada(slurm):
    return live_account(slurm, "ada")


def order(account, control, *ids):
    return account.adapter.control(Order(control), ids)


def in_state(account, job_id, state):
    return account.when(job_id, lambda job: job.state is state)


def kept_by(account, job_id, obstacle):
    return account.when(job_id, lambda job: account.adapter.obstacle(job) is obstacle)


@contextmanager
def changed(slurm, change, undo):
    slurm.run("root", *change.split())
    try:
        yield
    finally:
        slurm.run("root", *undo.split())


def test_running_job_is_looked_into_suspended_and_requeued(slurm, ada):
    root = live_account(slurm, "root")
    job_id, other = ada.submit("sleep 601"), ada.submit(FOR_EVER, arguments=("--no-requeue",))
    job = in_state(ada, job_id, State.RUNNING)
    in_state(ada, other, State.RUNNING)

    def commands():
        found = [each.command for each in ada.adapter.require(Processes).processes(job)]
        return "sleep 601" in found and found

    assert len(wait_for(commands)) == 2  # with the script, and none of the other job's
    assert ada.adapter.require(JobDetails).details(job).explanation == ""
    assert order(ada, Control.HOLD, job_id)[job_id].words == "Slurm lists this job as RUNNING."
    assert order(ada, Control.SUSPEND, job_id)[job_id].lacks_rights
    for control, state in ((Control.SUSPEND, State.SUSPENDED), (Control.RESUME, State.RUNNING)):
        assert order(root, control, job_id) == order(root, control, job_id) == {}
        assert ada.job(job_id).state is state

    refusals = order(ada, Control.REQUEUE, other, job_id, "999998")
    assert {name: each.lacks_rights for name, each in refusals.items()} == {
        other: False,
        "999998": False,
    }
    assert ada.when(job_id, lambda job: job.state is State.QUEUED).restarts == 1


def test_order_for_an_array_touches_only_the_tasks_that_are_due(slurm, ada):
    body = """[ $SLURM_ARRAY_TASK_ID = 1 ] && exit
        trap 'echo got' USR1; echo ready; while :; do sleep 0.1; done"""
    array = ada.submit(body, array="1-40001:2%1")
    log = ada.directory / f"slurm-{array}_3.out"
    wait_for(lambda: log.exists() and log.read_text())
    task = ada.jobs(array)[f"{array}_3"]
    assert [
        each.pattern[-len(log.name) :] for each in ada.adapter.require(JobOrigin).origin(task).logs
    ] == [log.name]
    shell = shell_line(ada.adapter, task).replace("--pty bash -l", "printenv SLURM_JOB_NAME")
    assert slurm.run("ada", "bash", "-c", shell).strip()

    signal = Order(Control.SIGNAL, "USR1")
    assert "ten times" in ada.adapter.control(signal, [array])[array].words
    assert order(ada, Control.HOLD, array) == {}
    assert order(ada, Control.REQUEUE, array) == {}
    wait_for(lambda: ada.jobs(array)[task.id].restarts == 1)
    jobs = ada.jobs(array)
    assert (len(jobs), jobs[f"{array}_1"].state) == (3, State.COMPLETED)

    pair = ada.submit(body, array="1-2")
    log = ada.directory / f"slurm-{pair}_2.out"
    wait_for(lambda: log.exists() and log.read_text())
    # A task that ends between the listing and the signal is refused by Slurm as an unknown job.
    wait_for(lambda: ada.jobs(pair)[f"{pair}_1"].state is State.COMPLETED)
    assert ada.adapter.control(signal, [pair]) == {}
    wait_for(lambda: "got" in log.read_text())


def test_holds_priority_and_rights(slurm, ada):
    root = live_account(slurm, "root")
    later = ("--begin=now+1day", "--wrap=true")
    mine, stuck, others = (slurm.sbatch(user, *later) for user in ("ada", "ada", "cy"))
    lowest = slurm.sbatch("ada", f"--nice={LOW_NICE + 5}", *later)
    array = slurm.sbatch("ada", "--array=1-9", *later)
    waiting = kept_by(ada, mine, Obstacle.START_TIME)
    assert ada.adapter.require(JobDetails).details(waiting).estimated_start > datetime.now(
        UTC
    ) + timedelta(hours=23)

    assert order(root, Control.HOLD, mine) == {}
    slurm.run("root", "scontrol", "hold", stuck)
    kept_by(ada, stuck, Obstacle.HELD_BY_OPERATOR)
    refusals = order(ada, Control.RELEASE, stuck, mine)
    assert (list(refusals), refusals[stuck].lacks_rights) == ([stuck], True)
    assert ada.job(mine).state is not State.HELD

    assert order(ada, Control.HOLD, f"{array}_4") == {}
    held = [job for job in ada.jobs(array).values() if job.state is State.HELD]
    assert [job.id for job in held] == [f"{array}_4"]
    assert dict(ada.adapter.require(JobDetails).details(held[0]).attributes)["ArrayTaskId"] == "4"

    for control in (Control.HOLD, Control.LOWER_PRIORITY, Control.STOP):
        assert order(ada, control, others)[others].lacks_rights
    assert order(ada, Control.LOWER_PRIORITY, mine, lowest) == {}
    assert slurm.run("ada", "squeue", "-hj", mine, "-o%Q").strip() == "1"
    assert slurm.run("ada", "squeue", "-hj", lowest, "-o%y").strip() == str(LOW_NICE + 5)


def test_place_estimate_and_outlook_on_a_full_cluster(slurm, ada):
    whole = {"nodes": 4, "arguments": ("--exclusive",)}
    running = in_state(ada, ada.submit(FOR_EVER, **whole), State.RUNNING)
    # Slurm ties all priorities below 1, and after other tests ada's fair share can be small.
    last = ada.submit("true", priority=-50, **whole)
    first = ada.submit("true", **whole)
    ada.submit("true", array="1-3", priority=-20, **whole)
    slurm.sbatch("ada", *HELD)
    job = kept_by(ada, first, Obstacle.RESOURCES)
    details = wait_for(
        lambda: (found := ada.adapter.require(JobDetails).details(job)).estimated_start and found
    )
    assert (details.place, details.place_among) == (1, "the 5 jobs that wait their turn in batch")
    assert details.estimated_start >= running.started_at + timedelta(hours=1)
    details = ada.adapter.require(JobDetails).details(kept_by(ada, last, Obstacle.PRIORITY))
    assert details.place == 5
    assert "less nice 50)" in details.explanation
    dry_run = ada.adapter.require(DryRun).dry_run(ada.submission("true"))
    assert dry_run.estimated_start >= running.started_at + timedelta(minutes=59)

    create = "scontrol create reservation ReservationName=fans Users=root Flags=MAINT"
    when = "StartTime=now+10days Duration=60 Nodes=node03"
    with changed(slurm, f"{create} {when}", "scontrol delete ReservationName=fans"):
        outlook = wait_for(
            lambda: (
                len((found := ada.adapter.require(ClusterOutlook).outlook()).claims) > 1 and found
            )
        )
    (fans,) = outlook.reservations
    assert (fans.name, fans.is_maintenance, fans.nodes, fans.cpus) == ("fans", True, 1, 8)
    assert {(each.nodes, each.ends_at - each.starts_at) for each in outlook.claims} == {
        ("node03", timedelta(hours=1)),
        ("node[01-04]", timedelta(hours=1)),
    }


def test_limits_are_given_with_their_values(slurm, ada):
    short = {"qos": "short", "time_limit_seconds": 600}
    in_state(ada, first := ada.submit(FOR_EVER, **short), State.RUNNING)
    expected = {
        ada.submit("true", **short): (
            Obstacle.USER_LIMIT,
            "Limit of QOS short: MaxJobsPU 1, of which 1 used",
        ),
        ada.submit("true", queue="debug", time_limit_seconds=7200): (
            Obstacle.OVER_LIMIT,
            "Limit of partition debug: MaxTime=00:30:00",
        ),
    }
    for job_id, (obstacle, line) in expected.items():
        assert (
            line
            in ada.adapter.require(JobDetails).details(kept_by(ada, job_id, obstacle)).explanation
        )

    limit = "sacctmgr -i modify account bio set GrpTRES=cpu="
    cy = live_account(slurm, "cy")
    with changed(slurm, f"{limit}1", f"{limit}-1"):
        wait_for(lambda: "GrpTRES=cpu=1(" in slurm.run("root", "scontrol", "show", "assoc_mgr"))
        job = kept_by(cy, cy.submit("true", cores=2), Obstacle.GROUP_LIMIT)
        assert (
            "Limit of account bio: GrpTRES cpu=1,"
            in cy.adapter.require(JobDetails).details(job).explanation
        )
    assert "Fair share in chem" in dict(ada.adapter.require(FairShare).own_share("ada"))

    submission = ada.submission(f"#SBATCH -d afterany:{first} --kill-on-invalid-dep=yes")
    doomed = ada.send(replace(submission, dependencies=(Dependency(After.SUCCESS, first),)))
    assert {each.after for each in ada.job(doomed).dependencies} == {After.END, After.SUCCESS}
    stop(ada.adapter, [first])
    assert ada.adapter.obstacle(ada.outcome(doomed)) is Obstacle.DEPENDENCY_NEVER


def test_closed_queue_with_a_qos_and_a_drained_node(slurm, ada):
    update = "scontrol update PartitionName=debug"
    with changed(
        slurm, f"{update} State=DOWN QOS=short MinNodes=2", f"{update} State=UP QOS= MinNodes=0"
    ):
        debug = ada.adapter.require(Inventory).list_queues()[1]
        kept_by(ada, ada.submit("true", queue="debug", nodes=2), Obstacle.QUEUE_CLOSED)
        slurm.cancel_all()
    assert (debug.time_limit_seconds, debug.least_nodes, debug.most_running_per_user) == (600, 2, 1)
    update = "scontrol update NodeName=node03"
    with changed(slurm, f"{update} State=DRAIN Reason=fan", f"{update} State=RESUME"):
        kept_by(ada, ada.submit("#SBATCH -w node03"), Obstacle.NODES_UNAVAILABLE)


def test_job_from_a_shell_before_and_after_the_controller_forgets_it(slurm, ada):
    began = datetime.now(UTC) - timedelta(seconds=2)
    text = ada.submission("#SBATCH -e %x-%j.err\nexit 3").script_text
    typed = "sbatch --parsable -J 'my run' -c2 --mem-per-cpu=50M -t 5 job.sh input"
    job_id = slurm.run("ada", "bash", "-c", f'cd "$0" && {typed}', ada.directory).strip()
    job = ada.outcome(job_id)

    def accounted():
        return [
            each
            for each in ada.adapter.require(History).past_jobs("ada", began).jobs
            if each.id == job_id
        ]

    (past,) = wait_for(accounted)
    assert replace(past, cpu_seconds=None, peak_memory_bytes=None) == job
    origin = ada.adapter.require(JobOrigin).origin(job)
    assert (origin.script, origin.script_text) == (f"{ada.directory}/job.sh", text)
    assert origin.options == JobOptions(
        cores=2,
        time_limit_seconds=300,
        arguments=("--mem-per-cpu=50M",),
        script_arguments=("input",),
    )
    assert {each.stream: each.pattern.rpartition("/")[2] for each in origin.logs} == {
        Stream.OUTPUT: f"slurm-{job_id}.out",
        Stream.ERRORS: f"my run-{job_id}.err",
    }
    with slurm.configured(MinJobAge=2):
        wait_for(lambda: job_id not in slurm.run("root", "squeue", "-htall", "-o%i").split(), 120)
    assert ada.adapter.require(JobOrigin).origin(job) == origin
    assert accounted()[0].exit_code == 3


def test_interactive_command_gets_what_the_options_ask_for(slurm, ada):
    options = JobOptions(nodes=2, cores=2, array="1-3", arguments=("-J", "a b", "--hold"))
    command = interactive_line(ada.adapter, options)
    command = command.replace("--pty bash -l", "printenv SLURM_JOB_NAME SLURM_JOB_CPUS_PER_NODE")
    assert slurm.run("ada", "bash", "-c", command) == "a b\n2(x2)\n"
