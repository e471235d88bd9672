"""The reservations and plans of PBS Pro."""

from dataclasses import replace

from scheduler.adapters.capabilities import ClusterOutlook
from scheduler.adapters.pbs import replies
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbspro import outlook
from scheduler.adapters.pbspro.listings import WITHOUT_TASKS, jobs_in
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.model.reports import Outlook


class PbsProOutlook(ClusterOutlook):
    adapter: PbsAdapter

    def outlook(self) -> Outlook:
        plans = outlook.read_reservations(self.adapter.ask("pbs_rstat", "-f"))
        reply = self.adapter.ask("qstat", *WITHOUT_TASKS, timeout=LISTING_TIMEOUT_SECONDS)
        replies.checked_text(reply)
        return replace(plans, claims=(*plans.claims, *outlook.claims_of(jobs_in(reply))))
