"""Holds a cluster's Prometheus settings, and builds the PromQL queries from them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from urllib.parse import urlsplit

LABEL = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
PLACEHOLDER = re.compile(r"\$(host|selector|window)\b")
# In a regular expression, this matches an escape, a set of characters, or a bracket together with
# the sign that makes it a special group.
PATTERN_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\((?:\?P<|\?)?|\)", re.DOTALL)
# Only hardware interfaces count, since bonds, bridges and VLANs repeat what those carry.
HARDWARE = 'device=~"(en|eth|em|ib|hsn|p[0-9])[^.]*"'
# A scrape has the time at which it was asked for. If a busy node answers late, its counters seem to
# have run too fast, but no core can be busy for more than all of the time.
SUM_OF_CORES = "sum by ($host) (clamp_max(sum by ($host, cpu) ({}), 1))"


def _rate(metric: str, matcher: str, total: str = "sum by ($host) ({})") -> str:
    """Return PromQL for a counter's rate, over the window or else the last two scrapes.

    The window is used only if the data fills it, and there is no rate across a reset. By itself
    Prometheus would bridge a reset, and count the time before a node came up as idle.
    """
    series = f"{metric}{{{matcher},$selector}}"
    rates = (
        f"rate({series}[$window]) and {series} offset $window and {series}"
        f" or irate({series}[5m]) and {series}"
    )
    return (
        f"{total.format(rates)}"
        f" unless on ($host) (resets({series}[$window]) > 0 or idelta({series}[5m]) < 0)"
    )


DEFAULT_QUERIES = {
    "cpu_cores": _rate("node_cpu_seconds_total", 'mode=~"user|nice|system"', SUM_OF_CORES),
    "memory_bytes": (
        "node_memory_MemTotal_bytes{$selector} - node_memory_MemAvailable_bytes{$selector}"
    ),
    "load": "node_load1{$selector}",
    "network_in": _rate("node_network_receive_bytes_total", HARDWARE),
    "network_out": _rate("node_network_transmit_bytes_total", HARDWARE),
    "gpus_busy": "sum by ($host) (DCGM_FI_DEV_GPU_UTIL{$selector}) / 100",
    "gpu_memory_bytes": "sum by ($host) (DCGM_FI_DEV_FB_USED{$selector}) * 1048576",
}


@dataclass(frozen=True, kw_only=True)
class PrometheusSettings:
    url: str = field(repr=False)  # It may hold a password.
    host_label: str = "instance"
    # A regular expression for that label's whole value. Its first group is the node's name.
    host_pattern: str = r"([^.:]+).*"
    # The key is a field of Sample, and an empty query turns that figure off.
    queries: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not _is_address(self.url):
            raise ValueError(
                "prometheus_url must look like http://prometheus.example.edu:9090, with nothing "
                "after the path. Percent-encode special characters in a password."
            )
        if not LABEL.fullmatch(self.host_label):
            raise ValueError(
                f"host_label must be a label's name, such as instance, not {self.host_label!r}."
            )
        try:
            groups = re.compile(self.host_pattern).groups
        except re.error as error:
            raise ValueError(f"host_pattern is not a regular expression: {error}.") from None
        if not groups:
            raise ValueError("host_pattern needs brackets around the node's name, as in (.+):9100.")
        if unknown := sorted(self.queries.keys() - DEFAULT_QUERIES.keys()):
            raise ValueError(
                f"There is no query called {unknown[0]}. They are {', '.join(DEFAULT_QUERIES)}."
            )

    def queries_for(self, nodes: Sequence[str] | None, seconds: float) -> dict[str, str]:
        """Return the query for each field of Sample, for these nodes or, with None, for all."""
        values = {
            "host": self.host_label,
            "selector": self._selector(nodes),
            "window": f"{max(ceil(seconds), 1)}s",
        }
        return {
            name: PLACEHOLDER.sub(lambda match: values[match[1]], query)
            for name, query in {**DEFAULT_QUERIES, **self.queries}.items()
            if query.strip()
        }

    def node_of(self, labels: Mapping[str, str]) -> str:
        match = re.fullmatch(self.host_pattern, labels.get(self.host_label, ""))
        return (match[1] or "") if match else ""

    def _selector(self, nodes: Sequence[str] | None) -> str:
        """Return a label matcher for the nodes. It may match more, as node1.* matches node10."""
        if nodes is None:
            return f'{self.host_label}!=""'
        start, end = next(_first_group(self.host_pattern), (0, len(self.host_pattern)))
        names = "|".join(map(re.escape, nodes))
        pattern = f"{self.host_pattern[:start]}(?:{names}){self.host_pattern[end:]}"
        quoted = pattern.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        return f'{self.host_label}=~"{quoted}"'


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_place = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    # An @ in the path is the rest of a password that has a slash.
    is_plain = not re.search(r"[\s?#]", url) and "@" not in parts.path
    return parts.scheme in ("http", "https") and has_place and is_plain


def _first_group(pattern: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of the pattern's first capturing group, if it has one."""
    start, depth = None, 0
    for token in PATTERN_TOKEN.finditer(pattern):
        if start is None and token[0] in ("(", "(?P<"):
            start = token.start()
        if start is not None:
            depth += token[0].startswith("(") - (token[0] == ")")
            if depth == 0:
                yield start, token.end()
                return
