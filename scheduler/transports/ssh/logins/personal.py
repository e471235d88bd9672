"""Logs in as `ssh` would for the person who started Jobdeck."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from scheduler.model.errors import Refused
from scheduler.transports.ssh.errors import LoginRefused, SignInNeeded
from scheduler.transports.ssh.logins.authentication import Authentication
from scheduler.transports.ssh.logins.base import (
    Ask,
    Login,
    Prompt,
    Question,
    QuestionKind,
    answers_to,
)
from scheduler.transports.ssh.logins.identities import keys_for
from scheduler.transports.ssh.network.hop import Hop
from scheduler.transports.ssh.network.hop_chain import HopChain
from scheduler.transports.ssh.openssh.config import HostConfig, route_to
from scheduler.transports.ssh.openssh.known_hosts import KnownHost, describe

# Both parts can end up in a ProxyCommand or a `Match exec`, which a shell runs.
DESTINATION = re.compile(r"(\w[\w.@+-]*@)?[\w:][\w.:+-]*", re.ASCII)


class PersonalLogin(Login):
    """Logs in with a person's own ~/.ssh/config, keys, password and one-time codes."""

    has_person = True

    def __init__(
        self, destination: str, port: int | None = None, ssh_directory: Path | None = None
    ) -> None:
        if not DESTINATION.fullmatch(destination):
            raise Refused(
                f"{destination!r} is not an SSH destination. "
                "Write host, user@host, or an alias from ~/.ssh/config."
            )
        if port is not None and not 0 < port < 65536:
            raise Refused(f"{port} is not a port. Use a number from 1 to 65535.")
        self.host = destination.rpartition("@")[2]
        self._destination = destination
        self._port = port
        self._ssh_directory = ssh_directory or Path.home() / ".ssh"

    def connect(self, chain: HopChain, ask: Ask | None) -> None:
        for config in route_to(self._destination, self._port, self._ssh_directory):
            _authenticate(_connect_hop(chain, config, ask), config, ask)


def _connect_hop(chain: HopChain, config: HostConfig, ask: Ask | None) -> Hop:
    """Connect to one more server and check its host key, asking the person if it is new."""
    if config.host_key_alias:  # An alias is looked up without a port.
        known = KnownHost(config.host_key_alias, 22, config.known_hosts_files)
    else:
        known = KnownHost(config.host, config.port, config.known_hosts_files)
    hop = chain.extend(config.host, config.port, known.algorithms(), config.proxy_command)
    key = hop.get_remote_server_key()
    if not known.recognises(key):
        text = (
            f"This is the first connection to {known.name}. "
            "Trust its key only if the cluster publishes this very fingerprint:"
        )
        question = Question(QuestionKind.HOST_KEY, config.host, text, fingerprint=describe(key))
        answers_to(question, ask)
        known.remember(key, hashed=config.hash_known_hosts)
    return hop


def _authenticate(hop: Hop, config: HostConfig, ask: Ask | None) -> None:
    login = Authentication(hop, config.host, config.user)

    def respond(text: str, prompts: tuple[Prompt, ...]) -> Sequence[str]:
        text = text or f"Sign in as {login.account}."
        return answers_to(Question(QuestionKind.SECRET, config.host, text, prompts), ask)

    wrong_secret = LoginRefused(
        f"The password or code for {login.account} was not accepted. Sign in to try again."
    )
    key_accepted = False
    server_has_prompts = True
    with closing(keys_for(config, ask)) as keys:
        while not login.done:
            if "publickey" in login.methods and (key := next(keys, None)) is not None:
                key_accepted |= login.try_key(key)
            elif "keyboard-interactive" in login.methods and server_has_prompts:
                # An abandoned password prompt counts towards a lock-out. After a key has been
                # accepted this step is worth trying, since sites excuse some networks from the
                # code.
                if ask is None and not key_accepted:
                    raise SignInNeeded(
                        f"{config.host} needs a password or a code. Sign in to enter it."
                    )
                answered = login.prompts_answered
                if not login.try_interactive(respond):
                    if login.prompts_answered > answered:
                        raise wrong_secret
                    server_has_prompts = False
            elif "password" in login.methods:
                (password,) = respond("", (Prompt("Password"),))
                if not login.try_password(password):
                    raise wrong_secret
            else:
                raise LoginRefused(
                    f"The login as {login.account} was refused; the server takes "
                    f"{', '.join(login.methods)}. Check the user name, and that your key is in "
                    "the agent or named in ~/.ssh/config. Then sign in again."
                )
