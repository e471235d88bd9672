"""Keeps one relay for each account and login node, and finds the way to a particular node.

A cluster's address often stands for several login nodes, and a connection reaches any one of them.
"""

import re
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from scheduler.model.commands import SSH_TO_NODE, Command, Reply
from scheduler.model.errors import Unreachable
from scheduler.relay.client import Relay
from scheduler.transports import command_script
from scheduler.transports.base import Transport

MAX_FURTHER_CONNECTIONS = 6
SEARCH_SECONDS = 20
# A node that is down is not searched for again at once, since each search makes several logins.
RETRY_NODE_SECONDS = 20

_SSH = (*SSH_TO_NODE[:-1], "-oServerAliveInterval=5", "-oServerAliveCountMax=4", "--")
# This prints the errors of a command after its end, so that they cannot get between its frames.
_ERRORS_LAST = ("bash", "--norc", "-c", 'exec 3>&1; said=$("$@" 2>&1 >&3); printf %s "$said"', "-")


@dataclass
class _Route:
    lock: threading.Lock = field(default_factory=threading.Lock)
    relay: Relay | None = None
    failure: str = ""
    failed_at: float = 0


_routes: WeakKeyDictionary[Transport, defaultdict[str, _Route]] = WeakKeyDictionary()
_lock = threading.Lock()


def on_any_node(transport: Transport) -> Relay:
    """Return the relay on the node that the transport is connected to."""
    return _shared(transport, "", lambda: Relay(transport.open_bash(), transport.python), 0)


def for_new_shells(transport: Transport) -> Relay:
    """Return a relay from a recent login, so that a new shell has the user's present groups.

    An older one goes on serving its streams.
    """
    route = _route(transport, "")
    with route.lock:
        age = time.monotonic() - route.relay.started_at if route.relay else 0
        if age >= transport.login_max_age_seconds:
            route.relay = None
    return on_any_node(transport)


def on_node(transport: Transport, node: str) -> Relay:
    nearest = on_any_node(transport)
    if nearest.node == node:
        return nearest
    return _shared(transport, node, lambda: _reach(transport, nearest, node), RETRY_NODE_SECONDS)


def on_compute_node(transport: Transport, node: str) -> Relay:
    """Return a relay that is started by ssh from the login node."""
    nearest = on_any_node(transport)
    return _shared(transport, node, lambda: _by_ssh(nearest, node), RETRY_NODE_SECONDS)


def run_on_node(transport: Transport, node: str, command: Command) -> Reply:
    """Run a command after a login on one particular login node. Its errors are in its output."""
    mark = secrets.token_hex(8)  # Profiles print banners.
    script = f"printf {mark}\n(\n{command_script.script_for(command)}) 2>&1\necho {mark}$?"
    argv = ["bash", "--norc", "-c", command_script.in_login_shell(script)]
    whole_reply, output = re.compile(rf"{mark}(.*){mark}(\d+)\n".encode(), re.DOTALL), b""
    with (
        on_node(transport, node).open({"type": "run", "argv": argv})[1] as stream,
        suppress(OSError),
    ):
        stream.settimeout(command.timeout_seconds)
        while piece := stream.recv(4096):
            output += piece
            if found := whole_reply.search(output):
                return Reply(int(found[2]), found[1])
    raise Unreachable(f"{node} did not say how the command ended.")


def _route(transport: Transport, node: str) -> _Route:
    with _lock:
        return _routes.setdefault(transport, defaultdict(_Route))[node]


def _shared(
    transport: Transport, node: str, start: Callable[[], Relay], retry_seconds: float
) -> Relay:
    """Return the relay that is kept for the node, or start one. Other threads wait for that."""
    asked_at = time.monotonic()
    route = _route(transport, node)
    with route.lock:
        if route.relay and route.relay.is_open:
            return route.relay
        if route.failure and route.failed_at + retry_seconds > asked_at:
            raise Unreachable(route.failure)
        try:
            route.relay = start()
        except Unreachable as problem:
            route.failure, route.failed_at = str(problem), time.monotonic()
            raise
        return route.relay


def _by_ssh(nearest: Relay, node: str) -> Relay:
    argv = [*_ERRORS_LAST, *_SSH, node, "exec bash --norc -s"]
    return Relay(nearest.open({"type": "run", "argv": argv})[1])


def _reach(transport: Transport, nearest: Relay, node: str) -> Relay:
    """Start a relay on another node: by ssh from the nearest, or else by connecting again."""
    try:
        return _by_ssh(nearest, node)
    except Unreachable as problem:
        reason = str(problem)

    deadline = time.monotonic() + SEARCH_SECONDS
    for attempt in range(MAX_FURTHER_CONNECTIONS):
        try:
            if time.monotonic() > deadline or not (bash := transport.open_bash_elsewhere(attempt)):
                break
            relay = Relay(bash)
        except Unreachable:
            continue
        if relay.node == node:
            return relay
        relay.close()
    raise Unreachable(f"The login node {node} cannot be reached from {nearest.node}: {reason}")
