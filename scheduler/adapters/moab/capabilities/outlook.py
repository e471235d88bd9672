"""Moab's free resources from showbf, reservations from showres, and statistics from showstats."""

import re
from datetime import UTC, datetime

from scheduler.adapters.capabilities import ClusterOutlook
from scheduler.adapters.moab.client import Client
from scheduler.adapters.moab.replies import read_seconds, time_at
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.values import read_count
from scheduler.adapters.shared.names import sounds_like_maintenance
from scheduler.model.records import Facts
from scheduler.model.reports import Opening, Outlook, Reservation

STATISTICS = {
    "Active Jobs": "Running jobs",
    "Eligible/Idle Jobs": "Eligible jobs, of those that wait",
    "Current Active/Total Procs": "Cores in use",
    "Avg/Max QTime (Hours)": "Average and longest wait, in hours",
    "Dedicated/Total ProcHours": "Core hours given to jobs",
    "Avg WallClock Accuracy": "Share of the time limit that jobs use",
}

_RESERVATION = re.compile(
    r"^(?P<name>\S+) +(?P<kind>\w+) +\S +(?P<start>\S+) +(?P<end>\S+) +\S+"
    r" +(?P<nodes>[0-9]+)/(?P<cpus>[0-9]+)",
    re.MULTILINE,
)


class MoabOutlook(ClusterOutlook):
    adapter: PbsAdapter

    def outlook(self) -> Outlook:
        client = Client(self.adapter)
        return Outlook(
            openings=read_openings(client.if_allowed("showbf"), datetime.now(UTC)),
            reservations=read_reservations(client.if_allowed("showres"), datetime.now(UTC)),
            statistics=read_statistics(client.if_allowed("showstats")),
        )


def read_openings(text: str, now: datetime) -> tuple[Opening, ...]:
    """Read showbf by its headings, because the order of its columns differs between versions."""
    headings: list[str] = []
    openings = []
    for words in map(str.split, text.splitlines()):
        row = dict(zip(headings, words, strict=False))
        if words[:1] == ["Partition"]:
            headings = words
        elif cpus := read_count(row.get("Tasks", "")):
            offset = row.get("StartOffset", "0")
            is_now = read_seconds(offset) == 0
            if (starts_at := time_at(offset, now)) is not None:
                opening = Opening(
                    partition=row["Partition"],
                    cpus=cpus,
                    nodes=read_count(row.get("Nodes", "")),
                    seconds=read_seconds(row.get("Duration", "")),
                    starts_at=None if is_now else starts_at,
                )
                openings.append(opening)
    return tuple(openings)


def read_reservations(text: str, now: datetime) -> tuple[Reservation, ...]:
    return tuple(
        Reservation(
            name=row["name"],
            kind=row["kind"],
            starts_at=time_at(row["start"], now),
            ends_at=time_at(row["end"], now),
            nodes=read_count(row["nodes"]),
            cpus=read_count(row["cpus"]),
            is_maintenance=sounds_like_maintenance(row["name"]),
        )
        for row in _RESERVATION.finditer(text)
        if row["kind"] != "Job"
    )


def read_statistics(text: str) -> Facts:
    lines = (line.partition(":") for line in text.splitlines())
    figures = {name.strip(): " ".join(value.split()) for name, _, value in lines}
    return tuple((label, figures[name]) for name, label in STATISTICS.items() if figures.get(name))
