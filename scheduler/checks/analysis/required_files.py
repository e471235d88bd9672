"""Lists the programs and files that a shell script is certain to need.

It follows the parsed script from the top, and leaves out whatever cannot be known without running
the script.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

from scheduler.checks.analysis import known_programs
from scheduler.checks.analysis.known_programs import Words
from scheduler.checks.analysis.shell_parser import line_of, outermost, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_NESTING_LEVELS = 60
MAX_WORD_LENGTH = 1000
MAX_VARIABLES = 100  # The variables are copied at every command, so their number is limited.
# This stands for the part of an option's value that is not known, as in --ntasks=$N.
UNKNOWN = "\0"
_SOURCE_CODE = re.compile(r"(?:\./)?[^/]+\.(?:py|R|jl|pl|rb)")
# Sourced files that set up programs, and so leave the directory and the script's variables alone.
_SETUP_SCRIPTS = re.compile(r"activate|bashrc|profile|conda|modules|lmod|setvars|vars\.sh")
_TESTS = re.compile(r"\[|\(\(|!|(?:test|which|type|command|hash|grep|ls)\b")


class FileUse(Enum):
    """What a job uses a required file as."""

    PROGRAM = auto()
    INPUT = auto()
    DIRECTORY = auto()
    LOG_DIRECTORY = auto()
    DIRECTORY_PER_JOB = auto()  # A directory for logs that has the job's id in its name.


@dataclass(frozen=True)
class RequiredFile:
    """A program, file or directory that must exist for a job to run."""

    line: int  # It is 0 if the file is named in Job Options.
    use: FileUse
    written: str
    path: str  # It begins with / or ~, or is empty if the file is only looked for on PATH.
    on_path: bool = False  # It is enough to find `written` on PATH.
    only_on_path: bool = False  # It is not enough to find the file at `path`.
    may_be_made: bool = False  # An earlier command may make the file, so it need not exist yet.


class _StopAnalysis(Exception):
    """Raised when nothing can be known about the rest of the script."""


def find_required_files(
    root: "Node", directory: str | None, variables: Mapping[str, str]
) -> list[RequiredFile]:
    """Return the files that a parsed script needs, in the order in which it uses them.

    `directory` is where the script starts, or None if that is not known.
    """
    walker = _ScriptWalker(directory, dict(variables))
    with suppress(_StopAnalysis):
        for statement in root.named_children:
            if statement.has_error:
                break
            walker.visit(statement)
    return walker.required_files


class _ScriptWalker:
    """Visits a script's statements in order, and tracks what is known at each of them."""

    def __init__(self, directory: str | None, variables: dict[str, str]) -> None:
        self.required_files: list[RequiredFile] = []
        self.directory = directory
        self.variables = variables
        # The key is the id of the command that they belong to.
        self.redirects: dict[int, list[Node]] = {}
        self.functions: set[str] = set()
        # These are the parts of paths that earlier commands may have made.
        self.named: set[str] = set()
        self.is_sure_to_run = True
        self.knows_path = True
        self.has_run_program = False
        self.has_unpacked = False
        self.has_changed_modes = False
        self.depth = 0

    def visit(self, node: "Node") -> None:
        self.depth += 1
        if self.depth > MAX_NESTING_LEVELS:
            raise _StopAnalysis
        redirects = self.redirects.pop(node.id, [])
        self._require_inputs(redirects)
        match node.type:
            case "command":
                self._command(node)
            case "variable_assignment":
                self._assign(node)
            case "redirected_statement":
                self._redirected(node)
            case "list":
                self._list(node)
            case "function_definition":
                self.functions.add(text_of(node.named_children[0]))
            case "subshell" | "command_substitution" | "process_substitution":
                directory, variables = self.directory, dict(self.variables)
                self._visit_children(node)
                self.directory, self.variables = directory, variables
            case "for_statement":
                self.variables.pop(text_of(node.named_children[0]), None)
                with self._branch(is_sure=not re.search("continue|break", text_of(node))):
                    self._visit_children(node)
            case "if_statement" | "case_statement" | "while_statement" | "c_style_for_statement":
                with self._branch():
                    self._visit_children(node)
            case "unset_command":
                self.variables.clear()
            case "test_command":
                self._note_names([self._value(each) for each in outermost(node, "word", "string")])
            case _:
                self._visit_children(node)
        self._note_outputs(redirects)
        self.depth -= 1

    def _visit_children(self, node: "Node") -> None:
        for child in node.named_children:
            self.visit(child)

    @contextmanager
    def _branch(self, *, is_sure: bool = False) -> Iterator[None]:
        """Visit code that may not run, and afterwards forget whatever that code has changed."""
        directory, variables, was_sure = self.directory, dict(self.variables), self.is_sure_to_run
        self.is_sure_to_run = was_sure and is_sure
        yield
        self.is_sure_to_run = was_sure
        self.directory = directory if directory == self.directory else None
        self.variables = dict(variables.items() & self.variables.items())

    def _list(self, node: "Node") -> None:
        first, *_, second = node.named_children
        is_either = any(child.type == "||" for child in node.children)
        # The script expects that the first command may fail.
        if is_either and not re.search(r"\bexit\b", text_of(second)):
            with self._branch():
                self._visit_children(node)
            return
        self.visit(first)
        if is_either or any(_TESTS.match(part.strip()) for part in text_of(first).split("&&")):
            with self._branch():
                self.visit(second)
        else:
            self.visit(second)

    def _assign(self, node: "Node") -> None:
        self._visit_children(node)
        name, value = text_of(node.named_children[0]), node.child_by_field_name("value")
        known = self._value(value) if value and node.children[1].type == "=" else None
        self.variables.pop(name.partition("[")[0], None)
        if known and UNKNOWN not in known and len(self.variables) < MAX_VARIABLES:
            self.variables[name] = known
        self.knows_path &= name != "PATH"

    def _redirected(self, node: "Node") -> None:
        body = last = node.child_by_field_name("body")
        # The parser hangs the redirections of `cd x && a < b` on the whole list.
        while last and last.type in ("list", "pipeline"):
            last = last.named_children[-1]
        others = [child for child in node.named_children if child != body]
        redirects = [each for other in others for each in outermost(other, "file_redirect")]
        if body and last:
            self.redirects.setdefault(last.id, []).extend(redirects)
            self.visit(body)
        else:
            self._note_outputs(redirects)
        # The parser puts whatever follows << on its line inside that redirection.
        for other in others:
            for command in outermost(other, "command"):
                with self._branch():
                    self.visit(command)

    def _require_inputs(self, redirects: Sequence["Node"]) -> None:
        for each in redirects:
            if each.children[0].type == "<" and (path := self._target(each)):
                self._require(line_of(each), FileUse.INPUT, path)

    def _note_outputs(self, redirects: Sequence["Node"]) -> None:
        paths = [self._target(each) for each in redirects if each.children[0].type != "<"]
        self._note_names(paths)
        self.has_run_program |= None in paths  # An unknown target could be any file.

    def _target(self, redirect: "Node") -> str | None:
        target = redirect.child_by_field_name("destination")
        return self._value(target) if target else ""

    def _command(self, node: "Node") -> None:
        name = node.child_by_field_name("name")
        parts = [*(name.named_children if name else ()), *node.children_by_field_name("argument")]
        words = [self._value(part) for part in parts]
        # An assignment before a command, as in A=b cmd, does not last.
        with self._branch(is_sure=True):
            self._visit_children(node)
        if words:
            self._run(line_of(parts[0]), words, is_launched=False)
        if words and words[0] not in ("cat", "cd", "echo"):
            self._note_names(words[1:])

    def _run(self, line: int, words: Words, *, is_launched: bool) -> None:
        """Follow one command, which may be a shell builtin that changes what is known."""
        program, *arguments = words
        if program is None or program == "eval" or program in self.functions:
            self._forget_state()
        elif program in ("cd", "pushd", "popd"):
            self._change_directory(line, arguments)
        elif program in ("source", "."):
            self._source(line, arguments[0] if arguments else None)
        elif program == "exit" and self.is_sure_to_run:
            raise _StopAnalysis
        elif program in ("read", "mapfile", "readarray", "getopts", "let"):
            self.variables.clear()
        elif known_programs.CHANGE_PATH.fullmatch(program):
            self.knows_path = False
        else:
            self._run_program(line, program, arguments, is_launched=is_launched)

    def _run_program(self, line: int, program: str, arguments: Words, *, is_launched: bool) -> None:
        """Record what an external program needs, and what it may change."""
        if program != "srun":  # The built-in queue puts srun only on the PATH of its jobs.
            self._require(
                line, FileUse.PROGRAM, program, on_path=True, only_on_path=not is_launched
            )
        if known_programs.is_launcher(program) and (
            command := known_programs.launched_command(program, arguments)
        ):
            # srun and mpirun also look in the current directory.
            self._run(line, command, is_launched=True)
            return
        if script := known_programs.script_of(program, arguments):
            self._require(line, FileUse.INPUT, script, on_path=program.endswith("sh"))
        for path in known_programs.inputs_of(program, arguments):
            self._require(line, FileUse.INPUT, path)
        self.has_changed_modes |= program == "chmod" or "chmod" in arguments
        self.has_unpacked |= bool(
            known_programs.MAY_MAKE_ANY_FILE.fullmatch(posixpath.basename(program))
        )
        self.has_unpacked |= "install" in arguments
        self.has_run_program |= not known_programs.MAKE_ONLY_NAMED_FILES.fullmatch(program)
        # A name that is not known could be that of any file.
        self.has_run_program |= program in ("mkdir", "touch", "tee") and None in arguments

    def _change_directory(self, line: int, arguments: Words) -> None:
        target = arguments[0] if len(arguments) == 1 else None
        if target is None or target.startswith(("-", "+")):
            self.directory = None
        else:
            self._require(line, FileUse.DIRECTORY, target)
            self.directory = self._absolute_path(target) or None

    def _source(self, line: int, path: str | None) -> None:
        if path:
            self._require(line, FileUse.INPUT, path, on_path=True)
        self.knows_path = False
        if not (path and _SETUP_SCRIPTS.search(path)):
            self._forget_state()

    def _forget_state(self) -> None:
        """Forget all that is known, after a command that could have done anything."""
        self.directory, self.variables = None, {}
        self.knows_path = False
        self.has_unpacked = self.has_changed_modes = True

    def _note_names(self, words: Words) -> None:
        """Note the names in these words, since a command may have made files with them."""
        for word in words:
            self.named.update(re.split(r"[/=\s]", word) if word else ())
        self.named -= {"", ".", ".."}

    def _require(
        self,
        line: int,
        use: FileUse,
        written: str,
        *,
        on_path: bool = False,
        only_on_path: bool = False,
    ) -> None:
        """Record a required file, unless it is uncertain that the script needs it."""
        on_path &= "/" not in written
        path = self._absolute_path(written)
        only_on_path &= on_path
        if not self.is_sure_to_run or UNKNOWN in written or not (path or only_on_path):
            return
        if (on_path and not self.knows_path) or path.startswith(("/dev/", "/proc/", "/sys/")):
            return
        if use is FileUse.PROGRAM and not on_path and self.has_changed_modes:
            use = FileUse.INPUT
        # Programs make data and other programs, but hardly the source code next to the script.
        is_given = only_on_path or _SOURCE_CODE.fullmatch(written)
        may_be_made = (
            self.has_unpacked
            or (self.has_run_program and not is_given)
            or (posixpath.basename(written.rstrip("/")) in self.named and not only_on_path)
        )
        self.required_files.append(
            RequiredFile(line, use, written, path, on_path, only_on_path, may_be_made)
        )

    def _absolute_path(self, path: str) -> str:
        """Return the path made absolute, or "" if the current directory is not known."""
        if path.startswith(("/", "~")):
            return path
        return posixpath.join(self.directory, path.removeprefix("./")) if self.directory else ""

    def _value(self, node: "Node") -> str | None:
        """Return a word as the shell would expand it, or None if that is not known."""
        value = self._expand(node, is_quoted=False)
        if UNKNOWN in value and not re.match(r"--[\w-]+=", value):
            return None
        return value if len(value) <= MAX_WORD_LENGTH else None

    def _expand(self, node: "Node", *, is_quoted: bool) -> str:
        text = text_of(node)
        match node.type:
            case "word" | "number":
                return UNKNOWN if re.search(r"[*?\[\]{}\\]|^~[^/]", text) else text
            case "raw_string":
                return text[1:-1]
            case "string_content":
                return UNKNOWN if "\\" in text else text
            case "string" | "concatenation":
                parts = [each for each in node.children if each.type != '"']
                is_quoted = node.type == "string"
                return "".join(self._expand(each, is_quoted=is_quoted) for each in parts)
            case "simple_expansion" | "expansion" if name := re.fullmatch(r"\$\{?(\w+)\}?", text):
                value = self.directory if name[1] == "PWD" else self.variables.get(name[1])
                is_split = value and not is_quoted and re.search(r"[\s*?\[]", value)
                return UNKNOWN if is_split or not value else value
        return UNKNOWN
