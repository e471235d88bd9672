"""File names that are not UTF-8, on their way through pages, addresses and JSON.

In Python such a name holds surrogates, which cannot be sent. Each stray byte therefore travels
as a private-use character, U+EF80 to U+EFFF. A name that really has one of those characters
travels as its bytes, so every name comes back as it was.
"""

import re

_TO_PORTABLE = {0xDC00 + byte: 0xEF00 + byte for byte in range(0x80, 0x100)}
_FROM_PORTABLE = {portable: surrogate for surrogate, portable in _TO_PORTABLE.items()}
_STAND_IN = re.compile("[\uef80-\uefff]")


def portable(name: str) -> str:
    spelled = _STAND_IN.sub(
        lambda found: found[0].encode().decode("ascii", "surrogateescape"), name
    )
    return spelled.translate(_TO_PORTABLE)


def native(name: str) -> str:
    return (
        name.translate(_FROM_PORTABLE)
        .encode(errors="surrogateescape")
        .decode(errors="surrogateescape")
    )


def readable(text: str) -> str:
    """For showing or storing: each stray byte, and NUL, becomes the replacement character."""
    return re.sub("[\0\ud800-\udfff\uef80-\uefff]", "\ufffd", text)
