"""The page on which a user asks for help, its sections that load later, and its two buttons.

Sending and downloading use only what the page posts, so they work even if the job has gone since.
"""

import uuid
from contextlib import suppress
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_http_methods, require_POST
from django_htmx.http import retarget

from jobs import auditing
from jobs.clusters.config import registry
from jobs.composer.models import Job
from jobs.help_desk import message, selectors, sending
from jobs.help_desk.facts import parts
from jobs.help_desk.message import MessageForm
from jobs.help_desk.selectors import AskedJob
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest, cleaned
from scheduler.model.errors import ClusterError, Conflict, NotFound, Unreachable


@require_http_methods(["GET", "POST"])
@auditing.action("Ask for help")
def ask(request: UserRequest, **route: int) -> HttpResponse:
    """Show the page or, with `?part`, one part of its facts. A POST sends the message."""
    if request.method == "POST":
        with suppress(NotFound):
            auditing.about(_find(request, route).audit_subject)
        return _send(request)
    if "part" in request.GET:
        return _part(request, route)
    asked = _find(request, route)
    context = {
        "asked": asked,
        "name": message.one_line(asked.record.name) or "an unnamed job",
        "form": MessageForm(request.user, subject=_subject_for(asked)),
        "parts": [
            (each, None if each.needs_cluster else each.read(asked)) for each in parts.of(asked)
        ],
        "signature": message.signature(request.user),
        "desk": sending.desk_address(),
        "can_send": sending.can_send(),
        "token": uuid.uuid4(),
    }
    return render(request, "help_desk/ask.html", context)


def _find(request: UserRequest, route: dict[str, int]) -> AskedJob:
    return (selectors.of_entry if "key" in route else selectors.of_job)(request.user, **route)


def _subject_for(asked: AskedJob) -> str:
    record = asked.record
    job_id = "" if isinstance(record, Job) else record.scheduler_id[:40]
    job = f"{record.name[:80]}, job {job_id}" if job_id else record.name[:80]
    return message.one_line(f"{job} on {registry.title_of(record.cluster)} ({asked.state_label})")


def _part(request: UserRequest, route: dict[str, int]) -> HttpResponse:
    asked = _find(request, route)
    for part in parts.of(asked):
        if part.name == request.GET["part"]:
            context = {"part": part, "sections": part.read(asked), "is_repeated": True}
            return render(request, "help_desk/part.html", context)
    return HttpResponse()  # The job has changed since the page was opened, and lacks this part.


def _send(request: UserRequest) -> HttpResponse:
    form = MessageForm(request.user, request.POST)
    context: dict[str, Any] = {"desk": sending.desk_address(), "token": request.POST.get("token")}
    try:
        typed = cleaned(form)
        context["reply_to"] = reply_to = form.known_address or typed["reply_to"]
        context["message"] = composed = message.compose(request.user, request.POST)
        sending.send(request.user, typed["token"], composed, reply_to)
    except sending.AlreadySent:
        auditing.conclude(auditing.Outcome.SKIPPED, "The same message had been sent.")
        context["was_sent_before"] = True
    except ClusterError as problem:
        return _not_sent(request, problem, context | {"is_valid": form.is_valid()})
    else:
        auditing.done(detail=f"To {context['desk']}")
    return retarget(render(request, "help_desk/sent.html", context), "#help-request")


def _not_sent(request: UserRequest, problem: ClusterError, context: dict[str, Any]) -> HttpResponse:
    is_unknown = isinstance(problem, Unreachable)
    if is_unknown:
        auditing.conclude(auditing.Outcome.UNKNOWN, "The mail server did not confirm it.")
    else:
        auditing.refused("It was not sent." if context["is_valid"] else auditing.INVALID)
    if is_unknown or isinstance(problem, sending.PageUsedUp):
        context["token"] = uuid.uuid4()
    context["problem"] = non_utf8.readable(str(problem))
    context["may_be_sent"] = is_unknown or isinstance(problem, Conflict)
    return render(request, "help_desk/outcome.html", context)


@require_POST
@auditing.exempt("It only gives back what the page has sent.")
def download(request: UserRequest) -> HttpResponse:
    composed = message.compose(request.user, request.POST)
    name = f"{slugify(f'help {composed.subject}')[:80]}.txt"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(composed.as_file, "text/plain; charset=utf-8", headers=headers)
