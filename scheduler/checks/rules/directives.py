"""Checks for directives that are misspelt, misplaced or ignored, and offers fixes for them."""

import re
from collections.abc import Iterator, Sequence

from scheduler.adapters.base import Adapter
from scheduler.checks.findings import Edit, Finding, Fix, Kind, apply_edits, line_fix
from scheduler.model.requests import ScriptReading, ScriptWarning
from scheduler.notation import typos
from scheduler.notation.scripts import header_length, lines_of, outside_here_documents

MAX_WARNINGS = 50
# A fix is tried by reading the script again, so a long script gets fewer.
CHARACTERS_TO_REREAD = 300_000
_LIKE_A_DIRECTIVE = re.compile(rf"([#$]?)( ?)([A-Za-z]{{2,8}}):?(\s+[{typos.DASHES}-].*)")
# These match the usual mistakes for prefixes that are only punctuation.
_MISTYPED_PREFIXES = {
    "#$": re.compile(r"(?:\$#?|#[S&%])(?= +-[A-Za-z])"),
    "# @": re.compile(r"@(?= *(?:[a-z_]{4,} *=|queue *$))"),
}


def check_directives(text: str, reading: ScriptReading, adapter: type[Adapter]) -> list[Finding]:
    """Return findings for misspelt prefixes and for the adapter's warnings about the script."""
    lines = lines_of(text)
    found = _misspelt_prefixes(lines, reading, adapter)
    warnings = reading.warnings
    if edits := [edit for each in found if each.fix for edit in each.fix.edits]:
        # Without its #, a directive is a command, and all that follow it seem misplaced.
        remaining = {each.line for each in adapter.read_script(apply_edits(lines, edits)).warnings}
        warnings = tuple(each for each in warnings if each.line in remaining)
    taken = {each.line for each in found if each.line != 1}
    warnings = tuple(each for each in warnings if each.line not in taken)
    for count, warning in enumerate(warnings[:MAX_WARNINGS]):
        is_affordable = count * len(text) < CHARACTERS_TO_REREAD and warning.line <= len(lines)
        fixes = _possible_fixes(warning, lines, adapter.dialect.name) if is_affordable else ()
        certain = (fix for fix in fixes if _removes_warning(fix, warning, lines, reading, adapter))
        kind = Kind.REFUSAL if warning.foretells_refusal else Kind.OTHER
        found.append(Finding(warning.message, warning.line, fix=next(certain, None), kind=kind))
    return found


def _misspelt_prefixes(
    lines: Sequence[str], reading: ScriptReading, adapter: type[Adapter]
) -> list[Finding]:
    """Return a finding for each line that would be a directive if its prefix were right."""
    prefix = adapter.dialect.name
    # In csh, a line that begins with @ is an assignment.
    if not prefix.startswith("#") or (prefix == "# @" and "csh" in lines[0]):
        return []
    suspects = [
        line_fix(f"Write {prefix}", lines, number, prefix + rest)
        for number, line in outside_here_documents(lines)
        if (rest := _after_mistaken_prefix(line.strip(), prefix, bool(reading.directives)))
    ][:MAX_WARNINGS]
    if not suspects:
        return []
    corrected_reading = adapter.read_script(apply_edits(lines, [fix.edits[0] for fix in suspects]))
    working = {each.line for each in corrected_reading.directives} - {
        each.line for each in corrected_reading.warnings
    }
    found = []
    for fix in suspects:
        [edit] = fix.edits
        written = edit.old.strip().removesuffix(edit.new[0].removeprefix(prefix))
        # "#sbatch --hold job.sh" is a note on how to submit the script.
        if written.isupper() or edit.line in working:
            message = f"This is no directive, because it begins with “{written}” and not {prefix}."
            found.append(Finding(message, edit.line, fix=fix))
    return found


def _after_mistaken_prefix(line: str, prefix: str, has_directives: bool) -> str:
    """Return what follows a mistyped prefix, or "" if the line is not meant as a directive."""
    if signs := _MISTYPED_PREFIXES.get(prefix):
        return line[match.end() :] if (match := signs.match(line)) else ""
    if line.startswith(prefix) or not (match := _LIKE_A_DIRECTIVE.fullmatch(line)):
        return ""
    sign, space, word, rest = match.groups()
    name = prefix.removeprefix("#")
    if space:  # A space, like a second #, is how people switch one directive off.
        is_meant = word == name and sign == "#" and not has_directives
    elif sign != "#":
        is_meant = word == name
    elif word.isupper() or len(word) > 4:
        is_meant = typos.is_typo(word, name)
    else:  # "#ps -ef" and "#qsub -I" are commands
        is_meant = word.upper() == name
    return rest if is_meant else ""


def _possible_fixes(warning: ScriptWarning, lines: Sequence[str], prefix: str) -> Iterator[Fix]:
    """Yield fixes that might remove the warning. `_removes_warning` tests each one."""
    number, line = warning.line, lines[warning.line - 1]
    if warning.mended is not None:
        yield line_fix("Correct it", lines, number, warning.mended)
    if typos.plain(line) != line:
        for new in dict.fromkeys((typos.plain_with_long_options(line), typos.plain(line))):
            yield line_fix("Use plain characters", lines, number, new)
    if "#!" in warning.message and number == 1:
        yield from _interpreter_fixes(lines)
    elif line.lstrip().startswith(prefix):
        length = header_length(lines)
        if number > length:
            yield _move_up(lines, number, length, prefix)
        elif line != line.lstrip():
            yield line_fix("Remove the spaces", lines, number, line.lstrip())


def _interpreter_fixes(lines: Sequence[str]) -> Iterator[Fix]:
    """Yield a fix for a #! line that is indented, misplaced or missing."""
    at = next((at for at, line in enumerate(lines[:20]) if line.lstrip().startswith("#!/")), None)
    if at == 0:
        yield line_fix("Remove the spaces", lines, 1, lines[0].lstrip())
    elif at:
        first = Edit(1, lines[0], (lines[at].lstrip(), lines[0]))
        yield Fix(f"Move line {at + 1} to the top", (first, Edit(at + 1, lines[at], ())))
    elif not any(re.match(r"import |from \S+ import |library\(|setenv ", line) for line in lines):
        yield Fix("Add #!/bin/bash", (Edit(1, lines[0], ("#!/bin/bash", lines[0])),))


def _move_up(lines: Sequence[str], number: int, header: int, prefix: str) -> Fix:
    """Return a fix that moves a directive into the script's header.

    It goes below the last directive that takes effect, or else just above the first command.
    """
    above = [at + 1 for at in range(header) if lines[at].startswith((prefix, "#!"))]
    at, line = max(above, default=header), lines[number - 1]
    arrival = Edit(at + 1, lines[at], (line.lstrip(), lines[at]))
    return Fix("Move it up", (arrival, Edit(number, line, ())))


def _removes_warning(
    fix: Fix,
    warning: ScriptWarning,
    lines: Sequence[str],
    before: ScriptReading,
    adapter: type[Adapter],
) -> bool:
    """Tell whether the fix removes the warning, adds none, and keeps the other directives."""
    after = adapter.read_script(apply_edits(lines, fix.edits))
    others = {each.text for each in before.directives if each.line != warning.line}
    is_in_place = len(fix.edits) == 1 and len(fix.edits[0].new) == 1
    return (
        len(after.warnings) < len(before.warnings)
        and not (is_in_place and any(each.line == warning.line for each in after.warnings))
        and others <= {each.text for each in after.directives}
    )
