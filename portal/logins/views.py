"""The dialogs in which a personal portal's user adds, edits, tests and removes login nodes."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.validators import RegexValidator
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.clusters.config import registry
from jobs.pages.concurrent_edits import Edit
from jobs.pages.responses import UserRequest, cleaned, done, go_to
from portal.logins import interactive_logins, login_nodes, template_folders
from portal.logins.interactive_logins import InteractiveLogin
from scheduler.model.errors import NotFound

WAIT_SECONDS = 0.5
PORT_IN_HOST = re.compile(r"(?:^|\s)-p\s*([0-9]{1,5})\b|:([0-9]{1,5})$")


class DetailsForm(forms.Form):
    """The details of a login node that can be changed: all but its host, user and port."""

    title = forms.CharField(
        label="Name",
        required=False,
        max_length=100,
        widget=forms.TextInput({"placeholder": "Optional"}),
    )
    jobs_dir = forms.CharField(
        label="Directory for new jobs",
        required=False,
        max_length=1000,
        widget=forms.TextInput({"placeholder": "~/jobdeck"}),
    )
    bin = forms.CharField(
        label="Directory of the scheduler's commands",
        required=False,
        max_length=1000,
        widget=forms.TextInput({"placeholder": "Where a login shell finds them"}),
        validators=[RegexValidator("^/", "Give its full path, such as /opt/slurm/bin.")],
    )


class LoginForm(DetailsForm):
    host = forms.CharField(
        label="Login node",
        max_length=255,
        help_text="As you type it after ssh: ada@login.example.edu, or an alias from ~/.ssh/config",
        widget=forms.TextInput({"autocapitalize": "none", "spellcheck": "false"}),
    )
    port = forms.IntegerField(required=False, min_value=1, max_value=65535)

    def clean(self) -> None:
        """Accept a whole ssh command as the host, since people paste one from a guide."""
        host = self.cleaned_data.get("host", "").removeprefix("ssh ")
        if host.count(":") < 2 and (found := PORT_IN_HOST.search(host)):
            self.cleaned_data["port"] = int(found[1] or found[2])
            host = host.replace(found[0], "", 1)
        self.cleaned_data["host"] = host.strip()


def personal_only(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def guarded(*arguments: Any, **named: Any) -> HttpResponse:
        if settings.SITE:
            raise Http404
        return view(*arguments, **named)

    return guarded


@personal_only
def login_list(request: UserRequest) -> HttpResponse:
    context = {
        "logins": login_nodes.ssh_clusters(),
        "saved_ids": [each.id for each in registry.saved()],
    }
    return render(request, "logins/list.html", context)


@personal_only
def waiting(request: UserRequest) -> HttpResponse:
    return render(request, "logins/waiting.html")


@personal_only
@require_http_methods(["GET", "POST"])
@auditing.action("Add login node")
def add(request: UserRequest) -> HttpResponse:
    """Add a login node. With `?change=`, it replaces one that has never worked."""
    old = login_nodes.get(request.GET["change"]) if "change" in request.GET else None
    if request.method == "GET":
        form = LoginForm(initial=login_nodes.as_typed(old) if old else None)
        return render(request, "logins/add.html", {"form": form, "shows_more_options": bool(old)})
    typed = cleaned(LoginForm(request.POST))
    before = login_nodes.find(typed["host"], typed["port"])
    cluster = login_nodes.add(**typed, instead_of=old)
    auditing.done(detail=cluster.title)
    note = template_folders.keep_in_gallery(request.user, before or cluster, cluster)
    return _show(request, interactive_logins.begin(cluster, note))


@personal_only
@require_http_methods(["GET", "POST"])
@auditing.action("Change login node")
def edit(request: UserRequest, cluster_id: str) -> HttpResponse:
    before = login_nodes.get(cluster_id)
    login_nodes.refuse_if_configured(before)
    stored = {name: getattr(before, name) or "" for name in DetailsForm.base_fields}
    form = DetailsForm(request.POST or None, initial=stored)
    typed = cleaned(form) if request.method == "POST" else {}
    edited = Edit.posted(request.POST, {x: typed[x] for x in typed if x in request.POST}, stored)
    if request.method == "GET" or edited.conflicts:
        auditing.refused(auditing.CHANGED_ELSEWHERE)
        differences = edited.differences({each.name: str(each.label) for each in form})
        context = {"cluster": before, "form": form, "edit": edited, "differences": differences}
        return render(request, "logins/edit.html", context)
    cluster = login_nodes.change(before, edited.changes)
    auditing.done(detail=cluster.title)
    note = template_folders.keep_in_gallery(request.user, before, cluster)
    # A directory has changed, so the cluster is tested again.
    if edited.changes.keys() - {"title"}:
        interactive_logins.end(cluster)
        return _show(request, interactive_logins.begin(cluster, note))
    return done(f"{cluster.title} was saved.")


@personal_only
@require_POST
@auditing.exempt("It only opens the user's own connection.")
def connect(request: UserRequest, cluster_id: str) -> HttpResponse:
    return _show(request, interactive_logins.begin(login_nodes.get(cluster_id)))


@personal_only
@sensitive_post_parameters()
@require_http_methods(["GET", "POST"])
@auditing.exempt("It only opens the user's own connection.")
def interactive_login(request: UserRequest, cluster_id: str) -> HttpResponse:
    login = interactive_logins.latest(cluster_id)
    if login is None:
        raise NotFound(
            "That sign-in has ended, perhaps because Jobdeck was restarted. Sign in again."
        )
    if request.method == "POST":
        answers = None if "cancel" in request.POST else request.POST.getlist("answer")
        login.answer(request.POST.get("question", ""), answers)
    return _show(request, login)


@personal_only
@require_http_methods(["GET", "POST"])
@auditing.action("Remove login node")
def remove(request: UserRequest, cluster_id: str) -> HttpResponse:
    cluster = login_nodes.get(cluster_id)
    if request.method == "GET":
        context = {"cluster": cluster, "jobs": request.user.jobs.filter(cluster=cluster.id).count()}
        return render(request, "logins/remove.html", context)
    login_nodes.remove(cluster)
    auditing.done(detail=cluster.title)
    interactive_logins.end(cluster)
    messages.info(request, f"{cluster.title} was removed.")
    return go_to(request, reverse("clusters:list"))


def _show(request: UserRequest, login: InteractiveLogin) -> HttpResponse:
    login.wait_for_change(WAIT_SECONDS)
    label, question = login.pending or ("", None)
    context = {
        "login": login,
        "is_over": login.is_over,
        "cluster": login.cluster,
        "is_saved": any(row.id == login.cluster.id for row in registry.saved()),
        "label": label,
        "question": question,
    }
    return render(request, "logins/interactive_login.html", context)
