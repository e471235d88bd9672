"""Validates a cluster's `usage` table, which says where the data for its graphs comes from."""

import re
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from scheduler.usage.sources import PrometheusSettings, SourceName

EXAMPLES = {
    "source": '"prometheus"',
    "seconds": "60",
    "prometheus_url": '"http://prometheus.example.edu:9090"',
    "host_label": '"instance"',
    "host_pattern": "'([^.:]+).*'",
    "queries": '{ load = "node_load5" }',
    "links": '{ Grafana = "https://grafana.example.edu/d/node?var-host={node}&from={start_ms}" }',
}
PLACEHOLDERS = ("node", "start", "end", "start_ms", "end_ms")
PROMETHEUS_KEYS = ("host_label", "host_pattern", "queries")


class Usage(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    source: SourceName = "auto"
    seconds: Annotated[float, Field(ge=1, le=180)] | None = None
    prometheus_url: str | None = Field(default=None, repr=False)
    host_label: str | None = None
    host_pattern: str | None = None
    queries: dict[str, str] | None = None
    links: dict[str, str] = {}

    @field_validator("links")
    @classmethod
    def _are_addresses(cls, links: dict[str, str]) -> dict[str, str]:
        for address in links.values():
            if not address.startswith(("https://", "http://")):
                raise ValueError("each must begin with https:// or http://")
            if unknown := set(re.findall(r"\{(\w+)\}", address)) - set(PLACEHOLDERS):
                raise ValueError(f"{{{min(unknown)}}} is not one of {', '.join(PLACEHOLDERS)}")
        return links

    @model_validator(mode="after")
    def _has_what_its_source_needs(self) -> Self:
        if (self.source == "prometheus") != bool(self.prometheus):
            raise ValueError('source = "prometheus" and prometheus_url go together')
        return self

    @property
    def prometheus(self) -> PrometheusSettings | None:
        if not self.prometheus_url:
            return None
        given = self.model_dump(include=set(PROMETHEUS_KEYS), exclude_none=True)
        return PrometheusSettings(url=self.prometheus_url, **given)
