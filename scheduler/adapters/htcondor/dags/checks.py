"""Finds the mistakes in a DAG that DAGMan would meet only after it was submitted."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from scheduler.adapters.htcondor.dags import node_files
from scheduler.adapters.htcondor.dags.description import MAX_PROBLEMS, Description, Place
from scheduler.adapters.htcondor.dags.node_files import NodeFiles
from scheduler.model.commands import Run
from scheduler.model.dags import DagProblem, Link

MAX_NAMES_IN_A_CYCLE = 8
MAY_BE_MADE = "That is right only if an earlier node or a PRE script makes it."


def problems_in(description: Description, run: Run, directory: str) -> list[DagProblem]:
    """Return the problems. Jobdeck mends the scripts in `directory`, so those have fewer."""
    found = [*description.problems, *_cycle(description.links)]
    if not (description.nodes or found):
        found.append(DagProblem(message="The DAG has no node. Add a line such as: JOB A a.sub"))
    files = NodeFiles(run, [each for each in description.nodes.values() if not each.is_done])
    children = {each for link in description.links for each in link.children}
    reported = set()
    for node in filter(node_files.names_a_file, files.nodes):
        path = node.path_of(node.file)
        if path not in files.submit_files and path not in reported:
            reported.add(path)
            kind = "DAG file" if node.keyword == "SUBDAG" else "submit file"
            doubt = MAY_BE_MADE if node.name in children or "PRE" in node.scripts else ""
            shown = path.removeprefix(f"{directory}/")
            found.append(node.place.problem(f"The {kind} {shown} does not exist. {doubt}".strip()))
    return [*found, *_programs(files, directory)][:MAX_PROBLEMS]


def _cycle(links: Mapping[Link, Place]) -> Iterator[DagProblem]:
    places = list(links.values())
    order: TopologicalSorter[str | int] = TopologicalSorter()
    for number, link in enumerate(links):
        order.add(number, *link.parents)
        for child in link.children:
            order.add(child, number)
    try:
        order.prepare()
    except CycleError as error:
        cycle = error.args[1][1:]
        names = [each for each in cycle if isinstance(each, str)]
        shown = names[:MAX_NAMES_IN_A_CYCLE] + ["…"] * (len(names) > MAX_NAMES_IN_A_CYCLE)
        last = places[max(each for each in cycle if isinstance(each, int))]
        path = " → ".join([*shown, names[0]])
        yield last.problem(f"This closes a cycle, whose nodes would wait for each other: {path}.")


def _programs(files: NodeFiles, directory: str) -> Iterator[DagProblem]:
    for program, file in files.programs():
        is_own = node_files.is_inside(program.path, directory)
        kind = "script" if program.is_script else "executable"
        if file is None:
            yield program.place.problem(f"The {kind} {program.name} does not exist.")
        elif node_files.has_windows_line_ends(file):
            advice = "Jobdeck mends it when you submit, unless it is in git." if is_own else ""
            yield program.place.problem(
                f"{program.name} was saved on Windows, so it cannot run. {advice}".strip()
            )
        elif program.is_script and not (file.is_executable or is_own):
            yield program.place.problem(f"The script {program.name} is not executable.")
