"""Builds the command line of Torque's and PBS Pro's qsub."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from scheduler.adapters.pbs.options import depend
from scheduler.adapters.pbs.options.settings import (
    FLAGS_WITH_VALUE,
    FLAGS_WITHOUT,
    Setting,
    read_header,
    read_words,
)
from scheduler.adapters.pbs.script import QsubRules, Values, unattended_objection
from scheduler.adapters.shared.times import write_duration
from scheduler.model.arrays import array_to_submit
from scheduler.model.errors import Refused
from scheduler.model.requests import JobOptions, Submission
from scheduler.notation.scripts import lines_of

# This is not a pipe, since qsub would submit an empty job if sed failed.
FEED = 'job=$(sed -e "$1" "$0") && "${@:2}" <<<"$job"'
# Torque hands its arguments to a site's submit filter through a shell, without quotes.
_PLAIN = re.compile(r"[\w@%+=:,./-]+", re.ASCII)


@dataclass(frozen=True)
class Request:
    """A submission in qsub's terms."""

    arguments: tuple[str, ...]
    edits: tuple[str, ...]  # sed commands for the copy of the script that is sent
    values: Values  # all that takes effect, wherever it was said

    def argv(self, qsub: str, script: str) -> tuple[str, ...]:
        path = posixpath.join(".", script)  # so that -rf.sh is not an option
        if self.edits or not _PLAIN.fullmatch(path):
            return ("bash", "-c", FEED, path, ";".join(self.edits), qsub, *self.arguments)
        return (qsub, *self.arguments, path)


def settings_for(qsub: QsubRules, options: JobOptions, values: Values) -> dict[str, str | None]:
    """Return what to set for these options, given what is set. None marks what has to go."""
    limit = options.time_limit_seconds
    wanted = {
        "-A": plain_word(options.account, "an account"),
        "-q": plain_word(options.queue, "a queue"),
        "-p": "" if options.priority is None else str(options.priority),
        "walltime": write_duration(limit) if limit else "",
        "qos": plain_word(options.qos, "a QOS") if "qos" in qsub.options else "",
        qsub.array_flag: qsub.array(array_to_submit(options.array)) if options.array else "",
    }
    return qsub.reshape(values, options) | {key: each for key, each in wanted.items() if each}


def request(qsub: QsubRules, submission: Submission, name: str) -> Request:
    lines = lines_of(submission.script_text)
    written = read_header(lines).settings
    effective = qsub.effective(written)
    typed = list(_typed(submission.options.arguments))
    values = {each.key: each.value for each in (*effective, *typed)}
    if attributes := [each.value for each in (*effective, *typed) if each.key == "-W"]:
        values["-W"] = ",".join(attributes)
    changes = settings_for(qsub, submission.options, values)
    changes |= {**qsub.additions(values), "-N": name}
    if submission.only_tasks:
        if not (array := submission.options.array or values.get(qsub.array_flag)):
            raise Refused("The job is no longer an array. Give it its range of tasks again.")
        changes |= qsub.rerun(
            list(submission.only_tasks.numbers), array_to_submit(array).limit, values
        )
    if awaited := qsub.for_server(submission.dependencies, lines, values):
        changes["-W"] = depend.merged(attributes, map(qsub.condition, awaited))

    # No argument undoes a directive, so its line is left out, and the rest of it is said again.
    unwanted = {key for key, value in changes.items() if value is None}
    if clashes := [each.text for each in typed if each.key in unwanted]:
        raise Refused(f"The argument {clashes[0]} clashes with the other options. Remove it.")
    dropped = {
        line
        for each in written
        if each.key in unwanted or qsub.reason_to_ignore(each)
        for line in each.lines
    }
    overridden = {*changes, *(each.key for each in typed)} - {"-W", "-v"}
    rescued = [
        each for each in effective if each.lines[0] in dropped and each.key not in overridden
    ]
    sent = [Setting(key, value) for key, value in changes.items() if value is not None]
    edits = qsub.edits(lines, values, submission.dependencies)
    return Request(
        (*_words(rescued), *submission.options.arguments, *_words(sent)),
        (*(f"{line}s/^/#/" for line in sorted(dropped)), *edits),
        values | {each.key: each.value for each in sent},
    )


def own_name(qsub: QsubRules, submission: Submission) -> str:
    written = qsub.effective(read_header(lines_of(submission.script_text)).settings)
    settings = (*written, *read_words(submission.options.arguments))
    return {each.key: each.value for each in settings if isinstance(each, Setting)}.get("-N", "")


def interactive_arguments(qsub: QsubRules, options: JobOptions) -> tuple[str, ...]:
    values = {each.key: each.value for each in _typed(options.arguments)}
    if qsub.array_flag in values:
        raise Refused(f"An interactive job cannot be an array. Remove {qsub.array_flag}.")
    settings = settings_for(qsub, replace(options, array=""), values)
    words = _words(Setting(key, value) for key, value in settings.items() if value)
    return ("-I", *options.arguments, *words)


def plain_word(text: str, what: str) -> str:
    if text and (not _PLAIN.fullmatch(text) or "," in text):
        raise Refused(f"“{text}” is not the name of {what}. Leave out spaces and punctuation.")
    return text


def _typed(arguments: Iterable[str]) -> Iterable[Setting]:
    """Yield the settings in the further arguments, leaving unknown options for qsub to refuse."""
    for each in read_words(arguments):
        if isinstance(each, Setting):
            if objection := unattended_objection(each):
                raise Refused(f"{objection} Remove it from the arguments.")
            yield each
        elif each in ("-", "--") or not each.startswith("-"):
            raise Refused(f"“{each}” is not an option of qsub, which would take it for the script.")
        elif each[-1] in FLAGS_WITH_VALUE and not each[1:-1].strip(FLAGS_WITHOUT):
            raise Refused(f"The argument {each} needs a value.")


def _words(settings: Iterable[Setting]) -> list[str]:
    return [word for each in settings for word in each.words]
