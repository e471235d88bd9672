"""LSF's advance reservations, from `brsvs -l`."""

import re
from datetime import UTC, datetime

from scheduler.adapters.capabilities import ClusterOutlook
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.lsf.listing import dates
from scheduler.adapters.lsf.replies import ERRORS
from scheduler.adapters.shared.capabilities.outlook import outlook_of
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable
from scheduler.model.reports import Outlook, Reservation
from scheduler.notation import hostlists

KINDS = {"sys": "system", "user": "user", "group": "group"}

_ROW = re.compile(rf"^(\S+) +({'|'.join(KINDS)}) +\S+ +(?:[0-9-]+/)?([0-9]{{1,9}}) ", re.MULTILINE)
_HOST = re.compile(r"(?<!\S)([A-Za-z][\w.@-]*):[0-9-]+/[0-9]+")
_MOMENT = r"((?:[0-9]{4}/)?[0-9]{1,2}(?:/[0-9]{1,2}){3})"  # [year/]month/day/hour/minute
_ONCE = re.compile(rf"{_MOMENT}-{_MOMENT}")
_NEXT_PERIOD = re.compile(r"Next Active Period:\s*(.+?) - (.+)")


class LsfOutlook(ClusterOutlook):
    def outlook(self) -> Outlook:
        return read_reservations(Client(self.adapter).ask("brsvs", "-l"), datetime.now(UTC))


def read_reservations(reply: Reply, now: datetime) -> Outlook:
    if reply.exit_code != 0 or "RSVID" not in reply.text:
        words = reply.all_text
        if re.search(r"No reservation", words, re.IGNORECASE) and not ERRORS.means_no_answer(words):
            return Outlook()
        raise Unreachable(reply.complaint)
    reserved = []
    parts = _ROW.split(reply.text)
    for name, kind, cpus, rest in zip(*(parts[at::4] for at in range(1, 5)), strict=True):
        hosts = list(dict.fromkeys(_HOST.findall(rest)))
        start, end = _period(rest, now)
        reservation = Reservation(
            name=name,
            kind=KINDS[kind],
            starts_at=start,
            ends_at=end,
            nodes=len(hosts) or None,
            cpus=int(cpus),
            is_maintenance=kind == "sys",
        )
        reserved.append((reservation, hostlists.fold(hosts)))
    return outlook_of(reserved)


def _period(text: str, now: datetime) -> tuple[datetime | None, datetime | None]:
    """Return a reservation's start and end. For one that recurs, these are the next."""
    if match := _NEXT_PERIOD.search(text):
        return dates.expected(match[1], now), dates.expected(match[2], now)
    if not (match := _ONCE.search(text)):
        return None, None
    # A reservation that is over is not listed, so its end is the next such date.
    ends = _possible_times(match[2], now)
    end = min((each for each in ends if each >= now - dates.CLOCK_SKEW), default=None)
    starts = _possible_times(match[1], now)
    return max((each for each in starts if end and each <= end), default=None), end


def _possible_times(text: str, now: datetime) -> list[datetime]:
    """Return the times that a date can mean, since LSF may leave its year out."""
    *given_year, month, day, hour, minute = map(int, text.split("/"))
    found = []
    for year in given_year or range(now.year - 1, now.year + 2):
        try:
            found.append(datetime(year, month, day, hour, minute, tzinfo=UTC))
        except ValueError:  # the 29th of February
            continue
    return found
