"""Reads `-l select=2:ncpus=8:mem=4gb+1:ngpus=1`, and the older requests that mean the same."""

from dataclasses import dataclass

from scheduler.adapters.pbs.options.node_request import NodeGroup, read_groups
from scheduler.adapters.pbs.script import Values
from scheduler.adapters.pbs.values import read_count, read_size, write_size

# These resources are for the whole job, and the server refuses them beside select=.
OLDER_RESOURCES = ("nodes", "ncpus", "mem", "vmem", "ngpus", "host", "arch")


@dataclass
class Chunk:
    count: int
    resources: dict[str, str]

    def amount(self, name: str) -> int:
        read = read_size if name == "mem" else read_count
        return read(self.resources.get(name, "")) or 0

    def __str__(self) -> str:
        return ":".join([str(self.count), *map("=".join, self.resources.items())])


def read_chunks(request: str) -> list[Chunk]:
    chunks = []
    for text in request.split("+"):
        parts = text.split(":")
        resources = dict(part.split("=", 1) for part in parts if "=" in part)
        chunks.append(Chunk(read_count(parts[0]) or 1, resources))
    return chunks


def chunks_in(values: Values) -> list[Chunk]:
    if "select" in values:
        return read_chunks(values["select"])
    chunks = [_from_nodes(group) for group in read_groups(values.get("nodes", "1"))]
    count = sum(chunk.count for chunk in chunks)
    for chunk in chunks:
        for name in ("ncpus", "ngpus"):
            if amount := read_count(values.get(name, "")):
                chunk.resources.setdefault(name, str(-(-amount // count)))
        for name in ("mem", "vmem"):
            if size := read_size(values.get(name, "")):
                chunk.resources[name] = write_size(-(-size // count))
        chunk.resources |= {name: values[name] for name in ("host", "arch") if name in values}
    return chunks


def _from_nodes(group: NodeGroup) -> Chunk:
    resources = {} if group.head.isdecimal() else {"host": group.head}
    processes = group.amount("ppn")
    if cores := group.amount("ncpus") or group.amount("cpp") or (1 if processes else 0):
        resources["ncpus"] = str(cores * (processes or 1))
    if processes:
        resources["mpiprocs"] = str(processes)
    if gpus := group.amount("gpus"):
        resources["ngpus"] = str(gpus)
    return Chunk(group.count, resources)
