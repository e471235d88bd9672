"""Reads what ~/.ssh/config says about a destination, by running `ssh -G`."""

import os
from dataclasses import dataclass

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh import tools

MAX_JUMPS = 8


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
    proxy: str  # ProxyJump or ProxyCommand
    control_path: str
    host_key_alias: str
    has_connect_timeout: bool
    goes_to_background: bool

    @property
    def route(self) -> tuple[object, ...]:
        # A ProxyCommand may use the alias, as %n, to choose the server.
        alias = self.destination.name if "%n" in self.proxy else ""
        return self.user, self.host, self.port, self.proxy, alias


def read(destination: Destination) -> HostConfig:
    settings = _settings(destination)
    _refuse_circle_of_jumps(destination, settings)
    return HostConfig(
        destination,
        host=settings["hostname"],
        port=int(settings["port"]),
        user=settings["user"],
        proxy=settings.get("proxyjump") or settings.get("proxycommand", ""),
        control_path=settings.get("controlpath", ""),
        host_key_alias=settings.get("hostkeyalias", ""),
        has_connect_timeout="connecttimeout" in settings,
        goes_to_background=settings.get("forkafterauthentication") == "yes",
    )


def _settings(destination: Destination) -> dict[str, str]:
    reply = tools.run(*destination.command("-G"))
    if reply.exit_code:
        raise Unreachable(f"ssh cannot read its settings for {destination.name}: {reply.complaint}")
    lines = (line.partition(" ") for line in os.fsdecode(reply.stdout).splitlines())
    return {name: value for name, _, value in lines if value != "none"}


def _refuse_circle_of_jumps(destination: Destination, settings: dict[str, str]) -> None:
    """ssh would start one copy of itself after another, until the machine has no memory left."""
    for _ in range(MAX_JUMPS):
        if "proxyjump" not in settings:
            return
        first = settings["proxyjump"].split(",")[0].removeprefix("ssh://")
        try:
            settings = _settings(Destination(destination.ssh, f"ssh://{first}"))
        except Unreachable:  # The jump host's name has a token, say, which ssh fills in later.
            return
    raise Unreachable(
        f"The ProxyJump settings for {destination.name} go round in a circle. "
        "Correct them in ~/.ssh/config."
    )
