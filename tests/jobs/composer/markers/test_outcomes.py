"""Which of the jobs that a job has submitted keep it from counting as completed."""

from datetime import UTC, datetime

import pytest

from jobs.composer.child_jobs.outcomes import worst_child
from jobs.composer.models import ChildJob, Run


def at(second):
    return datetime.fromtimestamp(second, UTC)


def child(
    number,
    state,
    submitted,
    ended,
    parent=1,
    name="step",
    cause="",
    is_same_script=False,
    checksum="",
):
    return ChildJob(
        scheduler_id=str(number),
        parent_id=str(parent),
        name=name,
        state=state,
        cause=cause,
        is_same_script=is_same_script,
        checksum=checksum,
        submitted_at=at(submitted),
        started_at=at(submitted),
        ended_at=at(ended),
    )


OUT_OF_TIME = child(2, "failed", 10, 200, cause="time_limit")
CASES = {
    "failed while its parent ran": ([child(2, "failed", 10, 20)], "2"),
    "retried": ([child(2, "failed", 10, 20), child(3, "completed", 21, 30)], None),
    "beside a namesake": ([child(2, "failed", 10, 10), child(3, "completed", 10, 30)], "2"),
    "before another": ([child(2, "failed", 10, 20), child(3, "completed", 21, 30, name="b")], "2"),
    "before other arguments": (
        [child(2, "failed", 10, 20, checksum="1"), child(3, "completed", 21, 30, checksum="2")],
        "2",
    ),
    "cancelled by its parent": ([child(2, "cancelled", 10, 100)], None),
    "cancelled afterwards": ([child(2, "cancelled", 10, 101)], "2"),
    "failed and cancelled": ([child(2, "cancelled", 10, 101), child(3, "failed", 10, 200)], "3"),
    "out of time and continued": (
        [OUT_OF_TIME, child(3, "completed", 190, 300, parent=2, is_same_script=True)],
        None,
    ),
    "out of time and cleaned up": ([OUT_OF_TIME, child(3, "completed", 190, 300, parent=2)], "2"),
}


@pytest.mark.parametrize(("children", "expected"), CASES.values(), ids=CASES)
def test_child_that_decides(children, expected):
    worst = worst_child(Run(scheduler_id="1", ended_at=at(100)), children)

    assert (worst and worst.scheduler_id) == expected
