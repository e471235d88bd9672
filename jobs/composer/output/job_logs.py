"""Decides which of the files that match a job's log names really hold that job's output.

Names such as out.txt are used again, by later runs and from a shell. A run has a record of its
files from before and after it ran. For any other job, only modification times can be compared.
"""

import glob
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

from django.db.models import Q

from jobs.active.entries import periods
from jobs.active.entries.from_records import NUMBER
from jobs.active.models import QueueEntry
from jobs.composer.files import kept_names
from jobs.composer.models import LogRecord, Run
from jobs.pages import non_utf8
from scheduler.adapters.shared.states import WAITING
from scheduler.model.requests import LogPattern, Stream
from scheduler.model.states import State
from scheduler.notation import hostlists
from scheduler.transports.files import Files
from scheduler.workspace.logs import Log, checksum, find_logs, fixed_parts, is_log, read_tail

# A job that is killed goes on writing after its end, and a file server's clock may be off.
LATE_WRITE_MARGIN = timedelta(seconds=90)
ROUNDING_MARGIN = timedelta(seconds=2)  # Schedulers give times in whole seconds.
LAST_LINES = 20
MAX_LATER_RUNS = 20  # At most this many later runs are checked for writes to a run's file.


@dataclass(frozen=True)
class FoundLogs:
    """The files that match a job's log names, sorted by whether they still hold its output."""

    own: list[Log] = field(default_factory=list)
    # These are the logs in `own` that were changed after the job had ended.
    doubtful: list[Log] = field(default_factory=list)
    overwritten: list[Log] = field(default_factory=list)

    def caveat(self, log: Log) -> str:
        """Return why the file may not hold the job's output, or an empty string if it does."""
        name = non_utf8.readable(posixpath.basename(log.place))
        if log in self.overwritten:
            return (
                f"{name} has been overwritten since this job ended, from a shell or by another "
                "job. It no longer holds this job's output."
            )
        if log in self.doubtful:
            return f"{name} was changed after this job had ended, and may hold another's output."
        return ""


@dataclass(frozen=True)
class Excerpt:
    text: str = ""
    caveat: str = ""


@dataclass(frozen=True)
class JobLogs:
    """The logs of a run, of one of its tasks, or of a job from a shell."""

    files: Files
    patterns: Sequence[LogPattern]
    job: Run | QueueEntry  # The files' times are compared with the times of this job.
    run: Run | None = None

    @classmethod
    def of_run(cls, files: Files, run: Run) -> "JobLogs":
        return cls(files, run.log_patterns, run, run)

    def find(self) -> FoundLogs:
        if not has_started(self.job):
            return FoundLogs()
        found, kept = FoundLogs(), {log.path: log for log in self._renamed_logs()}
        for log in kept.values():
            self._classify_by_record(found, log)
        for log in find_logs(self.files, self.patterns):
            if log.path not in kept and not self._is_from_before(log):
                self._classify(found, self._from_own_start(log))
        found.own.sort(key=lambda log: (len(log.path), log.path))
        return replace(found, own=self._without_lookalikes(found.own))

    def only(self, path: str) -> "JobLogs":
        """Return these logs narrowed to one path, or to nothing if that is not one of the job's."""
        stream = next((each.stream for each in self.patterns if is_log(path, [each])), None)
        return replace(self, patterns=[LogPattern(stream, glob.escape(path))] if stream else [])

    def end_of(self, stream: Stream, lines: int | None = None) -> Excerpt:
        """Return the end of a stream. Errors that have no file of their own are in the output."""
        found = self.find()
        logs = [*found.own, *found.overwritten]
        for log in [
            each for kind in (stream, Stream.OUTPUT) for each in logs if each.stream is kind
        ][:2]:
            if log in found.overwritten:
                return Excerpt("", found.caveat(log))
            tail = read_tail(self.files, log)
            text = tail.lines + tail.unfinished_line
            if lines is None:
                return Excerpt(text, found.caveat(log))
            if text.strip():
                last = text.rstrip().split("\n")[-lines:]
                return Excerpt("\n".join(each[:1000] for each in last), found.caveat(log))
        return Excerpt()

    @cached_property
    def _record(self) -> LogRecord:
        return (self.run and LogRecord.objects.filter(run=self.run).first()) or LogRecord()

    def _without_lookalikes(self, logs: list[Log]) -> list[Log]:
        """Drop the files that match a pattern such as %N.out but lack the node's name."""
        if len(logs) < 2 or self.job.task_counts or self.job.restarts:
            return logs
        nodes = [each.partition(".")[0] for each in hostlists.expand(self.job.nodes)[:1]]
        named = [log for log in logs if any(each in posixpath.basename(log.path) for each in nodes)]
        streams = {log.stream for log in named}
        return [log for log in logs if log in named or log.stream not in streams]

    def _renamed_logs(self) -> list[Log]:
        job, is_a_node = self.job, False
        if self.run and self.run.is_final:
            suffix = kept_names.suffix_of(self.run)
        elif isinstance(job, QueueEntry) and job.dag_id and not job.is_active:
            suffix, is_a_node = kept_names.suffix_of_node("[0-9]*", job.submission_id), True
        else:
            return []
        patterns = [replace(each, pattern=each.pattern + suffix) for each in self.patterns]
        if is_a_node or self._record.is_kept_in_folder:
            patterns += [
                replace(each, pattern=kept_names.in_kept_folder(each.pattern)) for each in patterns
            ]
        return [
            self._from_own_start(replace(log, path=kept_names.original_of(log.path)))
            for log in find_logs(self.files, patterns)
        ]

    def _is_from_before(self, log: Log) -> bool:
        """Return whether the log is an earlier job's file, which this job has not written to."""
        if kept_names.original_of(log.path) != log.path:
            return True
        if (before := self._record.before) is not None:
            return bool(before.get(non_utf8.portable(log.path)) == [log.size, log.modified])
        started_at = self.job.started_at
        is_old = started_at and _changed_at(log) < started_at - LATE_WRITE_MARGIN
        return bool(is_old and not self.job.restarts and not self._has_own_id(log))

    def _from_own_start(self, log: Log) -> Log:
        """Skip what the file already held, if the run appends to its logs."""
        size, _ = (self._record.before or {}).get(non_utf8.portable(log.path), (0, 0))
        return replace(log, start=size) if self._record.appends and size <= log.size else log

    def _classify(self, found: FoundLogs, log: Log) -> None:
        """Add the log to the job's own, doubtful or overwritten logs, or to none of them."""
        after, name = self._record.after, non_utf8.portable(log.path)
        if not State(self.job.state).is_final:
            found.own.append(log)
        elif self._is_replaced_by_a_later_run(log):
            # The later run may have written the file before this run's end was seen and recorded.
            found.overwritten.extend([log] if after is None or name in after else [])
        elif after and after.get(name):
            self._classify_by_record(found, log)
        elif self._has_own_id(log):
            found.own.append(log)
        elif after and name not in after:
            # The record lacks this file. Either a network file system showed it late, or a later
            # job wrote it.
            found.own.extend([] if self._is_changed_after(log, ROUNDING_MARGIN) else [log])
        elif self._is_written_by_a_later_job(log):
            found.overwritten.append(log)
        else:
            found.own.append(log)
            found.doubtful.extend([log] if self._is_changed_after(log, LATE_WRITE_MARGIN) else [])

    def _classify_by_record(self, found: FoundLogs, log: Log) -> None:
        at_end = (self._record.after or {}).get(non_utf8.portable(log.path))
        part = self._part_as_recorded(log, *at_end) if at_end else log
        (found.own if part else found.overwritten).append(part or log)

    def _part_as_recorded(
        self, log: Log, size: int, modified: float, known: int | None
    ) -> Log | None:
        """Return the run's part of the log, or None if the file no longer begins with that part."""
        if (log.size, log.modified) == (size, modified):
            return log
        if log.size < size:
            return None
        is_late = self._record.appends or self._is_changed_after(log, ROUNDING_MARGIN)
        if known is not None:
            is_intact = checksum(self.files, log, size) == known
        else:
            is_intact = self._record.appends or self._has_own_id(log) or not is_late
        if not is_intact:
            return None
        return replace(log, end=size) if is_late and log.size > size else log

    def _has_own_id(self, log: Log) -> bool:
        """Return whether the log's name contains the job's id.

        Such a name is not used again, so a later time only means that the file was copied or
        touched.
        """
        number = NUMBER.search(self.job.scheduler_id)
        # A wildcard's part of the name is ignored, because a task's number may happen to equal the
        # id.
        fixed = fixed_parts(log.path, self.run.log_patterns if self.run else ())
        name = "*".join(fixed).removeprefix(re.sub(r"[*?[]", "_", self.job.directory))
        return bool(number and re.search(rf"(?<![0-9])0*{number[0]}(?![0-9])", name))

    def _is_changed_after(self, log: Log, margin: timedelta) -> bool:
        return bool(self.job.ended_at and _changed_at(log) > self.job.ended_at + margin)

    def _is_replaced_by_a_later_run(self, log: Log) -> bool:
        for record, patterns in self._later_records:
            has_the_name = any(each.pattern == glob.escape(log.path) for each in patterns)
            # A file that matches a wildcard may belong to a task that the later run did not
            # include.
            is_meant = has_the_name or (
                self._is_changed_after(log, ROUNDING_MARGIN) and is_log(log.path, patterns)
            )
            started_at = record.run.started_at
            is_as_before = record.before.get(non_utf8.portable(log.path)) == [
                log.size,
                log.modified,
            ]
            if is_meant and not is_as_before and started_at and _changed_at(log) >= started_at:
                return True
        return False

    @cached_property
    def _later_records(self) -> list[tuple[LogRecord, list[LogPattern]]]:
        """The log records and patterns of the owner's later runs in this directory.

        Only runs that started after this run had ended, and that do not append, are included.
        """
        if not (self.run and (ended_at := self.run.ended_at)):
            return []
        # Times are in whole seconds, so within one second the order of submission decides.
        is_later = Q(run__started_at__gt=ended_at) | Q(
            run__started_at=ended_at, run__gt=self.run.pk
        )
        records = LogRecord.objects.filter(
            is_later,
            run__job__owner=self.run.job.owner_id,
            run__cluster=self.run.cluster,
            run__directory=self.run.directory,
            appends=False,
            before__isnull=False,
        ).exclude(run=self.run)
        records = records.select_related("run").defer("after", "run__script_text")
        first = records.order_by("run__started_at")[:MAX_LATER_RUNS]
        return [(each, each.run.log_patterns) for each in first]

    def _is_written_by_a_later_job(self, log: Log) -> bool:
        at = _changed_at(log)
        for run in self._later_runs:
            # A file that matches a wildcard may belong to a task that the later run did not
            # include.
            has_the_name = any(each.pattern == glob.escape(log.path) for each in run.log_patterns)
            is_since = (
                run.started_at
                and at >= run.started_at
                and self._is_changed_after(log, ROUNDING_MARGIN)
            )
            if has_the_name or (is_since and is_log(log.path, run.log_patterns)):
                return True
        if not self._is_changed_after(log, ROUNDING_MARGIN):
            return False
        is_long_after = self._is_changed_after(log, LATE_WRITE_MARGIN)
        return any(
            (is_long_after or name == self.job.name)
            and start <= at <= (end or at) + LATE_WRITE_MARGIN
            for name, start, end in self._later_entries
        )

    @cached_property
    def _later_runs(self) -> list[Run]:
        """The job's later runs that started without renaming or recording the existing logs."""
        if self.run is None:
            return []
        runs = Run.objects.filter(
            job=self.run.job_id, number__gt=self.run.number, started_at__isnull=False
        )
        with_record = LogRecord.objects.filter(run__in=runs, before__isnull=False)
        return list(runs.exclude(pk__in=with_record.values("run")).defer("script_text"))

    @cached_property
    def _later_entries(self) -> list[tuple[str, datetime, datetime | None]]:
        """The same user's jobs that started in the same directory after this one had ended."""
        job = self.job
        user = job.account_name if isinstance(job, Run) else job.user
        later = QueueEntry.objects.filter(
            cluster=job.cluster, user=user, directory=job.directory, started_at__gte=job.ended_at
        ).exclude(scheduler_id=job.scheduler_id)
        assert job.ended_at
        parts = (periods.on_nodes_now(later), periods.ended_since(later, job.ended_at))
        rows = (row for part in parts for row in part.values_list("name", "started_at", "ended_at"))
        return [(name, start, end) for name, start, end in rows if start]


def has_started(job: Run | QueueEntry) -> bool:
    may_never_have = job.state in (State.SUBMITTING, State.CANCELLED, *WAITING)
    if job.started_at or job.restarts or not may_never_have:
        return True
    return isinstance(job, Run) and job.events.filter(state=State.RUNNING).exists()


def _changed_at(log: Log) -> datetime:
    return datetime.fromtimestamp(log.modified, UTC)
