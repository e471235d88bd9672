"""Leads a browser to the portal and back, to get its pass. `tickets` describes the steps."""

import secrets
from urllib.parse import parse_qs

from django.urls import reverse

from jobs.interactive import addresses
from jobs.interactive.addresses import AppAddress
from jobs.interactive.proxy import tickets
from jobs.pages.websockets import Scope, Send, in_thread
from portal.server.apps import access
from portal.server.request_checks import Refusal

MAX_NEXT_LENGTH = 1000


async def send_to_portal(scope: Scope, address: AppAddress, send: Send) -> None:
    """The portal signs the user in, and explains a session that has ended."""
    nonce = access.cookie(scope, address, "nonce")
    nonce = nonce if nonce.isascii() and nonce.isalnum() else secrets.token_hex(16)
    query = {"state": tickets.digest_of(nonce)}
    if len(target := target_of(scope)) <= MAX_NEXT_LENGTH:
        query["next"] = target

    def location() -> str:
        path = reverse("interactive:open", args=[address.key], query=query)
        return addresses.portal_origin(address) + path

    await redirect(send, await in_thread(location), _cookie(address, "nonce", nonce))


async def enter(scope: Scope, address: AppAddress, send: Send) -> None:
    text = parse_qs(scope["query_string"].decode("latin-1")).get("ticket", [""])[0]
    ticket = tickets.read_ticket(address, text, access.cookie(scope, address, "nonce"))
    if ticket is None:
        message = "This link has expired, or is for another browser. Open the app from Jobdeck."
        raise Refusal(403, message)
    cookie = _cookie(address, "pass", tickets.write_pass(address, ticket.session_key))
    await redirect(send, address.origin + ticket.next_path, cookie)


def target_of(scope: Scope) -> str:
    query = b"?" + scope["query_string"] if scope["query_string"] else b""
    return str((scope["raw_path"] + query).decode("latin-1"))


async def redirect(send: Send, location: str, cookie: str = "") -> None:
    headers = [
        (b"location", location.encode("latin-1")),
        (b"cache-control", b"no-store"),
        (b"content-length", b"0"),
        *([(b"set-cookie", cookie.encode())] if cookie else []),
    ]
    await send({"type": "http.response.start", "status": 307, "headers": headers})
    await send({"type": "http.response.body"})


def _cookie(address: AppAddress, kind: str, value: str) -> str:
    secure = "; Secure" if address.scheme == "https" else ""
    return f"{access.cookie_name(address, kind)}={value}; Path=/; HttpOnly; SameSite=Lax{secure}"
