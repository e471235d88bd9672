"""Carries file names that are not UTF-8 through pages, addresses and JSON.

In Python such a name holds surrogates, which cannot be sent. Each invalid byte is therefore encoded
as a private-use character, U+EF80 to U+EFFF. If a name really has one of those characters, that
character is encoded as its bytes, so every name is decoded to what it was.
"""

import re
from collections.abc import Callable
from typing import Any

_TO_PORTABLE = {0xDC00 + byte: 0xEF00 + byte for byte in range(0x80, 0x100)}
_FROM_PORTABLE = {portable: surrogate for surrogate, portable in _TO_PORTABLE.items()}
_PRIVATE_USE = re.compile("[\uef80-\uefff]")


def portable(name: str) -> str:
    """Encode a file name so that it can be sent as UTF-8. `native` reverses this."""
    spelled = _PRIVATE_USE.sub(
        lambda found: found[0].encode().decode("ascii", "surrogateescape"), name
    )
    return spelled.translate(_TO_PORTABLE)


def native(name: str) -> str:
    """Decode a name from `portable` into the form that the file system uses."""
    return (
        name.translate(_FROM_PORTABLE)
        .encode(errors="surrogateescape")
        .decode(errors="surrogateescape")
    )


def readable(text: str) -> str:
    """Return text that can be shown or stored, with U+FFFD for each invalid byte and NUL."""
    return re.sub("[\0\ud800-\udfff\uef80-\uefff]", "\ufffd", text)


def throughout(value: Any, convert: Callable[[str], str]) -> Any:
    """Apply one of the functions above to every text in JSON data."""
    if isinstance(value, dict):
        return {convert(key): throughout(each, convert) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [throughout(each, convert) for each in value]
    return convert(value) if isinstance(value, str) else value
