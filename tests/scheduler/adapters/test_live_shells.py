"""Shells in jobs, `top` and interactive jobs, on a pty, on every scheduler that runs here."""

from contextlib import ExitStack

import pytest

from scheduler.adapters.capabilities import Shells
from scheduler.model.errors import Refused
from scheduler.model.requests import JobOptions
from scheduler.model.states import State
from tests.support.adapters.accounts import live_account
from tests.support.adapters.stopping import stop
from tests.support.system.terminal import Terminal, check_keys_and_size
from tests.support.waiting import wait_for

NAME = "shell-3fa9c2d1"
ALL_CORES = {
    "slurm": {"cores": 8, "arguments": ("--nodelist=node01",)},
    "gridengine": {"cores": 8},
    "htcondor": {"cores": 8},
    "local": {"cores": 4},
}
OTHER_NAME = {
    "slurm": ("-J", "mine"),
    "gridengine": ("-N", "mine"),
    "htcondor": ("-batch-name", "mine"),
    "local": ("--job-name=mine",),
}
on_each = pytest.mark.parametrize("user", ALL_CORES, indirect=True)
on_slurm = pytest.mark.parametrize("user", ["slurm"], indirect=True)


class User:
    def __init__(self, cluster, env, terminals):
        self.cluster, self._terminals = cluster, terminals
        self.account = live_account(cluster, cluster.user, env=cluster.env | env)
        if cluster.scheduler == "local":
            self.account.adapter.installation = cluster.installation
        self.shells = self.account.adapter.require(Shells)
        self.directory = str(self.account.directory)

    def open(self, command, **variables):
        settings = self.cluster.process_settings(self.cluster.user)
        settings["env"] |= {"HOME": str(self.account.directory.parent), **variables}
        return self._terminals.enter_context(Terminal(command, settings))

    def running(self, body, **options):
        return self.account.when(self.account.submit(body, **options), is_running)

    def interactive(self, **options):
        return self.open(self.shells.interactive_job(JobOptions(**options), NAME, self.directory))

    def listed(self):
        """Return the interactive job, or None if it has left the queue."""
        jobs = self.account.adapter.list_jobs().jobs
        return next((job for job in jobs if job.name == NAME and not job.state.is_final), None)


def is_running(job):
    return job.state is State.RUNNING


@pytest.fixture
def user(request):
    name = request.param
    cluster = request.getfixturevalue("slurm_with_own_ids" if name == "slurm" else name)
    env = request.getfixturevalue("compute_nodes").env if name == "gridengine" else {}
    with ExitStack() as stack:
        stack.callback(cluster.cancel_all)
        yield User(cluster, env, stack)


@on_each
def test_shell_and_top_in_a_running_job(user):
    job = user.running(
        f"cd '{user.directory}'; sleep 601 & touch started; until [ -e go ]; do sleep 0.2; done\n"
        "sleep 602 & until [ -e end ]; do sleep 0.2; done; kill $(jobs -p)"
    )
    wait_for((user.account.directory / "started").exists)  # A job is listed as running before that.
    shell = user.open(user.shells.shell_in_job(job))
    top = user.open(user.shells.top_of_job(job))
    check_keys_and_size(shell)
    assert shell.answer("id -un; ls job.sh") == f"{user.cluster.user}\njob.sh"
    if user.shells.enters_allocation:
        assert shell.answer(f"echo {user.account.adapter.dialect.job_id}") == job.id

    top.shows("sleep 601")
    assert "top -c" not in top.text
    shell.type(f"touch '{user.directory}/go'; exit\r")
    assert shell.exit_code() == 0
    top.shows("sleep 602")
    assert is_running(user.account.job(job.submission_id))

    (user.account.directory / "end").touch()
    top.exit_code()
    ended = user.account.outcome(job.submission_id)
    assert ended.state is State.COMPLETED
    with pytest.raises(Refused, match="is not running"):
        user.shells.shell_in_job(ended)


@on_each
def test_interactive_job_waits_for_its_turn_and_ends_with_its_shell(user):
    size = ALL_CORES[user.cluster.scheduler]
    other = user.running("sleep 600", **size)
    arguments = (*size.get("arguments", ()), *OTHER_NAME[user.cluster.scheduler])
    terminal = user.interactive(cores=2, time_limit_seconds=600, array="1-3", arguments=arguments)
    assert not is_running(wait_for(user.listed))

    stop(user.account.adapter, [other.id])
    check_keys_and_size(terminal)
    job = user.listed()
    assert (job.state, job.cpus, job.time_limit_seconds) == (State.RUNNING, 2, 600)
    assert terminal.answer("pwd") == user.directory
    terminal.type("exit\r")
    assert terminal.exit_code() == 0
    wait_for(lambda: not user.listed())


@on_each
def test_hang_up_ends_a_running_interactive_job(user):
    terminal = user.interactive()
    terminal.prompt()
    terminal.type("sh -c 'echo sleeping$((1+1)); exec sleep 600'\r")
    terminal.shows("sleeping2")
    assert is_running(user.listed())
    terminal.hang_up()
    terminal.exit_code()
    wait_for(lambda: not user.listed())


@on_each
def test_hang_up_ends_a_waiting_interactive_job(user):
    size = ALL_CORES[user.cluster.scheduler]
    user.running("sleep 600", **size)
    terminal = user.interactive(**size)
    wait_for(user.listed)
    terminal.hang_up()
    terminal.exit_code()
    wait_for(lambda: not user.listed())


@pytest.mark.parametrize("user", ["htcondor"], indirect=True)
def test_open_shell_does_not_keep_a_finished_job_running(user):
    job = user.running("until [ -e end ]; do sleep 0.2; done")
    terminal = user.open(user.shells.shell_in_job(job))
    terminal.prompt()
    terminal.type("touch end\r")
    terminal.exit_code()
    assert user.account.outcome(job.submission_id).state is State.COMPLETED


@on_slurm
def test_shell_is_the_users_own_in_a_task_that_uses_all_of_two_nodes(user):
    body = "srun --ntasks-per-node=1 sh -c 'touch started; exec sleep 600'"
    size = {"nodes": 2, "cores": 8, "memory_bytes": 16000 * 2**20}
    array_id = user.account.submit(body, array="1-2", **size)
    task = wait_for(
        lambda: (job := user.account.jobs(array_id).get(f"{array_id}_1")) and job.nodes and job
    )
    wait_for((user.account.directory / "started").exists)
    number, node = user.cluster.run("ada", "squeue", "-hj", task.id, "-o", "%A %B").split()

    terminal = user.open(user.shells.shell_in_job(task), SHELL="/bin/csh")
    terminal.prompt()
    assert terminal.answer("echo $SLURM_JOB_ID $SLURMD_NODENAME") == f"{number} {node}"
    assert terminal.answer("ps -o comm= -p $PPID") == "csh"
    assert terminal.answer("pwd") == user.directory


@on_slurm
def test_shell_in_a_component_of_a_heterogeneous_job(user):
    parts = ("--nodelist=node01", ":", "--nodelist=node02")
    leader = user.cluster.sbatch("ada", *parts, "--wrap=srun --het-group=0,1 sleep 603")
    job = wait_for(
        lambda: (job := user.account.jobs(leader).get(f"{leader}+1")) and job.nodes and job
    )
    terminal = user.open(user.shells.shell_in_job(job))
    terminal.prompt()
    assert terminal.answer("echo $SLURMD_NODENAME") == "node02"
    user.open(user.shells.top_of_job(job)).shows("sleep 603")


@on_slurm
def test_srun_in_an_interactive_job_has_all_its_nodes(user):
    terminal = user.interactive(nodes=2)
    terminal.prompt()
    assert len(set(terminal.answer("srun printenv SLURMD_NODENAME </dev/null").split())) == 2
