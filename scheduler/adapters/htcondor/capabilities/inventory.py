"""HTCondor's machines, each the sum of the slots that condor_status lists for it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from scheduler.adapters.capabilities import Inventory
from scheduler.adapters.htcondor.client import Client, as_json
from scheduler.adapters.htcondor.listing.jobs import MEBIBYTE
from scheduler.adapters.htcondor.replies import Ad, Ads, read_ads
from scheduler.adapters.htcondor.submit_file.job_options import DURATION_CATEGORIES
from scheduler.model.errors import Unreachable
from scheduler.model.records import NodeRecord, NodeState

ATTRIBUTES = (
    *("Name", "Machine", "SlotType", "State", "Cpus", "Memory", "GPUs", "TotalSlotCpus"),
    *("TotalSlotMemory", "TotalSlotGPUs", "TotalLoadAvg", "Offline", "DrainReason"),
    "Draining",
)
# A dynamic slot is part of a partitionable one, and a backfill slot offers the same cores again.
CONSTRAINT = 'SlotType =!= "Dynamic" && BackfillSlot =!= true'
TAKEN = ("Claimed", "Matched", "Preempting")


class HTCondorInventory(Inventory):
    def list_nodes(self) -> tuple[NodeRecord, ...]:
        arguments = ("-constraint", CONSTRAINT, *as_json(ATTRIBUTES))
        return _read_machines(read_ads(Client(self.adapter).ask("condor_status", *arguments)))

    def list_choices(self) -> Mapping[str, Sequence[str]]:
        return {"duration_category": DURATION_CATEGORIES}


def _read_machines(ads: Ads) -> tuple[NodeRecord, ...]:
    slots = defaultdict(list)
    for ad in ads.readable:
        if name := ad.text("Machine") or ad.text("Name").rpartition("@")[2]:
            slots[name].append(ad)
    if not slots and (ads.readable or ads.unreadable):
        raise Unreachable("condor_status's answer could not be read.")
    return tuple(_machine(name, slots[name]) for name in sorted(slots))


def _machine(name: str, slots: Sequence[Ad]) -> NodeRecord:
    cpus, cpus_taken = _total_and_taken(slots, "Cpus")
    memory, memory_taken = _total_and_taken(slots, "Memory")
    gpus, gpus_taken = _total_and_taken(slots, "GPUs")
    state, reason = NodeState.in_service(cpus_taken, cpus), ""
    if all(slot.integer("Offline") for slot in slots):
        state, reason = NodeState.DOWN, "Offline"
    elif all(map(_why_closed, slots)):
        state, reason = NodeState.DRAINED, _why_closed(slots[0])
    return NodeRecord(
        name=name,
        state=state,
        reason=reason,
        cpus=cpus,
        cpus_allocated=cpus_taken,
        memory_bytes=memory * MEBIBYTE or None,
        memory_allocated_bytes=memory_taken * MEBIBYTE,
        gpus=gpus,
        gpus_allocated=gpus_taken,
        load=slots[0].number("TotalLoadAvg"),
    )


def _why_closed(slot: Ad) -> str:
    """Return why a slot takes no jobs. A draining static slot stays Claimed until its job ends."""
    if slot.text("State") == "Drained" or slot.integer("Draining"):
        return slot.text("DrainReason") or "Closed with condor_drain"
    return "In use by its owner" if slot.text("State") == "Owner" else ""


def _total_and_taken(slots: Sequence[Ad], resource: str) -> tuple[int, int]:
    total = taken = 0
    for slot in slots:
        own = slot.amount(resource) or 0
        if slot.text("SlotType") == "Partitionable":  # which has only what is left
            whole = max(slot.amount(f"TotalSlot{resource}") or 0, own)
            total, taken = total + whole, taken + whole - own
        else:
            total, taken = total + own, taken + own * (slot.text("State") in TAKEN)
    return total, taken
