"""Reads Grid Engine's XML and settings, and knows the ways in which its programs fail.

The XML is not always well-formed, and Grid Engine's variants wrap the same values in different
elements. So values are found by pattern, and one odd job cannot spoil the document.
"""

import html
import re
from collections.abc import Iterator

from scheduler.adapters.shared.replies import ErrorPatterns
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable

_NO_MASTER = re.compile(
    r"commlib error|unable to (send message to|contact) qmaster|failed receiving gdi"
    r"|can't (un)?pack gdi|got (send|read|select) error|receive timeout"
)
ERRORS = ErrorPatterns(
    lost_in_transit=_NO_MASTER,
    failed_query=_NO_MASTER,
    job_gone=re.compile(r"does not exist|comprises no tasks|invalid queue or job"),
    lacks_rights=re.compile(
        r"privileges|no permission|must be (at least )?(owner|operator|manager)"
    ),
)

_LEAF = re.compile(r"<(\w+)( [^<>]*)?>([^<]*)</\1>")
_NAME = re.compile(r"""\bname=["']([^"']*)""")
_TROUBLE = re.compile(r"<AN_text>([^<]*)")
_SETTING = re.compile(r"^(\w+)[ \t]+(.*?)[ \t]*$", re.MULTILINE)


def document(reply: Reply, root: str) -> str:
    """Return the reply's text, or raise `Unreachable` unless it has the whole `root` element."""
    text = ERRORS.checked_text(reply)
    opened = len(re.findall(rf"<{root}(?:\s[^<>]*)?(?<!/)>", text))
    if opened and opened == text.count(f"</{root}>"):
        return text
    # With the master down, qstat -j exits with 0 and says so in XML.
    words = " ".join(map(unescape, _TROUBLE.findall(text))) or reply.complaint[-300:]
    raise Unreachable(f"Grid Engine gave no complete answer: {words}")


def elements(text: str, tag: str) -> Iterator[tuple[str, str]]:
    """Yield the attributes and the content of each element with this tag."""
    for piece in re.split(rf"<{tag}(?=[\s>])", text)[1:]:
        attributes, _, rest = piece.partition(">")
        yield attributes, rest.partition(f"</{tag}>")[0]


def leaves(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield the tag, the `name` attribute and the text of each element that holds no other."""
    is_escaped = "&" in text or "%lt;" in text
    for tag, attributes, value in _LEAF.findall(text):
        yield tag, attributes and name_in(attributes), unescape(value) if is_escaped else value


def name_in(attributes: str) -> str:
    return match[1] if (match := _NAME.search(attributes)) else ""


def unescape(text: str) -> str:
    return html.unescape(text.replace("%lt;", "<")).strip()


def settings(text: str, first: str) -> list[dict[str, str]]:
    """Return the objects that qconf has shown, each of which begins with the setting `first`."""
    found: list[dict[str, str]] = []
    for name, value in _SETTING.findall(re.sub(r"\\\n\s*", "", text)):
        if name == first:
            found.append({})
        if found:
            found[-1][name] = value
    return found


def names(reply: Reply) -> tuple[str, ...]:
    """Read one of qconf's lists of names. qconf calls an empty list a failure."""
    if re.search(r"^no .* defined", reply.complaint, re.MULTILINE):
        return ()
    return tuple(re.findall(r"^(\w\S*)$", ERRORS.checked_text(reply), re.MULTILINE))
