"""The rules by which PBS Pro's qsub reads its options."""

import re
from collections.abc import Iterator, Sequence

from scheduler.adapters.pbs.jobs import ONLY_TASKS
from scheduler.adapters.pbs.options.node_request import read_groups
from scheduler.adapters.pbs.options.settings import Setting, read_header
from scheduler.adapters.pbs.script import ENTER_DIRECTORY, JOB_OPTIONS, QsubRules, Values
from scheduler.adapters.pbs.values import read_duration, write_size
from scheduler.adapters.pbspro import array_dependencies, rerun
from scheduler.adapters.pbspro.chunks import OLDER_RESOURCES, Chunk, chunks_in
from scheduler.model.arrays import ArraySpec
from scheduler.model.dependencies import Dependency
from scheduler.model.errors import Refused
from scheduler.model.indices import Indices
from scheduler.model.requests import Directive, JobOptions, ScriptWarning

CHUNK_OPTIONS = {"ncpus": "cores", "mem": "memory_bytes", "ngpus": "gpus"}
MAX_LIST_LENGTH = 100_000
ONLY_TORQUE = "Only Torque has that."
NO_FEATURES = "PBS Pro has no node features. Ask for one of the site's resources in -l select=."
NOT_HONOURED = {
    **dict.fromkeys((f"-{flag}" for flag in "bDEFiKLnTwx"), ONLY_TORQUE),
    "-t": "PBS Pro asks for an array with -J.",
    "-d": "PBS Pro has no option for the directory. Use cd in the script.",
    "procs": "PBS Pro asks for cores with -l select=8:ncpus=1.",
    "feature": NO_FEATURES,
}
ONE_RANGE = "PBS Pro takes one range of indices, such as 1-100, 0-20:2 or 1-100%10."

_INTERPRETER = re.compile(r"#!\s*(?:\S*/env\s+(?:-\S+\s+)*)?(?:\S*/)?(\S+)")
_BOURNE_SHELL = re.compile(r"(?:ba|da|a|m?k|z)?sh[0-9]*")
_RANGE = re.compile(r"([0-9]+)-([0-9]+)(?::[0-9]+)?(?:%[0-9]+)?")


class PbsProQsubRules(QsubRules):
    array_flag = "-J"
    options = JOB_OPTIONS | {"-J": "array", "ngpus": "gpus"}
    first_resource_wins = True

    def objection(self, setting: Setting) -> str:
        if setting.key == "-W" and setting.value.startswith("x="):
            return "Only Moab and Maui have that."
        if setting.key == "walltime" and setting.value.count(":") > 2:
            hours = (read_duration(setting.value) or 0) // 3600
            return f"PBS Pro takes no days. Count them in the hours, as in {hours}:00:00."
        return NOT_HONOURED.get(setting.key, "")

    def directives(self, setting: Setting) -> Iterator[Directive]:
        if setting.key != "select":
            yield from (each for each in super().directives(setting) if each.option != "features")
            return
        for at, chunk in enumerate(setting.value.split("+")):
            lead = "+" if at else "-l select="
            for part in chunk.split(":"):
                name, is_resource, value = part.partition("=")
                option = CHUNK_OPTIONS.get(name) if is_resource else "nodes"
                yield Directive(setting.lines[0], lead + part, option, value or part)
                lead = ""

    def remarks(self, lines: Sequence[str], settings: Sequence[Setting]) -> Iterator[ScriptWarning]:
        for each in settings:
            groups = read_groups(each.value) if each.key == "nodes" else []
            for feature in dict.fromkeys(name for group in groups for name in group.features):
                yield ScriptWarning(each.lines[0], f"{feature} is ignored. {NO_FEATURES}")
        interpreter = _interpreter(lines, {each.key: each.value for each in settings})
        is_shell = interpreter.endswith("csh") or _BOURNE_SHELL.fullmatch(interpreter)
        if not is_shell and not any("PBS_O_WORKDIR" in line for line in lines):
            yield ScriptWarning(
                1,
                "PBS Pro starts this script in your home directory, since it is not a shell "
                "script. Have it change to the directory in the variable PBS_O_WORKDIR.",
            )

    def shape(self, values: Values) -> JobOptions:
        chunks = chunks_in(values)
        has_count = "select" in values or "nodes" in values
        return JobOptions(
            nodes=sum(chunk.count for chunk in chunks) if has_count else None,
            cores=max(chunk.amount("ncpus") for chunk in chunks) or None,
            memory_bytes=max(chunk.amount("mem") for chunk in chunks) or None,
            gpus=max(chunk.amount("ngpus") for chunk in chunks) or None,
        )

    def reshape(self, values: Values, options: JobOptions) -> dict[str, str | None]:
        groups = read_groups(values["nodes"]) if "nodes" in values else []
        # The server would take these for resources of the site's, and refuse the job.
        is_foreign = any(group.features or group.amount("gpus") for group in groups)
        is_changed = options.nodes or options.cores or options.memory_bytes
        if not (is_changed or is_foreign) and options.gpus is None:
            return {}
        chunks = chunks_in(values)
        if options.nodes and options.nodes != sum(chunk.count for chunk in chunks):
            chunks = [Chunk(options.nodes, chunks[0].resources)]
        for chunk in chunks:
            _apply(options, chunk)
        changes: dict[str, str | None] = {key: None for key in OLDER_RESOURCES if key in values}
        changes["select"] = "+".join(map(str, chunks))
        # Chunks may share a host, unlike nodes.
        means_nodes = options.nodes or "select" not in values
        if means_nodes and sum(chunk.count for chunk in chunks) > 1:
            place = values.get("place", "")
            if not re.search(r"\b(?:free|pack|v?scatter)\b", place):
                changes["place"] = f"scatter:{place}".rstrip(":")
        return changes

    def array(self, array: ArraySpec) -> str:
        ranges = array.ranges
        if len(ranges) > 1 and sum(map(len, ranges)) <= MAX_LIST_LENGTH:  # 1,3,5 is 1-5:2
            numbers = sorted({index for each in ranges for index in each})
            is_pair = len(numbers) == 2
            pair = (range(numbers[0], numbers[-1] + 1, numbers[-1] - numbers[0] or 1),)
            ranges = pair if is_pair else Indices.of(numbers).ranges
        if len(ranges) > 1:
            raise Refused(ONE_RANGE)
        # The end has to be past the start, so a single task is a range that steps over its end.
        first = ranges[0][0]
        indices = str(Indices(ranges)) if len(ranges[0]) > 1 else f"{first}-{first + 1}:2"
        return indices + (f"%{array.limit}" if array.limit else "")

    def array_fault(self, text: str) -> str:
        if fault := super().array_fault(text):
            return fault
        match = _RANGE.fullmatch(text)
        return "" if match and int(match[1]) < int(match[2]) else ONE_RANGE

    def rerun(self, indices: Sequence[int], limit: int | None, values: Values) -> dict[str, str]:
        cover = rerun.cover(indices)
        settings = {"-J": self.array(ArraySpec((cover,), limit))}
        if len(cover) == len(indices):
            return settings
        # A -v on the command line replaces the script's.
        variables = (values.get("-v"), f"{ONLY_TASKS}={rerun.write_mark(indices)}")
        return settings | {"-h": "", "-v": ",".join(filter(None, variables))}

    def additions(self, values: Values) -> dict[str, str]:
        # Output goes straight to its files, where the node can reach them.
        return {} if "-k" in values or "-R" in values else {"-k": "oed"}

    def for_server(
        self, dependencies: Sequence[Dependency], lines: Sequence[str], values: Values
    ) -> Sequence[Dependency]:
        if not _after_added_command(lines, values):
            return dependencies
        return [array_dependencies.for_server(each) for each in dependencies]

    def edits(
        self, lines: Sequence[str], values: Values, dependencies: Sequence[Dependency]
    ) -> list[str]:
        """Begin a shell script with a check of awaited arrays, and a `cd`, since there is no -d."""
        if not (separator := _after_added_command(lines, values)):
            return []
        first = read_header(lines).length
        is_sandboxed = "sandbox=private" in values.get("-W", "").lower()
        added = (
            array_dependencies.check_command(dependencies).replace("/", r"\/"),
            "" if lines[first] == ENTER_DIRECTORY or is_sandboxed else ENTER_DIRECTORY,
        )
        commands = "".join(each + separator for each in added if each)
        return [f"{first + 1}s/^/{commands}/"] if commands else []


def _after_added_command(lines: Sequence[str], values: Values) -> str:
    """Return what follows a command that is put before the script's own, as sed writes it.

    The result is empty if no command can be added, as to a script in another language.
    """
    if read_header(lines).length == len(lines):
        return ""
    interpreter = _interpreter(lines, values)
    if interpreter.endswith("csh"):  # which wants an `if` at the start of its line
        return r"\n"
    # On the same line, so that the shell's messages have the user's line numbers.
    return "; " if _BOURNE_SHELL.fullmatch(interpreter) else ""


def _apply(options: JobOptions, chunk: Chunk) -> None:
    if options.cores:
        processes = chunk.amount("mpiprocs")
        if processes and (processes == chunk.amount("ncpus") or processes > options.cores):
            chunk.resources["mpiprocs"] = str(options.cores)
        chunk.resources["ncpus"] = str(options.cores)
    if options.memory_bytes:
        chunk.resources["mem"] = write_size(options.memory_bytes)
    if options.gpus:
        chunk.resources["ngpus"] = str(options.gpus)
    elif options.gpus == 0:  # a site without GPUs does not know the resource
        chunk.resources.pop("ngpus", None)


def _interpreter(lines: Sequence[str], values: Values) -> str:
    """Return the script's interpreter, or else the program of `-S`, or else the login shell."""
    if match := _INTERPRETER.match(lines[0]):
        return match[1]
    return values.get("-S", "sh").partition("@")[0].rpartition("/")[2]
