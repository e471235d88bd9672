"""The `Series` class, which holds measurements over time, and the format in which it is stored."""

import json
import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scheduler.model.records import Sample

Array = NDArray[np.floating[Any]]
METRICS = tuple(
    field.name for field in fields(Sample) if field.name not in ("at", "seconds", "node", "job")
)
FORMAT = 1
# How many of a value's 32 bits are dropped when it is stored. COARSE keeps it to one part in 250,
# and FINE to one part in 65,000.
COARSE, FINE = 16, 8
MIN_SPAN_SECONDS = 0.25  # The shortest span that can be stored, in seconds.


@dataclass(frozen=True)
class Series:
    """Several metrics of several nodes, jobs or queues on one time axis. NaN marks a gap."""

    keys: Sequence[str]  # the names of the nodes, jobs or queues
    metrics: Sequence[str]
    times: Array  # seconds since the epoch, ascending
    spans: Array  # how many seconds up to each time were measured
    mean: Array  # indexed by time, key and metric, as is `peak`
    peak: Array

    def __len__(self) -> int:
        return len(self.times)

    @classmethod
    def blank(cls, keys: Sequence[str], metrics: Sequence[str], times: Array, spans: Array) -> Self:
        """Return a series in which every value is NaN."""
        values = np.full((len(times), len(keys), len(metrics)), np.nan, np.float32)
        return cls(keys, metrics, times, spans, values, values)

    @classmethod
    def of_samples(cls, samples: Sequence[Sample], key_of: Callable[[Sample], str]) -> Self:
        """Make a series of the samples, treating negative and absurdly large values as gaps."""
        keys, columns = np.unique([key_of(each) for each in samples], return_inverse=True)
        times, rows = np.unique([float(each.at) for each in samples], return_inverse=True)
        made = cls.blank(keys.tolist(), METRICS, times, np.zeros(len(times)))
        np.maximum.at(made.spans, rows, [each.seconds for each in samples])
        values = np.array(list(map(attrgetter(*METRICS), samples)), float)
        made.mean[rows, columns] = np.where((values >= 0) & (values < 1e30), values, np.nan)
        return made

    @classmethod
    def joined(cls, parts: Iterable["Series"], keys: Sequence[str] | None = None) -> "Series":
        """Join the parts in order of time, with the given `keys` or else all that they have."""
        parts = list(parts)
        if keys is None:
            keys = sorted({key for part in parts for key in part.keys})
        if not parts:
            return cls.blank(keys, METRICS, np.zeros(0), np.zeros(0))
        parts = [part.only(keys) for part in parts]
        arrays = [
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("times", "spans", "mean", "peak")
        ]
        whole = cls(keys, parts[0].metrics, *arrays)
        is_sorted = (np.diff(whole.times) >= 0).all()
        return whole if is_sorted else whole._rows(np.argsort(whole.times, kind="stable"))

    @cached_property
    def columns(self) -> dict[str, int]:
        """Return the position of each key in the arrays."""
        return dict(zip(self.keys, range(len(self.keys)), strict=True))

    def only(self, keys: Sequence[str]) -> "Series":
        """Return the series for these keys, at the times when any of them was measured.

        A key that the series lacks gets NaN.
        """
        if list(keys) == list(self.keys):
            chosen = self
        elif not self.keys:
            chosen = self.blank(keys, self.metrics, self.times, self.spans)
        else:
            positions = np.array([self.columns.get(key, -1) for key in keys], int)

            def pick(values: Array) -> Array:
                picked = values.take(positions, axis=1)
                picked[:, positions < 0] = np.nan
                return picked

            mean = pick(self.mean)
            peak = mean if self.peak is self.mean else pick(self.peak)
            chosen = replace(self, keys=keys, mean=mean, peak=peak)
        measured = np.asarray(~np.isnan(chosen.mean).all(axis=(1, 2)))
        return chosen if measured.all() else chosen._rows(measured)

    def between(self, start: float, end: float) -> "Series":
        """Return the points whose span lies mostly between `start` and `end`."""
        middles = self.times - self.spans / 2
        inside = (middles >= start) & (middles <= end)
        return self if inside.all() else self._rows(inside)

    def taken_between(self, start: float, end: float) -> "Series":
        """Return the points whose time is between `start` and `end`.

        Each span is shortened so that it reaches back no further than the point before, or `start`.
        """
        inside = self._rows((self.times > start) & (self.times <= end))
        longest_spans = np.maximum(np.diff(inside.times, prepend=start), MIN_SPAN_SECONDS)
        return replace(inside, spans=np.minimum(inside.spans, longest_spans))

    def missing_from(self, other: "Series") -> "Series":
        """Return the points at times that `other` does not cover."""
        following = np.searchsorted(other.times, self.times)
        beginnings = np.append(other.times - other.spans, math.inf)
        # A span may reach a little past the point before, which it does not include.
        is_missing = self.times - self.spans / 2 < beginnings[following]
        return self._rows(is_missing & ~np.isin(self.times, other.times))

    def downsampled(self, step: float) -> "Series":
        """Return one point for each `step` seconds, with the mean and peak of those it replaces."""
        bins = np.ceil(self.times / step)
        firsts = np.flatnonzero(np.diff(bins, prepend=-math.inf))
        if len(firsts) == len(self):
            return self
        known = ~np.isnan(self.mean)
        weights = known * self.spans.astype(np.float32)[:, None, None]
        total = np.add.reduceat(np.where(known, self.mean, 0) * weights, firsts)
        with np.errstate(invalid="ignore"):
            mean = total / np.add.reduceat(weights, firsts)
        return replace(
            self,
            times=np.maximum.reduceat(self.times, firsts),
            spans=np.add.reduceat(self.spans, firsts),
            mean=mean,
            peak=np.fmax.reduceat(self.peak, firsts),
        )

    def at_most(self, points: int) -> "Series":
        """Return the series downsampled to no more than this many points.

        The step is a power of two, so that downsampling it again later merges only whole points.
        """
        if len(self) <= points:
            return self
        length = max(self.times[-1] - self.times[0], 1)
        return self.downsampled(2 ** math.ceil(math.log2(length / (points - 2))))

    def means(self, metric: str) -> Array:
        """Return the metric's mean values, indexed by time and key."""
        return self.mean[:, :, self.metrics.index(metric)]

    def peaks(self, metric: str) -> Array:
        """Return the metric's peak values, indexed by time and key."""
        return self.peak[:, :, self.metrics.index(metric)]

    def has(self, metric: str) -> bool:
        return not np.isnan(self.means(metric)).all()

    def seconds_measured(self, metric: str) -> Array:
        """Return, for each key, the number of seconds for which the metric was measured."""
        return self._seconds_measured[:, self.metrics.index(metric)]

    @cached_property
    def _seconds_measured(self) -> Array:
        return np.asarray(np.tensordot(self.spans, ~np.isnan(self.mean), 1))

    def averages(self, metric: str) -> Array:
        """Return, for each key, the metric's average over all the time that was measured."""
        values = self.means(metric)
        weights = ~np.isnan(values) * self.spans[:, None]
        with np.errstate(invalid="ignore"):
            return np.asarray(np.nansum(values * weights, axis=0) / weights.sum(axis=0))

    def highest(self, metric: str) -> Array:
        """Return, for each key, the metric's highest peak."""
        return np.asarray(np.fmax.reduce(self.peaks(metric), axis=0, initial=np.nan))

    def with_gaps(self, *columns: Array) -> list[Array]:
        """Return the times and then the `columns`, with a NaN inserted for each unmeasured time."""
        after_gap = np.flatnonzero(np.diff(self.times) > 1.6 * self.spans[1:] + 2) + 1
        middles = (self.times[after_gap - 1] + self.times[after_gap]) / 2
        filled = [np.insert(column, after_gap, np.nan, axis=0) for column in columns]
        return [np.insert(self.times, after_gap, middles), *filled]

    def pack(self, dropped_bits: int) -> bytes:
        """Return the series as compressed bytes, for the database.

        They hold a line of JSON, then the times and spans, and then the values split into planes:
        the second byte of every value, then the third, then the fourth.
        """
        has_peaks = not np.array_equal(self.mean, self.peak, equal_nan=True)
        header = [FORMAT, list(self.keys), list(self.metrics), len(self), has_peaks]
        values = np.stack([self.mean, self.peak] if has_peaks else [self.mean])
        bits = np.ascontiguousarray(values.transpose(0, 3, 1, 2), "<f4").view("<u4")
        rounded = (bits + 2 ** (dropped_bits - 1)) >> dropped_bits << dropped_bits
        # The lowest byte of each value has been rounded to zero, so its plane is left out.
        planes = rounded.astype("<u4").reshape(-1, 1).view(np.uint8).T[1:]
        axis = (np.floor(4 * np.concatenate([self.times, self.spans])) / 4).astype("<f8")
        parts = [json.dumps(header).encode(), b"\n", axis.tobytes(), planes.tobytes()]
        return zlib.compress(b"".join(parts), 1)

    @classmethod
    def unpack(cls, packed: bytes | memoryview) -> Self:
        header, _, body = zlib.decompress(packed).partition(b"\n")
        _, keys, metrics, count, has_peaks = json.loads(header)
        times, spans = np.frombuffer(body, "<f8", 2 * count).reshape(2, count)
        planes = np.frombuffer(body, np.uint8, offset=16 * count).reshape(3, -1)
        cells = np.zeros((planes.shape[1], 4), np.uint8)
        for number, plane in enumerate(planes, 1):
            cells[:, number] = plane
        shape = (1 + has_peaks, len(metrics), count, len(keys))
        mean, *peak = cells.view("<f4").reshape(shape).transpose(0, 2, 3, 1)
        return cls(keys, metrics, times, spans, mean, peak[0] if peak else mean)

    def _rows(self, chosen: NDArray[Any]) -> "Series":
        mean = self.mean[chosen]
        peak = mean if self.peak is self.mean else self.peak[chosen]
        return replace(
            self, times=self.times[chosen], spans=self.spans[chosen], mean=mean, peak=peak
        )


def as_list(values: Array, decimals: int = 3) -> list[Any]:
    """Return the values as a rounded list for JSON, with None for a gap."""
    listed = values.astype(float).round(decimals).astype(object)
    listed[np.isnan(values)] = None
    return list(listed.tolist())
