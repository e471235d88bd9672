"""Turns Job Options into submit commands, and the commands' values into Job Options."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from decimal import Decimal

from scheduler.adapters.htcondor.listing.jobs import KIBIBYTE, MEBIBYTE
from scheduler.adapters.htcondor.states import JOB_DURATION_EXCEEDED
from scheduler.model.errors import Refused
from scheduler.model.requests import JobOptions

DURATION_CATEGORIES = ("Medium", "Long")
# HTCondor only holds a job that is past its time, and it would stay in the queue for ever.
PAST_ITS_TIME = f"HoldReasonCode =?= {JOB_DURATION_EXCEEDED}"

_SIZE = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,6})?)\s*(?:([KMGT])i?B?)?", re.IGNORECASE)
_WORD = re.compile(r"\w[\w.@+-]*", re.ASCII)


def _size(text: str, bare_unit: int) -> int | None:
    if not (match := _SIZE.fullmatch(text)):
        return None
    unit = 1024 ** ("KMGT".index(match[2].upper()) + 1) if match[2] else bare_unit
    return int(Decimal(match[1]) * unit)


def _integer(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,10}", text) else None


def _count(text: str) -> int | None:
    return None if text.startswith("-") else _integer(text)


def _word(text: str) -> str | None:
    return match[0] if (match := _WORD.fullmatch(text.strip('"'))) else None


@dataclass(frozen=True)
class OptionCommands:
    """The submit commands that set one Job Option, and how to read their value."""

    option: str
    names: tuple[str, ...]  # each command gives way to those before it
    read: Callable[[str], int | str | None]  # None for an expression


OPTION_COMMANDS = (
    OptionCommands("account", ("+projectname", "accounting_group"), _word),
    OptionCommands("cores", ("+requestcpus", "request_cpus", "requestcpus"), _count),
    OptionCommands("gpus", ("+requestgpus", "request_gpus", "requestgpus"), _count),
    OptionCommands("priority", ("+jobprio", "priority", "prio"), _integer),
    OptionCommands("duration_category", ("+jobdurationcategory",), _word),
    OptionCommands(
        "memory_bytes",
        ("+requestmemory", "request_memory", "requestmemory"),
        lambda text: _size(text, MEBIBYTE),
    ),
    OptionCommands(
        "disk_bytes",
        ("+requestdisk", "request_disk", "requestdisk"),
        lambda text: _size(text, KIBIBYTE),
    ),
    OptionCommands(
        "time_limit_seconds",
        (
            *("+allowedjobduration", "allowed_job_duration"),
            *("+allowedexecuteduration", "allowed_execute_duration"),
        ),
        _count,
    ),
)


def commands_for(options: JobOptions, written: Collection[str] = ()) -> dict[str, str]:
    """Return the commands that set these options, other than the array.

    They override the file's own commands, whose names are in `written`.
    """
    commands = {}

    def add(command: str, attribute: str, value: int | None, unit: str = "") -> None:
        if value is not None:
            commands[command] = f"{value}{unit}"
            if attribute.lower() in written:  # which would beat the command
                commands[attribute] = str(value)

    add("request_cpus", "+RequestCpus", options.cores)
    add("request_memory", "+RequestMemory", _rounded_up(options.memory_bytes, MEBIBYTE), "MB")
    add("request_disk", "+RequestDisk", _rounded_up(options.disk_bytes, KIBIBYTE), "KB")
    add("request_gpus", "+RequestGPUs", options.gpus)
    add("priority", "+JobPrio", options.priority)
    if options.time_limit_seconds:
        add("allowed_job_duration", "+AllowedJobDuration", options.time_limit_seconds)
        if "allowed_execute_duration" in written:
            commands["allowed_execute_duration"] = ""
        if "+allowedexecuteduration" in written:
            commands["+AllowedExecuteDuration"] = "undefined"
        commands["periodic_remove"] = PAST_ITS_TIME
        if "periodic_remove" in written:
            commands["periodic_remove"] += " || ($(periodic_remove:false))"
    if options.account and "accounting_group" in written and "+projectname" not in written:
        commands["accounting_group"] = _checked("account", options.account)
    elif options.account:
        commands["+ProjectName"] = f'"{_checked("account", options.account)}"'
    if category := options.duration_category:
        commands["+JobDurationCategory"] = f'"{_checked("duration category", category)}"'
    return commands


def _rounded_up(size: int | None, unit: int) -> int | None:
    return None if size is None else -(-size // unit)


def _checked(label: str, text: str) -> str:
    if not _WORD.fullmatch(text):
        raise Refused(f"The {label} “{text}” may have only letters, digits and . _ - + @.")
    return text
