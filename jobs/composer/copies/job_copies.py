"""Says which files a copy of a job can take, and which environments a copy lacks."""

from jobs.clusters.connecting.connections import Connection
from jobs.composer.copies.contents import Contents
from jobs.composer.files import directories
from jobs.composer.models import Job, JobForm
from jobs.pages import non_utf8
from scheduler.transports.files import FileInfo


def of_job(job: Job, target: Connection) -> Contents:
    """Return the job's files without its logs and results, for a copy on the target's cluster."""
    folder = directories.existing_folder_of(job)
    manifest = JobForm.objects.filter(job=job).values_list("manifest", flat=True).first() or ""
    return Contents(
        folder,
        [job.script_path, non_utf8.native(manifest)],
        directories.output_filter(job),
        is_same_machine=folder.files is target.files,
    )


def environments_left_out(contents: Contents, taken: list[FileInfo]) -> list[str]:
    names = {entry.name for entry in taken}
    left_out = (item.entry.name for item in contents.items if item.reason)
    return [non_utf8.portable(name) for name in left_out if name not in names]
