"""Finds what has to be done to a DAG's files, and to its sub-DAGs', before it is submitted."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress

from scheduler.adapters.base import Adapter
from scheduler.adapters.htcondor.dags import dagman_log, node_files, rescue_files
from scheduler.adapters.htcondor.dags.dagman_log import DagRun
from scheduler.adapters.htcondor.dags.description import MAX_FILE_BYTES, Description, Node, describe
from scheduler.adapters.htcondor.dags.files import output_of, read_files
from scheduler.adapters.htcondor.dags.node_files import NodeFiles
from scheduler.chunks import in_chunks
from scheduler.model.commands import Run
from scheduler.model.dags import DagPlan, NodeOutput
from scheduler.model.errors import TooLarge

MAX_SUB_DAGS = 100  # Each takes a few commands to read.
ANY_NUMBER = "[0-9]*"

# This prints each file that matches a pattern, after the pattern's position.
_MATCH = r"""
shopt -s extglob nullglob; IFS= at=0
for pattern; do
    for path in $pattern; do [ -f "$path" -a ! -L "$path" ] && printf '%s\0%s\0' $at "$path"; done
    at=$((at + 1))
done
"""


def plan_for(
    adapter: Adapter, whole: Description, runs: Sequence[DagRun], done: Set[str], from_rescue: bool
) -> DagPlan:
    """Return the plan, without its rescue file. `done` has the nodes that this file spares."""
    run, programs, outputs, locks = adapter.run, [], [], list[str]()
    parts = [(whole, runs, done if from_rescue else set())]
    for description, earlier, spared in parts:  # The list grows by each sub-DAG.
        skipped = {*spared, *(each.name for each in description.nodes.values() if each.is_done)}
        files = NodeFiles(run, list(description.nodes.values()))
        programs += [
            program.path
            for program, file in files.programs()
            if file and (node_files.has_windows_line_ends(file) or not file.is_executable)
        ]
        outputs += _outputs(adapter, files, skipped, earlier)
        for node in files.nodes:
            if node.keyword == "SUBDAG" and node.name not in skipped and len(locks) < MAX_SUB_DAGS:
                locks.append(f"{node.path_of(node.file)}.lock")
                with suppress(TooLarge):
                    parts += _sub_dag(run, node, from_rescue)
    return DagPlan(
        programs=tuple(dict.fromkeys(programs)),
        outputs=tuple(outputs),
        stale_locks=tuple(locks),
        rescue=None,
    )


def _sub_dag(
    run: Run, node: Node, from_rescue: bool
) -> Iterator[tuple[Description, Sequence[DagRun], Set[str]]]:
    """Yield the node's DAG if its file exists, with its runs and the nodes that it will skip."""
    path = node.path_of(node.file)
    number = rescue_files.newest_number(run, path) if from_rescue else 0
    rescue = rescue_files.path_of(path, number)
    if path in (found := read_files(run, [path, rescue], MAX_FILE_BYTES)):
        done = rescue_files.done_in(found[rescue].text if rescue in found else "")
        yield describe(run, node.directory, found[path].text), dagman_log.read_runs(run, path), done


def _outputs(
    adapter: Adapter, files: NodeFiles, skipped: Set[str], runs: Sequence[DagRun]
) -> list[NodeOutput]:
    wanted = [
        (node.name, pattern)
        for node in files.nodes
        for pattern in files.outputs_of(node, adapter.example_id)
        # A wildcard for any text, as for an item of `queue … from`, could match an input as well.
        if "*" not in pattern.replace(ANY_NUMBER, "").replace("[*]", "")
    ]
    writers: dict[str, list[str]] = {}
    for some in in_chunks(wanted, 300):
        patterns = (re.sub(r"[\\(]", r"[\\\g<0>]", each) for _, each in some)
        numbered = (each.replace(ANY_NUMBER, "+([0-9])") for each in patterns)
        fields = output_of(adapter.run, _MATCH, *numbered)
        for at, path in zip(fields[::2], fields[1::2], strict=False):
            writers.setdefault(path.decode(errors="surrogateescape"), []).append(some[int(at)][0])
    jobs = {name: (int(x), run.id) for run in runs for name, x in run.job_ids.items() if x}
    # What a node that is done has written may be the input of the nodes after it.
    return [_output(path, x, jobs) for path, x in writers.items() if skipped.isdisjoint(x)]


def _output(path: str, writers: Sequence[str], jobs: Mapping[str, tuple[int, int]]) -> NodeOutput:
    last = max((jobs[each] for each in writers if each in jobs), default=None)
    return NodeOutput(path, *map(str, last or ()))
