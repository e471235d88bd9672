"""Keeps each job's usage samples in a file, until the portal has fetched them."""

import os
import struct
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from math import ceil
from typing import NamedTuple

STEP_SECONDS = 2
MAX_POINTS = 4096
POINTS_PER_ANSWER = 20_000
CURVES_PER_ANSWER = 500
KEPT_SECONDS = 30 * 86400
UNKNOWN = -1.0
LAYOUT = struct.Struct("<4d")


class Point(NamedTuple):
    """What a job used in the `seconds` before the time `at`."""

    at: float
    seconds: float
    cpu_cores: float  # This and the memory may be UNKNOWN.
    memory_bytes: float


class CurveFile:
    """The file to which a supervisor adds one job's points.

    All points have the same size, so one that a full disk cut short is overwritten by the next.
    """

    def __init__(self, state_directory: str, job_id: str, token: str) -> None:
        self._path = path_of(state_directory, job_id, token)
        self._count = 0

    def add(self, point: Point) -> None:
        if self._count >= MAX_POINTS:
            self._rewrite(downsample(_read(self._path)))
        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            if os.pwrite(descriptor, LAYOUT.pack(*point), self._count * LAYOUT.size) == LAYOUT.size:
                self._count += 1
        finally:
            os.close(descriptor)

    def _rewrite(self, points: Sequence[Point]) -> None:
        with open(f"{self._path}.new", "wb") as file:
            file.writelines(LAYOUT.pack(*point) for point in points)
        os.replace(file.name, self._path)
        self._count = len(points)


def root(state_directory: str) -> str:
    return os.path.join(state_directory, "usage")


def path_of(state_directory: str, job_id: str, token: str) -> str:
    return os.path.join(root(state_directory), f"{job_id}.{token}")


def downsample(points: Sequence[Point]) -> list[Point]:
    """Return at most half of MAX_POINTS, by merging the older points into even periods.

    The newest points are kept as they are.
    """
    quarter = MAX_POINTS // 4
    older, newest = points[:-quarter], points[-quarter:]
    width = STEP_SECONDS
    while older and (older[-1].at - older[0].at) / width >= quarter - 1:
        width *= 2
    stretches = groupby(older, key=lambda point: ceil(point.at / width))
    return [*(_merged(list(stretch)) for _, stretch in stretches), *newest]


def fetch(
    state_directory: str, cursor: Mapping[str, float], running_tokens: Collection[str | None]
) -> list[dict[str, object]]:
    """Return the points of each curve that are later than the curve's time in `cursor`.

    The cursor also says what the portal has stored, so an ended job's file is deleted once the
    cursor has reached its end.
    """
    curves: list[dict[str, object]] = []
    points_left = POINTS_PER_ANSWER
    # A curve that is left out loses its place in the cursor, so those that have one come first.
    for name in sorted(_names(state_directory), key=lambda name: name not in cursor):
        if name not in cursor and (points_left <= 0 or len(curves) >= CURVES_PER_ANSWER):
            break
        job_id, _, token = name.partition(".")
        if token.endswith(".new"):
            continue
        path = os.path.join(root(state_directory), name)
        points = _points_after(_read(path), cursor.get(name, 0))
        ended = token not in running_tokens
        if ended and not points:
            with suppress(OSError):
                os.remove(path)
            continue
        points = points[:points_left]
        points_left -= len(points)
        curves.append({"name": name, "job": job_id, "ended": ended, "points": points})
    return curves


def remove_old(state_directory: str) -> None:
    """Delete the files that the portal has not fetched within KEPT_SECONDS."""
    for name in _names(state_directory):
        path = os.path.join(root(state_directory), name)
        with suppress(OSError):
            if os.path.getmtime(path) < time.time() - KEPT_SECONDS:
                os.remove(path)


def _names(state_directory: str) -> list[str]:
    try:
        return os.listdir(root(state_directory))
    except OSError:
        return []


def _read(path: str) -> list[Point]:
    try:
        with open(path, "rb") as file:
            content = file.read()
    except OSError:
        return []
    whole = content[: len(content) - len(content) % LAYOUT.size]
    return [Point(*values) for values in LAYOUT.iter_unpack(whole) if values[1] > 0]


def _points_after(points: Sequence[Point], moment: float) -> list[Point]:
    later = [point for point in points if point.at > moment]
    # Thinning may have merged the first with points that were fetched before.
    if later and later[0].seconds > later[0].at - moment + STEP_SECONDS:
        later[0] = later[0]._replace(seconds=later[0].at - moment)
    return later


def _merged(points: Sequence[Point]) -> Point:
    """Return one point with the average CPU use and the peak memory of these points."""
    known = [point for point in points if point.cpu_cores != UNKNOWN]
    cpu_seconds = sum(point.cpu_cores * point.seconds for point in known)
    return Point(
        at=points[-1].at,
        seconds=sum(point.seconds for point in points),
        cpu_cores=cpu_seconds / sum(point.seconds for point in known) if known else UNKNOWN,
        memory_bytes=max(point.memory_bytes for point in points),
    )
