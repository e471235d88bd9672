"""Looks up Unix accounts and their groups on a login node."""

import re
import time
from collections.abc import Collection
from dataclasses import dataclass

from django.conf import settings

from jobs.clusters.accounts import site_logins
from jobs.clusters.config.cluster_config import Cluster
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command, Run
from scheduler.model.errors import Unreachable
from scheduler.transports.base import Transport
from scheduler.transports.ssh import UNIX_NAME

NO_SUCH_ACCOUNT = 2  # This is an exit code of getent.
NOBODY_UIDS = (65534, 65535, 2**32 - 2)
# This script prints an account's groups. Group names from a directory service can contain spaces,
# so each gets a line of its own.
GROUPS_SCRIPT = """
for gid in $(id -G "$@"); do
    name=$(getent group "$gid" 2>/dev/null) || name=$gid
    [ "$gid" = "$(id -g "$@")" ] && name=$(id -gn "$@" 2>/dev/null)
    echo "${name%%:*}"
done
"""
# This script prints a line each for the account's passwd entry, for whether the account is local,
# and for its home directory's owner, inode and time of birth. The account's groups follow.
# `read` has a time limit of its own, since on a hung file system `stat` can outlast SIGKILL.
ACCOUNT_SCRIPT = f"""
place=directory
cut -d: -f1 /etc/passwd | grep -qxF -- "$1" && place=local
entry=$(getent passwd "$1") || {{
    status=$?
    [ $place = local ] && echo "getent does not find an account in /etc/passwd." >&2 && exit 1
    exit $status
}}
home=$(echo "$entry" | cut -d: -f6)
echo "$entry"
echo $place
read -rt 3 described < <(
    exec </dev/null 2>/dev/null
    LC_ALL=C TZ=UTC exec timeout -s KILL 3 stat -Lc '%u %i %w' -- "$home"
)
echo "$described"
{GROUPS_SCRIPT}"""
PASSWD_SCRIPT = f'getent passwd "$@"; [[ $? == [0{NO_SUCH_ACCOUNT}] ]] && cat /etc/passwd'
PRIMARY_GROUPS_SCRIPT = 'for name; do echo "$(id -gn -- "$name" 2>/dev/null)"; done'
GROUPS_KEPT_SECONDS = 3600

# For each cluster and user, this holds the primary group and the time at which it expires.
_primary_groups: dict[tuple[str, str], tuple[str, float]] = {}


@dataclass(frozen=True)
class Account:
    """A Unix account as a login node describes it."""

    name: str
    groups: list[str]

    # Only a site looks up the remaining fields.
    uid: int | None = None
    full_name: str = ""
    is_local: bool = False  # Whether the account is in /etc/passwd, and not in a directory service.
    home: str = ""  # The home directory's inode and time of birth, or empty if it cannot be seen.
    is_person: bool = True  # It is false for root, for system accounts and for closed accounts.

    @property
    def has_dated_home(self) -> bool:
        """Whether `home` has a time of birth, which tells a reused inode from its earlier use."""
        return bool(self.home) and not self.home.endswith(("-", "?"))


def look_up_own(transport: Transport) -> Account:
    """Return the account as which the transport is logged in."""
    reply = transport.run(Command(("bash", "-c", f"id -un || exit\n{GROUPS_SCRIPT}")))
    if reply.exit_code:
        raise Unreachable(reply.complaint)
    name, *groups = reply.text.splitlines()
    return Account(name, groups)


def look_up(cluster: Cluster, name: str) -> Account | None:
    """Return the account of that name on a site's cluster, or None if there is none.

    The lookup runs as the polling account, so that no login is tried for someone whom the site does
    not admit.
    """
    assert settings.SITE
    if len(name) > 100 or not UNIX_NAME.fullmatch(name):
        return None
    command = Command(("bash", "-c", ACCOUNT_SCRIPT, "jobdeck", name), timeout_seconds=15)
    reply = site_logins.polling_transport(cluster).run(command)
    if reply.exit_code == NO_SUCH_ACCOUNT:
        return None
    if reply.exit_code:
        raise Unreachable(reply.complaint)
    entry, place, home, *groups = reply.text.splitlines()
    found, _, uid, _, description, *_, shell = entry.split(":")
    # getent reads a name of digits as a uid, and some directory services ignore case.
    if found.lower() != name.lower():
        return None
    owner, _, directory = home.partition(" ")
    return Account(
        found,
        groups,
        uid=int(uid),
        full_name=description.partition(",")[0].encode(errors="replace").decode(),
        is_local=place == "local",
        # A directory with another owner, such as root, may only be the mount point of the home.
        home=directory if owner == uid else "",
        is_person=(
            int(uid) >= settings.SITE.min_uid
            and int(uid) not in NOBODY_UIDS
            and found != cluster.poll_user
            and not shell.endswith(("/nologin", "/false"))
        ),
    )


def look_up_person(cluster: Cluster, name: str) -> Account | None:
    """Return a site's account of that name, or None if it is missing, closed or the system's."""
    account = look_up(cluster, name)
    return account if account and account.is_person else None


def uids(cluster: Cluster, names: Collection[str]) -> dict[str, int]:
    """Return the uid of each of the named accounts that exists on a site's cluster."""
    found: dict[str, str] = {}
    for batch in in_chunks(sorted(filter(UNIX_NAME.fullmatch, names))):
        command = Command(("bash", "-c", PASSWD_SCRIPT, "jobdeck", *batch), timeout_seconds=120)
        reply = site_logins.polling_transport(cluster).run(command)
        if reply.exit_code:
            raise Unreachable(reply.complaint)
        found |= dict(re.findall(r"^([^:\n]+):[^:\n]*:([0-9]+):", reply.text, re.MULTILINE))
    return {name: int(found[name]) for name in names if name in found}


def primary_groups(cluster: Cluster, run: Run, names: Collection[str]) -> dict[str, str]:
    """Return each user's primary group, for a scheduler that does not report a job's group.

    A user who has no account on the login node gets an empty string.
    """
    now = time.monotonic()
    wanted = sorted(filter(UNIX_NAME.fullmatch, names))
    stale = [name for name in wanted if _primary_groups.get((cluster.id, name), ("", 0))[1] <= now]
    for batch in in_chunks(stale):
        reply = run(
            Command(("bash", "-c", PRIMARY_GROUPS_SCRIPT, "jobdeck", *batch), timeout_seconds=120)
        )
        groups = reply.text.splitlines()
        if reply.exit_code or len(groups) != len(batch):
            raise Unreachable(f"The users' groups could not be looked up. {reply.complaint}")
        for name, group in zip(batch, groups, strict=True):
            # A failed lookup is cached only briefly, because the directory service may just be
            # down.
            earlier, _ = _primary_groups.get((cluster.id, name), ("", 0))
            until = now + (GROUPS_KEPT_SECONDS if group else GROUPS_KEPT_SECONDS / 12)
            _primary_groups[cluster.id, name] = (group or earlier, until)
    return {name: _primary_groups[cluster.id, name][0] for name in wanted}
