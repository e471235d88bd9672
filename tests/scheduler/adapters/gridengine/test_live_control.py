"""Controls, reruns and answers on a real Grid Engine, on jobs that are in that condition."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from functools import partial

import pytest

from scheduler.adapters.base import Installation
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
from scheduler.model.commands import SSH_TO_NODE, Command
from scheduler.model.controls import Control, Order
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import Refused
from scheduler.model.obstacles import Obstacle
from scheduler.model.requests import JobOptions, Stream
from scheduler.model.states import State
from tests.support.adapters.accounts import live_account
from tests.support.adapters.capabilities import shell_line
from tests.support.adapters.chosen_tasks import chosen
from tests.support.adapters.stopping import stop
from tests.support.waiting import wait_for

FOR_EVER = "sleep 600"
MEBIBYTE = 1024**2


@pytest.fixture
def ada(gridengine):
    yield live_account(gridengine, "ada", profile="export TZ=Asia/Tokyo")
    gridengine.cancel_all()


def order(account, control, *ids):
    return account.adapter.control(Order(control), ids)


def in_state(account, job_id, state):
    return account.when(job_id, lambda job: job.state is state)


def listed(account):
    return {job.id: job for job in account.adapter.list_jobs().jobs}


@contextmanager
def changed(cluster, change, undoing):
    cluster.run("root", *change.split())
    try:
        yield
    finally:
        cluster.run("root", *undoing.split())


def test_running_task_is_inspected_suspended_resumed_and_requeued(ada, gridengine):
    array = ada.submit('echo run >>"runs$SGE_TASK_ID"; sleep "60$SGE_TASK_ID"', array="1-3%2")
    pinned = ada.submit(FOR_EVER, script="pinned.sh", arguments=("-r", "n"))
    first, second, third = (f"{array}.{index}" for index in (1, 2, 3))
    run = ada.adapter.run

    def with_this_machine_as_the_node(command):
        if command.argv[0] != "ssh":
            return run(command)
        assert command.argv[:-1] == (*SSH_TO_NODE, "localhost")
        return run(Command(("bash", "-c", command.argv[-1])))

    def sleepers(job):
        found = ada.adapter.require(Processes).processes(job)
        return [(each.command, each.state[0]) for each in found if each.command.startswith("sleep")]

    ada.adapter.run = with_this_machine_as_the_node
    task = wait_for(lambda: ada.jobs(array).get(second))
    wait_for(lambda: sleepers(task) == [("sleep 602", "S")])
    assert shell_line(ada.adapter, task) == "ssh localhost"

    refusals = order(ada, Control.SUSPEND, second, third, "999998")
    assert {each: refusal.lacks_rights for each, refusal in refusals.items()} == {
        third: False,
        "999998": False,
    }
    wait_for(lambda: sleepers(task) == [("sleep 602", "T")])
    assert [ada.jobs(array)[each].state for each in (first, second)] == ["running", "suspended"]
    assert order(ada, Control.SUSPEND, second) == {}
    assert order(ada, Control.RESUME, array) == {}
    wait_for(lambda: sleepers(task) == [("sleep 602", "S")])

    wait_for(lambda: sleepers(in_state(ada, pinned, State.RUNNING)))
    assert order(ada, Control.STOP, third) == {}
    refusals = order(ada, Control.REQUEUE, second, pinned)
    assert list(refusals) == [pinned]
    assert "not restartable" in refusals[pinned].words
    wait_for(lambda: (ada.directory / "runs2").read_text() == "run\nrun\n")
    assert (ada.directory / "runs1").read_text() == "run\n"

    with changed(gridengine, "qmod -s *.q", "qmod -us *.q"):
        assert order(ada, Control.RESUME, pinned)[pinned].lacks_rights


def test_error_state_is_cleared_once_its_cause_is_mended(ada):
    began = datetime.now(UTC) - timedelta(seconds=2)
    options = {"memory_bytes": 300 * MEBIBYTE, "arguments": ("-o", "logs/out")}
    job_id = ada.submit("sleep 1", **options)
    later = ada.submit("true", script="later.sh", arguments=("-hold_jid", job_id))
    job = ada.when(job_id, lambda job: job.native_state == "Eqw")
    assert ada.adapter.obstacle(job) is Obstacle.ERROR
    assert job_id not in {
        each.id for each in ada.adapter.require(History).past_jobs("ada", began).jobs
    }
    assert "waits for another" in order(ada, Control.CLEAR_ERROR, later)[later].words

    ada.adapter.run(Command(("mkdir", "logs"), directory=str(ada.directory)))
    assert order(ada, Control.CLEAR_ERROR, job_id) == {}
    job = ada.outcome(job_id)
    assert job.state is State.COMPLETED
    assert job in ada.adapter.require(History).past_jobs("ada", began).jobs
    assert ada.adapter.require(History).past_jobs("cy", began).jobs == ()
    assert ada.adapter.require(JobOrigin).origin(job).options.memory_bytes == 300 * MEBIBYTE


def test_holds_priority_and_rights(ada, gridengine):
    job_id = gridengine.qsub("ada", "true", "-a", "203501010000")
    array = gridengine.qsub("ada", "true", "-a", "203501010000", "-t", "1-6")
    some, cy = f"{array}.[2-3]", live_account(gridengine, "cy")
    assert ada.adapter.obstacle(ada.job(job_id)) is Obstacle.START_TIME
    assert (
        ada.adapter.require(JobDetails).details(listed(ada)[job_id]).obstacle is Obstacle.START_TIME
    )
    for control in ada.adapter.controls:
        refusals = order(cy, control, job_id, some)
        assert [refusals[each].lacks_rights for each in (job_id, some)] == [True, True], control

    assert order(ada, Control.LOWER_PRIORITY, job_id, some) == {}
    assert {dict(job.facts)["Requested priority"] for job in listed(ada).values()} == {"-1023"}
    assert order(ada, Control.HOLD, job_id, some) == {}
    assert list(order(ada, Control.HOLD, job_id, some, f"{array}.77")) == [f"{array}.77"]

    gridengine.run("root", "qhold", "-h", "o", job_id, f"{array}.3")
    assert ada.adapter.obstacle(ada.job(job_id)) is Obstacle.HELD_BY_OPERATOR
    refusals = order(ada, Control.RELEASE, job_id, f"{array}.2", f"{array}.3")
    assert {each: refusal.lacks_rights for each, refusal in refusals.items()} == {
        job_id: True,
        f"{array}.3": True,
    }
    assert order(live_account(gridengine, "root"), Control.RELEASE, job_id, array) == {}
    assert {job.state for job in listed(ada).values()} == {State.QUEUED}
    assert order(ada, Control.RELEASE, job_id) == {}


def details_once(account, job_id, obstacle):
    job = account.job(job_id)
    return wait_for(
        lambda: (
            (found := account.adapter.require(JobDetails).details(job)).obstacle is obstacle
            and found
        )
    )


def test_lowered_job_loses_its_place_and_dry_run_tells_later_from_never(ada, gridengine):
    submit, details = partial(gridengine.qsub, "ada", FOR_EVER), partial(details_once, ada)
    in_state(ada, submit("-q", "all.q", "-l", "gpu=2"), State.RUNNING)
    last, first = submit("-l", "gpu=1"), submit("-l", "gpu=1")
    assert order(ada, Control.LOWER_PRIORITY, last) == {}
    wait_for(lambda: [details(each, Obstacle.RESOURCES).place for each in (first, last)] == [1, 2])
    found = details(last, Obstacle.RESOURCES)
    assert found.place_among == "the 2 jobs that wait on the cluster"
    assert "gpu" in found.explanation

    later, never = (
        ada.adapter.require(DryRun).dry_run(ada.submission("true", gpus=each)) for each in (1, 3)
    )
    assert (later.is_accepted, "have to wait" in later.words) == (True, True)
    assert (never.is_accepted, "gpu" in never.words) == (False, True)

    details(submit("-l", "h_vmem=100G"), Obstacle.NO_NODE_FITS)


@pytest.mark.long
def test_obstacles_that_the_site_has_set(ada, gridengine):
    submit, details = partial(gridengine.qsub, "ada", FOR_EVER), partial(details_once, ada)
    in_state(ada, submit("-q", "all.q"), State.RUNNING)
    details(submit("-q", "short.q", "-l", "h_rt=9:00:00"), Obstacle.OVER_LIMIT)
    with changed(gridengine, "qmod -d short.q", "qmod -e short.q"):
        details(submit("-q", "short.q"), Obstacle.QUEUE_CLOSED)
    only_chem = "qconf -rattr queue projects {} short.q"
    with changed(gridengine, only_chem.format("chem"), only_chem.format("NONE")):
        details(submit("-q", "short.q", "-P", "bio"), Obstacle.NOT_ALLOWED)

    rule = gridengine.directory / "rule"
    rule.write_text("{\nname one\nenabled TRUE\nlimit users {*} to slots=1\n}\n")
    with changed(gridengine, f"qconf -Arqs {rule}", "qconf -drqs one"):
        details(submit(), Obstacle.USER_LIMIT)
        assert (
            "of 1 in use"
            in dict(ada.adapter.require(FairShare).own_share("ada"))["Limit on slots (rule one/1)"]
        )


def test_rerun_keeps_its_range_limit_and_dependencies_and_counts_only_its_tasks(ada, gridengine):
    first, second = (gridengine.qsub("ada", "true", "-h") for _ in range(2))
    body = f"#$ -t 1-9001:3 -tc 2 -hold_jid {first}\necho $SGE_TASK_ID $SGE_TASK_STEPSIZE"
    again = replace(
        ada.submission(body),
        only_tasks=chosen(4, 7, 22, 8998),
        dependencies=(Dependency(After.END, second),),
    )
    array = ada.send(again)
    job = listed(ada)[f"{array}.[4,7,22,8998]"]
    assert (job.state, job.task_count, job.batch_size) == (State.BLOCKED, 4, 4)
    assert {each.id for each in job.dependencies} == {first, second}
    assert ada.adapter.require(JobOrigin).origin(job).options.array == "1-9001:3%2"

    stop(ada.adapter, [first, second])
    tasks = wait_for(lambda: len(found := ada.finished(array)) == 4 and found)
    assert {each.state for each in tasks.values()} == {State.COMPLETED}
    logs = {path.read_text() for path in ada.directory.glob(f"test.o{array}.*")}
    assert logs == {"4 3\n", "7 3\n", "22 3\n", "8998 3\n"}


def test_rerun_that_cannot_be_trimmed_is_never_counted_whole_and_is_withdrawn(ada):
    again = replace(ada.submission("#$ -h", array="1-9"), only_tasks=chosen(2, 5))
    held = ada.job(ada.send(again))
    assert (held.id.partition(".")[2], held.state) == ("[2,5]", State.HELD)
    stop(ada.adapter, [held.id])

    stand_in = """#!/bin/bash
        [[ $1 == *.* ]] || exec qdel "$@"
        qstat -xml -r >meanwhile; echo denied; exit 1"""
    ada.write("qdel", stand_in, 0o755)
    for program in ("qsub", "qrls"):
        ada.write(program, f'#!/bin/bash\nexec {program} "$@"', 0o755)
    usual = ada.adapter.installation
    ada.adapter.installation = Installation(str(ada.directory), usual.env)
    with pytest.raises(Refused, match=r"could not be removed\. denied"):
        ada.send(again)
    ada.adapter.installation = usual
    assert listed(ada) == {}

    run = ada.adapter.run
    ada.adapter.run = lambda _: run(Command(("cat", str(ada.directory / "meanwhile"))))
    assert [job.task_count for job in listed(ada).values()] == [2]


@pytest.mark.parametrize("source", ["site", "directory", "file of options"])
def test_rerun_keeps_a_hold_from_outside_the_script(ada, gridengine, source):
    site_file = gridengine.directory / "default/common/sge_request"
    arguments = ("-@", "options") if source == "file of options" else ()
    again = ada.submission("echo $SGE_TASK_ID >>ran", array="1-9", arguments=arguments)
    try:
        if source == "site":
            site_file.write_text("-h\n")
        else:
            ada.write("options" if arguments else ".sge_request", "-h\n")
        array = ada.send(replace(again, only_tasks=chosen(2, 5)))
    finally:
        site_file.unlink(missing_ok=True)
    assert {id: job.state for id, job in listed(ada).items()} == {f"{array}.[2,5]": State.HELD}

    assert order(ada, Control.RELEASE, array) == {}
    wait_for(lambda: not listed(ada))
    assert sorted((ada.directory / "ran").read_text().split()) == ["2", "5"]


def test_rerun_whose_holds_undo_each_other_is_refused(ada):
    ada.write(".sge_request", "-h\n")
    again = ada.submission("true", array="1-9", arguments=("-h",))
    with pytest.raises(Refused, match="-h more than once"):
        ada.send(replace(again, only_tasks=chosen(2, 5)))
    assert listed(ada) == {}


def test_rerun_that_was_cut_off_is_not_released(ada):
    again = replace(ada.submission("true", array="1-9"), only_tasks=chosen(2, 5))
    command = ada.adapter.submit_command(again)
    after_gaps = command.argv[command.argv.index("6-9") + 1 :]
    only_qsub = replace(command, argv=(*after_gaps, "-h"))
    cut_off = ada.adapter.read_submit_reply(ada.adapter.run(only_qsub))
    trimmed = ada.send(replace(ada.submission("#$ -h", array="1-9"), only_tasks=chosen(2, 5)))

    refusals = order(ada, Control.RELEASE, cut_off, trimmed)
    assert list(refusals) == [cut_off]
    assert "Stop it" in refusals[cut_off].words
    assert listed(ada)[f"{cut_off}.[1-9]"].state is State.HELD


def test_origin_of_a_task_from_a_shell(ada):
    ada.write("a b.sh", f"echo hello; {FOR_EVER}")
    asked = "-P chem -q short.q -pe smp 2 -l h_rt=600,h_vmem=100M,fast=true,arch=* -t 2-3 -p -4"
    qsub = ("qsub", "-terse", "-cwd", "-j", "y", "-o", "x $TASK_ID.log", "-S", "/bin/bash")
    command = ada.adapter.command(*qsub, *asked.split(), "-N", "n", "a b.sh")
    reply = ada.adapter.run(replace(command, directory=str(ada.directory)))
    array = ada.adapter.read_submit_reply(reply)
    wait_for((ada.directory / "x 2.log").exists)
    wait_for((ada.directory / "x 3.log").exists)
    origin = ada.adapter.require(JobOrigin).origin(ada.jobs(array)[f"{array}.3"])

    assert origin.script == f"{ada.directory}/a b.sh"
    (log,) = origin.logs
    found = [path.name for path in ada.directory.iterdir() if fnmatchcase(str(path), log.pattern)]
    assert (log.stream, found) == (Stream.OUTPUT, ["x 3.log"])
    assert origin.options == JobOptions(
        account="chem",
        queue="short.q",
        time_limit_seconds=600,
        cores=2,
        memory_bytes=200 * MEBIBYTE,
        array="2-3:1",
        priority=-4,
        features="fast",
        parallel_environment="smp",
        arguments=("-l", "arch=*"),
    )


def test_reservations_share_and_queue_limits(ada, gridengine):
    assert ada.adapter.require(ClusterOutlook).outlook().reservations == ()
    reserve = "qrsub -a 203501010000 -d 3600 -pe smp 8 -N maintenance"
    with changed(gridengine, f"env TZ=UTC {reserve}", "qrdel maintenance"):
        outlook = ada.adapter.require(ClusterOutlook).outlook()
    (reservation,), (claim,) = outlook.reservations, outlook.claims
    assert (reservation.is_maintenance, reservation.nodes, reservation.cpus) == (True, 1, 8)
    assert (claim.nodes, claim.ends_at) == ("localhost", datetime(2035, 1, 1, 1, tzinfo=UTC))

    ada.outcome(ada.submit("true"))
    tree = gridengine.directory / "tree"
    leaf = "id={}\nname={}\ntype=0\nshares={}\nchildnodes={}\n".format
    tree.write_text(leaf(0, "Root", 1, "1") + leaf(1, "ada", 10, "NONE"))
    with changed(gridengine, f"qconf -Astree {tree}", "qconf -dstree"):
        share = dict(ada.adapter.require(FairShare).own_share("ada"))
    assert (share["Fair share"], share["CPU time in the last 30 days"]) == ("100.0%", "0.0 hours")

    limit = "qconf -mattr queue h_vmem {} short.q"
    with changed(gridengine, limit.format("1G"), limit.format("INFINITY")):
        limits = [
            (each.most_cpus, each.most_memory_bytes)
            for each in ada.adapter.require(Inventory).list_queues()
        ]
    assert limits == [(8, None), (8, 8 * 1024**3)]
