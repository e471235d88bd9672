"""Derives the design tokens of both themes from a centre's one colour.

Contrast depends only on luminance. So each token keeps the colour's hue, and takes a luminance that
is at least as readable as that of Jobdeck's own token in static/pages/base.css.
"""

import colorsys

from pydantic.color import parse_str

MAX_LIGHT_ACCENT, LIGHT_TINT = 0.115, 0.89
MIN_DARK_ACCENT, DARK_TINT = 0.41, 0.019
# At full saturation, a tint of yellow or green would glare.
MAX_TINT_SATURATION = 0.45


def as_hex(text: str) -> str:
    """Return a colour of CSS, such as #b00, rgb(187, 0, 0) or navy, as #rrggbb."""
    try:
        colour = parse_str(text.strip())
    except ValueError:
        raise ValueError(f"“{text}” is not a colour") from None
    return _hex(colour.r, colour.g, colour.b)


def tokens(colour: str) -> dict[str, str]:
    own = luminance(colour)
    light = colour if own <= MAX_LIGHT_ACCENT else _with_luminance(colour, MAX_LIGHT_ACCENT)
    dark = colour if own >= MIN_DARK_ACCENT else _with_luminance(colour, MIN_DARK_ACCENT)
    tints = [_with_luminance(colour, each, MAX_TINT_SATURATION) for each in (LIGHT_TINT, DARK_TINT)]
    return {
        "--brand": colour,
        "--accent": f"light-dark({light}, {dark})",
        "--accent-tint": f"light-dark({tints[0]}, {tints[1]})",
    }


def luminance(colour: str) -> float:
    """Return the relative luminance, as WCAG defines it."""
    red, green, blue = (
        part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4
        for part in _parts(colour)
    )
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


def _with_luminance(colour: str, wanted: float, max_saturation: float = 1) -> str:
    hue, _, saturation = colorsys.rgb_to_hls(*_parts(colour))
    low, high = 0.0, 1.0
    for _step in range(12):
        lightness = (low + high) / 2
        colour = _hex(*colorsys.hls_to_rgb(hue, lightness, min(saturation, max_saturation)))
        low, high = (lightness, high) if luminance(colour) < wanted else (low, lightness)
    return colour


def _parts(colour: str) -> list[float]:
    return [byte / 255 for byte in bytes.fromhex(colour[1:])]


def _hex(*parts: float) -> str:
    return "#" + bytes(round(part * 255) for part in parts).hex()
