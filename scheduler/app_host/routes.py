"""Finds the way from the login node to a session's gateway, and opens connections along it."""

import asyncio
import hmac
import os
import socket
from collections.abc import Sequence
from dataclasses import dataclass

from scheduler.app_host.remote import handshake
from scheduler.app_host.status import Address
from scheduler.model.activity import Activity
from scheduler.model.errors import Unreachable
from scheduler.relay.client import Relay
from scheduler.relay.messages import LOST, parse_message
from scheduler.relay.remote import frames
from scheduler.transports import relays
from scheduler.transports.base import Transport

CONNECT_SECONDS = 20
REPORT_SECONDS = 60
MAX_REPORT_BYTES = 1024
LOOPBACK = "127.0.0.1"


class NotThere(Unreachable):
    """The login node answers, but the session's gateway does not."""


@dataclass(frozen=True)
class Route:
    relay: Relay
    ip_address: str
    gateway: Address

    async def connect(self) -> socket.socket:
        """Return a socket that leads to the app."""
        return await self._open(handshake.TO_APP)

    async def report_use(self) -> None:
        (await self._open(handshake.REPORT_USE)).close()

    def activity(self) -> Activity:
        """Ask how the app is used, which does not count as use. This blocks."""
        with asyncio.run(self._open(handshake.ACTIVITY)) as stream:
            stream.settimeout(REPORT_SECONDS)
            try:
                with stream.makefile("rb") as answer:
                    line = answer.readline(MAX_REPORT_BYTES)
            except OSError:
                raise self._not_there("no answer") from None
        return Activity.of(parse_message(line or b"{}"))

    async def checked(self) -> "Route":
        (await self._open(handshake.CHECK)).close()
        return self

    async def _open(self, purpose: bytes) -> socket.socket:
        request = {"type": "dial", "address": self.ip_address, "port": self.gateway.port}
        stream = self.relay.send(request)
        stream.setblocking(False)
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                await self._shake_hands(stream, purpose)
        except BaseException as problem:
            stream.close()
            if isinstance(problem, OSError):
                raise self._not_there(str(problem) or "no answer") from None
            raise
        return stream

    async def _shake_hands(self, stream: socket.socket, purpose: bytes) -> None:
        _, _, length = frames.HEADER.unpack(await _read(stream, frames.HEADER.size))
        answer = parse_message(await _read(stream, min(length, 4096)))
        if "problem" in answer:
            raise self._not_there(str(answer["problem"]))
        client, server = str(answer.get("client")), str(answer.get("server"))
        # Several machines can have the same private address, as each has Docker's.
        if client == server and self.ip_address != LOOPBACK:
            raise self._not_there("that address is the login node's own")
        ends, secret = handshake.ends_of(client, server, self.gateway.port), self.gateway.secret
        nonce = os.urandom(handshake.NONCE_BYTES)
        nonces = await _read(stream, handshake.NONCE_BYTES) + nonce
        proof = handshake.proof(secret, b"portal", nonces, purpose, ends)
        await asyncio.get_running_loop().sock_sendall(stream, nonce + purpose + proof)
        expected = handshake.proof(secret, b"gateway", nonces, purpose, ends)
        if not hmac.compare_digest(await _read(stream, handshake.PROOF_BYTES), expected):
            raise self._not_there("another program has its port")

    def _not_there(self, reason: str) -> Unreachable:
        if not self.relay.is_open:
            return Unreachable(LOST)
        return NotThere(f"{self.gateway.node} cannot be reached from {self.relay.node}: {reason}.")


def find(transport: Transport, gateway: Address) -> Route:
    """Return a route that has just worked. This blocks, and must not run in an event loop."""
    relay = relays.on_any_node(transport)
    # A laptop's name changes as it moves, so loopback is tried whatever the node is called.
    addresses = [LOOPBACK] if relay.node == gateway.node else [*gateway.addresses, LOOPBACK]
    try:
        return asyncio.run(_first_working([Route(relay, each, gateway) for each in addresses]))
    except NotThere as problem:
        if relay.node == gateway.node:
            raise
        try:  # A firewall may let nothing but SSH through to the nodes.
            on_node = relays.on_compute_node(transport, gateway.node)
        except Unreachable:
            raise problem from None
        return asyncio.run(Route(on_node, LOOPBACK, gateway).checked())


async def _first_working(routes: Sequence[Route]) -> Route:
    attempts = [asyncio.create_task(each.checked()) for each in routes]
    try:
        for attempt in asyncio.as_completed(attempts):
            try:
                return await attempt
            except NotThere:
                continue
        return attempts[0].result()  # This raises the failure at the node's main address.
    finally:
        for each in attempts:
            each.cancel()
        await asyncio.gather(*attempts, return_exceptions=True)


async def _read(stream: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (piece := await asyncio.get_running_loop().sock_recv(stream, size - len(data))):
            raise ConnectionResetError("the connection was closed")
        data += piece
    return data
