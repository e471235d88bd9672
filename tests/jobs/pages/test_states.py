import pytest

from jobs.pages import states
from scheduler.model.states import Cause, State


def test_every_state_and_cause_has_its_own_words():
    labels = [states.describe(state) for state in State]
    labels += [states.describe(State.FAILED, cause, 3, 9) for cause in Cause]

    assert len(set(labels)) == len(State) + len(Cause)


@pytest.mark.parametrize(
    ("facts", "label"),
    [
        (("failed", "signal", None, 125), "Failed: killed by signal 125"),
        (("failed", "memory", 0, 125), "Failed: out of memory"),
        (("cancelled", "", 143, 15), "Cancelled"),
    ],
)
def test_cause_comes_before_exit_code_and_signal(facts, label):
    assert states.describe(*facts) == label
