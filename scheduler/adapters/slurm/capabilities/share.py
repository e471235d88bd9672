"""A user's usage and fair share on Slurm."""

from scheduler.adapters.capabilities import FairShare
from scheduler.adapters.slurm import (
    sshare,
)
from scheduler.adapters.slurm.client import ACCOUNTING_TIMEOUT_SECONDS, Client
from scheduler.model.records import Facts


class SlurmFairShare(FairShare):
    def own_share(self, user: str) -> Facts:
        reply = Client(self.adapter).ask(
            "sshare", *sshare.arguments(user), timeout=ACCOUNTING_TIMEOUT_SECONDS
        )
        return sshare.read(reply, user)
