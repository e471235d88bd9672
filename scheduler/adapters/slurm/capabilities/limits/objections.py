"""Finds, for a dry run, the limits for which Slurm accepts a job and then never starts it.

Unless a site sets EnforcePartLimits or DenyOnLimit, neither a submit nor `--test-only` applies
them. Only the least that a job can be given is compared, so that an objection is certain.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from scheduler.adapters.slurm import values as slurm_values
from scheduler.adapters.slurm.capabilities.limits import policies
from scheduler.adapters.slurm.capabilities.limits.policies import Policy
from scheduler.adapters.slurm.listing import scontrol
from scheduler.adapters.slurm.replies import Ask
from scheduler.model.commands import Command, Run
from scheduler.model.errors import Unreachable
from scheduler.model.reports import Objection, Place
from scheduler.model.requests import Submission
from scheduler.notation.quantities import format_duration, format_size
from scheduler.sbatch import places
from scheduler.sbatch.options import GPU_OPTIONS
from scheduler.sbatch.places import Setting, Settings, count_of, place_of

NEVER = "Slurm would accept the job, but never start it."
# Variables that override the script, but not the command line.
VARIABLES = {
    "account": "SBATCH_ACCOUNT",
    "qos": "SBATCH_QOS",
    "partition": "SBATCH_PARTITION",
    "time": "SBATCH_TIMELIMIT",
}
_PRINT_USER_AND_VARIABLES = 'id -un; for name; do echo "${!name}"; done'
_SETTINGS_OF = {
    "cpu": places.CORES,
    "node": ("nodes",),
    "mem": places.MEMORY,
    "gres/gpu": places.GPUS,
}
_NOUNS = {"cpu": "core", "node": "node", "gres/gpu": "GPU"}


@dataclass(frozen=True)
class Placement:
    """Where `--test-only` would start the job. It names no partition for a heterogeneous job."""

    partition: str
    cpus: int


def find_objections(
    run: Run, ask: Ask, config: Mapping[str, str], submission: Submission, placement: Placement
) -> tuple[Objection, ...]:
    """Return why the job would never start, with at most one objection for each request."""
    first, *others = places.settings_by_part(submission)
    argv = ("bash", "-c", _PRINT_USER_AND_VARIABLES, "dry-run", *VARIABLES.values())
    user, *values = run(Command(argv)).text.split("\n")
    if len(values) <= len(VARIABLES):
        raise Unreachable("The login shell did not tell its variables.")
    first = dict(first)
    for name, value in zip(VARIABLES, values, strict=False):
        if value and (name not in first or first[name].place.line):
            first[name] = Setting(value, Place())

    partitions = scontrol.partitions(ask)
    accounting = policies.read(ask, config, user)
    default = next((name for name, each in partitions.items() if each.get("Default") == "YES"), "")
    # A time limit may come from a line that sbatch translates, or from a job's first part.
    is_time_known = not any(f"\n{each} " in submission.script_text for each in ("#PBS", "#BSUB"))
    found: list[Objection] = []
    for part in (first, *others):
        shared = {name: first[name] for name in ("account", "qos") if name in first}
        part = shared | dict(part)
        names = _value(part, "partition").split(",")
        if len(names) == 1:  # a site's plugin may have chosen another
            names = [placement.partition or names[0] or default]
        choices = []
        for name in names:
            partition = partitions.get(name, {})
            own_qos = slurm_values.optional(partition.get("QoS", ""))
            policy = accounting.policy(_value(part, "account"), _value(part, "qos"), name, own_qos)
            request = _Request(part, 0 if others else placement.cpus)
            default_time = partition.get("DefaultTime", "") if is_time_known and not others else ""
            choices.append(list(_against(request, name, partition, policy, default_time)))
        fewest = min(choices, key=len)  # with a choice of partitions, one that fits is enough
        found += fewest
    first_of_each: dict[Place, Objection] = {}
    for each in found:
        first_of_each.setdefault(each.place, each)
    return tuple(first_of_each.values())


def gpus_asked(part: Settings) -> bool:
    return (
        any(name in part for name in GPU_OPTIONS)
        or slurm_values.gpu_count(_value(part, "gres")) > 0
    )


@dataclass(frozen=True)
class _Request:
    part: Settings
    cpus_placed: int

    def per_node(self) -> dict[str, int]:
        part = self.part
        cpus = (count_of(part, "cpus-per-task") or 1) * (count_of(part, "ntasks-per-node") or 1)
        return {
            "cpu": cpus,
            "mem": self._size("mem") or self._size("mem-per-cpu") * cpus,
            "gres/gpu": max(
                slurm_values.gpu_count(_value(part, "gres")),
                self._gpus("gpus-per-node"),
                self._gpus("gpus-per-task"),
            ),
        }

    def in_all(self) -> dict[str, int]:
        part, each = self.part, self.per_node()
        tasks, nodes = count_of(part, "ntasks"), count_of(part, "nodes") or 1
        nodes = min(nodes, tasks or nodes)
        cpus = (tasks or nodes) * (count_of(part, "cpus-per-task") or 1)
        if "-" not in _value(part, "nodes"):  # of a range, the test takes the most that it can
            cpus = max(cpus, self.cpus_placed)
        return {
            "cpu": cpus,
            "node": nodes,
            "mem": self._size("mem") * nodes or self._size("mem-per-cpu") * cpus,
            "gres/gpu": max(
                each["gres/gpu"] * nodes, self._gpus("gpus"), self._gpus("gpus-per-task") * tasks
            ),
        }

    def _size(self, name: str) -> int:
        return slurm_values.size_bytes(_value(self.part, name).upper().removesuffix("B")) or 0

    def _gpus(self, name: str) -> int:
        requests = _value(self.part, name).split(",")
        return sum(slurm_values.number(each.rpartition(":")[2]) or 0 for each in requests)


def _against(
    request: _Request, name: str, partition: Mapping[str, str], policy: Policy, default_time: str
) -> Iterator[Objection]:
    part, title = request.part, f"The partition {name}"
    at_partition = place_of(part, "partition") or Place(option="queue")
    if partition.get("State") == "DOWN":
        yield Objection(f"{title} is down. The job would wait until it is up.", at_partition)
    for kind, own in (("Accounts", policy.accounts), ("Qos", policy.qos_names)):
        allowed, denied = (partition.get(each + kind, "") for each in ("Allow", "Deny"))
        is_left_out = allowed not in ("", "ALL") and {*allowed.split(",")}.isdisjoint(own)
        if own and (is_left_out or own[0] in denied.split(",")):
            what = f"the {'QOS' if kind == 'Qos' else 'account'} {own[0]}"
            yield Objection(f"{title} is not open to {what}. {NEVER}", at_partition)

    most_times = [policy.time_limit] if policy.time_limit else []
    most = slurm_values.time_limit(partition.get("MaxTime", ""))
    if most and not policy.lifts_partition_time:
        most_times.insert(0, (title, most))
    yield from _beyond_time(part, most_times, default_time)

    in_all, per_node = request.in_all(), request.per_node()
    most_memory = slurm_values.size_bytes(partition.get("MaxMemPerNode", ""))
    of_partition = (
        [policies.Limit(title, "mem", most_memory, is_per_node=True)] if most_memory else []
    )
    for limit in (*of_partition, *policy.limits):
        amounts = per_node if limit.is_per_node else in_all
        if (amount := amounts.get(limit.resource)) is None:
            continue
        # A job may be given more than it asks for, but never a GPU.
        is_too_little = limit.resource == "gres/gpu" and not gpus_asked(part)
        is_too_little |= limit.resource == "cpu" and amount == request.cpus_placed < limit.amount
        if is_too_little if limit.is_least else amount > limit.amount:
            rule = "needs at least" if limit.is_least else "allows at most"
            scope = " on a node" if limit.is_per_node else ""
            is_partitions = limit.holder in (title, f"The QOS {partition.get('QoS')}")
            yield Objection(
                f"{limit.holder} {rule} {_shown(limit.resource, limit.amount)}{scope}, "
                f"and this job asks for {_shown(limit.resource, amount)}. {NEVER}",
                place_of(part, *_SETTINGS_OF[limit.resource])
                or (None if is_partitions else place_of(part, "qos", "account"))
                or at_partition,
            )


def _beyond_time(
    part: Settings, most_times: list[tuple[str, int]], default_time: str
) -> Iterator[Objection]:
    """Object to a time limit that is too long.

    Without a time of its own or a default, a job is given the most that it may have.
    """
    name = "time-min" if "time-min" in part else "time"
    seconds = slurm_values.time_limit(_value(part, name) or default_time)
    if name in part:
        wish = f"this job asks for {format_duration(seconds) if seconds else 'unlimited time'}"
    elif seconds:
        wish = f"a job that names no time limit asks for {format_duration(seconds)}"
    else:
        return
    for holder, most in most_times:
        if seconds is None or seconds > most:
            yield Objection(
                f"{holder} allows at most {format_duration(most)}, and {wish}. {NEVER}",
                place_of(part, name) or Place(option="time_limit_seconds"),
            )


def _value(part: Settings, name: str) -> str:
    return part[name].value if name in part else ""


def _shown(resource: str, amount: int) -> str:
    if resource == "mem":
        return f"{format_size(amount)} of memory"
    return f"{amount:,} {_NOUNS[resource]}{'' if amount == 1 else 's'}"
