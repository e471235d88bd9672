"""Reads the steps that the central manager holds. Only the long listing has values in full."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from scheduler.adapters.loadleveler import replies, states, values
from scheduler.adapters.loadleveler.ids import JobId, read_id, short_host
from scheduler.adapters.loadleveler.replies import field
from scheduler.adapters.shared.replies import listing_of
from scheduler.adapters.shared.states import WAITING
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable
from scheduler.model.readings import StepReading
from scheduler.model.records import Facts, JobRecord, Listing
from scheduler.model.reports import Details
from scheduler.model.states import Cause, State
from scheduler.notation import hostlists

SUMMARY_ARGUMENTS = ("-r", "%id", "%st", "%c", "%p", "%o")
FACTS = {
    "Step Name": "Step",
    "Step Type": "Step type",
    "Dependency": "Dependency",
    "Node Usage": "Node usage",
    "LoadLeveler Group": "LoadLeveler group",
    "User Priority": "User priority",
}

_NOTHING = b"There is currently no job status to report"
_TOTALS = re.compile(r"^([0-9]+) job step\S* in que(?:ue|ry)\b", re.MULTILINE)
_ALLOCATED_HOSTS = re.compile(r"Allocated Hosts *:(.*(?:\n *\+.*)*)")
_HOST = re.compile(r"^[ +]*([\w.-]+)", re.MULTILINE)
_MIN_NODES = re.compile(r"Node minimum *: *([0-9]{1,9})")
_TASKS = re.compile(r"\n +Task\s+-+\s+Num Task Inst: *([0-9]{1,9})")  # but not the Master Task
_ATTRIBUTE = re.compile(r" *(\w[^:]*?) *:(.*)")
# A value may have several lines. The step's input comes next.
_ENVIRONMENT = re.compile(r"^ +Env:.*(?:(?:\n(?!=+ Job Step ).*)*?(?=\n +In:))?", re.MULTILINE)
_EVALUATIONS = re.compile(r"^=+ EVALUATIONS FOR JOB STEP .*$", re.MULTILINE)


class StepSummary(NamedTuple):
    """One step's line in the short listing."""

    id: JobId
    native_id: str  # the id as LoadLeveler spells it, which its programs are sure to know
    status: str  # its letters
    priority: int | None
    owner: str

    @property
    def state(self) -> State:
        return states.state_of(self.status)


class Summaries(NamedTuple):
    steps: list[StepSummary]
    unreadable: tuple[str, ...]


def read_summaries(reply: Reply) -> Summaries:
    """Return every step's summary, from `llq -r`."""
    if _has_nothing(reply):
        return Summaries([], ())
    text = replies.checked_text(reply)
    steps, unreadable = [], []
    for line in text.split("\n"):
        native_id, *others = (each.strip() for each in line.split("!"))
        if others and (step := read_id(native_id)) and step.step is not None:
            status, _, priority, owner, *_ = (*others, "", "", "")
            steps.append(StepSummary(step, native_id, status, values.count(priority), owner))
        elif len(others) >= 2:
            unreadable.append(native_id)
    if not steps:
        raise replies.unreadable("llq", reply)
    if not text.endswith("\n"):
        raise Unreachable(replies.CUT_OFF)
    return Summaries(steps, tuple(unreadable))


def read_listing(reply: Reply) -> Listing:
    if _has_nothing(reply):
        return Listing(())
    text = replies.checked_text(reply)
    steps = replies.sections(text, "Job Step")
    totals = _TOTALS.search(steps[-1][1] if steps else text)
    if not steps and not (totals and totals[1] == "0"):
        raise replies.unreadable("llq", reply)
    if not totals:
        raise Unreachable(replies.CUT_OFF)
    return listing_of(steps, lambda step: read_step(*step), lambda step: step[0])


def read_attributes(reply: Reply) -> Facts:
    """Return one step's attributes, or none if LoadLeveler no longer knows it."""
    if not (steps := sections_of(reply)):
        return ()
    seen: Counter[str] = Counter()
    attributes = []
    for key, value in _attributes(steps[0][1]):
        seen[key] += 1  # each block of nodes has the same keys
        attributes.append((key if seen[key] == 1 else f"{key} ({seen[key]})", value))
    return tuple(attributes)


def read_usage(reply: Reply) -> list[StepReading]:
    readings = []
    for heading, section in sections_of(reply):
        cpu_seconds, peak = used(section)
        if cpu_seconds and field(section, "Status") == "Running" and (step := read_id(heading)):
            reading = StepReading(
                job=str(step),
                name="job",
                nodes=tuple(hosts_of(section)),
                cpu_seconds=cpu_seconds,
                memory_bytes=peak,
            )
            readings.append(reading)
    return readings


def read_evaluation(reply: Reply) -> Details:
    """Read what `llq -s` says of a waiting step. Only those first in line have a start time."""
    _, *evaluations = _EVALUATIONS.split(reply.text)
    text = _TOTALS.split(evaluations[0])[0].strip() if evaluations else ""
    return Details(explanation=text, estimated_start=values.moment(field(text, "Will start by")))


def sections_of(reply: Reply) -> list[tuple[str, str]]:
    """Return each step's heading and lines, without its environment."""
    if _has_nothing(reply):
        return []
    steps = replies.sections(without_environment(replies.checked_text(reply)), "Job Step")
    if not steps:
        raise replies.unreadable("llq", reply)
    return steps


def without_environment(text: str) -> str:
    """Remove the steps' environments, which may hold secrets after COPY_ALL."""
    return _ENVIRONMENT.sub("", text)


def used(section: str) -> tuple[int, int | None]:
    """Return the CPU seconds, which stay at 0 without detailed accounting, and the peak memory."""
    value = partial(field, section)
    times = (values.limit_seconds(value(f"Step {kind} Time")) for kind in ("User", "System"))
    # The peak of the largest process, in KiB, says little of a step with many tasks.
    peak = values.count(value("Step maxrss")) if value("Step Type") == "Serial" else None
    return sum(filter(None, times)), peak * 1024 if peak else None


def _has_nothing(reply: Reply) -> bool:
    """Tell whether llq truly has no jobs, and raise `Unreachable` if it said so after a failure.

    Its exit code for a true answer is not known.
    """
    lines = (reply.stdout[-4000:] + b"\n" + reply.stderr).splitlines()
    if not any(line.removeprefix(b"llq: ").startswith(_NOTHING) for line in lines):
        return False
    if b"= Job Step " in reply.stdout or re.search(rb"\.[0-9]+!", reply.stdout):
        return False  # it was said of one id among several
    words = reply.all_text
    has_failed = replies.ERRORS.means_no_answer(words)
    if has_failed or replies.has_errors(reply) or reply.exit_code not in (0, 1):
        raise Unreachable(words[-4000:])
    return True


def _attributes(section: str) -> Iterator[tuple[str, str]]:
    for line in re.sub(r"\n +\+ ", " + ", section).split("\n"):
        match = _ATTRIBUTE.match(line)
        # There is a Task Instance for each of what may be thousands of tasks.
        if match and match[2].strip() and match[1] != "Task Instance":
            yield match[1], match[2].strip()


def read_step(heading: str, section: str) -> JobRecord:
    value = partial(field, section)
    step = read_id(value("Job Step Id")) or read_id(heading)
    if not step or step.step is None:
        raise ValueError(f"“{heading}” is not the id of a step.")
    hosts = hosts_of(section)
    limit = values.limit_seconds(value("Wall Clk Hard Limit"))
    started, ended = values.moment(value("Dispatch Time")), values.moment(value("Completion Date"))
    native_state = value("Status")
    status = states.read_status(
        native_state,
        values.count(value("Completion Code")),
        is_placed=bool(hosts and started),
        used_all_its_time=bool(
            limit and started and ended and (ended - started).total_seconds() >= limit
        ),
    )
    if native_state == "Deferred" and value("Hold Job Until"):
        status = status._replace(reason=states.FOR_ITS_START_DATE)
    elif native_state == "Idle" and value("Reservation ID"):
        status = status._replace(reason=states.FOR_ITS_RESERVATION)
    # A step that was vacated or rejected keeps the time and hosts of that attempt.
    has_started = status.state not in WAITING and status.cause is not Cause.NOT_STARTED
    hosts = hosts if has_started else []
    node_count, cpus, memory_bytes = _size(section, len(hosts))
    directory = value("Initial Working Dir")
    return JobRecord(
        id=str(step),
        submission_id=step.submission_id,
        name=value("Job Name"),
        user=value("Owner"),
        group=value("Unix Group"),
        account=value("Account"),
        queue=value("Class"),
        native_state=native_state,
        **status._asdict(),
        nodes=hostlists.fold(hosts),
        node_count=node_count,
        cpus=cpus,
        memory_bytes=memory_bytes,
        time_limit_seconds=limit,
        submitted_at=values.moment(value("Queue Date")),
        started_at=started if has_started else None,
        ended_at=ended if status.state.is_final else None,
        directory=directory and posixpath.normpath(directory),
        facts=_facts(section, step),
    )


def _facts(section: str, step: JobId) -> Facts:
    defaults = {"Step Name": step.step, "LoadLeveler Group": "No_Group"}
    found = ((key, field(section, key)) for key in FACTS)
    return tuple((FACTS[key], text) for key, text in found if text not in ("", defaults.get(key)))


def hosts_of(section: str) -> list[str]:
    lists = [field(section, "Allocated Host"), *_ALLOCATED_HOSTS.findall(section)]
    return list(dict.fromkeys(map(short_host, _HOST.findall("\n".join(lists)))))


def _size(section: str, hosts: int) -> tuple[int | None, int | None, int | None]:
    """Return the nodes, cores and memory. A parallel step's tasks are listed once it is placed."""
    value = partial(field, section)
    if value("Step Type") == "Serial":
        nodes = tasks = 1
    else:
        nodes = hosts or sum(map(int, _MIN_NODES.findall(section)))
        tasks = sum(map(int, _TASKS.findall(section)))
        tasks = tasks or len(re.findall("[0-9]+", value("Task_geometry")))
    per_task, per_node = values.amounts(value("Resources")), values.amounts(value("Node Resources"))
    cpus = (
        values.count(value("Step Cpus"))
        or nodes * (values.count(per_node.get(values.CPUS, "")) or 0)
        or tasks * (values.count(per_task.get(values.CPUS, "")) or 1)
    )
    memory = (
        values.size_bytes(value("Step Real Memory"))
        or nodes * (values.size_bytes(per_node.get(values.MEMORY, "")) or 0)
        or tasks * (values.size_bytes(per_task.get(values.MEMORY, "")) or 0)
    )
    return nodes or None, cpus or None, memory or None
