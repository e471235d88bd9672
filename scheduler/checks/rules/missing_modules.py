"""Finds the modules that a script loads in vain.

The cluster's list of modules clears most names at no cost. The module system itself is asked about
the others, so a list that is old or incomplete causes no false finding.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import takewhile

from scheduler.checks.analysis.module_commands import ModuleCommand
from scheduler.checks.findings import Finding, Fix, line_fix
from scheduler.notation.typos import intended_name
from scheduler.software.module_trial import TrialStep
from scheduler.software.modules import Module, package_of

MAX_FINDINGS = 10
MAX_NAMED = 4

FindMissing = Callable[[Sequence[TrialStep]], Sequence[int]]


def check_modules(
    commands: Sequence[ModuleCommand],
    lines: Sequence[str],
    modules: Sequence[Module],
    find_missing: FindMissing,
) -> list[Finding]:
    """Return a finding for each of the commands whose module is not found."""
    # Each module is filed under its name, and under its name without the version.
    by_name: defaultdict[str, list[Module]] = defaultdict(list)
    for module in modules:
        for name in {module.name, package_of(module.name)}:
            by_name[name].append(module)
    known = dict(by_name)

    steps, doubts = _plan_trial(commands, known)
    findings: list[Finding] = []
    for index in find_missing(steps)[:MAX_FINDINGS] if steps else ():
        command, loaded = doubts[index]
        if ways := _in_hierarchy(command.name, known):
            finding = _needs_others(command, ways, loaded, lines)
        else:
            finding = _not_found(command, known, lines)
        # One missing module may hide those that it would have revealed, so after it only a name
        # with a likely correction is reported.
        if not findings or (not ways and _advice(command.name, known)[0]):
            findings.append(finding)
    return findings


def _plan_trial(
    commands: Sequence[ModuleCommand], known: dict[str, list[Module]]
) -> tuple[list[TrialStep], dict[int, tuple[ModuleCommand, set[str]]]]:
    """Return the steps up to the last doubtful load, and each such load with those before it."""
    steps: list[TrialStep] = []
    doubts = {}
    loaded: dict[str, str] = {}  # by package
    is_exact = True
    for command in commands:
        if not command.name:
            steps.append(TrialStep(command.arguments))
            loaded.clear()
            continue
        names = set(loaded.values())
        if any(names.issuperset(each.requires) for each in known.get(command.name, ())):
            earlier = steps.pop().arguments if steps and _is_load(steps[-1]) else ("load",)
            steps.append(TrialStep((*earlier, command.name)))
        elif is_exact or _is_surely_mistyped(command.name, known):
            doubts[len(steps)] = command, names
            steps.append(TrialStep((command.name,), is_in_doubt=True))
        else:
            break
        loaded[package_of(command.name)] = command.name
        is_exact &= not command.follows_export
    return steps[: max(doubts, default=-1) + 1], doubts


def _is_load(step: TrialStep) -> bool:
    return not step.is_in_doubt and step.arguments[0] == "load"


def _is_surely_mistyped(name: str, known: dict[str, list[Module]]) -> bool:
    return name not in known and bool(_advice(name, known)[1])


def _in_hierarchy(name: str, known: dict[str, list[Module]]) -> list[Module]:
    """Return the modules that the name stands for, if each of them needs others."""
    partial = (each for each in known.get(package_of(name), ()) if each.name.startswith(f"{name}."))
    ways = known.get(name) or list(partial)
    return ways if all(each.requires for each in ways) else []


def _needs_others(
    command: ModuleCommand, ways: list[Module], loaded: set[str], lines: Sequence[str]
) -> Finding:
    # The ways that go with what the script has loaded are the likeliest.
    most = max(len(loaded.intersection(each.requires)) for each in ways)
    choices = list(
        dict.fromkeys(
            tuple(name for name in each.requires if name not in loaded)
            for each in ways
            if len(loaded.intersection(each.requires)) == most
        )
    )
    if not all(choices):
        return Finding(f"The module “{command.name}” is not found at this point.", command.line)
    named = _some([" and ".join(each) for each in choices], ", or ")
    fix = None
    would_swap = {package_of(name) for name in choices[0]} & set(map(package_of, loaded))
    if len(choices) == 1 and not would_swap:
        first = " ".join(choices[0])
        fix = _replace(f"Load {first} first", command, f"{first} {command.name}", lines)
    message = f"The module “{command.name}” can be loaded only after {named}."
    return Finding(message, command.line, fix=fix)


def _not_found(
    command: ModuleCommand, known: dict[str, list[Module]], lines: Sequence[str]
) -> Finding:
    advice, meant = _advice(command.name, known)
    fix = _replace(f"Change to {meant}", command, meant, lines) if meant else None
    message = f"There is no module “{command.name}” on the login node. {advice}"
    return Finding(message.strip(), command.line, fix=fix)


def _advice(name: str, known: dict[str, list[Module]]) -> tuple[str, str]:
    """Return a sentence on what may have been meant, and the name if only one can have been."""
    if name in known:
        return "", ""
    package = package_of(name)
    version = name.removeprefix(package)
    if package not in known:
        packages = [key for key, modules in known.items() if package_of(modules[0].name) == key]
        in_other_case = [each for each in packages if each.lower() == package.lower()]
        package = intended_name(package, in_other_case or packages)
    if not package:
        return "", ""
    if (meant := package + version) in known:
        return f"Did you mean {meant}?", meant
    # Another version is never put in by a click, because it may give other results.
    versions = list(dict.fromkeys(each.name for each in known[package]))
    versions.sort(key=lambda each: -_shared_length(each, meant))
    return f"The cluster has {_some(versions, ', ')}.", ""


def _shared_length(one: str, other: str) -> int:
    pairs = zip(one, other, strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _some(items: Sequence[str], separator: str) -> str:
    more = f"{separator}{len(items) - MAX_NAMED} more" if len(items) > MAX_NAMED else ""
    return separator.join(items[:MAX_NAMED]) + more


def _replace(label: str, command: ModuleCommand, new: str, lines: Sequence[str]) -> Fix | None:
    """Return the fix that puts `new` in place of the module's name, if that stands by itself."""
    word = rf"(?<!\S){re.escape(command.name)}(?![^\s;&|])"
    line, count = re.subn(word, lambda _: new, lines[command.line - 1])
    is_plain = re.fullmatch(r"[\w./+ -]+", new)
    return line_fix(label, lines, command.line, line) if count == 1 and is_plain else None
