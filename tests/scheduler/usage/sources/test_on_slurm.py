"""Jobs of known size on a real cluster."""

import pytest

from scheduler.adapters.capabilities import Inventory
from scheduler.model.states import State
from scheduler.usage.probe import node_probe
from scheduler.usage.sources import job_step
from tests.scheduler.usage.rounds import Rounds
from tests.support.adapters.accounts import live_account
from tests.support.schedulers.measured_job import THREE_BUSY_NODES, THREE_NODES, MeasuredJob
from tests.support.waiting import wait_for

NODES = ("node01", "node02", "node03", "node04")


@pytest.fixture(autouse=True)
def empty_queue_afterwards(slurm_with_own_ids):
    yield
    slurm_with_own_ids.cancel_all()


@pytest.fixture
def ada(slurm, compute_nodes):
    return live_account(slurm, "ada", profile=compute_nodes.profile + "echo Welcome\n")


@pytest.fixture
def poller(slurm, compute_nodes):
    return live_account(slurm, "cy", profile=compute_nodes.profile).adapter


def start(account, *sizes, **options):
    job = MeasuredJob(account.directory, *sizes)
    job_id = account.submit(job.body, **options)
    job.wait_until_steady()
    return job, job_id


def measure(rounds, job, job_id, nodes, seconds=6):
    def measured():
        # Which samples are steady depends on the job's log, which goes on growing.
        steady = {node: job.steady(rounds.of(job_id, node), node) for node in nodes}
        return all(job.is_measured(steady[node], node, seconds) for node in nodes) and steady

    for node, samples in rounds.until(measured).items():
        job.assert_matches(samples, node)


def derived_exit_code(slurm, job_id):
    details = slurm.run("root", "scontrol", "--details", "show", "job", job_id)
    return details.partition("DerivedExitCode=")[2].split()[0]


def accounted(slurm, job_id, column):
    arguments = ("--noheader", "--parsable2", f"--jobs={job_id}", f"--format={column}")
    return slurm.run("root", "sacct", *arguments).split()


def test_by_ssh_as_the_owner_where_the_polling_account_is_refused(
    slurm, ada, poller, compute_nodes
):
    compute_nodes.admit("ada")
    job, job_id = start(ada, THREE_NODES)
    rounds = Rounds("auto", poller, nodes=NODES, owners={"ada": ada.adapter})
    measure(rounds, job, job_id, THREE_NODES)

    assert [user for user, _ in compute_nodes.attempts].count("cy") == 2
    assert ("ada", "node04") not in compute_nodes.attempts
    assert "node04" in rounds.problem
    assert "Permission denied" in rounds.problem
    whole = rounds.of("", "node02")[-1]
    assert whole.memory_bytes > job.memory_bytes()
    assert whole.cpu_cores > 0
    assert whole.load is not None
    assert set(accounted(slurm, job_id, "JobID")) <= {job_id, f"{job_id}.batch", f"{job_id}.0"}


def test_by_ssh_the_polling_account_measures_a_stranger_s_array_task(ada, poller, compute_nodes):
    job = MeasuredJob(ada.directory)
    others_sleep = '[ "$SLURM_ARRAY_TASK_ID" = 3 ] || exec sleep 600'
    array = ada.submit(f"{others_sleep}\n{job.body}", array="3-4", memory_bytes=400 * 2**20)
    job.wait_until_steady()
    rounds = Rounds("auto", poller, nodes=NODES)
    measure(rounds, job, f"{array}_3", [ada.jobs(array)[f"{array}_3"].nodes], seconds=4)

    assert rounds.of(f"{array}_4")[-1].cpu_cores < 0.05
    assert {each.node for each in rounds.of("")} == set(NODES)
    assert {user for user, _ in compute_nodes.attempts} == {"cy"}
    assert rounds.problem == ""


def test_a_node_on_which_a_job_runs_nothing_is_idle(ada):
    job_id = ada.submit("sleep 600", nodes=2)
    rounds = Rounds("auto", ada.adapter, nodes=NODES[:2], owners={"ada": ada.adapter})
    rounds.until(lambda: len(rounds.of(job_id, "node02")) > 1)
    last = rounds.of(job_id, "node02")[-1]
    assert (last.cpu_cores, last.memory_bytes) == (0, 0)


def test_by_srun(slurm, ada, poller, compute_nodes):
    job, job_id = start(ada, THREE_NODES)
    rounds = Rounds("srun", poller, nodes=NODES, owners={"ada": ada.adapter})
    measure(rounds, job, job_id, THREE_NODES)
    assert {each.node for each in rounds.of("")} == set(THREE_NODES)
    assert (rounds.problem, compute_nodes.attempts) == ("", [])

    job.release()
    assert ada.outcome(job_id).state is State.COMPLETED
    assert derived_exit_code(slurm, job_id) == "0:0"


@pytest.mark.parametrize("fault", ["exit 3", "sleep 600"])
def test_a_failed_probe_leaves_the_job_s_exit_codes_alone(slurm, ada, monkeypatch, fault):
    monkeypatch.setattr(node_probe, "script", lambda marks: fault)
    monkeypatch.setattr(job_step, "WRAPPER", job_step.WRAPPER.replace("KILL 7", "KILL 1"))
    job, job_id = start(ada)
    rounds = Rounds("srun", ada.adapter, nodes=NODES, owners={"ada": ada.adapter})
    rounds.next()
    rounds.next()
    assert "could not be measured from inside" in rounds.problem
    assert rounds.of(job_id)  # by sstat

    job.release()
    assert ada.outcome(job_id).exit_code == 0
    assert derived_exit_code(slurm, job_id) == "0:0"
    wait_for(lambda: accounted(slurm, job_id, "State") == ["COMPLETED"] * 3)
    assert accounted(slurm, job_id, "ExitCode") == ["0:0"] * 3


def test_a_job_that_ends_during_a_probe_keeps_its_exit_codes(slurm, ada, monkeypatch):
    job, job_id = start(ada)
    wait_for_the_end = f"while squeue -h -t running -j {job_id} | grep -q .; do sleep 0.05; done"
    fault = f"touch '{job.directory}/released'; {wait_for_the_end}"
    monkeypatch.setattr(node_probe, "script", lambda marks: fault)
    Rounds("srun", ada.adapter, nodes=NODES, owners={"ada": ada.adapter}).next()
    assert ada.outcome(job_id).state is State.COMPLETED
    assert derived_exit_code(slurm, job_id) == "0:0"


@pytest.mark.parametrize("source", ["auto", "srun", "scheduler"])
def test_components_of_a_heterogeneous_job_keep_their_listed_ids(slurm, ada, source):
    script = "#SBATCH -w node01\n#SBATCH hetjob\n#SBATCH -w node02\nsrun --het-group=0,1 sleep 600"
    leader = ada.submit(script)
    wait_for(lambda: "node02" in slurm.run("root", "squeue", "--steps", "--format=%N"))
    rounds = Rounds(source, ada.adapter, nodes=NODES, owners={"ada": ada.adapter})
    rounds.until(lambda: rounds.of(f"{leader}+0", "node01") and rounds.of(f"{leader}+1", "node02"))
    assert rounds.problem == ""


@pytest.mark.long
def test_sstat_where_nodes_admit_nobody(ada, poller, compute_nodes):
    compute_nodes.admit()
    job, job_id = start(ada, THREE_BUSY_NODES)
    rounds = Rounds("auto", poller, nodes=NODES, owners={"ada": ada.adapter})
    # CPU time comes in whole seconds, and on a busy machine a job gets few of those.
    rounds.until(lambda: sum((s.cpu_cores or 0) * s.seconds for s in rounds.of(job_id)) >= 9)
    measure(rounds, job, job_id, [""])

    assert {each.node for each in rounds.of(job_id)} == {""}
    assert "show the scheduler's own" in rounds.problem
    assert [user for user, _ in compute_nodes.attempts] == ["cy", "cy", "ada", "ada"]


def test_the_scheduler_source_logs_in_nowhere(ada, compute_nodes):
    job, job_id = start(ada)
    rounds = Rounds("scheduler", ada.adapter, nodes=NODES, owners={"ada": ada.adapter})
    (sample,) = rounds.next()
    assert (sample.job, sample.node, sample.cpu_cores) == (job_id, ada.job(job_id).nodes, None)
    assert sample.memory_bytes == pytest.approx(job.memory_bytes(), rel=0.15)
    assert compute_nodes.attempts == []
    assert all(node.load is not None for node in ada.adapter.require(Inventory).list_nodes())
