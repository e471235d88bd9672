"""A user's usage and priority on HTCondor, from `condor_userprio -long`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from scheduler.adapters.capabilities import FairShare
from scheduler.adapters.htcondor.client import Client
from scheduler.adapters.htcondor.replies import error_message
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable
from scheduler.model.records import Facts

# One ad holds every submitter's values. A number after each name tells whose a value is.
_VALUE = re.compile(r'^([A-Za-z]+)([0-9]+) = "?(.*?)"?\s*$', re.MULTILINE)
_NUMBER = re.compile(r"[0-9]{1,15}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?")


class HTCondorFairShare(FairShare):
    def own_share(self, user: str) -> Facts:
        reply = Client(self.adapter).ask("condor_userprio", "-allusers", "-long", "-legacy")
        return _read_share(reply, user)


def _read_share(reply: Reply, user: str) -> Facts:
    """Return the user's figures, or none for a user who has not run anything."""
    if reply.exit_code != 0 or "NumSubmittors" not in reply.text:
        raise Unreachable(error_message(reply))
    submitters: dict[str, dict[str, str]] = defaultdict(dict)
    for name, number, value in _VALUE.findall(reply.text):
        submitters[number][name] = value
    groups = {each.get("Name") for each in submitters.values() if _is_group(each)}
    facts = []
    for each in submitters.values():
        name = each.get("Name", "").rpartition("@")[0]
        group = name.removesuffix(f".{user}")
        # Another user may be called first.ada.
        if not _is_group(each) and (name == user or (group != name and group in groups)):
            suffix = "" if name == user else f" in {group}"
            facts += [(label + suffix, value) for label, value in _facts(each)]
    return tuple(facts)


def _is_group(submitter: Mapping[str, str]) -> bool:
    return submitter.get("IsAccountingGroup") == "true"


def _facts(submitter: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    numbers = {name: float(text) for name, text in submitter.items() if _NUMBER.fullmatch(text)}
    if (priority := numbers.get("Priority")) is not None:
        best = numbers.get("PriorityFactor", 0) / 2  # usage counts as half a core at least
        yield "Priority", f"{priority:,.0f} (lower goes first; it falls to {best:,.0f} with no use)"
    if (cores := numbers.get("WeightedResourcesUsed")) is not None:
        yield "Cores in use", f"{cores:,.0f}"
    if (seconds := numbers.get("WeightedAccumulatedUsage")) is not None:
        began = min(numbers.get("BeginUsageTime", 0), 2**35)
        since = f" since {datetime.fromtimestamp(began, UTC):%Y-%m-%d}" if began else ""
        yield "Core hours used", f"{seconds / 3600:,.1f}{since}"
    if ceiling := numbers.get("Ceiling"):
        yield "Most cores at once", f"{ceiling:,.0f}"
