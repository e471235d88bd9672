"""Reads a #PBS script, by the rules that Torque and PBS Pro each supply for their qsub."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from scheduler.adapters.pbs import spelling
from scheduler.adapters.pbs.ids import runs
from scheduler.adapters.pbs.options import depend, node_request
from scheduler.adapters.pbs.options.settings import NO_SUCH_OPTION, PREFIX, Setting, read_header
from scheduler.adapters.pbs.values import read_duration, read_integer, read_size
from scheduler.model.arrays import ArraySpec, parse_array
from scheduler.model.dependencies import Dependency
from scheduler.model.requests import Directive, JobOptions, ScriptReading, ScriptWarning, Starter
from scheduler.notation.scripts import bash_script, ignored_directives, lines_of

# The value of each setting that takes effect, by its key.
Values = Mapping[str, str]

ENTER_DIRECTORY = 'cd "$PBS_O_WORKDIR" || exit'
# A job's login shell may not have PBS's programs, which were on the PATH of its qsub.
FIND_PROGRAMS = 'PATH="$PATH:$PBS_O_PATH"'
JOB_OPTIONS = {
    "-A": "account",
    "-q": "queue",
    "-p": "priority",
    "walltime": "time_limit_seconds",
    "mem": "memory_bytes",
    "ncpus": "cores",
}
REPEATABLE = ("-W", "-v", "-L")


def parallel_example(pbsdsh: str, explanation: str) -> str:
    """Return shell lines that name a job's nodes, and start a command on them with `pbsdsh`."""
    return f"""\
echo "Job $PBS_JOBID has the nodes $(sort -u "$PBS_NODEFILE" | xargs)."

# This finds pbsdsh where it was when the job was submitted.
{FIND_PROGRAMS}

# {explanation} An MPI program is started with mpiexec.
{pbsdsh} /bin/bash -c 'echo "A task runs on $HOSTNAME"'"""


def unattended_objection(setting: Setting) -> str:
    """Say why qsub would not answer with an id at once, or return an empty string if it would."""
    if setting.key == "-z":
        return "-z would keep the job's id from the portal."
    if setting.key == "-I" or (setting.key == "-W" and "block=true" in setting.value.lower()):
        return f"{setting.text} needs someone at a terminal."
    return ""


def _is_vague(message: str) -> bool:
    return message.startswith((NO_SUCH_OPTION, "-w "))  # -walltime=1 reads as Torque's -w


class QsubRules(ABC):
    """How one scheduler's qsub reads its options, and how to ask it for a job's resources."""

    array_flag: ClassVar[str]
    options: ClassVar[Mapping[str, str]]  # the JobOptions field that overrides each key
    first_resource_wins: ClassVar[bool] = False

    @abstractmethod
    def objection(self, setting: Setting) -> str:
        """Say why this scheduler does not honour the setting, or return an empty string."""

    @abstractmethod
    def shape(self, values: Values) -> JobOptions:
        """Return the nodes, cores, memory, GPUs and features that the settings ask for."""

    @abstractmethod
    def reshape(self, values: Values, options: JobOptions) -> dict[str, str | None]:
        """Return the resources to send for the shape in `options`, with None for any in the way."""

    @abstractmethod
    def array(self, array: ArraySpec) -> str:
        """Spell the array in this scheduler's form, or raise `Refused` if it has none."""

    def rerun(self, indices: Sequence[int], limit: int | None, values: Values) -> dict[str, str]:
        """Return the settings for an array of just these tasks."""
        return {self.array_flag: self.array(ArraySpec(runs(indices), limit))}

    def condition(self, dependency: Dependency) -> tuple[str, str]:
        """Return the dependency's word and operand in `depend=`."""
        return depend.word_for(dependency), dependency.id

    def additions(self, values: Values) -> dict[str, str]:
        """Return the settings that every job is submitted with, unless it has its own."""
        return {}

    def for_server(
        self, dependencies: Sequence[Dependency], lines: Sequence[str], values: Values
    ) -> Sequence[Dependency]:
        """Return the dependencies to give the server, where the script's copy checks the rest."""
        return dependencies

    def edits(
        self, lines: Sequence[str], values: Values, dependencies: Sequence[Dependency]
    ) -> list[str]:
        """Return the sed commands for the copy of the script that qsub is given."""
        return []

    def remarks(self, lines: Sequence[str], settings: Sequence[Setting]) -> Iterator[ScriptWarning]:
        """Yield the warnings that are not about a whole setting."""
        yield from ()

    def directives(self, setting: Setting) -> Iterator[Directive]:
        line = setting.lines[0]
        if setting.key == "nodes":
            yield from (Directive(line, *each) for each in node_request.pieces(setting.value))
        else:
            yield Directive(line, setting.text, self.options.get(setting.key), setting.value)

    def reason_to_ignore(self, setting: Setting) -> str:
        return unattended_objection(setting) or self.objection(setting)

    def effective(self, settings: Iterable[Setting]) -> list[Setting]:
        """Return those of a script's settings that are honoured and not overruled by another."""
        honoured = [each for each in settings if not self.reason_to_ignore(each)]
        winners: dict[str, Setting] = {}
        for each in honoured:
            keeps_first = self.first_resource_wins and not each.key.startswith("-")
            if not (keeps_first and each.key in winners):
                winners[each.key] = each
        return [each for each in honoured if each.key in REPEATABLE or winners[each.key] is each]

    def read_script(self, text: str) -> ScriptReading:
        lines = lines_of(text)
        header = read_header(lines)
        settings = self.effective(header.settings)
        warnings = [ScriptWarning(*each) for each in header.mistakes.items()]
        for each in header.settings:
            if each.lines[0] not in header.mistakes and (message := self._fault(each, settings)):
                warnings.append(ScriptWarning(each.lines[0], message))
        slips = list(spelling.warnings(lines[: header.length], header.settings))
        explained = {each.line for each in slips}
        warnings = [
            each for each in warnings if each.line not in explained or not _is_vague(each.message)
        ] + slips
        below_header = ["#"] * header.length + lines[header.length :]
        warnings += [*ignored_directives(below_header, PREFIX), *self.remarks(lines, settings)]
        return ScriptReading(
            tuple(directive for each in settings for directive in self.directives(each)),
            tuple(sorted(warnings, key=lambda warning: warning.line)),
            self.asked({each.key: each.value for each in settings}),
        )

    def starter(self, body: str, settings: Iterable[Setting]) -> Starter:
        directives = [f"{PREFIX} {shlex.join(each.words)}" for each in settings]
        script = bash_script(directives, f"{ENTER_DIRECTORY}\n\n" + body.strip("\n"))
        return Starter({"job.sh": script}, "job.sh")

    def _fault(self, setting: Setting, effective: Sequence[Setting]) -> str:
        if reason := self.reason_to_ignore(setting):
            return f"{setting.text} is ignored. {reason}"
        if self.first_resource_wins and setting not in effective and setting.key[0] != "-":
            return f"{setting.text} is ignored, because the script's first {setting.key} counts."
        if setting.key in ("walltime", "cput") and read_duration(setting.value) is None:
            return f"“{setting.value}” is not a length of time. Write it like 01:30:00."
        if setting.key in ("mem", "pmem", "vmem", "pvmem") and read_size(setting.value) is None:
            return f"“{setting.value}” is not a size. Write a whole number, like 500mb or 4gb."
        if setting.key == self.array_flag:
            return self.array_fault(setting.value)
        return ""

    def array_fault(self, text: str) -> str:
        """Say why qsub will refuse this value of the array flag, or return an empty string."""
        try:
            parse_array(text)
        except ValueError as error:
            return str(error)
        return ""

    def asked(self, values: Values) -> JobOptions:
        array = values.get(self.array_flag, "")
        return replace(
            self.shape(values),
            account=values.get("-A", ""),
            queue=values.get("-q", ""),
            priority=read_integer(values.get("-p", "")),
            time_limit_seconds=read_duration(values.get("walltime", "")),
            array="" if QsubRules.array_fault(self, array) else array,
            qos=values.get("qos", "") if "qos" in self.options else "",
        )
