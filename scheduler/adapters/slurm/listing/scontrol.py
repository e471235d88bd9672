"""Reads what `scontrol show` prints, for several of Slurm's capabilities."""

import re

from scheduler.adapters.slurm.replies import Ask, checked_text
from scheduler.model.records import Facts

SETTING = re.compile(r"(?<!\S)(\w+)=(\S*)")
_KEY = re.compile(r"(?:^|(?<= ))([A-Z][A-Za-z_/:]*)=")
# These take the rest of their line, which may hold anything.
_FREE_TEXT = ("JobName", "Command", "WorkDir", "StdErr", "StdIn", "StdOut", "Comment")


def pairs(text: str) -> Facts:
    """Return the first value of each key in what `scontrol show` prints."""
    found: dict[str, str] = {}
    for line in text.splitlines():
        keys = list(_KEY.finditer(line))
        for key, following in zip(keys, [*keys[1:], None], strict=False):
            end = None if following is None or key[1] in _FREE_TEXT else following.start()
            found.setdefault(key[1], line[key.end() : end].strip())
            if end is None:
                break
    return tuple(found.items())


def partitions(ask: Ask) -> dict[str, dict[str, str]]:
    """Return the settings of every partition, by its name."""
    text = checked_text(ask("scontrol", "--all", "--oneliner", "show", "partition"))
    found = (dict(SETTING.findall(line)) for line in text.splitlines())
    return {each["PartitionName"]: each for each in found if "PartitionName" in each}
