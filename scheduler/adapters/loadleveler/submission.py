"""Writes the job command file that llsubmit is given in place of the user's.

It has the user's keywords with Job Options applied to every step, and its commands run the user's
script, or the step's executable, under `exit_codes.SUPERVISE`.
"""

import glob
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping

from scheduler.adapters.loadleveler.command_file import job_options
from scheduler.adapters.loadleveler.command_file.syntax import (
    NOT_INHERITED,
    PREFIX,
    QUEUE,
    read_statements,
    steps_of,
)
from scheduler.adapters.loadleveler.exit_codes import SCRIPT_COPY, STEP_NUMBER, SUPERVISE
from scheduler.adapters.loadleveler.ids import JobId
from scheduler.adapters.shared.names import plain_name
from scheduler.model.requests import LogPattern, Stream, Submission, distinct_logs
from scheduler.notation.scripts import interpreter_words, lines_of

MAX_NAME_LENGTH = 64
LOG_KEYWORDS = {Stream.OUTPUT: "output", Stream.ERRORS: "error"}

_VARIABLE = re.compile(r"\$\((\w+)\)")
_EXECUTABLE_VARIABLE = re.compile(r"\$\((base_)?executable\)", re.IGNORECASE)


def job_name(name: str) -> str:
    return plain_name(name, MAX_NAME_LENGTH)


def own_name(script_text: str) -> str:
    """Return the script's own job name, unless it has a variable that only LoadLeveler knows."""
    steps = steps_of(list(read_statements(lines_of(script_text))))
    names = (step.settings.get("job_name", "") for step in steps)
    return next((name for name in names if name and "$" not in name), "")


class CommandFile:
    def __init__(self, submission: Submission) -> None:
        self._submission = submission
        self._lines = lines_of(submission.script_text)
        self._steps = steps_of(list(read_statements(self._lines)))
        # Only LoadLeveler can tell what such a name means, so it is left to start the program.
        self._keeps_executables = any(
            re.search(r"^~|\$", step.settings.get("executable", "")) for step in self._steps
        )

    def keywords(self) -> str:
        statements = [f"job_name = {job_name(self._submission.name)}", *self._statements()]
        return "".join(f"{PREFIX} {each}\n" for each in statements)

    def commands(self) -> str:
        """Return the file's commands, which hand on the `arguments` that LoadLeveler passes."""
        numbers: dict[str, list[str]] = {}
        for number, step in enumerate(self._steps):
            numbers.setdefault(self._program(step.settings), []).append(str(number))
        if len(numbers) == 1:
            return f'set -- {next(iter(numbers))} "$@"\n{SUPERVISE}'
        cases = [f'{"|".join(each)}) set -- {program} "$@" ;;' for program, each in numbers.items()]
        return "\n".join([f"case {STEP_NUMBER} in", *cases, "esac", SUPERVISE])

    def log_patterns(self, job: JobId, user: str) -> tuple[LogPattern, ...]:
        logs = []
        for number, step in enumerate(self._steps):
            settings = {**step.settings, **self._changes(step.settings)}
            known = {
                "step_name": str(number),
                **{key: settings[key] for key in ("class", "step_name") if settings.get(key)},
                **dict.fromkeys(("jobid", "cluster"), job.number),
                **dict.fromkeys(("stepid", "process"), str(number)),
                "job_name": job_name(self._submission.name),
                "user": user,
            }
            for stream, keyword in LOG_KEYWORDS.items():
                path = posixpath.join(settings.get("initialdir", ""), settings[keyword])
                # The home directory is not known here.
                if settings[keyword] and not path.lower().startswith(("/dev/", "~", "$(home)")):
                    directory = glob.escape(self._submission.directory)
                    pattern = posixpath.join(directory, _as_pattern(path, known))
                    logs.append((stream, posixpath.normpath(pattern)))
        return distinct_logs(logs)

    def _statements(self) -> Iterator[str]:
        inherited: dict[str, str] = {}  # the last step's settings, as they were sent
        for step in self._steps:
            changes = self._changes(step.settings)
            own = [each for each in step.statements if each.keyword not in changes]
            yield from (each.text for each in own)
            wanted = {**step.settings, **changes}
            written = {each.keyword for each in own}
            for keyword in {**inherited, **changes}:
                value = wanted.get(keyword, "")
                is_outdated = inherited.get(keyword, "") != value
                if keyword not in written and (changes.get(keyword) or is_outdated):
                    yield f"{keyword} = {value}".rstrip(" ")
            yield QUEUE
            inherited = {key: wanted[key] for key in wanted if key not in NOT_INHERITED}

    def _changes(self, settings: Mapping[str, str]) -> dict[str, str]:
        options = self._submission.options
        changes = {"job_name": ""}  # it belongs to the job, and is set once
        changes |= {key: name for key, name in job_options.LOGS.items() if key not in settings}
        if not settings:
            changes["environment"] = job_options.environment(options)
        changes |= job_options.keywords_for(options, settings)
        if self._keeps_executables and settings.get("executable"):
            return changes

        # These variables would otherwise stand for this file.
        executable = settings.get("executable") or _on_one_line(self._submission.script)
        for keyword, value in {**settings, **changes}.items():
            if _EXECUTABLE_VARIABLE.search(value):
                changes[keyword] = _EXECUTABLE_VARIABLE.sub(
                    lambda match: posixpath.basename(executable) if match[1] else executable, value
                )
        return changes | {"executable": ""}

    def _program(self, settings: Mapping[str, str]) -> str:
        """Return the shell words that start a step's program.

        The interpreter is named, since the script need not be executable.
        """
        directory, script = self._submission.directory, self._submission.script
        if executable := settings.get("executable"):
            place = posixpath.join(directory, settings.get("initialdir", ""), executable)
            if posixpath.normpath(place) != posixpath.normpath(posixpath.join(directory, script)):
                return shlex.quote(posixpath.join(".", executable))
        if interpreter := interpreter_words(self._lines[0]):
            return f"{shlex.join(interpreter)} {SCRIPT_COPY}"
        shell = settings.get("shell")
        return f"{shlex.quote(shell)} {SCRIPT_COPY}" if shell else f'"$SHELL" {SCRIPT_COPY}'


def _on_one_line(file_name: str) -> str:
    return re.sub(r"[\s\\$]", "_", file_name)


def _as_pattern(path: str, known: Mapping[str, str]) -> str:
    parts = _VARIABLE.split(path)  # text and names of variables, by turns
    parts[::2] = map(glob.escape, parts[::2])
    names = [name.lower() for name in parts[1::2]]
    parts[1::2] = [glob.escape(known[name]) if name in known else "*" for name in names]
    return "".join(parts)
