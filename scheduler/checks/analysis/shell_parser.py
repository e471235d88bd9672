"""Parses a shell script into a syntax tree for the checks. No part of the script is run."""

import posixpath
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

# Text beyond this length is usually data, and on some text the parser's time grows with the square
# of its length.
MAX_CHARACTERS = 30_000
SHELLS = ("bash", "sh", "dash", "ksh", "zsh")


def interpreter_of(text: str) -> str:
    """Return the program that the #! line names, even through env, or "" if there is none."""
    match = re.match(r"#![ \t]*(?:\S*/env[ \t]+(?:-S[ \t]*)?)?(\S+)", text)
    return match[1] if match else ""


def parse(text: str) -> "Node | None":
    """Return the root of the script's syntax tree, or None if it is not a shell script."""
    if posixpath.basename(interpreter_of(text) or "sh") not in SHELLS:
        return None
    # Imported here, so that processes that check nothing do not load them.
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    if len(text) > MAX_CHARACTERS:
        text = text[: text.rfind("\n", 0, MAX_CHARACTERS) + 1]
    parser = Parser(Language(tree_sitter_bash.language()))
    return parser.parse(f"{text}\n".encode(errors="replace")).root_node


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def line_of(node: "Node") -> int:
    return node.start_point[0] + 1


def outermost(root: "Node", *types: str) -> Iterator["Node"]:
    """Yield, in order, the nodes of these types that are not inside another such node."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in types:
            yield node
        else:
            waiting += reversed(node.children)
