import signal
import sys

import pytest

from scheduler.model.errors import Refused
from scheduler.model.states import State
from tests.support.adapters.local_queue import HOLD, is_alive
from tests.support.adapters.stopping import stop

# Leaves the session, the process tree and the environment behind, and shrugs off SIGTERM.
DAEMON = f"""\
{sys.executable} - <<'END'
import os, signal
os.setsid()
if os.fork() == 0:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.execve("/bin/sh", ["sh", "-c", "echo $$ > daemon; exec /bin/sleep 600"], {{}})
END"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
def test_stop_ends_a_daemon_that_ignores_sigterm(queue):
    job_id = queue.submit(f"{DAEMON}\n{HOLD}")
    daemon = queue.process("daemon")

    stop(queue.adapter, [job_id])

    job = queue.outcome(job_id)
    assert (job.state, job.signal) == (State.CANCELLED, signal.SIGTERM)
    assert not is_alive(daemon)


def test_a_stopped_script_may_clean_up(queue):
    job_id = queue.submit(f"trap 'echo saved > state; exit' TERM\necho > ready\n{HOLD}")
    queue.line("ready")

    stop(queue.adapter, [job_id])

    assert queue.outcome(job_id).state is State.CANCELLED
    assert queue.text("state") == "saved\n"


def test_leftovers_end_with_the_script(queue):
    job_id = queue.submit(f"(sleep 600 & echo $! > child)\n{HOLD}")
    child = queue.process("child")

    queue.release()

    assert queue.outcome(job_id).state is State.COMPLETED
    assert not is_alive(child)


def test_stopping_a_waiting_job_lets_the_next_one_start(queue):
    queue.submit(HOLD)
    large = queue.submit("touch ran", cores=2)
    small = queue.submit("true")

    stop(queue.adapter, [large])

    assert queue.outcome(small).state is State.COMPLETED
    job = queue.outcome(large)
    assert (job.state, job.started_at) == (State.CANCELLED, None)
    assert not (queue.directory / "ran").exists()


def test_stopping_what_is_over_or_unknown_changes_nothing(queue):
    job = queue.run("true")
    stop(queue.adapter, [job.id, "999", "999_1"])
    assert queue.outcome(job.id) == job


def test_a_malformed_id_spares_the_others(queue):
    job_id = queue.submit(HOLD)
    with pytest.raises(Refused, match="'-rf' is not a job id"):
        stop(queue.adapter, [job_id, "-rf"])
    assert queue.outcome(job_id).state is State.CANCELLED


def test_a_job_submitted_by_another_outlives_it(queue):
    inner = queue.adapter.submit_command(
        queue.submission(f'echo "[$SLURM_ARRAY_TASK_ID]" > inner\n{HOLD}')
    )
    outer = queue.submit(str(inner), array="7")
    assert queue.outcomes(outer)[f"{outer}_7"].state is State.COMPLETED

    assert queue.line("inner") == "[]"
    queue.release()
    assert queue.outcome(queue.adapter.list_jobs().jobs[-1].id).state is State.COMPLETED
