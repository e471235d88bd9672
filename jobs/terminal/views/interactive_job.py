"""The dialog that starts an interactive job, with the fields of Job Options."""

from dataclasses import replace

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.clusters.config.cluster_config import Cluster
from jobs.composer.options import defaults
from jobs.composer.options.field_context import field_context
from jobs.composer.options.fields import FOLDED_FIELDS, MAIN_FIELDS, OptionFields
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest
from jobs.terminal import audit_subjects, opening, selectors
from jobs.terminal.views import tabs
from scheduler.adapters.capabilities import Shells
from scheduler.model.errors import Unsupported


def is_offered(cluster: Cluster) -> bool:
    shells = cluster.adapter_class.implementation(Shells)
    return bool(shells and shells.has_interactive_jobs)


class InteractiveJobForm(OptionFields):
    directory = forms.CharField(
        label="Start in", required=False, max_length=4096, help_text="Your home, if this is empty"
    )


@require_http_methods(["GET", "POST"])
@auditing.action(audit_subjects.OPEN)
def dialog(request: UserRequest) -> HttpResponse:
    """Show the form for `?cluster`, or start the job."""
    clusters = list(filter(is_offered, selectors.clusters_of(request.user)))
    if not clusters:
        raise Unsupported("None of your clusters has interactive jobs.")
    cluster = selectors.get_cluster(request.user, request.GET.get("cluster") or clusters[0].id)
    if not is_offered(cluster):
        raise Unsupported(f"{cluster.title} has no interactive jobs.")
    names = [name for name in (*MAIN_FIELDS, *FOLDED_FIELDS) if _takes(cluster, name)]

    # A change of cluster is a GET, which brings along what has been typed so far.
    sent = request.POST if request.method == "POST" else request.GET
    typed = {name: sent[name] for name in (*names, "directory") if name in sent}
    if request.method == "GET":
        form = InteractiveJobForm(initial={"time_limit": "1h", **typed})
    elif (form := InteractiveJobForm(typed)).is_valid():
        options = form.options()
        if "account" in names and not options.account:
            options = replace(options, account=defaults.default_account(request.user, cluster))
        directory = non_utf8.native(form.cleaned_data["directory"])
        return tabs.show(
            request, opening.interactive_job(request.user, cluster.id, options, directory)
        )
    else:
        auditing.refused(auditing.INVALID)
    context = {"form": form, "cluster": cluster, "clusters": clusters}
    context |= field_context(form, names, request.user, cluster)
    return render(request, "terminal/interactive_job.html", context)


def _takes(cluster: Cluster, field: str) -> bool:
    option = OptionFields.OPTION_NAMES.get(field, field)
    shells = cluster.adapter_class.implementation(Shells)
    is_left_out = shells is None or option in shells.not_for_interactive_jobs
    return option in cluster.adapter_class.options and not is_left_out
