"""Hours, run times and node states are those that the scheduler gives."""

from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from jobs.active.access.viewer import Viewer
from jobs.active.models import QueueEntry
from jobs.clusters.connecting import connections
from jobs.clusters.models import ClusterStatus
from jobs.usage.hours import totals
from jobs.usage.hours.periods import Period
from jobs.usage.hours.scopes import HoursFilters
from scheduler.model.records import NodeRecord, NodeState
from tests.jobs.active.scripted import job
from tests.jobs.active.test_on_slurm import AsAda
from tests.support.portals.in_process import page_of
from tests.support.portals.personal import slurm_config
from tests.support.waiting import wait_for


def entry(jobdeck, job_id, cluster="oakley"):
    return jobdeck.request("GET", f"queue/{cluster}/{job_id}").json()


def wait_until(jobdeck, job_id, state, cluster="oakley"):
    jobdeck.poll_until(lambda: entry(jobdeck, job_id, cluster).get("state") == state)


def let_pass(seconds):
    """Schedulers count whole seconds, so some have to pass for there to be a figure."""
    until = timezone.now() + timedelta(seconds=seconds)
    wait_for(lambda: timezone.now() > until)


def core_seconds(jobdeck, job_id, cluster="oakley"):
    """Return the job's core-seconds by Jobdeck's own records, without other tests' jobs."""
    QueueEntry.with_batches.exclude(submission_id=job_id).delete()
    period = Period.of_length(timedelta(days=1), "The last day")
    hours = totals.add_up(Viewer(jobdeck.user), HoursFilters(cluster=cluster), period, ["user"])
    jobdeck.take_messages()
    assert hours.total.jobs in (0, 1)
    return round(3600 * hours.total.core_hours)


def accounted(slurm, job_id, column):
    arguments = ("-DXnP", f"--jobs={job_id}", f"--format={column}")
    return slurm.run("root", "sacct", *arguments).splitlines()


@pytest.fixture
def as_ada(jobdeck, monkeypatch):
    monkeypatch.setattr(connections, "this_machine", AsAda())


@pytest.fixture
def on_slurm(jobdeck, slurm):
    jobdeck.configure(slurm_config(slurm))
    slurm.cancel_all()
    yield
    slurm.cancel_all()


@pytest.mark.usefixtures("on_slurm", "as_ada")
def test_hours_before_a_requeue_count_whether_or_not_a_poll_saw_them(jobdeck, slurm, monkeypatch):
    def own_total():
        return round(3600 * jobdeck.call("GET", "clusters/oakley/you")["core_hours"])

    job_id = slurm.sbatch("ada", "--requeue", "--cpus-per-task=3", "--wrap=sleep 600")
    wait_until(jobdeck, job_id, "running")
    let_pass(2)
    slurm.run("ada", "scontrol", "requeue", job_id)
    wait_until(jobdeck, job_id, "queued")
    assert core_seconds(jobdeck, job_id) >= 6

    slurm.run("root", "scancel", job_id)
    wait_for(lambda: "CANCELLED" in "".join(accounted(slurm, job_id, "State")))
    expected = sum(map(int, accounted(slurm, job_id, "CPUTimeRAW")))
    wait_until(jobdeck, job_id, "cancelled")
    jobdeck.poll()
    assert core_seconds(jobdeck, job_id) == own_total() == expected

    QueueEntry.with_batches.all().delete()  # so that a poll first sees it after the requeue
    jobdeck.poll()
    jobdeck.poll()
    assert core_seconds(jobdeck, job_id) == own_total() == expected

    # sacct finds a job by its id some seconds before it finds it by its state.
    by_state = ("-DXnP", "--state=CA", "--starttime=now-1hour", "--endtime=now", "--format=JobID")
    wait_for(lambda: job_id in slurm.run("ada", "sacct", *by_state).split())
    QueueEntry.with_batches.all().delete()  # and so that only accounting has it
    monkeypatch.setattr("jobs.clusters.polls.polling.poll_soon", lambda *_: None)
    jobdeck.call("GET", "history")
    jobdeck.work()
    assert core_seconds(jobdeck, job_id) == own_total() == expected


@pytest.fixture(params=["NONE", "/bin/sleep 3"], ids=["at once", "after a prolog"])
def prolog(request, gridengine):
    def set_prolog(command):
        gridengine.run("root", "qconf", "-mattr", "queue", "prolog", command, "all.q", "short.q")

    set_prolog(request.param)
    yield
    set_prolog("NONE")


@pytest.mark.usefixtures("as_ada", "prolog")
def test_hours_before_a_requeue_on_grid_engine(jobdeck, gridengine):
    jobdeck.configure(gridengine.config("oakley", "Rocks"))
    twice = '[ "$RESTARTED" = 1 ] && exit; sleep 2; exit 99'
    job_id = gridengine.qsub("ada", twice, "-r", "y")

    wait_until(jobdeck, job_id, "completed")

    lines = map(str.split, gridengine.run("ada", "qacct", "-j", job_id).splitlines())
    seconds = [float(each[1].rstrip("s")) for each in lines if each[:1] == ["ru_wallclock"]]
    assert len(seconds) == 2
    assert QueueEntry.objects.filter(submission_id=job_id).count() == 1
    assert core_seconds(jobdeck, job_id) == sum(seconds) >= 2


@pytest.mark.usefixtures("on_slurm")
def test_time_suspended_is_not_time_run_and_a_node_with_a_job_is_draining(jobdeck, slurm):
    def node_state():
        ClusterStatus.objects.update(inventory_at=None)
        jobdeck.poll()
        return jobdeck.call("GET", "clusters/oakley/nodes")["items"][2]["state"]

    made = jobdeck.new_job("#SBATCH --nodelist=node03 --time=10 --cpus-per-task=2\nsleep 600")
    job_id = jobdeck.wait_for_state(jobdeck.submit(made), "running").current_run.scheduler_id
    slurm.run("root", "scontrol", "update", "nodename=node03", "state=drain", "reason=fan")
    try:
        assert node_state() == "draining"
        assert "node03Drainingfan" in jobdeck.read("/clusters/oakley/")
        slurm.run("root", "scontrol", "suspend", job_id)
        let_pass(2)
        slurm.run("root", "scontrol", "resume", job_id)  # which no poll has seen
        jobdeck.poll()
        end = slurm.run("root", "env", "SLURM_TIME_FORMAT=%s", "squeue", "-hj", job_id, "-o%e")
        made.refresh_from_db()
        assert made.current_run.deadline == datetime.fromtimestamp(int(end), UTC)

        slurm.run("root", "scancel", job_id)
        jobdeck.wait_for_state(made, "cancelled")
        wait_for(lambda: node_state() == "drained")
    finally:
        slurm.run("root", "scontrol", "update", "nodename=node03", "state=resume")

    wait_for(lambda: "CANCELLED" in "".join(accounted(slurm, job_id, "State")))
    [elapsed] = map(int, accounted(slurm, job_id, "ElapsedRaw"))
    assert entry(jobdeck, job_id)["run_seconds"] == elapsed
    assert core_seconds(jobdeck, job_id) == 2 * elapsed
    assert f"{elapsed}s of 10m" in jobdeck.read(page_of(made))


def test_time_suspended_on_the_built_in_queue(jobdeck):
    made = jobdeck.wait_for_state(jobdeck.submit(jobdeck.new_job("sleep 600")), "running")
    job_id = made.current_run.scheduler_id
    jobdeck.call("POST", f"queue/local/{job_id}/suspend")
    wait_until(jobdeck, job_id, "suspended", "local")
    let_pass(2)
    jobdeck.call("POST", f"queue/local/{job_id}/stop")
    wait_until(jobdeck, job_id, "cancelled", "local")

    found = entry(jobdeck, job_id, "local")
    started, ended = (datetime.fromisoformat(found[name]) for name in ("started_at", "ended_at"))
    assert found["run_seconds"] <= round((ended - started).total_seconds()) - 2


def test_what_polls_saw_counts_where_the_scheduler_tells_nothing(oakley, monkeypatch):
    jobdeck, start = oakley.jobdeck, oakley.moment(600)

    def at(minutes, state, started=None, **facts):
        monkeypatch.setattr(timezone, "now", lambda: start + timedelta(minutes=minutes))
        began = None if started is None else start + timedelta(minutes=started)
        listed = job(1, state, started_at=began, nodes="node01" if began else "", cpus=2, **facts)
        oakley.scheduler.queue = [listed]
        jobdeck.poll()

    at(0, "running", 0)
    at(10, "suspended", 0)
    at(15, "suspended", 0, reason="again")
    assert "Time used 10m" in jobdeck.read("/active/oakley/1/")
    assert core_seconds(jobdeck, "1") == 2 * 10 * 60
    at(30, "running", 0)
    at(40, "queued")
    assert core_seconds(jobdeck, "1") == 2 * 20 * 60

    at(100, "running", 100, restarts=1)
    at(110, "suspended", 100, restarts=1)
    at(140, "running", 100, restarts=1)
    ended_at = start + timedelta(minutes=150)
    at(150, "completed", 100, restarts=1, ended_at=ended_at, cpu_seconds=2 * 20 * 60)
    assert [entry(jobdeck, 1)[name] for name in ("run_seconds", "efficiency")] == [20 * 60, 1]
    assert core_seconds(jobdeck, "1") == 2 * 40 * 60


def test_history_sorts_by_the_time_run(oakley):
    oakley.record(1, start=60, end=0, suspended_seconds=50 * 60)
    oakley.record(2, start=30, end=0)
    oakley.jobdeck.poll()
    found = oakley.jobdeck.call("GET", "history?sort=run-time")["items"]
    assert [(each["id"], each["run_seconds"]) for each in found] == [("1", 600), ("2", 1800)]


@pytest.mark.parametrize(("allocated", "state"), [(1, "draining"), (0, "drained")])
def test_closed_node_of_any_scheduler_is_draining_while_it_has_jobs(allocated, state):
    node = NodeRecord(name="n", state=NodeState.DRAINED, cpus=2, cpus_allocated=allocated)
    assert node.state == state
