"""The relay's main program. It answers the portal's requests until its input ends."""

import os
import signal
import socket
import subprocess
from contextlib import suppress
from typing import Optional, Tuple

from scheduler.relay.remote import commands, dialling, frames, kernel_buffers
from scheduler.relay.remote.event_loop import EventLoop
from scheduler.relay.remote.frames import Message
from scheduler.relay.remote.multiplexer import Multiplexer
from scheduler.relay.remote.pty_host import PtyHost
from scheduler.relay.remote.socket_directory import SocketDirectory

Answer = Tuple[Message, Optional[socket.socket]]


def main(mark: str) -> None:
    read_fd, write_fd = os.dup(0), os.dup(1)
    kernel_buffers.enlarge_pipe(write_fd)
    nothing = os.open(os.devnull, os.O_RDWR)
    for fd in (0, 1, 2):
        os.dup2(nothing, fd)
    os.chdir("/")
    # Under its own name, `pkill python` would end all of the user's terminals.
    with suppress(OSError), open("/proc/self/comm", "w") as name:
        name.write("jobdeck-term")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # No child has to be waited for.
    os.write(write_fd, mark.encode() + frames.message_frame({"node": socket.gethostname()}))

    def answer(number: int, request: Message) -> None:
        try:
            if request["type"] == "dial":
                dialling.dial(multiplexer, number, request)
            else:
                multiplexer.answer(number, *REQUESTS[request["type"]](request))
        except OSError as error:
            multiplexer.answer(number, {"problem": str(error)})

    loop = EventLoop()
    multiplexer = Multiplexer(loop, read_fd, write_fd, answer)
    while multiplexer.is_connected:
        loop.run_once()


def start_terminal(request: Message) -> Answer:
    """Start a pty host, in a session of its own so that it outlives the relay."""
    directory = SocketDirectory(request["key"])
    for fd in os.openpty():  # Only the relay can report that no pty is to be had.
        os.close(fd)
    with directory.listen() as listener:
        if os.fork() == 0:
            try:
                os.setsid()
                os.closerange(3, listener.fileno())
                os.closerange(listener.fileno() + 1, min(os.sysconf("SC_OPEN_MAX"), 65536))
                PtyHost(listener, request).run()
            finally:
                os._exit(0)
    return {}, None


def connect_to_terminal(request: Message) -> Answer:
    directory = SocketDirectory(request["key"])
    try:
        return {}, directory.connect()
    except (FileNotFoundError, ConnectionRefusedError):
        was_idle = directory.is_marked_as_idle()
        if request["node"] == socket.gethostname():  # Nodes might share their /tmp.
            directory.remove()
        return {"is_missing": True, "was_idle": was_idle}, None


def run(request: Message) -> Answer:
    """Start a command, and connect the stream to its input and output."""
    ours, theirs = socket.socketpair()
    with theirs:
        subprocess.Popen(request["argv"], stdin=theirs.fileno(), stdout=theirs.fileno())
    return {}, ours


REQUESTS = {
    "start": start_terminal,
    "connect": connect_to_terminal,
    "run": run,
    "reserve": commands.reserve,
    "execute": commands.execute,
}
