"""Builds condor_submit's command line, and reads its answer."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from scheduler.adapters.base import Adapter
from scheduler.adapters.htcondor.replies import ERRORS
from scheduler.adapters.htcondor.rerun import Rerun, plan
from scheduler.adapters.htcondor.script import program_of
from scheduler.adapters.htcondor.submit_file import arrays, output_transfer, starter
from scheduler.adapters.htcondor.submit_file.job_options import commands_for
from scheduler.adapters.htcondor.submit_file.syntax import (
    Statement,
    at_each_queue,
    is_submit_file,
    queue_variables,
    statements,
)
from scheduler.adapters.htcondor.variables import for_polled_schedd
from scheduler.adapters.shared.replies import REQUEST_TIMEOUT_SECONDS
from scheduler.model.commands import Command, Reply
from scheduler.model.dags import is_dag_file
from scheduler.model.errors import Refused, Unsupported
from scheduler.model.requests import JobOptions, Submission
from scheduler.notation.scripts import interpreter_words, lines_of

MAX_NAME_LENGTH = 200


_TERSE_ID = re.compile(r"^([0-9]+)\.[0-9]+ - [0-9]+\.[0-9]+\s*$", re.MULTILINE)
_ANNOUNCED_ID = re.compile(r"^[0-9]+ job\(s\) submitted to cluster ([0-9]+)\.", re.MULTILINE)
_NO_JOB = re.compile(r"--?(?:dr|du|i(?!\w*=)|cap|h)")  # -dry-run, -dump, -interactive, …
_MACRO_OR_CONTROL = re.compile(r"\$\w*[(\[]|[\x00-\x1f]")
_MAKE_EXECUTABLE = '[ -x "$0" -o -L "$0" ] || chmod u+x "$0" 2>/dev/null; exec "$@"'
# The first argument says how many of the others are lines, and the rest are the command.
_FEED_LINES = 'printf "%s\\n" "${@:1:$0}" | "${@:$0+1}"'


@dataclass(frozen=True)
class Request:
    """The description that condor_submit puts together, in the order in which it does."""

    given: Mapping[str, str]
    written: Sequence[Statement]  # in the user's file; none for a plain script
    appended: Mapping[str, str]  # again before each `queue`
    count: int | None  # for -queue, which takes the place of the file's own statement


def job_name(name: str) -> str:
    """Return the name without quotes, which would end it, and without $, which begins a macro."""
    plain = "".join(each if each.isprintable() and each not in '"\\$' else "_" for each in name)
    return plain[:MAX_NAME_LENGTH].strip() or "job"


def own_name(submission: Submission) -> str:
    """Return the job's own name, unless it has a macro that only condor_submit can expand."""
    text = "" if is_dag_file(submission.script) else submission.script_text
    written = {each.name: each.value for each in statements(text)} if is_submit_file(text) else {}
    given = dict(pairwise(submission.options.arguments)).get("-batch-name")
    name = given or written.get("+jobbatchname") or written.get("batch_name", "")
    return "" if "$" in name else name.strip('"')


def request_for(submission: Submission) -> Request:
    options = submission.options
    is_described = is_submit_file(submission.script_text)
    written = statements(submission.script_text) if is_described else []
    given = {} if is_described else _description_of_script(submission)
    names = {each.name for each in written}
    appended = commands_for(options, names)
    if "+jobbatchname" in names:
        appended["+JobBatchName"] = f'"{job_name(submission.name)}"'
    if not options.array:
        return Request(given, written, appended, None if is_described else 1)

    queues = list(at_each_queue(written))
    if len(queues) > 1 or any(queue_variables(queue) for queue, _ in queues):
        raise Refused(
            "The submit file makes its own list of jobs, which an array cannot replace. "
            "Clear the array in Job Options, or end the file with one plain “queue”."
        )
    batch = arrays.batch_for(options.array)
    values = queues[0][1] if queues else {each.name: each.value for each in written} | given
    appended[arrays.INDEX_MACRO] = batch.index
    if arrays.TASK_VARIABLE not in (environment := values.get("environment", "")):
        appended["environment"] = _with_task_variable(environment)
    if batch.limit or "max_materialize" in names:
        appended["max_materialize"] = str(batch.limit or batch.count)
    return Request(given, written, appended, batch.count)


def argv(
    condor_submit: str, submission: Submission, rerun: Rerun | None, is_dry: bool = False
) -> tuple[str, ...]:
    for each in submission.options.arguments:
        if _NO_JOB.match(each):
            raise Refused(f"With {each}, condor_submit submits no batch job. Leave it out.")
    request = request_for(submission)
    script = posixpath.join(".", submission.script)
    own_queue = next((each for each in request.written if each.is_queue), None)
    is_fed = rerun or (own_queue and request.count is not None)
    appended = dict(request.appended)
    if (is_fed or request.given) and not re.search(r'["\\$]|[\x00-\x1f]', script):
        appended["+JobSubmitFile"] = f'"{script}"'  # condor_submit notes only a file that it opens
    settings = (
        *(f"{name}={value}" for name, value in request.given.items()),
        *(word for each in appended.items() for word in ("-append", "=".join(each))),
        *submission.options.arguments,
    )
    command: tuple[str, ...] = (
        condor_submit,
        *(("-dry-run", "/dev/null") if is_dry else ("-terse",)),
        "-single-cluster",  # the jobs of a second one would go unseen
        *(map(rerun.renamed, settings) if rerun else settings),
        *("-batch-name", job_name(submission.name)),
    )
    queue = () if request.count is None else ("-queue", str(request.count))
    if rerun:
        command = ("bash", "-c", _FEED_LINES, str(len(rerun.lines)), *rerun.lines, *command, "-")
    elif request.given:
        # Without a file, the argument of -dry-run is taken for a misplaced one.
        command = (*command, *(("-file", "/dev/null") if is_dry else ()), *queue)
    elif queue and own_queue:
        # -queue is refused beside a queue statement, so the file is fed up to that line.
        feed = f'head -n {own_queue.line - 1} "$0" | "$@"'
        command = ("bash", "-c", feed, script, *command, "-", *queue)
    else:
        command = (*command, "-file", script, *queue)
    # An upload is not executable, and where files are not transferred that holds the job.
    for program in () if is_dry else _own_programs(request.written):
        command = ("bash", "-c", _MAKE_EXECUTABLE, f"./{program}", *command)
    return command


def interactive_arguments(options: JobOptions) -> tuple[str, ...]:
    commands = commands_for(options).items()
    appended = (word for each in commands for word in ("-append", "=".join(each)))
    return ("-interactive", *appended)


def command(adapter: Adapter, submission: Submission, is_dry: bool = False) -> Command:
    """Build the command for a submission or its dry run. A rerun may read its list of items."""
    if submission.dependencies:
        raise Unsupported(adapter.dependency_rules.note)
    program = adapter.command(
        "condor_submit", directory=submission.directory, timeout_seconds=REQUEST_TIMEOUT_SECONDS
    )
    rerun = None
    if chosen := submission.only_tasks:
        request = request_for(submission)
        rerun = plan(adapter.run, submission, chosen, request.written, request.count)
    whole = replace(program, argv=argv(program.argv[0], submission, rerun, is_dry))
    return for_polled_schedd(replace(whole, fresh_login=True), adapter.installation)


def read_reply(reply: Reply) -> str:
    ids: list[str] = _TERSE_ID.findall(reply.text) or _ANNOUNCED_ID.findall(reply.text)
    return ERRORS.submitted_id(reply, ids)


def _description_of_script(submission: Submission) -> dict[str, str]:
    # Naming the interpreter spares the script from being executable.
    interpreter = interpreter_words(lines_of(submission.script_text)[0])
    words = [*(interpreter or ["/bin/bash"]), posixpath.join(".", submission.script)]
    if any(map(_MACRO_OR_CONTROL.search, words)):
        raise Refused(
            "HTCondor cannot take $( or a control character in a script's name or first line."
        )
    quoted = " ".join(map(_argument, ["-c", output_transfer.WRAPPER, "job", *words]))
    return {
        "executable": "/bin/bash",
        "transfer_executable": "false",
        "arguments": f'"{quoted}"',
        "environment": f'"{starter.JOB_VARIABLE}"',
        **starter.LOGS,
        **starter.TRANSFER,
        "transfer_output_files": output_transfer.GATHERED,
    }


def _argument(word: str) -> str:
    doubled = word.replace('"', '""').replace("'", "''")
    return doubled if re.fullmatch(r"[\w./-]+", word) else f"'{doubled}'"


def _with_task_variable(environment: str) -> str:
    if environment.startswith('"') or not environment:
        return f'"{environment[1:-1]} {arrays.TASK_VARIABLE}"'
    return f"{environment.rstrip(';')};{arrays.TASK_VARIABLE}"  # the old syntax


def _own_programs(written: Sequence[Statement]) -> list[str]:
    """Return the executables that lie within the job's directory."""
    programs = (program_of(values) for _, values in at_each_queue(written))
    paths = {posixpath.normpath(each) for each in programs if each}
    return sorted(each for each in paths if not each.startswith(("/", "../")))
