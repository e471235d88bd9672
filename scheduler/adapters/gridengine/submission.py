"""Builds qsub's command line, and reads its answer."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from urllib.parse import quote

from scheduler.adapters.gridengine import ids, rerun, script, values
from scheduler.adapters.gridengine.replies import ERRORS
from scheduler.adapters.gridengine.script import Request, Switch
from scheduler.adapters.shared.names import plain_name
from scheduler.adapters.shared.replies import REQUEST_TIMEOUT_SECONDS
from scheduler.model.arrays import array_to_submit
from scheduler.model.commands import Command, Reply
from scheduler.model.dependencies import After
from scheduler.model.errors import Refused
from scheduler.model.indices import Indices
from scheduler.model.requests import JobOptions, Starter, Submission
from scheduler.notation.scripts import bash_script, interpreter_words, lines_of

MAX_NAME_LENGTH = 200  # leaves room for the rest of a log's name
ONE_NODE_ENVIRONMENT = "smp"
SEVERAL_NODES_ENVIRONMENT = "mpi"
SHELL = "/bin/bash"
SCRIPT_VARIABLE = "jobdeck_script"  # in the job's context, as qstat calls the script STDIN
PATH_VARIABLE = re.compile(r"\$(HOME|USER|JOB_ID|JOB_NAME|HOSTNAME|TASK_ID)")

# These two lines go before the script, for two reasons. A queue that is posix_compliant ignores
# the #! line. And accounting has the same record for a job that was deleted as for one whose first
# process was killed in any other way, so the script must not be that process.
# The trap leaves warnings of a limit to the script.
LAUNCHER = """\
#!/bin/bash -l
trap : USR1 USR2 XCPU; copy=$(mktemp) && tail -n +3 "$0" >"$copy" && {command}; exit"""
FEED = 'text=$(sed "$1" "$0") && printf "%s\\n" "$2" "$text" | "${@:3}"'

_ANNOUNCED_ID = re.compile(r"^Your job(?:-array)? ([0-9]+)\b", re.MULTILINE)
_TERSE_ID = re.compile(r"^([0-9]+)(?:\.[0-9]+-[0-9]+:[0-9]+)?\s*$", re.MULTILINE)
_DRY_RUN = re.compile(r"^verification: found|^job_number: +unassigned", re.MULTILINE)
_FEATURE = re.compile(r"[A-Za-z][\w.-]*", re.ASCII)


def job_name(name: str) -> str:
    plain = plain_name(name, MAX_NAME_LENGTH)
    # these are keywords
    return f"job_{plain}" if plain.upper() in ("NONE", "ALL", "TEMPLATE") else plain


def request_of(submission: Submission) -> Request:
    return Request(_own_switches(submission))


def _own_switches(submission: Submission) -> list[Switch]:
    """Return the options of the script and of the further arguments."""
    in_script = script.switches_in_script(submission.script_text)
    return [*in_script, *script.switches_in_arguments(submission.options.arguments)]


def command(locate: Callable[..., Command], submission: Submission, *last: str) -> Command:
    """Build the command. `locate` is the adapter's `command`, and `last` overrides all options."""
    qsub = locate("qsub", directory=submission.directory, timeout_seconds=REQUEST_TIMEOUT_SECONDS)
    return replace(qsub, argv=(*_argv(qsub.argv[0], submission), *last), fresh_login=True)


def rerun_command(
    locate: Callable[..., Command], submission: Submission, chosen: Indices
) -> Command:
    request = request_of(submission)
    array = request.given.get("-t", "")
    if submission.options.array:
        array = dict(_array(submission.options.array, request))["-t"]
    whole, indices = rerun.whole_range(chosen, array), list(chosen)
    if not (others := rerun.gaps(whole, indices)):
        return command(locate, submission)
    if sum(each.name == "-h" for each in _own_switches(submission)) > 1:
        raise Refused("The job has -h more than once. Remove it, and run the tasks again.")
    marked = command(locate, submission, "-hold_jid", rerun.size_mark(len(indices)))
    trim = ("bash", "-c", rerun.TRIM, "jobdeck", *locate("qdel").argv, *locate("qrls").argv)
    return replace(
        marked,
        argv=(*trim, str(len(others)), *others, *marked.argv),
        timeout_seconds=marked.timeout_seconds + len(others) * rerun.SECONDS_FOR_A_GAP,
    )


def interactive_arguments(options: JobOptions) -> tuple[str, ...]:
    """Return qrsh's arguments for these options, without the further arguments."""
    typed = Request(script.switches_in_arguments(options.arguments))
    switches = _switches(replace(options, array=""), typed)
    return tuple(word for each in switches for word in each)


def _argv(qsub: str, submission: Submission) -> tuple[str, ...]:
    request = request_of(submission)
    arguments = [*submission.options.arguments]
    if "-soft" in arguments:
        arguments.append("-hard")
    for switch in _switches(submission.options, request):
        arguments += switch
    if submission.dependencies:  # qsub adds these to any others
        arguments += ["-hold_jid", ",".join(_awaited(submission))]
    if "-wd" not in request.given:
        if variable := PATH_VARIABLE.search(submission.directory):
            raise Refused(f"Grid Engine would replace {variable[0]} in the directory's name.")
        arguments.append("-cwd")
    for name in ("-sync", "-b"):  # these would wait for the job, or not read the script
        if name in request.given:
            arguments += [name, "n"]
    text = submission.script_text
    return (
        *("bash", "-c", FEED, posixpath.join(".", submission.script)),
        ";".join(f"{line}s/^/#/" for line in script.mistaken_comments(text)),
        LAUNCHER.format(command=_script_command(submission, request)),
        *(qsub, *arguments, "-terse", "-S", SHELL, "-N", job_name(submission.name)),
        *("-ac", f"{SCRIPT_VARIABLE}={quote(submission.script, errors='surrogateescape')}"),
    )


def _awaited(submission: Submission) -> Iterator[str]:
    for each in submission.dependencies:
        if each.after is not After.END:
            raise Refused("Grid Engine can only wait for a job's end, whether or not it fails.")
        if not ids.SYNTAX.is_submission(each.id):
            raise Refused(f"“{each.id}” is not the id of a Grid Engine job or of a whole array.")
        yield each.id


def read_reply(reply: Reply) -> str:
    if _DRY_RUN.search(reply.text):
        raise Refused("Nothing was submitted, because of -verify, -w v or -w p.")
    # A site's wrapper may drop -terse.
    found = _ANNOUNCED_ID.findall(reply.text) or _TERSE_ID.findall(reply.text)
    return ERRORS.submitted_id(reply, found)


def starter(body: str, options: JobOptions) -> Starter:
    logs = []
    if options.array:
        logs = ["-o output-$JOB_ID.$TASK_ID.log", "-j y"]
    elif options != JobOptions():
        logs = ["-o output-$JOB_ID.log", "-e errors-$JOB_ID.log"]
    sizes = JobOptions(
        time_limit_seconds=options.time_limit_seconds,
        nodes=options.nodes,
        cores=options.cores,
        memory_bytes=options.memory_bytes,
        array=options.array,
    )
    asked = map(" ".join, _switches(sizes, Request([])))
    directives = [f"{script.PREFIX} {each}" for each in (f"-S {SHELL}", "-cwd", *asked, *logs)]
    return Starter({"job.sh": bash_script(directives, body)}, "job.sh")


def _script_command(submission: Submission, request: Request) -> str:
    """Return the launcher's command that runs the script with its arguments.

    qsub itself takes no arguments for a script on its input.
    """
    arguments = submission.options.script_arguments
    if any("\n" in each for each in arguments):
        raise Refused("On Grid Engine, a script's argument cannot have a line break.")
    program = interpreter(submission.script_text, request)
    return " ".join([shlex.join(program), '"$copy"', *map(shlex.quote, arguments)])


def interpreter(text: str, request: Request) -> list[str]:
    # -S may name a shell for each host: node1:/bin/ksh,/bin/sh
    for shell in request.given.get("-S", "").split(","):
        if shell and ":" not in shell:
            return [shell]
    return interpreter_words(lines_of(text)[0]) or [SHELL]


def _switches(options: JobOptions, request: Request) -> Iterator[tuple[str, ...]]:
    if options.account:
        yield "-P", options.account
    if options.queue:
        yield "-q", options.queue
    if options.time_limit_seconds:
        yield "-l", f"h_rt={values.format_duration(options.time_limit_seconds)}"
    nodes = options.nodes or 1
    cores = options.cores or -(-(request.slots or 1) // nodes)
    yield from _slots(options, request, nodes, cores)
    if options.memory_bytes:
        per_slot = values.format_size(-(-options.memory_bytes // cores))
        for name in _as_in_script(values.MEMORY_RESOURCES, request):
            yield "-l", f"{name}={per_slot}"
    if options.gpus or (options.gpus == 0 and values.gpus(request.resources)):
        for name in _as_in_script(values.GPU_RESOURCES, request):
            yield "-l", f"{name}={options.gpus}"
    for feature in filter(None, map(str.strip, options.features.split(","))):
        if not _FEATURE.fullmatch(feature):
            raise Refused(f"“{feature}” is not a feature's name. Put other requests after -l.")
        yield "-l", f"{feature}=true"
    if options.array:
        yield from _array(options.array, request)
    if options.priority is not None:
        yield "-p", str(min(max(options.priority, -1023), 1024))


def _slots(
    options: JobOptions, request: Request, nodes: int, cores: int
) -> Iterator[tuple[str, ...]]:
    if not (options.cores or options.nodes):
        if options.parallel_environment:
            yield "-pe", options.parallel_environment, request.slot_range or "1"
        return
    environment = request.environment
    if nodes > 1 and environment in ("", ONE_NODE_ENVIRONMENT):
        environment = SEVERAL_NODES_ENVIRONMENT
    elif cores > 1:
        environment = environment or ONE_NODE_ENVIRONMENT
    if environment := options.parallel_environment or environment:
        yield "-pe", environment, str(nodes * cores)


def _as_in_script(names: tuple[str, ...], request: Request) -> list[str]:
    """Return those of a resource's names that the script uses, since it knows its site best."""
    return [name for name in names if name in request.resources] or [names[0]]


def _array(text: str, request: Request) -> Iterator[tuple[str, str]]:
    spec = array_to_submit(text)
    ranges = spec.ranges
    if len(ranges) > 1 and sum(map(len, ranges)) <= 100_000:  # 1,3,5 is 1-5:2
        indices = sorted({index for each in ranges for index in each})
        step = indices[1] - indices[0] if len(indices) > 1 else 1
        even = range(indices[0], indices[-1] + 1, step)
        if len(even) == len(indices) and list(even) == indices:
            ranges = (even,)
    if len(ranges) > 1:
        raise Refused("Grid Engine takes one evenly spaced range of tasks, such as 1-99:2.")
    if ranges[0].start == 0:
        raise Refused("Grid Engine counts tasks from 1. Start the array there.")
    yield "-t", str(Indices(ranges))
    if spec.limit or "-tc" in request.given:
        yield "-tc", str(spec.limit or 0)
