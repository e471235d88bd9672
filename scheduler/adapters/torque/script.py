"""The rules by which Torque's qsub reads its options."""

import re
from dataclasses import replace

from scheduler.adapters.pbs.ids import read_id, without_steps
from scheduler.adapters.pbs.options.node_request import (
    GPU_MODES,
    NodeGroup,
    is_feature,
    read_groups,
)
from scheduler.adapters.pbs.options.settings import Setting
from scheduler.adapters.pbs.script import JOB_OPTIONS, QsubRules, Values
from scheduler.adapters.pbs.values import read_count, read_size, write_size
from scheduler.model.arrays import ArraySpec
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import Refused
from scheduler.model.requests import JobOptions

MAX_LISTED_TASKS = 1000
NOT_HONOURED = {
    "select": "Torque asks for nodes with -l nodes=2:ppn=8.",
    "place": "Only PBS Pro places jobs that way.",
    "mpiprocs": "Torque asks for cores with -l nodes=1:ppn=8.",
    "ompthreads": "Set OMP_NUM_THREADS in the script.",
    "ngpus": "Torque asks for GPUs with -l nodes=1:gpus=2.",
    "-J": "Torque asks for an array with -t.",
    "-P": "Torque has no projects. It takes an account with -A.",
    "-R": "Only PBS Pro removes a job's output.",
}

_FEATURE = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


class TorqueQsubRules(QsubRules):
    array_flag = "-t"
    options = JOB_OPTIONS | {"-t": "array", "pmem": "memory_bytes", "procs": "cores"}

    def objection(self, setting: Setting) -> str:
        if setting.key == "-k" and "d" in setting.value:
            return "Only PBS Pro writes output straight to its file that way."
        return NOT_HONOURED.get(setting.key, "")

    def shape(self, values: Values) -> JobOptions:
        groups = _groups(values)
        nodes = sum(group.count for group in groups)
        cores = max(group.amount("ppn") or 0 for group in groups)
        in_all, for_each_core = (read_size(values.get(name, "")) or 0 for name in ("mem", "pmem"))
        shared = [name for name in groups[0].features if all(name in g.features for g in groups)]
        return JobOptions(
            nodes=nodes if "nodes" in values else None,
            cores=cores or None,
            memory_bytes=in_all // nodes or for_each_core * (cores or 1) or None,
            gpus=max(group.amount("gpus") or 0 for group in groups) or None,
            features=",".join(shared),
        )

    def reshape(self, values: Values, options: JobOptions) -> dict[str, str | None]:
        changes: dict[str, str | None] = {}
        groups = _groups(values)
        if options.nodes or options.cores or options.gpus is not None or options.features:
            if "procs" in values and "nodes" not in values and not (options.nodes or options.cores):
                groups = [NodeGroup(values["procs"])]
            if options.nodes and options.nodes != sum(group.count for group in groups):
                groups = [replace(groups[0], head=str(options.nodes))]
            groups = [_with_options(group, options) for group in groups]
            _, mark, for_all = values.get("nodes", "").partition("#")
            changes["nodes"] = "+".join(map(str, groups)) + mark + for_all
            # qsub refuses these beside nodes=, or adds them to it.
            changes |= {key: None for key in ("ncpus", "procs", "-L") if key in values}
        if options.memory_bytes:
            # mem is for the whole job, and pmem for each of its cores.
            changes["mem"] = write_size(options.memory_bytes * sum(g.count for g in groups))
            changes |= {key: None for key in ("pmem",) if key in values}
        return changes

    def array(self, array: ArraySpec) -> str:
        if sum(len(each) for each in array.ranges if each.step > 1) > MAX_LISTED_TASKS:
            raise Refused(
                f"Torque has no step for arrays, and over {MAX_LISTED_TASKS} tasks are too many "
                "to list. Use a plain range, and multiply $PBS_ARRAYID in the script."
            )
        return ",".join(without_steps(array.ranges)) + (f"%{array.limit}" if array.limit else "")

    def array_fault(self, text: str) -> str:
        no_step = "Torque has no step for arrays. List the tasks, or give the range in Job Options."
        return super().array_fault(text) or (no_step if ":" in text else "")

    def condition(self, dependency: Dependency) -> tuple[str, str]:
        word, job_id = super().condition(dependency)
        if not read_id(job_id).is_array:
            return word, job_id
        # Without a count, every task would have to fail.
        count = "[1]" if dependency.after is After.FAILURE else ""
        return f"{word}array", job_id.replace("[]", f"[]{count}")

    def additions(self, values: Values) -> dict[str, str]:
        # Without -d, the job starts in the home directory. qsub makes the path absolute.
        return {} if "-d" in values else {"-d": "."}


def _groups(values: Values) -> list[NodeGroup]:
    if "nodes" in values:
        return read_groups(values["nodes"])
    cores = read_count(values.get("ncpus", ""))
    return [NodeGroup("1", (f"ppn={cores}",) if cores else ())]


def _with_options(group: NodeGroup, options: JobOptions) -> NodeGroup:
    parts = list(group.parts)
    if options.features:
        parts = [*_features(options.features), *(part for part in parts if not is_feature(part))]
    for name, amount in (("ppn", options.cores), ("gpus", options.gpus)):
        if amount is not None:
            # The amount stays in its place, since a GPU mode has to follow the GPUs.
            places = (at for at, part in enumerate(parts) if part.startswith(f"{name}="))
            at = next(places, len(parts))
            parts[at : at + 1] = [f"{name}={amount}"] if amount else []
    if options.gpus == 0:
        parts = [part for part in parts if part not in GPU_MODES]
    return replace(group, parts=tuple(parts))


def _features(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",") if name.strip()]
    for name in names:
        if not _FEATURE.fullmatch(name):
            raise Refused(f"“{name}” is not a node feature. Give names between commas: qdr,bigmem.")
    return names
