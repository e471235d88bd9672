"""Replies that were recorded or published, and variants written here to the same format."""

import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import History, Inventory, JobDetails, StepUsage
from scheduler.adapters.gridengine import GridEngineAdapter, ids, values
from scheduler.adapters.gridengine.capabilities import inventory
from scheduler.adapters.gridengine.listing import job_info, qacct, qstat
from scheduler.model.commands import Reply
from scheduler.model.controls import Control, Order
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import Refused, TimedOut, Unreachable
from scheduler.model.indices import Indices
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import NodeState
from scheduler.model.states import Cause, State
from scheduler.notation.hostlists import expand
from tests.support.adapters.stopping import stop
from tests.support.session.requirements import published

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def recorded(name):
    return (Path(__file__).with_name("recorded") / f"{name}.out").read_text()


def sample(name):
    return published(f"schedulers/gridengine/published/{name}").read_text()


def said(text, exit_code=0):
    return Reply(exit_code, text.encode())


def row(number=1, state="r", section="running", more="", **fields):
    fields = {"JB_job_number": number, "JB_owner": "ada", "state": state, **fields}
    inner = "".join(f"<{tag}>{value}</{tag}>" for tag, value in fields.items())
    return f'<job_list state="{section}">{inner}{more}</job_list>'


def queue(*rows):
    return f"<job_info><queue_info>{''.join(rows)}</queue_info><job_info></job_info></job_info>"


def listing(text):
    return qstat.listing(qstat.read_entries(said(text)), {}, {})


def answering(replies):
    """An adapter whose commands get the reply of the first pattern found in them."""
    commands = []

    def run(command):
        commands.append(line := " ".join(command.argv))
        reply = next(reply for pattern, reply in replies.items() if re.search(pattern, line))
        if isinstance(reply, Exception):
            raise reply
        return said(reply) if isinstance(reply, str) else reply

    return GridEngineAdapter(run, Installation()), commands


def attempt(name="qacct-ok", **fields):
    kept = [line for line in recorded(name).splitlines() if line.split()[0] not in fields]
    return "\n".join([*kept, *(f"{field} {value}" for field, value in fields.items()), ""])


def outcomes(text, **queued):
    return list(qacct.outcomes(qacct.read_attempts(text), queued))


def test_recorded_listing_asks_once_about_all_jobs_in_error():
    adapter, commands = answering(
        {
            " -j ": recorded("qstat-j-eqw-xml"),
            "-s h": recorded("empty-qstat-xml"),
            "": "Welcome to <the> cluster\n" + recorded("qstat-all-xml"),
        }
    )
    jobs = {job.id: job for job in adapter.list_jobs().jobs}

    busy = jobs["2"]
    assert (busy.user, busy.account, busy.queue, busy.nodes) == (
        "ada",
        "chem",
        "all.q",
        "localhost",
    )
    assert (busy.time_limit_seconds, busy.memory_bytes) == (600, 1024**3)
    assert busy.started_at == datetime(2026, 12, 25, 17, 2, 57, tzinfo=UTC)
    assert [job.task_count for job in jobs.values() if job.submission_id == "3"] == [1, 1, 3]
    assert jobs["3.[5-9:2]"].is_range
    assert (jobs["4"].state, jobs["5"].state) == (State.BLOCKED, State.HELD)
    assert jobs["7"].reason.startswith("can't open output file")
    assert jobs["15"].name == "<script>"
    assert [each for each in commands if " -j " in each] == ["qstat -xml -j 11,12,7"]


@pytest.mark.parametrize(
    ("letters", "state"),
    [
        ("qw Rq Rqw w", State.QUEUED),
        ("hqw hRq hRwq", State.HELD),
        ("Eqw Ehqw EhRqw", State.BLOCKED),
        ("r t Rr Rt hr dr dt dRr dRt", State.RUNNING),
        ("s ts S tS T tT Rs Rts RS RtS RT RtT ds dS dT dRs hs P", State.SUSPENDED),
    ],
)
def test_state_letters(letters, state):
    for each in letters.split():
        (job,) = listing(queue(row(state=each, section="pending"))).jobs
        assert (job.state, job.native_state, job.restarts) == (state, each, "R" in each)


def test_requeue_by_qmod_counts_though_its_record_has_no_times():
    no_times = {"qsub_time": "Thu Jan  1 00:00:00 1970", "start_time": "-/-", "end_time": "-/-"}
    (job,) = outcomes(attempt(failed="25  : rescheduling", **no_times) + attempt())
    assert (job.state, job.restarts, job.earlier_attempts) == (State.COMPLETED, 1, ())


def test_requeued_tasks_are_not_folded_again():
    jobs = listing(queue(row(state="Rq", tasks="1-2:1"), row(state="qw", tasks="3"))).jobs
    assert [(job.id, job.is_range) for job in jobs] == [("1.1", 0), ("1.2", 0), ("1.[3]", 1)]


@seeded
@given(st.lists(st.integers(0, 30), min_size=1, max_size=12), st.integers(0, 30))
def test_master_and_slave_rows_are_one_job(slaves, master):
    granted = f'<granted_pe name="orte">{len(slaves)}</granted_pe>'
    roles = [*((each, "SLAVE") for each in slaves), (master, "MASTER")]
    rows = [
        row(queue_name=f"all.q@compute-0-{host}.local", master=role, slots=1, more=granted)
        for host, role in roles
    ]
    (job,) = listing(queue(*rows)).jobs

    assert sorted(expand(job.nodes)) == sorted({f"compute-0-{each}" for each, _ in roles})
    assert (job.cpus, dict(job.facts)["Master host"]) == (len(slaves), f"compute-0-{master}")
    assert set(expand(dict(job.facts)["Slave hosts"])) == {f"compute-0-{each}" for each in slaves}


def test_old_queue_names_zombies_and_odd_entries():
    rows = row(1, queue_name="compute-0-10.q"), row(2, "qw", "zombie"), row("x"), row(4, tasks="?")
    found = listing(queue(*rows))
    assert [(job.state, job.nodes) for job in found.jobs] == [
        (State.RUNNING, "compute-0-10"),
        (State.ENDED, ""),
    ]
    assert len(found.unreadable) == 2


FIELDS = ["JB_name", "JAT_prio", "JAT_start_time", "queue_name", "slots", "granted_pe", "novel"]
plain_text = st.text(st.characters(codec="utf-8", exclude_characters="<"), max_size=20)


@seeded
@given(st.dictionaries(st.sampled_from(FIELDS), plain_text), plain_text)
def test_no_field_or_state_loses_a_job(fields, state):
    jobs = listing(queue(row(1, state, **fields), row(2))).jobs
    assert [(job.id, job.state.is_final) for job in jobs] == [("1", False), ("2", False)]


@seeded
@given(st.binary(max_size=60), st.floats(0, 0.99))
def test_garbage_and_cut_off_replies_are_no_empty_queue(noise, share):
    whole = recorded("qstat-all-xml").encode()
    for text in (noise, whole[: int(len(whole) * share)] + noise):
        adapter, _ = answering({"": Reply(0, text)})
        for ask in (adapter.list_jobs, adapter.require(Inventory).list_nodes):
            with pytest.raises(Unreachable):
                ask()
        with pytest.raises(Unreachable):
            adapter.look_up(["2"])


def test_dead_master_that_exits_with_0_is_not_an_unknown_job():
    with pytest.raises(Unreachable, match="unable to send message"):
        job_info.read_jobs(said(recorded("dead-qstat-j-xml")))


def test_published_unknown_job():
    assert job_info.read_jobs(said(sample("qstat_j_unknown.xml"))) == {}


def test_published_univa_listing():
    (job,) = listing(queue(sample("univa_job_list_fragment.xml"))).jobs
    assert (job.id, job.state, job.queue, job.cpus) == ("5911595", State.RUNNING, "eecs", 1)
    assert (job.nodes, dict(job.facts)["Priority"]) == ("compute-0-8", "0.50")
    assert job.started_at == datetime(2016, 11, 1, 16, 40, 15, tzinfo=UTC)


def test_published_univa_job():
    text = sample("univa_qstat_j.xml")
    job = job_info.read_jobs(said(text))["748172"]
    assert (job.owner, job.submitted_at) == ("user1", datetime(2020, 6, 23, 16, 6, 49, tzinfo=UTC))

    adapter, _ = answering({" -j ": text, "": queue(row(748172, queue_name="a@n1"))})
    (step,) = adapter.require(StepUsage).step_usage(["748172"])
    assert (step.cpu_seconds, step.memory_bytes, step.clock) == (0.69, 14422016, 221.615)


KILLED = {"failed": "100 : assumedly after job", "exit_status": 137}
LIMITED = {"failed": "37  : qmaster enforced h_rt, h_cpu, or h_vmem limit", "exit_status": 137}


@pytest.mark.parametrize(
    ("text", "state", "cause", "exit_code"),
    [
        (attempt(), State.COMPLETED, None, 0),
        (attempt("qacct-exit3"), State.FAILED, Cause.EXIT_CODE, 3),
        (attempt("qacct-exit100"), State.FAILED, Cause.EXIT_CODE, 100),
        (attempt("qacct-eqw"), State.FAILED, Cause.NOT_STARTED, None),
        (attempt("qacct-walltime"), State.FAILED, Cause.TIME_LIMIT, None),
        (attempt("qacct-deleted-running"), State.CANCELLED, None, None),
        (attempt("qacct-walltime", **KILLED), State.FAILED, Cause.TIME_LIMIT, None),
        (attempt(**LIMITED), State.FAILED, Cause.TIME_LIMIT, None),
        (attempt(**LIMITED, category="-l h_rt=60"), State.FAILED, Cause.MEMORY, None),
        (attempt(**KILLED, category="-l h_vmem=1G", maxvmem="1.1GB"), "failed", "memory", None),
        (attempt(failed=100, exit_status=139), State.FAILED, Cause.SIGNAL, None),
        (attempt(failed="19 : before writing exit_status"), State.FAILED, Cause.NODE, None),
        (attempt(exit_status=143, deleted_by="ada@head"), State.CANCELLED, None, None),
        (attempt(failed="52 : novel"), State.FAILED, None, None),
        (attempt(failed="?"), State.ENDED, None, None),
    ],
    ids=lambda value: str(value)[:12].strip("="),
)
def test_failed_is_read_with_exit_status(text, state, cause, exit_code):
    (job,) = outcomes(text)
    assert (job.state, job.cause, job.exit_code) == (state, cause, exit_code)


def test_last_attempt_of_the_newest_job_counts():
    earlier_job = attempt(qsub_time="Mon Jan  5 10:00:00 2015", taskid=4)
    slave = attempt(exit_status=1, pe_taskid="1.node2")
    (job,) = outcomes(earlier_job + attempt(failed=30, exit_status=100) + attempt() + slave)
    assert (job.id, job.state, job.restarts) == ("1", State.COMPLETED, 1)
    assert outcomes(earlier_job, **{"1": datetime(2026, 1, 1, tzinfo=UTC)}) == []


@seeded
@given(st.dictionaries(st.sampled_from(["slots", "category", "start_time", "x"]), plain_text))
def test_no_field_loses_an_outcome(fields):
    odd = {name: " ".join(value.split()) for name, value in fields.items()}
    assert [(job.id, job.exit_code) for job in outcomes(attempt(**odd))] == [("1", 0)]


def test_accounting_that_cannot_be_searched_is_scanned_once_and_may_be_slow():
    unknown = {"qstat": recorded("missing-j-xml"), "^bash": Reply(qacct.NO_FILE)}
    adapter, commands = answering(unknown | {"^qacct": attempt() + attempt("qacct-exit3")})
    found = adapter.look_up(["1", "2", "3"], datetime(2026, 12, 25, tzinfo=UTC))
    assert [job.id for job in found.jobs] == ["1"]
    assert commands[2:] == ["qacct -b 202612110000 -j"]

    assert answering(unknown | {"^qacct": TimedOut()})[0].look_up(["1"]).jobs == ()


def test_job_that_the_master_knows_but_does_not_list_is_not_absent():
    adapter, _ = answering(
        {"^qstat -xml -j": recorded("qstat-j-eqw-xml"), "^qstat": queue(), "": ""}
    )
    assert adapter.look_up(["7"]).unreadable == ("7 is ending",)


@pytest.mark.parametrize(
    "job_id", ["all", "*", "-u", "name", "34-36", "1,2", "0", "4294967298", "1.0", "1.[2-1]", ""]
)
def test_only_ids_reach_qdel_and_qstat(job_id):
    adapter, commands = answering({})
    with pytest.raises(Refused):
        stop(adapter, [job_id])
    assert (adapter.look_up([job_id]).jobs, commands) == ((), [])


@pytest.mark.parametrize(
    ("letters", "state"), [("a", "mixed"), ("d", "draining"), ("au", "down"), ("E", "down")]
)
def test_host_states(letters, state):
    text = recorded("qhost-xml").replace("'state_string'>", f"'state_string'>{letters}")
    (node,) = inventory.read_nodes(said(text), set(), {})
    assert (node.name, node.state, node.cpus, node.load) == ("localhost", NodeState(state), 8, 1.48)


def test_queue_limit_is_the_longest_of_any_host():
    text = (
        "qname a\nh_rt 1:00:00,[@long=48:00:00], \\\n  [n1=2:00:00]\nqname b\nh_rt 60,[n=INFINITY]"
    )
    queues = inventory.read_queues(said(text), said(queue()), said(""))
    assert [each.time_limit_seconds for each in queues] == [48 * 3600, None]


@seeded
@given(st.sets(st.integers(1, 60), min_size=1))
def test_range_ids_name_exactly_their_tasks(tasks):
    range_id = ids.of_range("12", Indices.of(tasks).ranges)
    targets = [each.removeprefix("12.") for each in ids.as_arguments([ids.SYNTAX.read(range_id)])]
    assert {task for each in targets for task in Indices.parse(each)} == tasks
    assert set(filter(ids.covered_by([range_id]), (f"12.{n}" for n in range(62)))) == {
        f"12.{task}" for task in tasks
    }


@seeded
@given(st.integers(1, 2**50), st.integers(0, 10**8))
def test_sizes_and_durations_are_read_back(size, seconds):
    assert 0 <= values.size(values.format_size(size)) - size < 1024**2
    assert values.duration(values.format_duration(seconds)) == seconds


def test_units():
    assert [values.size(each) for each in ("1k", "1.5K", "2g", "-")] == [1000, 1536, 2e9, None]
    assert [values.duration(each) for each in ("1::", "90", "INFINITY")] == [3600, 90, None]
    assert values.moment("06/23/2020 16:06:49.331") == datetime.fromtimestamp(1592928409, UTC)


def test_thousand_jobs_are_one_command_and_each_has_its_own_answer():
    lines = [f"ada has deleted job {number}" for number in range(3, 1001)]
    theirs = 'ada - you do not have the necessary privileges to delete the job "2"'
    words = "\n".join(["Welcome", 'denied: job "1" does not exist', theirs, *lines])
    adapter, commands = answering({"": said(words, 1)})
    refusals = adapter.control(Order(Control.STOP), ["all", *map(str, range(1, 1001))])
    assert (list(refusals), len(commands)) == (["all", "2"], 1)
    assert (refusals["2"].words, refusals["2"].lacks_rights) == (theirs, True)


def test_no_task_is_named_twice_and_silence_is_not_success():
    adapter, commands = answering({"": "ada - suspended job 2"})
    refusals = adapter.control(Order(Control.SUSPEND), ["1.3", "1.1", "1.2", "2.4", "2"])
    assert (list(refusals), commands) == (["1.3", "1.1", "1.2"], ["qmod -sj 1.1-3 2"])


@pytest.mark.parametrize("control", sorted(GridEngineAdapter.controls))
@pytest.mark.parametrize(
    "reply", [Reply(137, b"ada has deleted job 1"), Reply(1), said("error: commlib error", 1)]
)
def test_order_without_a_usable_answer_is_no_refusal(control, reply):
    with pytest.raises(Unreachable):
        answering({"": reply})[0].control(Order(control), ["1"])


def test_dependencies_of_both_kinds_are_listed():
    more = "<predecessor_jobs>4</predecessor_jobs><ad_predecessor_jobs>5</ad_predecessor_jobs>"
    (job,) = listing(queue(row(state="hqw", more=more))).jobs
    assert job.dependencies == (Dependency(After.END, "4"), Dependency(After.OTHER, "5"))


@pytest.mark.parametrize(
    ("message", "obstacle"),
    [
        ('cannot run because it exceeds limit "/chem////" in rule "a/1"', Obstacle.GROUP_LIMIT),
        ("job dropped because of user limitations", Obstacle.USER_LIMIT),
        ('queue instance "a@n" dropped because it is full', Obstacle.RESOURCES),
        (
            'queue instance "a@n" dropped because it is full\n'
            ' queue instance "b@n" dropped because it is temporarily not available\n'
            ' cannot run in queue "a" because it is not contained in its hard queue list (-q)',
            Obstacle.NODES_UNAVAILABLE,
        ),
        ("something new", None),
    ],
)
def test_obstacle_from_messages_though_the_place_cannot_be_asked(message, obstacle):
    (job,) = listing(queue(row(state="qw"))).jobs
    adapter, _ = answering(
        {
            "^qstat -j": f"job_number: 1\nscheduling info: {message}\n",
            "^qalter": "verification: found suitable queue(s)",
            "": TimedOut(),
        }
    )
    found = adapter.require(JobDetails).details(job)
    assert (found.obstacle, found.place, found.attributes[0]) == (
        obstacle,
        None,
        ("job_number", "1"),
    )


def test_use_includes_slave_tasks_and_memory_is_only_what_compares():
    used = {"cpu": "10.400s", "maxvmem": "1.000GB", "category": "-l h_vmem=2G"}
    records = {
        "alone": attempt(**used),
        "parallel": attempt(cpu="20.3", pe_taskid="1.node2") + attempt(**used),
        "real memory": attempt(**used | {"category": "-l mem_free=2G"}),
    }
    found = [outcomes(text)[0] for text in records.values()]
    assert [(job.cpu_seconds, job.peak_memory_bytes) for job in found] == [
        (10, 1024**3),
        (31, None),
        (10, None),
    ]


def test_past_jobs_without_accounting_are_none_but_a_failure_is_one():
    since = datetime(2026, 12, 25, tzinfo=UTC)
    usual = {"^qstat": queue(), "^bash": Reply(qacct.NO_FILE)}
    off = Reply(1, stderr=b"no jobs running since startup\n")
    adapter, commands = answering(usual | {"^qacct": off})
    assert adapter.require(History).past_jobs("ada", since).jobs == ()
    assert "qacct -o ada -b 202612110000 -j" in commands
    with pytest.raises(Unreachable):
        answering(usual | {"^qacct": Reply(137, attempt().encode())})[0].require(History).past_jobs(
            "ada", since
        )


def test_priority_that_the_cluster_ignores_is_not_lowered():
    adapter, _ = answering({"^qconf -ssconf": "weight_priority                   0.000000\n"})
    assert "ignores" in adapter.control(Order(Control.LOWER_PRIORITY), ["1"])["1"].words
