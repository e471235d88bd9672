import time

import psutil
import pytest

from scheduler.adapters.capabilities import Processes
from scheduler.model.commands import Reply
from scheduler.model.controls import Control
from scheduler.model.errors import Unreachable
from scheduler.model.states import Cause, State
from tests.support.adapters.local_queue import HOLD, is_alive
from tests.support.waiting import wait_for


def are_stopped(*processes):
    return {each.status() == psutil.STATUS_STOPPED for each in processes}


def test_a_held_job_is_passed_over_until_it_is_released(queue):
    held = queue.submit("#SBATCH --hold\ntrue")

    assert queue.run("true").state is State.COMPLETED
    assert queue.order(Control.HOLD, held) == {}
    assert (queue.job(held).state, queue.job(held).reason) == (State.HELD, "JobHeldUser")
    assert queue.order(Control.RELEASE, held) == {}
    assert queue.outcome(held).state is State.COMPLETED


def test_a_large_array_stays_one_row_and_parts_of_it_join_again(queue):
    queue.submit(HOLD, cores=2)
    id = queue.submit("true", array="1-50000")
    rows = f"SELECT tasks, state FROM entries WHERE job_id = {id} ORDER BY key"

    assert queue.order(Control.HOLD, *(f"{id}_{task}" for task in range(1, 1001))) == {}
    assert queue.sql(rows) == [("1001-50000", "queued"), ("1-1000", "held")]
    assert queue.order(Control.RELEASE, id) == {}
    assert queue.sql(rows) == [("1-50000", "queued")]
    assert queue.job(f"{id}_[1-50000]").batch_size == 50_000


def test_lowered_jobs_and_tasks_go_after_later_ones(queue):
    queue.submit(HOLD, cores=2)
    body = "echo $SLURM_JOB_NAME$SLURM_ARRAY_TASK_ID >> order"
    first = queue.submit(body, name="a", cores=2, array="1-2")
    assert queue.order(Control.LOWER_PRIORITY, f"{first}_1") == {}
    queue.submit(body, name="b", cores=2)
    assert queue.job(f"{first}_1").facts == (("Priority", "Lowered"),)

    queue.release()
    queue.outcomes(first)
    assert queue.text("order").split() == ["a2", "b", "a1"]


def test_suspend_stops_every_process_and_a_suspended_job_can_be_stopped(queue):
    id = queue.submit(
        "(sleep 600 & echo $! > orphan)\necho $$ > script\nsleep 600 & wait",
        cores=2,
    )
    processes = queue.process("orphan"), queue.process("script")
    waiting = queue.submit("true")

    assert queue.order(Control.SUSPEND, id) == queue.order(Control.SUSPEND, id) == {}
    wait_for(lambda: are_stopped(*processes) == {True})
    assert (queue.state_of(id), queue.state_of(waiting)) == (State.SUSPENDED, State.QUEUED)
    assert queue.order(Control.RESUME, id) == {}
    wait_for(lambda: are_stopped(*processes) == {False})
    assert queue.state_of(id) is State.RUNNING

    queue.order(Control.SUSPEND, id)
    wait_for(lambda: are_stopped(*processes) == {True})
    assert queue.order(Control.STOP, id) == {}
    assert queue.outcome(id).state is State.CANCELLED
    assert not any(map(is_alive, processes))


def test_suspended_time_does_not_count_against_the_limit(queue):
    def has_stopped(job):
        return {each.state for each in queue.adapter.require(Processes).processes(job)} == {"T"}

    for limit in (4, 15, 60):  # a busy machine may need longer to give the order
        id = queue.submit("exec sleep 600", time_limit_seconds=limit)
        queue.order(Control.SUSPEND, id)
        wait_for(lambda id=id: (job := queue.job(id)).ended_at or has_stopped(job))
        deadline = queue.job(id).started_at.timestamp() + limit
        if (left := deadline - time.time()) > 1:
            break
        queue.order(Control.STOP, id)
    wait_for(lambda: time.time() > deadline + 0.5)
    assert queue.state_of(id) is State.SUSPENDED

    resumed = time.time()
    queue.order(Control.RESUME, id)
    job = queue.outcome(id)
    assert job.cause is Cause.TIME_LIMIT
    assert job.ended_at.timestamp() - resumed > left


def test_each_signal_reaches_the_script_and_each_task_of_srun_once(queue):
    listen = "trap 'echo {0} >> heard' USR1; trap 'exit' USR2; echo > {0}; while :; do read; done"
    (queue.directory / "task.sh").write_text(f"exec 0<>pipe; {listen.format('task')}")
    id = queue.submit(
        f"mkfifo pipe; srun bash task.sh &\ntrap wait EXIT; exec 0<>pipe; {listen.format('script')}"
    )
    queue.line("task"), queue.line("script")

    assert queue.order(Control.SIGNAL, id, signal="USR1") == {}
    wait_for(lambda: len(queue.line("heard").split()) >= 2)
    assert queue.order(Control.SIGNAL, id, signal="USR2") == {}
    queue.outcome(id)
    assert sorted(queue.text("heard").split()) == ["script", "task"]


def test_a_requeued_task_starts_again_under_its_id(queue):
    id = queue.submit(
        f'echo "$SLURM_JOB_ID try ${{SLURM_RESTART_COUNT:-0}}"; echo $$ > script\n{HOLD}', array="3"
    )
    first = queue.process("script")
    before = queue.job(f"{id}_3")
    number = queue.output(before).split()[0]

    assert queue.order(Control.REQUEUE, id) == {}
    queue.release()  # even if it ends by itself first
    after = queue.outcomes(id)[before.id]

    assert not is_alive(first)
    assert (after.state, after.restarts) == (State.COMPLETED, 1)
    assert after.submitted_at == before.submitted_at < before.started_at < after.started_at
    assert queue.output(after) == f"{number} try 1\n"


def test_a_stop_wins_over_a_requeue_that_is_under_way(queue):
    id = queue.submit("trap '' TERM; echo > ready; sleep 600")
    queue.line("ready")
    queue.order(Control.REQUEUE, id)
    queue.order(Control.STOP, id)
    assert queue.outcome(id).state is State.CANCELLED


def test_an_order_that_would_do_nothing_is_refused(queue):
    over = queue.run("true").id
    running = queue.submit(f"#SBATCH --no-requeue\n{HOLD}", cores=2)
    waiting = queue.submit("true")

    refusals = queue.order(Control.HOLD, over, running, waiting, f"{waiting}_1", "1\0", "99")
    assert refusals.pop(running) == f"Job {running} has started."
    assert "not a job id" in refusals.pop("1\0")
    assert set(refusals) == {over, f"{waiting}_1", "99"}
    assert queue.state_of(waiting) is State.HELD
    assert queue.order(Control.SUSPEND, waiting) == {waiting: f"Job {waiting} is not running."}
    assert "--no-requeue" in queue.order(Control.REQUEUE, running)[running]
    assert "not one of the signals" in queue.order(Control.SIGNAL, running, signal="STOP")[running]
    assert queue.order(Control.RELEASE, running) == {}
    assert queue.state_of(running) is State.RUNNING


def test_a_thousand_ids_are_one_command_and_no_answer_is_not_a_success(queue):
    commands = []
    queue.adapter.run = lambda command: commands.append(command) or Reply(0)
    with pytest.raises(Unreachable):
        queue.order(Control.HOLD, *map(str, range(1000)))
    assert [command.argv[-1000:] for command in commands] == [tuple(map(str, range(1000)))]
