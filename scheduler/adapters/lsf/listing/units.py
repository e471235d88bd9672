"""The units of sizes that LSF prints as bare numbers, which the adapter learns from lsf.conf."""

import re
import time
from dataclasses import dataclass, replace

from scheduler.adapters.base import Adapter
from scheduler.model.errors import Unreachable

PARAMETER = "LSF_UNIT_FOR_LIMITS"
# LSF's own programs look in /etc when LSF_ENVDIR is not set.
READ_CONFIGURATION = 'cat -- "${LSF_ENVDIR:-/etc}/lsf.conf"'
READ_TIMEOUT_SECONDS = 10
# A cluster must be drained before its unit is changed, so an answer stays true for long.
KEEP_SECONDS = 3600
RETRY_SECONDS = 300

_SETTING = re.compile(rf"""^[ \t]*{PARAMETER}[ \t]*=[ \t]*["']?([^\s"'#]*)""", re.MULTILINE)


@dataclass(frozen=True)
class Units:
    """What a bare number counts, such as "MB". A unit that is not known is an empty string."""

    limit: str = ""  # of a memory limit
    amount: str = ""  # of memory that is reserved or used


UNKNOWN = Units()
WITHOUT_PARAMETER = Units(limit="KB", amount="MB")

# An adapter lasts for one poll, so each cluster's units are kept here, with when they expire.
_cache: dict[str, tuple[Units, float]] = {}


def find(adapter: Adapter, *, is_poll: bool = False) -> Units:
    """Return the cluster's units, from its `env` or else from its lsf.conf.

    Only a poll's answer is kept, since a user's own login may point LSF_ENVDIR elsewhere.
    """
    if unit := adapter.installation.env.get(PARAMETER):
        return Units(unit, unit)
    cluster = repr(adapter.installation)
    units, expires_at = _cache.get(cluster, (UNKNOWN, float("-inf")))
    if time.monotonic() < expires_at:
        return units
    found = _read_configuration(adapter)
    units, seconds = (units, RETRY_SECONDS) if found == UNKNOWN else (found, KEEP_SECONDS)
    if is_poll:
        _cache[cluster] = (units, time.monotonic() + seconds)
    return units


def _read_configuration(adapter: Adapter) -> Units:
    command = adapter.command("bash", timeout_seconds=READ_TIMEOUT_SECONDS)
    try:
        reply = adapter.run(replace(command, argv=("bash", "-c", READ_CONFIGURATION)))
    except Unreachable:
        return UNKNOWN
    if reply.exit_code or "LSF_" not in reply.text:
        return UNKNOWN
    values = _SETTING.findall(reply.text)
    return Units(values[-1], values[-1]) if values else WITHOUT_PARAMETER
