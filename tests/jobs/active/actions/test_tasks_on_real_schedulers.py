"""On real schedulers, an action reaches the tasks that were chosen, and no other task or job."""

from itertools import count
from urllib.parse import quote

import pytest

from jobs.active.models import Operation, QueueEntry
from jobs.clusters.connecting import connections
from jobs.composer.models import Run
from scheduler.adapters.slurm import control
from tests.jobs.active.test_on_slurm import AsAda
from tests.support.portals.in_process import confirming, words
from tests.support.waiting import wait_for

STOP = "/actions/new/?control=stop"
LOW_IDS = count(40_000, 2000)
SLEEP = ("--mem=10M", "--wrap", "sleep 600")


@pytest.fixture
def use_cluster(jobdeck, monkeypatch, request):
    """Return a function that makes a real cluster the portal's only one, with ada as its user."""

    def use_cluster(cluster):
        monkeypatch.setattr(connections, "this_machine", AsAda())
        jobdeck.configure(cluster.config("oakley", "Oakley"))
        cluster.cancel_all()
        request.addfinalizer(cluster.cancel_all)

    return use_cluster


@pytest.fixture
def low_ids(slurm, use_cluster):
    """Have Slurm give out job ids low enough to be task indices too, unlike other tests' ids."""
    use_cluster(slurm)
    with slurm.state_lost(next_id=next(LOW_IDS)):
        yield


def array_entry(jobdeck, job_id, **counts):
    found = QueueEntry.with_batches.filter(scheduler_id=job_id, is_batch=True)
    jobdeck.poll_until(lambda: any(each.task_counts == counts for each in found.all()))
    return found.get()


def carry_out(jobdeck, address, typed=None):
    """Go through the dialog, and return the text of its preview followed by that of its report."""
    dialog = jobdeck.htmx.post(address, {"way": "typed", "ids": typed} if typed else {})
    jobdeck.htmx.post(address, confirming(dialog))
    jobdeck.poll()
    return f"{words(dialog)} {jobdeck.read(Operation.objects.latest('pk').get_absolute_url())}"


def wait_until_left(slurm, *ids):
    wait_for(lambda: set(slurm.run("root", "squeue", "-hr", "-o%i").split()) == set(ids))


def test_slurm_search_and_ticks_stop_only_what_they_list(jobdeck, slurm, low_ids):
    plain = slurm.sbatch("ada", "--hold", *SLEEP)
    twin = slurm.sbatch("ada", "--hold", f"--array=0,{plain}", *SLEEP)
    array_entry(jobdeck, twin, held=2)
    carry_out(jobdeck, f"{STOP}&q={plain}")
    left = {f"{twin}_0", f"{twin}_{plain}"}
    wait_until_left(slurm, *left)

    array = slurm.sbatch("ada", "--array=1,2,3,10,11,12", *SLEEP)
    limited = slurm.sbatch("ada", "--array=1-3%1", *SLEEP)
    array_entry(jobdeck, array, running=6)
    ticked = array_entry(jobdeck, limited, running=1, blocked=2).key
    carry_out(jobdeck, f"{STOP}&state=running&q={array}_1")
    carry_out(jobdeck, f"{STOP}&state=blocked&ticked={ticked}")
    wait_until_left(slurm, *left, f"{limited}_1", *(f"{array}_{n}" for n in (2, 3, 10, 11, 12)))


def test_slurm_search_for_a_name_and_a_node_stops_the_tasks_there(jobdeck, slurm, use_cluster):
    use_cluster(slurm)
    array = slurm.sbatch("ada", "--array=1-4", "--job-name=scan", "--cpus-per-task=4", *SLEEP)
    array_entry(jobdeck, array, running=4)
    nodes = dict(map(str.split, slurm.run("root", "squeue", "-h", "-o%i %N").splitlines()))
    node = nodes[f"{array}_1"]

    carry_out(jobdeck, f"{STOP}&q=scan+{node}")
    wait_until_left(slurm, *(each for each in nodes if nodes[each] != node))
    assert set(nodes.values()) != {node}


def test_slurm_typed_tasks_reach_no_other_job(jobdeck, slurm, low_ids):
    first, second = (slurm.sbatch("ada", "--hold", *SLEEP) for _ in range(2))
    start = int(first)
    array = slurm.sbatch("ada", "--hold", f"--array={start}-{start + 7}", *SLEEP)
    address = f"{STOP}&key={array_entry(jobdeck, array, held=8).key}"

    assert "2 of 2 stopped" in carry_out(jobdeck, address, f"{first}-{second}")
    assert "1 of 2 stopped" in carry_out(jobdeck, address, f"{array}_{start + 2},{second}")
    assert "2 of 2 stopped" in carry_out(jobdeck, STOP, f"{array}_{start + 3}-{start + 4}")
    assert "0 of 1 stopped" in carry_out(jobdeck, STOP, f"{array}_[{start + 500}-{start + 600}]")
    assert "1 of 1 stopped" in carry_out(jobdeck, f"{STOP}&q={array}_{start + 6}")
    wait_until_left(slurm, first, second, f"{array}_{start + 5}", f"{array}_{start + 7}")


def test_slurm_order_is_never_widened_to_the_whole_job(jobdeck, slurm, use_cluster, monkeypatch):
    use_cluster(slurm)
    array = slurm.sbatch("ada", "--hold", "--begin=now+1hour", "--array=1-6", *SLEEP)
    mixed = slurm.sbatch("ada", "-n1", "--mem=10M", ":", "-n1", *SLEEP)
    array_entry(jobdeck, array, held=6)
    array_entry(jobdeck, mixed, running=2)

    report = carry_out(jobdeck, "/actions/new/?control=requeue", f"{mixed}+1")
    assert "Slurm does that only to the whole job" in report
    monkeypatch.setattr(control, "ARGUMENT_BYTES", 5)  # as for thousands of scattered tasks
    carry_out(jobdeck, "/actions/new/?control=release", f"{array}_[2,4-5]")
    reasons = slurm.run("ada", "squeue", "-hr", f"-j{array}", "-o%K %r").splitlines()
    assert sorted(each[0] for each in reasons if "JobHeld" in each) == ["1", "3", "6"]


def indices_in_queue(jobdeck, job_id):
    request = {"action": "stop", "ids": job_id, "dry_run": True}
    return jobdeck.call("POST", "actions", request)["jobs"][0]["tasks"]


def stop_part_of_a_range(jobdeck, job_id, separator):
    """The array has the tasks 1 to 6, and perhaps 0, and they all wait."""
    entry = QueueEntry.with_batches.get(scheduler_id=job_id, is_batch=True)
    assert "2 of 2 stopped" in carry_out(jobdeck, f"{STOP}&key={entry.key}", "2-3")
    assert "1 of 1 stopped" in carry_out(jobdeck, f"{STOP}&q={quote(f'{job_id}{separator}5')}")
    jobdeck.poll_until(lambda: indices_in_queue(jobdeck, job_id).removeprefix("0-") == "1,4,6")


def test_part_of_a_range_on_the_built_in_queue(jobdeck):
    job = jobdeck.wait_for_state(
        jobdeck.submit(jobdeck.new_job("#SBATCH --hold --array=1-6\ntrue")), "held"
    )
    stop_part_of_a_range(jobdeck, job.current_run.scheduler_id, "_")


def test_part_of_a_range_on_grid_engine(jobdeck, gridengine, use_cluster):
    use_cluster(gridengine)
    array = gridengine.qsub("ada", "true", "-h", "-t", "1-6")
    entry = array_entry(jobdeck, array, held=6)
    stop_part_of_a_range(jobdeck, array, ".")
    assert gridengine.run("ada", "qstat").split()[-1] == "1,4,6"

    lowering = f"/actions/new/?control=lower-priority&key={entry.key}"
    assert "Grid Engine does that only to the whole job" in carry_out(jobdeck, lowering, "4")


def test_part_of_a_range_on_htcondor(jobdeck, htcondor, use_cluster):
    def submit(*lines):
        text = "\n".join(["executable = /bin/true", "requirements = false", *lines, "queue 7"])
        answer = htcondor.run("ada", "bash", "-c", 'condor_submit -terse - <<<"$0"', text)
        return answer.strip().partition(".")[0]

    use_cluster(htcondor)
    batch, factory = submit(), submit("max_materialize = 2")
    array_entry(jobdeck, batch, queued=7)
    stop_part_of_a_range(jobdeck, batch, ".")
    assert htcondor.run("ada", "condor_q", batch, "-af", "ProcId").split() == ["0", "1", "4", "6"]

    report = carry_out(jobdeck, STOP, f"{factory}.[4-5]")
    assert "0 of 2 stopped" in report
    assert "has not yet made the jobs" in report


def test_my_jobs_names_and_stops_each_active_run_of_a_ticked_job(jobdeck):
    held = "#SBATCH --hold --array=1-2\ntrue"
    job, other, spared = (
        jobdeck.wait_for_state(jobdeck.submit(jobdeck.new_job(held)), "held") for _ in range(3)
    )
    Run.objects.filter(job=other).update(job=job, number=2)

    said = carry_out(jobdeck, f"/jobs/control/?control=stop&ticked={job.pk}")
    assert said.count("Held 2 tasks: 1-2") == 2
    jobdeck.poll_until(lambda: {run.state for run in job.runs.all()} == {"cancelled"})
    assert jobdeck.show(spared)["state"] == "held"
