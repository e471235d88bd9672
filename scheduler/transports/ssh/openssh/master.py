"""Starts an ssh that logs in, with a person's answers if need be, and shares its connection."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import IO

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh.errors import SignInNeeded
from scheduler.transports.ssh.openssh import messages, options
from scheduler.transports.ssh.openssh.askpass import Askpass
from scheduler.transports.ssh.openssh.config import HostConfig
from scheduler.transports.ssh.openssh.control_socket import ControlSocket
from scheduler.transports.ssh.questions import Ask, Question, QuestionKind

UNATTENDED_SECONDS = 30
CHECK_SECONDS = 0.01

# The input is a pipe from the portal. When that ends, however the portal does, so do ssh and the
# programs that it has started.
WITH_THE_PORTAL = """
exec 3<&0 </dev/null
{ read -r nothing <&3; /bin/rm -rf "$0"; kill 0; } &
exec "$@" 3<&-
"""


def start(
    config: HostConfig,
    ask: Ask | None,
    silence_seconds: float,
    address_number: int | None,
    keyboard_interactive: bool,
) -> ControlSocket:
    overrides = options.for_master(config, silence_seconds, address_number, keyboard_interactive)
    with ExitStack() as master:
        try:
            # A socket's path has about 100 bytes at most, which TMPDIR might use up.
            directory = Path(tempfile.mkdtemp(prefix="jobdeck-ssh-", dir="/tmp"))
            master.callback(shutil.rmtree, directory, ignore_errors=True)
            control_path = directory / "control"
            command = config.destination.command("-N", "-T", "-S", str(control_path), *overrides)
            with closing(Askpass(directory)) as askpass, (directory / "log").open("w+b") as log:
                process = _run(command, directory, askpass.environment(dict(os.environ)))
                master.callback(_end, process)
                login = _Login(config, ask, log, keyboard_interactive)
                login.wait_for(process, control_path, askpass)
        except OSError as error:
            raise Unreachable(f"ssh could not be started: {error}") from error
        return ControlSocket(str(control_path), silence_seconds, master.pop_all().close)


def _run(command: list[str], directory: Path, env: dict[str, str]) -> subprocess.Popen[bytes]:
    with (directory / "log").open("ab") as log:
        return subprocess.Popen(
            ["/bin/sh", "-c", WITH_THE_PORTAL, directory, *command],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=env,
            start_new_session=True,  # It gets no terminal on which to prompt.
        )


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a zombie.
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


class _Login:
    """Passes ssh's prompts and remarks on to the person, until it has logged in or ended."""

    def __init__(
        self, config: HostConfig, ask: Ask | None, log: IO[bytes], keyboard_interactive: bool
    ) -> None:
        self._config = config
        self._ask = ask
        self._keyboard_interactive = keyboard_interactive
        self._log_file = log
        self._log = b""
        self._shown_bytes = 0  # how much of the log has been part of a question
        self._prompts: set[str] = set()
        self._was_answered = False

    def wait_for(
        self, process: subprocess.Popen[bytes], control_path: Path, askpass: Askpass
    ) -> None:
        seconds = options.STEP_SECONDS if self._ask else UNATTENDED_SECONDS
        deadline = time.monotonic() + seconds
        while not control_path.exists():
            if askpass.serve(CHECK_SECONDS, self._answer):
                deadline = time.monotonic() + seconds
            has_ended = process.poll() is not None
            has_news = self._read_log()
            if has_ended:
                raise self._failure("")
            if time.monotonic() >= deadline:
                raise self._failure(f"\nThere was no answer within {seconds} s.")
            if has_news and self._ask and (said := self._unshown()):
                self._ask(Question(QuestionKind.NOTICE, self._config.host, said))

    def _answer(self, hint: str, prompt: str) -> str:
        self._read_log()
        is_repeated = prompt in self._prompts
        question = messages.question(self._config, hint, prompt, self._unshown(), is_repeated)
        self._shown_bytes = len(self._log)
        # A new round of prompts begins, in which the later ones are not repeats.
        self._prompts = {prompt} if is_repeated else {*self._prompts, prompt}
        if self._ask is None:
            raise SignInNeeded(_why_sign_in(question))
        answers = self._ask(question)
        if question.kind is QuestionKind.NOTICE:
            return ""
        if answers is None:
            raise SignInNeeded(
                f"Signing in to {question.host} was cancelled. Sign in to try again."
            )
        if not question.prompts:
            return "yes"
        self._was_answered |= not messages.PASSPHRASE.fullmatch(prompt)
        (answer,) = answers
        return answer

    def _read_log(self) -> bool:
        news = self._log_file.read()
        self._log += news
        if b"Authenticated " in news:  # The answers so far were right, for a jump host say.
            self._prompts, self._was_answered = set(), False
        return bool(news)

    def _unshown(self) -> str:
        return messages.for_people(_text(self._log[self._shown_bytes :]))

    def _failure(self, more: str) -> Unreachable:
        return messages.failure(
            self._config,
            _text(self._log) + more,
            was_answered=self._was_answered,
            keyboard_interactive=self._keyboard_interactive,
        )


def _why_sign_in(question: Question) -> str:
    match question.kind:
        case QuestionKind.HOST_KEY:
            return f"{question.host} is a new host. Sign in to check its key."
        case QuestionKind.SECRET:
            return f"{question.host} needs a password, a passphrase or a code. Sign in to enter it."
    return f"{question.host} needs you to confirm the login. Sign in to do so."


def _text(log: bytes) -> str:
    return log.decode(errors="replace").replace("\r", "")
