"""Builds the variables that a job sees: the submitter's, and those that Slurm would add."""

import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from scheduler.runner.model import machine
from scheduler.runner.model.jobs import Entry, Launch
from scheduler.runner.storage import job_files
from scheduler.runner.storage.job_files import PrivateDirectory

if TYPE_CHECKING:  # It imports all of sbatch's notation, which a supervisor does not need.
    from scheduler.runner.model.request import Request

FILE_NAME_LETTERS = {
    "A": "SLURM_ARRAY_JOB_ID",
    "a": "SLURM_ARRAY_TASK_ID",
    "j": "SLURM_JOB_ID",
    "N": "SLURMD_NODENAME",
    "t": "SLURM_PROCID",
    "x": "SLURM_JOB_NAME",
}


def original_variables() -> dict[str, str]:
    """Return this process's variables as they were before Python changed them.

    Python sets LC_CTYPE when it starts in the C locale.
    """
    if sys.platform == "linux":
        with open("/proc/self/environ", "rb") as file:
            pairs = (each.partition("=") for each in os.fsdecode(file.read()).split("\0"))
        return {name: value for name, equals, value in pairs if name and equals}
    import psutil  # It is slow to import.

    variables = dict(psutil.Process().environ())
    variables.pop("__PYVENV_LAUNCHER__", None)  # macOS's launcher sets it before Python starts.
    return variables


def for_submission(request: "Request", state_directory: str) -> dict[str, str]:
    """Return the variables that are stored with a job, and that all its tasks share."""
    variables = original_variables()
    variables.pop(machine.CORES_VARIABLE, None)
    if "SLURM_JOB_ID" in variables:
        variables = _without_enclosing_job(variables, state_directory)
    if "PWD" in variables and request.directory != os.getcwd():
        variables["PWD"] = request.directory
    slurm = {
        "CLUSTER_NAME": machine.QUEUE_NAME,
        "JOB_PARTITION": machine.QUEUE_NAME,
        "JOB_NAME": request.name,
        "SUBMIT_DIR": os.getcwd(),
        "SUBMIT_HOST": machine.name(),
        "JOB_NODELIST": machine.name(),
        "NODELIST": machine.name(),
        "JOB_NUM_NODES": 1,
        "NNODES": 1,
        "NODEID": 0,
        "PROCID": 0,
        "LOCALID": 0,
        "NTASKS": request.task_count,
        "NPROCS": request.task_count,
        "TASKS_PER_NODE": request.task_count,
        "CPUS_PER_TASK": request.cores_per_task,
        "CPUS_ON_NODE": request.cores,
        "JOB_CPUS_PER_NODE": request.cores,
    }
    if request.memory_bytes:
        slurm["MEM_PER_NODE"] = request.memory_bytes // 2**20
    if request.array:
        ranges = request.array.ranges
        slurm["ARRAY_TASK_COUNT"] = len(request.array)
        slurm["ARRAY_TASK_MIN"] = ranges[0][0]
        slurm["ARRAY_TASK_MAX"] = ranges[-1][-1]
        slurm["ARRAY_TASK_STEP"] = ranges[0].step if len(ranges) == 1 else 1
    variables["SLURMD_NODENAME"] = machine.name()
    return variables | {f"SLURM_{name}": str(value) for name, value in slurm.items()}


def for_run(entry: Entry, launch: Launch, private_dir: PrivateDirectory) -> dict[str, str]:
    """Return the stored variables together with those of this one start of the job or task."""
    variables = dict(launch.environment)
    variables["SLURM_JOB_ID"] = variables["SLURM_JOBID"] = str(entry.number)
    if entry.task is not None:
        variables["SLURM_ARRAY_JOB_ID"] = str(entry.job.id)
        variables["SLURM_ARRAY_TASK_ID"] = str(entry.task)
    if entry.restarts:
        variables["SLURM_RESTART_COUNT"] = str(entry.restarts)
    # This directory comes first, so that a real srun on this machine does not take the job for one
    # of Slurm's.
    variables["PATH"] = f"{private_dir.path('bin')}:{variables.get('PATH', os.defpath)}"
    return variables


def file_name_values(variables: Mapping[str, str]) -> dict[str, str]:
    """Return what each % letter in --output and --error stands for."""
    values = {
        letter: variables[name] for letter, name in FILE_NAME_LETTERS.items() if name in variables
    }
    return values | {"u": machine.user()}


def _without_enclosing_job(variables: dict[str, str], state_directory: str) -> dict[str, str]:
    """Remove the variables that would make a job seem part of the job that submitted it."""
    kept = {
        name: value
        for name, value in variables.items()
        if not name.startswith(("SLURM_ARRAY_", "SLURM_MEM_", "SLURM_RESTART_", "SLURM_STEP"))
    }
    if "PATH" in kept:
        private_root = job_files.root(state_directory) + "/"
        folders = kept["PATH"].split(":")
        kept["PATH"] = ":".join(folder for folder in folders if not folder.startswith(private_root))
    return kept
