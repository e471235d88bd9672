"""The step of `jobdeck check` that tries a WebSocket through a site's reverse proxy.

It first sends a plain request. If even that does not reach Jobdeck, nothing can be said about
WebSockets, and the step is skipped.
"""

import http.client
import socket
import ssl
from contextlib import closing
from dataclasses import replace

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import connect
from websockets.typing import Origin

from jobs.clusters.status.connection_test import Finding
from portal.server import socket_probe
from portal.server.router import REFUSAL_HEADER
from portal.settings.site import Site

STEP = "WebSocket"
TIMEOUT_SECONDS = 10
PASS_WEBSOCKETS = (
    "Have the proxy pass WebSockets on, or terminals do not work and pages update later.\n"
    "In nginx, add these lines to Jobdeck's location, as in deploy/nginx.conf:\n"
    "proxy_set_header Upgrade $http_upgrade;\n"
    "proxy_set_header Connection $http_connection;"
)
TRY_AGAIN = "Run this again once the portal and its proxy have been started."
TRY_IN_BROWSER = (
    "Open My Jobs in a browser. If the proxy drops WebSockets, the log of jobdeck web then says "
    "“WebSockets do not work”."
)


def try_websocket(site: Site) -> Finding:
    tls = ssl.create_default_context() if site.is_secure else None
    try:
        return _try_with(site, tls)
    except ssl.SSLCertVerificationError as problem:
        # Browsers may trust an authority that this machine does not, and the probe sends no secret.
        assert tls
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        finding = _try_with(site, tls)
        note = f"This machine cannot verify the proxy's certificate: {problem.verify_message}."
        return replace(finding, advice=f"{finding.advice}\n{note}".strip())


def _try_with(site: Site, tls: ssl.SSLContext | None) -> Finding:
    address = site.url.geturl()
    try:
        status, refusal = _ask_plainly(site, tls)
    except ssl.SSLCertVerificationError:
        raise
    except (OSError, http.client.HTTPException) as problem:
        return _skipped(f"{address} does not answer from here: {problem}.", TRY_AGAIN)
    if refusal is None:
        if status in (401, 403, 407) or 200 <= status < 400:
            message = f"The proxy answers {status} itself, as it does if it demands a sign-in."
            return _skipped(message, TRY_IN_BROWSER)
        return _skipped(f"{address} answers {status}, and not from Jobdeck.", TRY_AGAIN)
    if status != 426:
        return Finding(STEP, False, refusal, "Mend this in the proxy or in the portal's variables.")
    if failure := _why_websocket_fails(site, tls):
        return Finding(STEP, False, failure, PASS_WEBSOCKETS)
    return Finding(STEP, True, f"passes through the proxy at {address}")


def _skipped(message: str, advice: str) -> Finding:
    return Finding(STEP, True, message, advice, is_skipped=True)


def _connect(site: Site) -> socket.socket:
    port = site.url.port or (443 if site.is_secure else 80)
    return socket.create_connection((site.url.hostname, port), TIMEOUT_SECONDS)


def _ask_plainly(site: Site, tls: ssl.SSLContext | None) -> tuple[int, str | None]:
    """Return the status of a plain request, and its text if the answer is Jobdeck's own."""
    client = http.client.HTTPConnection(site.url.netloc)
    with _connect(site) as plain, closing(client):
        client.sock = tls.wrap_socket(plain, server_hostname=site.url.hostname) if tls else plain
        client.request("GET", site.prefix + socket_probe.PATH, headers={"Host": site.url.netloc})
        response = client.getresponse()
        text = response.read(1000).decode(errors="replace")
        return response.status, text if response.getheader(REFUSAL_HEADER) else None


def _why_websocket_fails(site: Site, tls: ssl.SSLContext | None) -> str:
    address = site.origin.replace("http", "ws", 1) + site.prefix + socket_probe.PATH
    try:
        with connect(address, sock=_connect(site), ssl=tls, origin=Origin(site.origin)) as probe:
            probe.send("Who is there?")
            if probe.recv(TIMEOUT_SECONDS) != socket_probe.REPLY:
                return "A WebSocket is answered by something other than Jobdeck."
    except InvalidStatus as refusal:
        if REFUSAL_HEADER in refusal.response.headers:
            return bytes(refusal.response.body).decode(errors="replace")
        return f"The proxy answers a WebSocket with {refusal.response.status_code}."
    except (OSError, WebSocketException) as problem:
        return f"The proxy passes plain requests on, but a WebSocket fails: {problem}."
    return ""
