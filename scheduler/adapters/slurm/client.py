"""Runs Slurm's programs for the adapter and its capabilities."""

import re
from collections.abc import Mapping
from dataclasses import replace

from scheduler.adapters.base import Adapter
from scheduler.adapters.shared.replies import REQUEST_TIMEOUT_SECONDS
from scheduler.adapters.slurm import replies, variables
from scheduler.model.commands import Reply

ACCOUNTING_TIMEOUT_SECONDS = 60
CLUSTER_NAME = re.compile(r"^ClusterName\s*=\s*(\S+)", re.MULTILINE)


class Client:
    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter

    def ask(
        self,
        program: str,
        *arguments: str,
        timeout: float = REQUEST_TIMEOUT_SECONDS,
        env: Mapping[str, str] = variables.FIXED,
    ) -> Reply:
        """Run one of Slurm's programs without the defaults that the user's profile may set."""
        command = self.adapter.command(program, *arguments, env=env, timeout_seconds=timeout)
        unset = [f"-u{name}" for name in self.unwanted_variables(program) if name not in env]
        reply = self.adapter.run(replace(command, argv=("env", *unset, *command.argv)))
        if reply.exit_code == 127 and reply.stderr.startswith(b"env:"):
            return Reply(127, stderr=f"The program {command.argv[0]} was not found.".encode())
        return reply

    def sacct(
        self,
        *arguments: str,
        timeout: float = ACCOUNTING_TIMEOUT_SECONDS,
        env: Mapping[str, str] = variables.FIXED,
    ) -> Reply:
        """Run sacct, which must be told the cluster because it alone ignores SLURM_CLUSTERS."""
        # Only sacct ignores this variable.
        if cluster := self.adapter.installation.env.get("SLURM_CLUSTERS"):
            arguments += (f"--clusters={cluster}",)
        return self.ask("sacct", *arguments, timeout=timeout, env=env)

    def cluster_name(self) -> str:
        configuration = replies.checked_text(self.ask("scontrol", "show", "config"))
        return "".join(CLUSTER_NAME.findall(configuration)[:1])

    def unwanted_variables(self, program: str) -> list[str]:
        """Return the variables of the user's profile that this program must not see.

        A variable that the cluster's configuration sets is meant, and is kept.
        """
        installation = self.adapter.installation
        names = variables.preferences(program) + ["SLURM_CLUSTERS"] * installation.is_shared
        return [name for name in names if name not in installation.env]
