"""A site's audit log. Every request that can change something is in it, whatever its route."""

import logging
import re
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import OperationalError
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

from jobs.composer.models import Job
from jobs.pages import names
from jobs.pages.controls import CONTROL_WORDS
from portal.accounts.models import AuditEvent

logger = logging.getLogger(__name__)

KEPT_FOR = timedelta(days=400)
# By method and path; the first match counts. Those without a name are not recorded here.
ACTIONS = {
    r"PUT .*/files/": "Write file",
    r"DELETE .*/files/|POST .*/files/delete/$": "Delete file",
    r"POST .*/files/new/$": "Make file",
    r"POST .*/files/rename/$": "Rename file",
    r"POST .*/files/taken/$|POST .*/(options|checks)/$": "",  # these only look
    r"POST /sign-(in|out)/|POST /tokens/": "",  # these write their own
    r"POST .*/options/\?save$|PATCH ": "Change options",
    r"POST .*/checks/fix/?$": "Fix job",
    r"POST .*/default-account/$|PUT .*/defaults$": "Set default account",
    r"POST .*/(submit|submit-chain|again)/?$": "Submit",
    r"POST /jobs/endings/$|\w+ .*/(tell/|notify)$": "",  # these concern only the user
    r"POST /jobs/ondemand/offer/$": "",
    r"POST .*/ondemand(/|-import)$": "Import from OnDemand",
    r"POST .*/starts-after/$": "Change options",
    r"POST /actions/new/$|POST /jobs/control/$": "",  # only counted, until it is confirmed
    r"POST .*\?confirm$|POST /api/v1/actions$": "Act on jobs",
    **{rf"POST .*/{control}/?$": words.label for control, words in CONTROL_WORDS.items()},
    r"POST /jobs/templates/.*/delete/$": "Delete template",
    r"POST /jobs/templates/|POST .*/save-as-template/$": "Save template",
    r"POST .*/delete/$|DELETE ": "Delete job",
    r"POST .*copy/$": "Copy job",
    r"POST /jobs/new/|POST .*/adopt/$|POST /api/v1/jobs$": "New job",
}


def record(
    request: HttpRequest | None, user: str, action: str, detail: str = "", *, ok: bool = True
) -> AuditEvent | None:
    """Without a request, it was done on the portal's own machine."""
    if not settings.SITE:
        return None
    return AuditEvent.objects.create(
        user=_storable(user, 200),
        address=_storable(address_of(request), 60) if request else "command line",
        action=action,
        detail=_storable(detail, 1000),
        outcome=AuditEvent.Outcome.ACCEPTED if ok else AuditEvent.Outcome.REFUSED,
    )


def address_of(request: HttpRequest) -> str:
    return str(request.META.get("REMOTE_ADDR", ""))


def search(words: str) -> QuerySet[AuditEvent]:
    events = AuditEvent.objects.order_by("-at", "-pk")
    for word in _storable(words, 200).split():
        exact = Q(user=word) | Q(address=word) | Q(outcome=word.lower())
        events = events.filter(exact | Q(action__icontains=word) | Q(detail__icontains=word))
    return events


def forget_old_events() -> None:
    AuditEvent.objects.filter(at__lt=timezone.now() - KEPT_FOR).delete()


class RecordActions(MiddlewareMixin):
    def process_view(self, request: Any, view: Any, _: Any, arguments: dict[str, Any]) -> None:
        if settings.SITE and request.method not in ("GET", "HEAD", "OPTIONS"):
            # Looked up now, since the view may delete the job.
            request.audited = _action_of(request), _target_of(request, arguments)

    def process_response(self, request: Any, response: HttpResponseBase) -> HttpResponseBase:
        action, target = getattr(request, "audited", ("", ""))
        if action and request.user.is_authenticated and response.status_code != 401:
            target = f"{target} {getattr(request, 'acted_on', '')}".strip()
            user, status = request.user.username, response.status_code
            try:
                record(request, user, action, target, ok=status < 400)
            except OperationalError:  # it has been done, so the answer must not say otherwise
                logger.error("Not in the audit log: %r", (user, action, target[:1000], status))
        return response


def _action_of(request: HttpRequest) -> str:
    line = f"{request.method} {request.path_info}"
    if line.endswith("/options/") and "save" in request.GET:
        line += "?save"
    if line.endswith(("/actions/new/", "/jobs/control/")) and "confirm" in request.POST:
        line += "?confirm"
    found = (name for pattern, name in ACTIONS.items() if re.match(pattern, line, re.DOTALL))
    return next(found, str(request.method)[:50])


def _target_of(request: HttpRequest, arguments: dict[str, Any]) -> str:
    words = [request.path_info, request.GET.get("path", "")]
    job_id = arguments.get("job_id", arguments.get("id"))
    job = Job.objects.filter(pk=job_id).first() if isinstance(job_id, int) else None
    if job:
        words.append(f"({job.owner.username}'s “{job.name}” on {job.cluster})")
    return " ".join(filter(None, words))


def _storable(text: str, length: int) -> str:
    return names.readable(text[:length])
