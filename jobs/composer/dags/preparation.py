"""Readies a DAG's directory for a run: its rescue file, its scripts and its earlier output."""

import posixpath
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from django.conf import settings

from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.composer.files import kept_names
from jobs.composer.models import Job, Run
from jobs.pages import non_utf8
from scheduler.adapters.capabilities import Dags
from scheduler.model.commands import Command
from scheduler.model.dags import DagPlan, Rescue
from scheduler.model.errors import ClusterError, Conflict, Refused
from scheduler.workspace import git_status
from scheduler.workspace.folder import is_within
from scheduler.workspace.text_files import read_job_script


@dataclass(frozen=True)
class PreparedDag:
    events: Sequence[str] = ()  # These lines are for the run's timeline.
    # The suffix under which each earlier output of a node is to be kept, by the file's path.
    to_keep: Mapping[str, str] = field(default_factory=dict)


def rescue_of(job: Job) -> Rescue | None:
    """Return what the job's DAG could be continued from, which is read from the cluster."""
    if not job.is_dag:
        return None
    connection = connections.connect(job.cluster, job.owner)
    folder = connection.folder(job.directory)
    script = read_job_script(folder, job.script_path, settings.EDITOR_LIMIT_BYTES)
    return connection.adapter.require(Dags).rescue(job.as_submission(script.text))


def rescue_to_choose(job: Job) -> Rescue | None:
    """Return the rescue file that the user must be asked about before the job is submitted.

    If the files cannot be read now, the worker finds that out too, and never uses a file unasked.
    """
    with suppress(ClusterError):
        return None if job.is_active else rescue_of(job)
    return None


def described(rescue: Rescue) -> str:
    return (
        f"The DAG has the rescue file {non_utf8.readable(rescue.file)}, "
        f"with {rescue.done:,} of {rescue.total:,} nodes done."
    )


def prepare(run: Run, connection: Connection) -> PreparedDag:
    """Make the DAG ready to start where the user chose. Its own file is never changed."""
    if not run.is_dag:
        return PreparedDag()
    plan = connection.adapter.require(Dags).plan(run.as_submission(run.script_text))
    events = [_choose_start(run, plan, connection)]
    own = [path for path in plan.programs if is_within(path, run.directory)]
    events += [_mend(run, posixpath.relpath(path, run.directory), connection) for path in own]
    git_status.make_executable_unless_tracked(connection.transport.run, own)
    if plan.stale_locks:
        _run(connection, 'rm -f -- "$@"', *plan.stale_locks)
    ids = run.job.runs.filter(cluster=run.cluster).values_list("scheduler_id", "number")
    numbers = {job_id: number for job_id, number in ids if job_id}
    to_keep = {
        each.path: kept_names.suffix_of_node(numbers.get(each.dag_id, 0), each.job_id)
        if each.job_id
        else kept_names.suffix_before(run)
        for each in plan.outputs
    }
    return PreparedDag([non_utf8.readable(each) for each in events if each], to_keep)


def _mend(run: Run, path: str, connection: Connection) -> str:
    """Mend a node's script that was saved on Windows, and return the event that says so."""
    folder = connection.folder(run.directory)
    try:
        script = read_job_script(folder, path, settings.EDITOR_LIMIT_BYTES)
    except Refused:
        return ""  # It is a binary, or a link that leads out of the directory.
    if not (script.mended and script.text.startswith("#!")):
        return ""
    faults = " and ".join(script.mended)
    if git_status.is_tracked(connection.transport.run, folder.root, path):
        raise Refused(f"{path} has {faults}, and is in git, so Jobdeck does not mend it.")
    folder.write(path, [script.data])
    return f"{path} had {faults}, which a Unix shell cannot read. Jobdeck mended the file."


def _choose_start(run: Run, plan: DagPlan, connection: Connection) -> str:
    if (rescue := plan.rescue) is None:
        if run.from_rescue:
            raise Conflict("The DAG has no rescue file to continue from. Submit it from the start.")
        return ""
    if run.from_rescue is None:
        raise Conflict(
            f"{described(rescue)} Submit this job from its own page, and choose whether it "
            "continues from there or runs from the start."
        )
    if not run.from_rescue:
        return f"Runs from the start, without {rescue.file}"
    if rescue.unwritten:
        path = posixpath.join(posixpath.dirname(run.script_path), rescue.file)
        connection.folder(run.directory).write(path, [rescue.unwritten.encode()])
    return f"Continues from {rescue.file}, with {rescue.done:,} of {rescue.total:,} nodes done"


def _run(connection: Connection, script: str, *paths: str) -> None:
    connection.transport.run(Command(("bash", "-c", script, "jobdeck", *paths)))
