"""Serves what the enlarged view of a chart needs: the chart's data, and the Plotly library."""

import gzip
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distribution

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.cache import cache_control
from django.views.decorators.http import etag

from jobs.usage.charts.chart import Chart
from scheduler.model.errors import NotFound


def chart_response(request: HttpRequest, charts: Iterable[Chart], of: str) -> HttpResponse:
    """Return the chart that `?chart` names, as JSON or with `&csv` as a CSV file."""
    chart = next((each for each in charts if each.id == request.GET["chart"]), None)
    if chart is None:
        raise NotFound("There are no figures for that graph.")
    if "csv" not in request.GET:
        return JsonResponse(chart.as_json() | {"of": of})
    name = slugify(f"{of} {chart.title}".replace(",", ""))
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.csv") or ""}
    return HttpResponse(chart.as_csv(), content_type="text/csv", headers=headers)


@cache_control(private=True, no_cache=True)
@etag(lambda request: distribution("plotly").version)
def chart_library(request: HttpRequest) -> HttpResponse:
    """Serve Plotly's script, always compressed, since every browser accepts gzip."""
    headers = {"Content-Encoding": "gzip", "Content-Type": "text/javascript; charset=utf-8"}
    return HttpResponse(_compressed_library(), headers=headers)


@cache
def _compressed_library() -> bytes:
    file = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    with open(str(file), "rb") as script:
        return gzip.compress(script.read(), 6)
