"""Keeps what a terminal has shown, as output that draws it again in an empty terminal.

A full-screen program draws on the alternate screen. That output is kept apart and dropped when the
program ends, so a day of `htop` pushes nothing out of the scrollback.
"""

import re
from typing import Dict, Optional

MAIN_BYTES = 1024 * 1024
ALTERNATE_BYTES = 256 * 1024

ALTERNATE_SCREEN_MODES = (b"47", b"1047", b"1049")
# These modes are for the cursor, the keys, the mouse, focus reports and bracketed paste. They do
# not affect what is drawn, so only their last settings are kept.
INPUT_MODES = (b"1", b"9", b"25", b"1000", b"1002", b"1003", b"1004", b"1006", b"1016", b"2004")
KEYPAD = b"keypad"

_CHANGE = re.compile(rb"\x1b(?:\[\?([\d;]+)([hl])|[c=>]|\[!p)")
_UNFINISHED = re.compile(rb"\x1b(?:\[[\d;?!]*)?\Z")
# A terminal would answer these again, and the shell would take the answers for typing.
_QUERY = re.compile(
    rb"\x1b(?:\[[>=?]?[\d;]*(?:[cnt]|\$p)|\[>0?q|\[\?u|\][\d;]+;\?(?:\x07|\x1b\\)"
    rb"|P[$+]q[^\x1b]*\x1b\\)"
)
# This is one state of a progress bar, which the next one overwrites.
_OVERWRITTEN = re.compile(rb"\r(?:[^\r\n\x1b]|\x1b\[[\d;]*[mK])+(?=\r[^\r\n])")


class Scrollback:
    def __init__(self) -> None:
        self._main = bytearray()
        self._alternate: Optional[bytearray] = None
        self._modes: Dict[bytes, bytes] = {}
        self._unfinished = b""
        # Whether the start of the alternate screen's output has been dropped. Only the program can
        # then draw all of it.
        self.needs_redraw = False

    def add(self, output: bytes) -> None:
        output = self._unfinished + output
        unfinished = _UNFINISHED.search(output, max(0, len(output) - 64))
        end = unfinished.start() if unfinished else len(output)
        self._unfinished = output[end:]

        position = 0
        for change in _CHANGE.finditer(output, 0, end):
            self._keep(output[position : change.start()])
            position = change.end()
            if change.group(1):
                for mode in change.group(1).split(b";"):
                    self._set_mode(mode, change.group(2))
            else:
                self._apply(change.group())
        self._keep(output[position:end])

    def replay(self, with_queries: bool = False) -> bytes:
        screens = bytes(self._main)
        if self._alternate is not None:
            screens += b"\x1b[?1049h" + self._alternate
        if not with_queries:
            screens = _QUERY.sub(b"", screens)
        return screens + b"".join(self._modes.values()) + self._unfinished

    def _set_mode(self, mode: bytes, setting: bytes) -> None:
        sequence = b"\x1b[?" + mode + setting
        if mode in INPUT_MODES:
            self._modes.pop(mode, None)  # The order matters between the modes of the mouse.
            self._modes[mode] = sequence
        elif mode in ALTERNATE_SCREEN_MODES:
            self._alternate = bytearray() if setting == b"h" else None
            self.needs_redraw = False
        else:
            self._keep(sequence)

    def _apply(self, sequence: bytes) -> None:
        if sequence in (b"\x1b=", b"\x1b>"):
            self._modes[KEYPAD] = sequence
        elif sequence == b"\x1bc":  # a full reset
            self._main, self._alternate, self._modes = bytearray(), None, {}
            self.needs_redraw = False
        else:
            if sequence == b"\x1b[!p":  # a soft reset, which leaves the mouse as it is
                for mode in (b"1", b"25", b"1004", b"2004", KEYPAD):
                    self._modes.pop(mode, None)
            self._keep(sequence)

    def _keep(self, output: bytes) -> None:
        if self._alternate is None:
            self._main += output
            if len(self._main) > 2 * MAIN_BYTES:
                if self._main.count(b"\r") > self._main.count(b"\n") + 1000:
                    self._main = bytearray(_OVERWRITTEN.sub(b"", self._main))
                _shorten(self._main, MAIN_BYTES, b"\n")
        else:
            self._alternate += output
            if len(self._alternate) > 2 * ALTERNATE_BYTES:
                _shorten(self._alternate, ALTERNATE_BYTES, b"\x1b")
                self.needs_redraw = True


def _shorten(output: bytearray, size: int, boundary: bytes) -> None:
    """Keep about the last `size` bytes, from a boundary, so that no character is cut in two."""
    start = max(0, len(output) - size)
    found = output.find(boundary, start, start + 4096) if start else 0
    del output[: max(start, found)]
