"""The stand-in that records what a job submits, with programs that answer as schedulers do."""

import pytest

from scheduler.adapters import ADAPTERS
from scheduler.adapters.base import Installation
from scheduler.in_job import submits
from scheduler.model.commands import Command
from scheduler.transports.local import LocalTransport


@pytest.mark.parametrize(
    ("scheduler", "program", "variable", "answer"),
    [
        ("slurm", "sbatch", "SLURM_JOB_ID", "Submitted batch job 8"),
        ("lsf", "bsub", "LSB_JOBID", "Job <8> is submitted to default queue <normal>."),
    ],
)
def test_answer_input_and_exit_code_pass_through(tmp_path, scheduler, program, variable, answer):
    marker = tmp_path / "it's é/.jobdeck/run-1"
    marker.mkdir(parents=True)
    (tmp_path / program).write_text(f"#!/bin/sh\ncat; echo '{answer}'; echo oops >&2; exit 3\n")
    (tmp_path / program).chmod(0o755)
    adapter = ADAPTERS[scheduler](LocalTransport().run, Installation())
    job = Command(("bash", "-c", f"echo A banner | {variable}=7 {program} 'x/a $b.sh'"))
    recording = submits.recording(adapter, job, str(marker), "slurm/a $b.sh")

    reply = adapter.run(Command(("env", f"PATH={tmp_path}:/usr/bin:/bin", *recording.argv)))

    assert (reply.exit_code, reply.text, reply.error_text) == (3, f"A banner\n{answer}\n", "oops\n")
    (found,) = submits.read_record(adapter, str(marker), None).submits
    assert (found.id, found.parent_id, found.is_same_script) == ("8", "7", True)
