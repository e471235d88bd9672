"""LoadLeveler's reservations, from `llqres -l`."""

import re

from scheduler.adapters.capabilities import ClusterOutlook
from scheduler.adapters.loadleveler import replies, values
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.loadleveler.ids import short_host
from scheduler.adapters.loadleveler.replies import field
from scheduler.adapters.shared.capabilities.outlook import outlook_of
from scheduler.model.reports import Outlook, Reservation
from scheduler.notation import hostlists

OVER = ("COMPLETE", "CANCEL")

_NONE = re.compile(r"no reservation|not support|BACKFILL", re.IGNORECASE)
_NODES = re.compile(r"^ *Nodes: *[0-9]+ *\n((?:[ \w.-]+(?:\n|\Z))*)", re.MULTILINE)


class LoadLevelerOutlook(ClusterOutlook):
    def outlook(self) -> Outlook:
        """Read the reservations. Only the backfill scheduler has any; none marks maintenance."""
        reply = Client(self.adapter).ask("llqres", "-l")
        if not replies.sections(reply.text, "Reservation"):
            words = reply.all_text
            if _NONE.search(words) and not replies.ERRORS.not_connected.search(words):
                return Outlook()
            raise replies.unreadable("llqres", reply)
        reserved = []
        for name, section in replies.sections(replies.checked_text(reply), "Reservation"):
            if field(section, "Status").upper().startswith(OVER):
                continue
            start = values.moment(field(section, "Start Time"))
            end = values.moment(field(section, "Expected End Time"))
            nodes = values.count(field(section, "Nodes"))
            reservation = Reservation(name=name, starts_at=start, ends_at=end, nodes=nodes)
            match = _NODES.search(section)
            hosts = list(map(short_host, match[1].split())) if match else []
            reserved.append((reservation, hostlists.fold(hosts)))
        return outlook_of(reserved)
