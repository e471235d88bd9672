"""Reads and validates centre.toml, and the logo and the terms that it names."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from django.core.exceptions import ImproperlyConfigured
from django.core.exceptions import ValidationError as InvalidValue
from django.core.validators import validate_email
from pydantic import AfterValidator, BaseModel, ConfigDict

DEFAULT_NAME = "Jobdeck"
LINKS_EXAMPLE = '[{ title = "Guide", url = "https://hpc.example.edu/guide" }]'
EXAMPLES = {
    "name": '"Example HPC"',
    "help_desk": '"help@example.edu"',
    "links": LINKS_EXAMPLE,
    "help_links": LINKS_EXAMPLE,
}


def _one_line(text: str) -> str:
    if not (words := text.split()):
        raise ValueError("it is empty")
    return " ".join(words)


def _web_address(text: str) -> str:
    if not re.fullmatch(r"(https?://[^/\s]|mailto:\S|/(?![/\\]))\S*", text.strip(), re.IGNORECASE):
        raise ValueError(f"“{text}” must begin with https://, http://, mailto: or /")
    return text.strip()


def _mail_address(text: str) -> str:
    try:
        validate_email(text.strip())
    except InvalidValue:
        raise ValueError(f"“{text}” is not an e-mail address") from None
    return text.strip()


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Link(Table):
    title: Annotated[str, AfterValidator(_one_line)]
    url: Annotated[str, AfterValidator(_web_address)]


class Keys(Table):
    name: Annotated[str, AfterValidator(_one_line)] = DEFAULT_NAME
    help_desk: Annotated[str, AfterValidator(_mail_address)] | None = None
    links: tuple[Link, ...] = ()
    help_links: tuple[Link, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Centre:
    name: str = DEFAULT_NAME
    help_desk: str | None = None  # an e-mail address
    links: tuple[Link, ...] = ()  # These are in the navigation bar.
    help_links: tuple[Link, ...] = ()  # These are in the Help menu.


def read(file: Path) -> Centre:
    try:
        return Centre(**dict(Keys(**tomllib.loads(file.read_text(encoding="utf-8-sig")))))
    except (OSError, ValueError) as problem:
        raise ImproperlyConfigured(f"{file}: {problem}") from None
