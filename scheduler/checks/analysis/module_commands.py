"""Lists the `module` commands that a shell script is certain to run, as far as they are known.

The list ends at anything that could change which modules are found, and that cannot be repeated
without running the script.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from scheduler.checks.analysis.shell_parser import line_of, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_MODULES = 100

Word = tuple[str | None, int]  # Its text, or None unless that is literal, and its line.

_NAME = re.compile(r"\w[\w./+-]{0,200}", re.ASCII)
_LOADS = ("load", "add")
_CHANGES = ("purge", "reset", "unload", "rm", "del", "swap", "switch")
_READS = re.compile(r"li(st)?|av(ail)?|spider|show|display|whatis|help|key(word)?|is-\w+")
_OPTIONS = re.compile(r"-[qft]|--(quiet|force|terse|version|(no[_-])?redirect)")
# `ml` takes any other word as a module to load.
_OTHER_SUBCOMMANDS = re.compile(
    r"(un)?use|r|s|sw|sl|sd|gd|ld|ov|sh|mcc|cat|try.*|is[Aa-z]vail|isloaded|\w+-(load|add|any|path)"
    r"|restore|save\w*|reload|refresh|update|delete|remove|source|search|available|apropos|config"
    r"|describe|disable|category|overview|tablelist|(get|set|list)default|last.error|aliases|paths?"
    r"|clear|edit|test|lint|state|stash\w*|init\w+|cache\w+|info-\w+|\w+-to-\w+"
)
# A command with any other name could be a function of the site's that changes MODULEPATH.
_HARMLESS = re.compile(
    r"echo|printf|cd|pushd|popd|pwd|set|shopt|trap|ulimit|umask|test|true|:|exit|wait|time|date"
    r"|hostname|whoami|id|uname|env|printenv|which|type|nproc|lscpu|free|nvidia-smi|sleep|seq|expr"
    r"|ls|cat|head|tail|grep|sed|awk|cut|sort|uniq|wc|tr|tee|basename|dirname|realpath|readlink"
    r"|mkdir|mktemp|touch|cp|mv|rm|ln|chmod|rsync|tar|gzip|gunzip|unzip|scontrol|srun|mpirun"
    r"|mpiexec|python[\d.]*|Rscript|.*/.*"
)
# What follows one of these and `&&` is meant to run. Any other command may be a condition.
_MUST_SUCCEED = re.compile(r"[\s\\]*(cd|(module|ml)(?!\s+is))\s[^|]*$")
_LITERAL = re.compile(r"""(["']?)([\w./+:-]+)\1""")
_MODULE_SETTINGS = re.compile(r"MODULE|LMOD_|modulefiles")
_THREAD_SETTING = re.compile(r"OMP_\w+|\w+_THREADS")


@dataclass(frozen=True)
class ModuleCommand:
    """The loading of one module, or else a command such as `module purge`."""

    line: int
    name: str = ""
    arguments: tuple[str, ...] = ()  # These are set instead of `name`.
    # Whether the script has exported a variable by now. A modulefile may read it to choose what it
    # adds to MODULEPATH.
    follows_export: bool = False


class _StopAnalysis(Exception):
    """Raised when nothing can be known about the modules in the rest of the script."""


def find_module_commands(root: "Node") -> list[ModuleCommand]:
    walker = _ScriptWalker()
    with suppress(_StopAnalysis):
        for statement in () if root.is_error else root.named_children:
            if statement.has_error:
                break
            if statement.type != "comment":
                walker.visit(statement)
    return walker.commands


def loaded_by(words: Sequence[str]) -> list[str]:
    """Return the modules that the words of one `module` or `ml` command load."""
    _, subcommand, arguments = _split([(word, 0) for word in words])
    names = [name for name, _ in arguments if name and not name.startswith("-")]
    if subcommand in ("swap", "switch"):
        return names[-1:]
    return names if subcommand in (*_LOADS, "try-load", "try-add") else []


class _ScriptWalker:
    def __init__(self) -> None:
        self.commands: list[ModuleCommand] = []
        self.has_exported = False

    def visit(self, statement: "Node") -> None:
        for node, is_sure in _parts(statement):
            if node.type == "command" and is_sure:
                self._command(node)
            else:
                self._pass_over(node)

    def _command(self, node: "Node") -> None:
        words = _words(node)
        program = words[0][0] if words else None
        if program == "exit":
            raise _StopAnalysis
        if program not in ("module", "ml") or node.children[0].type != "command_name":
            self._pass_over(node)
            return
        options, subcommand, arguments = _split(words)
        if subcommand in _LOADS:
            for name, line in arguments:
                self._load(name, line)
        elif subcommand in _CHANGES and all(name for name, _ in arguments):
            names = [name or "" for name, _ in arguments]
            self._add(ModuleCommand(line_of(node), arguments=(*options, subcommand, *names)))
        elif not _READS.fullmatch(subcommand):
            raise _StopAnalysis

    def _load(self, name: str | None, line: int) -> None:
        if not (name and _NAME.fullmatch(name)):
            raise _StopAnalysis
        self._add(ModuleCommand(line, name, follows_export=self.has_exported))

    def _add(self, command: ModuleCommand) -> None:
        self.commands.append(command)
        if len(self.commands) >= MAX_MODULES:
            raise _StopAnalysis

    def _pass_over(self, statement: "Node") -> None:
        """Stop unless this code, which may or may not run, leaves the modules alone."""
        if _MODULE_SETTINGS.search(text_of(statement)):
            raise _StopAnalysis
        waiting = [statement]
        while waiting:
            node = waiting.pop()
            waiting += node.named_children
            if node.type == "function_definition":
                if text_of(node.named_children[0]) in ("module", "ml"):
                    raise _StopAnalysis
            elif node.type == "command" and not _is_harmless(_words(node)):
                raise _StopAnalysis
            elif node.type == "declaration_command" and node.children[0].type == "export":
                names = (text_of(each).partition("=")[0] for each in node.named_children)
                self.has_exported |= not all(map(_THREAD_SETTING.fullmatch, names))


def _parts(statement: "Node") -> Iterator[tuple["Node", bool]]:
    """Yield the statement's parts in order, each with whether the script counts on its success."""
    waiting = [(statement, True)]
    while waiting:
        node, is_sure = waiting.pop()
        children = [each for each in node.named_children if each.type != "comment"]
        if is_sure and node.type == "list":
            first, second = children[0], children[-1]
            if any(each.type == "||" for each in node.children):
                gives_up = re.search(r"\bexit\b", text_of(second)) is not None
                waiting += [(second, False), (first, gives_up)]
            else:
                is_test = not all(map(_MUST_SUCCEED.match, text_of(first).split("&&")))
                waiting += [(second, not is_test), (first, True)]
        elif is_sure and node.type == "redirected_statement":
            body = node.child_by_field_name("body")
            waiting += [(each, each == body) for each in reversed(children)]
        else:
            yield node, is_sure


def _words(command: "Node") -> list[Word]:
    name = command.child_by_field_name("name")
    parts = [*(name.named_children if name else ()), *command.children_by_field_name("argument")]
    matches = ((_LITERAL.fullmatch(text_of(each)), line_of(each)) for each in parts)
    return [(match[2] if match else None, line) for match, line in matches]


def _split(words: list[Word]) -> tuple[list[str], str, list[Word]]:
    """Return the options, subcommand and arguments of `module` or `ml`."""
    (program, _), *rest = words
    options = []
    while rest and (word := rest[0][0]) and _OPTIONS.fullmatch(word):
        options.append(word)
        del rest[0]
    if not rest:
        return options, "list", []
    first = rest[0][0] or ""
    if program == "module" or _is_subcommand(first):
        return options, first, rest[1:]
    # Lmod's `ml` takes a subcommand in any place.
    is_plain = not any(_is_subcommand(word or "") for word, _ in rest)
    return options, "load" if is_plain else "", rest


def _is_subcommand(word: str) -> bool:
    return word in _LOADS + _CHANGES or any(
        each.fullmatch(word) for each in (_READS, _OTHER_SUBCOMMANDS)
    )


def _is_harmless(words: list[Word]) -> bool:
    program = words[0][0] if words else ":"
    if program in ("module", "ml"):
        return _READS.fullmatch(_split(words)[1]) is not None
    return _HARMLESS.fullmatch(program or "") is not None
