"""Reads the body of a request as a stream."""

import re
from collections.abc import Iterator
from contextlib import suppress

from django.http import HttpRequest, UnreadablePostError

from scheduler.model.errors import Refused, TooLarge
from scheduler.notation.quantities import format_size
from scheduler.transports.files import CHUNK_BYTES


def body_of(request: HttpRequest, limit: int | None) -> Iterator[bytes]:
    """Return the request's body in chunks.

    A body that is too long is refused before anything is read, and one that was cut short is
    refused at its end.
    """
    refuse_if_over(length := length_of(request), limit)
    return read_exactly(request, length)


def length_of(request: HttpRequest) -> int:
    if request.headers.get("Transfer-Encoding"):
        raise Refused("Send the file with a Content-Length header, not in chunks.")
    return byte_count(str(request.META.get("CONTENT_LENGTH") or 0), "Content-Length")


def byte_count(text: str, header: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise Refused(f"The {header} header must be a number of bytes.")
    return int(text)


def refuse_if_over(length: int, limit: int | None) -> None:
    if limit is not None and length > limit:
        size, most = format_size(length), format_size(limit)
        raise TooLarge(f"The file ({size}) is over the limit of {most}.")


def read_exactly(request: HttpRequest, missing: int) -> Iterator[bytes]:
    with suppress(UnreadablePostError):
        while missing and (chunk := request.read(min(missing, CHUNK_BYTES))):
            missing -= len(chunk)
            yield chunk
    if missing:
        raise Refused("The upload was cut off, so the file was left as it was.")
