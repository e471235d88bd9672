"""The part of an app's form that offers to install it, and shows the progress."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.clusters.config import registry
from jobs.interactive.catalog import app_list
from jobs.interactive.sessions import installing
from jobs.pages.responses import UserRequest


@require_http_methods(["GET", "POST"])
@auditing.action("Install app")
def installation(request: UserRequest, cluster_id: str, app_id: str) -> HttpResponse:
    cluster, app = registry.get(cluster_id, request.user), app_list.get(app_id, request.user)
    if request.method == "POST":
        auditing.about(auditing.Subject(name=app.name, cluster=cluster.id))
        installing.start(request.user, cluster, app)
        auditing.done()
    found = installing.read(request.user, cluster, app)
    context = {"app": app, "cluster": cluster, "installation": found}
    return render(request, "interactive/installation.html", context)
