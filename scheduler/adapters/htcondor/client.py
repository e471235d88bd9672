"""Runs HTCondor's programs, and reads its queue and its history."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from scheduler.adapters.base import Adapter
from scheduler.adapters.htcondor.listing import jobs
from scheduler.adapters.htcondor.replies import Ads, has_only_other_text, read_ads
from scheduler.adapters.htcondor.variables import for_polled_schedd
from scheduler.adapters.shared.client import SchedulerClient
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS, was_killed
from scheduler.model.commands import Reply

# History is a file of whole ads, often gigabytes, that is read from its end.
HISTORY_SCAN_LIMIT = 250_000
HISTORY_SLACK_SECONDS = 3600  # jobs are not written quite in the order in which they ended

_EMPTY_XML = re.compile(r"<classads>\s*</classads>")
# condor_history reads this machine's file, even if that is private or condor_q asks a schedd
# elsewhere. Given the schedd's name, it has the schedd read its own file.
_FROM_THE_SCHEDDS_HISTORY = r"""
tools=${0%history} schedd=
{ read -r history; read -r address; } < <(
    "${tools}config_val" HISTORY SCHEDD_ADDRESS_FILE 2>/dev/null | tail -n 2
)
[ -r "$history" ] && [ -e "$address" ] ||
    schedd=$("${tools}q" -totals -limit 1 2>/dev/null | awk '/^-- Schedd: / { print $3; exit }')
exec "$0" ${schedd:+-name "$schedd"} "$@"
"""


class Client(SchedulerClient):
    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.run = lambda command: adapter.run(for_polled_schedd(command, adapter.installation))

    def ask(self, program: str, *arguments: str, timeout: float = LISTING_TIMEOUT_SECONDS) -> Reply:
        """Run a program with the time limit of a listing, since most are asked for lists."""
        return super().ask(program, *arguments, timeout=timeout)

    def queue(
        self,
        *arguments: str,
        attributes: Sequence[str] = jobs.ATTRIBUTES,
        timeout: float = LISTING_TIMEOUT_SECONDS,
    ) -> Ads:
        """Return the ads that condor_q lists. Empty `attributes` ask for all of them."""
        query = ("condor_q", "-allusers", *arguments)
        reply = self.ask(*query, *as_json(attributes), timeout=timeout)
        if has_only_other_text(reply):
            # Unlike JSON, XML spells out an empty list.
            check = self.ask(*query, "-xml", "-attributes", "ClusterId", timeout=timeout)
            if _EMPTY_XML.search(check.text):
                reply = replace(check, stdout=b"")
        return read_ads(reply)

    def history(
        self,
        which: Sequence[str],
        since: datetime | None,
        attributes: Sequence[str] = jobs.HISTORY_ATTRIBUTES,
    ) -> Ads:
        """Return the ads of the jobs that `which` selects, without reading back beyond `since`."""
        if not which:
            return Ads()
        bounds = ["-scanlimit", str(HISTORY_SCAN_LIMIT)]
        if since:
            # A job that was left in the queue is written long after it ended.
            moment = int(since.timestamp()) - HISTORY_SLACK_SECONDS
            bounds += ["-since", f"EnteredCurrentStatus < {moment} && LeaveJobInQueue =?= false"]
        query = ("condor_history", *which, *bounds, *as_json(attributes))
        reply = self.ask_through(_FROM_THE_SCHEDDS_HISTORY, *query, timeout=LISTING_TIMEOUT_SECONDS)
        if reply.exit_code and not was_killed(reply):
            return Ads()  # the schedd has answered, so it keeps or gives out no history
        return read_ads(reply)


def as_json(attributes: Sequence[str]) -> tuple[str, ...]:
    return ("-json", "-attributes", ",".join(attributes)) if attributes else ("-json",)
