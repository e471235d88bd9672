"""How jobs are named to mjobctl and canceljob, so that an order reaches no other job.

With USEJOBREGEX, Moab reads every id as a regular expression, and 12 also matches 112. Older
versions read an id with brackets so in any case, and 9[2] then matches 92. An id cannot simply be
anchored everywhere, since without the parameter a newer Moab need not read anchors as such.
"""

import re
from collections.abc import Sequence

_PARAMETER = re.compile(r"^\s*USEJOBREGEX\s+(TRUE|FALSE)\b", re.MULTILINE | re.IGNORECASE)


def uses_regex(configuration: str) -> bool | None:
    """Read USEJOBREGEX from the output of showconfig, or return None if that does not have it."""
    match = _PARAMETER.search(configuration)
    return match[1].upper() == "TRUE" if match else None


def anchored(job_id: str) -> str:
    """Return the POSIX regular expression that matches this id alone."""
    return "^" + re.sub(r"[.\[]", r"\\\g<0>", job_id) + "$"


def matches_another(job_id: str, listed_ids: Sequence[str]) -> bool:
    """Tell whether this id, if read as a regular expression, would match another listed job."""
    try:
        pattern = re.compile(job_id)
    except re.error:  # an array's own id, such as 9[], is no regular expression
        return False
    return any(each != job_id and pattern.search(each) for each in listed_ids)
