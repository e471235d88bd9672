import pytest

from scheduler.adapters.capabilities import JobDetails
from scheduler.model.controls import Control
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import Refused
from scheduler.model.obstacles import Obstacle
from scheduler.model.states import State
from tests.support.adapters.local_queue import HOLD
from tests.support.waiting import wait_for


def after(queue, dependency, *more):
    return queue.submit(f"#SBATCH --dependency={dependency} {' '.join(more)}\ntouch ran")


def test_an_array_decides_once_all_its_tasks_have_ended(queue):
    array = queue.submit(f"[ $SLURM_ARRAY_TASK_ID = 2 ] || exit 1\n{HOLD}", array="1-2")
    ok, not_ok, bare = (after(queue, each + array) for each in ("afterok:", "afternotok:", ""))
    assert queue.outcome(after(queue, f"afternotok:{array}_1,after:{array}")).exit_code == 0
    assert {queue.job(id).reason for id in (ok, not_ok, bare)} == {"Dependency"}
    assert queue.adapter.require(JobDetails).details(queue.job(ok)).explanation == (
        f"It waits for job {array} to succeed."
    )

    queue.release()

    assert {queue.outcome(id).state for id in (not_ok, bare)} == {State.COMPLETED}
    doomed = queue.job(ok)
    assert (doomed.state, doomed.reason) == (State.BLOCKED, "DependencyNeverSatisfied")
    assert doomed.dependencies == (Dependency(After.SUCCESS, array),)
    details = queue.adapter.require(JobDetails).details(doomed)
    assert "has ended and did not" in details.explanation
    assert (details.place, details.estimated_start) == (None, None)


def test_jobs_that_ask_for_it_are_cancelled_in_turn(queue):
    first = queue.submit("#SBATCH --hold\ntrue")
    second = after(queue, f"afterok:{first}", "--kill-on-invalid-dep=yes")
    third = after(queue, f"afterok:{second}", "--kill-on-invalid-dep=yes")
    after(queue, f"afternotok:{third}")

    queue.order(Control.STOP, first)

    wait_for((queue.directory / "ran").exists)  # with no further command
    for job in map(queue.job, (second, third)):
        assert (job.state, job.started_at) == (State.CANCELLED, None)
        assert queue.adapter.obstacle(job) is Obstacle.DEPENDENCY_NEVER


def test_the_portals_dependencies_add_to_the_scripts_and_a_release_does_not_lift_them(queue):
    one, two = (queue.submit("#SBATCH --hold\ntrue") for _ in range(2))
    added = Dependency(After.END, two)
    id = queue.submit(f"#SBATCH -H -d afterok:{one}\ntrue", dependencies=(added,))
    assert queue.job(id).dependencies == (Dependency(After.SUCCESS, one), added)

    queue.order(Control.RELEASE, one, id)
    queue.outcome(one)
    assert (queue.job(id).state, queue.job(id).dependencies) == (State.BLOCKED, (added,))

    queue.order(Control.HOLD, id)
    queue.order(Control.STOP, two)
    assert (queue.job(id).state, queue.job(id).dependencies) == (State.HELD, ())
    queue.order(Control.RELEASE, id)
    assert queue.outcome(id).state is State.COMPLETED


def test_an_id_cannot_bring_further_dependencies(queue):
    with pytest.raises(Refused, match="cannot wait for"):
        queue.submit("true", dependencies=(Dependency(After.END, "1,afterok:2"),))


def test_a_dependency_that_would_be_refused_is_pointed_out_on_its_line(queue):
    assert queue.adapter.read_script("#!/bin/bash\n#SBATCH -H -d afterok:1:2\n").warnings == ()
    (warning,) = queue.adapter.read_script("#!/bin/bash\n#SBATCH -d aftercorr:1\n").warnings
    assert (warning.line, "Use afterok" in warning.message) == (2, True)
