"""The nodes of miniq."""

import re

from docs.contributors.examples.miniq_adapter import MiniqAdapter
from scheduler.adapters.capabilities import Inventory
from scheduler.model.errors import Unreachable
from scheduler.model.records import NodeRecord, NodeState


# --8<-- [start:capability]
class MiniqInventory(Inventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        reply = self.adapter.run(self.adapter.command("miniq", "nodes"))
        rows = re.findall(r"^(\S+)\|([0-9]+)\|([0-9]+)$", reply.text, re.MULTILINE)
        if reply.exit_code != 0 or not rows:
            raise Unreachable(reply.complaint)
        return tuple(read_node(name, int(cores), int(jobs)) for name, cores, jobs in rows)


def read_node(name: str, cores: int, jobs: int) -> NodeRecord:
    busy = min(jobs, cores)
    state = NodeState.in_service(busy, cores)
    return NodeRecord(name=name, state=state, cpus=cores, cpus_allocated=busy)
    # --8<-- [end:capability]


# The tests need the adapter both with and without the capability. A real one has a single class.
class MiniqAdapterWithInventory(MiniqAdapter):
    # --8<-- [start:listing]
    capabilities = (MiniqInventory,)
    # --8<-- [end:listing]
