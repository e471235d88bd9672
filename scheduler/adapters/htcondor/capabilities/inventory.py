"""The nodes and queues of HTCondor."""

from collections.abc import Mapping, Sequence

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.htcondor import (
    machines,
)
from scheduler.adapters.htcondor.ads import read_ads
from scheduler.adapters.htcondor.client import Pool, as_json
from scheduler.adapters.htcondor.commands import DURATION_CATEGORIES
from scheduler.model.records import NodeRecord


class HTCondorInventory(Inventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        arguments = ("-constraint", machines.CONSTRAINT, *as_json(machines.ATTRIBUTES))
        return machines.read_machines(read_ads(Pool(self.adapter).ask("condor_status", *arguments)))

    def list_choices(self) -> Mapping[str, Sequence[str]]:
        return {"duration_category": DURATION_CATEGORIES}
