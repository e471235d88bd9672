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

    def account_leaders(self) -> Mapping[str, Set[str]]:
        rows = self._show("accounts", "withcoord", columns="account,coordinators")
        return {account: set(names.split(",")) for account, names in rows if names}

    def account_parents(self) -> Mapping[str, str]:
        rows = self._associations("account,parentname", "user=")
        return {account: parent for account, parent in rows if parent}

    def _associations(self, columns: str, *conditions: str) -> list[list[str]]:
        """Return these columns of this cluster's associations."""
        rows = self._show("associations", *conditions, columns=f"cluster,{columns}")
        if len({row[0] for row in rows}) > 1:  # one database can serve several clusters
            here = Client(self.adapter).cluster_name()
            rows = [row for row in rows if row[0] == here]
        return [row[1:] for row in rows]

    def _show(self, *query: str, columns: str) -> list[list[str]]:
        """Return the rows that `sacctmgr show` prints, or none without accounting."""
        arguments = ("--noheader", "--parsable2", "show", *query, f"format={columns}")
        reply = Client(self.adapter).ask("sacctmgr", *arguments, timeout=ACCOUNTING_TIMEOUT_SECONDS)
        if replies.has_no_accounting(reply) or reply.exit_code in PROGRAM_NOT_STARTED:
            return []
        lines = replies.checked_text(reply).splitlines()
        return [line.split("|") for line in lines if line.count("|") == columns.count(",")]
