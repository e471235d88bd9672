"""Sets of tasks: how users name them, how they are joined and cut, and how adapters spell them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.adapters import ADAPTERS
from scheduler.model.arrays import read_task_name, tasks_in_id
from scheduler.model.indices import Indices

RANGES = st.lists(
    st.builds(range, st.integers(0, 40), st.integers(0, 40), st.integers(1, 4)), max_size=5
)


@given(RANGES, RANGES)
def test_union_intersection_and_difference_are_those_of_sets(some, others):
    left, right = set().union(*some), set().union(*others)
    assert list(Indices.union(some)) == sorted(left)
    assert list(Indices.of(left) & Indices.union(others)) == sorted(left & right)
    assert list(Indices.of(left) - Indices.union(others)) == sorted(left - right)


def test_vast_range_is_not_walked():
    vast = Indices.union([range(10**17)])
    assert str(vast & Indices.of([5, 6])) == "5-6"
    assert len(vast - Indices.of([5, 6])) == 10**17 - 2


@pytest.mark.parametrize(
    ("scheduler", "array", "words"),
    [
        ("slurm", "14", "14_5-7 14_5,6,7 14_[5-7] 14_[5-7%2]"),
        ("local", "14", "14_5-7 14_[5,6-7]"),
        ("gridengine", "14", "14.5-7 14.5-7:1 14.[5-7]"),
        ("htcondor", "14", "14.5-7 14.[5-7]"),
        ("lsf", "14", "14[5-7] 14[5,6,7]"),
        ("pbspro", "14[].head", "14[5-7] 14[5-7].head 14[].head[5-7] 14[][5-7]"),
        ("torque", "14.head", "14.head[5-7]"),
    ],
)
def test_each_schedulers_spelling_is_read_and_written(scheduler, array, words):
    adapter = ADAPTERS[scheduler]
    spelled = adapter.id_of_tasks(array, Indices.of([5, 6, 7]))
    assert tasks_in_id(spelled) == (range(5, 8),)
    for word in (spelled, *words.split()):
        name = read_task_name(word)
        assert (name.job_number, name.separator) == (14, adapter.arrays.task_separator)
        assert list(Indices.union(name.tasks.ranges)) == [5, 6, 7]


@pytest.mark.parametrize("word", ["14", "7-8", "14_", "14_9-5", "14[]", "14.head", "node[1-2]"])
def test_other_words_name_no_tasks(word):
    assert read_task_name(word) is None
