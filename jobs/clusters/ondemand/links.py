"""Converts OnDemand's Ganglia and Grafana settings into links to a node's pages there."""

from urllib.parse import quote, urlencode

from pydantic import ValidationError

from jobs.clusters.config.usage_config import Usage
from jobs.clusters.ondemand.descriptions import ERB, Description


def links_of(cluster: Description) -> dict[str, str]:
    links: dict[str, str] = {}
    for title, address_of in (("Ganglia", _ganglia), ("Grafana", _grafana)):
        key = f"custom.{title.lower()}"
        if not cluster.peek(key):
            continue
        if cluster.peek(f"{key}.acls"):
            cluster.note(key, "only some groups saw it, and everyone sees a link. It is left out.")
        elif ERB in str(cluster.peek(key)):
            cluster.note(key, "it has ERB, which is not run. Add the link to usage.links.")
        else:
            try:
                links |= Usage(links={title: address_of(cluster, key)}).links
            except ValidationError:
                cluster.note(key, "it does not make an address. Add the link to usage.links.")
    return links


def _ganglia(cluster: Description, key: str) -> str:
    """Return the address of a node's page, which is beside the graph.php that OnDemand uses."""
    scheme = cluster.text(f"{key}.scheme").rstrip(":/") or "https"
    host = cluster.text(f"{key}.host").rstrip("/")
    segments = cluster.take(f"{key}.segments")
    path = "/".join(map(str, segments)) if isinstance(segments, list) else str(segments or "")
    folders = "".join(f"{quote(each)}/" for each in path.split("/") if each and each != "graph.php")
    required = cluster.take(f"{key}.req_query")
    query = {
        **(required if isinstance(required, dict) else {}),
        "h": cluster.text(f"{key}.opt_query.h").replace("%{h}", "{node}") or "{node}",
        "cs": "{start}",
        "ce": "{end}",
    }
    return host and f"{scheme}://{host}/{folders}?{_encoded(query)}"


def _grafana(cluster: Description, key: str) -> str:
    host = cluster.text(f"{key}.host").rstrip("/")
    uid, name = (quote(cluster.text(f"{key}.dashboard.{each}"), "") for each in ("uid", "name"))
    query = {"orgId": cluster.text(f"{key}.orgId")}
    if label := cluster.text(f"{key}.labels.cluster"):
        query[f"var-{label}"] = cluster.text(f"{key}.cluster_override") or cluster.name
    query[f"var-{cluster.text(f'{key}.labels.host') or 'host'}"] = "{node}"
    query |= {"from": "{start_ms}", "to": "{end_ms}"}
    return uid and f"{host}/d/{uid}/{name}?{_encoded(query)}"


def _encoded(query: dict[str, str]) -> str:
    given = {name: value for name, value in query.items() if value}
    return urlencode(given, safe="{}", errors="replace")
