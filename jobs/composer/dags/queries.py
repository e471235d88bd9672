"""The queries in which a worker reads a DAG's files as their owner.

Every page and client of a user shares one answer, so more viewers put no more load on a cluster.
"""

import posixpath
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.utils import timezone
from pydantic import TypeAdapter

from jobs.active.access.viewer import Viewer
from jobs.active.entries import from_records
from jobs.active.models import ClusterQuery, QueueEntry
from jobs.active.queries import topics
from jobs.active.queries.query_requests import Answer, QueryTopic
from jobs.clusters.connecting.connections import Connection
from jobs.composer import selectors
from jobs.composer.models import Job, Run
from scheduler.adapters.capabilities import Dags
from scheduler.model.dags import Dag
from scheduler.model.errors import Conflict, NotFound, TooLarge
from scheduler.model.records import JobRecord
from scheduler.model.states import State
from scheduler.workspace.text_files import read_job_script

MAX_NODES = 20_000
MAX_AGE = timedelta(minutes=5)
# The files are read for this long after the DAG's end, because a network file system is late.
FOLLOWED_AFTER_END = timedelta(seconds=30)


def of_job(job: Job) -> Answer[Dag]:
    """Return the DAG of the job's current run, or its file's if it has no such run."""
    if (run := job.current_run) and run.is_dag and run.scheduler_id:
        return of_run(run, job.owner)
    if not job.is_dag:
        raise Conflict("The job's script is not a DAG file on a cluster that runs those.")
    return OF_FILE.ask(job.owner, job.cluster, job.pk, again=True)


def of_run(run: Run, owner: User) -> Answer[Dag]:
    if not (run.is_dag and run.scheduler_id):
        raise Conflict(f"Run {run.number} has not submitted a DAG.")
    again = _is_followed(State(run.state), run.ended_at)
    return OF_RUN.ask(owner, run.cluster, run.pk, changed_at=run.ended_at, again=again)


def of_entry(entry: QueueEntry, viewer: Viewer) -> Answer[Dag]:
    if not viewer.owns(entry):
        raise PermissionDenied("Only a DAG's owner can see its nodes.")
    if not entry.runs_a_dag:
        raise Conflict(f"Job {entry.scheduler_id[:80]} does not run a DAG.")
    if (run := selectors.run_of_entry(viewer.user, entry.key)) and run.is_dag:
        return of_run(run, viewer.user)
    origin = topics.ask_about_job(entry, topics.ORIGIN, viewer)
    if origin.value is None:
        return Answer(None, origin.is_pending, origin.answered_at, origin.problem)
    again = _is_followed(State(entry.state), entry.ended_at)
    return OF_ENTRY.ask(
        viewer.user, entry.cluster, entry.key, changed_at=entry.ended_at, again=again
    )


def _is_followed(state: State, ended_at: datetime | None) -> bool:
    return not state.is_final or bool(ended_at and timezone.now() - ended_at < FOLLOWED_AFTER_END)


def _read_file(connection: Connection, query: ClusterQuery) -> Dag:
    job = selectors.get_job(query.user, query.subject)
    folder = connection.folder(job.directory)
    script = read_job_script(folder, job.script_path, settings.EDITOR_LIMIT_BYTES)
    return _within_limit(connection.adapter.require(Dags).outline(job.as_submission(script.text)))


def _read_run(connection: Connection, query: ClusterQuery) -> Dag:
    if (run := Run.objects.filter(pk=query.subject, job__owner=query.user).first()) is None:
        raise NotFound("This job has been deleted.")
    record = JobRecord(
        id=run.scheduler_id,
        submission_id=run.scheduler_id,
        state=State(run.state),
        started_at=run.started_at,
        directory=run.working_directory,
    )
    path = posixpath.join(run.directory, run.script_path)
    return _within_limit(connection.adapter.require(Dags).progress(record, path, run.script_text))


def _read_entry(connection: Connection, query: ClusterQuery) -> Dag:
    entry = QueueEntry.objects.filter(key=query.subject).first()
    origin = entry and topics.ORIGIN.ask(query.user, query.cluster, entry.key).value
    if not (entry and origin):
        raise NotFound("The scheduler no longer says which DAG file this job ran.")
    record = replace(from_records.as_record(entry), directory=origin.directory)
    return _within_limit(connection.adapter.require(Dags).progress(record, origin.script))


def _within_limit(dag: Dag) -> Dag:
    if len(dag.nodes) > MAX_NODES:
        raise TooLarge(f"The DAG has {len(dag.nodes):,} nodes. At most {MAX_NODES:,} are shown.")
    return dag


OF_FILE = QueryTopic("dag of file", TypeAdapter(Dag), _read_file, MAX_AGE)
OF_RUN = QueryTopic("dag of run", TypeAdapter(Dag), _read_run, MAX_AGE)
OF_ENTRY = QueryTopic("dag of entry", TypeAdapter(Dag), _read_entry, MAX_AGE)
ALL: list[QueryTopic[Any]] = [OF_FILE, OF_RUN, OF_ENTRY]
