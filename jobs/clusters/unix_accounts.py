"""Asks a login node about Unix accounts."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from django.conf import settings

from jobs.clusters import connections
from jobs.clusters.config import Cluster
from scheduler.adapters.replies import in_batches
from scheduler.commands import Command, Run
from scheduler.errors import Unreachable
from scheduler.transports.base import Transport
from scheduler.transports.ssh import UNIX_NAME

NO_SUCH_ACCOUNT = 2  # getent's exit code
NOBODY_UIDS = (65534, 65535, 2**32 - 2)
# Group names from a directory service can contain spaces, so each gets a line of its own.
GROUPS = """
for gid in $(id -G "$@"); do
    name=$(getent group "$gid" 2>/dev/null) || name=$gid
    [ "$gid" = "$(id -g "$@")" ] && name=$(id -gn "$@" 2>/dev/null)
    echo "${name%%:*}"
done
"""
PRIMARY_GROUPS = 'for name; do echo "$(id -gn -- "$name" 2>/dev/null)"; done'
GROUPS_KEPT_SECONDS = 3600

# By cluster and user: the group, and until when it is believed.
_primary_groups: dict[tuple[str, str], tuple[str, float]] = {}


@dataclass(frozen=True)
class Account:
    name: str
    groups: list[str]


def own(transport: Transport) -> Account:
    reply = transport.run(Command(("bash", "-c", f"id -un || exit\n{GROUPS}")))
    if reply.exit_code:
        raise Unreachable(reply.complaint)
    name, *groups = reply.text.splitlines()
    return Account(name, groups)


def of_person(cluster: Cluster, name: str) -> Account | None:
    """On a site: that account, unless there is none or it is root's, the system's or closed.

    The polling account asks, so that no login is tried for someone whom sshd would refuse.
    """
    assert settings.SITE
    if len(name) > 100 or not UNIX_NAME.fullmatch(name):
        return None
    script = f'getent passwd "$1" || exit\n{GROUPS}'
    command = Command(("bash", "-c", script, "jobdeck", name), timeout_seconds=15)
    reply = connections.for_polling(cluster).transport.run(command)
    if reply.exit_code == NO_SUCH_ACCOUNT:
        return None
    if reply.exit_code:
        raise Unreachable(reply.complaint)
    entry, *groups = reply.text.splitlines()
    found, _, uid, *_, shell = entry.split(":")
    is_persons = (
        # getent takes digits for a uid, and some directories ignore case.
        found.lower() == name.lower()
        and int(uid) >= settings.SITE.min_uid
        and int(uid) not in NOBODY_UIDS
        and found != cluster.poll_user
        and not shell.endswith(("/nologin", "/false"))
    )
    return Account(found, groups) if is_persons else None


def primary_groups(cluster: Cluster, run: Run, names: Collection[str]) -> dict[str, str]:
    """For a scheduler that does not say a job's group. One who has no account here has none."""
    now = time.monotonic()
    wanted = sorted(filter(UNIX_NAME.fullmatch, names))
    stale = [name for name in wanted if _primary_groups.get((cluster.id, name), ("", 0))[1] <= now]
    for some in in_batches(stale):
        reply = run(Command(("bash", "-c", PRIMARY_GROUPS, "jobdeck", *some), timeout_seconds=120))
        groups = reply.text.splitlines()
        if reply.exit_code or len(groups) != len(some):
            raise Unreachable(f"The users' groups could not be looked up. {reply.complaint}")
        for name, group in zip(some, groups, strict=True):
            # The directory service may only be down, so a failure is not kept for long.
            earlier, _ = _primary_groups.get((cluster.id, name), ("", 0))
            until = now + (GROUPS_KEPT_SECONDS if group else GROUPS_KEPT_SECONDS / 12)
            _primary_groups[cluster.id, name] = (group or earlier, until)
    return {name: _primary_groups[cluster.id, name][0] for name in wanted}
