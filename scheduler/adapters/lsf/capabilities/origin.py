"""What a job was submitted to LSF with. It keeps a script's text, but not its file's name."""

import glob
import posixpath
import re
from contextlib import suppress
from dataclasses import fields, replace

from scheduler.adapters.capabilities import JobOrigin
from scheduler.adapters.lsf import ids, logs, replies, script
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.lsf.listing import bhist, bjobs, units
from scheduler.adapters.lsf.replies import Entry
from scheduler.model.commands import Command
from scheduler.model.errors import NotFound, Unreachable
from scheduler.model.indices import Indices
from scheduler.model.records import JobRecord
from scheduler.model.reports import Origin
from scheduler.model.requests import JobOptions

FIELDS = ("jobid", "jobindex", "sub_cwd", "exec_cwd", "output_file", "error_file", "command")

# LSF's job file has the script between lines of its own.
_USER_INPUT = re.compile(
    r"^# LSBATCH: User input\n(.*?)^(?:ExitStat=\$\?|# LSBATCH: End user input)",
    re.MULTILINE | re.DOTALL,
)
_PROGRAM = re.compile(r"[\w.+-]*(?:/[\w.+-]+)+")


class LsfOrigin(JobOrigin):
    def origin(self, job: JobRecord) -> Origin:
        client = Client(self.adapter)
        known = units.find(self.adapter) if job.memory_bytes else units.UNKNOWN
        job_id = ids.first_task(job.id)
        entries = [
            each for each in replies.entries(client.bjobs(FIELDS, [job_id])) if "ERROR" not in each
        ]
        entry = entries[0] if entries else _from_history(client, job_id)
        submitted_in = _expanded(client, entry.get("SUB_CWD", ""))
        command = entry.get("COMMAND", "")
        text = _script_text(client, job_id) if entries else ""
        # Line ends have become semicolons in COMMAND, and cannot be told from the script's own.
        if not text and command and ";" not in command:
            text = f"#!/bin/sh\n{command}\n"

        cwd = script.last(script.script_flags(text), "-cwd")
        index = logs.ANY_INDEX if job.is_range else str(ids.first_index(job.id))
        names = logs.Names(job.submission_id, index, job.user)
        runs_in = entry.get("EXEC_CWD", "")
        place = glob.escape(runs_in) or posixpath.join(glob.escape(submitted_in), names.fill(cwd))
        patterns = names.patterns(place, entry.get("OUTPUT_FILE", ""), entry.get("ERROR_FILE", ""))
        directory = runs_in or submitted_in
        program = posixpath.join(directory, command) if _PROGRAM.fullmatch(command) else ""
        return Origin(
            directory=directory,
            script=posixpath.normpath(program) if program.startswith("/") else "",
            script_text=text,
            logs=tuple(each for each in patterns if each.pattern.startswith("/")),
            options=_options(job, script.asked(script.script_flags(text), known)),
        )


def _from_history(client: Client, job_id: str) -> Entry:
    reply = client.ask("bhist", *bhist.ARGUMENTS, job_id, timeout=bhist.TIMEOUT_SECONDS)
    for entry in reversed(bhist.read_past(reply)):
        if bjobs.id_text(entry) == job_id:
            return entry
    raise NotFound(f"LSF no longer knows job {job_id}.")


def _expanded(client: Client, directory: str) -> str:
    if directory.partition("/")[0] == "$HOME":
        reply = client.run(Command(("printenv", "HOME")))
        directory = replies.ERRORS.checked_text(reply).strip("\n") + directory.removeprefix("$HOME")
    return directory if directory.startswith("/") else ""


def _script_text(client: Client, job_id: str) -> str:
    """Return the script, or an empty string. Only later fix packs have `bjobs -script`."""
    with suppress(Unreachable):
        text = client.if_allowed("bjobs", "-script", job_id)
        if match := _USER_INPUT.search(text):
            return match[1]
        if text.startswith("#"):
            return text
    return ""


def _options(job: JobRecord, asked: JobOptions) -> JobOptions:
    """Return the options that the job has, and that its script does not already ask for."""
    nodes, cpus = job.node_count, job.cpus or 1
    indices = Indices(ids.SYNTAX.read(job.id).tasks)
    options = JobOptions(
        account="" if job.account == "default" else job.account,
        queue=job.queue,
        qos=job.qos,
        time_limit_seconds=job.time_limit_seconds,
        memory_bytes=job.memory_bytes // nodes if job.memory_bytes and nodes else None,
        gpus=job.gpus or None,
        array=str(indices) if indices and not asked.array else "",
    )
    names = (each.name for each in fields(options))
    same = [name for name in names if getattr(options, name) == getattr(asked, name)]
    options = replace(options, **{name: getattr(JobOptions(), name) for name in same})
    if cpus == (asked.cores or 1) * (asked.nodes or 1):
        return options
    if nodes and cpus % nodes == 0:
        return replace(options, nodes=nodes, cores=cpus // nodes)
    return replace(options, arguments=("-n", str(cpus)))
