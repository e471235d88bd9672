"""What Torque and PBS Pro must both make of their replies."""

import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.adapters.capabilities import Inventory, JobDetails, Privacy, StepUsage
from scheduler.adapters.pbs import ids, values
from scheduler.adapters.shared.times import write_duration
from scheduler.adapters.torque import TorqueAdapter
from scheduler.model.commands import Reply
from scheduler.model.controls import Control, Order
from scheduler.model.errors import NotFound, Refused, Unreachable
from scheduler.model.records import JobRecord
from scheduler.model.states import Cause, State
from scheduler.notation import hostlists
from tests.scheduler.adapters.pbs.stand_ins import (
    answering,
    both,
    exchanges,
    listed,
    only_job,
    recorded,
    sample,
    seeded,
    written,
)
from tests.support.adapters.stopping import stop

RUNNING = {
    "Job_Name": "a",
    "Job_Owner": "ada@head",
    "job_state": "R",
    "exec_host": "n1/0",
    "ctime": "1798218879",
    "Resource_List": {"walltime": "01:00:00", "nodes": "1", "ncpus": "1"},
}


def record(job_id):
    return JobRecord(id=job_id, submission_id=job_id, state=State.RUNNING)


@both
@pytest.mark.parametrize(
    ("stem", "state", "cause", "exit_code", "has_started"),
    [
        ("done_exit0", State.COMPLETED, None, 0, True),
        ("done_exit3", State.FAILED, Cause.EXIT_CODE, 3, True),
        ("done_walltime", State.FAILED, Cause.TIME_LIMIT, None, True),
        ("done_deleted_running", State.CANCELLED, None, None, True),
        ("done_deleted_queued", State.CANCELLED, None, None, False),
        ("done_dependency_failed", State.FAILED, Cause.NOT_STARTED, None, False),
        ("dependency", State.BLOCKED, None, None, False),
        ("waiting", State.BLOCKED, None, None, False),
        ("held", State.HELD, None, None, False),
        ("queued", State.QUEUED, None, None, False),
        ("suspended", State.SUSPENDED, None, None, True),
    ],
)
def test_recorded_states(pbs, stem, state, cause, exit_code, has_started):
    (job,) = listed(pbs, sample(pbs, stem)).values()
    assert (job.state, job.cause, job.exit_code) == (state, cause, exit_code)
    assert (bool(job.started_at), bool(job.ended_at)) == (has_started, state.is_final)
    assert job.reason or state not in (State.QUEUED, State.BLOCKED, State.HELD)


@both
def test_running_job_on_two_nodes(pbs):
    reply = sample(pbs, "running_2nodes")
    job = listed(pbs, reply)["4.head"]
    assert (job.name, job.user, job.account) == ("mpi_run", "ada", "chem-2026")
    assert (job.nodes, job.node_count, job.cpus) == ("node[01-02]", 2, 6)
    assert (job.time_limit_seconds, job.directory, job.reason) == (3600, "/home/ada", "")

    adapter = answering(pbs, reply, reply)
    (step,) = adapter.require(StepUsage).step_usage(["4.head"])
    assert (step.job, step.cpu_seconds, set(step.nodes)) == ("4.head", 0, {"node01", "node02"})
    assert (step.memory_bytes / 1024, step.clock) in [(12064, 7), (8336, 10)]
    details = adapter.require(JobDetails).details(job)
    assert {each.name: each.requested for each in details.resources}["walltime"] == "01:00:00"
    assert not any("Variable_List" in name for name, _ in details.attributes)
    assert adapter.commands[0].env["TZ"] == "UTC"


@both
def test_array_has_its_started_tasks_and_one_range(pbs):
    jobs = listed(pbs, sample(pbs, "array_tasks"))
    assert list(jobs) == ["9[1].head", "9[2].head", "9[3].head", "9[4].head", "9[].head[5-6]"]
    assert [job.exit_code for job in jobs.values()] == [0, 3, None, None, None]
    assert {(job.submission_id, job.name) for job in jobs.values()} == {("9[].head", "sweep")}
    rest = jobs["9[].head[5-6]"]
    assert (rest.is_range, rest.task_count, rest.started_at) == (True, 2, None)


@both
def test_requeued_task_is_not_folded_again(pbs):
    again = RUNNING | {"job_state": "Q", "start_count": 1, "run_count": 1, "exit_status": -3}
    jobs = listed(pbs, written(pbs, {"9[1].a.example.org": again, "9[2].a.example.org": {}}))
    assert list(jobs) == ["9[1].a.example.org", "9[].a.example.org[2]"]
    job = jobs["9[1].a.example.org"]
    assert (job.state, job.restarts, job.nodes) == (State.QUEUED, 1, "")


@both
def test_details_of_a_range_are_those_of_its_first_task(pbs):
    adapter = answering(pbs, sample(pbs, "array_tasks"))
    assert (
        dict(adapter.require(JobDetails).details(record("9[].head[5-6]")).attributes)["Job_Id"]
        == "9[5].head"
    )
    assert adapter.commands[0].argv[-1] == "9[5].head"


@both
def test_details_explain_a_wait_and_tell_of_a_forgotten_job(pbs):
    replies = sample(pbs, "dependency"), sample(pbs, "running_2nodes")
    details = answering(pbs, *replies).require(JobDetails).details(record("8.head"))
    assert "afterok:4.head" in details.explanation
    with pytest.raises(NotFound):
        answering(pbs, exchanges(pbs)["unknown job"][1]).require(JobDetails).details(
            record("99999.head")
        )


@both
def test_known_jobs_are_found_beside_an_unknown_one(pbs):
    complaint = exchanges(pbs)["unknown job"][1].stderr
    adapter = answering(pbs, Reply(153, sample(pbs, "known_and_unknown"), complaint))
    listing = adapter.look_up(["7.head", "99999", "8.head", "all", "-a", "batch@head"])
    assert ([job.id for job in listing.jobs], listing.unreadable) == (["7.head", "8.head"], ())
    assert adapter.commands[0].argv[-4:] == ("-t", "7.head", "99999", "8.head")


@both
def test_silence_about_a_job_is_no_proof_that_it_has_gone(pbs):
    (entry,) = answering(pbs, written(pbs, {})).look_up(["5.head"]).unreadable
    assert "5.head" in entry


@both
def test_job_is_found_when_the_server_spells_its_name_in_full(pbs):
    (job,) = answering(pbs, written(pbs, {"5.head.example.org": RUNNING})).look_up(["5.head"]).jobs
    assert (job.id, job.submission_id) == ("5.head.example.org", "5.head")


@both
def test_banner_and_odd_entry_hide_no_job(pbs):
    reply = b"Welcome {ada} <3\n" + written(pbs, {"what": RUNNING, "2.head": RUNNING})
    listing = answering(pbs, reply).list_jobs()
    assert ([job.id for job in listing.jobs], listing.unreadable) == (["2.head"], ("what",))


@both
def test_every_recorded_submission(pbs):
    submissions = [each for each in exchanges(pbs).values() if re.search(r"\bqsub ", each[0])]
    assert len(submissions) > 40
    for _, reply in submissions:
        if reply.exit_code == 0:
            assert answering(pbs).read_submit_reply(reply) == reply.text.strip()
            continue
        with pytest.raises(Refused, match="qsub") as refusal:
            answering(pbs).read_submit_reply(reply)
        assert "usage:" not in str(refusal.value)


@both
def test_submission_amid_a_banner_or_with_a_lost_answer(pbs):
    adapter = answering(pbs)
    assert adapter.read_submit_reply(Reply(0, b"Hours left:\n12.head\n350.5\n")) == "12.head"
    with pytest.raises(Unreachable):
        adapter.read_submit_reply(Reply(1, b"", b"qsub: End of File\n"))


@both
def test_every_recorded_deletion(pbs):
    for case, (command, reply) in exchanges(pbs).items():
        if not command.startswith("qdel"):
            continue
        expected = {"delete another user's job": Refused, "server down: delete": Unreachable}
        if case in expected:
            with pytest.raises(expected[case]):
                stop(answering(pbs, reply), ["11.head"])
        else:
            stop(answering(pbs, reply), ["11.head"])


@both
@pytest.mark.parametrize("text", ["all", "-p", "", "4.head all", "4@other", "9[].head[3-1]", "٤"])
def test_only_ids_are_stopped(pbs, text):
    adapter = answering(pbs, b"")
    assert list(adapter.control(Order(Control.STOP), ["4.head", text])) == [text]
    assert adapter.commands[0].argv == ("qdel", "4.head")


@both
def test_recorded_queues_and_privacy(pbs):
    server = recorded(pbs, "qstat_Bf.txt")
    reply = recorded(pbs, "qstat_Qf.txt" if pbs is TorqueAdapter else "qstat_Qf.json")
    queues = {
        each.name: each for each in answering(pbs, server, reply).require(Inventory).list_queues()
    }
    assert (queues.pop("debug").time_limit_seconds, queues.pop("closed").is_open) == (1800, False)
    assert [(each.is_default, each.is_open) for each in queues.values()] == [(True, True)]

    private = server.replace(b"query_other_jobs = True", b"operators = root@a,po\n\trtal@*")
    assert answering(pbs, server).require(Privacy).private_data() == {}
    assert "query_other_jobs" in answering(pbs, private).require(Privacy).private_data()["jobs"]
    assert answering(pbs, private).require(Privacy).missing_privilege("portal") == ""
    assert "operators += ada" in answering(pbs, private).require(Privacy).missing_privilege("ada")


@both
@seeded
@given(
    dropped=st.sets(st.sampled_from(list(RUNNING))),
    changed=st.dictionaries(
        st.sampled_from([*RUNNING, "novel", "exit_status", "Exit_status", "stime", "start_time"]),
        st.text("019:-+/=[]. QCFZé", max_size=25),
    ),
)
def test_no_change_of_fields_loses_a_job(pbs, dropped, changed):
    attributes = {name: each for name, each in RUNNING.items() if name not in dropped} | changed
    job = only_job(pbs, **attributes)
    assert job.state.is_final <= (attributes.get("job_state") in ("C", "F"))


@both
@seeded
@given(noise=st.binary(max_size=40), at=st.floats(0, 1))
def test_no_bytes_make_an_empty_queue_or_a_crash(pbs, noise, at):
    whole = sample(pbs, "running_2nodes")
    cut = int(at * (len(whole) - 3))
    for reply in (noise, whole[:cut], whole[:cut] + noise + whole[cut:]):
        with suppress(Unreachable):
            listing = answering(pbs, reply, recorded(pbs, "qstat_Bf.txt")).list_jobs()
            assert listing.jobs or listing.unreadable
            assert len(reply) >= len(whole)


@both
@seeded
@given(numbers=st.lists(st.integers(0, 120), min_size=1, max_size=20))
def test_host_lists(pbs, numbers):
    names = [f"n{number:03}" for number in numbers]
    job = only_job(pbs, job_state="R", exec_host="+".join(f"{name}/0" for name in names))
    assert sorted(hostlists.expand(job.nodes)) == sorted(set(names))
    assert job.node_count == len(set(names))


@seeded
@given(indices=st.sets(st.integers(0, 300), min_size=1))
def test_range_ids(indices):
    array, ranges = ids.read_target(ids.range_id("9[].head.example.org", indices))
    assert array.submission_id == "9[].head.example.org"
    bounds = [[int(end) for end in each.split("-")] for each in ids.without_steps(ranges)]
    assert {index for each in bounds for index in range(each[0], each[-1] + 1)} == indices


@seeded
@given(size=st.integers(1, 2**55), seconds=st.integers(0, 10**8))
def test_sizes_and_durations(size, seconds):
    assert 0 <= values.read_size(values.write_size(size)) - size < 1024
    assert values.read_duration(write_duration(seconds)) == seconds


def test_other_forms_of_sizes_and_durations():
    assert list(map(values.read_size, ["2MW", "37M", "7", "1.5gb"])) == [2**24, 37 << 20, 7, None]
    assert list(map(values.read_duration, ["90", "1:30", "1:00:00:00"])) == [90, 90, 86400]
