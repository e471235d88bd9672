"""Converts OnDemand's access rules for a cluster, admitting nobody whom OnDemand kept out."""

import grp
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any

from jobs.clusters.config.yaml_files import NO, YES
from jobs.clusters.ondemand.descriptions import ERB, Description

# No Unix group has a colon in its name, so this group admits nobody.
NOBODY = "closed: name the groups that may use it"
CLOSED = "On a site nobody can use the cluster until you set its groups."
PLAIN_RULE = "adapter: group, a list of groups, and allowlist or blocklist as its type"
ALLOWS = {"allowlist": True, "whitelist": True, "blocklist": False, "blacklist": False}
V1_TYPES = dict.fromkeys(YES, "allowlist") | dict.fromkeys(NO, "blocklist")


def keys_for(cluster: Description) -> dict[str, list[str]]:
    """Return the cluster's `groups` and `denied_groups` keys.

    Call this after the other keys have been read, because an unreadable one closes the cluster.
    """
    allowed: list[list[str]] = []
    denied: list[str] = []
    is_closed = _is_hidden(cluster)
    for key in ("acls", "job.acls"):
        rules = cluster.take(key) or []
        for rule in rules if isinstance(rules, list) else [None]:
            match _parse_rule(rule if cluster.version == "v2" else _from_v1(rule)):
                case (True, groups):
                    allowed.append(groups)
                case (False, groups):
                    denied += groups
                case _:
                    why = "has ERB" if ERB in str(rules) else f"does not have {PLAIN_RULE}"
                    cluster.note(key, f"a rule {why}. {CLOSED}")
                    is_closed = True
    if (readers := _readers(cluster.file)) is not None:
        who = f"only the group {readers[0]} can" if readers else "not everyone can"
        cluster.notes.append(
            f"{cluster.file_name}: {who} read the file, and OnDemand hides its cluster from "
            f"the others. {'So does groups.' if readers else CLOSED}"
        )
        allowed += [readers] if readers else []
        is_closed |= not readers

    # OnDemand requires a group from each allow list. A group that is in all the lists is certainly
    # enough.
    common = [name for each in allowed[:1] for name in each if all(name in a for a in allowed)]
    if allowed and not common:
        cluster.note("acls", f"no group is in every allow list. {CLOSED}")
        is_closed = True
    elif allowed and not any(set(each) == set(common) for each in allowed):
        cluster.note(
            "acls",
            "Jobdeck has one allow list, so only the groups that are in every list are let in: "
            f"{', '.join(common)}.",
        )
    if lost := [key for key in cluster.unreadable if key.startswith(("job.", "login."))]:
        cluster.note(lost[0], f"without it, this may be another cluster. {CLOSED}")
        is_closed = True
    if is_closed and common:
        cluster.note("acls", f"the groups allowed were {', '.join(common)}.")
    keys = {"groups": [NOBODY] if is_closed else common, "denied_groups": denied}
    return {key: list(dict.fromkeys(groups)) for key, groups in keys.items() if groups}


def _readers(file: Path) -> list[str] | None:
    """Return the file's group in a list, if only that group can read the file.

    Return None if everyone can read it, and an empty list for any other permissions.
    """
    info = file.stat()
    # The system or the file system has no access control lists.
    with suppress(AttributeError, OSError):
        if "system.posix_acl_access" in os.listxattr(file):
            return []
    match bool(info.st_mode & stat.S_IRGRP), bool(info.st_mode & stat.S_IROTH):
        case True, True:
            return None
        case True, False:
            with suppress(KeyError):
                return [grp.getgrgid(info.st_gid).gr_name]
    return []


def _is_hidden(cluster: Description) -> bool:
    if cluster.version == "v1":
        key = "cluster.data.hpc_cluster"
        is_hidden = str(cluster.take(key)).lower() in NO
    else:
        key = "metadata.hidden"
        is_hidden = str(cluster.take(key) or "false").lower() not in NO
    if is_hidden:
        cluster.note(key, f"it was hidden from users. {CLOSED}")
    return is_hidden


def _from_v1(rule: Any) -> dict[str, Any] | None:
    if not (isinstance(rule, dict) and isinstance(data := rule.get("data"), dict)):
        return None
    kind = V1_TYPES.get(str(data.get("allow", "false")).lower())
    return {"adapter": "group", "groups": data.get("groups"), "type": kind}


def _parse_rule(rule: Any) -> tuple[bool, list[str]] | None:
    """Return whether the rule allows or denies, and its groups, or None if it is not understood."""
    if not isinstance(rule, dict) or rule.get("adapter") != "group" or ERB in str(rule):
        return None
    allows, groups = ALLOWS.get(str(rule.get("type", "allowlist"))), rule.get("groups")
    if allows is None or not isinstance(groups, list):
        return None
    if not all(isinstance(name, str) and name.isprintable() for name in groups):
        return None
    return allows, list(filter(None, groups))
