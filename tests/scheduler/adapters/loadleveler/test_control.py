"""Orders. Replies are written to the documented formats, and not recorded."""

import pytest

from scheduler.model.controls import Control, Order, Refusal
from scheduler.model.errors import Unsupported


def summaries(*steps):
    """Each is its number, its status and its priority."""
    return "".join("head.x.{}!{}!short!{}!ada\n".format(*each.split()) for each in steps)


@pytest.mark.parametrize(
    ("control", "line", "after"),
    [
        (Control.HOLD, "llhold head.x.7.2", "7.2 H 50"),
        (Control.RELEASE, "llhold -r head.x.7.3", "7.3 I 0"),
        (Control.SUSPEND, "llpreempt -m su head.x.7.0", "7.0 EP 50"),
        (Control.RESUME, "llpreempt -r head.x.7.1", "7.1 MP 50"),
        (Control.LOWER_PRIORITY, "llprio -p 0 head.x.7.2", "7.2 I 0"),
    ],
)
def test_order_reaches_only_the_steps_that_need_it(transcript, adapter, control, line, after):
    before = summaries("7.0 R 50", "7.1 E 50", "7.2 I 50", "7.3 H 0", "8.0 I 50")
    transcript.expect("llq", before)
    transcript.expect(line.split()[0])
    transcript.expect("llq", before)
    transcript.expect("sleep")
    transcript.expect("llq", summaries(after))
    assert adapter.control(Order(control), ["head.7"]) == {}
    assert " ".join(transcript.commands[1].argv) == line


@pytest.mark.parametrize(("asker", "lacks_rights"), [("ada", False), ("ben", True)])
def test_order_that_is_silently_ignored_is_refused(transcript, adapter, asker, lacks_rights):
    transcript.expect("llq", summaries("7.0 R 50"))
    transcript.expect("llcancel", "llcancel: Cancel command has been sent.\n")
    for _ in range(5):
        transcript.expect("llq", summaries("7.0 R 50"))
        transcript.expect("sleep")
    transcript.expect("llq", summaries("7.0 R 50"))
    transcript.expect("id", f"{asker}\n")
    words = "LoadLeveler took the request, but has not carried it out on step head.7.0."
    assert adapter.control(Order(Control.STOP), ["head.7"]) == {
        "head.7": Refusal(words, lacks_rights)
    }


def test_each_refusal_is_for_its_own_id(transcript, adapter):
    denied = "llhold: 2512-000 You are not the owner of head.x.8.0."
    transcript.expect("llq", summaries("7.0 I 50", "8.0 I 50", "9.0 R 50", "10.0 S 50"))
    transcript.expect("llhold", stderr=denied, exit_code=1)
    transcript.expect("llq", summaries("7.0 H 50", "8.0 I 50"))
    ids = ["-u", "head.7", "head.8.0", "head.9", "head.10", "head.11"]
    assert adapter.control(Order(Control.HOLD), ids) == {
        "-u": Refusal("“-u” is not a LoadLeveler job id."),
        "head.8.0": Refusal(denied, lacks_rights=True),
        "head.9": Refusal("Step head.9.0 is running."),
        "head.11": Refusal("LoadLeveler no longer knows head.11."),
    }


@pytest.mark.parametrize(("after", "lacking"), [("I", []), ("S", [True])])
def test_both_holds_take_two_releases_and_an_administrator(transcript, adapter, after, lacking):
    transcript.expect("llq", summaries("7.0 HS 50"))
    transcript.expect("llhold")
    transcript.expect("llhold", exit_code=len(lacking))
    transcript.expect("llq", summaries(f"7.0 {after} 50"))
    refusals = adapter.control(Order(Control.RELEASE), ["head.7"])
    assert [each.lacks_rights for each in refusals.values()] == lacking


def test_thousand_jobs_take_two_commands(transcript, adapter):
    transcript.expect("llq", summaries(*(f"{number}.0 R 50" for number in range(1000))))
    transcript.expect("llcancel")
    transcript.expect("llcancel")
    transcript.expect("llq", summaries("3.0 RP 50"))
    assert adapter.control(Order(Control.STOP), [f"head.{each}" for each in range(1000)]) == {}
    assert [len(each.argv) for each in transcript.commands[1:3]] == [501, 501]


def test_what_loadleveler_cannot_do_is_not_sent(adapter):
    with pytest.raises(Unsupported):
        adapter.control(Order(Control.REQUEUE), ["head.7"])
