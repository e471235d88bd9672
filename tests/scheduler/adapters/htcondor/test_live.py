"""What is particular to HTCondor, on a real pool."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase

import pytest

from scheduler.adapters.capabilities import History, JobDetails, SpooledOutput, StepUsage
from scheduler.adapters.htcondor import HTCondorAdapter
from scheduler.model.controls import Control, Order
from scheduler.model.errors import NotFound, Refused, Unreachable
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


# The tests below give the pool, or a user's profile, the settings of a centre.


def gone_to_history(account):
    """The id of a cluster whose jobs have gone to history without ever running."""
    cluster = account.submit("true", arguments=("hold=true",))
    stop(account.adapter, [cluster])
    wait_for(lambda: not account.adapter.look_up_in_queue([cluster]).jobs)
    return cluster


def test_profile_chooses_the_schedd_only_for_a_personal_portal(ada, htcondor):
    names = ("_CONDOR_SCHEDD_HOST", "_condor_SCHEDD_HOST")
    for name in names:
        user = live_account(htcondor, "ada", profile=f"export {name}=second@localhost")
        with pytest.raises(Unreachable, match="second@localhost"):
            user.adapter.list_jobs()
        user.adapter.installation = replace(user.adapter.installation, is_shared=True)
        assert user.job(gone_to_history(user)).state is State.CANCELLED

    configured = htcondor.env | {names[0]: "third@localhost"}
    user.adapter.installation = replace(user.adapter.installation, env=configured)
    with pytest.raises(Unreachable, match="third@localhost"):
        user.adapter.list_jobs()


def test_outcome_comes_from_the_schedd_if_its_history_is_elsewhere_or_private(ada, htcondor):
    since, cluster = datetime.now(UTC), gone_to_history(ada)
    # This login node has no schedd of its own, and finds the pool's by SCHEDD_NAME.
    (htcondor.directory / "old_history").touch()
    settings = {"HISTORY": htcondor.directory / "old_history", "SCHEDD_ADDRESS_FILE": "/nowhere"}
    env = htcondor.env | {f"_CONDOR_{name}": str(value) for name, value in settings.items()}
    elsewhere = live_account(htcondor, "ada", env=env)
    assert counts(elsewhere, cluster) == {"0": (State.CANCELLED, 1)}

    (htcondor.directory / "spool/history").chmod(0o600)
    try:
        past = ada.adapter.require(History).past_jobs("ada", since).jobs
    finally:
        (htcondor.directory / "spool/history").chmod(0o644)
    assert f"{cluster}.0" in {job.id for job in past}


def test_job_that_reaches_history_late_and_a_damaged_one_hide_no_other(ada, htcondor):
    # This stands for a job that completed long ago, and was left in the queue until now.
    kept = ada.submit("true", arguments=("hold=true",))
    htcondor.run("ada", "condor_qedit", kept, "CompletionDate=1700000000")
    since = datetime.now(UTC) - timedelta(minutes=1)
    batch = ada.submit("true", array="1-2", arguments=("hold=true",))
    for job_id in (f"{batch}.0", kept, f"{batch}.1"):
        stop(ada.adapter, [job_id])
        wait_for(lambda: not htcondor.run("ada", "condor_q", job_id, "-af", "ProcId"))  # noqa: B023
    assert htcondor.run("ada", "condor_history", batch, "-af", "ProcId").split() == ["1"]
    with (htcondor.directory / "spool/history").open("a") as history:
        history.write('Cmd = "/cut off\n*** ClusterId = 999 ProcId = 0 Owner = "ben"\n')

    found = ada.adapter.look_up([batch], since)
    assert (sum(job.task_count for job in found.jobs), found.unreadable) == (2, ())
    past = ada.adapter.require(History).past_jobs("ada", since)
    assert sum(job.task_count for job in past.jobs if job.submission_id == batch) == 2
    assert past.unreadable == ()


def test_wrappers_that_print_change_no_answer(ada, htcondor):
    wrappers = htcondor.directory / "wrappers"
    wrappers.mkdir()
    for name in ("submit", "q", "history", "config_val", "hold", "qedit", "rm"):
        (wrappers / f"condor_{name}").write_text(
            "#!/bin/sh\necho 'Welcome to OSG Connect'; echo 'How to connect: see the wiki' >&2\n"
            f'exec {htcondor.bin}/condor_{name} "$@"\n'
        )
        (wrappers / f"condor_{name}").chmod(0o755)
    ada.adapter.installation = replace(ada.adapter.installation, bin=str(wrappers))

    cluster = ada.submit("true", arguments=("requirements=false",))
    for control in (Control.LOWER_PRIORITY, Control.HOLD, Control.STOP):
        assert ada.adapter.control(Order(control), [cluster]) == {}
    assert dict(ada.outcome(cluster).facts)["Priority"] == "-20"


def test_blocked_and_preparing_tasks_wait_and_can_be_held(ada, htcondor):
    """This version never gives these states of version 25 itself, but it lets them be set."""
    cluster = ada.submit("true", array="1-3", arguments=("requirements=false",))
    for process, status in ((0, 9), (1, 10)):
        htcondor.run("ada", "condor_qedit", f"{cluster}.{process}", f"JobStatus={status}")
    assert counts(ada, cluster) == {"idle": (State.QUEUED, 3)}
    assert ada.job(cluster).native_state == "Blocked"
    assert ada.adapter.control(Order(Control.HOLD), [f"{cluster}.idle"]) == {}
    assert counts(ada, cluster) == {"held-1": (State.HELD, 3)}


def test_policies_of_an_access_point_warn_rewrite_and_refuse(ada, htcondor):
    policies = """
        SUBMIT_FACTORY_JOBS_BY_DEFAULT = true
        JOB_TRANSFORM_NAMES = Project
        JOB_TRANSFORM_Project = SET ProjectName "Assigned"
        SUBMIT_REQUIREMENT_NAMES = Small Advice
        SUBMIT_REQUIREMENT_Small = RequestCpus < 4
        SUBMIT_REQUIREMENT_Small_REASON = "Ask for fewer than 4 cores"
        SUBMIT_REQUIREMENT_Advice = false
        SUBMIT_REQUIREMENT_Advice_IS_WARNING = true
        SUBMIT_REQUIREMENT_Advice_REASON = "Error reports go to the help desk"
    """
    with htcondor.configured(policies):
        with pytest.raises(Refused, match="4 cores"):
            ada.submit("true", cores=4)
        job = ada.outcome(ada.submit("exit 3", account="Asked"))
    assert (job.account, job.exit_code, job.is_range) == ("Assigned", 3, False)
