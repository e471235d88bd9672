"""Checks that the programs and files that a job needs exist, with one command on the cluster."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING

from scheduler.checks.analysis import shell_parser
from scheduler.checks.analysis.required_files import FileUse, RequiredFile, find_required_files
from scheduler.checks.findings import Finding, Fix, line_fix
from scheduler.checks.rules import log_directories
from scheduler.model.commands import Command, Run
from scheduler.model.errors import Unreachable
from scheduler.model.requests import ScriptReading, Submission

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_REQUIRED_FILES = 200
TIMEOUT_SECONDS = 10
SUBMIT_DIRECTORY_VARIABLES = ("SLURM_SUBMIT_DIR", "PBS_O_WORKDIR", "SGE_O_WORKDIR", "LS_SUBCWD")
# Options by which a job starts in another directory, or in a container with files of its own.
_STARTS_ELSEWHERE = re.compile(r"--chdir|--workdir|-D|-wd|-[dw] +/|-cwd +\S|initial_?dir", re.I)
_IN_CONTAINER = re.compile(r"--container|--image|--uenv|container_image|docker_image|\+Singularity")
_STANDARD_INPUT = re.compile(r"(?:--input[= ]|-i ?)([\w./+-]+)")
# This prints the home directory, and then a `FileState` for each argument, which is a path or the
# name of a command.
FILE_STATE_SCRIPT = r"""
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


class FileState(StrEnum):
    """What `FILE_STATE_SCRIPT` found at a path, or for the name of a command."""

    MISSING = "missing"
    DIRECTORY = "directory"
    READ_ONLY = "read-only"  # A directory that the user may not write to.
    RUNS = "runs"
    WINDOWS = "windows"  # An executable script with Windows line ends.
    UNREADABLE = "unreadable"
    OWN = "own"  # A file that is not executable, and whose mode the user can change.
    PLAIN = "plain"


DIRECTORIES = (FileState.DIRECTORY, FileState.READ_ONLY)


def required_by_script(
    submission: Submission, reading: ScriptReading, root: "Node | None", user: str
) -> list[RequiredFile]:
    """Return the interpreter, programs and files that the job is certain to need."""
    settings = [*(each.text for each in reading.directives), *submission.options.arguments]
    if any(_IN_CONTAINER.match(each) for each in settings):
        return []
    is_elsewhere = any(_STARTS_ELSEWHERE.match(each) for each in settings)
    directory = None if is_elsewhere else submission.directory
    if reading.program:
        return list(_required_by_submit_file(reading, submission.directory, is_elsewhere))
    required_files = []
    interpreter = shell_parser.interpreter_of(submission.script_text)
    if interpreter.startswith("/"):
        required_files.append(RequiredFile(1, FileUse.PROGRAM, interpreter, interpreter))
    elif re.fullmatch(r"\w[\w.]*", interpreter):
        required_files.append(
            RequiredFile(1, FileUse.PROGRAM, interpreter, "", on_path=True, only_on_path=True)
        )
    for each in reading.directives if directory else ():
        if (match := _STANDARD_INPUT.fullmatch(each.text)) and match[1] != "none":
            path = posixpath.join(submission.directory, match[1])
            required_files.append(RequiredFile(each.line, FileUse.INPUT, match[1], path))
    variables = dict.fromkeys(SUBMIT_DIRECTORY_VARIABLES, submission.directory)
    variables |= {"HOME": "~", "USER": user}
    return required_files + (find_required_files(root, directory, variables) if root else [])


def _required_by_submit_file(
    reading: ScriptReading, directory: str, is_elsewhere: bool
) -> Iterator[RequiredFile]:
    """Yield the program and the input files that an HTCondor submit file names."""
    commands = {each.text.partition("=")[0].strip().lower(): each for each in reading.directives}
    values = {name: each.value.lower() for name, each in commands.items()}
    if "executable" in commands and values.get("transfer_executable") != "false":
        # A program that is sent to the node is made executable there.
        use = FileUse.PROGRAM if values.get("should_transfer_files") == "no" else FileUse.INPUT
        path = posixpath.join(directory, reading.program)
        yield RequiredFile(commands["executable"].line, use, reading.program, path)
    for name in () if is_elsewhere else commands.keys() & {"input", "transfer_input_files"}:
        if "$" not in commands[name].value:
            for each in map(str.strip, commands[name].value.split(",")):
                if re.fullmatch(r"[\w./+-]+", each):
                    yield RequiredFile(
                        commands[name].line, FileUse.INPUT, each, posixpath.join(directory, each)
                    )


def check_files(
    required_files: Sequence[RequiredFile],
    lines: Sequence[str],
    directory: str,
    run: Run,
    extra_path: str | None,
) -> list[Finding]:
    """Return a finding for each required file that is missing or cannot be used.

    Raises `Unreachable` if the cluster gives no usable answer.
    """
    required_files = [each for each in required_files if each.written.isprintable()][
        :MAX_REQUIRED_FILES
    ]
    paths = [each.path for each in required_files if each.path]
    asked = list(
        dict.fromkeys([*paths, *(each.written for each in required_files if each.on_path)])
    )
    if not asked:
        return []
    argv = ("bash", "-c", FILE_STATE_SCRIPT, "check", *asked)
    reply = run(
        Command(argv, directory=directory, extra_path=extra_path, timeout_seconds=TIMEOUT_SECONDS)
    )
    home, _, states = reply.text.partition("\n")
    try:
        found = dict(zip(asked, map(FileState, states.split()), strict=True))
    except ValueError:
        raise Unreachable(reply.complaint) from None

    findings: dict[str, Finding] = {}
    # Files inside these missing directories get no findings of their own.
    absent: tuple[str, ...] = ()
    for required in required_files:
        if required.written in findings or (
            required.path.startswith(absent) and not required.only_on_path
        ):
            continue
        if required.use in (FileUse.LOG_DIRECTORY, FileUse.DIRECTORY_PER_JOB):
            finding = _log_directory_finding(required, found[required.path], lines, home)
        else:
            finding = _file_finding(required, found, lines, directory)
        if finding:
            findings[required.written] = finding
        if required.use is FileUse.DIRECTORY and found[required.path] not in DIRECTORIES:
            absent += (required.path.rstrip("/") + "/",)
    return list(findings.values())


def _log_directory_finding(
    required: RequiredFile, state: FileState, lines: Sequence[str], home: str
) -> Finding | None:
    if state is FileState.DIRECTORY:
        return None
    if state is FileState.MISSING:
        return log_directories.missing_directory_finding(required, lines, home)
    fault = "a directory that you may not write to" if state in DIRECTORIES else "not a directory"
    message = f"{required.written} is {fault}, so the job's output cannot go there."
    return Finding(message, required.line or None, None if required.line else "arguments")


def _file_finding(
    required: RequiredFile, found: Mapping[str, FileState], lines: Sequence[str], directory: str
) -> Finding | None:
    """Return the finding for a program, input or directory, or None if it can be used."""
    name, state = required.written, found.get(required.path, FileState.MISSING)
    if required.on_path and found[name] is FileState.RUNS:
        return None
    if required.only_on_path and state in (FileState.RUNS, FileState.OWN):
        message = f"{name} is in this directory, where the shell does not look. Write ./{name}."
        line = lines[required.line - 1]
        mended = re.sub(rf"^\s*(?={re.escape(name)}(?!\S))", r"\g<0>./", line)
        fix = line_fix(f"Write ./{name}", lines, required.line, mended) if mended != line else None
        return Finding(message, required.line, fix=fix)
    if state is FileState.MISSING or required.only_on_path:
        return (
            None
            if required.may_be_made
            else Finding(_missing_message(required, directory), required.line)
        )
    if required.use is FileUse.PROGRAM and state in (FileState.OWN, FileState.PLAIN):
        inside = (
            posixpath.relpath(required.path, directory) if required.path.startswith("/") else ".."
        )
        can_fix = state is FileState.OWN and not inside.startswith("..")
        fix = Fix("Make it executable", make_executable=inside) if can_fix else None
        return Finding(f"{name} is not executable.", required.line, fix=fix)
    if required.use is FileUse.DIRECTORY:
        fault = "" if state in DIRECTORIES else "is not a directory"
    elif state is FileState.UNREADABLE:
        fault = "is a file that you may not read"
    elif required.use is FileUse.PROGRAM and state in DIRECTORIES:
        fault = "is a directory, not a program"
    elif required.use is FileUse.PROGRAM and state is FileState.WINDOWS:
        fault = "has Windows line ends, so it cannot start. Run dos2unix on it"
    else:
        fault = ""
    return Finding(f"{name} {fault}.", required.line) if fault else None


def _missing_message(required: RequiredFile, directory: str) -> str:
    if required.on_path and required.use is FileUse.PROGRAM:
        return (
            f"The login node has no program “{required.written}”. Unless the compute nodes have "
            "it, check its spelling or load its module first."
        )
    what = {FileUse.PROGRAM: "program", FileUse.INPUT: "file", FileUse.DIRECTORY: "directory"}[
        required.use
    ]
    if required.path.startswith(f"{directory}/") and ".." not in required.path:
        relative_path = required.path.removeprefix(f"{directory}/")
        return f"The job's directory has no {what} {relative_path}."
    return f"The login node has no {what} {required.path}."
