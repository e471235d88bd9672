"""Series keep their values when they are packed, joined and downsampled."""

import base64
import math
from operator import attrgetter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.usage.series import COARSE, Series, as_list
from scheduler.model.records import Sample

VALUES = st.lists(st.none() | st.floats(1e-3, 1e15) | st.just(0.0), min_size=1, max_size=400)


def series_of(values, node="a", seconds=60):
    samples = [
        Sample(at=seconds * number, seconds=seconds, node=node, cpu_cores=value, load=1)
        for number, value in enumerate(values, 1)
    ]
    return Series.of_samples(samples, attrgetter("node"))


def cores(series):
    return as_list(series.means("cpu_cores")[:, 0])


@settings(deadline=None)
@given(VALUES)
def test_stored_values_come_back_within_half_a_percent(values):
    restored = Series.unpack(series_of(values).pack(COARSE)).means("cpu_cores")[:, 0]
    np.testing.assert_allclose(restored, np.array(values, float), rtol=0.005)


@settings(deadline=None)
@given(VALUES, st.integers(4, 50))
def test_fewer_points_keep_the_peak_and_the_average(values, points):
    series = series_of(values, seconds=64)
    fewer = series.at_most(points)
    assert len(fewer) <= points
    assert fewer.spans.sum() == series.spans.sum()
    np.testing.assert_array_equal(fewer.highest("cpu_cores"), series.highest("cpu_cores"))
    if None not in values:
        np.testing.assert_allclose(fewer.averages("cpu_cores"), np.mean(values), rtol=1e-4)


@pytest.mark.parametrize("nonsense", [-1, math.nan, math.inf, 1e300])
def test_nonsense_is_a_gap(nonsense):
    assert cores(series_of([2, nonsense, 4])) == [2, None, 4]
    assert cores(series_of([2, nonsense, 4]).downsampled(180)) == [3]


def test_unmeasured_time_breaks_the_line_before_and_after_coarsening():
    whole = series_of([1] * 100)
    holed = Series.joined([whole.between(3600, 6000), whole.between(0, 1200)])
    for series in (holed, holed.downsampled(600)):
        times, values = series.with_gaps(series.means("cpu_cores")[:, 0])
        [gap] = times[np.isnan(values)]
        assert 1200 < gap < 3660
    assert not np.isnan(whole.downsampled(600).with_gaps(np.ones(10))[1]).any()


def test_series_with_different_nodes_are_joined_by_name():
    joined = Series.joined([series_of([1], "b"), series_of([2], "a", seconds=120)], ["a", "b", "c"])
    assert as_list(joined.means("cpu_cores")) == [[None, 1, None], [2, None, None]]


def test_first_stored_format_is_read():
    stored = base64.b64decode(
        "eAGLNtRRiFZKVIoFUckFpfHJ+UWpxUo6Ckq5qbn5RZXxSZUlEH5OfmIKSDwvtaQ8vyg7PjMPmZdfWgLi"
        "pheUFscnlRZXQjnxKKYALQFaV1JUmhrLxQAGcQ6oNIQHJA+AgQOU+g8GDvVgAACq+Dvs"
    )
    series = Series.unpack(stored)
    assert (series.keys, series.times.tolist(), series.spans.tolist()) == (["a"], [120], [120])
    assert (cores(series), series.highest("cpu_cores").tolist()) == ([2], [3])
