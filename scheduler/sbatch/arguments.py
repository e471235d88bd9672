"""Turns a job's options into sbatch's arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from scheduler.model.errors import Refused, TooLarge
from scheduler.model.requests import JobOptions
from scheduler.notation.scripts import lines_of
from scheduler.sbatch.header import TOO_LONG, read_header
from scheduler.sbatch.options import GPU_OPTIONS, RIVALS, Mistake, Option, Word, read_options
from scheduler.sbatch.script import is_gpu, readable_settings
from scheduler.sbatch.values import format_memory, format_time

# With these, sbatch prints no job id, or does not end until the job does.
SILENCING = frozenset({"quiet", "wait"})
# The last two are salloc's own. With them it would not wait for its turn, or not open a shell.
NOT_FOR_INTERACTIVE_JOBS = frozenset(
    {"array", "error", "export", "hold", "input", "no-requeue", "open-mode", "output", "parsable"}
    | {"kill-on-invalid-dep", "requeue", "wait", "wrap", "immediate", "no-shell"}
)


@dataclass(frozen=True)
class Clashes:
    lines: tuple[int, ...]  # to be hidden from sbatch
    arguments: tuple[str, ...]  # the other options on those lines, which still apply


def arguments_for(options: JobOptions, script_text: str = "") -> list[str]:
    """Return the arguments for these options.

    Given the script, a number of GPUs keeps the model and the other resources that it names.
    """
    seconds, memory = options.time_limit_seconds, options.memory_bytes
    values = {
        "account": options.account or None,
        "partition": options.queue or None,
        "time": None if seconds is None else format_time(seconds),
        "nodes": options.nodes,
        "cpus-per-task": options.cores,
        "mem": None if memory is None else format_memory(memory),
        **({} if options.gpus is None else _gpus(options.gpus, readable_settings(script_text))),
        "array": options.array or None,
        "qos": options.qos or None,
        "constraint": options.features.replace(",", "&") or None,
        "nice": None if options.priority is None else -options.priority,
    }
    arguments = [f"--{name}={value}" for name, value in values.items() if value is not None]
    return [*arguments, *options.arguments]


def interactive_arguments(options: JobOptions) -> list[str]:
    """Return the arguments for an interactive job, each as one word, or raise `Refused`."""
    further = []
    for each in read_options(map(Word, options.arguments)):
        if isinstance(each, Mistake):
            raise Refused(each.message)
        if each.name not in NOT_FOR_INTERACTIVE_JOBS:
            further.append(each.argument)
    return arguments_for(replace(options, array="", arguments=tuple(further)))


def clashes(options: JobOptions, script_text: str) -> Clashes:
    """Find the directives that no argument overrides, such as --mem-per-cpu when --mem is set."""
    words = map(Word, arguments_for(options, script_text))
    given = {each.name for each in read_options(words) if isinstance(each, Option)}
    rivals = {rival for name in given for rival in RIVALS.get(name, ())}
    if options.gpus is not None:
        rivals.update(GPU_OPTIONS)
    if options.gpus == 0:
        rivals.update(("cpus-per-gpu", "mem-per-gpu", "ntasks-per-gpu"))
    rivals = rivals - given | SILENCING

    header = read_header(lines_of(script_text))
    if header.is_cut:
        raise TooLarge(TOO_LONG)
    directives = header.components[0]
    lines = {each.line for each in directives if each.name in rivals}
    effective = {each.name: each for each in directives if each.name not in rivals | given}
    kept = [each.argument for each in effective.values() if each.line in lines]
    return Clashes(tuple(sorted(lines)), tuple(kept))


def _gpus(count: int, script: Mapping[str, str]) -> dict[str, str]:
    resources = [each for each in script.get("gres", "").split(",") if each not in ("", "none")]
    others = [each for each in resources if not is_gpu(each)]
    in_gres = [each.removeprefix("gpu").removeprefix(":") for each in resources if is_gpu(each)]
    requests = in_gres or [script[name] for name in GPU_OPTIONS if name in script]
    model = requests[0].partition(",")[0].partition(":")[0] if requests else ""
    request = f"{model}:{count}" if model and not model.isdigit() else str(count)

    if count == 0:  # a cluster without GPUs does not know the resource, even to give none of it
        return {"gres": ",".join(others) or "none"}
    if "gpus-per-node" in script and not in_gres:
        return {"gpus-per-node": request}
    # Unlike --gpus-per-node, this works with every node selection plugin.
    return {"gres": ",".join([f"gpu:{request}", *others])}
