"""What a job on HTCondor requested against what it used, from its log or its ad."""

import posixpath
import re

from scheduler.adapters.htcondor.replies import Ad
from scheduler.model.commands import Command
from scheduler.model.reports import ResourceUse

LOG_TAIL_BYTES = 256 * 1024**2
# Many jobs may share a log, so the job's last event with a table is picked out on the cluster.
_LAST_TABLE = r"""[ -f "$1" ] && tail -c "$2" -- "$1" | LC_ALL=C awk -v job="$3" '
    /^[0-9][0-9][0-9] \(/ { is_own = $2 == job; event = "" }
    is_own { event = event $0 "\n" }
    is_own && /^\.\.\./ && event ~ /Resources *:/ { last = event }
    END { printf "%s", last }'"""
_HEADING = re.compile(r"Resources *:( +Usage) +Request")
_WORD = re.compile(r"\S+")
_FROM_AD = (
    ("Cpus", "CpusUsage", "RequestCpus", "CpusProvisioned", 1),
    ("Disk (KB)", "DiskUsage", "RequestDisk", "DiskProvisioned", 1),
    ("GPUs", "GPUsUsage", "RequestGPUs", "GPUsProvisioned", 1),
    ("Memory (MB)", "ResidentSetSize", "RequestMemory", "MemoryProvisioned", 1024),
)


def table_command(ad: Ad) -> Command | None:
    """Return the command that finds the last table in the job's log, or None without a log."""
    if not (log := ad.text("UserLog")):
        return None
    job = f"({ad.amount('ClusterId') or 0:03}.{ad.amount('ProcId') or 0:03}.000)"
    path = posixpath.join(ad.text("Iwd"), log)
    return Command(("bash", "-c", _LAST_TABLE, "jobdeck", path, str(LOG_TAIL_BYTES), job))


def read_table(event: str) -> tuple[ResourceUse, ...]:
    """Read the table. Cells may be blank, so a value goes by the heading that it stands under."""
    lines = iter(event.split("\n"))
    heading = next((line for line in lines if _HEADING.search(line)), "")
    ends = {word[0]: word.end() for word in _WORD.finditer(heading.partition(":")[2])}
    rows = []
    for line in lines:
        name, colon, values = line.partition(" :")
        if not colon:
            break
        cells: dict[str, str] = {}
        for word in _WORD.finditer(values):
            column = next((each for each, end in ends.items() if word.start() < end), "")
            cells.setdefault(column, word[0])
        rows.append(
            ResourceUse(
                name=name.strip(),
                used=cells.get("Usage", ""),
                requested=cells.get("Request", ""),
                allocated=cells.get("Allocated", ""),
            )
        )
    return tuple(rows)


def from_ad(ad: Ad) -> tuple[ResourceUse, ...]:
    """Return the same table from the job's ad, for a job that still runs or has no log."""
    rows = (
        ResourceUse(
            name=name,
            used=_figure(ad.number(used), divisor),
            requested=_figure(ad.number(requested)),
            allocated=_figure(ad.number(allocated) or None),
        )
        for name, used, requested, allocated, divisor in _FROM_AD
    )
    return tuple(row for row in rows if row.used or row.requested or row.allocated)


def _figure(value: float | None, divisor: int = 1) -> str:
    return "" if value is None else f"{value / divisor:.2f}".rstrip("0").rstrip(".")
