"""Defines a command to run on a cluster and its reply, which adapters and transports share."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

NOT_STARTED = 127  # The exit code when the program or its directory is missing.
_SSH_OPTIONS = (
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
# The start of a command that logs in to a compute node. Host keys are checked as the site has
# arranged, and BatchMode makes ssh fail where it would prompt.
SSH_TO_NODE = ("ssh", "-T", "-oBatchMode=yes", "-oConnectTimeout=5", *_SSH_OPTIONS)
# The same for a user at a terminal, who can answer prompts. It gives up on a node that is silent.
SSH_WITH_TERMINAL = (
    *("ssh", "-tt", "-oEscapeChar=none", "-oConnectTimeout=15", "-oServerAliveInterval=30"),
    *_SSH_OPTIONS,
)


@dataclass(frozen=True)
class Command:
    """A program and its arguments, which a transport runs in the user's login environment."""

    argv: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    directory: str | None = None
    # This is added to the end of PATH, so that a job finds the scheduler's other programs.
    extra_path: str | None = None
    timeout_seconds: float = 30
    # Whether to start a new login shell, instead of reusing the variables of an earlier one. That
    # is slower, but the command also gets the shell's functions, umask and resource limits.
    fresh_login: bool = False
    # A program that a transport may keep running, and ask instead of starting `argv`. Only a
    # command that is safe to repeat may name one. See `scheduler.transports.resident_programs`.
    resident_program: tuple[str, ...] = ()

    def __str__(self) -> str:
        """Return the command as a user would type it."""
        settings = [f"{name}={shlex.quote(value)}" for name, value in self.env.items()]
        return " ".join([*settings, shlex.join(self.argv)])


@dataclass(frozen=True)
class Reply:
    """The exit code and the output of a command that has ended."""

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
        """The text of both streams, for programs that may print their answer on either."""
        return f"{self.text}\n{self.error_text}".strip()

    @property
    def complaint(self) -> str:
        """The message to show for a failure: what the program printed, or its exit code."""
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
