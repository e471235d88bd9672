"""The Open button, and the portal's part in giving a browser its pass to an app."""

from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.encoding import iri_to_uri
from django.views.decorators.http import require_GET

from jobs.interactive import addresses, selectors
from jobs.interactive.models import AppSession, SessionState
from jobs.interactive.proxy import tickets
from jobs.interactive.proxy.tickets import Ticket
from jobs.pages.responses import UserRequest


@require_GET
def open_app(request: UserRequest, key: str) -> HttpResponse:
    """Lead to the app, with a ticket if its host has asked for one with `?state`."""
    session = selectors.get_session(request.user, key=key)
    if session.state is not SessionState.READY:
        return redirect(session)
    address = addresses.for_key(key, request.get_host())
    if "state" not in request.GET:
        host = request.get_host().removesuffix(addresses.port_of(request.get_host()))
        if host != session.portal_host and address.scheme == "http":
            AppSession.objects.filter(pk=session.pk).update(portal_host=host[:20])
        return redirect(address.url)
    wanted = iri_to_uri(request.GET.get("next", ""))
    next_path = wanted if wanted.startswith(address.base_path) else address.base_path
    ticket = Ticket(request.session.session_key or "", request.GET["state"][:64], next_path)
    return redirect(
        f"{address.url}{tickets.ENTER_PATH}?ticket={tickets.write_ticket(address, ticket)}"
    )
