"""Runs LoadLeveler's programs for the adapter and its capabilities."""

from collections.abc import Sequence

from scheduler.adapters.loadleveler.ids import read_id
from scheduler.adapters.loadleveler.listing import llq
from scheduler.adapters.shared.client import SchedulerClient
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS


class Client(SchedulerClient):
    # The programs format times and messages themselves. Newer releases of llstatus list machines
    # only at that level.
    variables = {"TZ": "UTC0", "LC_ALL": "C", "LOADL_STATUS_LEVEL": "machine"}

    def find(self, ids: Sequence[str], timeout: float = LISTING_TIMEOUT_SECONDS) -> llq.Summaries:
        """Return the listed steps that these ids of jobs or steps stand for.

        The ids are not given to llq: it would complete a bare number with this machine's name,
        and might say that it knows no such job when it only misses the host's domain.
        """
        wanted = {str(each) for each in map(read_id, ids) if each}
        summaries = llq.read_summaries(self.ask("llq", *llq.SUMMARY_ARGUMENTS, timeout=timeout))
        steps = [each for each in summaries.steps if {str(each.id), each.id.submission_id} & wanted]
        return summaries._replace(steps=steps)
