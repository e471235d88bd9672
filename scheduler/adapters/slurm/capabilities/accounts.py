"""The accounts that jobs on Slurm are charged to, from sacctmgr."""

from collections import defaultdict
from collections.abc import Mapping, Set

from scheduler.adapters.capabilities import Accounts
from scheduler.adapters.shared.replies import PROGRAM_NOT_STARTED
from scheduler.adapters.slurm import replies
from scheduler.adapters.slurm.client import ACCOUNTING_TIMEOUT_SECONDS, Client


class SlurmAccounts(Accounts):
    def list_accounts(self, user: str) -> tuple[str, ...]:
        rows = self._associations("account", f"user={user}")
        return tuple(sorted({account for (account,) in rows}))

    def account_members(self) -> Mapping[str, Set[str]]:
        members = defaultdict(set)
        for account, user in self._associations("account,user"):
            if user:
                members[account].add(user)
        return dict(members)

    def _associations(self, columns: str, *conditions: str) -> list[list[str]]:
        """Return these columns of this cluster's associations, or no rows without accounting."""
        client = Client(self.adapter)
        query = ("show", "associations", *conditions, f"format=cluster,{columns}")
        reply = client.ask(
            "sacctmgr", "--noheader", "--parsable2", *query, timeout=ACCOUNTING_TIMEOUT_SECONDS
        )
        if replies.has_no_accounting(reply) or reply.exit_code in PROGRAM_NOT_STARTED:
            return []
        lines = replies.checked_text(reply).splitlines()
        rows = [line.split("|") for line in lines if line.count("|") == len(columns.split(","))]
        if len({row[0] for row in rows}) > 1:  # one database can serve several clusters
            here = client.cluster_name()
            rows = [row for row in rows if row[0] == here]
        return [row[1:] for row in rows]
