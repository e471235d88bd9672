"""Reads one message from a relay's socket, in a thread that can wait for it."""

import json
import socket

from scheduler.model.errors import TimedOut, Unreachable
from scheduler.relay.remote import frames
from scheduler.relay.remote.frames import Message

LOST = "The connection to the login node was lost."


def read_message(stream: socket.socket) -> Message:
    """Return the next frame's message, and leave what follows it unread."""
    _, _, length = frames.HEADER.unpack(_read_exactly(stream, frames.HEADER.size))
    if length > frames.MAX_PAYLOAD_BYTES:
        raise Unreachable(LOST)
    return parse_message(_read_exactly(stream, length))


def parse_message(payload: bytes) -> Message:
    try:
        return dict(json.loads(payload))
    except (ValueError, TypeError):
        raise Unreachable(LOST) from None


def _read_exactly(stream: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        try:
            piece = stream.recv(size - len(data))
        except TimeoutError:
            raise TimedOut("The login node gave no answer.") from None
        except OSError:
            raise Unreachable(LOST) from None
        if not piece:
            raise Unreachable(LOST)
        data += piece
    return data
