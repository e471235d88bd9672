"""A user's fair share and usage in each of their Slurm accounts, from sshare."""

from collections.abc import Iterator

from scheduler.adapters.capabilities import FairShare
from scheduler.adapters.slurm import values
from scheduler.adapters.slurm.client import ACCOUNTING_TIMEOUT_SECONDS, Client
from scheduler.adapters.slurm.replies import checked_text, has_no_accounting
from scheduler.model.commands import Reply
from scheduler.model.records import Facts

_COLUMNS = ("Account", "User", "Partition", "FairShare", "GrpTRESRaw", "GrpTRESMins")
_HOURS = {"cpu": "CPU hours", "gres/gpu": "GPU hours", "billing": "billing hours"}


class SlurmFairShare(FairShare):
    def own_share(self, user: str) -> Facts:
        client = Client(self.adapter)
        reply = client.ask("sshare", *_sshare_arguments(user), timeout=ACCOUNTING_TIMEOUT_SECONDS)
        return _read_share(reply, user)


def _sshare_arguments(user: str) -> tuple[str, ...]:
    return ("--noheader", "--parsable2", f"--users={user}", f"--format={','.join(_COLUMNS)}")


def _read_share(reply: Reply, user: str) -> Facts:
    if has_no_accounting(reply):
        return ()
    lines = checked_text(reply).splitlines()
    rows = [line.strip().split("|") for line in lines if line.count("|") == len(_COLUMNS) - 1]
    accounts = {row[0] for row in rows if row[1] == user}
    facts = []
    for account, name, partition, share, used, granted in rows:
        if name == user:
            where = f"{account} ({partition})" if partition else account
            if share.replace(".", "", 1).isdecimal():
                words = f"{float(share):.2f}, from 0 (others go first) to 1 (you go first)"
                facts.append((f"Fair share in {where}", words))
            facts.append((f"Your recent use in {where}", ", ".join(_hours(used, granted))))
        elif not name and account in accounts and granted:
            facts.append((f"Use by all of {account}", ", ".join(_hours(used, granted))))
    return tuple((label, words) for label, words in facts if words)


def _hours(used: str, granted: str) -> Iterator[str]:
    """Describe usage in hours. Slurm counts minutes, and at most sites lets them decay."""
    for resource, unit in _HOURS.items():
        minutes, most = (
            values.number(values.amounts(each).get(resource, "")) for each in (used, granted)
        )
        if most is not None:
            yield f"{(minutes or 0) / 60:,.1f} of {most / 60:,.0f} {unit}"
        elif minutes is not None and (resource == "cpu" or (minutes and resource != "billing")):
            yield f"{minutes / 60:,.1f} {unit}"
