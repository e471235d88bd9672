"""Telling an answer from a failure, and reading Grid Engine's XML.

That is not always well-formed, and its variants wrap the same values in different elements. So
values are found by pattern, and one odd job cannot spoil the document.
"""

import html
import re
from collections.abc import Iterator

from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable

NO_MASTER = re.compile(
    r"commlib error|unable to (send message to|contact) qmaster|failed receiving gdi"
    r"|can't (un)?pack gdi|got (send|read|select) error|receive timeout"
)

_LEAF = re.compile(r"<(\w+)( [^<>]*)?>([^<]*)</\1>")
_NAME = re.compile(r"""\bname=["']([^"']*)""")
_TROUBLE = re.compile(r"<AN_text>([^<]*)")
_SETTING = re.compile(r"^(\w+)[ \t]+(.*?)[ \t]*$", re.MULTILINE)


def checked_text(reply: Reply) -> str:
    if reply.exit_code != 0 or NO_MASTER.search(reply.error_text):
        raise Unreachable(reply.complaint)
    return reply.text


def document(reply: Reply, root: str) -> str:
    """The reply, if it holds the whole of such an element."""
    text = checked_text(reply)
    opened = len(re.findall(rf"<{root}(?:\s[^<>]*)?(?<!/)>", text))
    if opened and opened == text.count(f"</{root}>"):
        return text
    # With the master down, qstat -j exits with 0 and says so in XML.
    words = " ".join(map(unescape, _TROUBLE.findall(text))) or reply.complaint[-300:]
    raise Unreachable(f"Grid Engine gave no complete answer: {words}")


def elements(text: str, tag: str) -> Iterator[tuple[str, str]]:
    """The attributes and the content of each such element."""
    for piece in re.split(rf"<{tag}(?=[\s>])", text)[1:]:
        attributes, _, rest = piece.partition(">")
        yield attributes, rest.partition(f"</{tag}>")[0]


def leaves(text: str) -> Iterator[tuple[str, str, str]]:
    """The tag, the `name` attribute and the text of each element that holds no other."""
    is_escaped = "&" in text or "%lt;" in text
    for tag, attributes, value in _LEAF.findall(text):
        yield tag, attributes and name_in(attributes), unescape(value) if is_escaped else value


def name_in(attributes: str) -> str:
    return match[1] if (match := _NAME.search(attributes)) else ""


def unescape(text: str) -> str:
    return html.unescape(text.replace("%lt;", "<")).strip()


def settings(text: str, first: str) -> list[dict[str, str]]:
    """The objects that qconf has shown, each of which begins with the setting `first`."""
    found: list[dict[str, str]] = []
    for name, value in _SETTING.findall(re.sub(r"\\\n\s*", "", text)):
        if name == first:
            found.append({})
        if found:
            found[-1][name] = value
    return found


def names(reply: Reply) -> tuple[str, ...]:
    """One of qconf's lists. It calls an empty one a failure."""
    if re.search(r"^no .* defined", reply.complaint, re.MULTILINE):
        return ()
    return tuple(re.findall(r"^(\w\S*)$", checked_text(reply), re.MULTILINE))
