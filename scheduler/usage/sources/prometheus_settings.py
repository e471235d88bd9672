"""Where Prometheus is, and what it is asked."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from urllib.parse import urlsplit

LABEL = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
PLACEHOLDER = re.compile(r"\$(host|selector|window)\b")
# An escape, a set of characters, or a bracket with what makes it a group of another kind.
PATTERN_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\((?:\?P<|\?)?|\)", re.DOTALL)
# Bonds, bridges and VLANs repeat what these carry.
HARDWARE = 'device=~"(en|eth|em|ib|hsn|p[0-9])[^.]*"'
# A scrape has the time at which it was asked for. If a busy node answers late, its counters seem to
# have run too fast, but no core can be busy for more than all of the time.
SUM_OF_CORES = "sum by ($host) (clamp_max(sum by ($host, cpu) ({}), 1))"


def _rate(metric: str, matcher: str, total: str = "sum by ($host) ({})") -> str:
    """Over the window if the data fills it, else between the last two scrapes.

    Prometheus would bridge a counter's reset, and count the time before a node came up as idle.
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
    url: str = field(repr=False)  # it may hold a password
    host_label: str = "instance"
    # A regular expression for that label's whole value. Its first group is the node's name.
    host_pattern: str = r"([^.:]+).*"
    queries: Mapping[str, str] = field(default_factory=dict)  # by Sample's field; "" turns one off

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
        """By Sample's field. With None for `nodes`, for all that Prometheus knows."""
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
        """It may match more than was asked for, as node1.* does node10."""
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
    start, depth = None, 0
    for token in PATTERN_TOKEN.finditer(pattern):
        if start is None and token[0] in ("(", "(?P<"):
            start = token.start()
        if start is not None:
            depth += token[0].startswith("(") - (token[0] == ")")
            if depth == 0:
                yield start, token.end()
                return
