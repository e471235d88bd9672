"""What the built-in queue has promised to waiting jobs."""

from scheduler.adapters.capabilities import ClusterOutlook
from scheduler.adapters.local import replies
from scheduler.adapters.local.client import Client
from scheduler.model.reports import NodeClaim, Outlook


class LocalOutlook(ClusterOutlook):
    def outlook(self) -> Outlook:
        """Claim the idle cores while a job waits, because no job overtakes another."""
        outlook = Client(self.adapter).ask("outlook", key="outlook")
        since = replies.moment(outlook["claimed_since"])
        return Outlook(claims=(NodeClaim(nodes=outlook["node"], starts_at=since),) if since else ())
