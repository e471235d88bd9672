"""Turns ssh's prompts into questions, and its last words into errors. ssh speaks only English."""

import re
from shlex import quote

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh.errors import HostKeyProblem, HungUp, LoginRefused, SignInNeeded
from scheduler.transports.ssh.openssh.config import HostConfig
from scheduler.transports.ssh.questions import Prompt, Question, QuestionKind

MAX_QUOTED = 1000
NEW_HOST = re.compile(
    r"The authenticity of host '(?P<name>\S+) .*?\n(?P<type>\S+) key fingerprint is:? "
    r"(?P<fingerprint>\S+?)\.?\n",
    re.DOTALL,
)
PASSWORD = re.compile(r"(?P<account>\S+@\S+)'s password: ")
PASSPHRASE = re.compile(r"Enter passphrase for key '(?P<file>.*)': ")
FROM_SERVER = re.compile(r"(?:\((?P<account>\S+@\S+)\) )?(?P<text>.*)", re.DOTALL)
DENIED = re.compile(r"(?P<account>\S+): Permission denied \((?P<methods>.*)\)")
ROUTINE = re.compile(
    r"Authenticated |Transferred: |Bytes per second: |Warning: Permanently added "
    r"|Permission denied, please|Connection closed by UNKNOWN|@@@"
)


class SecondStepNeeded(SignInNeeded):
    """A key or ticket was accepted, and the server would go on with prompts of its own."""


def for_people(log: str) -> str:
    """Return what ssh has printed, such as a server's banner, without its routine lines."""
    return "\n".join(line for line in log.splitlines() if not ROUTINE.match(line)).strip()


def question(config: HostConfig, hint: str, prompt: str, said: str, is_repeated: bool) -> Question:
    """`said` is what ssh has printed since the last prompt, which may have been the same one."""
    if hint == "none":
        advice = "Touch your security key.\n" if "user presence" in prompt else ""
        return Question(QuestionKind.NOTICE, config.host, advice + prompt)
    if new := NEW_HOST.match(prompt):
        text = (
            f"This is the first connection to {new['name']}. "
            "Trust its key only if the cluster publishes this very fingerprint:"
        )
        host = re.sub(r"^\[(.*)\]:\d+$", r"\1", new["name"])
        fingerprint = f"{new['type']} {new['fingerprint']}"
        return Question(QuestionKind.HOST_KEY, host, text, fingerprint=fingerprint)
    if hint == "confirm" or re.search(r"\(yes/no\b[^\n]*$", prompt):
        return Question(QuestionKind.CONFIRMATION, config.host, f"{said}\n{prompt}".strip())
    if key := PASSPHRASE.fullmatch(prompt):
        text = (
            f"That passphrase did not unlock {key['file']}."
            if is_repeated
            else f"The key {key['file']} is locked."
        )
        text += " Leave the passphrase empty to go on without this key."
        return Question(QuestionKind.SECRET, config.host, text, (Prompt("Passphrase"),))
    if password := PASSWORD.fullmatch(prompt):
        account, text = password["account"], "Password"
    else:
        parts = FROM_SERVER.fullmatch(prompt)
        assert parts, "it matches any text"
        account, text = parts["account"], parts["text"]
    before, _, label = text.strip().rpartition("\n")
    lines = [
        "That was not accepted. Try again." if is_repeated else "",
        f"Sign in as {account}." if account else "",
        said,
        before.strip(),
    ]
    host = account.rpartition("@")[2] if account else config.host
    return Question(QuestionKind.SECRET, host, "\n".join(filter(None, lines)), (Prompt(label),))


def failure(
    config: HostConfig, log: str, *, was_answered: bool, keyboard_interactive: bool
) -> Unreachable:
    """Return the error for an ssh that has ended without logging in."""
    words = for_people(log)[-MAX_QUOTED:]
    if "Host key verification failed" in log:
        return HostKeyProblem(_host_key_problem(log) or words)
    if denied := DENIED.search(log):
        if was_answered:
            return _wrong_secret(denied["account"])
        if "keyboard-interactive" in denied["methods"] and not keyboard_interactive:
            kind = SecondStepNeeded if "with partial success" in log else SignInNeeded
            return kind(f"{denied['account']} needs a password or a code. Sign in to enter it.")
        return _refusal(denied["account"], denied["methods"].split(","))
    account = f"{config.user}@{config.host}"
    if "Too many authentication failures" in log:
        if was_answered:
            return _wrong_secret(account)
        return LoginRefused(
            f"Too many keys were offered for {account}. Name the right one with IdentityFile and "
            "IdentitiesOnly in ~/.ssh/config."
        )
    if was_answered:
        return Unreachable(f"The login as {account} was cut off or timed out. Try again. {words}")
    if re.search(r"Connection closed by (?!UNKNOWN)", log) and "kex_exchange" not in log:
        return HungUp(f"The server hung up on the login as {account}, which may be locked. {words}")
    return Unreachable(
        f"Could not connect to {config.host}, port {config.port}. "
        f"Check the address and your network or VPN.\n{words}".strip()
    )


def _wrong_secret(account: str) -> LoginRefused:
    return LoginRefused(
        f"The password, code or PIN for {account} was not accepted. Sign in to try again."
    )


def _refusal(account: str, methods: list[str]) -> LoginRefused:
    advice = ["the user name"]
    if "publickey" in methods:
        advice.append("that your key is in the agent or named in ~/.ssh/config")
    if "gssapi-with-mic" in methods:
        advice.append("that you have a Kerberos ticket, which kinit renews")
    return LoginRefused(
        f"The login as {account} was refused; the server takes {', '.join(methods)}. "
        f"Check {', and '.join(advice)}. Then sign in again."
    )


def _host_key_problem(log: str) -> str:
    name = re.search(r"[Hh]ost key for (\S+) has changed", log)
    key = re.search(r"fingerprint for the (\S+) key sent by the remote host is\s+(\S+)\.", log)
    file = re.search(r"Offending \S+ key in (.+):\d+", log)
    if not (name and key and file):
        return ""
    return (
        f"The host key of {name[1]} has changed: it is now {key[1]} {key[2]}. Someone may be "
        "intercepting the connection. If the cluster's administrators confirm the new key, remove "
        f"the old one with: ssh-keygen -R {quote(name[1])} -f {quote(file[1])}"
    )
