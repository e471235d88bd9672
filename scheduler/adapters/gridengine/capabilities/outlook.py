"""Grid Engine's advance reservations, from qrstat."""

import re

from scheduler.adapters.capabilities import ClusterOutlook
from scheduler.adapters.gridengine import replies, values
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.gridengine.listing import qstat
from scheduler.adapters.shared.capabilities.outlook import outlook_of
from scheduler.adapters.shared.names import sounds_like_maintenance
from scheduler.model.reports import Outlook, Reservation
from scheduler.notation import hostlists

_GRANTED = re.compile(r'<granted_slots\s+queue_instance="([^"]*)" slots="([0-9]{1,9})"')


class GridEngineOutlook(ClusterOutlook):
    def outlook(self) -> Outlook:
        client = Client(self.adapter)
        summary = replies.document(client.ask("qrstat", "-u", "*", "-xml"), "qrstat")
        if not (numbers := re.findall(r"<id>([0-9]+)</id>", summary)):
            return Outlook()
        text = replies.document(client.ask("qrstat", "-xml", "-ar", ",".join(numbers)), "qrstat")
        reserved = []
        for _, content in replies.elements(text, "ar_summary"):
            fields = {tag: value for tag, _, value in replies.leaves(content)}
            granted = _GRANTED.findall(content)
            hosts = sorted({qstat.host_of(instance) for instance, _ in granted})
            reservation = Reservation(
                name=fields.get("name") or fields.get("id", ""),
                kind="advance reservation",
                starts_at=values.moment(fields.get("start_time", "")),
                ends_at=values.moment(fields.get("end_time", "")),
                nodes=len(hosts) or None,
                cpus=sum(int(slots) for _, slots in granted) or None,
                is_maintenance=sounds_like_maintenance(fields.get("name", "")),
            )
            reserved.append((reservation, hostlists.fold(hosts)))
        return outlook_of(reserved)
