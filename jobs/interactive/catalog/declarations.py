"""Reads the keys below `app` in a manifest, and adds the fields that every app's form has."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from jobs.clusters.config.yaml_files import NO, YES, text_of
from jobs.composer.parameters import declarations
from jobs.composer.parameters.declarations import Kind, Parameter
from scheduler.app_host.job_files import VARIABLES, Listen
from scheduler.model.errors import Refused

KEYS = (
    *("listen", "program", "install", "icon", "desktop", "keeps_base_url"),
    *("busy_path", "busy_text", "never_run"),
)
MAX_IDLE_MINUTES = 30 * 24 * 60
# A manifest may declare these too, to give one a default.
STANDARD_PARAMETERS = declarations.read(
    {
        "environment": {
            "help": "The path of a virtualenv, a conda environment or an Apptainer image.",
            "optional": "yes",
        },
        "modules": {"help": "They are loaded first, in this order.", "optional": "yes"},
        "directory": {
            "label": "Start in",
            "help": "Your home, if this is empty.",
            "optional": "yes",
        },
        "idle_minutes": {
            "type": "integer",
            "label": "Stop when idle, after minutes",
            "help": "With 0 it runs until its time limit. It is never stopped while it computes.",
            "default": "120",
            "min": "0",
            "max": str(MAX_IDLE_MINUTES),
        },
    },
    "parameters",
)
STANDARD_NAMES = tuple(each.name for each in STANDARD_PARAMETERS)


@dataclass(frozen=True, kw_only=True)
class Declaration:
    listen: Listen = Listen.PORT
    program: str = ""  # An environment is offered only if it has this program.
    install: tuple[str, ...] = ()  # These Python packages are offered if the program is nowhere.
    icon: str = ""
    is_desktop: bool = False  # It speaks VNC, and not HTTP.
    keeps_base_url: bool = False  # It expects $base_url at the start of each path.
    busy_path: str = ""
    busy_text: str = ""
    was_never_run: bool = False


def read(keys: Mapping[str, Any]) -> Declaration:
    if unknown := [key for key in keys if key not in KEYS]:
        raise Refused(f"app: “{unknown[0][:80]}” is not one of {', '.join(KEYS)}.")

    def text(key: str, pattern: str = "(?s).*", example: str = "") -> str:
        found = text_of(keys.get(key), f"app.{key}").strip()
        if found and not re.fullmatch(pattern, found):
            raise Refused(f"app.{key}: “{found[:80]}” does not fit. Write it like {example}.")
        return found

    def is_yes(key: str) -> bool:
        return text(key, f"(?i){'|'.join([*YES, *NO])}", "yes or no").lower() in YES

    packages = keys["install"] if isinstance(keys.get("install"), list) else [keys.get("install")]
    declaration = Declaration(
        listen=listen_of(text("listen")),
        program=text("program", r"\w[\w.+-]*", "streamlit"),
        install=tuple(filter(None, (text_of(each, "app.install").strip() for each in packages))),
        icon=text("icon"),
        is_desktop=is_yes("desktop"),
        keeps_base_url=is_yes("keeps_base_url"),
        busy_path=text("busy_path", "/[!-~]*", "/api/status"),
        busy_text=text("busy_text"),
        was_never_run=is_yes("never_run"),
    )
    if bool(declaration.busy_path) != bool(declaration.busy_text):
        raise Refused("app: busy_path and busy_text go together.")
    if declaration.install and not declaration.program:
        raise Refused("app: install needs program, the name of a command that it installs.")
    if any(not each[0].isalnum() for each in declaration.install):
        raise Refused("app.install must list packages, such as [streamlit, pandas].")
    if declaration.is_desktop and declaration.listen is Listen.TOKEN:
        raise Refused("app: a desktop cannot take a token. Write “listen: socket”.")
    return declaration


def listen_of(text: str) -> Listen:
    if text.lower() not in list(Listen):
        raise Refused(f"app.listen: “{text[:80]}” is not one of {', '.join(Listen)}.")
    return Listen(text.lower())


def parameters_with_standard(own: Sequence[Parameter]) -> tuple[Parameter, ...]:
    """Return the app's own parameters, and then the standard ones with any default of its own."""
    for each in own:
        if each.name in VARIABLES:
            raise Refused(f"parameters: Jobdeck sets ${each.name} itself, so choose another name.")
        if each.kind is Kind.FILE:
            raise Refused(
                f"parameters.{each.name}: an app takes no upload. Ask for a path as text."
            )
    defaults = {each.name: each.default for each in own}
    standard = (
        replace(each, default=defaults.get(each.name, each.default)) for each in STANDARD_PARAMETERS
    )
    particular = (each for each in own if each.name not in STANDARD_NAMES)
    return tuple(replace(each, can_sweep=False) for each in (*particular, *standard))
