"""The gallery of apps, and the button that launches one with the last answers."""

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from jobs import auditing
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.composer.jobs import creation
from jobs.interactive import audit_subjects, selectors
from jobs.interactive.catalog import app_list
from jobs.interactive.catalog.app_list import App
from jobs.interactive.forms import answers, software
from jobs.interactive.forms.answers import Answers
from jobs.interactive.sessions import launching
from jobs.pages.responses import UserRequest, go_to
from scheduler.model.errors import Refused


def gallery(request: UserRequest) -> HttpResponse:
    """Show the apps of `?cluster`. They load apart from the page, as some come from the cluster."""
    user, usable = request.user, registry.usable_by(request.user)
    cluster = registry.get(request.GET.get("cluster") or usual_cluster(user).id, user)
    found = app_list.available_to(user, cluster)
    tiles = [
        {"app": app, **launch_summary(user, cluster, app)} if not app.problem else {"app": app}
        for app in found.apps
    ]
    context = {"clusters": usable, "cluster": cluster, "tiles": tiles, "unread": found.unread}
    return render(request, "interactive/gallery.html", context)


def usual_cluster(user: User) -> Cluster:
    """Return the cluster of the user's last session, or else the one for a new job."""
    usable = {each.id: each for each in registry.usable_by(user)}
    last = selectors.sessions_of(user).filter(job__cluster__in=usable).first()
    return usable[last.job.cluster] if last else creation.default_cluster(user)


def launch_summary(user: User, cluster: Cluster, app: App) -> dict[str, object]:
    given = answers.last_or_defaults(user, cluster, app)
    choices = software.choices_for(user, cluster, app)
    names_software = given.values.get("environment") or given.values.get("modules")
    is_found = names_software or choices.is_on_path
    return {
        "options": given.options,
        "is_nowhere": choices.is_nowhere and not names_software,
        "is_one_click": is_found and not given.form_values(app).problem,
    }


@require_POST
@auditing.action(audit_subjects.LAUNCH)
def launch_now(request: UserRequest, cluster_id: str, app_id: str) -> HttpResponse:
    cluster, app = registry.get(cluster_id, request.user), app_list.get(app_id, request.user)
    given = answers.last_or_defaults(request.user, cluster, app)
    return launch_or_show_form(request, cluster, app, given)


def launch_or_show_form(
    request: UserRequest, cluster: Cluster, app: App, given: Answers, **form_query: int
) -> HttpResponse:
    """Launch with saved answers, or lead to the form if they no longer fit."""
    try:
        audit_subjects.record_launch(launching.launch(request.user, cluster, app, given))
    except Refused as refusal:
        auditing.refused(auditing.INVALID)
        messages.info(request, f"{app.name} was not launched. {refusal}")
        form = reverse("interactive:form", args=[cluster.id, app.id], query=form_query)
        return go_to(request, form)
    return go_to(request, reverse("interactive:page"))
