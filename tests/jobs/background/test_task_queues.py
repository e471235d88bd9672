import threading

from celery import Celery

from jobs.background.sending import Task, enqueue, enqueue_each
from jobs.background.task_queues import TaskQueue, is_waiting
from portal.workers import celery
from tests.support.waiting import wait_for


def arguments_sent():
    with celery.app.connection() as broker, broker.channel() as channel:
        messages = iter(lambda: channel.basic_get("actions", no_ack=True), None)
        return [list(each.payload[0]) for each in messages]


def test_keys_wait_once_and_in_order_and_a_failure_stops_none(jobdeck, caplog):
    queue, may_go_on, done = TaskQueue(per_user=1), threading.Event(), []

    def service(key):
        may_go_on.wait()
        done.append(1 / key)

    @Celery(set_as_current=False, fixups=[]).task(name="test_divide", shared=False)
    def divide(*keys):
        queue.run_each(service, [(key, "ada") for key in keys])

    divide.apply((1, 0, 2))
    divide.apply((2, 0, 4))
    assert is_waiting(("test_divide", (2,)))
    may_go_on.set()

    wait_for(lambda: 0.25 in done)
    assert done == [1, 0.5, 0.25]
    assert not is_waiting(("test_divide", (2,)))
    assert "test_divide(0,) has failed" in caplog.text


def test_many_keys_take_few_messages_and_those_that_wait_are_left_out(jobdeck, monkeypatch):
    monkeypatch.setattr("jobs.background.task_queues._waiting", {(Task.SUBMIT_RUN, (7,)): print})
    enqueue(Task.SUBMIT_RUN, 7)
    enqueue_each(Task.SUBMIT_RUN, [])
    enqueue_each(Task.SUBMIT_RUN, reversed(range(1000)))

    first, second = arguments_sent()
    assert first + second == [key for key in range(1000) if key != 7]
