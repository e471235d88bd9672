"""The nodes and queues of PBS Pro."""

from scheduler.adapters.pbs import replies
from scheduler.adapters.pbs.capabilities.inventory import PbsInventory
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbspro import pbsnodes
from scheduler.adapters.pbspro import replies as pbspro_replies
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.model.records import NodeRecord


class PbsProInventory(PbsInventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        reply = self.adapter.ask(
            "pbsnodes", "-a", "-v", "-F", "json", timeout=LISTING_TIMEOUT_SECONDS
        )
        if replies.NO_NODES in reply.error_text:
            return ()
        replies.checked_text(reply)
        return pbsnodes.read_hosts(pbspro_replies.read_entries(reply, "nodes"))

    def _queues(self) -> dict[str, Attributes]:
        reply = self.adapter.ask("qstat", "-Q", "-f", "-F", "json")
        replies.checked_text(reply)
        return pbspro_replies.read_entries(reply, "Queue")
