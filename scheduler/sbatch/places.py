"""Finds where each of a submission's settings is made, and which one a refusal is about."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from scheduler.model.reports import Place
from scheduler.model.requests import Submission
from scheduler.notation.scripts import lines_of
from scheduler.sbatch.arguments import arguments_for
from scheduler.sbatch.header import read_header
from scheduler.sbatch.options import GPU_OPTIONS, RIVALS, Option, Word, read_options
from scheduler.sbatch.script import field_of

GPUS = ("gres", *GPU_OPTIONS)
MEMORY = ("mem", "mem-per-cpu", "mem-per-gpu")
CORES = ("ntasks", "ntasks-per-node", "cpus-per-task")
# Each pattern for a refusal's words has the settings that it may be about. The first of them that
# was made counts.
_SUBJECTS = {
    r"Wall|time limit specification|requested time limit": ("time", "qos"),
    r"(Max|Grp)Submit": ("array", "qos"),
    r"(Max|Min|Grp)GRES|\(gres\)|TRES\) specification": (*GPUS, "qos"),
    r"(Max|Min|Grp)Mem|memory specification": MEMORY,
    r"(Max|Min|Grp)Cpu|processors requested|CPU count": CORES,
    r"(Max|Min|Grp)Node|node count": ("nodes",),
    r"invalid account": ("account", "partition"),
    r"qos": ("qos", "account"),
    r"partition": ("partition",),
    r"feature": ("constraint", "prefer"),
    r"node name": ("nodelist", "exclude"),
    r"reservation": ("reservation",),
    r"license": ("licenses",),
    r"array": ("array",),
    r"dependenc": ("dependency",),
}


@dataclass(frozen=True)
class Setting:
    value: str
    place: Place


Settings = Mapping[str, Setting]


def settings_by_part(submission: Submission) -> list[Settings]:
    """Return the settings in effect, by long name, for each part of a heterogeneous job."""
    options, text = submission.options, submission.script_text
    parts = [
        {each.name: Setting(each.value, Place(each.line, field_of(each))) for each in component}
        for component in read_header(lines_of(text)).components
    ]
    first = parts[0]
    for name in GPU_OPTIONS if options.gpus is not None else ():
        first.pop(name, None)
    from_fields = arguments_for(replace(options, arguments=()), text)
    for arguments in (from_fields, options.arguments):
        for each in read_options(map(Word, arguments)):
            if isinstance(each, Option):
                for rival in RIVALS.get(each.name, ()):
                    first.pop(rival, None)
                field = (field_of(each) or "gpus") if arguments is from_fields else "arguments"
                first[each.name] = Setting(each.value, Place(option=field))
    return [*parts]


def place_of(settings: Settings, *names: str) -> Place | None:
    """Return where the first of these settings is made. Of the cores, the largest factor counts."""
    made = [name for name in names if name in settings]
    if made and set(made) <= set(CORES):
        made.sort(key=lambda name: -count_of(settings, name))
    return settings[made[0]].place if made else None


def count_of(settings: Settings, name: str) -> int:
    """Return a setting's number, or the least of its range. It is 0 if there is none."""
    match = re.match(r"[0-9]{1,9}", settings[name].value) if name in settings else None
    return int(match[0]) if match else 0


def place_of_refusal(words: str, submission: Submission) -> Place:
    parts = settings_by_part(submission)
    named = re.findall(r"(?<!sbatch )--([\w-]+)", words)
    written = read_header(lines_of(submission.script_text)).components[0]
    if sum(each.name in named[-1:] for each in written) > 1:  # any of the values may be meant
        return Place()
    subjects = [names for each, names in _SUBJECTS.items() if re.search(each, words, re.I)]
    # Of two options that exclude each other, the later one is the likelier mistake.
    for names in (named[::-1], *subjects):
        places = [place for part in parts if (place := place_of(part, *names))]
        if len(places) > 1:  # only a value can tell which part is meant
            quoted = set(re.findall(r"[^\s\"']+", words))
            found = (part[name] for part in parts for name in names if name in part)
            return next((each.place for each in found if each.value in quoted), Place())
        if places:
            return places[0]
    if "account" in named and "account" not in parts[0]:  # a site's plugin asks for one
        return Place(option="account")
    return Place()
