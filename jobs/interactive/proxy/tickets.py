"""Carries a sign-in from the portal's origin to an app's, which never gets the portal's cookie.

1. The app's origin gives the browser a random nonce in a cookie, and sends it to the portal with
   the nonce's digest.
2. The portal checks that the session is the user's, and sends the browser back with a ticket.
3. If the browser has the nonce, the app's origin exchanges the ticket for a pass in a cookie.

So a ticket is of no use in a log, and nobody can lead another's browser into their own app. A pass
names the portal's sign-in, and is worth nothing once that has ended.
"""

import base64
import hashlib
import json
from contextlib import suppress
from dataclasses import astuple, dataclass

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from jobs.interactive.addresses import AppAddress

ENTER_PATH = ".jobdeck/enter"  # It follows the session's base path.
TICKET_SECONDS = 120


@dataclass(frozen=True)
class Ticket:
    session_key: str  # the key of the sign-in at the portal
    nonce_digest: str
    next_path: str


def digest_of(nonce: str) -> str:
    return hashlib.sha256(nonce.encode(errors="replace")).hexdigest()


def write_ticket(address: AppAddress, ticket: Ticket) -> str:
    return _cipher("ticket", address).encrypt(json.dumps(astuple(ticket)).encode()).decode()


def read_ticket(address: AppAddress, text: str, nonce: str) -> Ticket | None:
    with suppress(InvalidToken, ValueError):
        ticket = Ticket(*json.loads(_cipher("ticket", address).decrypt(text, TICKET_SECONDS)))
        return ticket if nonce and ticket.nonce_digest == digest_of(nonce) else None
    return None


def write_pass(address: AppAddress, session_key: str) -> str:
    return _cipher("pass", address).encrypt(session_key.encode()).decode()


def read_pass(address: AppAddress, text: str) -> str:
    """Return the key of the sign-in that the pass stands for, or an empty string."""
    with suppress(InvalidToken, ValueError):
        return _cipher("pass", address).decrypt(text).decode()
    return ""


def _cipher(kind: str, address: AppAddress) -> Fernet:
    key = salted_hmac(f"jobdeck app {kind}", address.origin, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
