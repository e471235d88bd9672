"""What a job was submitted to Slurm with: from the controller while it can, and from sacct."""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from scheduler.adapters.capabilities import JobOrigin
from scheduler.adapters.slurm import ids as job_ids
from scheduler.adapters.slurm import replies
from scheduler.adapters.slurm import values as slurm_values
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.listing import squeue
from scheduler.adapters.slurm.replies import Ask, Table
from scheduler.model.commands import Reply
from scheduler.model.errors import NotFound, Unreachable
from scheduler.model.records import JobRecord
from scheduler.model.reports import Origin
from scheduler.model.requests import JobOptions, LogPattern
from scheduler.sbatch import filenames
from scheduler.sbatch.command_line import read_command_line
from scheduler.sbatch.script import readable_settings

_LISTED = ("JobArrayID", "JobID", "UserName", "BatchFlag", "WorkDir", "Command", "STDOUT", "STDERR")
_ALWAYS = ("JobID", "JobIDRaw", "User", "WorkDir")
# Each release refuses the columns of later ones: 24.05 added the files, 21.08 the command line.
_ACCOUNTED = ((*_ALWAYS, "SubmitLine", "StdOut", "StdErr"), (*_ALWAYS, "SubmitLine"), _ALWAYS)
_STORED_SCRIPT = re.compile(r"^Batch Script for \S+\n-{20,}\n", re.MULTILINE)

AskAccounting = Callable[..., Reply]


class SlurmOrigin(JobOrigin):
    def origin(self, job: JobRecord) -> Origin:
        client = Client(self.adapter)
        # The script of a heterogeneous job belongs to its first part.
        name = job.id if job_ids.tasks_of(job.id) and not job.is_range else job.submission_id
        listed = _listed(client.ask, job, name)
        try:
            accounted = _accounted(client.sacct, job, name)
        except Unreachable:
            if not listed:
                raise
            accounted = {}
        if not listed and not accounted:
            raise NotFound("Slurm no longer has a record of this job.")

        directory = listed.get("WorkDir") or accounted.get("WorkDir", "")
        typed = accounted.get("SubmitLine", "")
        line = read_command_line(typed)
        if listed.get("BatchFlag") == "0" or (not listed and typed and not line):  # srun or salloc
            return Origin(directory=directory, options=_as_listed(job, ""))
        text = ""
        with suppress(Unreachable):
            text = _script_text(client.ask, name) if listed else _stored_script(client.sacct, name)
        settings = readable_settings(text, line.arguments if line else ())
        if listed:
            script, words = _script_and_arguments(
                slurm_values.optional(listed["Command"]), directory
            )
            number, files = listed["JobID"], (listed["STDOUT"], listed["STDERR"])
        else:
            script, words = "", ()
            number = accounted["JobIDRaw"]
            files = (accounted.get("StdOut", ""), accounted.get("StdErr", ""))
        if line and line.script:  # which has the arguments in every release
            script, words = script or line.script, line.script_arguments or words
        if script and "chdir" not in settings:  # with it, nothing says where sbatch was typed
            script = posixpath.join(directory, script)
        return Origin(
            directory=directory,
            script=posixpath.normpath(script) if script.startswith("/") else "",
            script_text=text,
            logs=_logs(job, directory, number, files, settings),
            options=replace(
                line.options if line else _as_listed(job, text), script_arguments=words
            ),
        )


def _listed(ask: Ask, job: JobRecord, name: str) -> dict[str, str]:
    table = Table(_LISTED)
    reply = ask("squeue", *squeue.arguments(table), f"--jobs={name}")
    if squeue.knows_no_such_job(reply):
        return {}
    return _row_of(job, table, list(table.rows(reply)))


def _accounted(sacct: AskAccounting, job: JobRecord, name: str) -> dict[str, str]:
    for columns in _ACCOUNTED:
        table = Table(columns)
        reply = sacct("--allocations", *table.sacct_arguments, f"--jobs={name}")
        if "Invalid field requested" not in reply.complaint:
            break
    if replies.has_no_accounting(reply):
        return {}
    return _row_of(job, table, list(table.delimited_rows(replies.checked_text(reply))))


def _row_of(job: JobRecord, table: Table, rows: Sequence[list[str]]) -> dict[str, str]:
    """Return the job's row by column. Any row of an array will do for tasks that still wait."""
    own = [
        row
        for row in rows
        if len(row) == len(table.columns)
        and job_ids.submission_of(row[0]) == job.submission_id
        and row[2] == job.user  # else the id has been used again
    ]
    return dict(zip(table.columns, min(own), strict=True)) if own else {}


def _script_text(ask: Ask, name: str) -> str:
    return _from_first_line(
        replies.checked_text(ask("scontrol", "write", "batch_script", name, "-"))
    )


def _stored_script(sacct: AskAccounting, name: str) -> str:
    """Return the script from accounting, which has it only with AccountingStoreFlags=job_script."""
    scripts = _STORED_SCRIPT.split(replies.checked_text(sacct("--batch-script", f"--jobs={name}")))
    return _from_first_line(scripts[1].removesuffix("\n")) if len(scripts) > 1 else ""


def _from_first_line(text: str) -> str:
    start = re.search("^#!", text, re.MULTILINE)
    return text[start.start() :] if start else ""


def _script_and_arguments(command: str, directory: str) -> tuple[str, tuple[str, ...]]:
    start = directory if command.startswith(f"{directory}/") else ""  # which may have spaces
    rest, _, arguments = command.removeprefix(start).partition(" ")
    return start + rest, tuple(arguments.split())


def _logs(
    job: JobRecord, directory: str, number: str, files: Sequence[str], settings: Mapping[str, str]
) -> tuple[LogPattern, ...]:
    array = job.id.partition("_")[2].strip("[]")
    # Where none was named, squeue gives a plain job's default, also for a task.
    unnamed = posixpath.join(directory, f"slurm-{number}.out")
    output, errors = ("" if each == unnamed else slurm_values.optional(each) for each in files)
    values = {"A": job.submission_id, "u": job.user, "x": job.name}
    if not job.is_range and (job.started_at or not array):
        values["j"] = number
    output, errors = output or settings.get("output", ""), errors or settings.get("error", "")
    return filenames.patterns_for(directory, output, errors, array, values)


def _as_listed(job: JobRecord, script_text: str) -> JobOptions:
    """Return what the job has beyond its script's requests, for want of its command line."""
    asked = readable_settings(script_text)
    return JobOptions(
        account="" if asked.get("account") == job.account else job.account,
        queue="" if asked.get("partition") == job.queue else job.queue,
        qos="" if asked.get("qos") == job.qos else job.qos,
        time_limit_seconds=None if "time" in asked else job.time_limit_seconds,
        nodes=None if "nodes" in asked or job.node_count == 1 else job.node_count,
        array="" if "array" in asked else job.id.partition("_")[2].strip("[]"),
    )
