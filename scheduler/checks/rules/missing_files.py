"""Whether the programs and files that a job needs are there, asked in one command."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING

from scheduler.checks.analysis import shell_parser
from scheduler.checks.analysis.required_files import Need, Use, needs_of
from scheduler.checks.findings import Finding, Fix, rewrite
from scheduler.checks.rules import log_directories
from scheduler.model.commands import Command, Run
from scheduler.model.errors import Unreachable
from scheduler.model.requests import ScriptReading, Submission

if TYPE_CHECKING:
    from tree_sitter import Node

MOST_NEEDS = 200
TIMEOUT_SECONDS = 10
SUBMIT_DIRECTORY_VARIABLES = ("SLURM_SUBMIT_DIR", "PBS_O_WORKDIR", "SGE_O_WORKDIR", "LS_SUBCWD")
# Options by which a job starts in another directory, or in a container with files of its own.
_STARTS_ELSEWHERE = re.compile(r"--chdir|--workdir|-D|-wd|-[dw] +/|-cwd +\S|initial_?dir", re.I)
_IN_CONTAINER = re.compile(r"--container|--image|--uenv|container_image|docker_image|\+Singularity")
_STANDARD_INPUT = re.compile(r"(?:--input[= ]|-i ?)([\w./+-]+)")
# Prints the home directory, and then one word for each argument: a path, or a command's name.
PROBE = r"""
echo "$HOME"
for each; do
    case $each in
        '~' | '~/'*) each=$HOME${each#'~'} ;;
        /*) ;;
        *) if type -t -- "$each" >/dev/null; then echo runs; else echo missing; fi; continue ;;
    esac
    if [ -d "$each" ] && [ -w "$each" ]; then echo directory
    elif [ -d "$each" ]; then echo read-only
    elif [ ! -e "$each" ]; then echo missing
    elif [ ! -f "$each" ]; then echo runs
    elif [ -x "$each" ]; then
        first=
        IFS= read -r -n 200 first 2>/dev/null <"$each"
        case $first in '#!'*$'\r') echo windows ;; *) echo runs ;; esac
    elif [ ! -r "$each" ]; then echo unreadable
    elif [ -O "$each" ] && [ ! -L "$each" ]; then echo own
    else echo plain
    fi
done
"""


class Found(StrEnum):
    MISSING = "missing"
    DIRECTORY = "directory"
    READ_ONLY = "read-only"  # a directory
    RUNS = "runs"
    WINDOWS = "windows"  # an executable script with Windows line ends
    UNREADABLE = "unreadable"
    OWN = "own"  # not executable, which the user can change
    PLAIN = "plain"


DIRECTORIES = (Found.DIRECTORY, Found.READ_ONLY)


def needs_of_script(
    submission: Submission, reading: ScriptReading, root: "Node | None", user: str
) -> list[Need]:
    settings = [*(each.text for each in reading.directives), *submission.options.arguments]
    if any(_IN_CONTAINER.match(each) for each in settings):
        return []
    is_elsewhere = any(_STARTS_ELSEWHERE.match(each) for each in settings)
    directory = None if is_elsewhere else submission.directory
    if reading.program:
        return list(_described_needs(reading, submission.directory, is_elsewhere))
    needs = []
    interpreter = shell_parser.interpreter_of(submission.script_text)
    if interpreter.startswith("/"):
        needs.append(Need(1, Use.PROGRAM, interpreter, interpreter))
    elif re.fullmatch(r"\w[\w.]*", interpreter):
        needs.append(Need(1, Use.PROGRAM, interpreter, "", on_path=True, only_on_path=True))
    for each in reading.directives if directory else ():
        if (match := _STANDARD_INPUT.fullmatch(each.text)) and match[1] != "none":
            path = posixpath.join(submission.directory, match[1])
            needs.append(Need(each.line, Use.INPUT, match[1], path))
    variables = dict.fromkeys(SUBMIT_DIRECTORY_VARIABLES, submission.directory)
    variables |= {"HOME": "~", "USER": user}
    return needs + (needs_of(root, directory, variables) if root else [])


def _described_needs(reading: ScriptReading, directory: str, is_elsewhere: bool) -> Iterator[Need]:
    """Those of an HTCondor submit file."""
    commands = {each.text.partition("=")[0].strip().lower(): each for each in reading.directives}
    values = {name: each.value.lower() for name, each in commands.items()}
    if "executable" in commands and values.get("transfer_executable") != "false":
        # A program that is sent to the node is made executable there.
        use = Use.PROGRAM if values.get("should_transfer_files") == "no" else Use.INPUT
        path = posixpath.join(directory, reading.program)
        yield Need(commands["executable"].line, use, reading.program, path)
    for name in () if is_elsewhere else commands.keys() & {"input", "transfer_input_files"}:
        if "$" not in commands[name].value:
            for each in map(str.strip, commands[name].value.split(",")):
                if re.fullmatch(r"[\w./+-]+", each):
                    yield Need(
                        commands[name].line, Use.INPUT, each, posixpath.join(directory, each)
                    )


def check_files(
    needs: Sequence[Need], lines: Sequence[str], directory: str, run: Run, extra_path: str | None
) -> list[Finding]:
    """Raises `Unreachable` if the cluster does not tell."""
    needs = [each for each in needs if each.written.isprintable()][:MOST_NEEDS]
    paths = [each.path for each in needs if each.path]
    asked = list(dict.fromkeys([*paths, *(each.written for each in needs if each.on_path)]))
    if not asked:
        return []
    argv = ("bash", "-c", PROBE, "check", *asked)
    reply = run(
        Command(argv, directory=directory, extra_path=extra_path, timeout_seconds=TIMEOUT_SECONDS)
    )
    home, _, states = reply.text.partition("\n")
    try:
        found = dict(zip(asked, map(Found, states.split()), strict=True))
    except ValueError:
        raise Unreachable(reply.complaint) from None

    findings: dict[str, Finding] = {}
    absent: tuple[str, ...] = ()  # directories, of whose files there is no more to say
    for need in needs:
        if need.written in findings or (need.path.startswith(absent) and not need.only_on_path):
            continue
        if need.use in (Use.LOG_DIRECTORY, Use.DIRECTORY_PER_JOB):
            finding = _judge_log_directory(need, found[need.path], lines, home)
        else:
            finding = _judge(need, found, lines, directory)
        if finding:
            findings[need.written] = finding
        if need.use is Use.DIRECTORY and found[need.path] not in DIRECTORIES:
            absent += (need.path.rstrip("/") + "/",)
    return list(findings.values())


def _judge_log_directory(
    need: Need, state: Found, lines: Sequence[str], home: str
) -> Finding | None:
    if state is Found.DIRECTORY:
        return None
    if state is Found.MISSING:
        return log_directories.judge_missing(need, lines, home)
    fault = "a directory that you may not write to" if state in DIRECTORIES else "not a directory"
    message = f"{need.written} is {fault}, so the job's output cannot go there."
    return Finding(message, need.line or None, None if need.line else "arguments")


def _judge(
    need: Need, found: Mapping[str, Found], lines: Sequence[str], directory: str
) -> Finding | None:
    name, state = need.written, found.get(need.path, Found.MISSING)
    if need.on_path and found[name] is Found.RUNS:
        return None
    if need.only_on_path and state in (Found.RUNS, Found.OWN):
        message = f"{name} is in this directory, where the shell does not look. Write ./{name}."
        line = lines[need.line - 1]
        mended = re.sub(rf"^\s*(?={re.escape(name)}(?!\S))", r"\g<0>./", line)
        fix = rewrite(f"Write ./{name}", lines, need.line, mended) if mended != line else None
        return Finding(message, need.line, fix=fix)
    if state is Found.MISSING or need.only_on_path:
        return None if need.may_be_made else Finding(_absence(need, directory), need.line)
    if need.use is Use.PROGRAM and state in (Found.OWN, Found.PLAIN):
        inside = posixpath.relpath(need.path, directory) if need.path.startswith("/") else ".."
        can_fix = state is Found.OWN and not inside.startswith("..")
        fix = Fix("Make it executable", make_executable=inside) if can_fix else None
        return Finding(f"{name} is not executable.", need.line, fix=fix)
    if need.use is Use.DIRECTORY:
        fault = "" if state in DIRECTORIES else "is not a directory"
    elif state is Found.UNREADABLE:
        fault = "is a file that you may not read"
    elif need.use is Use.PROGRAM and state in DIRECTORIES:
        fault = "is a directory, not a program"
    elif need.use is Use.PROGRAM and state is Found.WINDOWS:
        fault = "has Windows line ends, so it cannot start. Run dos2unix on it"
    else:
        fault = ""
    return Finding(f"{name} {fault}.", need.line) if fault else None


def _absence(need: Need, directory: str) -> str:
    if need.on_path and need.use is Use.PROGRAM:
        return (
            f"The login node has no program “{need.written}”. Unless the compute nodes have it, "
            "check its spelling or load its module first."
        )
    what = {Use.PROGRAM: "program", Use.INPUT: "file", Use.DIRECTORY: "directory"}[need.use]
    if need.path.startswith(f"{directory}/") and ".." not in need.path:
        return f"The job's directory has no {what} {need.path.removeprefix(f'{directory}/')}."
    return f"The login node has no {what} {need.path}."
