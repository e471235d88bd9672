"""Lists the modules that a user can load, from Lmod 7 or later or from Environment Modules."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from scheduler.model.commands import Command, Run
from scheduler.model.errors import Refused

LISTING_SECONDS = 120
DESCRIBING_SECONDS = 30
MAX_DESCRIPTION_LENGTH = 300
_MARK = "jobdeck-modules:"

# This bash sets `system` and `program`. `module` itself is not used, because in tcsh and zsh it is
# an alias or a function that bash does not inherit.
FIND_PROGRAM = r"""
export LMOD_PAGER=none MODULES_PAGER= MODULES_COLOR=never LMOD_COLORIZE=no LMOD_REDIRECT=no
system= program=
if [[ -x ${LMOD_CMD-} ]]; then
    system=Lmod program=$LMOD_CMD
elif [[ ${MODULESHOME-}${MODULEPATH-} ]]; then
    for program in "${MODULES_CMD-}" "${MODULESHOME-}"/{bin/modulecmd,{libexec/,}modulecmd.tcl} \
        "$(type -P modulecmd)"; do
        [[ -x $program ]] && system='Environment Modules' && break
    done
fi
"""

# Lmod's `spider` program gives the whole hierarchy as JSON. It is meant for building a site's
# cache, so it ignores that cache and evaluates every modulefile, which can take many minutes. This
# runs it with that one setting changed, so that it is as quick as `module spider`.
_SPIDER_WITH_CACHE = r"""
local path = os.getenv("JOBDECK_SPIDER")
local source = io.open(path):read("*a"):gsub("^#!", "--")
source = source:gsub("buildFresh%s*=%s*true", "buildFresh = false")
arg = {[0] = path, "-o", "spider-json", os.getenv("MODULEPATH")}
assert((loadstring or load)(source))()
"""

_SCRIPT = rf"""{FIND_PROGRAM}
section() {{ printf '\n{_MARK}%s\n' "$1"; }}
section system
printf %s "$system"
[[ $system && ${{MODULEPATH-}} ]] || exit 0
if [[ $system == Lmod ]]; then
    section defaults
    "$program" bash --terse --default avail 2>&1 >/dev/null
    section spider
    export JOBDECK_SPIDER=${{program%/*}}/spider
    # spider refuses a relative directory, which `module` accepts.
    IFS=: read -ra directories <<<"$MODULEPATH"
    MODULEPATH=
    for directory in "${{directories[@]}}"; do
        [[ $directory == /* ]] && MODULEPATH+=${{MODULEPATH:+:}}$directory
    done
    read -r lua <"$JOBDECK_SPIDER"
    ${{lua#??}} -e "$1" 2>/dev/null || "$JOBDECK_SPIDER" -o spider-json "$MODULEPATH"
else
    section avail
    unset MODULES_AVAIL_TERSE_OUTPUT MODULES_AVAIL_INDEPTH
    listing=$("$program" bash avail -t 2>&1 >/dev/null) || {{ echo "$listing" >&2; exit 1; }}
    printf %s "$listing"
    # whatis evaluates every modulefile. The descriptions that come too late are left out.
    section whatis
    timeout -k 1 {DESCRIBING_SECONDS} "$program" bash whatis 2>&1 >/dev/null
    exit 0
fi
"""

# A line of `avail -t` is a name, then symbols as in `(default:stable)`, then tags as in ` <L>`.
_LISTED = re.compile(r"([^\s(]+)(?:\(([^)]*)\))?(?: +<[^>]*>)?\s*")
_WHATIS = re.compile(r"^ *(\S+?) *: (.*)$", re.MULTILINE)
_LABELLED = re.compile(r"(name|version|category|keywords?|url|homepage|target) *:", re.IGNORECASE)
_DESCRIPTION = re.compile(r"(?:short )?description *:(.*)", re.IGNORECASE | re.DOTALL)


class ModuleSystem(StrEnum):
    LMOD = "Lmod"
    ENVIRONMENT_MODULES = "Environment Modules"


@dataclass(frozen=True, slots=True)
class Module:
    """One way to load a module. One that a hierarchy has for two compilers is listed twice."""

    name: str  # such as "python/3.11"
    description: str = ""
    requires: tuple[str, ...] = ()  # The modules to load first, in this order.
    is_default: bool = False  # Whether its name without the version loads this one.

    @property
    def to_load(self) -> tuple[str, ...]:
        """The names to give `module load`."""
        return (*self.requires, self.name)


@dataclass(frozen=True)
class ModuleList:
    system: ModuleSystem | None  # None if the user's login sets up no module system.
    modules: tuple[Module, ...] = ()


def list_modules(run: Run) -> ModuleList:
    """Return the modules that are not hidden, by name and then from the newest version down.

    Raises a `ClusterError` if there is a module system, but it fails or takes too long.
    """
    argv = ("bash", "-c", _SCRIPT, "list-modules", _SPIDER_WITH_CACHE)
    reply = run(Command(argv, fresh_login=True, timeout_seconds=LISTING_SECONDS))
    if reply.exit_code:
        raise Refused(reply.error_text.strip()[-1000:] or "The module system failed.")
    parts = (each.partition("\n") for each in reply.text.split(f"\n{_MARK}"))
    sections = {name: text for name, _, text in parts}
    if not (name := sections.get("system", "").strip()):
        return ModuleList(None)
    if "spider" in sections:
        modules = _from_spider(sections["spider"], set(sections["defaults"].split()))
    else:
        modules = _from_avail(sections.get("avail", ""), sections.get("whatis", ""))
    return ModuleList(ModuleSystem(name), _sorted(modules))


def package_of(name: str) -> str:
    """Return a module's name without its version."""
    return name.rpartition("/")[0] or name


def _from_spider(text: str, defaults: set[str]) -> list[Module]:
    # Modulefiles may print things before the JSON. Lua writes an empty table as a list.
    try:
        packages = json.loads(text.rstrip().rpartition("\n")[2], strict=False) or {}
        return [
            module
            for files in packages.values()
            for module in _versions(files.values() if files else (), defaults)
        ]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Refused("Lmod's list could not be read. Jobdeck needs Lmod 7 or later.") from None


def _versions(files: Iterable[Mapping[str, Any]], defaults: set[str]) -> Iterable[Module]:
    """Yield one package's modules, with one default in each branch of the hierarchy."""
    by_branch = defaultdict(list)
    for file in files:
        if not file.get("hidden") and _is_plain(file["fullName"]):
            for requires in file.get("parentAA") or [()]:
                by_branch[tuple(requires)].append(file)
    for requires, versions in by_branch.items():
        # wV is the version as Lmod sorts it. It misses the defaults that a site's .modulerc sets.
        _, _, default = max(
            (not requires and each["fullName"] in defaults, each.get("wV", ""), each["fullName"])
            for each in versions
        )
        for each in versions:
            name = each["fullName"]
            yield Module(name, _description(each.get("whatis") or ()), requires, name == default)


def _from_avail(listing: str, whatis: str) -> list[Module]:
    described = defaultdict(list)
    for name, text in _WHATIS.findall(whatis):
        described[name].append(text)

    # Unless a version is marked, the default is the last one in the first directory that has any.
    names: list[str] = []
    marked: dict[str, str] = {}
    last: dict[str, tuple[str, str]] = {}
    directory = ""
    for line in listing.splitlines():
        if line.endswith(":"):
            directory = line
        elif (match := _LISTED.fullmatch(line)) and _is_plain(match[1]):
            name, symbols, package = match[1], (match[2] or "").split(":"), package_of(match[1])
            if "@" in symbols or name.endswith("/"):  # an alias or a directory
                continue
            names.append(name)
            if "default" in symbols:
                marked.setdefault(package, name)
            if last.get(package, (directory,))[0] == directory:
                last[package] = directory, name
    defaults = {marked.get(package, name) for package, (_, name) in last.items()}
    return [Module(name, _description(described[name]), (), name in defaults) for name in names]


def _is_plain(name: str) -> bool:
    return name.isprintable() and " " not in name


def _description(whatis: Iterable[str]) -> str:
    """Return the line that is labelled as the description, or else the first without a label."""
    lines = [each.strip() for each in whatis]
    labelled = (match[1] for each in lines if (match := _DESCRIPTION.match(each)))
    unlabelled = (each for each in lines if not _LABELLED.match(each))
    text = " ".join((next(labelled, "") or next(unlabelled, "")).split())
    return text if len(text) <= MAX_DESCRIPTION_LENGTH else f"{text[:MAX_DESCRIPTION_LENGTH]}…"


def _sorted(modules: Iterable[Module]) -> tuple[Module, ...]:
    """Sort the modules, and keep the first of those that several directories have."""
    distinct: dict[tuple[str, tuple[str, ...]], Module] = {}
    for each in modules:
        distinct.setdefault((each.name, each.requires), each)
    ordered = sorted(distinct.values(), key=_version_order, reverse=True)
    ordered.sort(key=lambda each: package_of(each.name).casefold())
    return tuple(ordered)


def _version_order(module: Module) -> tuple[str, bool, str]:
    def padded(text: str) -> str:
        return re.sub(r"[0-9]+", lambda number: number[0].zfill(12), text)

    return padded(module.name), not module.requires, padded(" ".join(module.requires))
