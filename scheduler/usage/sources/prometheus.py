"""Holds the source that reads whole nodes from a site's Prometheus, and jobs from the scheduler."""

import json
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import ceil, isfinite
from typing import Any
from urllib.parse import unquote, urlsplit

from scheduler.model.errors import Unreachable
from scheduler.model.records import Sample
from scheduler.usage.base import Round, Scope, Source, SourceState
from scheduler.usage.sources.prometheus_settings import PrometheusSettings

CONNECT_SECONDS = 5
QUERY_SECONDS = 15
MAX_BYTES = 128 * 2**20
MAX_STEPS = 10_000  # Prometheus refuses more than 11,000.

Point = tuple[str, float, float]  # The node, the time and the value.


class PrometheusSource(Source):
    def __init__(self, settings: PrometheusSettings, jobs: Source) -> None:
        self._settings = settings
        self._jobs = jobs
        parts = urlsplit(settings.url)
        # The credentials are kept apart from the URL, so that no message can show them.
        self._url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")
        self._credentials = None
        if parts.username:
            self._credentials = (
                unquote(parts.username).encode(),
                unquote(parts.password or "").encode(),
            )

    def sample(self, scope: Scope, source_state: SourceState) -> Round:
        moment = {"time": round(time.time(), 3)}
        samples, problems = self._query_all("query", moment, None, scope.seconds)
        if not samples and not problems:
            problems = [
                f"Prometheus has no figures whose label {self._settings.host_label} names a node."
            ]
        jobs = self._jobs.sample(scope, source_state)
        return Round([*samples, *jobs.samples], " ".join([*problems[:1], jobs.problem]).strip())

    def history(
        self, nodes: Sequence[str], start: float, end: float, step: float
    ) -> Sequence[Sample]:
        if not nodes or end < start:
            return ()
        step = max(step, 1, ceil((end - start) / MAX_STEPS))
        span = {"start": start, "end": end, "step": step}
        samples, problems = self._query_all("query_range", span, nodes, step)
        if problems and not samples:
            raise Unreachable(problems[0])
        return samples

    def _query_all(
        self, route: str, when: Mapping[str, float], nodes: Sequence[str] | None, seconds: float
    ) -> tuple[list[Sample], list[str]]:
        """Run all the queries, and return the samples and a message for each query that failed."""
        queries = self._settings.queries_for(nodes, seconds)
        wanted = None if nodes is None else set(nodes)
        with ThreadPoolExecutor(max(len(queries), 1)) as pool:
            answers = {
                name: pool.submit(self._query, route, name, {"query": query, **when}, wanted)
                for name, query in queries.items()
            }
        figures: dict[tuple[str, float], dict[str, Any]] = defaultdict(dict)
        problems = []
        for name, answer in answers.items():
            try:
                for node, at, value in answer.result():
                    figures[node, at].setdefault(name, value)
            except Unreachable as error:
                problems.append(str(error))
        samples = [
            Sample(at=at, seconds=seconds, node=node, **figures[node, at])
            for node, at in sorted(figures)
        ]
        return samples, problems

    def _query(
        self, route: str, name: str, form: Mapping[str, Any], wanted: Collection[str] | None
    ) -> list[Point]:
        status, content = self._post(route, {**form, "timeout": QUERY_SECONDS})
        try:
            answer = json.loads(content)
            if answer["status"] != "success":
                words = str(answer["error"])[:300].rstrip(".")
                raise Unreachable(f"Prometheus refused the query for {name}: {words}.")
            points = []
            for series in answer["data"]["result"]:
                node = self._settings.node_of(series["metric"])
                if node and (wanted is None or node in wanted):
                    pairs = series.get("values") or [series["value"]]
                    points += [(node, float(at), float(value)) for at, value in pairs]
        except (ValueError, LookupError, TypeError, AttributeError):
            what = f"HTTP status {status}" if status != 200 else f"no series for {name}"
            raise Unreachable(f"Prometheus at {self._url} answered with {what}.") from None
        return [(node, at, value) for node, at, value in points if isfinite(value) and value >= 0]

    def _post(self, route: str, form: Mapping[str, Any]) -> tuple[int, bytearray]:
        import requests  # It is slow to import, and most portals have no Prometheus.

        deadline = time.monotonic() + CONNECT_SECONDS + QUERY_SECONDS
        content = bytearray()
        try:
            with requests.post(
                f"{self._url}/api/v1/{route}",
                data=form,
                auth=requests.auth.HTTPBasicAuth(*self._credentials) if self._credentials else None,
                timeout=(CONNECT_SECONDS, QUERY_SECONDS),
                allow_redirects=False,
                stream=True,
            ) as response:
                for chunk in response.iter_content(2**16):
                    content += chunk
                    if time.monotonic() > deadline:
                        raise requests.Timeout
                    if len(content) > MAX_BYTES:
                        raise Unreachable(f"Prometheus at {self._url} sent too large an answer.")
                return response.status_code, content
        except requests.Timeout:
            why = "did not answer in time"
        except requests.exceptions.SSLError:
            why = "could not be reached securely: check its certificate"
        except (OSError, ValueError):  # The exceptions of `requests` are subclasses of these.
            why = "could not be reached"
        raise Unreachable(f"Prometheus at {self._url} {why}.")
