from fnmatch import filter as matching

from hypothesis import given
from hypothesis import strategies as st

from scheduler.model.indices import Indices
from scheduler.model.states import State
from tests.support.adapters.local_queue import HOLD
from tests.support.adapters.stopping import stop
from tests.support.waiting import wait_for


def test_each_task_runs_once_with_its_own_variables_and_file(queue):
    names = ("JOB_ID", "TASK_ID", "TASK_COUNT", "TASK_MIN", "TASK_MAX", "TASK_STEP")
    variables = " ".join(f"$SLURM_ARRAY_{name}" for name in names)
    id = queue.submit(f"#SBATCH --array=0-4:2,2\necho {variables}\nexit $SLURM_ARRAY_TASK_ID")

    tasks = queue.outcomes(id).values()

    assert [(task.id, task.submission_id, task.exit_code) for task in tasks] == [
        (f"{id}_{index}", id, index) for index in (0, 2, 4)
    ]
    assert queue.text(f"slurm-{id}_2.out") == f"{id} 2 3 0 4 2\n"


def test_tasks_do_not_share_a_file_named_by_job_id(queue):
    submission = queue.submission("#SBATCH -o %x-%j.log\ntrue", name="a/b", array="1-3")
    id = queue.send(queue.adapter.submit_command(submission))
    queue.outcomes(id)

    (log,) = queue.adapter.log_patterns(submission, id, "ada")
    assert len(matching(map(str, queue.directory.iterdir()), log.pattern)) == 3


def test_an_array_at_its_limit_lets_later_jobs_pass(queue):
    id = queue.submit(HOLD, array="1-100000%1")

    assert queue.run("true").state is State.COMPLETED
    running, waiting = queue.records(id).values()
    assert (running.id, running.state, running.is_range) == (f"{id}_1", State.RUNNING, False)
    assert (waiting.id, waiting.state) == (f"{id}_[2-100000%1]", State.BLOCKED)
    assert (waiting.is_range, waiting.task_count) == (True, 99_999)


def test_stop_takes_a_task_a_range_or_the_whole(queue):
    id = queue.submit(HOLD, array="1-9", cores=2)

    stop(queue.adapter, [f"{id}_4"])
    stop(queue.adapter, [f"{id}_[7-999999999%2]"])
    assert queue.states(id) == {
        f"{id}_1": State.RUNNING,
        f"{id}_[2-3,5-6]": State.QUEUED,
        f"{id}_4": State.CANCELLED,
        f"{id}_[7-9]": State.CANCELLED,
    }

    stop(queue.adapter, [f"{id}_1"])
    wait_for(lambda: queue.states(id).get(f"{id}_2") is State.RUNNING)

    stop(queue.adapter, [id])
    tasks = queue.outcomes(id).values()
    assert {task.state for task in tasks} == {State.CANCELLED}
    assert sum(task.task_count for task in tasks) == 9


@given(st.sets(st.integers(0, 40), min_size=1))
def test_folding_loses_no_index(numbers):
    indices = Indices.parse(str(Indices.of(numbers)))
    first, rest = indices.split_first()
    assert [first, *rest] == sorted(numbers)
    assert len(indices) == len(numbers)
