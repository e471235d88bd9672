import json
import os
import subprocess
import sys
from contextlib import contextmanager

import psutil

from scheduler.model.states import State
from scheduler.runner import program
from scheduler.runner.execution.processes import ProcessTree
from scheduler.runner.storage.job_files import PrivateDirectory
from tests.support.adapters.local_queue import HOLD, is_alive
from tests.support.waiting import wait_for


def kill(*processes):
    for process in processes:
        process.kill()
    wait_for(lambda: not any(map(is_alive, processes)))


@contextmanager
def stranger():
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.kill()


def test_a_killed_supervisor_ends_its_job_and_the_queue_goes_on(queue):
    lost = queue.submit(
        "set -m\n(sleep 600 & echo $! > orphan)\n(env -i sleep 600 & echo $! > bare)\n"
        f"echo $$ > script\n{HOLD}",
        cores=2,
    )
    following = queue.submit("true")
    processes = [queue.process(name) for name in ("script", "orphan", "bare")]

    kill(processes[0].parent())

    job = queue.outcome(lost)
    assert (job.state, job.exit_code, job.ended_at) == (State.ENDED, None, None)
    assert "was killed" in job.reason
    assert not any(map(is_alive, processes))
    assert queue.outcome(following).state is State.COMPLETED


def test_after_a_reboot_a_stranger_with_the_scripts_id_is_spared(queue):
    job_id = queue.submit("echo $$ > script; exec sleep 600")
    script = queue.process("script")
    notes = wait_for(lambda: list(queue.state.glob("running/*/processes")))[0]
    earlier = script.create_time() - 60
    kill(script.parent(), script)

    with stranger() as process:
        notes.write_text(json.dumps({"session": process.pid, "seen": [[process.pid, earlier]]}))

        assert queue.outcome(job_id).state is State.ENDED
        assert is_alive(process)


def test_a_supervisor_whose_start_was_not_recorded_runs_nothing(queue):
    queue.submit(HOLD, cores=2)
    waiting = queue.submit("true")

    supervisor = program.python_module(program.SUPERVISOR_MODULE)
    subprocess.run([*supervisor, str(queue.state), "unrecorded"], check=True, timeout=60)

    assert queue.state_of(waiting) is State.QUEUED


def test_without_adoption_orphans_are_found_by_session_or_path(queue):
    """This is how a supervisor on macOS finds them."""
    space = PrivateDirectory(str(queue.state), os.urandom(8).hex())
    leave = "import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(600)"
    python = sys.executable
    script = subprocess.Popen(
        ["bash", "-c", f"env -i sleep 600 & echo $! > bare; {python} -c '{leave}' > left &"],
        cwd=queue.directory,
        env={"PATH": f"{space.path('bin')}:{os.defpath}"},
        start_new_session=True,
    )
    tree = ProcessTree.of_script(space, script.pid, adopting=False)
    script.wait()
    orphans = [queue.process("bare"), queue.process("left")]

    with stranger() as process:
        tree.end(grace_seconds=1)

        assert not any(map(is_alive, orphans))
        assert is_alive(process)
