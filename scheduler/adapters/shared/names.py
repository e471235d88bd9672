"""Makes job names that any scheduler takes, and recognises maintenance by its name."""

import re
import unicodedata


def plain_name(name: str, longest: int) -> str:
    """Reduce a name to ASCII letters, digits, `_`, `-` and `.`, with a letter first.

    For example, “Müller's run 2” becomes Mullers_run_2.
    """
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    plain = re.sub(r"[^A-Za-z0-9.-]+", "_", letters.replace("'", "")).strip("_")
    return (plain if plain[:1].isalpha() else f"job_{plain}")[:longest].rstrip("_")


def sounds_like_maintenance(reservation_name: str) -> bool:
    """Guess from a reservation's name, for schedulers that have no mark for maintenance."""
    return bool(re.search(r"maint|downtime|outage", reservation_name, re.IGNORECASE))
