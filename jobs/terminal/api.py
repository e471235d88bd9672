"""The API's routes that list, open and close terminals. `websocket` carries their bytes."""

from datetime import datetime
from typing import Any, Literal

from ninja import Field, Query, Router, Schema, Status
from pydantic import ConfigDict

from jobs import auditing
from jobs.composer.api.schemas import Key, Text
from jobs.pages import non_utf8
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest
from jobs.terminal import audit_subjects, closing, opening, selectors, statuses
from scheduler.model.errors import Refused

router = Router(tags=["terminals"])
routers = [router]


class NewTerminal(Schema):
    model_config = ConfigDict(extra="forbid")

    cluster: Text = Field("", description="It may be left out with entry")
    directory: Text = ""
    entry: Key | None = Field(None, description="The key of a running job of your own")


class TerminalOut(Schema):
    id: int
    socket: str = Field(alias="socket_path", description="The path of its WebSocket")
    cluster: str
    node: str = Field(description="The login node that keeps it")
    kind: Literal["login", "job", "top", "interactive"]
    name: str
    created_at: datetime
    ended_at: datetime | None
    end_reason: str


@router.get("terminals", response=Items[TerminalOut])
def list_terminals(request: UserRequest, window: Query[Window]) -> Any:
    listed = selectors.terminals_of(request.user)
    statuses.request_checks(listed)
    return items(listed, window)


@router.post("terminals", response={201: TerminalOut})
@auditing.action(audit_subjects.OPEN)
def open_terminal(request: UserRequest, new: NewTerminal) -> Any:
    if new.entry is None:
        if not new.cluster:
            raise Refused("Give a cluster, or the entry of a running job.")
        directory = non_utf8.native(new.directory)
        return Status(201, opening.on_login_node(request.user, new.cluster, directory))
    if new.directory:
        raise Refused("Give either directory or entry. A shell in a job starts in its directory.")
    return Status(201, opening.in_job(request.user, new.entry, cluster_id=new.cluster))


@router.delete("terminals/{int:id}", response={204: None})
@auditing.action(audit_subjects.CLOSE)
def close_terminal(request: UserRequest, id: int) -> Any:
    closing.close(selectors.get_terminal(request.user, id))
    return Status(204, None)
