"""A terminal's WebSocket, whose binary frames are the terminal's bytes in both directions.

The text frame `{"cols": N, "rows": N}` resizes the terminal. A client that names itself with
`?viewer=`, as the page does, also gets the pty host's messages as text frames. It sends
`{"shown": OFFSET}` as it draws, and resumes with `?offset=`.
"""

import asyncio
import json
import socket
import time
from contextlib import closing, suppress
from weakref import WeakValueDictionary

from django.contrib.auth.models import User
from django.db import DatabaseError
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from jobs import auditing
from jobs.background import limits
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.pages.websockets import Disconnected, WebSocket, in_thread
from jobs.terminal import audit_subjects, selectors, statuses
from jobs.terminal.models import Terminal
from scheduler import terminals
from scheduler.model.errors import ClusterError, NotFound, Unreachable
from scheduler.terminals import Attachment, Gone, Status
from scheduler.transports.base import Transport

ENDED = 1000
BAD_MESSAGE = 1008
TRY_AGAIN = 1013
CLOSED = 4404

MAX_CELLS = 2000
CHECK_ACCESS_SECONDS = 20.0
STATUS_SECONDS = 0.2
TURN_SECONDS = 30
# Reaching a cluster that hangs takes a thread for long. So a user's terminals on one login node
# connect one at a time.
_turns: WeakValueDictionary[tuple[int, str], asyncio.Lock] = WeakValueDictionary()


class Parameters(BaseModel):
    viewer: str = Field("", pattern=r"^[\w-]{0,64}$")
    offset: int | None = Field(None, ge=0)


class Resize(BaseModel):
    model_config = ConfigDict(strict=True)
    cols: int = Field(ge=1, le=MAX_CELLS)
    rows: int = Field(ge=1, le=MAX_CELLS)


class Shown(BaseModel):
    shown: int


TEXT_FRAME: TypeAdapter[Resize | Shown] = TypeAdapter(Resize | Shown)


def admit(user: User, terminal_id: int) -> None:
    selectors.get_terminal(user, terminal_id)


async def serve(client: WebSocket, terminal_id: int) -> None:
    code, reason = ENDED, ""
    try:
        parameters = Parameters.model_validate(client.query.dict())
        terminal, transport = await in_thread(_prepare, client, terminal_id)
        stream = await _connect(terminal, transport)
        with closing(await Attachment.open(stream, parameters.viewer, parameters.offset)) as host:
            await _carry(client, host, terminal, is_viewer=bool(parameters.viewer))
    except Disconnected:
        return
    except ValidationError:
        code, reason = BAD_MESSAGE, 'A text frame must be like {"cols": 80, "rows": 24}.'
    except NotFound as problem:
        code, reason = CLOSED, str(problem)
    except (ClusterError, DatabaseError) as problem:
        is_clusters = isinstance(problem, ClusterError)
        code, reason = TRY_AGAIN, str(problem) if is_clusters else "Jobdeck's database is down."
        if "viewer" in client.query:  # The reason in a close frame is cut short.
            with suppress(Disconnected):
                await client.send(json.dumps({"type": "problem", "text": reason}))
    await client.close(code, reason)


def _prepare(client: WebSocket, terminal_id: int) -> tuple[Terminal, Transport]:
    terminal = selectors.get_terminal(client.user, terminal_id)
    transport = connections.connect(terminal.cluster, client.user).transport
    return terminal, transport


async def _connect(terminal: Terminal, transport: Transport) -> socket.socket:
    turn = _turns.setdefault((terminal.owner_id, terminal.node), asyncio.Lock())
    try:
        await asyncio.wait_for(turn.acquire(), TURN_SECONDS)
    except TimeoutError:
        raise Unreachable(f"{terminal.short_node} does not answer.") from None
    try:
        return await in_thread(_reach, terminal, transport)
    except Gone as gone:
        raise NotFound(await in_thread(statuses.record_gone, terminal, gone)) from None
    finally:
        turn.release()


def _reach(terminal: Terminal, transport: Transport) -> socket.socket:
    limits.note_waiting()
    return terminals.connect(transport, terminal.address)


async def _carry(client: WebSocket, host: Attachment, terminal: Terminal, is_viewer: bool) -> None:
    """Carry both directions until the shell ends, or raise what has ended either of them."""
    await in_thread(_audit, client, terminal)
    tasks = [
        asyncio.create_task(_watch_access(terminal)),
        asyncio.create_task(_carry_input(client, host)),
        asyncio.create_task(_carry_output(client, host, terminal, is_viewer)),
    ]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    except Unreachable:
        await in_thread(_require_access, terminal)  # It may have been closed elsewhere.
        raise
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _audit(client: WebSocket, terminal: Terminal) -> None:
    subjects = [audit_subjects.of_terminal(terminal)]
    client.audit(
        auditing.Event(audit_subjects.ATTACH, subjects, str(terminal), auditing.Outcome.DONE)
    )


async def _watch_access(terminal: Terminal) -> None:
    """Raise once the owner may no longer use the cluster, although they may still be signed in."""
    while True:
        await asyncio.sleep(CHECK_ACCESS_SECONDS)
        with suppress(DatabaseError):  # If that lasts, the check of the sign-in closes the socket.
            await in_thread(_require_access, terminal)


def _require_access(terminal: Terminal) -> None:
    owner = User.objects.prefetch_related("identities").get(pk=terminal.owner_id)
    selectors.get_terminal(owner, terminal.pk)
    registry.get(terminal.cluster, owner)


async def _carry_input(client: WebSocket, host: Attachment) -> None:
    while True:
        received = await client.receive()
        if isinstance(received, bytes):
            await host.type(received)
            continue
        match TEXT_FRAME.validate_json(received):
            case Resize(cols=cols, rows=rows):
                await host.resize(cols, rows)
            case Shown(shown=offset):
                await host.note_shown(offset)


async def _carry_output(
    client: WebSocket, host: Attachment, terminal: Terminal, is_viewer: bool
) -> None:
    next_status_at = 0.0
    while True:
        received = await host.receive()
        if isinstance(received, bytes):
            await client.send(received)
            continue
        status = Status.of(received) if received.get("type") == "status" else None
        if status:
            # The pty host is the user's own process, and must not flood the database.
            await asyncio.sleep(next_status_at - time.monotonic())
            next_status_at = time.monotonic() + STATUS_SECONDS
            with suppress(DatabaseError):  # A full disk must not end a terminal.
                await in_thread(statuses.record, terminal, status)
        if is_viewer:
            await client.send(json.dumps(received))
        if status and status.exit_code is not None:
            return
