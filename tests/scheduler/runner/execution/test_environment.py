import os
import signal
import stat
from dataclasses import replace

from scheduler.model.commands import Command
from scheduler.model.states import Cause, State
from tests.support.adapters.local_queue import HOLD


def variables_in(text):
    return dict(item.split("=", 1) for item in text.split("\0") if item)


def test_a_job_gets_the_login_environment_and_only_slurms_variables(queue, home, monkeypatch):
    monkeypatch.setenv("PORTAL_SECRET", "hidden")
    (home / ".bash_profile").write_text(
        "echo Welcome; unset LANG; export ODD=$'caf\\xe9\\n' PYTHONHOME=/nowhere\n"
        "module() { echo loaded $1; }; export -f module\n"
    )
    login = Command(("bash", "-c", "env -0; :"), directory=str(queue.directory), fresh_login=True)
    expected = variables_in(os.fsdecode(queue.transport.run(login).stdout))

    job = queue.run("env -0 > direct; module gcc; srun bash -c 'env -0 > step; module mpi'")

    assert queue.output(job) == "loaded gcc\nloaded mpi\n"
    for name in ("direct", "step"):
        found = variables_in(queue.text(name))
        changed = {name for name in {*found, *expected} if found.get(name) != expected.get(name)}
        assert {name for name in changed if not name.startswith("SLURM")} <= {"PATH", "SHLVL"}
        assert found["PATH"].partition(":")[2] == expected["PATH"]
        assert (found["SLURM_JOB_ID"], found["SLURM_JOB_NAME"]) == (job.id, "test")
        assert found["SLURM_SUBMIT_DIR"] == str(queue.directory)


def test_a_waiting_job_keeps_its_own_script_umask_and_limits(queue, home):
    queue.submit(HOLD, cores=2)
    (home / ".bash_profile").write_text("umask 027; ulimit -Sn 321\n")
    submission = queue.submission("umask; ulimit -Sn")
    job_id = queue.send(queue.adapter.submit_command(submission))
    (queue.directory / submission.script).unlink()

    queue.release()

    assert queue.output(queue.outcome(job_id)) == "0027\n321\n"
    assert stat.S_IMODE((queue.directory / f"slurm-{job_id}.out").stat().st_mode) == 0o640


def test_ignored_signals_and_open_files_do_not_reach_the_job(queue):
    command = queue.adapter.submit_command(queue.submission(f"{HOLD}\nkill -HUP $$"))
    # The reply ends only when every copy of these descriptors is closed.
    wrapper = ("bash", "-c", 'trap "" HUP PIPE CHLD; exec "$@" 7>&1', "bash")
    job_id = queue.send(replace(command, argv=(*wrapper, *command.argv)))

    queue.release()

    job = queue.outcome(job_id)
    assert (job.cause, job.signal) == (Cause.SIGNAL, signal.SIGHUP)


def test_directives_choose_the_directory_and_the_files(queue):
    (queue.directory / "sub").mkdir()
    (queue.directory / "sub/test.out").write_text("earlier\n")
    job = queue.run(
        "#SBATCH -D sub -o %x.out -e %j.err --open-mode=append\n"
        "#SBATCH --partition=big --account=lab --time=5 --mem-per-cpu=100M -c 2\n"
        "pwd; echo $SLURM_CPUS_PER_TASK >&2",
        time_limit_seconds=45,
    )

    assert queue.text("sub/test.out") == f"earlier\n{queue.directory}/sub\n"
    assert queue.text(f"sub/{job.id}.err") == "2\n"
    assert (job.cpus, job.memory_bytes, job.time_limit_seconds) == (2, 200 * 2**20, 45)


def test_files_in_the_job_do_not_replace_the_runners_modules(queue):
    (queue.directory / "json.py").write_text("raise SystemExit(9)")
    assert queue.run("srun true").state is State.COMPLETED


def test_bytes_that_are_not_utf8_survive(queue):
    job = queue.run("#SBATCH -o caf\udce9.out\necho caf\udce9", arguments=("-J", "caf\udce9"))

    assert queue.text("caf\udce9.out") == "caf\udce9\n"
    assert job.name == "caf\ufffd"
