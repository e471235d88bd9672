"""The configuration file, which describes the clusters."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

from scheduler.adapters import ADAPTERS
from scheduler.adapters.base import Adapter

CLUSTER_ID = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,49}"

EXAMPLES = {
    "title": '"Oakley"',
    "scheduler": '"slurm"',
    "bin": '"/opt/slurm/bin"',
    "env": '{ SLURM_CONF = "/etc/slurm/oakley.conf" }',
    "jobs_dir": '"~/jobdeck"',
    "poll_seconds": "10",
}


class Cluster(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    id: str
    title: Annotated[str, Field(min_length=1)]
    scheduler: str
    bin: str | None = None
    env: dict[str, str] = {}
    jobs_dir: Annotated[str, Field(min_length=1)] = "~/jobdeck"
    poll_seconds: Annotated[float, Field(ge=0.5, le=3600)] | None = None

    @field_validator("scheduler")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name.lower() not in ADAPTERS:
            raise ValueError(f"“{name}” is not one of {', '.join(ADAPTERS)}")
        return name.lower()

    @field_validator("bin")
    @classmethod
    def _is_absolute(cls, path: str) -> str:
        if not path.startswith("/"):
            raise ValueError("it must be a directory's full path")
        return path

    @field_validator("env")
    @classmethod
    def _has_variable_names(cls, env: dict[str, str]) -> dict[str, str]:
        for name in env:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise ValueError(f"“{name}” is not a variable's name")
        return env

    @property
    def adapter_class(self) -> type[Adapter]:
        return ADAPTERS[self.scheduler]

    @property
    def poll_interval(self) -> float:
        return self.poll_seconds or self.adapter_class.default_poll_seconds


def read_config(file: Path) -> tuple[Cluster, ...]:
    try:
        tables = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as problem:
        raise ImproperlyConfigured(f"{file} cannot be read: {problem.strerror}.") from None
    except UnicodeDecodeError:
        raise ImproperlyConfigured(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as problem:
        raise ImproperlyConfigured(
            f'{file} is not valid TOML: {problem}. Text goes in straight quotes: title = "Oakley".'
        ) from None

    clusters, problems = [], []
    described = tables.pop("clusters", None)
    problems += [f"{key}: unknown key. Settings go under [clusters.NAME]." for key in tables]
    if not described or not isinstance(described, dict):
        problems.append('clusters: none found. Add [clusters.NAME] and scheduler = "slurm".')
        described = {}
    for cluster_id, keys in described.items():
        where = f"clusters.{cluster_id}"
        if not isinstance(keys, dict):
            problems.append(f"{where}: put it under a heading of the form [clusters.NAME].")
        elif not re.fullmatch(CLUSTER_ID, cluster_id):
            problems.append(f"{where}: use up to 50 letters, digits, - and _ for a cluster's name.")
        elif "id" in keys:
            problems.append(f"{where}.id: unknown key. The name in the heading is the id.")
        else:
            try:
                clusters.append(Cluster(**{"id": cluster_id, "title": cluster_id, **keys}))
            except ValidationError as invalid:
                problems += [f"{where}.{explain(error)}" for error in invalid.errors()]
    if problems:
        raise ImproperlyConfigured("\n".join(f"{file}: {problem}" for problem in problems))
    return tuple(clusters)


def explain(error: ErrorDetails) -> str:
    """The key, what is wrong with it, and what to write."""
    key = str(error["loc"][0])
    if error["type"] == "extra_forbidden":
        if similar := difflib.get_close_matches(key.lower(), EXAMPLES, n=1):
            return f"{key}: unknown key. Did you mean {similar[0]}?"
        return f"{key}: unknown key. The keys are {', '.join(EXAMPLES)}."
    reason: Any = error.get("ctx", {}).get("error") or error["msg"].replace("Input", "it")
    if error["type"] == "missing":
        reason = "it is missing"
    return f"{key}: {reason}. Write it like {key} = {EXAMPLES[key]}."
