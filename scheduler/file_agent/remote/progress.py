"""Counts what a piece of work has done, and notes what has become of each file."""

import time
from typing import Callable, Dict, List

from scheduler.file_agent.remote import wire
from scheduler.file_agent.remote.wire import Message

DONE, SKIPPED, FAILED = "done", "skipped", "failed"
MAX_LINES = 1000  # of each outcome
TELL_EVERY_SECONDS = 0.2


class Progress:
    """`tell` is called now and then while work is done. It may raise in order to cancel it."""

    def __init__(self, tell: Callable[["Progress"], None] = lambda _: wire.keep_alive()) -> None:
        self.total_files = self.total_bytes = self.bytes = 0
        self.counts = {FAILED: 0, SKIPPED: 0, DONE: 0}
        self.current = ""
        self.trashed: List[Message] = []
        self._lines: Dict[str, List[List[str]]] = {outcome: [] for outcome in self.counts}
        self._tell = tell
        self._told_at = time.monotonic()

    def expect(self, size: int) -> None:
        self.total_files += 1
        self.total_bytes += size
        self.advance()

    def advance(self, size: int = 0) -> None:
        self.bytes += size
        if time.monotonic() - self._told_at > TELL_EVERY_SECONDS:
            self._tell(self)
            self._told_at = time.monotonic()

    def note(self, name: str, outcome: str = DONE, detail: str = "") -> None:
        self.counts[outcome] += 1
        if len(self._lines[outcome]) < MAX_LINES:
            self._lines[outcome].append([name, outcome, detail])

    def note_error(self, name: str, error: OSError) -> None:
        self.note(name, FAILED, wire.explain(error))

    def summary(self) -> Message:
        return {
            "total_files": self.total_files,
            "total_bytes": self.total_bytes,
            "bytes": self.bytes,
            "current": self.current,
            **self.counts,
        }

    def result(self) -> Message:
        report = [line for outcome in (FAILED, SKIPPED, DONE) for line in self._lines[outcome]]
        return {"progress": self.summary(), "report": report, "trashed": self.trashed}
