"""The API's routes that are answered by a query to the cluster.

The answer comes from a worker, so a client may have to repeat the request until it is no longer
pending.
"""

from typing import Any

from ninja import Field, Query, Router, Schema

from jobs.active.api.schemas import AnswerOut, answer_fields
from jobs.active.api.viewers import watching_viewer
from jobs.active.entries import chains, dependencies, lookup
from jobs.active.entries.from_records import as_record
from jobs.active.queries import shell_commands, topics, usage_and_quota
from jobs.clusters.config import registry
from jobs.pages.graphs.schemas import GraphOut, NodeFilters, graph_fields
from jobs.pages.responses import UserRequest
from scheduler.model.dependencies import After
from scheduler.model.errors import Conflict
from scheduler.model.reports import Process
from scheduler.workspace.quota import Quota

router = Router(tags=["queue"])


class AttributesOut(AnswerOut):
    attributes: dict[str, str]


class ProcessesOut(AnswerOut):
    processes: list[Process]
    shell_command: str


# A user's usage and quota. The name of this class is that of a schema in openapi.json.
class StandingOut(AnswerOut):
    core_hours: float = Field(description="In the last 30 days")
    gpu_hours: float
    share: dict[str, str] = Field(description="For reading. The labels differ by scheduler")
    quotas: list[Quota]
    interactive_command: str


class RelativeOut(Schema):
    id: str
    name: str
    state: str = Field(description="Empty for a job that you cannot see")
    after: After
    children: list["RelativeOut"]


class TreeOut(Schema):
    earlier: list[RelativeOut] = Field(description="The jobs that it waits for, with theirs")
    later: list[RelativeOut] = Field(description="Those that wait for it")
    is_cut: bool


@router.get("queue/{cluster}/{id}/attributes", response=AttributesOut)
def get_attributes(request: UserRequest, cluster: str, id: str) -> Any:
    viewer = watching_viewer(request)
    entry = lookup.find(viewer, cluster, id)
    if entry.is_batch:
        raise Conflict("An array has no attributes of its own. Name one of its tasks.")
    answer = topics.ask_about_job(entry, topics.DETAILS, viewer)
    return answer_fields(answer) | {
        "attributes": dict(answer.value.attributes if answer.value else ())
    }


@router.get("queue/{cluster}/{id}/processes", response=ProcessesOut)
def get_processes(request: UserRequest, cluster: str, id: str) -> Any:
    viewer = watching_viewer(request)
    entry = lookup.find(viewer, cluster, id)
    if entry.is_batch or not entry.is_running:
        raise Conflict("Only a job or a task that is running has processes.")
    answer = topics.ask_about_job(entry, topics.PROCESSES, viewer)
    command = shell_commands.shell_in_job(viewer.clusters[cluster].adapter_class, as_record(entry))
    return answer_fields(answer) | {"processes": answer.value or [], "shell_command": command}


@router.get("queue/{cluster}/{id}/dependencies", response=TreeOut)
def get_dependencies(request: UserRequest, cluster: str, id: str) -> Any:
    viewer = watching_viewer(request)
    return dependencies.tree_of(lookup.find(viewer, cluster, id), viewer)


@router.get("queue/{cluster}/{id}/chain", response=GraphOut)
def get_chain_of_entry(
    request: UserRequest, cluster: str, id: str, filters: Query[NodeFilters]
) -> Any:
    viewer = watching_viewer(request)
    return graph_fields(chains.graph_of(lookup.find(viewer, cluster, id), viewer), filters)


@router.get("clusters/{id}/you", response=StandingOut, tags=["clusters"])
def get_usage_and_quota(request: UserRequest, id: str) -> Any:
    found = usage_and_quota.for_user(watching_viewer(request), registry.get(id, request.user))
    return answer_fields(found.share, found.quotas) | {
        "core_hours": found.core_hours,
        "gpu_hours": found.gpu_hours,
        "share": dict(found.share.value or ()),
        "quotas": found.quotas.value or [],
        "interactive_command": found.interactive_command,
    }
