"""Records the files that were written while a run ran, and says what has become of them."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.db import transaction
from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from jobs.active.models import QueueEntry
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.composer.files.kept_names import RESULTS, in_kept_folder, suffix_of
from jobs.composer.models import ChildJob, EndRecord, Run, RunEvent
from jobs.composer.output.job_logs import ROUNDING_MARGIN, has_started
from jobs.pages import non_utf8
from scheduler.model.errors import ClusterError
from scheduler.model.states import FINAL_STATES
from scheduler.workspace import written_files
from scheduler.workspace.logs import is_log
from scheduler.workspace.written_files import WrittenFile

MAX_FILES = 1000
MAX_OTHER_RUNS = 50
RECORDED_BEFORE_A_SUBMIT = 3
LATE_AFTER = timedelta(minutes=10)


class Condition(StrEnum):
    UNCHANGED = "unchanged"
    RENAMED = "renamed"  # A later submit has kept it under another name.
    CHANGED = "changed"
    REMOVED = "removed"


@dataclass(frozen=True)
class ProducedFile:
    """Its paths begin at the run's directory. The size and time are those at the run's end."""

    path: str
    size: int
    modified: float
    condition: Condition
    place: str = ""  # This is where the run's version is now, if it still exists.
    changed_by: Run | None = None


def writing_times(runs: Sequence[Run]) -> dict[Run, tuple[float, float]]:
    """Return the times between which each run may have written its files, where they are known."""
    ids = [run.pk for run in runs]
    recorded = dict(EndRecord.objects.filter(run__in=ids).values_list("run", "recorded_at"))
    # If the scheduler does not say when a job ended, that is when a poll found it gone.
    endings = RunEvent.objects.filter(run__in=ids, state__in=FINAL_STATES).exclude(run__command="")
    noticed = dict(endings.values_list("run", "at"))
    children = ChildJob.objects.filter(run__in=ids).order_by().values_list("run")
    last_child = dict(children.annotate(end=Max("ended_at")))
    times = {}
    for run in runs:
        ended = (run.ended_at or noticed.get(run.pk)) if run.is_final else timezone.now()
        ended = max(filter(None, [ended, last_child.get(run.pk)]), default=None)
        # A short job can leave the queue before any poll sees it start.
        if ended and (run.started_at or (run.is_final and has_started(run))):
            end = _with_margin(ended, recorded.get(run.pk))
            times[run] = (_start_of(run).timestamp(), end.timestamp())
    return times


def _start_of(run: Run) -> datetime:
    """The portal's own times narrow the margins, unless they show that its clock is off."""
    submitted = run.attempted_at or run.created_at
    if run.restarts or not run.started_at:
        return submitted
    if abs(run.started_at - submitted) < ROUNDING_MARGIN:
        return submitted
    return run.started_at - ROUNDING_MARGIN


def _with_margin(ended: datetime, recorded_at: datetime | None) -> datetime:
    latest = ended + ROUNDING_MARGIN
    return recorded_at if recorded_at and ended <= recorded_at < latest else latest


def record_end_of(run_id: int) -> None:
    runs = Run.objects.select_related("job__owner").defer("script_text")
    if run := runs.filter(pk=run_id, job__is_app_session=False).first():
        with suppress(ClusterError):  # It is tried again when someone asks for the files.
            record(run, connections.connect(run.cluster, run.job.owner))


def record_before(run: Run, connection: Connection) -> None:
    """Make the records that the directory's last runs lack, before `run` changes their files."""
    ended = _beside(run).filter(state__in=FINAL_STATES).order_by("-pk")
    with suppress(ClusterError):
        for each in ended[:RECORDED_BEFORE_A_SUBMIT]:
            record(each, connection)


def has_ended(run: Run) -> bool:
    """Tell whether the run is over, with all the jobs that it has submitted."""
    return run.is_final and not run.job.unfinished_runs.filter(pk=run.pk).exists()


def record(run: Run, connection: Connection) -> EndRecord | None:
    """Return the record of a run that has ended, after making it if need be."""
    if not has_ended(run):
        return None
    if known := EndRecord.objects.filter(run=run).first():
        return known
    made = EndRecord(run=run, peak_memory_bytes=_peak_in_history(run))
    if run.scheduler_id and (times := writing_times([run]).get(run)):
        found, made.is_partial = written_files.between(
            connection.transport.run, run.directory, *times
        )
        others = [each for other in overlapping(run) for each in other.log_patterns]
        patterns = run.log_patterns
        own = [
            each
            for each in found
            if not is_log(place := f"{run.directory}/{each.path}", others)
            or is_log(place, patterns)
        ]
        made.is_partial |= len(own) > MAX_FILES
        made.files = [[non_utf8.portable(x.path), x.size, x.modified] for x in own[:MAX_FILES]]
    else:
        made.is_partial = bool(run.scheduler_id) and has_started(run)
    with transaction.atomic():
        if not Run.objects.select_for_update().filter(pk=run.pk, state=run.state).first():
            return None  # The run has been requeued or deleted meanwhile.
        if known := EndRecord.objects.filter(run=run).first():
            return known
        made.save()
    return made


def overlapping(run: Run) -> list[Run]:
    """Return the owner's other runs that ran in the same directory at the same time."""
    if not (run.started_at and run.ended_at):
        return []
    start, end = run.started_at, run.ended_at
    has_lasted = ~Q(state__in=FINAL_STATES) | Q(ended_at__gt=start)
    meanwhile = _beside(run).filter(has_lasted, started_at__lt=end)
    return list(meanwhile[:MAX_OTHER_RUNS])


def is_late(record: EndRecord, run: Run) -> bool:
    ended = run.children.aggregate(last=Max("ended_at"))["last"]
    ended = max(filter(None, [ended, run.ended_at]), default=None)
    return bool(ended and record.recorded_at - ended > LATE_AFTER)


def files_in(record: EndRecord) -> list[WrittenFile]:
    return [WrittenFile(non_utf8.native(path), size, at) for path, size, at in record.files]


def as_they_are_now(
    run: Run, files: Sequence[WrittenFile], connection: Connection
) -> list[ProducedFile]:
    """Look at the files with one command, and say whether each still holds what the run wrote."""
    if not files:
        return []
    places = {each.path: list(_places_of(each.path, run)) for each in files}
    asked = [place for each in places.values() for place in each]
    now = written_files.look_at(connection.transport.run, run.directory, asked)
    later = list(_beside(run).filter(pk__gt=run.pk).order_by("pk")[:MAX_OTHER_RUNS])
    times = writing_times([run, *later])
    end = times.pop(run, (0, 0))[1]

    def describe(file: WrittenFile) -> ProducedFile:
        facts = (file.path, file.size, file.modified)
        for found in filter(None, map(now.get, places[file.path])):
            is_same = (found.size, found.modified) == (file.size, file.modified)
            # A network file system can show a file's last writes only after it was recorded.
            if is_same or file.modified < found.modified <= end:
                condition = Condition.UNCHANGED if found.path == file.path else Condition.RENAMED
                return ProducedFile(file.path, found.size, found.modified, condition, found.path)
        if (present := now.get(file.path)) is None:
            return ProducedFile(*facts, Condition.REMOVED)
        writers = [each for each, (a, b) in times.items() if a <= present.modified <= b]
        return ProducedFile(
            *facts, Condition.CHANGED, "", writers[0] if len(writers) == 1 else None
        )

    return list(map(describe, files))


def _places_of(path: str, run: Run) -> Iterator[str]:
    """Yield the file's own path, and those that a later submit may have renamed it to."""
    suffix, names = suffix_of(run), path.split("/")
    yield from (path, path + suffix, in_kept_folder(path) + suffix)
    for at, name in enumerate(names[:-1]):
        if name == RESULTS:
            yield posixpath.join(*names[:at], name + suffix, *names[at + 1 :])


def peak_memory_of(run: Run) -> int | None:
    """Return the most memory that the run took, which for an array is that of its largest task."""
    kept = EndRecord.objects.filter(run=run).values_list("peak_memory_bytes", flat=True)
    return _peak_in_history(run) or kept.first()


def _peak_in_history(run: Run) -> int | None:
    if not run.entry_key:
        return None
    entries = QueueEntry.objects.filter(Q(key=run.entry_key) | Q(batch=run.entry_key))
    peak: int | None = entries.aggregate(peak=Max("peak_memory_bytes"))["peak"]
    return peak


def _beside(run: Run) -> QuerySet[Run]:
    runs = Run.objects.filter(
        job__owner=run.job.owner_id, cluster=run.cluster, directory=run.directory
    )
    return runs.exclude(pk=run.pk).select_related("job").defer("script_text")
