"""The options with which Jobdeck's ssh overrides ~/.ssh/config."""

import math
import shlex
from collections.abc import Iterator, Sequence

from scheduler.transports.ssh import tools
from scheduler.transports.ssh.links.base import CONNECT_SECONDS
from scheduler.transports.ssh.openssh.config import HostConfig

# This is long enough to approve a push message on a phone.
STEP_SECONDS = 90
# The user's forwarded ports stay free for their own ssh.
FOR_EVERY_HOP = ("ClearAllForwardings=yes", "RemoteCommand=none", "LogLevel=VERBOSE")
# Processors have instructions for AES, with which a download takes less CPU time at both ends.
DEFAULT_CIPHER = "chacha20-poly1305@openssh.com"
FAST_CIPHER = "aes256-gcm@openssh.com"
NO_KEYBOARD_INTERACTIVE = ("KbdInteractiveAuthentication=no", "ChallengeResponseAuthentication=no")


def for_master(
    config: HostConfig,
    silence_seconds: float,
    address_number: int | None,
    keyboard_interactive: bool,
) -> list[str]:
    shared = FOR_EVERY_HOP + (() if keyboard_interactive else NO_KEYBOARD_INTERACTIVE)
    # ssh applies the limit on silence to the login too, where a server may wait for a phone.
    interval = math.ceil(silence_seconds / 4)
    count = math.ceil((STEP_SECONDS if keyboard_interactive else silence_seconds) / interval)
    options = [
        *("ControlMaster=yes", "ControlPersist=no"),
        *(f"ServerAliveInterval={interval}", f"ServerAliveCountMax={count}"),
        *_for_hop(config, shared),
    ]
    if config.ciphers[0] == DEFAULT_CIPHER and FAST_CIPHER in config.ciphers:
        others = (each for each in config.ciphers if each != FAST_CIPHER)
        options.append(f"Ciphers={','.join([FAST_CIPHER, *others])}")
    if address_number is not None and config.is_direct:
        options += _at_one_address(config, address_number)
    return [f"-o{option}" for option in options]


def _for_hop(config: HostConfig, shared: Sequence[str]) -> Iterator[str]:
    yield from shared
    if config.goes_to_background:
        yield "ForkAfterAuthentication=no"
    # Behind a proxy, this limit would include the time that a person takes for the jump host.
    if config.is_direct and not config.has_connect_timeout:
        yield f"ConnectTimeout={CONNECT_SECONDS}"
    if jump := config.jump:
        # This is what ProxyJump stands for, except that it would pass on no option. A jump that
        # became a master would take the user's own sessions with it when Jobdeck ends it.
        options = ("ControlMaster=no", *_for_hop(jump, shared))
        escaped = (f"-o{option}".replace("%", "%%") for option in options)
        yield f"ProxyCommand={shlex.join(jump.destination.command(*escaped, '-W', '[%h]:%p'))}"


def _at_one_address(config: HostConfig, number: int) -> list[str]:
    try:
        addresses = tools.addresses_of(config.host)
    except OSError:
        return []
    if len(addresses) == 1:
        return []
    known_as = config.host if config.port == 22 else f"[{config.host}]:{config.port}"
    address = addresses[number % len(addresses)].replace("%", "%%")
    return [f"HostName={address}", f"HostKeyAlias={config.host_key_alias or known_as}"]
