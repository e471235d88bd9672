"""Reads text files for editing, and saves them with their own line ends and byte-order mark."""

import codecs
import hashlib
import re
from collections import Counter
from dataclasses import dataclass

from scheduler.model.errors import Conflict, NotFound, Refused, TooLarge
from scheduler.notation.quantities import format_size
from scheduler.workspace.folder import Folder

LINE_END = re.compile(r"\r\n|\r|\n")
BYTE_ORDER_MARK = "\ufeff"
WINDOWS_LINE_ENDS = "Windows line ends"

MAX_DIRECTIVE_BYTES = 20_000
ALL_DIRECTIVES_BYTES = 500_000


class NotText(Refused):
    """The file cannot be shown as text without damaging it."""


@dataclass(frozen=True)
class TextFile:
    """A file's text, and the details of its encoding that a save must keep."""

    text: str  # It has \n line ends and no byte-order mark.
    version: str  # It changes whenever the file's bytes do.
    line_end: str = "\n"  # The commonest line end in the file.
    has_mixed_line_ends: bool = False
    has_byte_order_mark: bool = False

    def encode(self, text: str) -> bytes:
        mark = BYTE_ORDER_MARK if self.has_byte_order_mark else ""
        return (mark + LINE_END.sub(self.line_end, text)).encode()


def read_bytes(folder: Folder, path: str, limit: int) -> bytes:
    info, chunks = folder.open(path)
    if info.size > limit:
        size, most = format_size(info.size), format_size(limit)
        raise TooLarge(f"{path} ({size}) is over {most}, the most that is opened whole.")
    return b"".join(chunks)


def read_text(folder: Folder, path: str, limit: int) -> TextFile:
    data = read_bytes(folder, path, limit)
    _refuse_utf16(path, data)
    if b"\0" in data:
        raise NotText(f"{path} is a binary file, not text.")
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise NotText(
            f"{path} is not UTF-8 text: line {line} has the byte 0x{data[error.start]:02X}. "
            "Download it and save it as UTF-8 to edit it here."
        ) from None
    ends = Counter(LINE_END.findall(text))
    return TextFile(
        text=LINE_END.sub("\n", text.removeprefix(BYTE_ORDER_MARK)),
        version=_version(data),
        line_end=ends.most_common(1)[0][0] if ends else "\n",
        has_mixed_line_ends=len(ends) > 1,
        has_byte_order_mark=text.startswith(BYTE_ORDER_MARK),
    )


def save_text(folder: Folder, path: str, text: str, *, version: str | None, limit: int) -> str:
    """Save the text, and return the file's new version.

    Raises `Conflict` if the file is no longer at `version`. With None, any version is overwritten.
    """
    try:
        old = read_text(folder, path, limit)
    except (NotFound, NotText, TooLarge):
        old = TextFile(text="", version="gone")
    if version not in (None, old.version):
        raise Conflict(f"{path} was changed or removed elsewhere after you opened it.")
    if "\0" in text:
        raise NotText("The text has a null character, which would make it a binary file.")
    data = old.encode(text)
    if len(data) > limit:
        raise TooLarge(f"The editor saves at most {format_size(limit)}. Upload the file instead.")
    folder.write(path, [data])
    return _version(data)


@dataclass(frozen=True)
class Script:
    """A job script, converted to what a Unix shell can run."""

    data: bytes
    mended: tuple[str, ...]  # What had to be removed, such as "Windows line ends".

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


def read_job_script(folder: Folder, path: str, limit: int) -> Script:
    """Read a script, without any byte-order mark and with Unix line ends."""
    data = read_bytes(folder, path, limit)
    _refuse_utf16(path, data)
    if b"\0" in data:
        raise NotText(f"{path} is a binary file. Submit a script that starts it.")
    mended = []
    if data.startswith(codecs.BOM_UTF8):
        data = data.removeprefix(codecs.BOM_UTF8)
        mended.append("a byte-order mark")
    if b"\r\n" in data:
        data = re.sub(rb"\r+\n", b"\n", data)
        mended.append(WINDOWS_LINE_ENDS)
    elif b"\r" in data and b"\n" not in data:
        data = data.replace(b"\r", b"\n")
        mended.append("old Mac line ends")
    _refuse_long_directives(path, data)
    return Script(data, tuple(mended))


def _refuse_long_directives(path: str, data: bytes) -> None:
    """Refuse very long directives, since adapters read those one character at a time.

    Lines that do not begin with # may hold any amount of data.
    """
    total = 0
    for line in re.finditer(rb"^#.*", data, re.MULTILINE):
        length = line.end() - line.start()
        total += length
        if length > MAX_DIRECTIVE_BYTES or total > ALL_DIRECTIVES_BYTES:
            number = data.count(b"\n", 0, line.start()) + 1
            raise TooLarge(
                f"The directives and comments of {path} are too long, at line {number:,}. "
                f"One may have {MAX_DIRECTIVE_BYTES:,} bytes, "
                f"and all together {ALL_DIRECTIVES_BYTES:,}."
            )


def _refuse_utf16(path: str, data: bytes) -> None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise NotText(f"{path} is saved as UTF-16, which Windows calls Unicode. Save it as UTF-8.")


def _version(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
