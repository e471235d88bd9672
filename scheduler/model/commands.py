"""A command to run on a cluster, and its reply."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

NOT_STARTED = 127  # the exit code when the program or its directory is missing
# Host keys are checked as the site has arranged; BatchMode turns a question into a refusal.
SSH_TO_NODE = (
    "ssh",
    "-T",
    "-oBatchMode=yes",
    "-oConnectTimeout=5",
    "-oConnectionAttempts=1",
    "-oForwardAgent=no",
    "-oForwardX11=no",
    "-oClearAllForwardings=yes",
    "-oGSSAPIDelegateCredentials=no",
    "-oPermitLocalCommand=no",
    "-oControlMaster=no",
    "-oLogLevel=ERROR",
    "--",
)


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    directory: str | None = None
    # Added to the end of PATH, so that a job finds the scheduler's other programs.
    extra_path: str | None = None
    timeout_seconds: float = 30
    # Start a new login shell, instead of reusing the variables of an earlier one. Slower, but
    # the command also gets that shell's functions, umask and resource limits.
    fresh_login: bool = False

    def __str__(self) -> str:
        """The command as one would type it."""
        settings = [f"{name}={shlex.quote(value)}" for name, value in self.env.items()]
        return " ".join([*settings, shlex.join(self.argv)])


@dataclass(frozen=True)
class Reply:
    exit_code: int
    stdout: bytes = b""
    stderr: bytes = b""

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def error_text(self) -> str:
        return self.stderr.decode(errors="replace")

    @property
    def all_text(self) -> str:
        """Both streams, for programs that say things on either."""
        return f"{self.text}\n{self.error_text}".strip()

    @property
    def complaint(self) -> str:
        """The program's own words for a failure."""
        words = self.error_text.strip() or self.text.strip()
        return words[-4000:] or f"The command ended with exit code {self.exit_code}."


Run = Callable[[Command], Reply]


@dataclass(frozen=True)
class Substitution:
    """An argument that ends with what another command prints, as `--jobid="$(squeue …)"` does."""

    prefix: str
    argv: tuple[str, ...]


# A command that opens a shell on a compute node. It is shown to a user, and not run here.
ShellCommand = tuple[str | Substitution, ...]


def command_line(command: ShellCommand) -> str:
    """Return the command as one line that a user can paste into a shell."""
    return " ".join(map(_quoted, command))


def _quoted(argument: str | Substitution) -> str:
    if isinstance(argument, Substitution):
        return f'{shlex.quote(argument.prefix)}"$({shlex.join(argument.argv)})"'
    return shlex.quote(argument)
