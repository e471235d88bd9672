"""Builds bsub's command line, reads its answer, and works out where the job then writes."""

import glob
import posixpath
import re
from collections.abc import Sequence

from scheduler.adapters.declarations import Dialect
from scheduler.adapters.lsf import logs, script, values
from scheduler.adapters.lsf.expressions import dependencies, resources
from scheduler.adapters.lsf.expressions.resources import Section
from scheduler.adapters.lsf.listing.bjobs import MAX_NAME_LENGTH
from scheduler.adapters.lsf.replies import ERRORS
from scheduler.adapters.lsf.script import Flag, last
from scheduler.adapters.lsf.spelling import BLOCKING
from scheduler.adapters.shared.names import plain_name
from scheduler.model.arrays import parse_array
from scheduler.model.commands import Reply
from scheduler.model.errors import Refused
from scheduler.model.indices import Indices
from scheduler.model.requests import JobOptions, LogPattern, Starter, Submission
from scheduler.notation.scripts import bash_script

DIALECT = Dialect(
    name=script.PREFIX,
    variable_prefixes=("LSB_", "LSF_"),
    job_id="$LSB_JOBID",
    task_id="${LSB_JOBINDEX}",
    # LSB_MCPU_HOSTS is “host slots host slots …”.
    cores="$(set -- $LSB_MCPU_HOSTS; echo ${2:-1})",
    parallel_example="""\
echo "Job $LSB_JOBID has these hosts and slots: $LSB_MCPU_HOSTS"

# blaunch starts one copy for each slot. An MPI program is started with mpirun.
blaunch hostname""",
    workflow_setup="executor=lsf",
)
# bsub reads directives only from its standard input. A profile's BSUB_QUIET would hide the job's
# id, and its LSB_JOB_CWD would start the job in another directory. Without LSB_NTRIES, bsub tries
# again for ever while the user has too many pending jobs.
FEED_SCRIPT = 'unset BSUB_QUIET LSB_JOB_CWD; LSB_NTRIES=1 exec "$@" <"$0"'
# -J takes 4,094 characters, with the name and limit
MAX_TASK_LIST_LENGTH = 4094 - MAX_NAME_LENGTH - 20

SUBMITTED = re.compile(r"Job <([1-9][0-9]*)> is submitted")
_ABORTED = "Request aborted by esub"


def job_name(name: str) -> str:
    """Return a plain name.

    Brackets would make the job an array, and a leading digit would make the name an id in other
    jobs' dependencies.
    """
    return plain_name(name, MAX_NAME_LENGTH)


def own_flags(submission: Submission) -> list[Flag]:
    """Return the options of the script and of the further arguments."""
    further = script.flags_in(submission.options.arguments)
    return [*script.script_flags(submission.script_text), *further]


def own_name(submission: Submission) -> str:
    return last(own_flags(submission), "-J").partition("[")[0]


def starter(body: str, options: JobOptions) -> Starter:
    flags = _flags_for(options, [])
    if options.array:
        flags += [Flag("-J", _with_array("job", options.array)), Flag("-o", "output-%J_%I.log")]
    elif options != JobOptions():
        flags += [Flag("-o", "output-%J.log"), Flag("-e", "errors-%J.log")]
    lines = [f"{script.PREFIX} {flag}" for flag in flags]
    return Starter({"job.sh": bash_script(lines, body)}, "job.sh")


def argv(bsub: str, submission: Submission) -> tuple[str, ...]:
    flags = _command_line(submission)
    for flag in (*script.script_flags(submission.script_text), *flags):
        if flag.name in BLOCKING:
            raise Refused(f"With {flag.name}, bsub waits until the job has ended. Remove it.")
    if stray := [flag.value for flag in flags if not flag.name]:
        raise Refused(
            f"bsub would run “{stray[0]}” in place of the script. Remove it, or quote it."
        )
    path = posixpath.join(".", submission.script)
    words = (word for flag in flags for word in flag.words)
    return ("bash", "-c", FEED_SCRIPT, path, bsub, *words)


def interactive_arguments(options: JobOptions, name: str = "") -> tuple[str, ...]:
    """Return bsub's options for an interactive job, each only once."""
    further = script.flags_in(options.arguments)
    if stray := [flag.value for flag in further if not flag.name]:
        raise Refused(f"bsub would run “{stray[0]}” in place of the shell. Remove it, or quote it.")
    flags = [*([Flag("-J", name)] if name else []), *_flags_for(options, further)]
    given = BLOCKING | {flag.name for flag in flags}
    flags += [flag for flag in further if flag.name not in given]
    return ("-Is", *(word for flag in flags for word in flag.words))


def read_reply(reply: Reply) -> str:
    found = SUBMITTED.findall(f"{reply.error_text}\n{reply.text}")
    # A site's filter may say anything, even of time-outs, and runs before the job is sent.
    if not found and _ABORTED in reply.error_text + reply.text:
        raise Refused(reply.all_text[-4000:])
    return ERRORS.submitted_id(reply, found)


def log_patterns(submission: Submission, submission_id: str, user: str) -> tuple[LogPattern, ...]:
    flags = [*script.script_flags(submission.script_text), *_command_line(submission)]
    is_array = bool(script.array_in(last(flags, "-J")))
    index = logs.ANY_INDEX if is_array else "0"
    names = logs.Names(submission_id, index, user)
    directory = posixpath.join(glob.escape(submission.directory), names.fill(last(flags, "-cwd")))
    return names.patterns(directory, last(flags, "-o", "-oo"), last(flags, "-e", "-eo"))


def _command_line(submission: Submission) -> list[Flag]:
    """Return bsub's options, each only once, since the command line overrides the script."""
    options = submission.options
    further = script.flags_in(options.arguments)
    earlier = own_flags(submission)
    # The name and the array are one option, so the script's array has to be repeated.
    array = options.array or script.array_in(last(earlier, "-J"))
    name = job_name(submission.name)
    if submission.only_tasks:
        flags = [Flag("-J", _with_tasks(name, array, submission.only_tasks.numbers))]
    else:
        flags = [Flag("-J", _with_array(name, array))]
    flags += _flags_for(options, earlier)
    if not last(earlier, "-o", "-oo"):  # else the output is sent by mail
        flags.append(Flag("-o", "output-%J_%I.log" if array else "output-%J.log"))
    if submission.dependencies:
        written = [flag.value for flag in earlier if flag.name == "-w"]
        flags.append(Flag("-w", dependencies.expression(submission.dependencies, written)))
    if variables := _job_variables(earlier):
        flags.append(Flag("-env", variables))
    given = {flag.name for flag in flags}
    return [*flags, *(flag for flag in further if flag.name not in given)]


def _job_variables(earlier: Sequence[Flag]) -> str:
    """Return a value for -env that keeps LSB_NTRIES from the job, if the job would inherit it.

    A job's own calls of bsub must go on waiting for room in the queue.
    """
    first, *others = (last(earlier, "-env") or "all").split(",", 1)
    # -L gives the job a new environment, and is refused beside -env.
    if first.strip() != "all" or last(earlier, "-L"):
        return ""
    return ",".join(["all, ~LSB_NTRIES", *others])


def _with_array(name: str, array: str) -> str:
    if not array:
        return name
    if mistake := script.array_mistake(array):
        raise Refused(mistake)
    spec = parse_array(array)
    limit = f"%{spec.limit}" if spec.limit else ""
    return f"{name}[{Indices(spec.ranges)}]{limit}"


def _with_tasks(name: str, array: str, chosen: Indices) -> str:
    if not array:
        raise Refused("Only the tasks of an array can be run again. Submit the whole job.")
    return _with_array(name, "".join([str(chosen), *array.partition("%")[1:]]))


def _flags_for(options: JobOptions, earlier: Sequence[Flag]) -> list[Flag]:
    asked = script.asked(earlier)
    nodes = options.nodes or asked.nodes or 1
    cores = options.cores or asked.cores or 1
    time_limit, memory = options.time_limit_seconds, options.memory_bytes
    # A script that asks for whole nodes goes on doing so, since slots would not override that.
    is_by_nodes = bool(last(earlier, "-nnodes"))
    sets_slots = bool(options.cores or (options.nodes and not is_by_nodes))
    span = "hosts=1" if nodes == 1 else f"ptile={cores}"
    wanted = {
        "-P": options.account,
        "-q": options.queue,
        "-sla": options.qos,
        "-W": values.format_limit(time_limit) if time_limit else "",
        "-sp": _priority(options.priority, last(earlier, "-sp")),
        "-nnodes": str(nodes) if options.nodes and is_by_nodes else "",
        "-n": str(nodes * cores) if sets_slots else "",
        # Where LSF enforces the limit, it adds up the job's processes on all hosts.
        "-M": values.format_size(memory * nodes) if memory else "",
        "-gpu": _gpu_request(options.gpus, last(earlier, "-gpu")),
        "-R": _requirement(options, earlier, span if sets_slots else ""),
    }
    return [Flag(name, value) for name, value in wanted.items() if value]


def _priority(priority: int | None, earlier: str) -> str:
    """Return the value for -sp, or an empty string if it would change nothing.

    A site without MAX_USER_PRIORITY refuses any -sp.
    """
    if priority is None or not (priority or earlier):
        return ""
    return str(max(script.NORMAL_PRIORITY + priority, 1))


def _gpu_request(gpus: int | None, earlier: str) -> str:
    if gpus is None or not (gpus or earlier):
        return ""
    if not gpus:
        raise Refused("No argument of bsub undoes -gpu. Remove it from the script.")
    kept = [part for part in earlier.split(":") if "=" in part and not part.startswith("num=")]
    return ":".join([f"num={gpus}", *kept])


def _requirement(options: JobOptions, earlier: Sequence[Flag], span: str) -> str:
    """Return the value for -R, which repeats what is kept of the script's, as it replaces all."""
    given = [flag.value for flag in earlier if flag.name == "-R"]
    sections = [section for each in given for section in resources.sections(each)]
    added = []
    if options.features:
        sections = [section.without_features() for section in sections]
        added.append(Section("select", " && ".join(_features(options.features))))
    if options.memory_bytes:
        sections = [section.without_memory() for section in sections]
        # Without /host, some sites reserve this much for each slot.
        added.append(Section("rusage", f"mem={values.format_size(options.memory_bytes)}/host"))
    if span:
        sections = [section for section in sections if section.name != "span"]
        added.append(Section("span", span))
    if not added:
        return ""
    if not all(map(resources.is_simple, given)):
        raise Refused(
            "The script's -R has several parts in braces, to which nodes, cores, memory and "
            "features cannot be added. Change them in the script."
        )
    return _merged([*sections, *added])


def _features(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if not resources.NAME.fullmatch(name):
            raise Refused(f"“{name}” is not the name of an LSF resource, as lshosts lists them.")
    return names


def _merged(sections: Sequence[Section]) -> str:
    """Join the sections into one string, which may have only one section of each name."""
    texts: dict[str, list[str]] = {}
    for section in sections:
        if section.text:
            texts.setdefault(section.name, []).append(section.text)
    if len(selections := texts.get("select", [])) > 1:
        texts["select"] = [" && ".join(f"({each})" for each in selections)]
    # After a colon, a reservation would share the duration or the alternative before it.
    if "rusage" in texts:
        texts["rusage"] = [", ".join(texts["rusage"])]
    return " ".join(str(Section(name, ":".join(parts))) for name, parts in texts.items())
