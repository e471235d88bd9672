"""The app host's main program. It is the job, so the job ends when it returns."""

import ctypes
import errno
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from typing import IO, Any, Dict, Optional, Tuple

from scheduler.app_host.remote import endpoint as listen
from scheduler.app_host.remote import private_network, processes, status_file
from scheduler.app_host.remote.endpoint import Endpoint
from scheduler.app_host.remote.gateway import Gateway
from scheduler.app_host.remote.idleness import Idleness

DISK_FULL = 74  # This exit code says what a full disk keeps the status file from saying.
PORT_ATTEMPTS = 3
LOOK_SECONDS = 0.1
MAX_MEASURE_SECONDS = 30
STOP_SECONDS = 5
PR_SET_CHILD_SUBREAPER = 36


class Failed(Exception):
    """The app cannot run. The message is for the user."""


def main(settings: Dict[str, Any]) -> None:
    # Under its own name, `pkill python` in a notebook's terminal would end the session.
    with suppress(OSError), open("/proc/self/comm", "w") as name:
        name.write("jobdeck-app")
    # A program that the app leaves in the background then still counts as the session's.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    directory = settings["job_directory"]
    try:
        status_file.write(directory, "starting")
        Host(settings).run()
    except (Failed, OSError) as problem:
        _say(f"Jobdeck: {problem}")
        try:
            status_file.write(directory, "failed", problem=str(problem))
        except OSError as error:
            sys.exit(DISK_FULL if error.errno in (errno.ENOSPC, errno.EDQUOT) else 1)
        sys.exit(1)


class Host:
    def __init__(self, settings: Dict[str, Any]) -> None:
        self._settings = settings
        self._name = settings["name"]
        self._exit_code: Optional[int] = None
        self._has_ended = threading.Event()
        self._has_ended.set()  # Nothing runs yet.
        self._log: Optional[threading.Thread] = None

    def run(self) -> None:
        # TMPDIR may be long, shared between nodes or readable by others. A socket's path is short.
        self._private = tempfile.mkdtemp(prefix="jobdeck-app-", dir="/tmp")
        try:
            self._serve()
        finally:
            self._stop_app()
            shutil.rmtree(self._private, ignore_errors=True)

    def _serve(self) -> None:
        gateway = Gateway()
        if self._settings["listen"] == listen.PORT:
            self._enter_private_network()
        endpoint = Endpoint(self._settings["listen"], self._private)
        idleness = Idleness(self._settings, endpoint, gateway)
        self._start_app(endpoint, idleness)
        if endpoint.listen == listen.TOKEN:
            self._refuse_if_open(endpoint)
        idleness.seconds(is_serving=False)  # The work of starting does not count later.
        gateway.start(endpoint, idleness.report)
        directory = self._settings["job_directory"]
        status_file.write(directory, "ready", token=endpoint.token, **gateway.description())

        limit = self._settings["idle_seconds"]
        while not self._has_ended.wait(min(limit / 4, MAX_MEASURE_SECONDS) or MAX_MEASURE_SECONDS):
            if idleness.seconds() >= limit > 0:
                _say(f"Jobdeck: {self._name} is stopped because it has been idle.")
                with suppress(OSError):
                    status_file.write(directory, "idle")
                return
        if self._exit_code:
            raise Failed(self._why_ended("ended"))

    def _enter_private_network(self) -> None:
        try:
            private_network.enter()
        except OSError:  # The kernel's own words would mislead: “No space left on device”.
            raise Failed(
                f"{self._name} was not started, because other users could reach its port: this "
                "node allows no private network. Have it listen on a socket."
            ) from None

    def _start_app(self, endpoint: Endpoint, idleness: Idleness) -> None:
        """Start the app and wait until it listens, at another port if the first was taken."""
        limit, measured_at = self._settings["idle_seconds"], time.monotonic()
        for _ in range(PORT_ATTEMPTS):
            self._launch(endpoint)
            while not self._has_ended.wait(LOOK_SECONDS):
                if endpoint.is_listening():
                    return
                if limit and time.monotonic() - measured_at > min(limit / 4, MAX_MEASURE_SECONDS):
                    measured_at = time.monotonic()
                    if idleness.seconds(is_serving=False) >= max(
                        limit, self._settings["start_seconds"]
                    ):
                        place = "$socket" if endpoint.listen == listen.SOCKET else "$port"
                        raise Failed(
                            f"{self._name} was stopped, because it never listened on {place}."
                        )
                # One look can mistake a socket that the app has opened and closed for another's.
                if endpoint.is_taken_by_another() and endpoint.is_taken_by_another():
                    break
            if self._has_ended.is_set() and not endpoint.is_taken_by_another():
                raise Failed(self._why_ended("ended before it was ready"))
            self._stop_app()
        raise Failed(f"Other programs took each port that was chosen for {self._name}.")

    def _launch(self, endpoint: Endpoint) -> None:
        account = pwd.getpwuid(os.getuid())
        # Some schedulers give a job hardly any variables, or their own SHELL.
        environment = {"HOME": self._settings["home"], "PATH": "/usr/local/bin:/usr/bin:/bin"}
        environment.update(USER=account.pw_name, LOGNAME=account.pw_name, LANG="C.UTF-8")
        environment.update(os.environ, SHELL=account.pw_shell or "/bin/bash")
        environment.update(endpoint.prepare(), private_dir=self._private)
        environment["JOBDECK_JOB_PATH"] = environment["PATH"]
        app = subprocess.Popen(
            ["bash", "--norc", "-c", self._settings["command"]],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if endpoint.token else None,
            stderr=subprocess.STDOUT,
        )
        self._has_ended = threading.Event()
        threading.Thread(target=self._wait, args=[app, self._has_ended], daemon=True).start()
        if app.stdout:
            self._log = threading.Thread(
                target=_copy_without, args=[app.stdout, endpoint.token.encode()], daemon=True
            )
            self._log.start()

    def _wait(self, app: "subprocess.Popen[bytes]", has_ended: threading.Event) -> None:
        """Wait for the app's end, and meanwhile for that of the orphans that it leaves."""
        while True:
            pid, status = os.wait()
            if pid == app.pid:
                is_killed = os.WIFSIGNALED(status)
                app.returncode = -os.WTERMSIG(status) if is_killed else os.WEXITSTATUS(status)
                self._exit_code = app.returncode
                has_ended.set()
                return

    def _refuse_if_open(self, endpoint: Endpoint) -> None:
        stranger, owner = (
            _status_and_location(endpoint.get(self._settings["front_path"], with_token))
            for with_token in (False, True)
        )
        # A redirect is a refusal only if it is not where the owner is led too.
        is_led_away = stranger[0].startswith(b"30") and stranger != owner
        if not (is_led_away or stranger[0] in (b"401", b"403")):
            raise Failed(
                f"{self._name} was stopped, because it does not refuse a request that lacks its "
                "token, so other users of the node could use it."
            )

    def _why_ended(self, what: str) -> str:
        with suppress(OSError), open(os.path.join(self._private, "problem"), "rb") as file:
            return file.read(2000).decode(errors="replace").strip()
        if self._exit_code in (-signal.SIGKILL, 128 + signal.SIGKILL):
            return f"{self._name} was killed, which usually means that it ran out of memory."
        if self._exit_code and self._exit_code < 0:
            return f"{self._name} {what}, by signal {-self._exit_code}."
        return f"{self._name} {what}, with exit code {self._exit_code}."

    def _stop_app(self) -> None:
        """End all the app's processes, since some schedulers would leave them running."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            for process in processes.descendants():
                with suppress(OSError):
                    os.kill(process.pid, number)
            self._has_ended.wait(STOP_SECONDS)
        if self._log:
            self._log.join(STOP_SECONDS)


def _status_and_location(response: bytes) -> Tuple[bytes, bytes]:
    location = re.search(rb"(?im)^location:([^?\r\n]*)", response.partition(b"\r\n\r\n")[0])
    return response[9:12], location.group(1) if location else b""


def _copy_without(output: IO[bytes], token: bytes) -> None:
    """Copy the app's output to the job's log, without the token that many apps print."""
    for line in output:
        with suppress(OSError):
            os.write(1, line.replace(token, b"(hidden)"))


def _say(text: str) -> None:
    with suppress(OSError):
        os.write(1, f"{text}\n".encode(errors="replace"))
