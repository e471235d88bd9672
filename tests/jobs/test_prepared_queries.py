from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.db.models import Q

from jobs.clusters.models import ClusterStatus
from jobs.prepared_queries import Prepared, PreparedWhere

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.also_on_postgresql]

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def statuses():
    for number, name in enumerate(["ruby", "oakley", "100%s"]):
        polled_at = NOON + number * HOUR
        ClusterStatus.objects.create(cluster=name, failures=number, polled_at=polled_at, queues=[1])


def test_query_is_built_once_and_answers_for_each_call():
    built = []

    @Prepared
    def others(name, since, most):
        built.append(name)
        rows = ClusterStatus.objects.filter(failures__lte=most, polled_at__gte=since, problem="")
        return rows.exclude(cluster=name).order_by("failures")

    def names(*arguments):
        return [each.cluster for each in others(*arguments)]

    assert names("ruby", NOON, 5) == ["oakley", "100%s"]
    assert names("100%s", NOON, 5) == ["ruby", "oakley"]
    assert names("", NOON + HOUR, 1) == ["oakley"]
    ClusterStatus.objects.filter(cluster="ruby").delete()
    [found] = others("100%s", NOON, 5)
    assert (found.polled_at, found.queues) == (NOON + HOUR, [1])
    assert len(built) == 1


@pytest.mark.parametrize(("most", "count"), [(1, 2), (-1, 0), (10**30, 3), (-(10**30), 0)])
def test_number_of_any_size_is_compared(most, count):
    query = Prepared(lambda most: ClusterStatus.objects.filter(failures__lte=most))

    assert len(query(0)) == 1
    assert len(query(most)) == count


def test_argument_that_is_changed_before_use_is_refused():
    query = Prepared(lambda now: ClusterStatus.objects.filter(polled_at__gt=now - HOUR))

    with pytest.raises(TypeError, match="each of its arguments as it is"):
        query(NOON)


def test_conditions_that_differ_only_in_strings_share_their_query():
    built = []

    @PreparedWhere
    def names(condition):
        built.append(condition)
        return ClusterStatus.objects.filter(condition).values_list("cluster", flat=True)

    def conditions(one, other):
        return [
            Q(cluster=one),
            ~Q(cluster=one),
            Q(cluster=one) | Q(cluster=other),
            Q(cluster=one) & Q(cluster=other),
            Q(cluster__in=[one, other]) & (Q(failures=0) | Q(cluster=other, problem="")),
            Q(cluster__in=[one, other]) & (Q(failures=1) | Q(cluster=other, problem="")),
        ]

    def check(condition):
        plain = ClusterStatus.objects.filter(condition).values_list("cluster", flat=True)
        assert sorted(names(condition)) == sorted(plain), condition

    for pair in (("ruby", "oakley"), ("100%s", "ruby"), ("oakley", "oakley"), ("", "argument 0")):
        for condition in conditions(*pair):
            check(condition)
    assert len(built) == len(conditions("", ""))

    nothing = Q(cluster="ruby", pk__in=[])
    for condition in (nothing, nothing | Q(cluster="oakley"), *(Q(pk__contains=x) for x in "r%")):
        check(condition)


def test_each_thread_uses_its_own_connection():
    query = Prepared(
        lambda name: ClusterStatus.objects.filter(cluster=name).values_list("failures")
    )

    def ask(name):
        try:
            return query(name)
        finally:
            connection.close()

    assert query("ruby") == [(0,)]
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(ask, ["oakley", "100%s"])) == [[(1,)], [(2,)]]
