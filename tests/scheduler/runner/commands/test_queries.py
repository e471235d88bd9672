import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase

import pytest

from scheduler.adapters.capabilities import (
    ClusterOutlook,
    DryRun,
    History,
    Inventory,
    JobDetails,
    JobOrigin,
    Processes,
)
from scheduler.model.controls import Control
from scheduler.model.errors import NotFound, Refused
from scheduler.model.obstacles import Obstacle
from scheduler.model.requests import JobOptions, Stream
from scheduler.runner.model import machine
from tests.support.adapters.chosen_tasks import chosen
from tests.support.adapters.local_queue import HOLD

HOUR = 3600


def hours_after(start, job):
    return round((start - job.started_at).total_seconds() / HOUR, 3)


def test_place_explanation_and_start_from_time_limits(queue):
    adapter = queue.adapter
    assert adapter.require(ClusterOutlook).outlook().claims == ()
    running = queue.job(queue.submit(HOLD, time_limit_seconds=HOUR))
    large = queue.job(queue.submit("true", cores=2, time_limit_seconds=2 * HOUR))
    queue.submit("#SBATCH --hold\ntrue")
    array = queue.submit("true", array="1-4", time_limit_seconds=HOUR)
    endless = queue.job(queue.submit("true", cores=2))

    assert [adapter.obstacle(each) for each in (large, endless)] == [
        Obstacle.RESOURCES,
        Obstacle.PRIORITY,
    ]
    waiting = [
        adapter.require(JobDetails).details(each)
        for each in (large, queue.job(f"{array}_[1-4]"), endless)
    ]
    assert [each.place for each in waiting] == [1, 2, 6]
    assert [hours_after(each.estimated_start, running) for each in waiting] == [1, 3, 5]
    assert waiting[0].place_among == "the 6 jobs that wait for this machine"
    assert waiting[0].explanation == f"Cores: it needs 2, with 1 of 2 free.\nRunning: {running.id}."
    assert f"come first: {large.id}, {array}_[1-4]." in waiting[2].explanation
    (claim,) = adapter.require(ClusterOutlook).outlook().claims
    assert (claim.nodes, claim.starts_at) == (running.nodes, large.submitted_at)

    behind_endless = adapter.require(DryRun).dry_run(queue.submission("true"))
    assert (behind_endless.is_accepted, behind_endless.estimated_start) == (True, None)
    queue.order(Control.LOWER_PRIORITY, endless.id)
    assert (
        hours_after(
            adapter.require(DryRun).dry_run(queue.submission("true")).estimated_start, running
        )
        == 5
    )

    queue.order(Control.SUSPEND, running.id)
    details = adapter.require(JobDetails).details(large)
    assert details.estimated_start is None
    assert "cannot be estimated" in details.explanation


def test_an_array_at_its_limit_has_an_estimate_but_no_place(queue):
    id = queue.submit(HOLD, array="1-50000%1", time_limit_seconds=HOUR)
    running, waiting = queue.records(id).values()

    details = queue.adapter.require(JobDetails).details(
        replace(waiting, id=f"{id}_[1-50000%1]")
    )  # as listed before
    assert (details.place, hours_after(details.estimated_start, running)) == (None, 1)
    assert "at most 1 of its tasks" in details.explanation
    assert dict(details.attributes)["ArrayTaskId"] == "2-50000"
    assert "at once" in queue.adapter.require(DryRun).dry_run(queue.submission("true")).words


def test_a_dry_run_tells_what_would_keep_the_job(queue):
    over = queue.run("true").id

    def dry_run_with(directive):
        return queue.adapter.require(DryRun).dry_run(queue.submission(f"#SBATCH {directive}\ntrue"))

    assert "never start" in dry_run_with(f"-d afternotok:{over}").words
    assert "held" in dry_run_with("--hold").words
    assert not dry_run_with("-d afterok:99").is_accepted
    assert "this machine has 2" in dry_run_with("-c 3").words
    assert int(queue.submit("true")) == int(over) + 1
    (limits,) = queue.adapter.require(Inventory).list_queues()
    assert (limits.most_cpus, limits.most_memory_bytes) == (2, machine.memory_bytes())


def test_processes_and_origin_of_one_task(queue):
    body = "(sleep 600 & echo $! > orphan$SLURM_ARRAY_TASK_ID)\nexec sleep 601"
    arguments = ("--output=%x-%j.log", "--error=%a.err", "--export=TOKEN=secret")
    id = queue.submit(body, name="a[1]", array="1-3", time_limit_seconds=90, arguments=arguments)
    orphan, other = queue.process("orphan1"), queue.process("orphan2")
    task = queue.job(f"{id}_1")

    processes = {each.pid: each for each in queue.adapter.require(Processes).processes(task)}
    assert (orphan.pid in processes, other.pid in processes) == (True, False)
    assert processes[orphan.pid].memory_bytes > 0
    details = queue.adapter.require(JobDetails).details(task)
    assert (details.explanation, details.place) == ("", None)
    assert details.resources[0].requested == "00:01:30"

    origin = queue.adapter.require(JobOrigin).origin(task)
    assert (origin.script, origin.script_text) == (
        str(queue.directory / "job0.sh"),
        f"#!/bin/bash\n{body}\n",
    )
    assert origin.options == JobOptions(array="1-3", time_limit_seconds=90, arguments=arguments[:2])
    files = list(queue.directory.iterdir())
    assert [
        (log.stream, path.name)
        for log in origin.logs
        for path in files
        if fnmatchcase(str(path), log.pattern)
    ] == [(Stream.OUTPUT, f"a[1]-{int(id) + 1}.log"), (Stream.ERRORS, "1.err")]
    waiting = queue.adapter.require(JobOrigin).origin(queue.job(f"{id}_[3]"))
    assert fnmatchcase(str(queue.directory / "3.err"), waiting.logs[1].pattern)

    queue.order(Control.STOP, id)
    queue.outcomes(id)
    assert queue.adapter.require(JobOrigin).origin(task) == replace(origin, script_text="")
    assert queue.adapter.require(Processes).processes(task) == ()
    with pytest.raises(NotFound):
        queue.adapter.require(JobDetails).details(replace(task, id=f"{id}_4"))


def test_past_jobs_have_their_cpu_time_and_peak_memory(queue):
    work = 'import time\nkept = b"x" * 100_000_000\nwhile time.process_time() < 0.6: pass'
    job = queue.run(f"{sys.executable} -c '{work}'")
    queue.submit(HOLD)
    since = datetime.now(UTC) - timedelta(hours=1)

    assert queue.adapter.require(History).past_jobs(job.user, since).jobs == (job,)
    assert 1 <= job.cpu_seconds <= 3
    assert 100e6 < job.peak_memory_bytes < 150e6
    assert queue.adapter.require(JobDetails).details(job).resources[2].used.endswith("MiB")
    assert queue.adapter.require(History).past_jobs("someone.else", since).jobs == ()


def test_tasks_that_run_again_keep_the_limit_and_see_the_whole_arrays_size(queue):
    body = "#SBATCH --array=1-9%1\necho $SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT >> ran"
    id = queue.submit(f"#SBATCH --hold\n{body}", only_tasks=chosen(7, 2, 3))
    assert queue.job(f"{id}_[2-3,7%1]").batch_size == 3

    queue.order(Control.RELEASE, id)
    queue.outcomes(id)
    assert queue.text("ran") == "2 of 9\n3 of 9\n7 of 9\n"


def test_thousands_of_scattered_tasks_are_one_row(queue):
    scattered = [task for task in range(100_000) if task % 7 in (0, 1, 3)][:10_000]
    id = queue.submit("#SBATCH --hold\ntrue", array="0-99999", only_tasks=chosen(*scattered))
    (waiting,) = queue.records(id).values()
    assert waiting.task_count == 10_000


@pytest.mark.parametrize(
    ("array", "task", "advice"),
    [("1-3", 4, "Restore its range"), ("", 1, "Restore")],
)
def test_tasks_that_the_array_does_not_have_are_refused(queue, array, task, advice):
    with pytest.raises(Refused, match=advice):
        queue.submit("true", array=array, only_tasks=chosen(2, task))
