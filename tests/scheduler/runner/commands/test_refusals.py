from dataclasses import replace

import pytest

from scheduler.model.commands import Reply
from scheduler.model.errors import Refused, Unreachable
from tests.support.adapters.local_queue import LocalQueue


@pytest.mark.parametrize(
    ("directive", "message"),
    [
        ("-c 3", "3 cores, but this machine has 2. Lower --cpus-per-task"),
        ("-n 2 -c 2", "Lower --ntasks or --cpus-per-task"),
        ("-c 0", "from 1 up"),
        ("--mem=900T", "Lower --mem"),
        ("--mem=1G --mem-per-cpu=1G", "Remove one"),
        ("--nodes=2", "Use --nodes=1"),
        ("--dependency=afterok:1", "job 1, which this queue does not know"),
        ("--dependency=afterok:1+5", "cannot wait for “1[+]5”"),
        ("--dependency=singleton", "does not support --dependency=singleton"),
        ("--dependency=afterok:1?afterok:2", "Use commas"),
        ("--kill-on-invalid-dep=maybe", "yes or no"),
        ("--array=0-100000", "100,001 tasks"),
        ("--array=99999999999", "must not be above"),
        ("--time=soon", "not a time limit"),
        ("--time=999999999999999999-0", "over ten years"),
        ("--chdir=missing", "missing does not exist"),
        ("--colour=red", "no option --colour"),
        ("-c 1\r", "Windows line ends"),
    ],
)
def test_what_cannot_be_met_is_refused_with_the_remedy(queue, directive, message):
    with pytest.raises(Refused, match=message):
        queue.submit(f"#SBATCH {directive}\ntrue")
    assert queue.sql("SELECT * FROM jobs") == []


def test_a_script_needs_an_interpreter_line(queue):
    with pytest.raises(Refused, match="#!/bin/bash"):
        queue.submit("true", first_line="echo hello")


@pytest.mark.parametrize("field", ["script", "directory"])
def test_a_missing_script_or_directory_is_refused(queue, field):
    submission = replace(queue.submission("true"), **{field: "/no/such/thing"})
    with pytest.raises(Refused, match="/no/such/thing"):
        queue.send(queue.adapter.submit_command(submission))


def test_a_wrong_number_of_cores_names_the_variable(tmp_path, home):
    with pytest.raises(Unreachable, match="JOBDECK_LOCAL_CORES must be"):
        LocalQueue(tmp_path, cores="many").adapter.list_jobs()


@pytest.mark.parametrize("reply", [Reply(-9), Reply(0), Reply(0, b"Welcome\n"), Reply(1, b"")])
def test_a_submit_that_was_cut_short_is_not_called_refused(queue, reply):
    with pytest.raises(Unreachable):
        queue.adapter.read_submit_reply(reply)


def test_directives_that_matter_but_have_no_effect_are_pointed_out(queue):
    reading = queue.adapter.read_script(
        "#!/bin/bash\n#SBATCH -p big -A lab\n#SBATCH --gres=gpu:1\n#SBATCH -N 4\n#SBATCH -t 5\n"
    )

    gpus, nodes = reading.warnings
    assert (gpus.line, nodes.line) == (3, 4)
    assert "--gres has no effect" in gpus.message
    assert "Use --nodes=1" in nodes.message
    assert [each.option for each in reading.directives if each.option] == ["time_limit_seconds"]
