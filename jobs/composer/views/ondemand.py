"""The views of an import from Open OnDemand: the offer in My Jobs, the dialog and the report."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.clusters.config import registry
from jobs.composer.jobs.forms import ClusterForm
from jobs.composer.ondemand import importing, offers
from jobs.composer.ondemand.importing import USUAL_DIRECTORY
from jobs.composer.ondemand.report import Report
from jobs.pages.responses import UserRequest, cleaned, go_to, page_or_fragment


class SourceForm(ClusterForm):
    directory = forms.CharField(
        label="Job Composer's directory",
        max_length=4096,
        initial=USUAL_DIRECTORY,
        help_text="Some sites have their portal's name in place of “ondemand”.",
    )


@require_http_methods(["GET", "POST"])
@auditing.exempt("It concerns only what the user is told.")
def offer(request: UserRequest) -> HttpResponse:
    if request.method == "POST":
        offers.dismiss(request.user)
        return HttpResponse()
    context = {
        # This is worked out first, because the poll may end while the next line runs.
        "is_early": offers.awaits_first_poll(request.user),
        "cluster": offers.cluster_to_offer(request.user),
        "directory": USUAL_DIRECTORY,
    }
    return render(request, "composer/ondemand/offer.html", context)


@require_http_methods(["GET", "POST"])
@auditing.action("Import from OnDemand")
def start(request: UserRequest) -> HttpResponse:
    clusters = offers.clusters_of(request.user)
    if request.method == "GET":
        earlier = importing.requested_by(request.user).filter(cluster__in=[c.id for c in clusters])
        context = {
            "form": SourceForm(None, clusters),
            "last": earlier.order_by("finished_at").last(),
        }
        return render(request, "composer/ondemand/start.html", context)
    source = cleaned(SourceForm(request.POST, clusters))
    home = importing.request(request.user, source["cluster"], source["directory"])
    return go_to(request, home.get_absolute_url())


def report(request: UserRequest, cluster_id: str) -> HttpResponse:
    home = importing.latest(request.user, cluster_id)
    context = {
        "home": home,
        "report": Report(**home.report),
        "title": registry.title_of(cluster_id),
    }
    return page_or_fragment(request, "composer/ondemand/report", context)
