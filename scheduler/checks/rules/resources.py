"""Checks that the cluster has the queue, the account and the nodes that a job asks for."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from scheduler.adapters.base import Adapter
from scheduler.checks.analysis.requested_resources import RequestedResources, requested_resources
from scheduler.checks.findings import Finding, Fix, Kind, apply_edits, line_fix
from scheduler.model.records import QueueRecord
from scheduler.model.requests import JobOptions, ScriptReading
from scheduler.notation import typos
from scheduler.notation.quantities import format_duration, format_size

NAMES_SHOWN = 8
_PLAIN_NAME = re.compile(r"[\w.+-]+")  # Names such as all.q@node01, *.q and $QUEUE are not checked.
# The name of the option that is at fault, or ALL_CORES, and a message that says why.
Fault = tuple[str, str]
# The job's cores on all its nodes. The option "cores" counts those on one node.
ALL_CORES = "all cores"


@dataclass(frozen=True)
class NodeGroup:
    """A group of identical nodes. Those that are down count too, since they may come back."""

    count: int
    cpus: int
    memory_bytes: int | None = None
    gpus: int = 0
    features: Sequence[str] = ()
    queues: Sequence[str] = ()


@dataclass(frozen=True)
class AvailableResources:
    """The queues, nodes and accounts that a user has. A field is empty if it is not known."""

    queues: Sequence[QueueRecord] = ()
    nodes: Sequence[NodeGroup] = ()
    accounts: Sequence[str] = ()


def check_resources(
    options: JobOptions,
    lines: Sequence[str],
    reading: ScriptReading,
    adapter: type[Adapter],
    available: AvailableResources,
) -> list[Finding]:
    """Return a finding for each thing that the job asks for and the cluster cannot give.

    Each part of a heterogeneous job gets its own nodes, and Job Options apply to the first part.
    """
    first, *others = reading.parts or (reading,)
    found = _check_part(options, lines, first, adapter, available)
    for part in others:
        found += _check_part(JobOptions(), lines, part, adapter, available)
    return found


def _check_part(
    options: JobOptions,
    lines: Sequence[str],
    reading: ScriptReading,
    adapter: type[Adapter],
    available: AvailableResources,
) -> list[Finding]:
    requested = requested_resources(options, reading, adapter)

    def unknown(option: str, name: str, known: Sequence[str], message: str) -> Finding:
        line, fix = requested.lines.get(option), None
        if meant := typos.intended_name(name, known):
            whole = _replace_name(getattr(requested.options, option), name, meant)
            if line:
                fix = line_fix(
                    f"Use {meant}", lines, line, _replace_name(lines[line - 1], name, meant)
                )
                after = adapter.read_script(apply_edits(lines, fix.edits))
                values = [getattr(each.asked, option) for each in (after, *after.parts)]
                fix = fix if whole in values else None
            elif getattr(options, option) == getattr(requested.options, option):
                fix = Fix(f"Use {meant}", set_option=(option, whole))
        hint = f"Did you mean {meant}?" if meant else f"Choose from {_format_names(known)}."
        return Finding(f"{message} {hint}", line, option, fix, Kind.LIMIT)

    found = []
    account = requested.options.account
    is_own = account.lower() in (each.lower() for each in available.accounts)
    if available.accounts and _PLAIN_NAME.fullmatch(account) and not is_own:
        message = f"“{account}” is not one of your accounts."
        found.append(unknown("account", account, available.accounts, message))

    known = {queue.name: queue for queue in available.queues}
    names = requested.options.queue.replace(",", " ").split()
    for name in names[:NAMES_SHOWN]:
        if known and name not in known and _PLAIN_NAME.fullmatch(name):
            found.append(unknown("queue", name, list(known), f"There is no queue “{name}”."))
    if names:
        queues = [known[name] for name in names] if set(names) <= set(known) else []
    else:
        queues = [queue for queue in available.queues if queue.is_default]

    # With a choice of queues, one that fits is enough.
    faults = [
        _queue_findings(requested, queue, available.nodes, is_named=bool(names)) for queue in queues
    ]
    return found + (
        min(faults, key=len) if faults else _queue_findings(requested, None, available.nodes)
    )


def _queue_findings(
    requested: RequestedResources,
    queue: QueueRecord | None,
    nodes: Sequence[NodeGroup],
    *,
    is_named: bool = False,
) -> list[Finding]:
    """Return the findings for running the job in one queue, with at most one for each option."""
    of_nodes = _node_faults(requested, nodes, queue.name if queue else None)
    found = [_finding(requested, fault, Kind.NODES) for fault in of_nodes]
    if queue:
        title = f"The queue {queue.name}" if is_named else f"The default queue, {queue.name},"
        for fault in _queue_limit_faults(requested, queue, title):
            # A scheduler finds no nodes for a job that is of the wrong size for its queue.
            kind = Kind.NODES if fault[0] == "nodes" else Kind.LIMIT
            found.append(_finding(requested, fault, kind))
    return list({(each.line, each.option): each for each in found}.values())


def _finding(requested: RequestedResources, fault: Fault, kind: Kind) -> Finding:
    subject, message = fault
    tasks = {ALL_CORES: requested.tasks_line, "cores": requested.tasks_per_node_line}
    if line := tasks.get(subject):
        return Finding(message, line, kind=kind)
    option = "cores" if subject == ALL_CORES else subject
    return Finding(message, requested.lines.get(option), option, kind=kind)


def _queue_limit_faults(
    requested: RequestedResources, queue: QueueRecord, title: str
) -> Iterator[Fault]:
    """Yield a fault for each limit of the queue that the request is outside."""
    asked = requested.options
    limits: list[tuple[str, int | None, int | None, int | None, Callable[[int], str]]] = [
        (
            "time_limit_seconds",
            asked.time_limit_seconds,
            queue.least_time_seconds,
            queue.time_limit_seconds,
            format_duration,
        ),
        ("nodes", asked.nodes, queue.least_nodes, queue.most_nodes, _format_nodes),
        (ALL_CORES, requested.total_cores, queue.least_cpus, queue.most_cpus, _format_cores),
        ("memory_bytes", asked.memory_bytes, None, queue.most_memory_bytes, format_size),
    ]
    proviso = f" Only the QOS {asked.qos} could lift that limit." if asked.qos else ""
    for option, amount, least, most, show in limits:
        if amount and most and amount > most:
            rule = f"allows at most {show(most)}"
        elif amount and least and amount < least:
            rule = f"needs at least {show(least)}"
        else:
            continue
        yield option, f"{title} {rule}, and this job asks for {show(amount)}.{proviso}"
    if not queue.is_open:
        yield "queue", f"{title} is closed at present."


def _node_faults(
    requested: RequestedResources, nodes: Sequence[NodeGroup], queue: str | None
) -> Iterator[Fault]:
    """Yield a fault for each thing that the job asks for and the queue's nodes lack."""
    asked, pool, where = requested.options, list(nodes), ""
    if not pool or not all(kind.cpus for kind in pool):
        return
    # A queue that only routes jobs has no nodes, and a node with no queue serves them all.
    if any(queue in kind.queues for kind in nodes):
        pool = [kind for kind in nodes if queue in kind.queues or not kind.queues]
        where = f" in the queue {queue}" if len(pool) < len(nodes) else ""

    amounts: list[tuple[str, int | None, Callable[[NodeGroup], int], Callable[[int], str]]] = [
        ("cores", asked.cores, lambda kind: kind.cpus, _format_cores)
    ]
    # Not every scheduler reports memory, GPUs and features.
    if all(kind.memory_bytes for kind in pool):
        amounts.append(
            (
                "memory_bytes",
                asked.memory_bytes,
                lambda kind: kind.memory_bytes or 0,
                _format_memory,
            )
        )
    if any(kind.gpus for kind in nodes):
        amounts.append(("gpus", asked.gpus, lambda kind: kind.gpus, _format_gpus))
    offered = sorted({feature for kind in pool for feature in kind.features})
    features = set(asked.features.split(",")) - {""} if any(k.features for k in nodes) else set()

    faults, fitting = [], [kind for kind in pool if features <= set(kind.features)]
    if lacking := sorted(features - set(offered)):
        choice = f" Choose from {_format_names(offered)}." if offered else ""
        faults.append(("features", f"No node{where} has the feature “{lacking[0]}”.{choice}"))
    for option, amount, of, show in amounts:
        if amount and amount > (most := max(map(of, pool))):
            best = f" The most is {show(most)}." if most else ""
            faults.append((option, f"No node{where} has {show(amount)}.{best}"))
        fitting = [kind for kind in fitting if of(kind) >= (amount or 0)]
    count, cpus = sum(kind.count for kind in fitting), sum(k.count * k.cpus for k in fitting)
    if faults:
        yield from faults
    elif not fitting:
        wanted = [
            show(amount) for _, amount, _, show in amounts if amount and show(amount) != "1 core"
        ]
        together = " and ".join([*wanted, *sorted(features)])
        yield "features" if features else "memory_bytes", f"No node{where} has {together} together."
    elif asked.nodes and asked.nodes > count:
        request = f"This job asks for {_format_nodes(asked.nodes)}"
        yield "nodes", f"{request}, but only {count:,}{where} can run it."
    elif requested.total_cores and requested.total_cores > cpus:
        request = f"This job asks for {_format_cores(requested.total_cores)}"
        yield ALL_CORES, f"{request}, but the nodes{where} that can run it have {cpus:,} in all."


def _replace_name(text: str, name: str, meant: str) -> str:
    """Replace the first use of the name as a word, or after a short option as in -pdebug."""
    pattern = rf"(?:(?<![\w.-])|(?<=\s-\w)){re.escape(name)}(?![\w.-])"
    return re.sub(pattern, lambda _: meant, text, count=1)


def _format_names(names: Sequence[str]) -> str:
    rest = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def _count_formatter(noun: str) -> Callable[[int], str]:
    """Return a function that writes a number with this noun, in the plural if needed."""
    return lambda count: f"{count:,} {noun}{'' if count == 1 else 's'}"


def _format_memory(size: int) -> str:
    return f"{format_size(size)} of memory"


_format_nodes, _format_cores, _format_gpus = (
    _count_formatter("node"),
    _count_formatter("core"),
    _count_formatter("GPU"),
)
