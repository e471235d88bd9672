"""Reads and validates centre.toml, and the logo and the terms that it names."""

import difflib
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from django.core.exceptions import ImproperlyConfigured
from django.core.exceptions import ValidationError as InvalidValue
from django.core.validators import validate_email
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from jobs.centre import colours
from jobs.centre.logos import Logo
from jobs.clusters.config.cluster_config import read_toml

DEFAULT_NAME = "Jobdeck"
EVERY_CLUSTER = "*"
MAX_FILE_BYTES = 2 * 1024**2
MAX_ANNOUNCEMENT_LENGTH = 5000
EXAMPLES = {
    "name": '"Example HPC"',
    "logo": '"logo.svg"',
    "logo_background": '"#00274c"',
    "colour": '"#bb0000"',
    "help_desk": '"help@example.edu"',
    "terms": '"terms.md"',
    "motd": '"/etc/motd"',
    "portal_motd": '"news.md"',
    "motd_format": '"markdown"',
    "links": '[{ title = "Status", url = "https://status.example.edu" }]',
    "help_links": '[{ title = "Guide", url = "https://hpc.example.edu/guide" }]',
    "announcements": '[{ text = "Welcome!", level = "info", dismissible = true }]',
}


def digest_of(text: str) -> str:
    """Return a name for the text that stays the same when only its spacing changes."""
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:16]


def _text(text: str) -> str:
    if not (kept := text.replace("\0", "").strip()):
        raise ValueError("it is empty")
    return kept


def _one_line(text: str) -> str:
    return " ".join(_text(text).split())


def _web_address(text: str) -> str:
    if not re.fullmatch(r"(https?://[^/\s]|mailto:\S|/(?![/\\]))[^\t\r\n]*", text, re.IGNORECASE):
        raise ValueError(f"“{text}” must begin with https://, http://, mailto: or /")
    return text


def _mail_address(text: str) -> str:
    try:
        validate_email(text)
    except InvalidValue:
        raise ValueError(f"“{text}” is not one e-mail address") from None
    return text


def _full_path(text: str) -> str:
    if not text.startswith("/"):
        raise ValueError(f"“{text}” must be a full path on the login node")
    return text


def _by_cluster(value: object) -> object:
    return {EVERY_CLUSTER: value} if isinstance(value, str) else value


Text = Annotated[str, AfterValidator(_text)]
Line = Annotated[str, AfterValidator(_one_line)]
Colour = Annotated[str, AfterValidator(colours.as_hex)]
FullPath = Annotated[Text, AfterValidator(_full_path)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Link(Table):
    title: Line
    url: Annotated[Text, AfterValidator(_web_address)]


class ListedAnnouncement(Table):
    """An announcement in the file, which the portal posts once."""

    text: Annotated[Text, Field(max_length=MAX_ANNOUNCEMENT_LENGTH)]
    level: Literal["info", "success", "warning", "danger"] = "info"
    dismissible: bool = True


class Keys(Table):
    name: Line = DEFAULT_NAME
    logo: Text | None = None
    logo_background: Colour = "#ffffff"
    colour: Colour | None = None
    help_desk: Annotated[Text, AfterValidator(_mail_address)] | None = None
    terms: Text | None = None
    motd: Annotated[dict[str, FullPath], BeforeValidator(_by_cluster)] = {}
    portal_motd: Text | None = None
    motd_format: Literal["text", "markdown"] | None = None
    links: tuple[Link, ...] = ()
    help_links: tuple[Link, ...] = ()
    announcements: tuple[ListedAnnouncement, ...] = ()


@dataclass(frozen=True)
class Terms:
    text: str  # Markdown

    @cached_property
    def version(self) -> str:
        return digest_of(self.text)


@dataclass(frozen=True)
class MotdFiles:
    """Where the messages of the day are."""

    by_cluster: tuple[tuple[str, str], ...] = ()
    on_portal: str = ""
    format: str | None = None  # None leaves it to each file's suffix.

    def on(self, cluster_id: str) -> str:
        paths = dict(self.by_cluster)
        return paths.get(cluster_id) or paths.get(EVERY_CLUSTER, "")

    def is_markdown(self, path: str) -> bool:
        return self.format == "markdown" if self.format else path.lower().endswith(".md")


@dataclass(frozen=True, kw_only=True)
class Centre:
    name: str = DEFAULT_NAME
    logo: Logo | None = None
    colour: str | None = None
    help_desk: str | None = None  # an e-mail address
    links: tuple[Link, ...] = ()  # These are in the navigation bar.
    help_links: tuple[Link, ...] = ()  # These are in the Help menu.
    terms: Terms | None = None
    motd: MotdFiles = MotdFiles()
    # This is None if there is no file, which says nothing about the announcements.
    announcements: tuple[ListedAnnouncement, ...] | None = None
    problem: str = ""  # Why the file, as it is now, is not in use.
    is_closed: bool = False  # Whether there may be terms that could not be read.

    @property
    def has_own_name(self) -> bool:
        return self.name != DEFAULT_NAME

    @cached_property
    def css_tokens(self) -> str:
        tokens = colours.tokens(self.colour) if self.colour else {}
        if self.logo:
            tokens["--logo-background"] = self.logo.background
        return " ".join(f"{name}: {value};" for name, value in tokens.items())


def read(file: Path, before_reading: Callable[[Path], object] = lambda path: None) -> Centre:
    """Return the file's settings, or raise `ImproperlyConfigured` with its mistakes.

    `before_reading` is told of each other file that the settings depend on.
    """
    try:
        keys = Keys.model_validate(read_toml(file))
    except ValidationError as invalid:
        problems = [f"{file}: {explain(error)}" for error in invalid.errors()]
        raise ImproperlyConfigured("\n".join(problems)) from None

    def load(key: str, parse: Callable[[bytes], Any]) -> Any:
        if (name := getattr(keys, key)) is None:
            return None
        before_reading(path := file.parent / name)
        try:
            return parse(read_small_file(path))
        except ValueError as problem:
            advice = f"Name a file like {key} = {EXAMPLES[key]}."
            raise ImproperlyConfigured(f"{file}: {key}: {path} {problem}. {advice}") from None

    portal_motd = str(file.parent / keys.portal_motd) if keys.portal_motd else ""
    return Centre(
        name=keys.name,
        logo=load("logo", lambda content: Logo.of(content, keys.logo_background)),
        colour=keys.colour,
        help_desk=keys.help_desk,
        links=keys.links,
        help_links=keys.help_links,
        terms=load("terms", _terms),
        motd=MotdFiles(tuple(keys.motd.items()), portal_motd, keys.motd_format),
        announcements=keys.announcements,
    )


def read_small_file(path: Path) -> bytes:
    """Return a file's content, or raise a `ValueError` whose message follows the file's name."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"is larger than {MAX_FILE_BYTES // 1024**2} MiB")
        if not path.is_file():
            raise ValueError("is not a file")
        return path.read_bytes()
    except OSError as problem:
        raise ValueError(f"cannot be read: {problem.strerror}") from None


def _terms(content: bytes) -> Terms:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8 text") from None
    if "\0" in text:
        raise ValueError("is not UTF-8 text")
    if not text.strip():
        raise ValueError("is empty")
    return Terms(text.strip())


def explain(error: ErrorDetails) -> str:
    """Return a message that names the key, says what is wrong with it, and gives an example."""
    parts = [part for part in error["loc"] if part != EVERY_CLUSTER]
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in parts)[1:]
    key, last = str(parts[0]), str(parts[-1])
    if error["type"] == "extra_forbidden" and len(parts) == 1:
        if similar := difflib.get_close_matches(key.lower(), EXAMPLES, n=1):
            return f"{key}: unknown key. Did you mean {similar[0]}?"
        return f"{key}: unknown key. The keys are {', '.join(EXAMPLES)}."
    if error["type"] == "extra_forbidden" and last in EXAMPLES and last != "name":
        return f"{place}: unknown key. Move {last} above the first heading in [brackets]."
    reason = {
        "extra_forbidden": "unknown key",
        "missing": "it is missing",
        "tuple_type": "it must be a list",
        "model_type": "it must be a table",
        "dict_type": "it must be a path, or a table of paths by cluster",
    }.get(error["type"]) or error.get("ctx", {}).get("error")
    reason = reason or error["msg"].replace("Input", "it")
    return f"{place}: {reason}. Write it like {key} = {EXAMPLES[key]}."
