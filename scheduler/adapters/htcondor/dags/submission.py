"""Builds condor_submit_dag's command line."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace

from scheduler.adapters.base import Adapter
from scheduler.adapters.htcondor.submission import job_name
from scheduler.adapters.htcondor.variables import for_polled_schedd
from scheduler.adapters.shared.replies import REQUEST_TIMEOUT_SECONDS
from scheduler.model.commands import Command
from scheduler.model.dags import DagProblem, is_dag_file
from scheduler.model.errors import Refused, Unsupported
from scheduler.model.requests import JobOptions, Submission

APPLYING_OPTIONS = {
    "priority": "Of every node. It orders only your own jobs",
    "arguments": "As for condor_submit_dag, such as -maxjobs 50",
}

_SUBMITS_NOTHING = re.compile(r"--?(?:no_s|h|vers|du)", re.IGNORECASE)
_OTHER_SCHEDD = re.compile(r"--?(?:r$|rem|schedd)", re.IGNORECASE)
_CHOOSES_THE_START = re.compile(r"--?(?:f|autor|dores|dorec|load)", re.IGNORECASE)
# A run that was stopped while it was held leaves its lock, and DAGMan would then resume that run.
_WITHOUT_LOCK = 'rm -f -- "$0"; exec "$@"'


def option_problems(options: JobOptions) -> Iterator[DagProblem]:
    for name in (each.name for each in fields(options)):
        if name not in APPLYING_OPTIONS and getattr(options, name) != getattr(JobOptions(), name):
            label = re.sub(r"_(?:seconds|bytes)$", "", name).replace("_", " ")
            message = (
                f"The option “{label}” does not reach the nodes of a DAG. "
                "Empty it in Job Options, and set it in their submit files."
            )
            yield DagProblem(message=message, option=name)
    for each in options.arguments:
        why = ""
        if _SUBMITS_NOTHING.match(each) or _OTHER_SCHEDD.match(each):
            why = "Jobdeck would have no DAG to follow"
        elif _CHOOSES_THE_START.match(each):
            why = "the DAG would not start where you choose when you submit it"
        elif is_dag_file(each):
            why = "the job would have two DAG files"
        if why:
            yield DagProblem(message=f"With {each}, {why}. Leave it out.", option="arguments")


def base_directory(directory: str, file: str, arguments: Sequence[str]) -> str:
    """Return the directory in which the DAG's relative paths begin."""
    if any(each.lower().lstrip("-").startswith("used") for each in arguments if each[:1] == "-"):
        return posixpath.dirname(posixpath.join(directory, file))  # with -UseDagDir
    return directory


def command(adapter: Adapter, submission: Submission) -> Command:
    if submission.dependencies:
        raise Unsupported(adapter.dependency_rules.note)
    options, file = submission.options, submission.script
    if problem := next(option_problems(options), None):
        raise Refused(problem.message)
    if re.search(r"""["'$,\\\x00-\x1f]|^-""", file):
        raise Refused(
            "DAGMan cannot take a file whose name begins with a hyphen, or has a quote, a comma, "
            "a dollar sign or a backslash. Rename the DAG file."
        )
    program = adapter.command(
        "condor_submit_dag",
        # Unlike -DoRescueFrom, -AutoRescue is also right for the sub-DAGs, which inherit it.
        *(("-update_submit", "-AutoRescue", "1") if submission.from_rescue else ("-force",)),
        *("-batch-name", job_name(submission.name)),
        *(() if options.priority is None else ("-priority", str(options.priority))),
        *options.arguments,
        file,
        directory=submission.directory,
        timeout_seconds=REQUEST_TIMEOUT_SECONDS,
    )
    argv = ("bash", "-c", _WITHOUT_LOCK, f"{file}.lock", *program.argv)
    return for_polled_schedd(replace(program, argv=argv, fresh_login=True), adapter.installation)
