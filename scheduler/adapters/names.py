"""Job names for schedulers that take only plain ones."""

import re
import unicodedata


def plain_name(name: str, longest: int) -> str:
    """ASCII letters, digits, `_`, `-` and `.`, with a letter first: Mullers_run_2."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    plain = re.sub(r"[^A-Za-z0-9.-]+", "_", letters.replace("'", "")).strip("_")
    return (plain if plain[:1].isalpha() else f"job_{plain}")[:longest].rstrip("_")
