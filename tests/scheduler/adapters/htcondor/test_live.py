"""What is particular to HTCondor, on a real pool."""

from dataclasses import replace
from fnmatch import fnmatchcase

import pytest

from scheduler.adapters.capabilities import JobDetails, SpooledOutput, StepUsage
from scheduler.adapters.htcondor import HTCondorAdapter
from scheduler.model.controls import Control, Order
from scheduler.model.errors import NotFound, Refused
from scheduler.model.requests import JobOptions, Stream, Submission
from scheduler.model.states import Cause, State
from tests.support.adapters.accounts import live_account
from tests.support.adapters.stopping import stop
from tests.support.waiting import wait_for

MEBIBYTE = 1024**2
NOTHING_SHARED = ("-append", "should_transfer_files=YES")
GUIDE = """\
executable = hello.sh
arguments = $(Process)
stem = hello_$(Cluster)_$(Process)
log = $(stem).log
output = $(stem).out
error = $(stem).err
+JobDurationCategory = "Medium"
requirements = (OSGVO_OS_STRING == "RHEL 9")
request_memory = 64MB
request_disk = 1MB
queue 3
"""


@pytest.fixture
def ada(htcondor):
    yield live_account(htcondor, "ada")
    htcondor.cancel_all()


def described(account, text, /, *, name="test", file_name="job.sub", **options):
    account.write(file_name, text)
    return Submission(
        name=name,
        directory=str(account.directory),
        script=file_name,
        script_text=text,
        options=JobOptions(**options),
    )


def outputs(account, submission, cluster):
    logs = account.adapter.log_patterns(submission, cluster, account.user)
    patterns = [log.pattern for log in logs if log.stream is Stream.OUTPUT]
    files = sorted(account.directory.rglob("*"))
    return [path.read_text() for path in files if any(fnmatchcase(str(path), p) for p in patterns)]


def counts(account, cluster):
    return {
        job_id.partition(".")[2]: (job.state, job.task_count)
        for job_id, job in account.jobs(cluster).items()
    }


def attributes(account, job):
    return dict(account.adapter.require(JobDetails).details(job).attributes)


def test_batch_of_an_uploaded_executable_has_three_tasks_and_outputs(ada):
    ada.write("hello.sh", '#!/bin/bash\necho "Hello $1"\n', mode=0o644)
    submission = described(ada, GUIDE)
    cluster = ada.send(submission)
    tasks = ada.finished(cluster)

    assert sorted(tasks) == [f"{cluster}.{process}" for process in range(3)]
    assert {(job.state, job.batch_size) for job in tasks.values()} == {(State.COMPLETED, 3)}
    assert outputs(ada, submission, cluster) == ["Hello 0\n", "Hello 1\n", "Hello 2\n"]
    details = ada.adapter.require(JobDetails).details(tasks[f"{cluster}.1"])
    assert dict(details.attributes)["Args"] == "1"
    assert 'OSGVO_OS_STRING == "RHEL 9"' in dict(details.attributes)["Requirements"]
    table = {row.name: row for row in details.resources}
    assert (table["Memory (MB)"].requested, table["Memory (MB)"].allocated) == ("64", "128")
    assert "TimeSlotBusy (s)" in table  # which only the log has
    with pytest.raises(NotFound):
        ada.adapter.require(JobDetails).details(replace(tasks[f"{cluster}.1"], id=f"{cluster}.7"))


def test_options_override_every_way_of_asking_before_every_queue(ada):
    text = """\
executable = /bin/true
hold = true
+JobBatchName = "own"
MY.JobDurationCategory = "Medium"
+ProjectName = "Old"
request_disk = 1GB
allowed_execute_duration = 5
periodic_remove = NumJobStarts > 7
queue
+RequestMemory = 10
RequestCpus = 4
request_disk = 2GB
+JobDurationCategory = "Medium"
queue 2
"""
    options = {"memory_bytes": 256 * MEBIBYTE, "disk_bytes": 3 * MEBIBYTE, "cores": 2, "gpus": 1}
    options |= {"duration_category": "Long", "account": "New", "time_limit_seconds": 60}
    name = '-a "b" $(Cluster) é\\'
    cluster = ada.send(
        described(ada, text, name=name, file_name="-a=b.sub", priority=-3, **options)
    )

    (held,) = ada.jobs(cluster).values()
    assert (held.state, held.task_count, held.batch_size) == (State.HELD, 3, 3)
    assert held.name == ada.adapter.job_name(name) == "-a _b_ _(Cluster) é_"
    assert "on hold" in held.reason
    expected = {"RequestMemory": "256", "RequestDisk": "3072", "RequestCpus": "2", "JobPrio": "-3"}
    expected |= {"JobDurationCategory": "Long", "ProjectName": "New", "AllowedJobDuration": "60"}
    for process in (0, 2):
        found = attributes(ada, replace(held, id=f"{cluster}.{process}", is_range=False))
        assert {key: found[key] for key in expected} == expected
        assert "NumJobStarts > 7" in found["PeriodicRemove"]
        assert "AllowedExecuteDuration" not in found
    assert (ada.directory / "-a=b.sub").read_text() == text

    stop(ada.adapter, [held.id])
    (removed,) = ada.finished(cluster).values()
    assert (removed.state, removed.task_count, removed.started_at) == (State.CANCELLED, 3, None)
    assert attributes(ada, removed)["JobStatus"] == "3"


def test_time_limit_ends_the_job_as_failed(ada):
    by_option = ada.submit("sleep 600", time_limit_seconds=1)
    by_directive = ada.send(ada.from_starter("sleep 600", time_limit_seconds=1))
    for cluster in (by_option, by_directive):
        job = ada.outcome(cluster)
        assert (job.state, job.cause, job.exit_code) == (State.FAILED, Cause.TIME_LIMIT, None)
        assert "exceeded allowed job duration" in job.reason


@pytest.mark.parametrize("kind", ["starter", "script"])
def test_without_a_shared_file_system_only_what_was_written_comes_back(ada, kind):
    body = f"""\
[[ $PWD != "{ada.directory}" ]] || exit 9
mkdir -p results/deep; cp data/in.txt "results/deep/a b.txt"; echo new >top.txt; echo 2 >>kept.txt
echo bad >.jobdeck/marker
echo edited >"{ada.directory}/data/in.txt"
echo done; cd /; exit 3"""
    for folder in ("data", "results", ".jobdeck"):
        ada.adapter.run(
            replace(ada.adapter.command("x"), argv=("mkdir", f"{ada.directory}/{folder}"))
        )
    before = {"data/in.txt": "in\n", "results/old": "old\n", ".jobdeck/marker": "good\n"}
    for name, text in (before | {"kept.txt": "1\n"}).items():
        ada.write(name, text)
    submission = ada.from_starter(body) if kind == "starter" else ada.submission(body)
    submission = ada.with_options(submission, arguments=NOTHING_SHARED)
    cluster = ada.send(submission)

    assert ada.outcome(cluster).exit_code == 3
    files = (path for path in ada.directory.rglob("*") if path.is_file())
    found = {
        str(path.relative_to(ada.directory)): path.read_text()
        for path in files
        if path.suffix not in (".log", ".sh", ".sub")
    }
    written = {"top.txt": "new\n", "kept.txt": "1\n2\n"}
    if kind == "script":
        written["results/deep/a b.txt"] = "in\n"
    assert found == before | written | {"data/in.txt": "edited\n"}
    assert outputs(ada, submission, cluster) == ["done\n"]


def test_array_replaces_the_queue_and_keeps_the_environment(ada):
    ada.write("say.sh", f'#!/bin/bash\necho "$WORD {HTCondorAdapter.dialect.task_id}"\n')
    text = "executable = say.sh\nenvironment = \"WORD='a b'\"\noutput = $(ProcId).out\nqueue 9\n"
    listed = described(ada, text, array="7,2-3")
    stepped = described(ada, text.replace(".out", ".txt"), file_name="b.sub", array="5-8:3%1")
    clusters = [ada.send(listed), ada.send(stepped)]

    assert [len(ada.finished(cluster)) for cluster in clusters] == [3, 2]
    assert outputs(ada, listed, clusters[0]) == ["a b 2\n", "a b 3\n", "a b 7\n"]
    assert outputs(ada, stepped, clusters[1]) == ["a b 5\n", "a b 8\n"]


def test_script_has_its_own_interpreter_and_any_name(ada):
    text = "#!/usr/bin/env perl\n#SBATCH --time=1\nprint qq($0\\n);\n"
    submission = described(ada, text, file_name='it\'s "é" $x=1.pl')
    cluster = ada.send(submission)
    assert ada.outcome(cluster).state is State.COMPLETED
    assert outputs(ada, submission, cluster) == [f"./{submission.script}\n"]


def test_tasks_that_are_not_materialised_are_counted_to_the_end(ada, htcondor):
    cluster = ada.submit("sleep 600", array="1-50000%1")
    running = (State.RUNNING, 1)
    wait_for(lambda: counts(ada, cluster) == {"0": running, "idle": (State.BLOCKED, 49_999)})
    waiting = ada.jobs(cluster)[f"{cluster}.idle"]
    assert waiting in ada.adapter.list_jobs().jobs
    assert "earlier ones" in ada.adapter.require(JobDetails).details(waiting).explanation
    with pytest.raises(Refused, match="Permission denied"):
        stop(live_account(htcondor, "ben").adapter, [waiting.id])

    stop(ada.adapter, [waiting.id])
    for control in (Control.HOLD, Control.RELEASE):  # which must not bring them back either
        ada.adapter.control(Order(control), [cluster])
    cancelled = {"1-49999": (State.CANCELLED, 49_999)}
    assert counts(ada, cluster) == {"0": running} | cancelled
    with htcondor.controller_stopped():
        pass  # a restart must not bring them back
    assert counts(ada, cluster) == {"0": running} | cancelled
    stop(ada.adapter, [cluster, f"{cluster}.1-49999"])
    wait_for(lambda: not ada.adapter.list_jobs().jobs)
    assert counts(ada, cluster) == {"0": (State.CANCELLED, 1)} | cancelled


def test_held_factory_is_a_held_range(ada, htcondor):
    cluster = ada.submit("true", array="1-5%1", arguments=("requirements=false",))
    wait_for(lambda: htcondor.run("ada", "condor_q", cluster, "-af", "ProcId"))
    htcondor.run("ada", "condor_hold", cluster)
    assert counts(ada, cluster) == {"held-1": (State.HELD, 1), "paused": (State.HELD, 4)}
    stop(ada.adapter, [f"{cluster}.paused"])
    assert counts(ada, cluster) == {"held-1": (State.HELD, 1), "1-4": (State.CANCELLED, 4)}


def test_waiting_and_held_jobs_are_explained(ada, htcondor):
    too_big = ada.submit("true", memory_bytes=900 * 1024**3)
    lacking = ada.submit("true", arguments=(*NOTHING_SHARED, "transfer_input_files=nosuch.txt"))
    held = ada.when(lacking, lambda job: job.state is State.HELD)

    assert "nosuch.txt" in held.reason
    assert ada.adapter.require(JobDetails).details(held).explanation == held.reason
    assert (
        "TARGET.Memory >= RequestMemory"
        in ada.adapter.require(JobDetails).details(ada.job(too_big)).explanation
    )
    assert ada.adapter.require(SpooledOutput).spooled_output(ada.job(too_big), Stream.OUTPUT) == b""
    with pytest.raises(Refused, match="Permission denied"):
        stop(live_account(htcondor, "ben").adapter, [too_big])


def test_running_jobs_give_their_output_and_usage(ada):
    body = "seq 100000; echo oops >&2; while ((SECONDS < 2)); do :; done; sleep 600"
    clusters = [ada.submit(body, arguments=NOTHING_SHARED), ada.submit(body)]
    # A job's memory is listed a moment after its start.
    moved, shared = (
        ada.when(each, lambda job: job.state is State.RUNNING and job.memory_bytes)
        for each in clusters
    )

    wait_for(
        lambda: ada.adapter.require(SpooledOutput).spooled_output(moved, Stream.ERRORS) == b"oops\n"
    )
    tail = ada.adapter.require(SpooledOutput).spooled_output(moved, Stream.OUTPUT)
    assert (len(tail), tail[-7:]) == (64 * 1024, b"100000\n")
    assert ada.adapter.require(SpooledOutput).spooled_output(shared, Stream.OUTPUT) == b""

    (first,) = wait_for(lambda: ada.adapter.require(StepUsage).step_usage([shared.id]))
    assert (first.job, first.nodes) == (shared.id, ("localhost",))
    assert first.memory_bytes > 0
    wait_for(
        lambda: ada.adapter.require(StepUsage).step_usage([shared.id])[0].clock > first.clock,
        timeout=20,
    )
    assert ada.adapter.require(StepUsage).step_usage_seconds() == 2
    assert ada.job(clusters[1]) == shared
    assert "Memory (MB)" in {
        row.name for row in ada.adapter.require(JobDetails).details(shared).resources
    }


def test_faulty_submit_files_are_refused(ada):
    with pytest.raises(Refused, match="Parse error"):
        ada.send(described(ada, "executable = /bin/true\n+ProjectName = \u201cA\u201d\nqueue\n"))
    with pytest.raises(Refused, match="queue"):
        ada.send(described(ada, "executable = /bin/true\n"))
    with pytest.raises(Refused, match="nosuch"):
        ada.send(described(ada, "executable = nosuch\nqueue\n"))
    assert ada.adapter.list_jobs().jobs == ()
