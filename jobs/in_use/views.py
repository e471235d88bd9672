"""The admins' page of running apps and open terminals, and the dialog that ends an idle one."""

from datetime import datetime

from django import forms
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.active.access.viewer import Viewer
from jobs.active.audit_subjects import of_entry
from jobs.clusters.status import data_age
from jobs.in_use import checking, ending, items
from jobs.in_use.items import Item, Use
from jobs.in_use.models import Kind
from jobs.pages.responses import UserRequest, cleaned, done, page_or_fragment

PAGE_SIZE = 100


class ConfirmationForm(forms.Form):
    asked_at = forms.DateTimeField(label="This dialog")


def page(request: UserRequest) -> HttpResponse:
    viewer, search = Viewer(request.user), request.GET.get("q", "")
    everything = items.visible_to(viewer)
    checking.request_due(everything)
    listed = sorted((each for each in everything if _matches(each, search)), key=_idle_first)
    idle = [each for each in listed if each.use is Use.IDLE]
    held = [each.entry for each in idle if each.has_own_job and each.entry]
    watched = {each.cluster.id: each.cluster for each in everything}
    context = {
        "q": search,
        "page": Paginator(listed, PAGE_SIZE).get_page(request.GET.get("page")),
        "apps": sum(each.check.kind == Kind.APP for each in listed),
        "terminals": sum(each.check.kind == Kind.TERMINAL for each in listed),
        "users": len({each.owner for each in listed}),
        "idle": len(idle),
        "idle_cores": sum(each.cpus or 0 for each in held),
        "idle_gpus": sum(each.gpus or 0 for each in held),
        "healths": data_age.watch(watched.values(), viewer.statuses),
        "refresh_seconds": 5 if all(each.is_checked for each in listed) else 2,
    }
    return page_or_fragment(request, "in_use/page", context)


def _matches(item: Item, search: str) -> bool:
    job_id = item.entry.scheduler_id if item.entry else ""
    text = f"{item.owner} {item.title} {item.cluster.title} {item.node} {job_id} {item.use}"
    return all(word in text.casefold() for word in search.casefold().split())


def _idle_first(item: Item) -> tuple[bool, str, datetime]:
    return item.use is not Use.IDLE, item.owner.get_username(), item.since


@require_http_methods(["GET", "POST"])
@auditing.action("End idle app or terminal")
def end(request: UserRequest, session_id: int = 0, terminal_id: int = 0) -> HttpResponse:
    kind = Kind.APP if session_id else Kind.TERMINAL
    auditing.about(action=f"End idle {kind}")
    item = items.get(Viewer(request.user), kind, session_id or terminal_id)
    if request.method == "GET":
        context = {"item": item, "asked_at": timezone.now().isoformat()}
        return render(request, "in_use/end.html", context)
    auditing.about(_audit_subject(item), detail=f"{item.title} on {item.node}")
    ending.end(item, request.user, cleaned(ConfirmationForm(request.POST))["asked_at"])
    auditing.done()
    return done(f"It was ended, and {item.owner} is told that you did so.")


def _audit_subject(item: Item) -> auditing.Subject:
    if item.entry and item.has_own_job:
        return of_entry(item.entry)
    return auditing.Subject(name=item.title, owner=item.owner.username, cluster=item.cluster.id)
