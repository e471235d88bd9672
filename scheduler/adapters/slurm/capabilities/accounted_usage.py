"""The cores and GPUs that jobs held on Slurm, from the records that sreport adds up.

sreport is not asked itself, because it knows only whole hours that have been rolled up, and no Unix
groups. With `--truncate`, sacct selects the same records and cuts their times in the same way.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from scheduler.adapters.capabilities import AccountedUsage
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.adapters.slurm import values, variables
from scheduler.adapters.slurm.client import ACCOUNTING_TIMEOUT_SECONDS, Client
from scheduler.adapters.slurm.replies import USES_SLURMDBD, Table, checked_text, has_no_accounting
from scheduler.chunks import in_chunks
from scheduler.model.accounting import AccountingSettings, Allocation
from scheduler.model.errors import Unreachable

COLUMNS = (
    *("DBIndex", "JobIDRaw", "User", "Group", "Account"),
    *("State", "Start", "End", "ElapsedRaw", "AllocTRES"),
)
# slurmdbd purges a job by when it was submitted, which can be this long before it last ran.
LONG_LIFE_OF_A_JOB = timedelta(days=14)

_TRACKS_GPUS = re.compile(r"^AccountingStorageTRES\s*=.*gres/gpu", re.MULTILINE)
_PURGE = re.compile(r"^PurgeJobAfter\s*=\s*([0-9]+) ?(hour|day|month)", re.MULTILINE)
_UNITS = {"hour": timedelta(hours=1), "day": timedelta(days=1), "month": timedelta(days=30)}

Row = Mapping[str, str]


class SlurmAccountedUsage(AccountedUsage):
    def settings(self) -> AccountingSettings | None:
        ask = Client(self.adapter).ask
        configuration = checked_text(ask("scontrol", "show", "config"))
        if not USES_SLURMDBD.search(configuration):
            return None
        reply = ask("sacctmgr", "show", "config", timeout=ACCOUNTING_TIMEOUT_SECONDS)
        if has_no_accounting(reply):
            return None
        kept_since = None
        if purge := _PURGE.search(checked_text(reply)):
            kept_for = int(purge[1]) * _UNITS[purge[2]]
            kept_since = datetime.now(UTC) - kept_for + min(LONG_LIFE_OF_A_JOB, kept_for / 2)
        return AccountingSettings(kept_since, has_gpus=bool(_TRACKS_GPUS.search(configuration)))

    def allocations(self, start: datetime, end: datetime, user: str = "") -> Sequence[Allocation]:
        whose = f"--user={user}" if user else "--allusers"
        listed = self._rows(COLUMNS, whose, "--truncate", *_between(start, end))
        rows = [row for row in listed if row["AllocTRES"] and _time(row, "Start") < end]
        if not rows:
            return []
        earlier = self._under_way_before(start, whose)
        most_seconds = self._seconds_left_to_suspended(rows, start)
        return [
            _allocation(row, row["DBIndex"] in earlier, most_seconds.get(row["DBIndex"]))
            for row in rows
            if not (row["DBIndex"] in earlier and _time(row, "End") <= start)
        ]

    def _under_way_before(self, start: datetime, whose: str) -> set[str]:
        """Return the records that began earlier. A truncated start does not tell them apart."""
        last_second = _between(start - timedelta(seconds=1), start)
        rows = self._rows(("DBIndex", "Start"), whose, *last_second)
        return {row["DBIndex"] for row in rows if _time(row, "Start") < start}

    def _seconds_left_to_suspended(self, rows: Sequence[Row], start: datetime) -> dict[str, int]:
        """Return how long each job that is still suspended has run since `start`, by its record.

        `--truncate` takes a suspension off only once it is over, and sreport takes it off at once.
        """
        left = {}
        columns = ("DBIndex", "ElapsedRaw")
        until_start = ("--truncate", *_between(datetime(2000, 1, 1, tzinfo=UTC), start))
        for ids in in_chunks([row["JobIDRaw"] for row in rows if row["State"] == "SUSPENDED"]):
            jobs = f"--jobs={','.join(ids)}"
            before = {
                row["DBIndex"]: _seconds(row) for row in self._rows(columns, jobs, *until_start)
            }
            for row in self._rows(columns, jobs):
                left[row["DBIndex"]] = max(_seconds(row) - before.get(row["DBIndex"], 0), 0)
        return left

    def _rows(self, columns: Sequence[str], *options: str) -> list[Row]:
        table = Table(columns)
        reply = Client(self.adapter).sacct(
            *("--allocations", "--duplicates", "--local", *table.sacct_arguments, *options),
            env=variables.IN_UTC,
            timeout=LISTING_TIMEOUT_SECONDS,
        )
        rows = table.delimited_rows(checked_text(reply))
        return [dict(zip(columns, row, strict=True)) for row in rows]


def _between(start: datetime, end: datetime) -> tuple[str, str]:
    return f"--starttime={values.in_utc(start)}", f"--endtime={values.in_utc(end)}"


def _time(row: Row, column: str) -> datetime:
    """Return a start or an end. One that is yet to come is later than any other."""
    return values.moment(row[column]) or datetime.max.replace(tzinfo=UTC)


def _seconds(row: Row) -> int:
    if (seconds := values.number(row["ElapsedRaw"])) is None:
        raise Unreachable(f"sacct gave “{row['ElapsedRaw']}” as the time for which a job ran.")
    return seconds


def _allocation(row: Row, began_earlier: bool, most_seconds: int | None) -> Allocation:
    return Allocation(
        job_id=row["JobIDRaw"],
        user=row["User"],
        group=row["Group"],
        account=row["Account"],
        cpus=values.number(values.amounts(row["AllocTRES"]).get("cpu", "")) or 0,
        gpus=values.resources(row["AllocTRES"]).gpus or 0,
        seconds=_seconds(row) if most_seconds is None else min(_seconds(row), most_seconds),
        began_earlier=began_earlier,
    )
