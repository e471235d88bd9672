"""The long listings that LoadLeveler's programs print, and the ways in which they fail."""

import re

from scheduler.adapters.shared.replies import ErrorPatterns
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable

CUT_OFF = "LoadLeveler's answer was cut off before its end."

ERRORS = ErrorPatterns(
    lost_in_transit=re.compile(
        r"timed out|while (receiving|sending)|transmission|connection reset|broken pipe",
        re.IGNORECASE,
    ),
    not_connected=re.compile(
        r"(cannot|can not|unable to|could not) (connect|contact)|connection refused|not responding",
        re.IGNORECASE,
    ),
    lacks_rights=re.compile(
        r"administrator|permission|not authori[sz]ed|not the owner", re.IGNORECASE
    ),
)

_NUMBERED_ERROR = re.compile(r"^(?:ll\w+: )?25[0-9]{2}-[0-9]{3} ", re.MULTILINE)


def has_errors(reply: Reply) -> bool:
    """Tell whether the reply has a numbered error, which comes first on either stream."""
    words = f"{reply.error_text}\n{reply.stdout[:4000].decode(errors='replace')}"
    return bool(_NUMBERED_ERROR.search(words))


def checked_text(reply: Reply) -> str:
    """Return the output of a query, or raise `Unreachable` if the query failed."""
    if reply.exit_code != 0 or has_errors(reply):
        raise Unreachable(reply.complaint)
    return reply.text


def unreadable(program: str, reply: Reply) -> Unreachable:
    return Unreachable(f"The answer of {program} could not be read. {reply.complaint}")


def sections(text: str, kind: str) -> list[tuple[str, str]]:
    """Return the name and the text of each part that begins `===== KIND NAME =====`."""
    parts = re.split(rf"\n=+ {kind} (.*?) =+[ \r]*(?=\n)", f"\n{text}")
    return list(zip(parts[1::2], parts[2::2], strict=True))


def field(section: str, key: str) -> str:
    """Return the value on the first `key: value` line, or an empty string if there is none.

    A step has over a hundred lines, and searching for a few is much quicker than reading all.
    """
    at = section.find(f"{key}:")
    while at >= 0:
        if not section[section.rfind("\n", 0, at) + 1 : at].strip():
            end = section.find("\n", at)
            return section[at + len(key) + 1 : end if end >= 0 else None].strip()
        at = section.find(f"{key}:", at + 1)
    return ""
