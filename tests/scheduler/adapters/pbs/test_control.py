"""Controls. Replies are recordings, or else written after Torque's and OpenPBS's source."""

import pytest

from scheduler.adapters.pbspro import PbsProAdapter as Pro
from scheduler.adapters.torque import TorqueAdapter as Torque
from scheduler.model.commands import Reply
from scheduler.model.controls import Control, Order, Refusal
from scheduler.model.errors import Refused, Unreachable, Unsupported
from tests.scheduler.adapters.pbs.stand_ins import answering, both, exchanges, sample, written

HOLD, RELEASE, STOP = Order(Control.HOLD), Order(Control.RELEASE), Order(Control.STOP)
QUEUED = {"job_state": "Q"}
HELD = {"job_state": "H", "Hold_Types": "u"}
RUNNING = {"job_state": "R", "exec_host": "n1/0"}


def sent(adapter):
    return [" ".join(each.argv) for each in adapter.commands if each.argv[0] != "qstat"]


@both
@pytest.mark.parametrize(
    ("order", "stem", "job_id", "command"),
    [
        (HOLD, "queued", "11.head", "qhold -h u"),
        (RELEASE, "held", "7.head", "qrls -h u"),
        (Order(Control.LOWER_PRIORITY), "dependency", "8.head", "qalter -p -1024"),
        (Order(Control.SUSPEND), "running_2nodes", "4.head", "qsig -s suspend"),
        (Order(Control.RESUME), "suspended", "5.head", "qsig -s resume"),
        (Order(Control.SIGNAL, "TERM"), "running_2nodes", "4.head", "qsig -s SIGTERM"),
        (Order(Control.REQUEUE), "running_2nodes", "4.head", "qrerun"),
    ],
)
def test_each_order_on_a_recorded_job(pbs, order, stem, job_id, command):
    adapter = answering(pbs, sample(pbs, stem), b"")
    assert list(adapter.control(order, ["all", job_id])) == ["all"]
    assert sent(adapter) == [f"{command} {job_id}"]


@both
@pytest.mark.parametrize(
    ("control", "stem", "job_id", "case"),
    [
        (Control.SUSPEND, None, "5.head", "suspend as owner"),
        (Control.RESUME, "suspended", "5.head", "resume as owner"),
        (Control.HOLD, "queued", "11.head", "hold another user's job"),
        (Control.LOWER_PRIORITY, "queued", "11.head", "alter another user's job"),
    ],
)
def test_recorded_lack_of_rights(pbs, control, stem, job_id, case):
    listing = sample(pbs, stem) if stem else written(pbs, {job_id: RUNNING})
    refusal = answering(pbs, listing, exchanges(pbs)[case][1]).control(Order(control), [job_id])
    assert refusal[job_id].lacks_rights
    assert "Unauthorized Request" in refusal[job_id].words


@both
def test_thousand_jobs_take_two_commands_and_one_refusal_spares_the_rest(pbs):
    ids = [f"{number}.head" for number in range(1000)]
    words = "qdel: Unauthorized Request  7.head.example.org"
    looked_up = [written(pbs, dict.fromkeys(ids, QUEUED))] * 2 if pbs is Pro else []
    adapter = answering(pbs, *looked_up, Reply(0, b"", f"{words}\n".encode()), b"")
    assert adapter.control(STOP, ids) == {"7.head": Refusal(" ".join(words.split()), True)}
    assert [len(each.split()) for each in sent(adapter)] == [501, 501]


@both
def test_order_that_would_do_nothing_is_refused_unless_it_is_fulfilled(pbs):
    listing = written(pbs, {"1.head": RUNNING, "2.head": HELD})
    adapter = answering(pbs, Reply(153, listing, exchanges(pbs)["unknown job"][1].stderr))
    refusals = adapter.control(HOLD, ["1.head", "2.head", "99999"])
    assert list(refusals) == ["1.head", "99999"]
    assert "running" in refusals["1.head"].words
    assert sent(adapter) == []


@both
def test_release_takes_each_hold_but_that_of_a_dependency(pbs):
    jobs = {
        "1.head": HELD | {"Hold_Types": "us", "depend": "afterok:0.head"},
        "2.head": HELD | {"Hold_Types": "uo"},
    }
    refused = Reply(159, b"", b"qrls: Unauthorized Request  2.head\n")
    adapter = answering(pbs, written(pbs, jobs), b"", refused)
    assert list(adapter.control(RELEASE, list(jobs))) == ["2.head"]
    assert sent(adapter) == ["qrls -h u 1.head 2.head", "qrls -h o 2.head"]


@both
def test_requeue_of_an_array_names_only_its_running_tasks(pbs):
    adapter = answering(pbs, sample(pbs, "array_tasks"), Reply(1, b"", b"qrerun: No 9[4].head\n"))
    refusals = adapter.control(Order(Control.REQUEUE), ["9[].head"])
    assert refusals == {"9[].head": Refusal("qrerun: No 9[4].head")}
    assert sent(adapter) == ["qrerun 9[3].head 9[4].head"]


@pytest.mark.parametrize("given", ["9[].head", "9[].head[5-6]"])
@pytest.mark.parametrize(("pbs", "ids"), [(Torque, "9[5].head 9[6].head"), (Pro, "9[].head")])
def test_hold_of_waiting_tasks(pbs, ids, given):
    adapter = answering(pbs, sample(pbs, "array_tasks"), b"")
    assert adapter.control(HOLD, [given]) == {}
    assert sent(adapter) == [f"qhold -h u {ids}"]


def test_pbs_pro_does_not_hold_more_tasks_than_were_chosen():
    adapter = answering(Pro, sample(Pro, "array_tasks"))
    assert "whole array" in adapter.control(HOLD, ["9[5].head"])["9[5].head"].words


def test_torque_releases_many_tasks_by_range_without_the_one_that_is_free():
    tasks = {f"9[{at}].head": QUEUED if at == 3 else HELD for at in range(200)}
    adapter = answering(Torque, written(Torque, tasks), b"")
    assert adapter.control(RELEASE, ["9[].head"]) == {}
    assert sent(adapter) == ["qrls -h u -t 0-2,4-199 9[].head"]


def test_torques_odd_replies_when_a_job_changes_meanwhile():
    cases = exchanges(Torque)
    released = answering(Torque, sample(Torque, "held"), cases["release job that is not held"][1])
    assert released.control(RELEASE, ["7.head"]) == {}
    gone = answering(Torque, sample(Torque, "queued"), cases["hold unknown"][1])
    assert list(gone.control(HOLD, ["11.head"])) == ["11.head"]


@both
def test_job_that_the_user_may_not_see_is_refused_by_itself(pbs):
    hidden = Reply(159, b"", b"qstat: Unauthorized Request  1.head\n")
    adapter = answering(pbs, hidden, written(pbs, {"2.head": QUEUED}), b"")
    refusals = adapter.control(HOLD, ["1.head", "2.head"])
    assert [(key, each.lacks_rights) for key, each in refusals.items()] == [("1.head", True)]
    assert sent(adapter) == ["qhold -h u 2.head"]


@both
@pytest.mark.parametrize(
    "reply",
    [
        Reply(137),
        Reply(1, b"", b"qhold: End of File 1.head\n"),
        Reply(35, b"", b"qhold: Job has finished\n"),
    ],
)
def test_reply_that_tells_nothing_of_each_job_is_no_answer(pbs, reply):
    jobs = {"1.head": QUEUED, "2.head": QUEUED}
    with pytest.raises(Unreachable):
        answering(pbs, written(pbs, jobs), reply).control(HOLD, list(jobs))
    with pytest.raises(Unreachable):
        answering(pbs, exchanges(pbs)["server down: status"][1]).control(HOLD, list(jobs))


@both
def test_orders_that_do_not_exist(pbs):
    with pytest.raises(Unsupported):
        answering(pbs).control(Order(Control.CLEAR_ERROR), ["4.head"])
    adapter = answering(pbs, sample(pbs, "running_2nodes"))
    with pytest.raises(Refused, match="signal"):
        adapter.control(Order(Control.SIGNAL, "suspend"), ["4.head"])


@pytest.mark.parametrize(("filler", "commands"), [(HELD, []), ({"job_state": "X"}, ["qrls"])])
def test_pbs_pro_releases_a_rerun_only_once_its_other_tasks_are_gone(filler, commands):
    array = HELD | {"Variable_List": {"JOBDECK_TASKS": "1-2+4"}, "array_indices_submitted": "1-4"}
    tasks = {f"12[{at}].head": filler if at == 3 else HELD for at in range(1, 5)}
    adapter = answering(Pro, written(Pro, {"12[].head": array} | tasks), b"")
    refusals = adapter.control(RELEASE, ["12[].head"])
    assert [each.split()[0] for each in sent(adapter)] == commands
    assert ["Stop it" in each.words for each in refusals.values()] == ([] if commands else [True])
