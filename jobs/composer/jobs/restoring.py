"""Makes a new job, in a directory of its own, from the code that a run recorded."""

import glob
import posixpath
import shlex
from contextlib import suppress
from dataclasses import replace

from django.conf import settings

from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.composer.files import directories
from jobs.composer.models import Job, JobForm, Recipe, Run
from jobs.composer.provenance.run_facts import RunFacts
from jobs.pages import changes
from scheduler.model.errors import NotFound, Refused
from scheduler.snapshots import client
from scheduler.snapshots.client import Restored
from scheduler.snapshots.model import Snapshot
from scheduler.workspace.folder import Folder, is_within
from scheduler.workspace.text_files import read_job_script


def into_new_job(facts: RunFacts) -> tuple[Job, Restored]:
    """Return the new job, and how its files differ from those that the run had."""
    run, snapshot, record = facts.run, facts.snapshot, facts.record
    assert snapshot
    assert record
    connection = connections.connect(run.cluster, run.job.owner)
    recipe = {field.name: getattr(run, field.name) for field in Recipe._meta.fields}
    job = Job(owner=run.job.owner, project_id=run.job.project_id, **recipe)
    job.name = f"{run.name[:170]} (as run {run.number})"
    results = []

    def fill(draft: Folder) -> None:
        results.append(_restore(facts, snapshot, draft, connection))

    with directories.make_filled_directory(connection, job, fill) as folder:
        job.directory = posixpath.join(folder.root, snapshot.prefix).rstrip("/")
        job.save()
        job.made_directories.create(cluster=job.cluster, path=folder.root)
        if record.form:
            JobForm.objects.create(job=job, **record.form)
    changes.announce(changes.JOBS, user=job.owner_id)
    return job, results[0]


def _restore(
    facts: RunFacts, snapshot: Snapshot, draft: Folder, connection: Connection
) -> Restored:
    run = facts.run
    original = client.pattern_for({snapshot.root, run.directory}, connection.files.home())
    restored = client.restore(
        connection.transport,
        snapshot,
        facts.contents,
        draft.root,
        folders={posixpath.join(snapshot.prefix, each) for each in _folders_needed(run)},
        original=original,
        limit_bytes=settings.COPY_LIMIT_BYTES,
    )
    script = posixpath.join(snapshot.prefix, run.script_path)
    if not run.script_copy:
        _write_script(draft, script, run.script_text)
        restored.missing.pop(script, "")
    arguments = shlex.join([*run.options.arguments, *run.options.script_arguments])
    texts = {script: run.script_text, "Job Options": arguments}
    naming = [name for name, text in texts.items() if original.search(text)]
    return replace(restored, naming_original=sorted({*naming, *restored.naming_original}))


def _folders_needed(run: Run) -> set[str]:
    """Return the job's directory and those of its logs, which git may not have had."""
    parents = {posixpath.dirname(each.pattern) for each in run.log_patterns}
    inside = (each for each in parents if is_within(each, run.directory))
    return {".", *(posixpath.relpath(x, run.directory) for x in inside if not glob.has_magic(x))}


def _write_script(draft: Folder, path: str, text: str) -> None:
    """Write the script as it was submitted, unless the snapshot has given it that text."""
    with suppress(Refused):
        if read_job_script(draft, path, settings.EDITOR_LIMIT_BYTES).text == text:
            return
    with suppress(NotFound):
        draft.remove(path)
    draft.write(path, [text.encode()], mode=0o777)
