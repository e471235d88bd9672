"""A user's earlier jobs on PBS Pro."""

from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters.capabilities import History
from scheduler.adapters.pbs import replies
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.ids import is_id, read_id
from scheduler.adapters.pbspro.qstat import NO_HISTORY
from scheduler.adapters.shared.capabilities.history import MAX_PAST_JOBS, ended_since
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.model.records import Listing


class PbsProHistory(History):
    adapter: PbsAdapter

    def past_jobs(self, user: str, since: datetime) -> Listing:
        changed = f"-tm.ge.{since.astimezone(UTC):%Y%m%d%H%M.%S}"
        reply = self.adapter.ask(
            "qselect", "-x", "-u", user, changed, timeout=LISTING_TIMEOUT_SECONDS
        )
        if NO_HISTORY in reply.error_text:
            return Listing(())
        ids = [each for each in replies.ERRORS.checked_text(reply).splitlines() if is_id(each)]
        listing = self.adapter.look_up(
            [read_id(each).submission_id for each in ids[-MAX_PAST_JOBS:]]
        )
        own = [job for job in listing.jobs if job.user == user]
        return replace(listing, jobs=ended_since(own, since))
