"""Moab's view of Torque's jobs. Replies are written to the documented formats."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import ClusterOutlook, FairShare, History, JobDetails
from scheduler.adapters.moab import MoabAdapter, checkjob, jobs, replies
from scheduler.adapters.moab.capabilities import outlook
from scheduler.model.commands import Reply
from scheduler.model.controls import Control, Order
from scheduler.model.errors import NotFound, Refused, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions, Submission
from scheduler.model.states import Cause, State
from tests.support.adapters.stopping import stop

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)

NOW = datetime(2026, 12, 31, 23, 0, 10, tzinfo=UTC)
DEAD = Reply(1, b"", b"ERROR:  cannot connect to 'head' port 42559\n")
FORBIDDEN = Reply(1, b"", b"ERROR:  user ada is not authorized to run this command\n")
OVER_LIMIT = "job {0} violates active HARD MAXPROC limit of 8 for user ada (Req: 4  InUse: {1})"
LIMIT = "violates active HARD MAXPROC limit of 8 for user ada"
SHOWBF = """\
Partition  Tasks  Nodes  StartOffset  Duration  StartDate
---------  -----  -----  -----------  --------  --------------
ALL           16      2      2:00:00  INFINITY  20:00:10_12/31
"""
SHOWRES = "repair.3  User -  -1:00:00  INFINITY  INFINITY  2/16  Thu Dec 31 17:00:10\n"


def job(job_id, state, **more):
    attributes = {"JobID": job_id, "State": state, "User": "ada"} | more
    pairs = (f'{name}="{escape(str(v), {chr(34): "&quot;"})}"' for name, v in attributes.items())
    return f"<job {' '.join(pairs)}/>"


def showq(**sections):
    queues = (f'<queue option="{name}">{"".join(each)}</queue>' for name, each in sections.items())
    return f'<Data><queue count="0" option="active"/>{"".join(queues)}</Data>'


class Site:
    """Torque with these jobs, by id and letter, and Moab with a reply for each command."""

    def __init__(self, torque, queue="", **answers):
        self.torque, self.commands = torque, []
        self.answers = {"showq": queue or showq(), "completed": showq(), "qdel": ""} | answers
        self.adapter = MoabAdapter(self.run, Installation("/torque/bin:/moab/bin"))

    def run(self, command):
        program, *arguments = command.argv
        self.commands.append(" ".join(command.argv))
        if program == "qstat":
            return self.qstat([each for each in arguments if not each.startswith("-")])
        answer = self.answers.get("completed" if "-c" in arguments else program, FORBIDDEN)
        return answer if isinstance(answer, Reply) else Reply(0, answer.encode())

    def qstat(self, ids):
        known = {re.match("[0-9]+", each)[0] for each in self.torque}
        unknown = [each for each in ids if re.match("[0-9]+", each)[0] not in known]
        entries = "".join(
            f"<Job><Job_Id>{job_id}.head</Job_Id><job_state>{text[0]}</job_state>"
            f"<ctime>2000</ctime>{text[1:]}</Job>"
            for job_id, text in self.torque.items()
        )
        words = "".join(f"qstat: Unknown Job Id Error {each}\n" for each in unknown)
        return Reply(153 if unknown else 0, f"<Data>{entries}</Data>".encode(), words.encode())

    def listed(self):
        return {each.id: each for each in self.adapter.list_jobs().jobs}

    def asked(self, program):
        return [each for each in self.commands if each.startswith(program)]


@pytest.mark.parametrize(
    ("letter", "section", "word", "state", "native"),
    [
        ("Q", "eligible", "Idle", State.QUEUED, "Idle"),
        ("Q", "blocked", "Idle", State.BLOCKED, "Idle"),
        ("Q", "blocked", "Deferred", State.BLOCKED, "Deferred"),
        ("Q", "blocked", "NotQueued", State.BLOCKED, "NotQueued"),
        ("Q", "blocked", "BatchHold", State.HELD, "BatchHold"),
        ("Q", "blocked", "SystemHold", State.HELD, "SystemHold"),
        ("H", "blocked", "UserHold", State.HELD, "UserHold"),
        ("Q", "active", "Starting", State.RUNNING, "Starting"),
        ("R", "active", "Suspended", State.SUSPENDED, "Suspended"),
        # Moab is a cycle behind.
        ("R", "eligible", "Idle", State.RUNNING, "R"),
        ("H", "eligible", "Idle", State.HELD, "H"),
        ("C<exit_status>0</exit_status>", "active", "Running", State.COMPLETED, "C"),
    ],
)
def test_states(letter, section, word, state, native):
    site = Site({"7": letter}, showq(**{section: [job("7", word)]}))
    listed = site.listed()["7.head"]
    assert (listed.state, listed.native_state) == (state, native)
    assert site.adapter.look_up(["7.head"]).jobs == (listed,)


def test_dependency_is_no_hold():
    waits = "H<Hold_Types>s</Hold_Types><depend>afterok:6.head</depend>"
    listed = Site({"7": waits}, showq(blocked=[job("7", "Hold")])).listed()["7.head"]
    assert (listed.state, listed.reason) == (State.BLOCKED, "Dependency")


def test_job_that_only_one_of_them_has_is_listed():
    listed = Site({"7": "Q"}, showq(eligible=[job("8", "Idle"), job("Moab.1", "Idle")])).listed()
    assert {key: each.state for key, each in listed.items()} == dict.fromkeys(
        ("7.head", "8.head"), State.QUEUED
    )


def test_job_from_msub_is_matched_by_torques_id_and_has_the_earlier_time():
    entry = job("Moab.1", "Deferred", DRMJID="7.head", SubmissionTime=1000)
    (listed,) = Site({"7": "Q"}, showq(blocked=[entry])).listed().values()
    assert (listed.state, listed.submitted_at.timestamp()) == (State.BLOCKED, 1000)


def test_tasks_are_folded_as_moab_has_them():
    blocked = [job(f"7[{n}]", "Idle", BlockReason=OVER_LIMIT.format(f"7[{n}]", n)) for n in (3, 4)]
    queue = showq(
        eligible=[job(f"7[{n}]", "Idle") for n in (1, 2)], blocked=[job("7", "Idle"), *blocked]
    )
    site = Site({f"7[{n}]": "Q" for n in range(1, 5)}, queue)
    for listing in (site.adapter.list_jobs(), site.adapter.look_up(["7[].head"])):
        assert [(each.submission_id, each.task_count, each.reason) for each in listing.jobs] == [
            ("7[].head", 2, ""),
            ("7[].head", 2, LIMIT),
        ]


def test_reasons_are_bounded_and_steady():
    def site(numbers, in_use):
        report = f"BLOCK MSG: {OVER_LIMIT.format(1, in_use)}\n (recorded at last iteration)\n"
        queue = showq(blocked=[job(str(n), "Idle") for n in numbers])
        return Site({str(n): "Q" for n in numbers}, queue, checkjob=report)

    first, later = site(range(5, 40), 8), site(range(60, 4, -1), 6)
    before = first.listed()
    assert len(first.asked("checkjob")) == checkjob.MAX_CHECKED_JOBS
    assert (before["5.head"].reason, before["39.head"].reason) == (LIMIT, "")
    assert before.items() <= later.listed().items()
    assert later.adapter.look_up(["5.head", "39.head"]).jobs == (
        before["39.head"],
        before["5.head"],
    )


def test_checkjob_that_is_cut_off_fails_the_poll_rather_than_drop_a_reason():
    with pytest.raises(Unreachable):
        Site({"7": "Q"}, showq(blocked=[job("7", "Idle")]), checkjob=DEAD).listed()


@pytest.mark.parametrize("reply", [DEAD, Reply(0), Reply(0, showq().encode()[:-3]), Reply(127)])
@pytest.mark.parametrize("torque", [{}, {"7": "Q"}])
def test_dead_moab_over_a_live_torque(torque, reply):
    adapter = Site(torque, reply).adapter
    for ask in (adapter.list_jobs, lambda: adapter.look_up(["7.head"])):
        with pytest.raises(Unreachable, match="Moab"):
            ask()


def test_torques_job_is_stopped_without_moab():
    site = Site({"7": "R"}, DEAD)
    stop(site.adapter, ["7.head"])
    assert site.asked("qdel") == ["qdel 7.head"]


def test_job_that_waits_in_moab_alone_is_cancelled_there():
    waiting = [job(each, "Idle") for each in ("7", "8", "9[1]", "9[2]", "9[3]")]
    site = Site({}, showq(eligible=waiting), canceljob="")
    stop(site.adapter, ["7.head", "9[].head[2-3]"])
    assert site.asked("canceljob") == ["canceljob 7 9[2] 9[3]"]
    site.answers["canceljob"] = FORBIDDEN
    with pytest.raises(Refused, match="not authorized"):
        stop(site.adapter, ["7.head"])


@pytest.mark.parametrize(
    ("word", "code", "used", "outcome"),
    [
        ("Completed", "0", 5, (State.COMPLETED, None, 0)),
        ("Completed", "3", 5, (State.FAILED, Cause.EXIT_CODE, 3)),
        ("Completed", "-10", 5, (State.FAILED, Cause.MEMORY, None)),
        ("Completed", "CNCLD", 5, (State.CANCELLED, None, None)),
        ("Removed", "CNCLD(271)", 5, (State.CANCELLED, None, None)),
        ("Removed", "CNCLD(271)", 61, (State.FAILED, Cause.TIME_LIMIT, None)),
        ("Vacated", "0", 5, (State.FAILED, Cause.NODE, None)),
        ("Completed", "new", 5, (State.ENDED, None, None)),
    ],
)
def test_outcome_once_torque_has_forgotten(word, code, used, outcome):
    figures = {"AWDuration": used, "ReqAWDuration": 60, "StartTime": 2000}
    completed = showq(completed=[job("7", word, CompletionCode=code, **figures), job("8", word)])
    (found,) = Site({}, completed=completed).adapter.look_up(["7.head"]).jobs
    assert (found.id, found.state, found.cause, found.exit_code) == ("7.head", *outcome)


def test_forgotten_tasks_join_those_that_torque_has():
    ended = [job(each, "Completed", CompletionCode="0") for each in ("7", "7[1]", "7[2]")]
    found = Site({"7[2]": "R"}, completed=showq(completed=ended)).adapter.look_up(["7[].head"])
    states = {each.id: each.state for each in found.jobs}
    assert states == {"7[1].head": State.COMPLETED, "7[2].head": State.RUNNING}


def test_forbidden_history_is_no_error():
    assert Site({}, completed=FORBIDDEN).adapter.look_up(["7.head"]).jobs == ()


def details_at(site, job_id="7.head"):
    return site.adapter.require(JobDetails).details(
        JobRecord(id=job_id, submission_id=job_id, state=State.QUEUED)
    )


def test_details_of_waiting_tasks():
    start = "Estimated Rsv based start in  1:02:00:00 on Sat Jan  2 01:00:10\n"
    site = Site({"7[2]": "Q", "7[3]": "Q"}, checkjob="job 7[2]\nState: Idle\n", showstart=start)
    details = details_at(site, "7[].head[2-3]")
    assert site.asked("checkjob") == ["checkjob 7[2]"]
    assert details.attributes
    assert details.explanation == "job 7[2]\nState: Idle"
    expected = datetime.now(UTC) + timedelta(hours=26)
    assert abs(details.estimated_start - expected) < timedelta(minutes=2)


def test_details_without_one_of_them():
    assert "cannot connect" in details_at(Site({"7": "Q"}, checkjob=DEAD)).explanation
    assert details_at(Site({"7": "Q"})).estimated_start is None
    assert details_at(Site({}, checkjob="job 7")).explanation == "job 7"
    with pytest.raises(NotFound):
        details_at(Site({}))


@pytest.mark.parametrize("forbidden", ["showbf", "showres", "showstats"])
def test_forbidden_part_of_the_outlook_spoils_no_other(forbidden):
    answers = {"showbf": SHOWBF, "showres": SHOWRES, "showstats": "Active Jobs:   5\n"}
    found = Site({}, **answers | {forbidden: FORBIDDEN}).adapter.require(ClusterOutlook).outlook()
    parts = (found.openings, found.reservations, found.statistics)
    assert list(map(len, parts)) == [int(each != forbidden) for each in answers]


def test_dead_moab_has_no_empty_outlook():
    with pytest.raises(Unreachable):
        Site({}, showbf=DEAD).adapter.require(ClusterOutlook).outlook()


def test_times_come_from_offsets():
    (opening,) = outlook.read_openings(SHOWBF, NOW)
    (reservation,) = outlook.read_reservations(SHOWRES, NOW)
    assert (opening.starts_at, opening.seconds) == (datetime(2027, 1, 1, 1, tzinfo=UTC), None)
    assert (reservation.starts_at.hour, reservation.ends_at) == (22, None)
    assert checkjob.read_start("Estimated Rsv based start in INFINITY on Sun", NOW) is None


def test_qos_is_sent_to_qsub_in_either_directory():
    options = JobOptions(qos="high")
    command = Site({}).adapter.submit_command(
        Submission(name="a", directory="/w", script="job.sh", script_text="", options=options)
    )
    assert (command.argv[0], command.extra_path) == ("qsub", "/torque/bin:/moab/bin")
    assert "qos=high" in str(command)


def test_reading_a_script():
    reading = MoabAdapter.read_script("#!/bin/bash\n#MSUB -q long\n#PBS -l qos=high\ntrue\n")
    assert (reading.asked.qos, reading.asked.queue) == ("high", "")
    assert [each.line for each in reading.warnings] == [2]


def test_unescaped_name_hides_no_job():
    queue = showq(eligible=[job("7", "Idle", JobName="NAME"), job("8", "Idle")])
    listed = Site({}, queue.replace("NAME", 'a"b<c&\x1b</Data>')).listed()
    assert [each.name for each in listed.values()] == ['a"b<c&\x1b</Data>', ""]


@seeded
@given(
    section=st.sampled_from(["active", "eligible", "blocked", "new"]),
    word=st.text(max_size=10),
    more=st.dictionaries(st.sampled_from([*jobs.TORQUE_NAMES, "BlockReason", "New"]), st.text()),
    torque=st.sampled_from([{}, {"7": "Q"}]),
)
def test_other_fields_and_states_never_lose_the_job(section, word, more, torque):
    (listed,) = Site(torque, showq(**{section: [job("7", word, **more)]})).listed().values()
    assert (listed.id.partition(".")[0], listed.state.is_final) == ("7", False)


@seeded
@given(noise=st.binary(max_size=60), cut=st.integers(0, 110))
def test_damaged_reply_is_never_an_empty_queue(noise, cut):
    reply = Reply(0, showq(eligible=[job("7", "Idle")]).encode()[:cut] + noise)
    with suppress(Unreachable):
        assert Site({}, reply).listed()
    text = SHOWBF + reply.text
    assert outlook.read_openings(text, NOW)[0].cpus == 16


@seeded
@given(st.integers(-(10**7), 10**7))
def test_durations(seconds):
    days, rest = divmod(abs(seconds), 86400)
    clock = f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
    text = "-" * (seconds < 0) + (f"{days}:{clock}" if days else clock)
    assert replies.read_seconds(text) == seconds


def test_torque_carries_out_what_it_can_without_moab():
    site = Site({"7": "Q"}, DEAD, qhold="")
    assert site.adapter.control(Order(Control.HOLD), ["7.head"]) == {}
    assert site.asked("qhold") == ["qhold -h u 7.head"]


@pytest.mark.parametrize(
    ("control", "torque", "word", "options"),
    [
        (Control.RELEASE, "Q", "UserHold", "-u user"),
        (Control.RELEASE, "Q", "BatchHold", "-u batch"),
        (Control.CLEAR_ERROR, "Q", "Deferred", "-u defer"),
        (Control.RESUME, "R", "Suspended", "-r"),
        (Control.HOLD, "", "Idle", "-h user"),
        (Control.LOWER_PRIORITY, "", "Idle", "-m userprio=-1024"),
    ],
)
def test_orders_that_only_moab_can_carry_out(control, torque, word, options):
    queue = showq(blocked=[job("7", word), job("8", word)])
    words = b"ERROR:  user ada is not authorized to modify job 8\n"
    site = Site(dict.fromkeys("78", torque) if torque else {}, queue, mjobctl=Reply(1, b"", words))
    refusals = site.adapter.control(Order(control), ["7.head", "8.head"])
    assert [(key, each.lacks_rights) for key, each in refusals.items()] == [("8.head", True)]
    assert site.asked("mjobctl") == [f"mjobctl {options} 7,8"]


def waiting_in_moab(*ids, **answers):
    queue = showq(eligible=[job(each, "Idle") for each in ids])
    return Site({}, queue, canceljob="", mjobctl="", **answers)


def test_ids_are_anchored_where_moab_reads_them_as_regular_expressions():
    site = waiting_in_moab("12", "112", "9[2]", "92", showconfig="USEJOBREGEX    TRUE\n")
    for control in (Control.STOP, Control.HOLD):
        assert site.adapter.control(Order(control), ["12.head", "9[2].head"]) == {}
    assert site.asked("canceljob") == [r"canceljob ^12$ ^9\[2]$"]
    assert site.asked("mjobctl") == [r"mjobctl -h user ^12$,^9\[2]$"]


@pytest.mark.parametrize(
    ("configuration", "chosen", "other", "is_sent"),
    [
        ("USEJOBREGEX FALSE", "12", "112", True),
        ("USEJOBREGEX FALSE", "9[2]", "92", False),
        (FORBIDDEN, "12", "112", False),
        (FORBIDDEN, "12", "Moab.12", False),
        (FORBIDDEN, "12", "13", True),
    ],
)
@pytest.mark.parametrize(
    ("control", "command"), [(Control.STOP, "canceljob"), (Control.HOLD, "mjobctl -h user")]
)
def test_id_that_may_match_another_job_is_not_sent(
    control, command, configuration, chosen, other, is_sent
):
    site = waiting_in_moab("7", chosen, other, showconfig=configuration)
    refusals = site.adapter.control(Order(control), ["7.head", f"{chosen}.head"])
    (sent,) = site.asked(command)
    assert re.split("[ ,]", sent.removeprefix(f"{command} ")) == ["7", chosen][: 1 + is_sent]
    assert list(refusals) == ([] if is_sent else [f"{chosen}.head"])


def test_torques_hold_is_released_there_and_a_blocked_job_has_no_error():
    site = Site({"7": "H<Hold_Types>u</Hold_Types>"}, showq(blocked=[job("7", "Hold")]), qrls="")
    assert site.adapter.control(Order(Control.RELEASE), ["7.head"]) == {}
    assert list(site.adapter.control(Order(Control.CLEAR_ERROR), ["7.head"])) == ["7.head"]
    assert (site.asked("qrls"), site.asked("mjobctl")) == (["qrls -h u 7.head"], [])


@pytest.mark.parametrize(
    ("section", "word", "reason", "obstacle"),
    [
        ("eligible", "Idle", "", Obstacle.PRIORITY),
        ("blocked", "Idle", OVER_LIMIT.format(7, 8), Obstacle.USER_LIMIT),
        ("blocked", "Idle", LIMIT.replace("user", "class"), Obstacle.GROUP_LIMIT),
        ("blocked", "Idle", "", Obstacle.UNKNOWN),
        ("blocked", "Deferred", "RMFailure", Obstacle.ERROR),
        ("blocked", "Deferred", "NoResources", Obstacle.NO_NODE_FITS),
        ("blocked", "UserHold", "", Obstacle.HELD_BY_USER),
        ("blocked", "SystemHold", "", Obstacle.HELD_BY_OPERATOR),
        ("blocked", "BatchHold", "", Obstacle.HELD_FOR_FAULT),
    ],
)
def test_obstacles(section, word, reason, obstacle):
    site = Site({"7": "Q"}, showq(**{section: [job("7", word, BlockReason=reason)]}))
    assert MoabAdapter.obstacle(site.listed()["7.head"]) is obstacle


def test_place_and_finer_obstacle():
    queue = showq(eligible=[job("9", "Idle"), job("7", "Idle")], blocked=[job("8", "Idle")])
    site = Site(dict.fromkeys("789", "Q"), queue, showstart=DEAD)
    second, first = details_at(site), details_at(site, "9.head")
    assert (second.place, second.place_among) == (2, "the 2 jobs that are eligible to start")
    assert (second.obstacle, first.obstacle) == (None, Obstacle.RESOURCES)
    site.answers["checkjob"] = f"BLOCK MSG: {OVER_LIMIT.format(8, 8)}\n"
    blocked = details_at(site, "8.head")
    assert (blocked.place, blocked.obstacle) == (None, Obstacle.USER_LIMIT)


def test_past_jobs_are_those_of_a_look_up():
    def ended(job_id, at, **more):
        times = {"StartTime": 2000, "CompletionTime": at, "StatPSUtl": "90.5"}
        return job(job_id, "Completed", CompletionCode=0, DRMJID=f"{job_id}.head", **times | more)

    entries = [ended("6", 2500), ended("7[1]", 4000), ended("8", 4000, User="ben")]
    site, since = Site({}, completed=showq(completed=entries)), datetime.fromtimestamp(3000, UTC)
    (found,) = site.adapter.require(History).past_jobs("ada", since).jobs
    assert (found.id, found.cpu_seconds) == ("7[1].head", 90)
    assert site.adapter.look_up(["7[].head"]).jobs == (found,)
    assert Site({}, completed=FORBIDDEN).adapter.require(History).past_jobs("ada", since).jobs == ()
    with pytest.raises(Unreachable):
        Site({}, DEAD, completed=DEAD).adapter.require(History).past_jobs("ada", since)


def test_own_share_is_the_users_and_not_their_groups():
    table = (
        "Depth: 7 intervals   Interval Length: 2:00:00:00   Decay Rate: 0.75\n\n"
        "GROUP\n-------------\nada    50.00 -------  50.00\n\n"
        "USER\n-------------\nadam    1.00 -------   1.00\nada*   13.97   8.69+ 13.11\n"
    )
    share = Site({}, mdiag=table).adapter.require(FairShare).own_share("ada")
    assert [value for _, value in share] == ["13.97%", "at least 8.69%", "7 periods of 2:00:00:00"]
    assert Site({}).adapter.require(FairShare).own_share("ada") == ()


def test_maintenance_is_known_by_its_name():
    found = outlook.read_reservations(SHOWRES + SHOWRES.replace("repair", "Maintenance"), NOW)
    assert [each.is_maintenance for each in found] == [False, True]
