"""A centre's logo, whose kind is told from its content."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Self
from xml.etree import ElementTree

SVG = "image/svg+xml"
SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/webp": rb"RIFF....WEBP",
}


@dataclass(frozen=True)
class Logo:
    content: bytes = field(repr=False)
    media_type: str
    version: str
    background: str

    @classmethod
    def of(cls, content: bytes, background: str) -> Self:
        version = hashlib.sha256(content).hexdigest()[:16]
        return cls(content, media_type_of(content), version, background)


def media_type_of(content: bytes) -> str:
    """Return the picture's type, or raise a `ValueError` whose message follows the file's name."""
    for media_type, signature in SIGNATURES.items():
        if re.match(signature, content, re.DOTALL):
            return media_type
    try:
        root = ElementTree.fromstring(content).tag
    except (ElementTree.ParseError, LookupError):
        root = ""
    if root == "svg":
        raise ValueError('lacks xmlns="http://www.w3.org/2000/svg", so no browser would show it')
    if root != "{http://www.w3.org/2000/svg}svg":
        raise ValueError("is not a PNG, SVG, JPEG or WebP picture")
    return SVG
