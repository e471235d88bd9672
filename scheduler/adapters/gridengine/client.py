"""Runs Grid Engine's programs for the adapter and its capabilities."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from scheduler.adapters.gridengine import ids
from scheduler.adapters.gridengine.listing import job_info, qacct, qstat
from scheduler.adapters.gridengine.listing.job_info import JobInfo
from scheduler.adapters.gridengine.states import HOLDS, is_held
from scheduler.adapters.shared.capabilities.history import MAX_PAST_JOBS
from scheduler.adapters.shared.client import SchedulerClient
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.chunks import in_chunks
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable
from scheduler.model.records import Listing

BATCH_SIZE = 10_000  # Linux allows an argument 128 KiB
# qacct selects by when a job started, which is unknown for one that has ended.
MAX_RUN_TIME = timedelta(days=14)


class Client(SchedulerClient):
    # The clients print times in their own zone, and cut long queue names even in XML.
    variables = {"TZ": "UTC", "LC_ALL": "C", "SGE_LONG_QNAMES": "-1"}

    def entries(
        self, users: str, *arguments: str, timeout: float = LISTING_TIMEOUT_SECONDS
    ) -> list[qstat.Entry]:
        return qstat.read_entries(self.ask("qstat", "-u", users, *arguments, timeout=timeout))

    def entries_of(
        self, known: Mapping[str, JobInfo], timeout: float = LISTING_TIMEOUT_SECONDS
    ) -> list[qstat.Entry]:
        """Return the list's entries for these jobs.

        Only the list has states, and it cannot be asked for by id, so it is asked for by owner.
        """
        entries = self.entries(owners(known), *qstat.ARGUMENTS, timeout=timeout) if known else []
        return [each for each in entries if each.job in known]

    def listing(
        self, entries: Sequence[qstat.Entry], known: Mapping[str, JobInfo], users: str
    ) -> Listing:
        holds = {}
        # A hold and a dependency have the same letters, and a job can have both.
        if any(is_held(each.letters) for each in entries):
            for letters, kind in HOLDS.items():
                holds[kind] = {each.key for each in self.entries(users, "-xml", "-s", letters)}
        return qstat.listing(entries, {job: each.errors for job, each in known.items()}, holds)

    def job_info(
        self, numbers: Iterable[str], timeout: float = LISTING_TIMEOUT_SECONDS
    ) -> dict[str, JobInfo]:
        found: dict[str, JobInfo] = {}
        for batch in in_chunks(sorted(filter(ids.SYNTAX.is_submission, numbers)), BATCH_SIZE):
            reply = self.ask("qstat", "-xml", "-j", ",".join(batch), timeout=timeout)
            found |= job_info.read_jobs(reply)
        return found

    def attempts(self, numbers: set[str], since: datetime | None) -> list[qacct.Attempt]:
        attempts = []
        for batch in in_chunks(sorted(numbers), BATCH_SIZE):
            try:
                attempts += qacct.read_attempts(self._accounting(batch, since).text)
            except Unreachable:  # the master has answered, so accounting is only too slow just now
                break
        return [each for each in attempts if each["jobnumber"] in numbers]

    def attempts_of_user(self, user: str, since: datetime) -> list[qacct.Attempt]:
        bounds = (qacct.OWNER_FIELD, user, _epoch(since), str(MAX_PAST_JOBS))
        reply = self.ask_through(qacct.SEARCH, "qacct", *bounds, timeout=LISTING_TIMEOUT_SECONDS)
        if reply.exit_code == qacct.NO_FILE:
            selection = ("-o", user, "-b", _earliest_start(since), "-j")
            reply = self.ask("qacct", *selection, timeout=LISTING_TIMEOUT_SECONDS)
        if reply.exit_code and not qacct.NO_RECORDS.search(reply.complaint):
            raise Unreachable(reply.complaint)
        return qacct.read_attempts(reply.text)

    def _accounting(self, numbers: Sequence[str], since: datetime | None) -> Reply:
        bounds = (qacct.JOB_FIELD, ",".join(numbers), _epoch(since), "0")
        reply = self.ask_through(qacct.SEARCH, "qacct", *bounds)
        if reply.exit_code != qacct.NO_FILE:
            return reply
        if len(numbers) == 1:
            return self.ask("qacct", "-j", *numbers)
        return self.ask("qacct", "-b", _earliest_start(since or datetime.now(UTC)), "-j")


def owners(known: Mapping[str, JobInfo]) -> str:
    names = {each.owner for each in known.values()}
    return ",".join(sorted(names)) if all(names) else "*"


def _epoch(moment: datetime | None) -> str:
    return str(int(moment.timestamp())) if moment else "0"


def _earliest_start(ended_since: datetime) -> str:
    return f"{ended_since.astimezone(UTC) - MAX_RUN_TIME:%Y%m%d%H%M}"
