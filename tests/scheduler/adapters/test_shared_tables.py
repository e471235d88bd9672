"""The guards in the code that adapters share, which a new scheduler's tables rely on."""

import re

import pytest

from scheduler.adapters import ADAPTERS
from scheduler.adapters.base import Installation
from scheduler.adapters.shared.ids import IdSyntax, InvalidId, Target
from scheduler.model.controls import Control, Order

LOOSE_SYNTAX = IdSyntax(
    pattern=re.compile(r"(?P<job>[0-9]+)(?:\[(?P<tasks>.*)\])?"),
    invalid="“{}” is not an id.",
    job_numbers=range(1, 2**31),
    task_indices=range(1, 1000),
)


def test_an_id_names_a_whole_job_or_some_of_its_tasks():
    assert LOOSE_SYNTAX.read("12") == Target("12")
    assert LOOSE_SYNTAX.read("12[3,5-9:2]") == Target("12", (range(3, 4), range(5, 10, 2)))


@pytest.mark.parametrize(
    "text",
    ["0", str(2**31), "9" * 5000, "12[]", "12[0]", "12[1000]", "12[1-1000:2]", "12[9-5]", "all"],
    ids=lambda text: text[:20],
)
def test_an_id_outside_its_bounds_is_invalid_however_loose_the_pattern(text):
    with pytest.raises(InvalidId, match="is not an id"):
        LOOSE_SYNTAX.read(text)


def test_a_slurm_task_index_that_could_overflow_is_not_sent():
    sent = []
    adapter = ADAPTERS["slurm"](sent.append, Installation())
    job_id = f"7_{2**64}"

    refusals = adapter.control(Order(Control.STOP), [job_id])

    assert refusals[job_id].words == f"“{job_id}” is not a Slurm job id."
    assert sent == []
