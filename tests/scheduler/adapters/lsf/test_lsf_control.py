"""Orders. Replies are written to the documented formats, and not recorded."""

import json
import subprocess

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.lsf import LsfAdapter
from scheduler.model.commands import Reply
from scheduler.model.controls import Control, Order, Refusal
from scheduler.model.errors import Refused, Unreachable, Unsupported
from tests.support.adapters.transcript import Transcript

ARRAY = {"7[1]": "DONE", "7[2]": "RUN", "7[3]": "USUSP", "7[4]": "PSUSP"}
ARRAY |= {"7[5]": "PEND", "7[6]": "PEND"}
DOWN = "Failed in an LSF library call: LIM is down; try later\n"


def queue(states):
    records = [{"JOBID": job_id, "STAT": state} for job_id, state in states.items()]
    return json.dumps({"COMMAND": "bjobs", "RECORDS": records})


@pytest.fixture
def transcript():
    made = Transcript()
    yield made
    made.assert_finished()


@pytest.fixture
def send(transcript):
    adapter = LsfAdapter(transcript.run, Installation())
    return lambda control, *ids, signal="TERM": adapter.control(Order(control, signal), ids)


@pytest.mark.parametrize(
    ("control", "line"),
    [
        (Control.RELEASE, "bresume 7[4]"),
        (Control.SUSPEND, "bstop 7[2]"),
        (Control.RESUME, "bresume 7[3]"),
        (Control.SIGNAL, "bkill -s TERM 7[2]"),
        (Control.REQUEUE, "brequeue 7[2-3]"),
    ],
)
def test_order_reaches_only_the_tasks_to_which_it_applies(transcript, send, control, line):
    transcript.expect("bjobs", queue(ARRAY))
    transcript.expect(line.split()[0], "Job <7>: Operation is in progress\n")
    assert send(control, "7", "7[2-4]") == {}
    assert " ".join(transcript.commands[1].argv) == line


def test_hold_leaves_running_tasks_running(transcript, send):
    transcript.expect("bjobs", queue(ARRAY))
    transcript.expect("bstop", "Job <7[5]> is being stopped\nJob <7[6]> is being stopped\n")
    transcript.expect("bjobs", queue(ARRAY | {"7[5]": "PSUSP", "7[6]": "PSUSP"}))
    assert send(Control.HOLD, "7") == {}
    assert transcript.commands[1].argv == ("bstop", "7[5-6]")


def test_job_that_starts_as_it_is_held_is_not_left_suspended(transcript, send):
    transcript.expect("bjobs", queue({"8": "PEND", "9": "PEND"}))
    transcript.expect("bstop", "Job <8> is being stopped\nJob <9> is being stopped\n")
    transcript.expect("bjobs", queue({"8": "USUSP", "9": "PSUSP"}))
    transcript.expect("bresume", "Job <8> is being resumed\n")
    assert list(send(Control.HOLD, "8", "9")) == ["8"]
    assert transcript.commands[-1].argv == ("bresume", "8")


def test_order_that_would_do_nothing_is_refused_unless_it_is_done_already(transcript, send):
    transcript.expect("bjobs", queue({"1": "RUN", "2": "SSUSP", "3": "DONE"}))
    assert {job: each.words for job, each in send(Control.RESUME, *"1234").items()} == {
        "2": "Job 2 was suspended by LSF, which resumes it by itself.",
        "3": "Job 3 has already finished.",
        "4": "LSF no longer knows job 4.",
    }


def test_each_refusal_is_for_its_own_id(transcript, send):
    denied = "Job <7[5]>: User permission denied"
    errors = f"{denied}\nJob <9>: Job has already finished\n"
    transcript.expect("bkill", "Job <8> is being terminated\n", errors, 255)
    refusals = send(Control.STOP, "0", "7[4-9]", "7[2]", "8", "9")
    assert refusals == {
        "0": Refusal("“0” is not the id of an LSF job."),
        "7[4-9]": Refusal(denied, lacks_rights=True),
    }
    assert transcript.commands[0].argv == ("bkill", "7[4-9]", "7[2]", "8", "9")


def test_job_that_ends_before_its_signal_is_refused_but_not_its_array(transcript, send):
    transcript.expect("bjobs", queue({"7[1]": "RUN", "7[2]": "RUN", "8": "RUN"}))
    errors = "Job <7[1]>: Job has already finished\nJob <8>: Job has already finished\n"
    transcript.expect("bkill", "Job <7[2]> is being signaled\n", errors, 255)
    assert list(send(Control.SIGNAL, "7", "8")) == ["8"]


def test_complaint_that_names_no_job_is_for_all(transcript, send):
    transcript.expect("bkill", stderr="User permission denied\n", exit_code=255)
    refusal = Refusal("User permission denied", lacks_rights=True)
    assert send(Control.STOP, "7", "8[1]") == {"7": refusal, "8[1]": refusal}


@pytest.mark.parametrize(("errors", "code"), [(DOWN, 255), ("", 255), ("Killed", 137)])
def test_no_usable_answer(transcript, send, errors, code):
    transcript.expect("bkill", "Job <7> is being terminated\n", errors, code)
    with pytest.raises(Unreachable):
        send(Control.STOP, "7", "8")


def test_thousand_jobs_take_two_commands(transcript, send):
    for _ in range(2):
        transcript.expect("bkill")
    ids = [str(number) for number in range(1, 1001)]
    assert send(Control.STOP, *ids) == {}
    assert [word for each in transcript.commands for word in each.argv[1:]] == ids


def test_what_lsf_cannot_do_is_not_sent(send):
    with pytest.raises(Refused, match="“STOP” is not a signal that can be sent"):
        send(Control.SIGNAL, "7", signal="STOP")
    with pytest.raises(Unsupported):
        send(Control.CLEAR_ERROR, "7")


def test_priority_is_lowered_for_each_job_in_one_command(tmp_path):
    bmod = tmp_path / "bmod"
    bmod.write_text(
        '#!/bin/bash\necho "$*" >>"$0.log"\n'
        '[ "$3" != 8 ] ||\n'
        '{ printf "Job priority control undefined.\\nNot modified." >&2; exit 255; }\n'
    )
    bmod.chmod(0o755)

    def run(command):
        if command.argv[0].endswith("bjobs"):
            return Reply(0, queue(ARRAY | {"8": "PEND", "9": "PSUSP"}).encode())
        done = subprocess.run(command.argv, capture_output=True)
        return Reply(done.returncode, done.stdout, done.stderr)

    adapter, order = LsfAdapter(run, Installation(str(tmp_path))), Order(Control.LOWER_PRIORITY)
    assert adapter.control(order, ["7", "8", "9"]) == {
        "8": Refusal("Job <8>: Job priority control undefined. Not modified.")
    }
    assert (tmp_path / "bmod.log").read_text() == "-sp 1 7[4-6]\n-sp 1 8\n-sp 1 9\n"
    bmod.unlink()
    with pytest.raises(Unreachable):
        adapter.control(order, ["9"])
