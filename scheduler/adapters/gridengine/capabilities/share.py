"""What a user has used on Grid Engine, and what they are entitled to."""

import re
from collections.abc import Iterator

from scheduler.adapters.capabilities import FairShare
from scheduler.adapters.gridengine import replies, values
from scheduler.adapters.gridengine.client import Client
from scheduler.model.records import Facts

DAYS = 30
# sge_share_mon is not among the programs that users have on PATH.
SHARE_TREE = """\
root=${SGE_ROOT:-/var/lib/gridengine}
"$root/utilbin/$("$root/util/arch")/$(basename "$0")" "$@\""""

_LIMIT = re.compile(r"<limit resource='([^']*)' limit='([^']*)'(?: value='([^']*)')?")


class GridEngineFairShare(FairShare):
    def own_share(self, user: str) -> Facts:
        client = Client(self.adapter)
        quotas = replies.document(client.ask("qquota", "-u", user, "-xml"), "qquota_result")
        return (
            *_usage(client.ask("qacct", "-o", user, "-d", str(DAYS)).text, user),
            *_share_tree(
                client.ask_through(SHARE_TREE, "sge_share_mon", "-c", "1", "-n").text, user
            ),
            *_functional_shares(client.ask("qconf", "-suser", user).text),
            *_quotas(quotas),
        )


def _usage(text: str, user: str) -> Iterator[tuple[str, str]]:
    rows = {words[0]: words for words in map(str.split, text.splitlines()) if words}
    totals = dict(zip(rows.get("OWNER", ()), rows.get(user, ()), strict=False))
    for column, label in (("CPU", "CPU time"), ("WALLCLOCK", "Run time")):
        if (seconds := values.number(totals.get(column, ""))) is not None:
            yield f"{label} in the last {DAYS} days", f"{seconds / 3600:,.1f} hours"


def _share_tree(text: str, user: str) -> Iterator[tuple[str, str]]:
    """Yield the user's shares. A user has a leaf of the tree under each of their projects."""
    for line in text.splitlines():
        leaf = values.resources(line.replace("\t", ","))
        if leaf.get("user_name") != user:
            continue
        where = f" in {project}" if (project := leaf.get("project_name")) else ""
        for name, label in (("total%", "Fair share"), ("actual_share", "Share of recent use")):
            if values.number(leaf.get(name, "")) is not None:
                yield f"{label}{where}", f"{float(leaf[name]):.1%}"


def _functional_shares(text: str) -> Iterator[tuple[str, str]]:
    for user in replies.settings(text, "name"):
        if values.number(user.get("fshare", "")):
            yield "Functional shares", user["fshare"]


def _quotas(text: str) -> Iterator[tuple[str, str]]:
    """Yield the user's quotas. qquota lists a consumable's rule only while some is in use."""
    for attributes, content in replies.elements(text, "qquota_rule"):
        places = [value for tag, _, value in replies.leaves(content) if tag in ("queues", "hosts")]
        where = f" on {', '.join(places)}" if places else ""
        for resource, limit, used in _LIMIT.findall(content):
            label = f"Limit on {resource}{where} (rule {replies.name_in(attributes)})"
            yield label, f"{used} of {limit} in use" if used else limit
