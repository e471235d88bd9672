"""Reads what ~/.ssh/config says about a destination, by running `ssh -G`."""

import os
import pwd
import re
import socket
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh.openssh import tools

MAX_JUMPS = 8
JUMP = re.compile(r"(?:ssh://)?(?P<user>.+@)?(?:\[(?P<v6>.+)\]|(?P<host>[^:]+))(?::(?P<port>\d+))?")


@dataclass(frozen=True)
class HostConfig:
    host: str
    port: int
    user: str
    identity_files: tuple[Path, ...]
    certificate_files: tuple[Path, ...]
    identities_only: bool
    agent_socket: str
    host_key_alias: str
    known_hosts_files: tuple[Path, ...]
    hash_known_hosts: bool
    proxy_command: str
    proxy_jump: str


def route_to(
    destination: str, port: int | None, ssh_directory: Path, depth: int = 0
) -> list[HostConfig]:
    """Return the settings of each server on the way, from the nearest to the destination."""
    if depth > MAX_JUMPS:
        raise Unreachable(
            f"The ProxyJump settings for {destination} go round in a circle. "
            f"Correct them in {ssh_directory / 'config'}."
        )
    target = _read(destination, port, ssh_directory)
    if not target.proxy_jump:
        return [target]
    # As in ssh, only the first jump host's own proxy settings count.
    first, *others = map(_split_jump, target.proxy_jump.split(","))
    return [
        *route_to(*first, ssh_directory, depth + 1),
        *(_read(*jump, ssh_directory) for jump in others),
        target,
    ]


def _split_jump(jump: str) -> tuple[str, int | None]:
    parts = JUMP.fullmatch(jump)
    if not parts:
        raise Unreachable(f"The ProxyJump host {jump} is not of the form [user@]host[:port].")
    destination = (parts["user"] or "") + (parts["v6"] or parts["host"])
    return destination, int(parts["port"]) if parts["port"] else None


def _read(destination: str, port: int | None, ssh_directory: Path) -> HostConfig:
    account = pwd.getpwuid(os.getuid())
    usual_directory = Path(account.pw_dir, ".ssh")
    options = [] if port is None else ["-p", str(port)]
    # -F also turns off the system-wide file, so it is given only when it is needed.
    if ssh_directory != usual_directory:
        config = ssh_directory / "config"
        options += ["-F", str(config) if tools.is_file(config) else os.devnull]
    reply = tools.run("ssh", "-G", *options, "--", destination)
    if reply.exit_code:
        raise Unreachable(f"ssh cannot read its settings for {destination}: {reply.complaint}")

    values = defaultdict(list)
    for line in os.fsdecode(reply.stdout).splitlines():
        name, _, value = line.partition(" ")
        values[name].append(value)

    def setting(name: str) -> str:
        return next((value for value in values[name] if value != "none"), "")

    alias = destination.rpartition("@")[2]
    tokens = {
        "%": "%",
        "d": account.pw_dir,
        "h": setting("hostname"),
        "i": str(account.pw_uid),
        "k": setting("hostkeyalias") or alias,
        "L": socket.gethostname().partition(".")[0],
        "l": socket.gethostname(),
        "n": alias,
        "p": setting("port"),
        "r": setting("user"),
        "u": account.pw_name,
    }

    def expand(text: str) -> str:
        return re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), text)

    def path(text: str) -> Path:
        text = re.sub("^~(?=/)", "%d", os.path.expandvars(text))
        found = Path(os.path.expanduser(expand(text)))
        if found.is_relative_to(usual_directory):
            return ssh_directory / found.relative_to(usual_directory)
        return found

    def paths(name: str) -> list[Path]:
        # These come on one line, unquoted, though they may contain spaces.
        return [path(text) for text in re.split(" (?=[/~%])", setting(name) or os.devnull)]

    agent = next(iter(values["identityagent"]), "SSH_AUTH_SOCK")
    if agent == "SSH_AUTH_SOCK":
        agent = os.environ.get(agent, "")
    else:
        agent = "" if agent == "none" else str(path(agent))

    return HostConfig(
        host=setting("hostname"),
        port=int(setting("port")),
        user=setting("user"),
        identity_files=tuple(map(path, values["identityfile"])),
        certificate_files=tuple(map(path, values["certificatefile"])),
        identities_only=setting("identitiesonly") == "yes",
        agent_socket=agent,
        host_key_alias=setting("hostkeyalias"),
        known_hosts_files=(*paths("userknownhostsfile"), *paths("globalknownhostsfile")),
        hash_known_hosts=setting("hashknownhosts") == "yes",
        proxy_command=expand(setting("proxycommand")),
        proxy_jump=setting("proxyjump"),
    )
