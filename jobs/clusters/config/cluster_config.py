"""Reads and validates the TOML configuration file, which describes the clusters."""

import difflib
import re
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

from jobs.clusters.config import usage_config
from jobs.clusters.config.usage_config import Usage
from scheduler.adapters import ADAPTERS
from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import Shells
from scheduler.transports.ssh import DESTINATION, UNIX_NAME

CLUSTER_ID = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,49}"

EXAMPLES = {
    "title": '"Oakley"',
    "scheduler": '"slurm"',
    "host": '"login.example.edu"',
    "port": "22",
    "bin": '"/opt/slurm/bin"',
    "env": '{ SLURM_CONF = "/etc/slurm/oakley.conf" }',
    "jobs_dir": '"~/jobdeck"',
    "poll_seconds": "10",
    "usage": '{ source = "scheduler" }',
    "terminals": "false",
    "max_terminals": "20",
    "terminal_idle_hours": "72",
    "idle_after_minutes": "10",
    "places": '{ Scratch = "/scratch/$USER", Project = "/project/$GROUP" }',
    "file_roots": '["~", "/scratch/$USER"]',
    "poll_user": '"jobdeck-poll"',
    "groups": '["chem", "bio"]',
    "denied_groups": '["guests"]',
    "visibility": '"group"',
    "trust_names": "true",
    "leaders": '{ "account:chem" = ["ada"], "group:bio" = ["cy", "@bio-office"] }',
}
# Only a site uses these keys. A personal portal ignores them.
SITE_KEYS = ("poll_user", "groups", "denied_groups", "visibility", "trust_names", "leaders")


class Cluster(BaseModel):
    """The settings of one cluster, from the configuration file or from a saved login node."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    id: str
    title: Annotated[str, Field(min_length=1)]
    scheduler: str
    host: str | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    bin: str | None = None
    env: dict[str, str] = {}
    jobs_dir: Annotated[str, Field(min_length=1)] = "~/jobdeck"
    poll_seconds: Annotated[float, Field(ge=0.5, le=3600)] | None = None
    usage: Usage = Usage()
    terminals: bool = True
    max_terminals: Annotated[int, Field(ge=1, le=1000)] = 20  # for each user
    terminal_idle_hours: Annotated[float, Field(gt=0, le=24 * 365)] = 72
    # Admins see an app or a terminal as idle after this long, and may then end it.
    idle_after_minutes: Annotated[float, Field(gt=0, le=60 * 24 * 365)] = 10
    places: dict[str, str] = {}  # the directories that Files offers, by their labels
    file_roots: Annotated[list[str], Field(min_length=1)] | None = None  # None allows any.
    poll_user: str | None = None
    # None admits members of any group.
    groups: Annotated[list[str], Field(min_length=1)] | None = None
    denied_groups: list[str] = []
    # None means that Jobdeck shows what the scheduler itself would show.
    visibility: Literal["all", "group", "own"] | None = None
    # Whether an account name is taken to be the same person's as on the earlier clusters.
    trust_names: bool = False
    # The users and @groups who see the hours of each account:NAME or group:NAME.
    leaders: dict[str, list[str]] = {}

    @field_validator("host")
    @classmethod
    def _is_destination(cls, host: str) -> str:
        if re.fullmatch(r"[^:]*:[0-9]+", host):
            raise ValueError("the port has a key of its own")
        if not DESTINATION.fullmatch(host):
            raise ValueError(f"“{host}” is not a host's name")
        return host

    @field_validator("poll_user")
    @classmethod
    def _is_unprivileged(cls, name: str) -> str:
        if name == "root" or not UNIX_NAME.fullmatch(name):
            raise ValueError("it must name an ordinary Unix account")
        return name

    @field_validator("scheduler")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name.lower() not in ADAPTERS:
            raise ValueError(f"“{name}” is not one of {', '.join(ADAPTERS)}")
        return name.lower()

    @field_validator("bin")
    @classmethod
    def _is_absolute(cls, path: str) -> str:
        if not all(each.startswith("/") for each in path.split(":")):
            raise ValueError("it must be a directory's full path, or several between colons")
        return path

    @field_validator("places", "file_roots")
    @classmethod
    def _has_directories(cls, given: dict[str, str] | list[str]) -> dict[str, str] | list[str]:
        for path in given.values() if isinstance(given, dict) else given:
            if not re.fullmatch(r"(/|~/|~$)[^\0]*", path):
                raise ValueError(f"“{path}” must begin with / or ~/")
            if "$" in re.sub(r"\$(USER|GROUP|\{USER\}|\{GROUP\})", "", path):
                raise ValueError(f"“{path}” can have only the variables $USER and $GROUP")
        return given

    @field_validator("leaders")
    @classmethod
    def _has_groups_and_names(cls, leaders: dict[str, list[str]]) -> dict[str, list[str]]:
        for led, names in leaders.items():
            if not re.fullmatch(r"(account|group):\S(.*\S)?", led):
                raise ValueError(f"“{led}” must be account:NAME or group:NAME")
            for name in names:
                if not (UNIX_NAME.fullmatch(name) or re.fullmatch(r"@[^,]+", name)):
                    raise ValueError(f"“{name}” is not one user's name, or a group's after an @")
        return leaders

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
    def has_shells_in_jobs(self) -> bool:
        return self.terminals and self.adapter_class.has(Shells)

    @property
    def poll_interval(self) -> float:
        return self.poll_seconds or self.adapter_class.timing.default_poll_seconds

    def why_denied(self, groups: Collection[str]) -> str:
        """Return why a member of these groups may not use the cluster, or an empty string."""
        if self.groups and set(self.groups).isdisjoint(groups):
            return f"the cluster's groups are {', '.join(self.groups)}"
        if denied := [group for group in groups if group in self.denied_groups]:
            return f"the cluster's denied_groups has {denied[0]}"
        # A group is known only by its number while the directory service is down.
        if self.denied_groups and (nameless := list(filter(str.isdecimal, groups))):
            return f"the group {nameless[0]} has no name, and may be one of denied_groups"
        return ""


def read_toml(file: Path) -> dict[str, Any]:
    """Return the file's keys, or raise `ImproperlyConfigured` with why it cannot be parsed."""
    try:
        text = file.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as problem:
        raise ImproperlyConfigured(f"{file} cannot be read: {problem.strerror}.") from None
    except UnicodeDecodeError:
        raise ImproperlyConfigured(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as problem:
        advice = 'Text goes in straight quotes: title = "Oakley".'
        if "\N{NO-BREAK SPACE}" in text:
            advice += " The file has no-break spaces, as from a web page. Type plain ones."
        raise ImproperlyConfigured(f"{file} is not valid TOML: {problem}. {advice}") from None


def read_config(file: Path, *, for_site: bool) -> tuple[Cluster, ...]:
    """Return the file's clusters, or raise `ImproperlyConfigured` with all its mistakes."""
    tables = read_toml(file)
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
            keys = {key: keys[key] for key in keys if for_site or key not in SITE_KEYS}
            try:
                cluster = Cluster(**{"id": cluster_id, "title": cluster_id, **keys})
            except ValidationError as invalid:
                problems += [f"{where}.{explain(error)}" for error in invalid.errors()]
            else:
                clusters.append(cluster)
                problems += [f"{where}.{conflict}" for conflict in _conflicts(cluster, for_site)]
    if problems:
        raise ImproperlyConfigured("\n".join(f"{file}: {problem}" for problem in problems))
    return tuple(clusters)


def _conflicts(cluster: Cluster, for_site: bool) -> Iterator[str]:
    """Yield a message for each valid key that conflicts with another or with the kind of portal."""
    if cluster.scheduler == "local" and (cluster.host or for_site):
        yield "scheduler: the built-in queue runs only on a personal portal's own machine."
    if not for_site:
        if cluster.port and not cluster.host:
            yield f"port: it needs a host. Add host = {EXAMPLES['host']}."
        return
    if not cluster.host:
        yield (
            "host: a site needs it, or everyone's jobs would run as the portal's own account. "
            f"Write it like host = {EXAMPLES['host']}."
        )
    elif "@" in cluster.host:
        yield "host: leave out the user. A site logs in as whoever is signed in."
    if not cluster.poll_user:
        yield f"poll_user: a site needs it. Write it like poll_user = {EXAMPLES['poll_user']}."
    if cluster.jobs_dir.startswith("/") and "$USER" not in cluster.jobs_dir:
        yield 'jobs_dir: each user needs their own. Write it like jobs_dir = "/work/$USER/jobs".'


def explain(error: ErrorDetails) -> str:
    """Return a message that names the key, says what is wrong with it, and gives an example."""
    place, table, examples = error["loc"], "", EXAMPLES
    if place[0] == "usage" and len(place) > 1:
        place, table, examples = place[1:], "usage.", usage_config.EXAMPLES
    key = str(place[0])
    if error["type"] == "extra_forbidden":
        if similar := difflib.get_close_matches(key.lower(), examples, n=1):
            return f"{table}{key}: unknown key. Did you mean {similar[0]}?"
        return f"{table}{key}: unknown key. The keys are {', '.join(examples)}."
    reason: Any = error.get("ctx", {}).get("error") or error["msg"].replace("Input", "it")
    if error["type"] == "missing":
        reason = "it is missing"
    elif key == "usage" and error["type"] == "value_error":
        return f"usage: {reason}"
    return f"{table}{key}: {reason}. Write it like {key} = {examples[key]}."
