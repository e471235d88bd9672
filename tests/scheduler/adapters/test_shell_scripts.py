"""The scripts for nodes, and the arguments that an interactive job cannot have."""

import os
import secrets
import subprocess
from contextlib import ExitStack

import pytest

from scheduler.adapters import ADAPTERS
from scheduler.adapters.base import Installation
from scheduler.adapters.capabilities import Shells
from scheduler.adapters.shared.capabilities import shells
from scheduler.model.commands import Command
from scheduler.model.errors import Refused
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions
from scheduler.model.states import State
from tests.support.session.requirements import need_program
from tests.support.system.terminal import Terminal


def shells_of(scheduler, **installation):
    return ADAPTERS[scheduler](None, Installation(**installation)).require(Shells)


@pytest.mark.parametrize("login_shell", ["bash", "tcsh", "zsh"])
def test_any_directory_reaches_the_node_through_any_shell(login_shell, tmp_path):
    directory = tmp_path / 'it\'s "a"\n$b !c \udcff'
    line = shells.as_one_line(shells.shell_script(str(directory)))

    def on_node():
        variables = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "SHELL": "/bin/sh"}
        argv = [need_program(login_shell), "-c", line]
        return os.fsdecode(subprocess.check_output(argv, input=b"pwd", env=variables, cwd="/"))

    assert on_node().endswith(f"This node cannot enter {directory}.\n/\n")
    directory.mkdir()
    assert on_node() == f"{directory}\n"


@pytest.mark.parametrize(("count", "shows_others"), [(0, True), (20, False), (21, True)])
def test_top_shows_only_the_jobs_processes_if_it_can(count, shows_others, tmp_path):
    marks = {"MARK": secrets.token_hex(8)}
    with ExitStack() as stack:
        for seconds, variables in [("7001", {}), *[("7002", marks)] * count]:
            process = stack.enter_context(subprocess.Popen(["sleep", seconds], env=variables))
            stack.callback(process.kill)
        command = Command(("bash", "-c", shells.top_script(marks)))
        settings = {"env": {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}, "cwd": "/"}
        top = stack.enter_context(Terminal(command, settings, rows=500))
        top.shows("sleep 7001" if shows_others else "sleep 7002")
        top.type("q")
        assert top.exit_code() == 0
    assert ("sleep 7001" in top.text) == shows_others


@pytest.mark.parametrize("scheduler", ADAPTERS)
@pytest.mark.parametrize(
    ("state", "words"), [(State.QUEUED, "is not running"), (State.SUSPENDED, "Resume it first")]
)
def test_only_a_running_job_can_be_entered(scheduler, state, words):
    job = JobRecord(id="1", submission_id="1", state=state)
    for method in (shells_of(scheduler).shell_in_job, shells_of(scheduler).top_of_job):
        with pytest.raises(Refused, match=words):
            method(job)


@pytest.mark.parametrize(
    ("scheduler", "arguments"),
    [
        ("slurm", ("vim",)),
        ("slurm", ("-M", "other")),
        ("local", ("--time",)),
        ("gridengine", ("vim",)),
        ("gridengine", ("-now", "y")),
        ("gridengine", ("-@", "options")),
    ],
)
def test_arguments_that_would_lose_the_shell_or_the_job_are_refused(scheduler, arguments):
    with pytest.raises(Refused):
        shells_of(scheduler).interactive_job(JobOptions(arguments=arguments), "shell-1", None)


def test_slurm_ignores_the_cluster_that_a_profile_prefers_on_a_site():
    def command(**installation):
        return shells_of("slurm", **installation).interactive_job(JobOptions(), "shell-1", None)

    assert "-uSLURM_CLUSTERS" in command(is_shared=True).argv
    pinned = command(is_shared=True, env={"SLURM_CLUSTERS": "gpu"}, bin="/opt/bin")
    assert "-uSLURM_CLUSTERS" not in pinned.argv
    assert pinned.env == {"SLURM_CLUSTERS": "gpu"}
    assert {"/opt/bin/salloc", "/opt/bin/srun"} <= set(pinned.argv)
