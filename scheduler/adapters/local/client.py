"""Runs the built-in queue's program for the adapter and its capabilities."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from scheduler.adapters.base import Adapter
from scheduler.adapters.local import replies
from scheduler.model.commands import Command
from scheduler.model.dependencies import Dependency
from scheduler.model.errors import NotFound, Refused
from scheduler.model.records import JobRecord
from scheduler.model.requests import JobOptions, Submission
from scheduler.runner import program
from scheduler.runner.model.ids import format_dependency, parse_awaited
from scheduler.sbatch.arguments import arguments_for


class Client:
    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter

    def ask(self, *arguments: str, key: str) -> Any:
        """Run a command of the queue, and return the part of its answer that is under `key`."""
        return replies.answer(self.adapter.run(self.command(*arguments)), key)

    def ask_about(self, job: JobRecord, topic: str) -> Any:
        """Return the queue's answer about one job, or raise `NotFound`."""
        if (answer := self.ask(topic, job.id, key=topic)) is None:
            raise NotFound(f"The queue on this machine no longer knows job {job.id}.")
        return answer

    def command(self, verb: str, *arguments: str) -> Command:
        runner = program.python_module(program.MODULE)
        command = self.adapter.command(
            *runner, "--state-dir", self.adapter.installation.state_directory, verb, *arguments
        )
        if verb not in program.REPEATABLE:
            return command
        return replace(command, resident_program=program.python_module(program.RESIDENT_MODULE))

    def submit_command(self, verb: str, submission: Submission) -> Command:
        """Return the command that submits the job, or with the verb "try", makes a dry run."""
        path, chosen = submission.script, submission.only_tasks
        command = self.command(
            verb,
            *(program.ALSO_AFTER + each for each in conditions(submission.dependencies)),
            *([f"{program.ONLY_TASKS}{chosen.numbers}"] if chosen else []),
            *(program.SCRIPT_ARGUMENT + each for each in submission.options.script_arguments),
            f"--job-name={self.adapter.job_name(submission.name)}",
            *arguments_for(self.effective(submission.options)),
            f"./{path}" if path.startswith("-") else path,
        )
        return replace(command, directory=submission.directory)

    def effective(self, options: JobOptions) -> JobOptions:
        """Return the options without those that the queue lacks."""
        return JobOptions(**{name: getattr(options, name) for name in self.adapter.options})


def conditions(dependencies: Sequence[Dependency]) -> list[str]:
    """Spell the dependencies as the queue takes them, or raise `Refused`."""
    try:
        awaited = [parse_awaited(each.after, each.id) for each in dependencies]
    except ValueError as error:
        raise Refused(str(error)) from error
    return list(map(format_dependency, awaited))
