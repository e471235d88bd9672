"""The order of turns in a fair queue. Its clock is the test's, and its work ends when told to."""

import threading
from queue import SimpleQueue
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import User
from django.db import connection

from jobs.background import limits, threads
from jobs.background.limits import FairQueue
from tests.support.waiting import wait_for

NEVER_SLOW = 3600


class Bench:
    """Work is named by its owner and a number, as in ada1."""

    def __init__(self, monkeypatch):
        self.now, self.running = 0.0, {}
        monkeypatch.setattr(limits, "time", SimpleNamespace(monotonic=lambda: self.now))
        monkeypatch.setattr(limits, "threads", SimpleNamespace(start=self._start))
        monkeypatch.setattr(
            limits,
            "threading",
            SimpleNamespace(Lock=threading.Lock, Event=threading.Event, Timer=self._timer),
        )
        self._timers, self._begun = [], threading.Semaphore(0)

    def send(self, queue, owner, *numbers, **options):
        for number in numbers:
            queue.submit(owner, lambda name=f"{owner}{number}": self._work(name), **options)

    def wait(self, seconds):
        self.now += seconds
        for timer in [each for each in self._timers if each.at <= self.now]:
            self._timers.remove(timer)
            timer.work()

    def end(self, name):
        may_end, thread = self.running.pop(name)
        may_end.set()
        thread.join()

    def end_in_order(self, seconds_each):
        ended = []
        while self.running:
            self.wait(seconds_each)
            ended.append(next(iter(self.running)))
            self.end(ended[-1])
        return " ".join(ended)

    def note_begun(self):
        self._begun.release()

    def _start(self, work):
        threading.Thread(target=work, daemon=True).start()
        assert self._begun.acquire(timeout=60)

    def _work(self, name):
        may_end = threading.Event()
        self.running[name] = may_end, threading.current_thread()
        self.note_begun()
        may_end.wait()

    def _timer(self, seconds, work):
        timer = SimpleNamespace(at=self.now + seconds, work=work)
        timer.start = lambda: self._timers.append(timer)
        return timer


@pytest.fixture
def bench(monkeypatch):
    made = Bench(monkeypatch)
    yield made
    made.end_in_order(0)


def test_users_take_turns_and_each_keeps_their_order(bench):
    queue = FairQueue(per_user=1, max_threads=1)
    bench.send(queue, "ada", 1, 2, 3, 4)
    bench.send(queue, "ben", 1, 2)
    bench.send(queue, "cy", 1, 2)

    assert bench.end_in_order(0.1) == "ada1 ben1 cy1 ada2 ben2 cy2 ada3 ada4"


def test_user_whose_work_takes_longer_gets_fewer_turns(bench):
    queue = FairQueue(per_user=1, max_threads=1)
    bench.send(queue, "ada", 1, 2)
    bench.send(queue, "ben", 1, 2, 3)
    bench.wait(5)

    assert bench.end_in_order(0.1) == "ada1 ben1 ben2 ben3 ada2"


def test_busy_users_share_a_few_threads_and_a_newcomer_does_not_wait(bench):
    queue = FairQueue(per_user=1, for_busy_users=2, slow_seconds=NEVER_SLOW)
    flooders = "abcdef"
    for name in flooders:
        bench.send(queue, name, 1, 2, 3)
    bench.wait(2)
    for name in flooders:
        bench.end(f"{name}1")
    assert len(bench.running) == 2

    bench.send(queue, "ada", 1)
    assert "ada1" in bench.running


def test_users_who_arrive_with_a_backlog_are_busy_at_once(bench):
    queue = FairQueue(per_user=1)
    for name in ("ben", "cy"):
        bench.send(queue, name, 1, 2, is_one_of_many=True)
    bench.send(queue, "ada", 1)

    assert list(bench.running) == ["ben1", "ada1"]


def test_busy_user_does_not_wait_for_a_stream_of_newcomers(bench):
    queue = FairQueue(per_user=1, for_busy_users=1, slow_seconds=2, remembers_idle_users=True)
    bench.send(queue, "ada", 1)
    bench.wait(1.5)
    bench.end("ada1")
    bench.send(queue, "ben", 1)
    bench.send(queue, "ada", 2)

    assert list(bench.running) == ["ben1", "ada2"]


def test_busy_user_alone_has_their_whole_share(bench):
    queue = FairQueue(per_user=3, for_busy_users=1, slow_seconds=NEVER_SLOW)
    bench.send(queue, "ada", *range(9))
    bench.wait(2)
    for number in range(3):
        bench.end(f"ada{number}")

    assert list(bench.running) == ["ada3", "ada4", "ada5"]


@pytest.mark.parametrize("remembers", [False, True])
def test_user_with_no_work_left_starts_afresh_unless_remembered(bench, remembers):
    queue = FairQueue(per_user=1, slow_seconds=NEVER_SLOW, remembers_idle_users=remembers)
    bench.send(queue, "ada", 1)
    bench.send(queue, "ben", 1, is_one_of_many=True)
    bench.wait(2)
    bench.end("ada1")
    bench.send(queue, "ada", 2)

    assert ("ada2" in bench.running) is not remembers


def test_slow_work_counts_only_against_its_own_user(bench):
    queue = FairQueue(per_user=2, for_all_users=16)
    for number in range(50):
        bench.send(queue, f"hung{number}-", 1, 2, 3)
    assert len(bench.running) == 16
    for _ in range(60):
        bench.wait(1)
    assert len(bench.running) == 100

    bench.send(queue, "ada", 1, 2)
    assert {"ada1", "ada2"} < set(bench.running)


@pytest.mark.django_db(transaction=True)
def test_work_that_goes_on_making_queries_is_not_slow_for_a_while(bench):
    queue, orders, queries = FairQueue(per_user=1, for_all_users=1), SimpleQueue(), SimpleQueue()

    def work():
        bench.note_begun()
        while orders.get():
            queries.put(User.objects.count())
        connection.close()

    queue.submit("ada", work)
    bench.send(queue, "ben", 1)
    while not bench.running and bench.now < 60:
        orders.put(True)
        queries.get(timeout=60)
        bench.wait(0.5)
    orders.put(False)

    assert bench.now == limits.MAX_QUICK_SECONDS


def test_user_with_slow_work_is_not_put_behind_a_flood(bench):
    queue = FairQueue(per_user=2, for_busy_users=1)
    bench.send(queue, "ada", 1)
    bench.wait(60)
    bench.send(queue, "ben", *range(9))
    bench.send(queue, "cy", *range(9))
    for _ in range(3):
        bench.wait(0.9)
        for name in [each for each in bench.running if each != "ada1"]:
            bench.end(name)

    bench.send(queue, "ada", 2)
    assert "ada2" in bench.running


def test_half_of_the_threads_are_kept_for_users_who_have_none(bench):
    queue = FairQueue(per_user=3, max_threads=6)
    for name in ("ada", "ben", "cy", "zed", "tess"):
        bench.send(queue, name, 1, 2, 3)
    bench.wait(10)

    assert list(bench.running) == ["ada1", "ada2", "ada3", "ben1", "cy1", "zed1"]


def test_work_that_passes_its_turn_lets_another_go_first():
    queue, done, has_company = FairQueue(per_user=1, max_threads=1), [], threading.Event()

    def long_work():
        done.append("begun")
        has_company.wait()
        limits.pass_turn()
        done.append("ended")

    work = queue.submit("ada", long_work)
    queue.submit("ben", lambda: done.append("ben"))
    has_company.set()
    work.result(60)

    assert done == ["begun", "ben", "ended"]


def test_work_that_says_it_waits_is_slow_at_once():
    queue = FairQueue(per_user=1, for_all_users=1, slow_seconds=NEVER_SLOW)
    may_wait, has_ended = threading.Event(), threading.Event()
    queue.submit("ada", lambda: (may_wait.wait(), limits.note_waiting(), has_ended.wait()))
    bens = queue.submit("ben", has_ended.set)
    assert (bens.running(), bens.done()) == (False, False)

    may_wait.set()
    bens.result(60)


def test_failed_and_cancelled_work_keeps_no_thread():
    queue, may_go_on, done = FairQueue(per_user=1), threading.Event(), []
    failing = queue.submit("ada", lambda: may_go_on.wait() / 0)
    queue.submit("ada", lambda: done.append("cancelled")).cancel()
    may_go_on.set()

    assert queue.submit("ada", lambda: 7).result(60) == 7
    assert (type(failing.exception()), done) == (ZeroDivisionError, [])


def test_idle_threads_end(monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0.01)
    thread = FairQueue(per_user=1).submit("ada", threading.current_thread).result(60)

    wait_for(lambda: not thread.is_alive())
