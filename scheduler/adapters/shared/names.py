"""Names of jobs and reservations."""

import re
import unicodedata


def plain_name(name: str, longest: int) -> str:
    """ASCII letters, digits, `_`, `-` and `.`, with a letter first: Mullers_run_2."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    plain = re.sub(r"[^A-Za-z0-9.-]+", "_", letters.replace("'", "")).strip("_")
    return (plain if plain[:1].isalpha() else f"job_{plain}")[:longest].rstrip("_")


def sounds_like_maintenance(reservation_name: str) -> bool:
    """For schedulers that have no mark for it. Sites say so in the name."""
    return bool(re.search(r"maint|downtime|outage", reservation_name, re.IGNORECASE))
