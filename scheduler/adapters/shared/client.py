"""The base of each adapter's `Client`, which runs that scheduler's programs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from scheduler.adapters.base import Adapter
from scheduler.adapters.shared.replies import REQUEST_TIMEOUT_SECONDS
from scheduler.model.commands import Command, Reply


class SchedulerClient:
    # The environment in which the programs answer predictably.
    variables: ClassVar[Mapping[str, str]] = {}

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.run = adapter.run
        self.locate = adapter.command

    def ask(self, program: str, *arguments: str, timeout: float = REQUEST_TIMEOUT_SECONDS) -> Reply:
        return self.run(self._command(program, arguments, timeout))

    def ask_through(
        self, script: str, program: str, *arguments: str, timeout: float = REQUEST_TIMEOUT_SECONDS
    ) -> Reply:
        """Run a bash script that has the program as $0, and the arguments as its own."""
        command = self._command(program, arguments, timeout)
        return self.run(replace(command, argv=("bash", "-c", script, *command.argv)))

    def _command(self, program: str, arguments: tuple[str, ...], timeout: float) -> Command:
        return self.locate(program, *arguments, env=self.variables, timeout_seconds=timeout)
