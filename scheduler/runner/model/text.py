"""Makes paths and names, which may hold any bytes, fit for the database and for pages."""

import os


def readable(text: str) -> str:
    """Return the text with each byte that is not UTF-8 replaced by U+FFFD."""
    return os.fsencode(text).decode(errors="replace")
