"""Turns a script's #SBATCH settings into Job Options, as far as that is possible."""

import re
from collections.abc import Callable, Mapping

from scheduler.model.arrays import parse_array
from scheduler.model.requests import JobOptions
from scheduler.sbatch.values import parse_memory, parse_time

_GPUS = re.compile(r"(?:^|,)gpu(?::[^,]*?)??(?::([0-9]{1,6}))?(?=,|$)")
_COUNT = re.compile(r"([0-9]{1,18})(?:-[0-9]+)?")
_ALL_OF = re.compile(r"[\w.-]+(?:[&,][\w.-]+)*")


def options_in(settings: Mapping[str, str]) -> JobOptions:
    def read(name: str, parse: Callable[[str], int | None] = _count) -> int | None:
        try:
            return parse(settings[name])
        except (KeyError, ValueError):
            return None

    nodes, cores, nice = read("nodes"), read("cpus-per-task"), read("nice", int)
    memory = read("mem", parse_memory)
    if per_core := read("mem-per-cpu", parse_memory):
        tasks = read("ntasks-per-node") or -(-(read("ntasks") or 1) // (nodes or 1))
        memory = per_core * (cores or 1) * tasks
    constraint = settings.get("constraint", "")
    return JobOptions(
        account=settings.get("account", ""),
        queue=settings.get("partition", ""),
        time_limit_seconds=read("time", parse_time),
        nodes=nodes,
        cores=cores,
        memory_bytes=memory or None,
        gpus=read("gres", _in_gres) or read("gpus-per-node", _of_any_model),
        array=settings["array"] if read("array", lambda text: parse_array(text).count) else "",
        qos=settings.get("qos", ""),
        priority=-nice if nice else None,
        features=constraint.replace("&", ",") if _ALL_OF.fullmatch(constraint) else "",
    )


def _count(text: str) -> int:
    """Read a count. Of a range such as 2-4, return the least."""
    if not (match := _COUNT.fullmatch(text)):
        raise ValueError(f"“{text}” is not a count.")
    return int(match[1])


def _of_any_model(text: str) -> int:
    return sum(_count(each.rpartition(":")[2]) for each in text.split(","))


def _in_gres(text: str) -> int:
    return sum(int(count or 1) for count in _GPUS.findall(text))
