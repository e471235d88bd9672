"""The adapter against a real cluster. What all adapters share is in test_contract.py."""

from datetime import UTC, datetime

import pytest

from scheduler.adapters.capabilities import AccountedUsage, Accounts, Inventory, JobDetails
from scheduler.model.errors import NotFound, Refused, Unreachable
from scheduler.model.records import NodeState, QueueRecord
from scheduler.model.states import Cause, State
from tests.support.adapters.accounts import live_account
from tests.support.adapters.stopping import stop
from tests.support.waiting import wait_for

MIB = 1024**2
FOR_EVER = "sleep 600"
HELD = ("--hold", "--wrap=true")


@pytest.fixture(autouse=True)
def empty_queue_afterwards(slurm):
    yield
    slurm.cancel_all()


@pytest.fixture
def ada(slurm):
    return live_account(slurm, "ada")


def listed(account):
    listing = account.adapter.list_jobs()
    assert listing.unreadable == ()
    return {job.id: job for job in listing.jobs}


def is_running(job):
    return job.state is State.RUNNING


def test_odd_names_are_text_and_hide_no_other_job(slurm, ada):
    names = [b"a|b", b"a\nb\n", b"\xff\xfe", b"<script>", b"=1+1", b"-rf", "温度".encode() * 50]
    ids = [slurm.sbatch("cy", b"--job-name=" + name, *HELD) for name in names]
    jobs = listed(ada)
    assert [jobs[each].name for each in ids] == [name.decode(errors="replace") for name in names]
    assert {(jobs[each].user, jobs[each].group, jobs[each].account) for each in ids} == {
        ("cy", "bio", "bio")
    }


def test_why_jobs_wait_and_that_their_records_keep_still(slurm, ada):
    running = ada.submit(FOR_EVER, nodes=4, arguments=("--exclusive",))
    ada.when(running, is_running)
    expected = {
        ada.submit("true"): (State.QUEUED, "Resources"),
        ada.submit("#SBATCH --hold"): (State.HELD, "JobHeldUser"),
        ada.submit(f"#SBATCH -d afterok:{running}"): (State.BLOCKED, "Dependency"),
        ada.submit("#SBATCH -p debug -t 100"): (State.BLOCKED, "PartitionTimeLimit"),
    }
    for job_id, wanted in expected.items():
        job = ada.when(job_id, lambda job, wanted=wanted: (job.state, job.reason) == wanted)
        assert (job.started_at, job.ended_at, job.nodes) == (None, None, "")

    before = listed(ada)
    first_in_line = next(iter(expected))
    wait_for(lambda: slurm.run("ada", "squeue", "-hj", first_in_line, "-o%S").strip() != "N/A")
    after = listed(ada)
    assert all(after[job_id] == before[job_id] for job_id in (running, *expected))


def test_ids_are_kept_whole(slurm, ada):
    tasks = ",".join(str(number**2) for number in range(2, 60))
    array = slurm.sbatch("ada", f"--array={tasks}%2", *HELD)
    mixed = slurm.sbatch("ada", "--hold", "-n1", ":", "-n1", f"--wrap={FOR_EVER}")
    assert listed(ada)[f"{array}_[{tasks}%2]"].task_count == 58
    assert set(ada.jobs(mixed)) == {f"{mixed}+0", f"{mixed}+1"}

    stop(ada.adapter, [f"{array}_4", f"{mixed}+1", f"{mixed}+0"])
    assert sum(job.task_count for job in ada.jobs(array).values() if job.is_range) == 57
    assert {job.state for job in ada.finished(mixed).values()} == {State.CANCELLED}


def test_requeued_job_is_the_same_job_waiting_again(slurm, ada):
    job_id = ada.submit(FOR_EVER)
    ada.when(job_id, is_running)
    slurm.run("root", "scontrol", "suspend", job_id)
    assert ada.job(job_id).state is State.SUSPENDED
    slurm.run("root", "scontrol", "resume", job_id)
    slurm.run("ada", "scontrol", "requeue", job_id)
    job = ada.when(job_id, lambda job: not is_running(job))
    assert (job.state, job.restarts, job.started_at) == (State.QUEUED, 1, None)


@pytest.mark.parametrize(
    ("limit", "seconds"), [("UNLIMITED", None), ("2-00:00:00", 172_800), ("120:00:00", 432_000)]
)
def test_time_limits(slurm, ada, limit, seconds):
    job_id = slurm.sbatch("ada", *HELD)
    slurm.run("root", "scontrol", "update", f"JobId={job_id}", f"TimeLimit={limit}")
    assert ada.job(job_id).time_limit_seconds == seconds


@pytest.mark.parametrize(
    "directive",
    [
        "--mem=1G --gres=gpu:2 -c4",
        "--mem-per-cpu=1G --gpus-per-node=2",
        "--mem-per-gpu=1G --gpus=2 --cpus-per-gpu=4",
        "--gpus-per-task=2 -n1",
        "--gpus-per-socket=2 --sockets-per-node=1",
        "--gres=gpu:2 --gpus-per-node=2",
    ],
)
@pytest.mark.parametrize("gpus", [0, 1])
def test_options_override_directives_in_any_spelling(ada, directive, gpus):
    body = f"#SBATCH {directive} --hold -t 7"
    job = ada.job(ada.submit(body, script="-rf.sh", memory_bytes=100 * MIB, gpus=gpus, cores=2))
    assert (job.memory_bytes, job.gpus, job.cpus, job.node_count) == (100 * MIB, gpus, 2, 1)
    assert (job.state, job.time_limit_seconds) == (State.HELD, 420)


def test_other_options_reach_slurm(slurm, ada):
    body = "#SBATCH -A bio -p batch -q normal -N 1 --nice=5 -J other -H"
    job_id = ada.submit(body, account="chem", queue="debug", qos="short", nodes=2, priority=-9)
    job = ada.job(job_id)
    assert (job.account, job.queue, job.qos, job.node_count) == ("chem", "debug", "short", 2)
    assert job.name == "test"
    assert slurm.run("ada", "squeue", "-hj", job_id, "-o%y").strip() == "9"


def test_id_is_read_though_the_job_asks_sbatch_to_be_quiet_or_to_wait(ada):
    ids = [ada.submit("#SBATCH -H --quiet --wait"), ada.submit("", arguments=("-H", "-Q", "-W"))]
    assert [ada.job(job_id).state for job_id in ids] == [State.HELD, State.HELD]


def test_refusal_has_slurms_words(ada):
    with pytest.raises(Refused, match="Invalid account"):
        ada.submit("true", account="bio")


def test_profile_changes_no_answer_but_reaches_the_job(slurm):
    profile = """
        echo 'Welcome. Your quota:'; echo 4711; echo 'error: nearly full' >&2
        export TZ=Pacific/Auckland SLURM_TIME_FORMAT=relative SLURM_BITSTR_LEN=8
        export SQUEUE_USERS=cy SQUEUE_STATES=PD SQUEUE_PARTITION=debug SQUEUE_NAMES=x
        export SQUEUE_FORMAT=%j SQUEUE_ARRAY=1 SINFO_PARTITION=debug SINFO_FORMAT=%P
        export SCANCEL_STATE=PENDING SCANCEL_PARTITION=debug SCANCEL_INTERACTIVE=true
        module() { echo "loaded $2"; }; export -f module
    """
    ada = live_account(slurm, "ada", profile=profile)
    before = datetime.now(UTC).replace(microsecond=0)
    body = f"module load gcc; srun echo step; sbatch -H --wrap=true; env; echo end; {FOR_EVER}"
    job_id = ada.submit(body, nodes=2)
    log = ada.directory / f"slurm-{job_id}.out"
    output = wait_for(lambda: log.exists() and (text := log.read_text()).endswith("end\n") and text)

    assert "loaded gcc\nstep\nstep\nSubmitted batch job" in output
    assert "SLURM_TIME_FORMAT=relative\n" in output
    assert "JOBDECK" not in output
    assert before <= listed(ada)[job_id].started_at <= datetime.now(UTC)
    assert (
        len(ada.adapter.require(Inventory).list_nodes()),
        len(ada.adapter.require(Inventory).list_queues()),
    ) == (4, 2)
    stop(ada.adapter, [job_id])
    assert ada.outcome(job_id).state is State.CANCELLED


def test_anothers_job_cannot_be_stopped(slurm, ada):
    job_id = slurm.sbatch("cy", *HELD)
    with pytest.raises(Refused, match="permission denied"):
        stop(ada.adapter, [job_id])
    assert ada.job(job_id).state is State.HELD


def test_features_are_asked_for_and_attributes_keep_their_spaces(slurm, ada):
    slurm.run("root", "scontrol", "update", "NodeName=node03", "AvailableFeatures=qdr,big")
    slurm.run("root", "scontrol", "update", "NodeName=node03", "ActiveFeatures=qdr,big")
    job = ada.when(ada.submit(FOR_EVER, name="a Nice=5 b", features="big,qdr"), is_running)

    assert job.nodes == "node03"
    assert [node.features for node in ada.adapter.require(Inventory).list_nodes()] == [
        (),
        (),
        ("qdr", "big"),
        (),
    ]
    attributes = dict(ada.adapter.require(JobDetails).details(job).attributes)
    assert (attributes["JobName"], attributes["Nice"]) == ("a Nice=5 b", "0")
    assert attributes["WorkDir"] == str(ada.directory)


def test_nodes_queues_and_accounts(slurm, ada):
    ada.when(ada.submit(FOR_EVER, gpus=1, cores=3, memory_bytes=100 * MIB), is_running)
    slurm.run("root", "scontrol", "update", "NodeName=node01", "State=DRAIN", "Reason=fan | disk")
    try:
        first, second, _, last = ada.adapter.require(Inventory).list_nodes()
    finally:
        slurm.run("root", "scontrol", "update", "NodeName=node01", "State=RESUME")

    assert (first.state, first.reason) == (NodeState.DRAINED, "fan | disk")
    assert (second.state, second.reason, second.queues) == (NodeState.IDLE, "", ("batch", "debug"))
    assert (last.state, last.cpus, last.cpus_allocated) == (NodeState.MIXED, 8, 3)
    assert (last.memory_bytes, last.memory_allocated_bytes) == (16_000 * MIB, 100 * MIB)
    assert (last.gpus, last.gpus_allocated) == (2, 1)
    assert ada.adapter.require(Inventory).list_queues() == (
        QueueRecord(name="batch", is_default=True, time_limit_seconds=172_800),
        QueueRecord(name="debug", time_limit_seconds=1800),
    )
    assert [ada.adapter.require(Accounts).list_accounts(user) for user in ("ada", "nobody")] == [
        ("chem",),
        (),
    ]


def test_outcomes_before_and_after_the_controller_forgets_them(slurm, ada):
    late = ada.submit(FOR_EVER)
    ada.when(late, is_running)
    slurm.run("root", "scontrol", "update", f"JobId={late}", "EndTime=now+1")
    hungry = "x=$(head -c 60000000 /dev/zero | tr '\\0' x); sleep 600; echo $x"
    expected = {
        late: (State.FAILED, Cause.TIME_LIMIT, None),
        ada.submit("exit 3", name="a|b"): (State.FAILED, Cause.EXIT_CODE, 3),
        ada.submit("#SBATCH -o /missing/out"): (State.FAILED, Cause.NOT_STARTED, None),
        # Only with cgroups does Slurm say that it killed a job for its memory.
        ada.submit(hungry, memory_bytes=20 * MIB): (State.FAILED, Cause.SIGNAL, None),
        ada.submit("true"): (State.COMPLETED, None, 0),
    }
    array = ada.submit(f"[ $SLURM_ARRAY_TASK_ID = 1 ] || {FOR_EVER}", array="1-2")
    no_accounting = slurm.client_env(
        AccountingStorageType="accounting_storage/none",
        AccountingStorageEnforce=None,
        AccountingStorageTRES=None,
        AccountingStoreFlags=None,
    )
    unaccounted = live_account(slurm, "ada", env=no_accounting)

    def outcomes(account):
        jobs = map(account.outcome, expected)
        return {job.id: (job.state, job.cause, job.exit_code) for job in jobs}

    assert outcomes(unaccounted) == expected
    assert unaccounted.adapter.require(Accounts).list_accounts("ada") == ()
    assert unaccounted.adapter.require(AccountedUsage).settings() is None
    with slurm.configured(MinJobAge=2):
        wait_for(lambda: not {*expected, f"{array}_1"} & set(listed(ada)), timeout=120)

    wait_for(lambda: len(ada.adapter.look_up(list(expected)).jobs) == len(expected))
    assert outcomes(ada) == expected
    assert {name: job.state for name, job in ada.jobs(array).items()} == {
        f"{array}_1": State.COMPLETED,
        f"{array}_2": State.RUNNING,
    }
    assert unaccounted.adapter.look_up(list(expected)).jobs == ()
    forgotten = ada.job(late)
    assert dict(ada.adapter.require(JobDetails).details(forgotten).attributes)["State"] == "TIMEOUT"
    with pytest.raises(NotFound):
        unaccounted.adapter.require(JobDetails).details(forgotten)


def test_accounting_that_is_down_is_no_error(slurm, ada):
    job_id = slurm.sbatch("ada", *HELD)
    with slurm.accounting_stopped():
        assert [job.id for job in ada.adapter.look_up([job_id, "999999"]).jobs] == [job_id]


def test_dead_controller_is_unreachable_and_takes_no_job(slurm):
    ada = live_account(slurm, "ada", env=slurm.client_env(MessageTimeout=1))
    job_id = slurm.sbatch("ada", *HELD)
    with slurm.controller_stopped():
        for request in (
            ada.adapter.list_jobs,
            ada.adapter.require(Inventory).list_nodes,
            lambda: ada.adapter.look_up([job_id]),
            lambda: stop(ada.adapter, [job_id]),
        ):
            with pytest.raises(Unreachable, match="Unable to contact"):
                request()
        with pytest.raises(Refused, match="connect failure"):
            ada.submit("true")
    assert ada.job(job_id).state is State.HELD


def test_submit_that_times_out_is_no_refusal_because_the_job_may_be_accepted(slurm):
    ada = live_account(slurm, "ada", env=slurm.client_env(MessageTimeout=1))
    with slurm.controller_frozen():
        with pytest.raises(Unreachable, match="timed out"):
            ada.submit("#SBATCH --hold", name="accepted late")
        with pytest.raises(Unreachable, match="timed out"):
            ada.adapter.look_up(["999999"])
    patient = live_account(slurm, "ada")
    (job,) = wait_for(lambda: [j for j in listed(patient).values() if j.name == "accepted late"])
    assert job.directory == str(ada.directory)
