"""Draws the pages' icons, which come from the package heroicons."""

import io
from functools import cache
from importlib.resources import files
from zipfile import ZipFile

from django.utils.safestring import SafeString, mark_safe


@cache
def icon(name: str) -> SafeString:
    svg = _archive().read(f"mini/{name}.svg").decode().strip()
    svg = svg.replace(' xmlns="http://www.w3.org/2000/svg"', "", 1)
    return mark_safe(svg.replace(">", ' width="16" height="16" class="icon">', 1))


@cache
def _archive() -> ZipFile:
    """Open the icons' archive once. The package's own tags would read its index for each icon."""
    return ZipFile(io.BytesIO(files("heroicons").joinpath("heroicons.zip").read_bytes()))
