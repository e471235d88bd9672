"""The nodes and queues of Torque."""

from scheduler.adapters.pbs import replies
from scheduler.adapters.pbs.capabilities.inventory import PbsInventory
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.adapters.torque import pbsnodes
from scheduler.adapters.torque import replies as torque_replies
from scheduler.model.records import NodeRecord


class TorqueInventory(PbsInventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        reply = self.adapter.ask("pbsnodes", "-x", timeout=LISTING_TIMEOUT_SECONDS)
        if replies.NO_NODES in reply.error_text:
            return ()
        replies.checked_text(reply)
        nodes = {node.get("name"): node for node in torque_replies.read_entries(reply, "Node")}
        return tuple(pbsnodes.read_node(node) for name, node in nodes.items() if name)

    def _queues(self) -> dict[str, Attributes]:
        return replies.read_blocks(self.adapter.ask("qstat", "-Q", "-f"), "Queue")
