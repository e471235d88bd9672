"""A user's usage and fair share on LSF."""

from scheduler.adapters.capabilities import FairShare
from scheduler.adapters.lsf import (
    replies,
    shares,
)
from scheduler.adapters.lsf.client import Client
from scheduler.model.records import Facts


class LsfFairShare(FairShare):
    def own_share(self, user: str) -> Facts:
        slots = replies.checked_text(Client(self.adapter).ask("busers", user))
        trees = (
            Client(self.adapter).if_allowed(program, "-r") for program in ("bqueues", "bhpart")
        )
        return shares.read(user, slots, "\n".join(trees))
