"""Stopping an array's tasks and waiting for arrays, on replies recorded from OpenPBS 23.06."""

import re
import time
from dataclasses import replace

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.pbspro import PbsProAdapter as Pro
from scheduler.adapters.pbspro.array_dependencies import NOT_MET
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Control, Order
from scheduler.model.dependencies import After, Dependency
from scheduler.model.obstacles import Obstacle
from scheduler.model.states import Cause, State
from tests.scheduler.adapters.pbs.programs import install, really, send
from tests.scheduler.adapters.pbs.stand_ins import answering, listed, recorded, submission, written
from tests.support.adapters.stopping import stop

SERVER = recorded(Pro, "qstat_Bf.txt")
SHORT_HISTORY = (
    b"Server: head\n    job_history_enable = True\n    job_history_duration = 00:00:02\n"
)


def states(stem, server=SERVER):
    adapter = answering(Pro, recorded(Pro, f"qstat_{stem}.json"), server)
    return [job.state for job in adapter.list_jobs().jobs]


def test_task_that_was_stopped_while_it_waited_is_cancelled_and_stays_so():
    assert states("task_stopped") == ["running", "cancelled", "blocked"]
    assert states("task_stopped_done") == ["completed", "cancelled", "completed"]


def test_task_that_the_history_may_have_lost_has_only_ended():
    assert states("task_stopped_done", SHORT_HISTORY) == ["completed", "ended", "completed"]


def test_task_that_was_stopped_while_it_ran_stays_cancelled_when_its_array_ends():
    assert states("running_task_stopped") == ["cancelled", "completed"]


def test_rerun_has_only_its_own_tasks_before_and_after_the_others_are_deleted():
    assert states("rerun_done") == ["completed"] * 3
    array = {"Variable_List": {"JOBDECK_TASKS": "2-3+6"}, "array_indices_submitted": "2-6"}
    tasks = {f"12[{at}].head": {"job_state": "Q", "Hold_Types": "u"} for at in range(2, 7)}
    assert list(listed(Pro, written(Pro, {"12[].head": array} | tasks))) == ["12[].head[2-3,6]"]


def test_each_run_of_tasks_is_stopped_by_a_qdel_of_its_own(tmp_path):
    refuses = '[ "$1" != "8[2].head" ] || { echo "qdel: Unauthorized Request $1" >&2; exit 159; }'
    install(tmp_path, "qdel", f'echo "$@" >>"${{0%/*}}/calls"\n{refuses}')
    ids = ["9[].head[1-3:2,7-900]", "8[2].head", "9[4].head", "5.head"]

    refusals = Pro(really, Installation(str(tmp_path))).control(Order(Control.STOP), ids)

    assert [(key, each.lacks_rights) for key, each in refusals.items()] == [("8[2].head", True)]
    calls = (tmp_path / "calls").read_text().splitlines()
    assert calls == ["5.head", "9[1].head", "9[3-4].head", "9[7-900].head", "8[2].head"]


def test_job_that_the_server_does_not_know_is_not_named_beside_others():
    name = "qstat_known_and_unknown.json"
    adapter = answering(Pro, Reply(153, recorded(Pro, name), recorded(Pro, f"{name}.stderr")), b"")
    stop(adapter, ["7.head", "8.head", "99999"])
    assert adapter.commands[-1].argv == ("qdel", "7.head", "8.head")


def test_stopping_a_task_that_has_finished_is_no_refusal():
    reply = Reply(55, b"", b"qdel: Request invalid for finished array subjob 9[1].head\n")
    assert answering(Pro, reply).control(Order(Control.STOP), ["9[1].head"]) == {}


def waiting_for_array(after, job=None):
    return replace(job or submission(), dependencies=(Dependency(after, "9[].head"),))


def run_on_node(folder, after, listing, server=SERVER, **variables):
    """Run the script that qsub gets, where qstat gives these replies."""
    _, script = send(Pro, folder, waiting_for_array(after))
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "listing").write_bytes(listing)
    (folder / "server").write_bytes(server)
    (folder / "pbs.conf").write_text(f"PBS_EXEC={folder}\n")
    install(folder / "bin", "qstat", 'if [ "$1" = -B ]; then cat server; else grep "" listing; fi')
    variables |= {"PBS_CONF_FILE": str(folder / "pbs.conf"), "PBS_O_WORKDIR": str(folder)}
    return really(Command(("bash", "-c", script), directory=str(folder)), **variables)


def began_a_minute_ago(stem):
    began = time.asctime(time.gmtime(time.time() - 60))
    listing = recorded(Pro, f"qstat_{stem}.json")
    return re.sub(rb'"stime":"[^"]*"', f'"stime":"{began}"'.encode(), listing)


@pytest.mark.parametrize(
    ("stem", "server", "met"),
    [
        ("early_task_failed", SERVER, After.FAILURE),
        ("task_stopped_done", SERVER, After.FAILURE),
        ("task_stopped_done", SHORT_HISTORY, After.SUCCESS),
        ("rerun_done", SERVER, After.SUCCESS),
    ],
    ids=["early-failure", "stopped-task", "short-history", "rerun"],
)
@pytest.mark.parametrize("after", [After.SUCCESS, After.FAILURE])
def test_job_runs_only_if_all_the_arrays_tasks_allow_it(tmp_path, stem, server, met, after):
    reply = run_on_node(tmp_path, after, began_a_minute_ago(stem), server)
    if after is met:
        assert reply == Reply(0, f"{tmp_path}\n".encode())
    else:
        assert (reply.exit_code, reply.text) == (NOT_MET, "")
        assert "This job does not run" in reply.error_text


def test_job_that_cannot_read_the_array_runs_and_says_so(tmp_path):
    reply = run_on_node(tmp_path, After.SUCCESS, b"")
    assert (reply.exit_code, "could not read" in reply.error_text) == (0, True)


def test_tasks_of_a_waiting_array_share_one_answer(tmp_path):
    (tmp_path / ".jobdeck").mkdir()
    for index, listing in enumerate((recorded(Pro, "qstat_early_task_failed.json"), b"")):
        task = {"PBS_JOBID": f"10[{index}].head", "PBS_ARRAY_INDEX": str(index)}
        assert run_on_node(tmp_path, After.SUCCESS, listing, **task).exit_code == NOT_MET


@pytest.mark.parametrize(("interpreter", "word"), [("bash", "afterany"), ("python", "afternotok")])
def test_server_judges_an_arrays_failure_only_for_a_script_that_cannot(interpreter, word):
    job = replace(submission(), script_text=f"#!/usr/bin/{interpreter}\npass\n")
    command = answering(Pro).submit_command(waiting_for_array(After.FAILURE, job))
    assert command.argv[command.argv.index("-W") + 1] == f"depend={word}:9[].head"


def test_job_that_found_that_it_was_not_to_run_never_started():
    (job,) = listed(Pro, recorded(Pro, "qstat_array_check_not_met.json")).values()
    assert (job.state, job.cause, job.started_at) == (State.FAILED, Cause.NOT_STARTED, None)
    assert Pro.obstacle(job) is Obstacle.DEPENDENCY_NEVER

    reply = recorded(Pro, "qstat_array_check_not_met.json").replace(b"[].head", b".head")
    assert [each.exit_code for each in listed(Pro, reply).values()] == [NOT_MET]
