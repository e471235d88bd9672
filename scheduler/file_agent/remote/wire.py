"""The frames in which the agent talks with the portal, and its loop around one request."""

import errno
import json
import os
import select
import struct
import sys
import time
from typing import Any, Callable, Dict, Iterator, Optional, Tuple

HEADER = struct.Struct("!cI")  # the frame's kind and its payload's length
CHUNK_BYTES = 1024 * 1024
ALIVE_EVERY_SECONDS = 2

MESSAGE = b"M"  # The payload is a JSON object.
DATA = b"D"
ALIVE = b"A"  # It says only that the work has not hung.
ERROR = b"E"  # The payload is a JSON object with `number`, which is an errno, and `message`.
END = b"Z"

FULL = (errno.ENOSPC, errno.EDQUOT)

Message = Dict[str, Any]
Operation = Callable[[Message], Optional[Message]]

_alive_at = time.monotonic()


class Problem(OSError):
    """Something cannot be done. The message is a whole sentence for the user."""

    def __init__(self, message: str, number: int = errno.EINVAL) -> None:
        super().__init__(number, message)


class CutOff(Exception):
    """The portal has gone before the end of its input."""


def explain(error: OSError, path: str = "") -> str:
    if isinstance(error, Problem):
        return str(error.strerror)
    if error.errno in FULL:
        return "The disk or your quota is full."
    if error.errno == errno.ENOENT:
        return f"{path or 'It'} does not exist."
    return f"{path}{path and ': '}{error.strerror or error}."


def frame(kind: bytes, payload: bytes = b"") -> bytes:
    return HEADER.pack(kind, len(payload)) + payload


def message_frame(message: Message, kind: bytes = MESSAGE) -> bytes:
    return frame(kind, json.dumps(message).encode())


def send_message(message: Message) -> None:
    sys.stdout.buffer.write(message_frame(message))


def send_data(data: bytes) -> None:
    sys.stdout.buffer.write(HEADER.pack(DATA, len(data)))
    sys.stdout.buffer.write(data)


def keep_alive() -> None:
    """Call this during long work. It raises `CutOff` once nobody waits for the result."""
    global _alive_at
    if time.monotonic() - _alive_at > ALIVE_EVERY_SECONDS:
        _alive_at = time.monotonic()
        try:
            _send_now(frame(ALIVE))
        except OSError:
            raise CutOff from None


def require_portal() -> None:
    """Raise `CutOff` if the portal has given up, since a newer save may have followed."""
    output = select.poll()
    output.register(sys.stdout.fileno(), select.POLLOUT)
    if any(events & (select.POLLHUP | select.POLLERR) for _, events in output.poll(0)):
        raise CutOff


def receive_message() -> Message:
    message: Message = json.loads(_receive()[1])
    return message


def receive_data() -> Iterator[bytes]:
    """Yield the portal's data up to the next message, which says whether that was all of it."""
    while True:
        kind, payload = _receive()
        if kind != DATA:
            break
        yield payload
    problem = json.loads(payload).get("problem")
    if problem:
        raise Problem(problem)


def serve(request: Message, *operations: Operation) -> None:
    """Carry out the operation that the request names, and send its result."""
    _send_now(frame(ALIVE))
    os.umask(request["umask"])
    try:
        if sys.getfilesystemencoding() != "utf-8":
            raise Problem("Files need Python 3.7, or a UTF-8 locale, on the login node.")
        result = {each.__name__: each for each in operations}[request["operation"]](request)
        last = (b"" if result is None else message_frame(result)) + frame(END)
    except OSError as error:
        message = explain(error, request.get("path") or str(error.filename or ""))
        last = message_frame({"number": error.errno, "message": message}, ERROR)
    except Exception as error:
        last = message_frame({"number": 0, "message": f"The file agent failed: {error!r}"}, ERROR)
    _send_now(last)


def _send_now(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _receive() -> Tuple[bytes, bytes]:
    kind, length = HEADER.unpack(_read(HEADER.size))
    return kind, _read(length)


def _read(size: int) -> bytes:
    data = sys.stdin.buffer.read(size)
    if len(data) < size:
        raise CutOff
    return data
