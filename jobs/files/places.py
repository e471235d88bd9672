"""The directories that a site names for each user, the roots of Files, and the space there."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.core.cache import cache

from jobs.clusters.connecting.connections import Connection
from scheduler.file_agent.client import Bounds, FileAgent
from scheduler.file_agent.remote.wire import Message
from scheduler.model.errors import Refused
from scheduler.workspace.quota import Quota, read_quotas

REMEMBER_SECONDS = 60


@dataclass(frozen=True)
class Place:
    label: str
    path: str
    real_path: str


def of_site(user: User, connection: Connection) -> list[Place]:
    """Return the named places that exist for the user, and the roots that have no name."""
    cluster = connection.cluster
    labels = dict.fromkeys(cluster.file_roots or (), "") | {"~": "Home"}
    labels |= {pattern: label for label, pattern in cluster.places.items()}
    found: dict[str, Place] = {}
    ordered = sorted(labels, key=lambda pattern: (pattern != "~", not labels[pattern]))
    for each in _expanded(user, connection, ordered):
        label = labels[each["pattern"]]
        label = f"{label} {each['group']}".strip() if label else each["path"]
        found.setdefault(each["real"], Place(label, each["path"], each["real"]))
    return list(found.values())


def roots(user: User, connection: Connection) -> list[str]:
    if not (patterns := connection.cluster.file_roots):
        return ["/"]
    if not (found := [each["real"] for each in _expanded(user, connection, patterns)]):
        raise Refused(
            f"You have none of the directories that Files reaches: {', '.join(patterns)}."
        )
    return list(dict.fromkeys(found))


def quota_at(connection: Connection, path: str) -> Quota | None:
    return next(iter(read_quotas(connection.transport.run, [path])), None)


def quota_left(connection: Connection, path: str) -> int | None:
    """Return how much the user's own quota still allows, if there is one."""
    with suppress(Refused):
        if (quota := quota_at(connection, path)) and quota.is_own:
            return quota.free_bytes
    return None


def _expanded(user: User, connection: Connection, patterns: list[str]) -> list[Message]:
    def expand() -> list[Message]:
        agent = FileAgent(connection.transport, Bounds([]))
        return list(agent.ask("places.expand", patterns=patterns)["found"])

    digest = hashlib.sha256(repr((user.pk, connection.cluster.id, patterns)).encode()).hexdigest()
    return cache.get_or_set(f"places:{digest}", expand, REMEMBER_SECONDS) or []
