"""Reads a session's status file. It is the user's to write, so nothing in it is taken on trust."""

import ipaddress
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field

from scheduler.app_host.remote import status_file
from scheduler.model.errors import Refused
from scheduler.transports.files import Files

MAX_BYTES = 16 * 1024
MAX_ADDRESSES = 16


@dataclass(frozen=True)
class Address:
    """Where a session's gateway listens, and what is needed to pass it."""

    node: str
    addresses: tuple[str, ...]
    port: int
    secret: str = field(repr=False)
    token: str = field(repr=False)  # It is empty unless the app itself demands one.


@dataclass(frozen=True)
class Status:
    """All fields are empty before the host has said anything."""

    address: Address | None = None
    was_idle: bool = False
    problem: str = ""


def read(files: Files, job_directory: str) -> Status:
    with suppress(Refused, ValueError, TypeError, KeyError, RecursionError):
        said = json.loads(b"".join(files.read(f"{job_directory}/{status_file.NAME}", 0, MAX_BYTES)))
        match said["state"]:
            case "ready":
                addresses = said["addresses"][:MAX_ADDRESSES]
                return Status(
                    Address(
                        _matching(r"\w[\w.-]{0,254}", said["node"]),
                        tuple(str(ipaddress.ip_address(each)) for each in addresses),
                        range(65536).index(said["port"]),
                        _matching("[0-9a-f]+", said["secret"]),
                        _matching("[0-9a-f]*", said["token"]),
                    )
                )
            case "idle":
                return Status(was_idle=True)
            case "failed":
                return Status(problem=str(said["problem"]).replace("\0", ""))
    return Status()


def _matching(pattern: str, text: str) -> str:
    if not re.fullmatch(pattern, text, re.ASCII):
        raise ValueError(pattern)
    return text
