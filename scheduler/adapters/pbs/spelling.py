"""Names in directives that are nearly those of a resource or an option."""

import difflib
import re
from collections.abc import Collection, Iterator, Sequence

from scheduler.adapters.pbs.settings import PREFIX, Setting
from scheduler.model.requests import ScriptWarning

# A site may define resources of its own, so a name that is far from all of these is let be.
LIKELY, CERTAIN = 0.75, 0.85
# Those of both schedulers. One that is only the other's has its own warning.
_RESOURCES = """
walltime cput pcput mem pmem vmem pvmem ncpus ngpus gpus mics nodes nodect procs select place
mpiprocs ompthreads host vnode arch file nice software site epilogue prologue feature qos
min_walltime max_walltime soft_walltime naccelerators accelerator hbmem vntype aoe eoe
partition advres deadline depend ddisk dmem maxmem flags gattr gres hostlist jobflags var
minwclimit naccesspolicy nodeset opsys os pref signal size template tpn trig vcores
"""
RESOURCES = frozenset(_RESOURCES.split())
OF_NODES = frozenset({"ppn", "gpus", "mics", "ncpus", "cpp", "mem"})
ATTRIBUTES = frozenset(
    {"depend", "group_list", "stagein", "stageout", "umask", "block", "sandbox", "run_count", "x"}
)
LONG_OPTIONS = {
    **dict.fromkeys(("time", "walltime"), "-l walltime="),
    **dict.fromkeys(("name", "job-name"), "-N"),
    **dict.fromkeys(("queue", "partition"), "-q"),
    **dict.fromkeys(("mem", "memory"), "-l mem="),
    "nodes": "-l nodes=",
    "account": "-A",
    "output": "-o",
    "error": "-e",
    "mail-user": "-M",
    "mail-type": "-m",
    "dependency": "-W depend=",
}

_NAME = re.compile(r"(?:^|[:+,])([A-Za-z_]+)=")
_WITHOUT_FLAG = re.compile(rf"(\s*{PREFIX}\s+)-{{0,2}}(([a-z_]+)=\S+\s*)")
_LONG_OPTION = re.compile(rf"\s*{PREFIX}\s+--([a-z-]+)")


def warnings(header: Sequence[str], settings: Sequence[Setting]) -> Iterator[ScriptWarning]:
    for number, line in enumerate(header, start=1):
        if (match := _WITHOUT_FLAG.fullmatch(line)) and match[3] in RESOURCES:
            message = f"{match[3]} is a resource, so it needs -l before it."
            yield ScriptWarning(number, message, f"{match[1]}-l {match[2]}")
        elif (match := _LONG_OPTION.match(line)) and (near := _near(match[1], LONG_OPTIONS)):
            message = f"qsub has no option --{match[1]}. Did you mean {LONG_OPTIONS[near[0]]}?"
            yield ScriptWarning(number, message)
    for setting in settings:
        for name, known in _names(setting):
            if name not in known and (near := _near(name, known)):
                yield _misspelt(name, near, header, setting.lines)


def _names(setting: Setting) -> Iterator[tuple[str, Collection[str]]]:
    if not setting.key.startswith("-"):
        yield setting.key, RESOURCES
    if known := {"select": RESOURCES, "nodes": OF_NODES, "-W": ATTRIBUTES}.get(setting.key):
        yield from ((name, known) for name in _NAME.findall(setting.value))


def _near(name: str, known: Collection[str]) -> list[str]:
    """Torque's few names beside `nodes=` are too short for a typing slip to leave much alike."""
    cutoff = 0.6 if known is OF_NODES else LIKELY
    return difflib.get_close_matches(name.lower(), sorted(known), cutoff=cutoff)


def _misspelt(name: str, near: list[str], header: Sequence[str], lines: range) -> ScriptWarning:
    place = re.compile(rf"(?:(?<=-[lW])|(?<![\w-])){re.escape(name)}(?==)")
    number = next((each for each in lines if place.search(header[each - 1])), lines[0])
    mended, count = place.subn(near[0], header[number - 1])
    close = difflib.get_close_matches(name.lower(), near, cutoff=CERTAIN)
    # A longer name, such as ngpus2, may well be the site's own.
    is_slip = len(close) == 1 and name.isalpha() and len(name) <= len(near[0]) + 1
    is_certain = count == 1 and (name.lower() == near[0] or is_slip)
    message = f"“{name}” is not a name that PBS itself knows. Did you mean {near[0]}?"
    return ScriptWarning(number, message, mended if is_certain else None)
