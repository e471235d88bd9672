"""The schemas that several of the API's modules share, in this app and in My Jobs."""

from datetime import datetime
from typing import Any

from ninja import Field, Schema

from jobs.active.models import QueueEntry
from jobs.active.queries.query_requests import Answer
from scheduler.model.states import State


class EntryOut(Schema):
    key: int
    id: str = Field(validation_alias="scheduler_id")
    cluster: str
    name: str
    user: str
    group: str
    account: str
    queue: str
    state: State
    native_state: str
    reason: str
    cause: str
    obstacle: str = Field(description="What keeps it waiting, the same for every scheduler")
    exit_code: int | None
    signal: int | None
    task_count: int
    task_counts: dict[State, int] = Field(description="Of an array or batch as a whole, by state")
    matching_tasks: int | None = Field(
        None, description="Of an array in a folded list: how many tasks match, if only some do"
    )
    batch: str | None = Field(description="Of a task: the id of its array or batch")
    nodes: str
    node_count: int | None
    cpus: int | None
    memory_bytes: int | None
    gpus: int | None
    time_limit_seconds: int | None
    submitted_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    wait_seconds: int | None
    run_seconds: int | None
    cpu_seconds: int | None
    peak_memory_bytes: int | None
    efficiency: float | None = Field(description="The share of its cores' time that it used")
    site: str
    facts: dict[str, str] = Field(description="For reading. The labels differ by scheduler")

    @staticmethod
    def resolve_batch(entry: QueueEntry) -> str | None:
        return entry.submission_id if entry.batch_id else None

    @staticmethod
    def resolve_facts(entry: QueueEntry) -> dict[str, str]:
        return dict(entry.facts)


class AnswerOut(Schema):
    pending: bool = Field(description="The cluster is being asked. Ask again in a second")
    answered_at: datetime | None
    problem: str


def answer_fields(*answers: Answer[Any]) -> dict[str, Any]:
    """Return the fields of `AnswerOut` for a response that is made from these answers."""
    return {
        "pending": any(each.is_pending for each in answers),
        "answered_at": min(filter(None, (each.answered_at for each in answers)), default=None),
        "problem": " ".join(dict.fromkeys(each.problem for each in answers if each.problem)),
    }
