import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Event

import pytest
from django.utils import timezone

from jobs.background import leases
from jobs.background.leases import Leases
from jobs.background.models import Lease
from jobs.background.sending import Task
from portal.workers import celery
from tests.support.waiting import wait_for

pytestmark = pytest.mark.django_db(transaction=True)

COPIES = Leases("copy", timedelta(seconds=30))


def lease_of_another_process(**ends_in):
    expires_at = timezone.now() + timedelta(**ends_in)
    return Lease.objects.create(name="copy:1", holder=uuid.uuid4(), expires_at=expires_at)


def test_lease_is_for_one_piece_of_work_and_ends_with_its_block_even_on_failure():
    with COPIES.hold(1) as first, COPIES.hold(1) as second, COPIES.hold(2) as other:
        assert (first, second, other) == (True, False, True)
        assert COPIES.without_holder([(1,), (2,), (3,)]) == [(3,)]
    with pytest.raises(KeyError), COPIES.hold(1):
        raise KeyError

    assert not Lease.objects.exists()


@pytest.mark.parametrize(
    ("seconds", "is_free"),
    [(-1, True), (29, False), (60, False), (3600, True)],
    ids=["expired", "live", "by a clock that is ahead", "before the clock was set back"],
)
def test_another_process_keeps_its_lease_until_it_expires(seconds, is_free):
    theirs = lease_of_another_process(seconds=seconds)

    assert COPIES.is_held(1) is not is_free
    with COPIES.hold(1) as is_held:
        assert is_held is is_free
    assert Lease.objects.filter(holder=theirs.holder).exists() is not is_free


def test_stalled_worker_neither_renews_nor_releases_its_successors_lease():
    brief = Leases("copy", timedelta(seconds=0.15))
    with brief.hold(1), brief.hold(2):
        successors = timezone.now() + timedelta(seconds=14)
        Lease.objects.filter(name="copy:1").update(holder=uuid.uuid4(), expires_at=successors)
        renewed_twice = timezone.now() + 2 * brief.length
        wait_for(Lease.objects.filter(name="copy:2", expires_at__gt=renewed_twice).exists)

    assert list(Lease.objects.values_list("name", "expires_at")) == [("copy:1", successors)]


def test_worker_that_stops_waits_for_its_work_takes_no_more_and_frees_the_rest(monkeypatch):
    monkeypatch.setattr(leases, "_is_stopping", is_stopping := Event())
    theirs = lease_of_another_process(seconds=30)

    with ThreadPoolExecutor() as signal_handler, COPIES.hold(2):
        waiting = signal_handler.submit(leases.hand_over, 60)
        assert is_stopping.wait(60)
        with COPIES.hold(3) as is_held:
            assert not is_held
        assert not waiting.done()

        leases.hand_over(0)
        assert list(Lease.objects.all()) == [theirs]
    assert waiting.done()


@pytest.mark.parametrize(("hours", "is_kept"), [(1, True), (25, False)])
def test_leases_of_dead_workers_are_forgotten(hours, is_kept):
    lease_of_another_process(hours=-hours)
    leases.forget_old()
    assert Lease.objects.exists() is is_kept


def test_every_task_has_a_name_of_its_own_and_every_name_a_task():
    celery.app.loader.import_default_modules()
    assert {name for name in celery.app.tasks if not name.startswith("celery.")} == set(Task)
