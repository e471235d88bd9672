"""A user's usage and fair share on HTCondor."""

from scheduler.adapters.capabilities import FairShare
from scheduler.adapters.htcondor import (
    share,
)
from scheduler.adapters.htcondor.client import Pool
from scheduler.model.records import Facts


class HTCondorFairShare(FairShare):
    def own_share(self, user: str) -> Facts:
        reply = Pool(self.adapter).ask("condor_userprio", "-allusers", "-long", "-legacy")
        return share.read_share(reply, user)
