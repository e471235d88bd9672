"""Reads the limits that QOSs and a user's associations set on a job, and which of them count."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from scheduler.adapters.slurm import values
from scheduler.adapters.slurm.replies import Ask, checked_text

Row = Mapping[str, str]

_QOS_COLUMNS = "Name,Flags,MaxWall,MaxTRES,MaxTRESPerNode,MaxTRESPU,MaxTRESPA,GrpTRES,MinTRES"
_USER_COLUMNS = (
    "DefaultAccount,Cluster,Account,Partition,QOS,DefaultQOS,MaxWall,MaxTRES,MaxTRESPerNode,GrpTRES"
)
_ACCOUNT_COLUMNS = "Cluster,Account,ParentName,GrpTRES"
# A job that alone is over what a user, an account or a group may hold can never start either.
_AMOUNT_COLUMNS = ("MaxTRES", "MaxTRESPerNode", "MaxTRESPU", "MaxTRESPA", "GrpTRES", "MinTRES")


@dataclass(frozen=True)
class Limit:
    holder: str  # as the subject of a sentence, such as “The QOS short”
    resource: str  # Slurm's name for it: cpu, gres/gpu
    amount: int
    is_per_node: bool = False
    is_least: bool = False


@dataclass(frozen=True)
class Policy:
    """The limits on a job with one account, QOS and partition. An empty field is not known."""

    accounts: Sequence[str] = ()  # the job's, and then those above it
    qos_names: Sequence[str] = ()  # the job's
    time_limit: tuple[str, int] | None = None  # its holder, and seconds
    limits: Sequence[Limit] = ()
    lifts_partition_time: bool = False


@dataclass(frozen=True)
class Accounting:
    enforces_limits: bool
    qos: Mapping[str, Row]
    associations: Sequence[Row]  # the user's
    accounts: Mapping[str, Row]

    def policy(self, account: str, qos: str, partition: str, partition_qos: str) -> Policy:
        own = self._association(account.lower(), partition)
        if own is None:
            return Policy()
        allowed = own["QOS"].split(",")
        qos = qos.lower() or own["DefaultQOS"] or (allowed[0] if len(allowed) == 1 else "normal")
        flags = self.qos.get(qos, {}).get("Flags", "").split(",")
        accounts = list(self._lineage(own["Account"]))

        # For each limit, only the first of these that sets it counts.
        in_order = (qos, partition_qos) if "OverPartQOS" in flags else (partition_qos, qos)
        holders = [(f"The QOS {name}", self.qos[name]) for name in in_order if name in self.qos]
        holders.append((f"The account {own['Account']}", own))
        holders += [(f"The account {name}", self.accounts[name]) for name in accounts]
        holders = holders if self.enforces_limits else []
        times = ((name, values.time_limit(row.get("MaxWall", ""))) for name, row in holders)
        return Policy(
            accounts=accounts,
            qos_names=[qos],
            time_limit=next(((name, seconds) for name, seconds in times if seconds), None),
            limits=list(_limits(holders)),
            lifts_partition_time="PartitionTimeLimit" in flags,
        )

    def _association(self, account: str, partition: str) -> Row | None:
        rows = {
            row["Partition"]: row
            for row in self.associations
            if row["Account"] == (account or row["DefaultAccount"])
        }
        return rows.get(partition) or rows.get("")

    def _lineage(self, account: str) -> Iterator[str]:
        for _ in self.accounts:
            if account not in self.accounts:
                return
            yield account
            account = self.accounts[account]["ParentName"]


def read(ask: Ask, config: Mapping[str, str], user: str) -> Accounting:
    """Read the QOSs and associations. `config` is what `scontrol show config` prints."""
    if "slurmdbd" not in config.get("AccountingStorageType", ""):
        return Accounting(False, {}, (), {})

    def rows(columns: str, *query: str) -> list[Row]:
        reply = ask("sacctmgr", "--noheader", "--parsable2", "show", *query, f"format={columns}")
        names, here = columns.split(","), config.get("ClusterName")
        cells = (line.split("|") for line in checked_text(reply).splitlines())
        found = (dict(zip(names, each, strict=True)) for each in cells if len(each) == len(names))
        return [row for row in found if row.get("Cluster", here) == here]

    return Accounting(
        enforces_limits="limits" in config.get("AccountingStorageEnforce", ""),
        qos={row["Name"]: row for row in rows(_QOS_COLUMNS, "qos")},
        associations=rows(_USER_COLUMNS, "user", f"names={user}", "withassoc"),
        accounts={row["Account"]: row for row in rows(_ACCOUNT_COLUMNS, "assoc", "users=")},
    )


def _limits(holders: Sequence[tuple[str, Row]]) -> Iterator[Limit]:
    taken = set()
    for holder, row in holders:
        for column in _AMOUNT_COLUMNS:
            for resource, text in values.amounts(row.get(column, "")).items():
                amount = values.size_bytes(text) if resource == "mem" else values.number(text)
                if amount is None or (column, resource) in taken:
                    continue
                if "Account" not in row or column != "GrpTRES":  # every account's GrpTRES counts
                    taken.add((column, resource))
                yield Limit(
                    holder, resource, amount, column == "MaxTRESPerNode", column == "MinTRES"
                )
