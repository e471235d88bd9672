"""How the portal and the gateway prove to each other that they have the session's secret.

    gateway: a nonce
    portal:  a nonce, a purpose, and its proof
    gateway: its proof

The secret itself is never sent, so a stranger who has taken the port learns nothing. Each proof
covers the addresses of both ends, so it is of no use on another connection.
"""

import hashlib
import hmac

NONCE_BYTES = 16
PROOF_BYTES = 32

# These are the purposes of a connection.
TO_APP = b"A"
REPORT_USE = b"U"  # Someone has just used the app, so it is not idle.
CHECK = b"C"
ACTIVITY = b"I"  # The gateway answers with a line of JSON that says how the app is used.


def proof(secret: str, side: bytes, nonces: bytes, purpose: bytes, ends: str) -> bytes:
    message = b"".join((side, nonces, purpose, ends.encode()))
    return hmac.new(secret.encode(), message, hashlib.sha256).digest()


def ends_of(client_address: str, server_address: str, server_port: int) -> str:
    addresses = (_without_mapping(client_address), _without_mapping(server_address))
    return " ".join([*addresses, str(server_port)])


def _without_mapping(address: str) -> str:
    """Return an IPv4 address in its own form, even if an IPv6 socket has reported it."""
    return address[len("::ffff:") :] if address.startswith("::ffff:") else address
