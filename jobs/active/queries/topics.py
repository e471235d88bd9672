"""The topics on which a user can query a cluster: one of their jobs, or their own account."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from django.core.exceptions import PermissionDenied
from pydantic import TypeAdapter

from jobs.active.access.viewer import Viewer
from jobs.active.entries import from_records, reused_ids
from jobs.active.models import ClusterQuery, QueueEntry
from jobs.active.queries.query_requests import MIN_INTERVAL, Answer, QueryTopic
from jobs.clusters.connecting.connections import Connection
from jobs.clusters.users import identities
from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import (
    FairShare,
    JobDetails,
    JobOrigin,
    Processes,
    SpooledOutput,
)
from scheduler.model.errors import NotFound
from scheduler.model.records import Facts, JobRecord
from scheduler.model.reports import Details, Origin, Process
from scheduler.model.requests import Stream
from scheduler.workspace.logs import terminal_text
from scheduler.workspace.quota import Quota, read_quotas

T = TypeVar("T")
MINUTE = timedelta(minutes=1)


def ask_about_job(
    entry: QueueEntry, topic: QueryTopic[T], viewer: Viewer, *, again: bool = False
) -> Answer[T]:
    """Return the latest answer about one of the user's jobs, and send the query if it is due."""
    if not viewer.owns(entry):
        raise PermissionDenied("Only a job's owner can ask the scheduler about it.")
    return topic.ask(
        viewer.user, entry.cluster, entry.key, changed_at=entry.changed_at, again=again
    )


def _for_job(ask: Callable[[Adapter, JobRecord], T]) -> Callable[[Connection, ClusterQuery], T]:
    """Turn a function of an adapter and a job into one that answers a query about an entry."""

    def fetch(connection: Connection, query: ClusterQuery) -> T:
        if (entry := QueueEntry.objects.filter(key=query.subject).first()) is None:
            raise NotFound("The job is no longer listed under this id.")
        if reused_ids.has_successor(entry):
            raise NotFound("The scheduler cannot be asked: this id now belongs to another job.")
        return ask(connection.adapter, from_records.as_record(entry))

    return fetch


def _spooled(stream: Stream, adapter: Adapter, job: JobRecord) -> str:
    return terminal_text(adapter.require(SpooledOutput).spooled_output(job, stream))


def _share(connection: Connection, query: ClusterQuery) -> Facts:
    user = identities.of(query.user, connection.cluster).name
    return connection.adapter.require(FairShare).own_share(user)


def _quotas(connection: Connection, _: ClusterQuery) -> tuple[Quota, ...]:
    directories = [connection.files.home(), connection.jobs_directory()]
    return read_quotas(connection.transport.run, directories)


DETAILS = QueryTopic(
    "details",
    TypeAdapter(Details),
    _for_job(lambda adapter, job: adapter.require(JobDetails).details(job)),
    MINUTE,
)
ORIGIN = QueryTopic(
    "origin",
    TypeAdapter(Origin),
    _for_job(lambda adapter, job: adapter.require(JobOrigin).origin(job)),
    10 * MINUTE,
)
PROCESSES: QueryTopic[tuple[Process, ...]] = QueryTopic(
    "processes",
    TypeAdapter(tuple[Process, ...]),
    _for_job(lambda adapter, job: adapter.require(Processes).processes(job)),
    MINUTE / 2,
)
SPOOLED = {
    stream: QueryTopic(stream, TypeAdapter(str), _for_job(partial(_spooled, stream)), MIN_INTERVAL)
    for stream in Stream
}
SHARE: QueryTopic[Facts] = QueryTopic("share", TypeAdapter(Facts), _share, 5 * MINUTE)
QUOTAS: QueryTopic[tuple[Quota, ...]] = QueryTopic(
    "quotas", TypeAdapter(tuple[Quota, ...]), _quotas, 5 * MINUTE
)

ALL: list[QueryTopic[Any]] = [DETAILS, ORIGIN, PROCESSES, SHARE, QUOTAS, *SPOOLED.values()]
