"""Stands in for a scheduler that cannot be started here, by answering from a transcript.

tests/scheduler/adapters/NAME/transcript.toml has one array of exchanges for each scene:

    [[completes]]
    command = "qsub * ./job.sh"   # a pattern for the arguments, joined by spaces; only * is special
    stdout = "4.head\\n"           # or stdout_file, beside the transcript; likewise stderr
    exit_code = 0                 # the default
    hangs = false                 # the default

A command gets the first matching reply that has not been given, or else the last that was.
"""

import re
import tomllib

from scheduler.model.commands import Reply
from scheduler.model.errors import TimedOut
from tests.support.paths import REPOSITORY

ADAPTER_TESTS = REPOSITORY / "tests/scheduler/adapters"


class Replay:
    def __init__(self, scheduler, *scenes):
        self.folder = ADAPTER_TESTS / scheduler
        self.commands = []
        self.play(*scenes)

    def play(self, *scenes):
        transcript = tomllib.loads((self.folder / "transcript.toml").read_text())
        self._waiting = [exchange for scene in scenes for exchange in transcript[scene]]
        self._given = []

    def run(self, command):
        self.commands.append(command)
        line = " ".join(command.argv)
        if exchange := _first_match(self._waiting, line):
            self._waiting.remove(exchange)
            self._given.insert(0, exchange)
        exchange = exchange or _first_match(self._given, line)
        assert exchange, f"not in the transcript: {line}"
        if exchange.get("hangs"):
            raise TimedOut(f"There was no answer within {command.timeout_seconds:g} s.")
        streams = (self._stream(exchange, name) for name in ("stdout", "stderr"))
        return Reply(exchange.get("exit_code", 0), *streams)

    def assert_finished(self):
        assert not self._waiting, f"never run: {[each['command'] for each in self._waiting]}"

    def _stream(self, exchange, name):
        if file := exchange.get(f"{name}_file"):
            return (self.folder / file).read_bytes()
        return exchange.get(name, "").encode()


def _first_match(exchanges, line):
    for exchange in exchanges:
        pattern = ".*".join(map(re.escape, exchange["command"].split("*")))
        if re.fullmatch(pattern, line, re.DOTALL):
            return exchange
    return None
