import pytest

from jobs.background import Lanes

pytestmark = pytest.mark.django_db(transaction=True)


def test_calls_past_the_width_wait_in_order_and_only_once():
    lanes, done = Lanes(), []

    def send(lane, number):
        lanes.run(lane, 1, ("task", (number,)), lambda: done.append(number))

    def first():
        for number in (2, 3, 2):
            send("ada", number)
        send("ben", 4)
        assert lanes.is_waiting(("task", (2,)))
        done.append(1)

    lanes.run("ada", 1, ("task", (1,)), first)
    send("ada", 5)
    assert done == [4, 1, 2, 3, 5]
    assert not lanes.is_waiting(("task", (2,)))


def test_failures_do_not_block_a_lane():
    lanes, done = Lanes(), []

    def first():
        lanes.run("ada", 1, ("task", (2,)), lambda: 1 / 0)
        lanes.run("ada", 1, ("task", (3,)), lambda: done.append(3))
        raise KeyError

    with pytest.raises(KeyError):
        lanes.run("ada", 1, ("task", (1,)), first)
    lanes.run("ada", 1, ("task", (4,)), lambda: done.append(4))
    assert done == [3, 4]
