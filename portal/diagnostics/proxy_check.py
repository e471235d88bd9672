"""The steps of `jobdeck check` that try a WebSocket to the portal, and to the apps' address.

Each first sends a plain request. If even that does not reach Jobdeck, nothing can be said about
WebSockets, and the step is skipped.
"""

import http.client
import socket
import ssl
from contextlib import closing
from dataclasses import dataclass, replace
from urllib.parse import SplitResult, urlsplit

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import connect
from websockets.typing import Origin

from jobs.clusters.status.connection_test import Finding
from jobs.interactive import addresses
from portal.server import socket_probe
from portal.server.router import REFUSAL_HEADER
from portal.settings.site import Site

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
SET_APPS_URL = "Set it to a wildcard such as https://*.apps.example.edu, or to a second host name."
SERVE_APPS = (
    "Have that name lead to the reverse proxy, and the proxy pass it on to Jobdeck with its Host "
    "header and without a sign-in of its own, as in deploy/nginx-apps.conf."
)


@dataclass(frozen=True)
class _Probe:
    step: str
    url: SplitResult
    shown: str  # the address as the admin has set it
    remedy: str = ""  # With this advice, an address that does not lead to Jobdeck is a failure.

    @property
    def is_secure(self) -> bool:
        return self.url.scheme == "https"


def try_proxy(site: Site) -> list[Finding]:
    url = urlsplit(site.origin + site.prefix + socket_probe.PATH)
    portal = _try(_Probe("WebSocket", url, site.url.geturl()))
    if site.apps_url is None:
        message = "JOBDECK_APPS_URL is not set, so nobody can launch an app."
        return [portal, Finding("apps", True, message, SET_APPS_URL, is_skipped=True)]
    url = urlsplit(addresses.for_key("0" * 16).url + socket_probe.APPS_PATH)
    # While the portal's own address does not answer either, the site may simply not be running.
    remedy = "" if portal.is_skipped else SERVE_APPS
    return [portal, _try(_Probe("apps", url, site.apps_url.geturl(), remedy))]


def _try(probe: _Probe) -> Finding:
    tls = ssl.create_default_context() if probe.is_secure else None
    try:
        return _try_with(probe, tls)
    except ssl.SSLCertVerificationError as problem:
        # Browsers may trust an authority that this machine does not, and the probe sends no secret.
        assert tls
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        finding = _try_with(probe, tls)
        note = f"This machine cannot verify the proxy's certificate: {problem.verify_message}."
        return replace(finding, advice=f"{finding.advice}\n{note}".strip())


def _try_with(probe: _Probe, tls: ssl.SSLContext | None) -> Finding:
    address = probe.shown
    try:
        status, refusal = _ask_plainly(probe, tls)
    except ssl.SSLCertVerificationError:
        raise
    except (OSError, http.client.HTTPException) as problem:
        return _skipped(probe, f"{address} does not answer from here: {problem}.", TRY_AGAIN)
    if refusal is None:
        if status in (401, 403, 407) or 200 <= status < 400:
            message = f"The proxy answers {status} itself, as it does if it demands a sign-in."
            return _skipped(probe, message, TRY_IN_BROWSER)
        return _skipped(probe, f"{address} answers {status}, and not from Jobdeck.", TRY_AGAIN)
    if status != 426:
        return Finding(
            probe.step, False, refusal, "Mend this in the proxy or in the portal's variables."
        )
    if failure := _why_websocket_fails(probe, tls):
        return Finding(probe.step, False, failure, PASS_WEBSOCKETS)
    return Finding(probe.step, True, f"passes through the proxy at {address}")


def _skipped(probe: _Probe, message: str, advice: str) -> Finding:
    if probe.remedy:
        return Finding(probe.step, False, message, probe.remedy)
    return Finding(probe.step, True, message, advice, is_skipped=True)


def _connect(probe: _Probe) -> socket.socket:
    port = probe.url.port or (443 if probe.is_secure else 80)
    return socket.create_connection((probe.url.hostname, port), TIMEOUT_SECONDS)


def _ask_plainly(probe: _Probe, tls: ssl.SSLContext | None) -> tuple[int, str | None]:
    """Return the status of a plain request, and its text if the answer is Jobdeck's own."""
    client = http.client.HTTPConnection(probe.url.netloc)
    with _connect(probe) as plain, closing(client):
        client.sock = tls.wrap_socket(plain, server_hostname=probe.url.hostname) if tls else plain
        client.request("GET", probe.url.path, headers={"Host": probe.url.netloc})
        response = client.getresponse()
        text = response.read(1000).decode(errors="replace")
        return response.status, text if response.getheader(REFUSAL_HEADER) else None


def _why_websocket_fails(probe: _Probe, tls: ssl.SSLContext | None) -> str:
    address = probe.url.geturl().replace("http", "ws", 1)
    origin = Origin(f"{probe.url.scheme}://{probe.url.netloc}")
    try:
        with connect(address, sock=_connect(probe), ssl=tls, origin=origin) as client:
            client.send("Who is there?")
            if client.recv(TIMEOUT_SECONDS) != socket_probe.REPLY:
                return "A WebSocket is answered by something other than Jobdeck."
    except InvalidStatus as refusal:
        if REFUSAL_HEADER in refusal.response.headers:
            return bytes(refusal.response.body).decode(errors="replace")
        return f"The proxy answers a WebSocket with {refusal.response.status_code}."
    except (OSError, WebSocketException) as problem:
        return f"The proxy passes plain requests on, but a WebSocket fails: {problem}."
    return ""
