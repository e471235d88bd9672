"""Reads what ~/.ssh/config says about a destination, by running `ssh -G`."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh import tools

MAX_JUMPS = 8
JUMP = re.compile(r"(?:ssh://)?(?P<user>.+@)?(?:\[(?P<v6>.+)\]|(?P<host>[^:]+))(?::(?P<port>\d+))?")


@dataclass(frozen=True)
class Destination:
    ssh: tuple[str, ...]  # the start of the command line
    name: str
    port: int | None = None

    def command(self, *options: str) -> list[str]:
        port = [] if self.port is None else ["-p", str(self.port)]
        return [*self.ssh, *options, *port, "--", self.name]


@dataclass(frozen=True)
class HostConfig:
    """The few settings that Jobdeck must know of. ssh itself follows all the others."""

    destination: Destination
    host: str
    port: int
    user: str
    jump: "HostConfig | None"  # the last jump host before this server
    proxy_command: str
    control_path: str
    host_key_alias: str
    ciphers: tuple[str, ...]
    has_connect_timeout: bool
    goes_to_background: bool

    @property
    def is_direct(self) -> bool:
        return not (self.jump or self.proxy_command)

    @property
    def route(self) -> tuple[object, ...]:
        # A ProxyCommand may use the alias, as %n, to choose the server.
        alias = self.destination.name if "%n" in self.proxy_command else ""
        way = self.jump.route if self.jump else (self.proxy_command, alias)
        return self.user, self.host, self.port, way


def read(destination: Destination, further_jumps: Sequence[str] = (), depth: int = 0) -> HostConfig:
    """`further_jumps` lead to the destination, in place of those that its own settings name."""
    if depth > MAX_JUMPS:  # ssh would start copies of itself until the machine had no memory left.
        raise Unreachable(
            f"The ProxyJump settings for {destination.name} go round in a circle. "
            "Correct them in ~/.ssh/config."
        )
    reply = tools.run(*destination.command("-G"))
    if reply.exit_code:
        raise Unreachable(f"ssh cannot read its settings for {destination.name}: {reply.complaint}")
    lines = (line.partition(" ") for line in os.fsdecode(reply.stdout).splitlines())
    settings = {name: value for name, _, value in lines if value != "none"}
    jumps = further_jumps or list(filter(None, settings.get("proxyjump", "").split(",")))
    return HostConfig(
        destination,
        host=settings["hostname"],
        port=int(settings["port"]),
        user=settings["user"],
        jump=read(_jump_host(destination, jumps[-1]), jumps[:-1], depth + 1) if jumps else None,
        proxy_command=settings.get("proxycommand", ""),
        control_path=settings.get("controlpath", ""),
        host_key_alias=settings.get("hostkeyalias", ""),
        ciphers=tuple(settings["ciphers"].split(",")),
        has_connect_timeout="connecttimeout" in settings,
        goes_to_background=settings.get("forkafterauthentication") == "yes",
    )


def _jump_host(destination: Destination, jump: str) -> Destination:
    if not (parts := JUMP.fullmatch(jump)):
        raise Unreachable(f"The ProxyJump host {jump} is not of the form [user@]host[:port].")
    name = (parts["user"] or "") + (parts["v6"] or parts["host"])
    return Destination(destination.ssh, name, int(parts["port"]) if parts["port"] else None)
