"""Finds the programs that a DAG's nodes run, and the files to which they write their output."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from scheduler.adapters.htcondor import logs
from scheduler.adapters.htcondor.dags.description import Node, Place
from scheduler.adapters.htcondor.dags.files import File, read_files
from scheduler.adapters.htcondor.script import program_of
from scheduler.adapters.htcondor.submit_file.syntax import Statement, at_each_queue, statements
from scheduler.model.commands import Run

SUBMIT_FILE_BYTES = 256 * 1024
FIRST_LINE_BYTES = 256

_statements = lru_cache(16)(statements)  # Thousands of nodes may share a submit file.


@dataclass(frozen=True)
class Program:
    name: str  # As it is written.
    path: str
    place: Place
    is_script: bool  # Whether DAGMan itself runs it, before or after the node's job.


class NodeFiles:
    def __init__(self, run: Run, nodes: Sequence[Node]) -> None:
        self._run, self.nodes = run, nodes
        named = (each.path_of(each.file) for each in nodes if names_a_file(each))
        self.submit_files = read_files(run, named, SUBMIT_FILE_BYTES)

    def programs(self) -> list[tuple[Program, File | None]]:
        """Return each program once, with the start of its file if it has one."""
        found: dict[str, Program] = {}
        for node in self.nodes:
            for program in self._programs_of(node):
                found.setdefault(program.path, program)
        files = read_files(self._run, found, FIRST_LINE_BYTES)
        return [(program, files.get(path)) for path, program in found.items()]

    def outputs_of(self, node: Node, cluster: str) -> list[str]:
        """Return patterns for the node's output and errors, if its job were to get this id."""
        queues = self._queues(node)
        return [each.pattern for each in logs.patterns_of(queues, node.directory, cluster)]

    def _programs_of(self, node: Node) -> Iterator[Program]:
        for script in node.scripts.values():
            yield Program(script.program, node.path_of(script.program), script.place, True)
        for _, values in self._queues(node):
            is_on_the_node = values.get("transfer_executable", "").lower() == "false" or any(
                each in values for each in ("docker_image", "container_image")
            )
            name = program_of(values)
            if name and logs.ANY_NUMBER not in name and not is_on_the_node:
                yield Program(name, node.path_of(name), node.place, False)

    def _queues(self, node: Node) -> list[tuple[Statement, dict[str, str]]]:
        file = self.submit_files.get(node.path_of(node.file)) if names_a_file(node) else None
        text = file.text if file else node.inline
        if not text or node.is_noop or node.keyword == "SUBDAG":
            return []
        found = _statements(text)
        if not any(each.is_queue for each in found):
            found = [*found, *_statements("queue")]
        given = {"job": node.name, "node_name": node.name, "retry": logs.ANY_NUMBER}
        return [(queue, values | given | node.variables) for queue, values in at_each_queue(found)]


def names_a_file(node: Node) -> bool:
    """Tell whether DAGMan will open a submit file, or a DAG file, to run the node."""
    return bool(node.file) and node.inline is None and not node.is_noop


def is_inside(path: str, directory: str) -> bool:
    return path.startswith(posixpath.join(posixpath.normpath(directory), ""))


def has_windows_line_ends(file: File) -> bool:
    return file.text.lstrip("\ufeff").startswith("#!") and (
        file.text.startswith("\ufeff") or file.text.partition("\n")[0].endswith("\r")
    )
