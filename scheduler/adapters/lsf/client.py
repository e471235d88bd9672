"""Runs LSF's programs for the adapter and its capabilities."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from scheduler.adapters.lsf import replies
from scheduler.adapters.lsf.listing import bjobs, units
from scheduler.adapters.lsf.replies import Entry
from scheduler.adapters.shared.client import SchedulerClient
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS, USAGE_TIMEOUT_SECONDS
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable
from scheduler.model.records import Listing


class Client(SchedulerClient):
    variables = {
        "TZ": "UTC",
        "LC_ALL": "C",
        "LSB_DISPLAY_YEAR": "Y",
        "LSB_NTRIES": "1",  # else they wait for a dead scheduler for ever
    }

    def if_allowed(self, program: str, *arguments: str) -> str:
        """Return a program's output, or an empty string where this site or version gives none."""
        reply = self.ask(program, *arguments)
        return reply.text if reply.exit_code == 0 else ""

    def bjobs(
        self,
        names: Sequence[str],
        selection: Sequence[str] = (),
        timeout: float = LISTING_TIMEOUT_SECONDS,
    ) -> Reply:
        def ask(columns: Sequence[str]) -> Reply:
            # -X names hosts where a site has condensed them into groups.
            arguments = ("-a", "-u", "all", "-X", "-o", " ".join(columns), "-json", *selection)
            return self.ask("bjobs", *arguments, timeout=timeout)

        reply = ask(names)
        if reply.exit_code != 0 and bjobs.UNKNOWN_FIELD.search(reply.complaint):
            return ask([name for name in names if name not in bjobs.LATER_FIELDS])
        return reply

    def units_for(self, entries: Sequence[Entry], *, is_poll: bool = False) -> units.Units:
        is_needed = any(map(bjobs.has_bare_size, entries))
        return units.find(self.adapter, is_poll=is_poll) if is_needed else units.UNKNOWN

    def listing(self, entries: Sequence[Entry], *, is_poll: bool = False) -> Listing:
        return bjobs.read_listing(
            entries, datetime.now(UTC), self.units_for(entries, is_poll=is_poll)
        )

    def parameters(self) -> dict[str, str]:
        text = replies.ERRORS.checked_text(self.ask("bparams", "-a", timeout=USAGE_TIMEOUT_SECONDS))
        if not (found := re.findall(r"^\s*(\w+) *= *(\w*(?: +\w+)*)", text, re.MULTILINE)):
            raise Unreachable("bparams listed no parameters.")
        return dict(found)
