"""Runs Slurm's programs for the adapter and its capabilities."""

import re
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, replace

from scheduler.adapters.base import Adapter
from scheduler.adapters.shared.replies import REQUEST_TIMEOUT_SECONDS
from scheduler.adapters.slurm import replies, variables
from scheduler.model.commands import Command, Reply
from scheduler.model.errors import Unreachable

ACCOUNTING_TIMEOUT_SECONDS = 60
CLUSTER_NAME = re.compile(r"^ClusterName\s*=\s*(\S+)", re.MULTILINE)

_RELEASE = re.compile(r"^slurm\S* ([0-9]+)\.([0-9]+)", re.MULTILINE)
# Only the login shell knows what a profile puts into SLURM_CLUSTERS. Job ids are unique only within
# one cluster, so a list of several is dropped. sacct and sshare must be told by an argument.
_ON_ONE_CLUSTER = """\
case $SLURM_CLUSTERS in "" | all | *,*) unset SLURM_CLUSTERS ;; esac
case ${1##*/} in sacct | sshare) set -- "$@" ${SLURM_CLUSTERS:+"--clusters=$SLURM_CLUSTERS"} ;; esac
exec env "$@"
"""


@dataclass(frozen=True)
class Client:
    adapter: Adapter
    # Ask the cluster of the login node's slurm.conf, even if SLURM_CLUSTERS names another.
    is_local: bool = False

    def ask(
        self,
        program: str,
        *arguments: str,
        timeout: float = REQUEST_TIMEOUT_SECONDS,
        env: Mapping[str, str] = variables.FIXED,
    ) -> Reply:
        """Run one of Slurm's programs without the defaults that the user's profile may set."""
        reply = self._run(program, *arguments, timeout=timeout, env=env)
        if replies.has_unknown_errors(reply) or replies.has_text_after_table(reply, arguments):
            return self.without_remarks(program, reply)
        return reply

    def sacct(
        self,
        *arguments: str,
        timeout: float = ACCOUNTING_TIMEOUT_SECONDS,
        env: Mapping[str, str] = variables.FIXED,
    ) -> Reply:
        return self.ask("sacct", *arguments, timeout=timeout, env=env)

    def without_remarks(self, program: str, reply: Reply) -> Reply:
        """Remove the lines that the program prints whatever it is asked, even for `--version`.

        These are a wrapper's banner, and errors about flaws in slurm.conf after which the program
        works. Slurm has dozens of those, and they look like any other error.
        """
        with suppress(Unreachable):
            idle = self._run(program, "--version")
            if idle.exit_code == 0 and _RELEASE.search(idle.text):
                stdout = _without_last_lines(reply.stdout, set(idle.stdout.splitlines()))
                remarks = set(idle.stderr.splitlines())
                errors = [each for each in reply.stderr.splitlines() if each not in remarks]
                return Reply(reply.exit_code, stdout, b"\n".join(errors))
        return reply

    def release(self, program: str) -> tuple[int, ...]:
        """Return the program's release, such as (24, 11), or nothing if it does not say."""
        match = _RELEASE.search(self._run(program, "--version").text)
        return tuple(map(int, match.groups())) if match else ()

    def cluster_name(self) -> str:
        configuration = replies.checked_text(self.ask("scontrol", "show", "config"))
        return "".join(CLUSTER_NAME.findall(configuration)[:1])

    def unwanted_variables(self, program: str) -> list[str]:
        """Return the variables of the user's profile that this program must not see.

        A variable that the cluster's configuration sets is meant, and is kept.
        """
        installation = self.adapter.installation
        names = variables.preferences(program) + ["SLURM_CLUSTERS"] * installation.is_shared
        unwanted = [name for name in names if name not in installation.env]
        return unwanted + ["SLURM_CLUSTERS"] * self.is_local

    def prepared(self, program: str, command: Command) -> Command:
        """Return the program's command, to be run on one cluster and without unwanted variables."""
        fixed = command.env.keys() - self.adapter.installation.env.keys()
        unset = [f"-u{name}" for name in self.unwanted_variables(program) if name not in fixed]
        # With --posix, bash does not read the file that module systems name in BASH_ENV.
        shell = ("bash", "--posix", "-c", _ON_ONE_CLUSTER, "jobdeck")
        return replace(command, argv=("env", *unset, *shell, *command.argv))

    def _run(
        self,
        program: str,
        *arguments: str,
        timeout: float = REQUEST_TIMEOUT_SECONDS,
        env: Mapping[str, str] = variables.FIXED,
    ) -> Reply:
        command = self.adapter.command(program, *arguments, env=env, timeout_seconds=timeout)
        reply = self.adapter.run(self.prepared(program, command))
        if reply.exit_code == 127 and reply.stderr.startswith(b"env:"):
            return Reply(127, stderr=f"The program {command.argv[0]} was not found.".encode())
        return reply


def _without_last_lines(output: bytes, unwanted: Set[bytes]) -> bytes:
    """Remove these lines from the end only, since a job's name or script may hold any line."""
    lines = output.splitlines(keepends=True)
    while lines and lines[-1].rstrip(b"\r\n") in unwanted:
        lines.pop()
    return b"".join(lines)
