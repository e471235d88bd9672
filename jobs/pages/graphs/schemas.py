"""How the API gives a graph."""

from typing import Any

from ninja import Field, Schema

from jobs.pages.graphs.graph import Graph
from jobs.pages.pagination import Items, Window, items
from scheduler.model.dependencies import After
from scheduler.model.states import State


class NodeFilters(Window):
    state: State | None = None
    q: str = Field("", max_length=200, description="Words in the name, or the job's id")


class GraphNodeOut(Schema):
    key: str = Field(description="Links name the node by this")
    name: str
    state: str = Field(description="Empty for a job that you cannot see")
    note: str
    scheduler_id: str | None


class GraphLinkOut(Schema):
    """Each child waits for all the parents."""

    parents: list[str]
    children: list[str]
    after: After


class GraphOut(Items[GraphNodeOut]):
    counts: dict[State, int] = Field(description="Of all the nodes, whatever the filters")
    links: list[GraphLinkOut] = Field(description="All of them, whatever the filters")
    is_cut: bool


def graph_fields(graph: Graph, filters: NodeFilters) -> dict[str, Any]:
    listed = items(
        graph.matching(filters.state or "", filters.q),
        filters,
        lambda node: {
            "key": node.key,
            "name": node.name,
            "state": node.state,
            "note": node.note,
            "scheduler_id": node.job_id or None,
        },
    )
    return listed | {"counts": graph.progress.counts, "links": graph.links, "is_cut": graph.is_cut}
