"""Records the code that a run is submitted with, and reads it back."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

from django.forms import model_to_dict

from jobs.clusters.connecting.connections import Connection
from jobs.composer.files import own_folders
from jobs.composer.files.kept_names import RESULTS
from jobs.composer.models import CodeContent, CodeRecord, JobForm, Run
from jobs.composer.parameters import script_block
from jobs.composer.provenance import produced_files
from jobs.pages import non_utf8
from scheduler.checks.analysis.named_software import Software, SoftwareKind, find_software
from scheduler.chunks import in_chunks
from scheduler.model.errors import ClusterError
from scheduler.snapshots import client
from scheduler.snapshots.client import KnownFiles, Taken
from scheduler.snapshots.model import Contents, Snapshot

MAX_EARLIER_RUNS = 200  # So many of the owner's runs are used to recognise output.
MAX_LOG_PATTERNS = 50


@dataclass(frozen=True)
class PendingRecord:
    """A record that is stored only if its run is still to be submitted."""

    record: CodeRecord
    contents: Contents

    def save(self) -> None:
        self.record.save()
        job_id = self.record.run.job_id
        new = [
            CodeContent(job_id=job_id, digest=digest, compressed=zlib.compress(data))
            for digest, data in self.contents.items()
        ]
        CodeContent.objects.bulk_create(new, ignore_conflicts=True)


def before_submit(
    run: Run, connection: Connection, program_text: str, copies: Mapping[str, bytes]
) -> PendingRecord:
    """Take the run's snapshot. If that fails, the record says why, and the submit goes on.

    `program_text` is its shell script, and `copies` are the scripts that Jobdeck wrote for it.
    """
    record = CodeRecord(
        run=run,
        software=[[each.kind, each.name] for each in _software_in(program_text)],
        copies=non_utf8.throughout(
            [[path, data.decode(errors="surrogateescape")] for path, data in copies.items()],
            non_utf8.portable,
        ),
    )
    if run.repeats and (original := record_of(run.repeats)):
        record.form = original.form
    elif form := JobForm.objects.filter(job=run.job_id).first():
        record.form = model_to_dict(form, exclude=["id", "job", "saved_at"])
    try:
        taken = take(run, record, connection)
    except ClusterError as problem:
        record.problem = non_utf8.readable(str(problem))
        return PendingRecord(record, {})
    snapshot = taken.snapshot
    record.snapshot = non_utf8.throughout(asdict(snapshot), non_utf8.portable)
    record.commit, record.has_changes = snapshot.commit, bool(snapshot.files)
    return PendingRecord(record, taken.contents)


def take(
    run: Run, record: CodeRecord, connection: Connection, *, lists_left_out: bool = False
) -> Taken:
    """Take a snapshot of the run's directory as it is now."""
    earlier = Run.objects.filter(job__owner=run.job.owner_id, cluster=run.cluster)
    earlier = earlier.exclude(scheduler_id="").defer("script_text").order_by("-pk")
    runs = list(earlier[:MAX_EARLIER_RUNS])
    here = [each for each in runs if each.directory == run.directory]
    logs = dict.fromkeys(log.pattern for each in here for log in each.log_patterns)
    last = snapshot_in(record_of(here[0])) if here else None
    own_folder = record.own_folder
    known = KnownFiles(
        script=run.script_path,
        uploads=own_folders.inputs_in(own_folder) if own_folder else "",
        results=RESULTS if record.form and not own_folder else "",
        logs=list(logs)[:MAX_LOG_PATTERNS],
        busy_times=[
            (each.directory, *times) for each, times in produced_files.writing_times(runs).items()
        ],
        inputs=list(last.files) if last else [],
    )
    return client.take(connection.transport, run.directory, known, lists_left_out=lists_left_out)


def record_of(run: Run) -> CodeRecord | None:
    return CodeRecord.objects.filter(run=run).first()


def snapshot_in(record: CodeRecord | None) -> Snapshot | None:
    if record is None or record.snapshot is None:
        return None
    return Snapshot.from_json(non_utf8.throughout(record.snapshot, non_utf8.native))


def copies_in(record: CodeRecord) -> dict[str, bytes]:
    texts = non_utf8.throughout(record.copies, non_utf8.native)
    return {path: text.encode(errors="surrogateescape") for path, text in texts}


def contents_of(run: Run, digests: Iterable[str]) -> Contents:
    stored = CodeContent.objects.filter(job=run.job_id)
    return {
        each.digest: zlib.decompress(each.compressed)
        for some in in_chunks(list(digests))
        for each in stored.filter(digest__in=some)
    }


def why_no_snapshot(run: Run, record: CodeRecord | None) -> str:
    if record:
        return f"The code could not be recorded. {record.problem}" if record.problem else ""
    if run.job.is_app_session:
        return "The code of an app's session is not recorded."
    if run.attempted_at or run.scheduler_id:
        return "This run was submitted without a record of its code."
    return "The code is recorded when the run goes to the scheduler."


def software_of(run: Run, record: CodeRecord | None) -> list[Software]:
    """Return the software that the run names. A run without a record still has its script."""
    if record is None:
        return _software_in(run.script_text)
    return [Software(SoftwareKind(kind), name) for kind, name in record.software]


def _software_in(script: str) -> list[Software]:
    return find_software(script, script_block.shared_in(script))
