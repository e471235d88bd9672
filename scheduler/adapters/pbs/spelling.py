"""Warns of names in #PBS directives that are nearly those of a resource or an option."""

import re
from collections.abc import Iterator, Sequence

from scheduler.adapters.pbs.options.settings import PREFIX, Setting
from scheduler.model.requests import ScriptWarning
from scheduler.notation.spelling import Suggestion, Vocabulary, replace_once, with_suggestion

# A site may define resources of its own, so a name that is far from all of these gets no warning.
LIKELY, CERTAIN = 0.75, 0.85
# These are the resources of both schedulers. One that only the other has gets its own warning.
_RESOURCES = """
walltime cput pcput mem pmem vmem pvmem ncpus ngpus gpus mics nodes nodect procs select place
mpiprocs ompthreads host vnode arch file nice software site epilogue prologue feature qos
min_walltime max_walltime soft_walltime naccelerators accelerator hbmem vntype aoe eoe
partition advres deadline depend ddisk dmem maxmem flags gattr gres hostlist jobflags var
minwclimit naccesspolicy nodeset opsys os pref signal size template tpn trig vcores
"""
RESOURCES = Vocabulary(names=frozenset(_RESOURCES.split()), likely=LIKELY, certain=CERTAIN)
# Torque's few names inside `nodes=` are so short that a typing slip leaves little alike.
NODE_RESOURCES = Vocabulary(
    names={"ppn", "gpus", "mics", "ncpus", "cpp", "mem"}, likely=0.6, certain=CERTAIN
)
_ATTRIBUTES = "depend group_list stagein stageout umask block sandbox run_count x"
ATTRIBUTES = Vocabulary(names=_ATTRIBUTES.split(), likely=LIKELY, certain=CERTAIN)
# qsub has no long options, so each of these comes from another scheduler.
LONG_OPTIONS = Vocabulary(
    synonyms={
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
    },
    likely=LIKELY,
    allows_misspelt_synonyms=True,
)

_NAME = re.compile(r"(?:^|[:+,])([A-Za-z_]+)=")
_WITHOUT_FLAG = re.compile(rf"(\s*{PREFIX}\s+)-{{0,2}}(([a-z_]+)=\S+\s*)")
_LONG_OPTION = re.compile(rf"\s*{PREFIX}\s+--([a-z-]+)")


def warnings(header: Sequence[str], settings: Sequence[Setting]) -> Iterator[ScriptWarning]:
    for number, line in enumerate(header, start=1):
        if (match := _WITHOUT_FLAG.fullmatch(line)) and match[3] in RESOURCES.names:
            message = f"{match[3]} is a resource, so it needs -l before it."
            yield ScriptWarning(number, message, f"{match[1]}-l {match[2]}")
        elif (match := _LONG_OPTION.match(line)) and (meant := LONG_OPTIONS.suggest(match[1])):
            message = with_suggestion(f"qsub has no option --{match[1]}.", meant.name)
            yield ScriptWarning(number, message)
    for setting in settings:
        for name, known in _names(setting):
            if name not in known.names and (meant := known.suggest(name)):
                yield _misspelt(name, meant, header, setting.lines)


def _names(setting: Setting) -> Iterator[tuple[str, Vocabulary]]:
    """Yield each name in the setting, with the vocabulary in which it should be."""
    if not setting.key.startswith("-"):
        yield setting.key, RESOURCES
    if known := {"select": RESOURCES, "nodes": NODE_RESOURCES, "-W": ATTRIBUTES}.get(setting.key):
        yield from ((name, known) for name in _NAME.findall(setting.value))


def _misspelt(name: str, meant: Suggestion, header: Sequence[str], lines: range) -> ScriptWarning:
    place = re.compile(rf"(?:(?<=-[lW])|(?<![\w-])){re.escape(name)}(?==)")
    number = next((each for each in lines if place.search(header[each - 1])), lines[0])
    message = with_suggestion(f"“{name}” is not a name that PBS itself knows.", meant.name)
    # A longer name, such as ngpus2, may well be the site's own.
    is_slip = name.lower() == meant.name or (name.isalpha() and len(name) <= len(meant.name) + 1)
    corrected = replace_once(place, meant.name, header[number - 1])
    return ScriptWarning(number, message, corrected if meant.is_certain and is_slip else None)
