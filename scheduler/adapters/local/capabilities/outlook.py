"""The reservations and plans of the built-in queue."""

from scheduler.adapters.capabilities import ClusterOutlook
from scheduler.adapters.local import replies
from scheduler.adapters.local.client import Client
from scheduler.model.reports import Claim, Outlook


class LocalOutlook(ClusterOutlook):
    def outlook(self) -> Outlook:
        """No job overtakes another, so while one waits the idle cores are spoken for."""
        outlook = Client(self.adapter).ask("outlook", key="outlook")
        since = replies.moment(outlook["claimed_since"])
        return Outlook(claims=(Claim(nodes=outlook["node"], starts_at=since),) if since else ())
