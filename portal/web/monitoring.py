"""The health check for load balancers, and the metrics for Prometheus."""

from collections.abc import Iterator

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from jobs.clusters.config import registry
from jobs.clusters.models import ClusterStatus
from jobs.clusters.polls import polling


@login_not_required
def health(request: HttpRequest) -> HttpResponse:
    try:
        ClusterStatus.objects.exists()
    except DatabaseError:
        return JsonResponse({"status": "the database does not answer"}, status=503)
    return JsonResponse({"status": "ok"})


@login_not_required
def metrics(request: HttpRequest) -> HttpResponse:
    token = settings.SITE.metrics_token if settings.SITE else ""
    if not token:
        raise Http404
    if not constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {token}"):
        return HttpResponse(status=401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(PollCollector()), content_type=CONTENT_TYPE_LATEST)


class PollCollector(Collector):
    """Collects metrics of polls from the database, so that every web process gives the same."""

    def collect(self) -> Iterator[Metric]:
        def gauge(name: str, meaning: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(name, meaning, labels=["cluster"])

        up = gauge("jobdeck_cluster_up", "1 if the last poll succeeded")
        age = gauge("jobdeck_poll_age_seconds", "Time since the last good poll began")
        duration = gauge("jobdeck_poll_duration_seconds", "How long the last good poll took")
        failures = CounterMetricFamily("jobdeck_poll_failures", "Failed polls", labels=["cluster"])
        for cluster_id, status in polling.statuses(registry.all_clusters()).items():
            up.add_metric([cluster_id], status.reachable)
            failures.add_metric([cluster_id], status.failures)
            if status.polled_at:
                age.add_metric([cluster_id], (timezone.now() - status.polled_at).total_seconds())
                duration.add_metric([cluster_id], status.poll_duration)
        yield from (up, age, duration, failures)
