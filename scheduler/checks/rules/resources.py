"""Whether the cluster has the queue, the account and the nodes that a job asks for."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from scheduler.adapters.base import Adapter
from scheduler.checks.analysis.requested_resources import Demand, demand_of
from scheduler.checks.findings import Finding, Fix, Kind, edited, rewrite
from scheduler.model.records import QueueRecord
from scheduler.model.requests import JobOptions, ScriptReading
from scheduler.notation import typos
from scheduler.notation.quantities import format_duration, format_size

NAMES_SHOWN = 8
_PLAIN_NAME = re.compile(r"[\w.+-]+")  # not all.q@node01, *.q or $QUEUE
# What is at fault, which is an option or ALL_CORES, and what is wrong with it.
Fault = tuple[str, str]
ALL_CORES = "all cores"  # whereas "cores" are those on one node


@dataclass(frozen=True)
class NodeKind:
    """Nodes that are alike. Those that are down count too, since they may come back."""

    count: int
    cpus: int
    memory_bytes: int | None = None
    gpus: int = 0
    features: Sequence[str] = ()
    queues: Sequence[str] = ()


@dataclass(frozen=True)
class Offer:
    """What a cluster has for one user. What is empty is not known."""

    queues: Sequence[QueueRecord] = ()
    nodes: Sequence[NodeKind] = ()
    accounts: Sequence[str] = ()


def check_resources(
    options: JobOptions,
    lines: Sequence[str],
    reading: ScriptReading,
    adapter: type[Adapter],
    offer: Offer,
) -> list[Finding]:
    """The parts of a heterogeneous job get nodes of their own, and options go to the first."""
    first, *others = reading.parts or (reading,)
    found = _check_part(options, lines, first, adapter, offer)
    for part in others:
        found += _check_part(JobOptions(), lines, part, adapter, offer)
    return found


def _check_part(
    options: JobOptions,
    lines: Sequence[str],
    reading: ScriptReading,
    adapter: type[Adapter],
    offer: Offer,
) -> list[Finding]:
    demand = demand_of(options, reading, adapter)

    def unknown(option: str, name: str, known: Sequence[str], message: str) -> Finding:
        line, fix = demand.lines.get(option), None
        if meant := typos.only_one_meant(name, known):
            whole = _replaced(getattr(demand.options, option), name, meant)
            if line:
                fix = rewrite(f"Use {meant}", lines, line, _replaced(lines[line - 1], name, meant))
                after = adapter.read_script(edited(lines, fix.edits))
                values = [getattr(each.asked, option) for each in (after, *after.parts)]
                fix = fix if whole in values else None
            elif getattr(options, option) == getattr(demand.options, option):
                fix = Fix(f"Use {meant}", set_option=(option, whole))
        hint = f"Did you mean {meant}?" if meant else f"Choose from {_listed(known)}."
        return Finding(f"{message} {hint}", line, option, fix, Kind.LIMIT)

    found = []
    account = demand.options.account
    is_own = account.lower() in (each.lower() for each in offer.accounts)
    if offer.accounts and _PLAIN_NAME.fullmatch(account) and not is_own:
        message = f"“{account}” is not one of your accounts."
        found.append(unknown("account", account, offer.accounts, message))

    known = {queue.name: queue for queue in offer.queues}
    names = demand.options.queue.replace(",", " ").split()
    for name in names[:NAMES_SHOWN]:
        if known and name not in known and _PLAIN_NAME.fullmatch(name):
            found.append(unknown("queue", name, list(known), f"There is no queue “{name}”."))
    if names:
        queues = [known[name] for name in names] if set(names) <= set(known) else []
    else:
        queues = [queue for queue in offer.queues if queue.is_default]

    # With a choice of queues, one that fits is enough.
    faults = [_faults(demand, queue, offer.nodes, is_named=bool(names)) for queue in queues]
    return found + (min(faults, key=len) if faults else _faults(demand, None, offer.nodes))


def _faults(
    demand: Demand, queue: QueueRecord | None, nodes: Sequence[NodeKind], *, is_named: bool = False
) -> list[Finding]:
    """At most one for each option."""
    of_nodes = _beyond_nodes(demand, nodes, queue.name if queue else None)
    found = [_finding(demand, fault, Kind.NODES) for fault in of_nodes]
    if queue:
        title = f"The queue {queue.name}" if is_named else f"The default queue, {queue.name},"
        for fault in _beyond_limits(demand, queue, title):
            # A scheduler finds no nodes for a job that is of the wrong size for its queue.
            kind = Kind.NODES if fault[0] == "nodes" else Kind.LIMIT
            found.append(_finding(demand, fault, kind))
    return list({(each.line, each.option): each for each in found}.values())


def _finding(demand: Demand, fault: Fault, kind: Kind) -> Finding:
    subject, message = fault
    tasks = {ALL_CORES: demand.tasks_line, "cores": demand.tasks_per_node_line}
    if line := tasks.get(subject):
        return Finding(message, line, kind=kind)
    option = "cores" if subject == ALL_CORES else subject
    return Finding(message, demand.lines.get(option), option, kind=kind)


def _beyond_limits(demand: Demand, queue: QueueRecord, title: str) -> Iterator[Fault]:
    asked = demand.options
    limits: list[tuple[str, int | None, int | None, int | None, Callable[[int], str]]] = [
        (
            "time_limit_seconds",
            asked.time_limit_seconds,
            queue.least_time_seconds,
            queue.time_limit_seconds,
            format_duration,
        ),
        ("nodes", asked.nodes, queue.least_nodes, queue.most_nodes, _nodes),
        (ALL_CORES, demand.total_cores, queue.least_cpus, queue.most_cpus, _cores),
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


def _beyond_nodes(demand: Demand, nodes: Sequence[NodeKind], queue: str | None) -> Iterator[Fault]:
    asked, pool, where = demand.options, list(nodes), ""
    if not pool or not all(kind.cpus for kind in pool):
        return
    # A queue that only routes jobs has no nodes, and a node with no queue serves them all.
    if any(queue in kind.queues for kind in nodes):
        pool = [kind for kind in nodes if queue in kind.queues or not kind.queues]
        where = f" in the queue {queue}" if len(pool) < len(nodes) else ""

    amounts: list[tuple[str, int | None, Callable[[NodeKind], int], Callable[[int], str]]] = [
        ("cores", asked.cores, lambda kind: kind.cpus, _cores)
    ]
    # Not every scheduler tells of memory, GPUs and features.
    if all(kind.memory_bytes for kind in pool):
        amounts.append(
            ("memory_bytes", asked.memory_bytes, lambda kind: kind.memory_bytes or 0, _memory)
        )
    if any(kind.gpus for kind in nodes):
        amounts.append(("gpus", asked.gpus, lambda kind: kind.gpus, _gpus))
    offered = sorted({feature for kind in pool for feature in kind.features})
    features = set(asked.features.split(",")) - {""} if any(k.features for k in nodes) else set()

    faults, fitting = [], [kind for kind in pool if features <= set(kind.features)]
    if lacking := sorted(features - set(offered)):
        choice = f" Choose from {_listed(offered)}." if offered else ""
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
        yield (
            "nodes",
            f"This job asks for {_nodes(asked.nodes)}, but only {count:,}{where} can run it.",
        )
    elif demand.total_cores and demand.total_cores > cpus:
        wish = f"This job asks for {_cores(demand.total_cores)}"
        yield ALL_CORES, f"{wish}, but the nodes{where} that can run it have {cpus:,} in all."


def _replaced(text: str, name: str, meant: str) -> str:
    """The first place where the name is a word, or is joined to a short option: -pdebug."""
    pattern = rf"(?:(?<![\w.-])|(?<=\s-\w)){re.escape(name)}(?![\w.-])"
    return re.sub(pattern, lambda _: meant, text, count=1)


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def _counted(noun: str) -> Callable[[int], str]:
    return lambda count: f"{count:,} {noun}{'' if count == 1 else 's'}"


def _memory(size: int) -> str:
    return f"{format_size(size)} of memory"


_nodes, _cores, _gpus = _counted("node"), _counted("core"), _counted("GPU")
