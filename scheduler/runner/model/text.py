"""Paths and names may hold any bytes; the database and the pages take only Unicode."""

import os


def readable(text: str) -> str:
    return os.fsencode(text).decode(errors="replace")
