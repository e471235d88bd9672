"""What is particular to Grid Engine, on a real one."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from scheduler.adapters.capabilities import Accounts, Inventory, JobDetails, StepUsage
from scheduler.model.errors import NotFound, Refused
from scheduler.model.records import NodeState
from scheduler.model.states import Cause, State
from tests.support.adapters.accounts import live_account
from tests.support.adapters.stopping import stop
from tests.support.waiting import wait_for

FOR_EVER = "sleep 600"
MEBIBYTE = 1024**2


@pytest.fixture
def ada(gridengine):
    yield live_account(gridengine, "ada", profile="export TZ=Asia/Tokyo")
    gridengine.cancel_all()


def send_script(account, text, script="job.sh", **options):
    submission = account.submission("", script=script, **options)
    account.write(script, text)
    return account.send(replace(submission, script_text=text))


def listed(account):
    return {job.id: job for job in account.adapter.list_jobs().jobs}


def output(account, job_id):
    assert account.outcome(job_id).state is State.COMPLETED
    return (account.directory / f"test.o{job_id}").read_text()


def test_script_runs_in_its_own_interpreter_though_the_queue_has_csh(ada):
    scripts = {
        "#!/usr/bin/awk -f\nBEGIN { print 6 * 7 }\n": "42\n",
        "#!/bin/bash -u\n[[ $- == *u* ]] && echo strict\n": "strict\n",
        "echo ${BASH_VERSION:+bash}\n#$HOME/bin/old\necho $LINENO": "bash\n3\n",
        "#!/bin/bash\necho $?prompt\n#$ -S /bin/csh\n": "0\n",
    }
    sent = {send_script(ada, text, "é.sh"): printed for text, printed in scripts.items()}
    assert {job_id: output(ada, job_id) for job_id in sent} == sent


def test_missing_script_is_refused(ada):
    with pytest.raises(Refused, match=r"gone\.sh"):
        ada.send(replace(ada.submission("true"), script="gone.sh"))
    assert listed(ada) == {}


def test_parallel_job_has_its_options_facts_usage_and_details(ada):
    options = {"account": "chem", "queue": "short.q", "cores": 3, "gpus": 1, "priority": -5}
    job_id = ada.submit(FOR_EVER, memory_bytes=300 * MEBIBYTE, features="fast", **options)
    job = ada.when(job_id, lambda job: job.state is State.RUNNING)

    assert (job.account, job.queue, job.cpus, job.gpus) == ("chem", "short.q", 3, 1)
    assert (job.nodes, job.memory_bytes) == ("localhost", 300 * MEBIBYTE)
    assert abs(datetime.now(UTC) - job.started_at) < timedelta(minutes=5)
    assert dict(job.facts) | {"Priority": ""} == {
        "Priority": "",
        "Requested priority": "-5",
        "Queue instance": "short.q@localhost",
        "Parallel environment": "smp",
        "Master host": "localhost",
        "Slave hosts": "localhost",
    }
    (node,) = ada.adapter.require(Inventory).list_nodes()
    assert (node.state, node.cpus, node.cpus_allocated) == (NodeState.MIXED, 8, 3)
    assert (node.gpus, node.gpus_allocated, node.features) == (2, 1, ("fast",))

    assert ada.adapter.require(StepUsage).step_usage_seconds() == 2
    (step,) = wait_for(
        lambda: [s for s in ada.adapter.require(StepUsage).step_usage([job_id]) if s.memory_bytes]
    )
    assert (step.job, step.nodes, step.cpu_seconds < 5) == (job_id, ("localhost",), True)
    resources = {each.name: each for each in ada.adapter.require(JobDetails).details(job).resources}
    assert resources["h_vmem"].requested == "100M a slot"
    assert resources["h_vmem"].used.endswith("M")


def test_example_for_several_nodes_starts_a_task_in_each_slot(ada):
    example = ada.from_starter(ada.adapter.dialect.parallel_example, nodes=2)
    job = ada.outcome(ada.send(example))

    assert (job.state, job.cpus, dict(job.facts)["Parallel environment"]) == ("completed", 2, "mpi")
    assert "Task 1 of 2 runs on localhost" in (ada.directory / f"output-{job.id}.log").read_text()
    assert (ada.directory / f"errors-{job.id}.log").read_text() == ""


def test_holds_are_told_from_dependencies(ada, gridengine):
    held = gridengine.qsub("ada", "true", "-h", "-N", "<b>&")
    dependent = gridengine.qsub("ada", "true", "-hold_jid", held, "-t", "1-50000")
    gridengine.run("ada", "qhold", f"{dependent}.3-5")
    gridengine.run("root", "qhold", "-h", "s", f"{dependent}.9")
    jobs = listed(ada)

    assert jobs[held].name == "<b>&"
    assert {job.id: (job.state, job.reason, job.task_count) for job in jobs.values()} == {
        held: (State.HELD, "user hold", 1),
        f"{dependent}.[3-5]": (State.HELD, "user hold", 3),
        f"{dependent}.[9]": (State.HELD, "system hold", 1),
        f"{dependent}.[1,2,6-8,10-50000]": (State.BLOCKED, f"waits for job {held}", 49996),
    }
    with pytest.raises(Refused, match="privileges"):
        stop(live_account(gridengine, "cy").adapter, ["999998", held])
    stop(ada.adapter, [f"{dependent}.[3-5,9]", held])
    assert {job.task_count for job in listed(ada).values() if job.state is State.HELD} == set()


def test_error_state_has_its_reason_and_ends_as_not_started(ada):
    job_id = ada.submit("true", array="1-2", arguments=("-o", "/no/such/place"))
    wait_for(lambda: [job.native_state for job in listed(ada).values()] == ["Eqw"])
    (job,) = listed(ada).values()

    assert (job.id, job.state) == (f"{job_id}.[1-2]", State.BLOCKED)
    assert job.reason.startswith('can\'t open output file "/no/such/place"')
    assert list(ada.jobs(job_id)) == [job.id]
    assert job.reason in ada.adapter.require(JobDetails).details(job).explanation

    stop(ada.adapter, [job.id])
    assert {task.cause for task in ada.finished(job_id).values()} == {Cause.NOT_STARTED}


def test_waiting_job_is_explained_and_leaves_no_record(ada):
    job = ada.job(ada.submit("true", cores=64))
    wait_for(
        lambda: 'cannot run in PE "smp"' in ada.adapter.require(JobDetails).details(job).explanation
    )

    stop(ada.adapter, [job.id])
    assert ada.jobs(job.id) == {}
    with pytest.raises(NotFound):
        ada.adapter.require(JobDetails).details(job)


def test_limits_and_requeues(ada):
    late = ada.submit(FOR_EVER, time_limit_seconds=2)
    again = ada.submit('[ "$SGE_TASK_ID$RESTARTED" != 20 ] || { sleep 2; exit 99; }', array="1-2")

    job = ada.outcome(late)
    assert (job.state, job.cause) == (State.FAILED, Cause.TIME_LIMIT)
    assert dict(ada.adapter.require(JobDetails).details(job).attributes)["jobnumber"] == late
    tasks = ada.finished(again)
    assert {task.id: (task.state, task.restarts) for task in tasks.values()} == {
        f"{again}.1": (State.COMPLETED, 0),
        f"{again}.2": (State.COMPLETED, 1),
    }


def test_accounting_is_read_no_further_back_than_needed(ada, gridengine):
    job = ada.outcome(ada.submit("exit 3"))
    lines = (gridengine.directory / "default/common/accounting").read_text().splitlines()
    (fields,) = [line.split(":") for line in lines[4:] if line.split(":")[5] == job.id]

    def record(number, at):
        return ":".join([*fields[:5], str(number), *fields[6:8], *[str(at)] * 3, *fields[11:]])

    old = [record(900001, 10**9), *[record(900002, 10**9 + 1)] * 6000]
    history = [*old, record(900003, 2 * 10**9), record(900004, 10**9), ""]
    path = gridengine.directory / "default/common/accounting"
    path.write_text("\n".join([*lines, *history]))
    try:
        since = datetime.fromtimestamp(15 * 10**8, UTC)
        bounded = ada.adapter.look_up(["900001", "900003"], since).jobs
        whole = ada.adapter.look_up(["900001", "900003"]).jobs
    finally:
        path.write_text("\n".join([*lines, ""]))
    assert [(each.id, each.exit_code) for each in bounded] == [("900003", 3)]
    assert [each.id for each in whole] == ["900001", "900003"]


def test_queues_environments_and_projects(ada, gridengine):
    limits = {
        each.name: (each.is_open, each.time_limit_seconds)
        for each in ada.adapter.require(Inventory).list_queues()
    }
    assert limits == {"all.q": (True, None), "short.q": (True, 1800)}
    assert ada.adapter.require(Inventory).list_choices() == {"parallel_environment": ("mpi", "smp")}
    assert ada.adapter.require(Accounts).list_accounts("ada") == ("bio", "chem")

    project = gridengine.directory / "project"
    project.write_text("name closed\noticket 0\nfshare 0\nacl members\nxacl NONE\n")
    gridengine.run("root", "qconf", "-au", "cy", "members")
    gridengine.run("root", "qconf", "-Aprj", project)
    gridengine.run("root", "qmod", "-d", "short.q")
    try:
        assert ada.adapter.require(Accounts).list_accounts("ada") == ("bio", "chem")
        assert ada.adapter.require(Accounts).list_accounts("cy") == ("bio", "chem", "closed")
        assert [each.is_open for each in ada.adapter.require(Inventory).list_queues()] == [
            True,
            False,
        ]
    finally:
        gridengine.run("root", "qmod", "-e", "short.q")
        gridengine.run("root", "qconf", "-dprj", "closed")
