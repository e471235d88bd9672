import pytest

from jobs.background import limits
from jobs.background.limits import UserLimit

pytestmark = pytest.mark.django_db(transaction=True)


def test_calls_past_the_limit_wait_in_order_and_only_once():
    limit, done = UserLimit(1), []

    def send(owner, number):
        limit.run(owner, ("task", (number,)), lambda: done.append(number))

    def first():
        for number in (2, 3, 2):
            send("ada", number)
        send("ben", 4)
        assert limits.is_waiting(("task", (2,)))
        done.append(1)

    limit.run("ada", ("task", (1,)), first)
    send("ada", 5)
    assert done == [4, 1, 2, 3, 5]
    assert not limits.is_waiting(("task", (2,)))


def test_failures_do_not_keep_a_slot():
    limit, done = UserLimit(1), []

    def first():
        limit.run("ada", ("task", (2,)), lambda: 1 / 0)
        limit.run("ada", ("task", (3,)), lambda: done.append(3))
        raise KeyError

    with pytest.raises(KeyError):
        limit.run("ada", ("task", (1,)), first)
    limit.run("ada", ("task", (4,)), lambda: done.append(4))
    assert done == [3, 4]


def test_slow_slots_have_a_lower_limit(monkeypatch):
    limit = UserLimit(3, slow_at_once=2)
    slots = [limit.take("ada") for _ in range(4)]
    assert [slot is not None for slot in slots] == [True, True, True, False]

    limit.release(slots[0])
    monkeypatch.setattr(limits, "SLOW_SECONDS", -1)
    assert limit.take("ada") is None
    assert limit.take("ben")

    limit.release(slots[1])
    assert limit.take("ada")
