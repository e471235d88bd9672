"""The API's routes for the nodes of a DAG, its rescue file, and the jobs of a chain."""

from typing import Any

from ninja import Field, Query, Router, Schema

from jobs.active.access.viewer import Viewer
from jobs.active.api.schemas import AnswerOut, answer_fields
from jobs.active.api.viewers import watching_viewer
from jobs.active.entries import lookup
from jobs.active.models import QueueEntry
from jobs.active.queries.query_requests import Answer
from jobs.composer import selectors
from jobs.composer.chains import graphs as chain_graphs
from jobs.composer.dags import graphs, preparation, queries
from jobs.composer.models import Run
from jobs.pages.graphs.schemas import GraphOut, NodeFilters, graph_fields
from jobs.pages.responses import UserRequest
from scheduler.model.dags import Dag, Rescue
from scheduler.model.errors import NotFound

router = Router(tags=["jobs"])


class DagOut(GraphOut, AnswerOut):
    file: str
    errors: str = Field(description="What DAGMan has logged about a failure")


class RescueOut(Schema):
    file: str
    done: int = Field(description="How many nodes it lets the next run skip")
    total: int


@router.get("jobs/{int:id}/dag", response=DagOut)
def get_dag(request: UserRequest, id: int, filters: Query[NodeFilters]) -> Any:
    job = selectors.get_job(request.user, id)
    return _described(queries.of_job(job), job.current_run, watching_viewer(request), filters)


@router.get("jobs/{int:id}/runs/{int:number}/dag", response=DagOut)
def get_dag_of_run(request: UserRequest, id: int, number: int, filters: Query[NodeFilters]) -> Any:
    run = selectors.get_run(request.user, id, number)
    return _described(queries.of_run(run, request.user), run, watching_viewer(request), filters)


@router.get("queue/{cluster}/{id}/dag", response=DagOut, tags=["queue"])
def get_dag_of_entry(
    request: UserRequest, cluster: str, id: str, filters: Query[NodeFilters]
) -> Any:
    viewer = watching_viewer(request)
    entry = lookup.find(viewer, cluster, id)
    return _described(queries.of_entry(entry, viewer), entry, viewer, filters)


@router.get("jobs/{int:id}/rescue", response=RescueOut)
def get_rescue(request: UserRequest, id: int) -> Rescue:
    if rescue := preparation.rescue_of(selectors.get_job(request.user, id)):
        return rescue
    raise NotFound("The job has no rescue file to continue from.")


@router.get("jobs/{int:id}/chain", response=GraphOut)
def get_chain(request: UserRequest, id: int, filters: Query[NodeFilters]) -> Any:
    return graph_fields(chain_graphs.graph_of(selectors.get_job(request.user, id)), filters)


def _described(
    answer: Answer[Dag], job: Run | QueueEntry | None, viewer: Viewer, filters: NodeFilters
) -> dict[str, Any]:
    dag = answer.value
    own = {"file": dag.file if dag else "", "errors": dag.problem if dag else ""}
    return graph_fields(graphs.graph_of(dag, job, viewer), filters) | answer_fields(answer) | own
