"""Reservations, from `llqres -l`."""

import re

from scheduler.adapters.loadleveler import replies, values
from scheduler.adapters.loadleveler.ids import short_host
from scheduler.adapters.loadleveler.replies import field
from scheduler.model.commands import Reply
from scheduler.model.reports import Claim, Outlook, Reservation
from scheduler.notation import hostlists

OVER = ("COMPLETE", "CANCEL")

_NONE = re.compile(r"no reservation|not support|BACKFILL", re.IGNORECASE)
_NODES = re.compile(r"^ *Nodes: *[0-9]+ *\n((?:[ \w.-]+(?:\n|\Z))*)", re.MULTILINE)


def read(reply: Reply) -> Outlook:
    """Only the backfill scheduler has reservations. None is marked as being for maintenance."""
    if not replies.sections(reply.text, "Reservation"):
        words = reply.all_text
        if _NONE.search(words) and not replies.NOT_CONNECTED.search(words):
            return Outlook()
        raise replies.unreadable("llqres", reply)
    reservations, claims = [], []
    for name, section in replies.sections(replies.checked_text(reply), "Reservation"):
        if field(section, "Status").upper().startswith(OVER):
            continue
        start = values.moment(field(section, "Start Time"))
        end = values.moment(field(section, "Expected End Time"))
        nodes = values.count(field(section, "Nodes"))
        reservations.append(Reservation(name=name, starts_at=start, ends_at=end, nodes=nodes))
        match = _NODES.search(section)
        if start and match and (hosts := list(map(short_host, match[1].split()))):
            claims.append(Claim(nodes=hostlists.fold(hosts), starts_at=start, ends_at=end))
    return Outlook(reservations=tuple(reservations), claims=tuple(claims))
