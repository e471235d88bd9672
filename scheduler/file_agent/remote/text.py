"""The operation that reads one window of a text file of any size, which may be gzipped."""

import os
import time
import zlib
from typing import IO, Iterator, Optional, Tuple

from scheduler.file_agent.remote import items, wire
from scheduler.file_agent.remote.bounds import Bounds
from scheduler.file_agent.remote.wire import Message, Problem

SEARCH_SECONDS = 15
BEFORE_MATCH_BYTES = 2000
GZIP_FORMAT = 16 + zlib.MAX_WBITS


def main(request: Message) -> None:
    wire.serve(request, window)


def window(request: Message) -> None:
    """Send a message, and then up to `length` bytes of whole lines.

    They begin at `start`, or end at `end`, or with neither are the last. With `find`, they have the
    first match after `start`. Offsets in a gzipped file are those of its content.
    """
    start, end, length = request["start"], request["end"], request["length"]
    answer: Message = {}
    with items.open_regular(Bounds(request["bounds"]).readable(request["path"])) as file:
        text = _Text(file)
        if request["find"]:
            match, answer["searched_to"] = _search(text, os.fsencode(request["find"]), start or 0)
            answer["match"] = match
            start = (start or 0) if match is None else max(match - BEFORE_MATCH_BYTES, 0)
        if start is None:
            start, data = text.before(end, length)
            has_more = end is not None and bool(text.at(end, 1))
        else:
            data = text.at(start, length + 1)
            has_more, data = len(data) > length, data[:length]
            if has_more and data.rfind(b"\n") > 2 * BEFORE_MATCH_BYTES:
                data = data[: data.rfind(b"\n") + 1]
    if start and (request["start"] is None or answer.get("match") is not None):
        cut = data.find(b"\n", 0, BEFORE_MATCH_BYTES if request["find"] else length // 2) + 1
        start, data = start + cut, data[cut:]
    wire.send_message(dict(answer, start=start, has_more=has_more, size=text.size))
    wire.send_data(data)


class _Text:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._is_gzipped = file.read(2) == b"\x1f\x8b"
        self.size = None if self._is_gzipped else os.fstat(file.fileno()).st_size

    def chunks(self, start: int) -> Iterator[bytes]:
        if not self._is_gzipped:
            self._file.seek(start)
            yield from items.chunks_of(self._file.read)
            return
        position = 0
        for chunk in self._unpacked():
            position += len(chunk)
            if position > start:
                yield chunk[-(position - start) :]
        self.size = position

    def at(self, start: int, length: int) -> bytes:
        data = b""
        for chunk in self.chunks(start):
            data += chunk
            if len(data) >= length:
                break
        return data[:length]

    def before(self, end: Optional[int], length: int) -> Tuple[int, bytes]:
        """Return the offset and the bytes that come before `end`, or before the file's end."""
        if end is not None or self.size is not None:
            end = min(each for each in (end, self.size) if each is not None)
            return max(end - length, 0), self.at(max(end - length, 0), min(end, length))
        data, position = b"", 0
        for chunk in self.chunks(0):
            data, position = (data + chunk[-length:])[-length:], position + len(chunk)
        return position - len(data), data

    def _unpacked(self) -> Iterator[bytes]:
        """Unlike `gzip`, this gives all there is of a file that is still being written."""
        self._file.seek(0)
        unpacker = zlib.decompressobj(GZIP_FORMAT)
        for packed in iter(lambda: self._file.read(64 * 1024), b""):
            while packed:
                wire.keep_alive()
                try:
                    yield unpacker.decompress(packed, wire.CHUNK_BYTES)
                except zlib.error as error:
                    raise Problem(f"This gzip file is damaged: {error}.") from None
                packed = unpacker.unconsumed_tail
                if unpacker.eof:  # bgzip writes many members, and a tape pads them with zeros.
                    packed = unpacker.unused_data.lstrip(b"\0")
                    unpacker = zlib.decompressobj(GZIP_FORMAT)


def _search(text: _Text, wanted: bytes, start: int) -> Tuple[Optional[int], Optional[int]]:
    """Return the offset of the match, or else the offset at which time ran out, if it did."""
    wanted, data, deadline = wanted.lower(), b"", None
    for chunk in text.chunks(start):
        deadline = deadline or time.monotonic() + SEARCH_SECONDS
        wire.keep_alive()
        data += chunk.lower()
        if wanted in data:
            return start + data.index(wanted), None
        searched = max(len(data) - len(wanted), 0)
        start, data = start + searched, data[searched:]
        if time.monotonic() > deadline:
            return None, start
    return None, None
