"""The card on a cluster's page that shows the user's own usage, fair share and disk quota."""

from django.http import HttpResponse
from django.shortcuts import render

from jobs.active.access.viewer import Viewer
from jobs.active.queries import usage_and_quota
from jobs.clusters.config import registry
from jobs.pages.responses import UserRequest


def card(request: UserRequest, cluster_id: str) -> HttpResponse:
    cluster = registry.get(cluster_id, request.user)
    context = {"usage": usage_and_quota.for_user(Viewer(request.user), cluster), "cluster": cluster}
    return render(request, "active/queries/usage_and_quota.html", context)
