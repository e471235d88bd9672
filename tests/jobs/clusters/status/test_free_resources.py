from datetime import timedelta

from django.utils import timezone

from jobs.clusters.models import Node
from jobs.clusters.status.free_resources import free_now
from scheduler.model.reports import NodeClaim

QUEUES = [
    {"name": "batch", "is_open": True, "time_limit_seconds": 86400},
    {"name": "closed", "is_open": False, "time_limit_seconds": None},
]


def node(name, allocated=0, **facts):
    usual = {"state": "mixed" if allocated else "idle", "queues": ["batch", "closed"]}
    usual |= {"features": [], "gpus": 0, "gpus_allocated": 0, "memory_allocated_bytes": 0}
    return Node(name=name, cpus=8, cpus_allocated=allocated, memory_bytes=100, **usual | facts)


def test_free_cores_by_queue_and_feature_last_until_the_first_claim():
    now, hour = timezone.now(), timedelta(hours=1)
    nodes = [
        node("n1"),
        node("n2", 6),
        node("n3", features=["gpu"], gpus=2),
        node("n4"),
        node("n5"),
        node("n6", state="drained"),
        node("n7", 1, memory_allocated_bytes=100),
    ]
    claims = [
        NodeClaim(nodes="n[1-7]", starts_at=now + 48 * hour),
        NodeClaim(nodes="n4", starts_at=now + 2 * hour + timedelta(seconds=59)),
        NodeClaim(nodes="n5", starts_at=now - hour, ends_at=now + hour),
        NodeClaim(nodes="n1", starts_at=now - 2 * hour, ends_at=now - hour),
    ]
    found = [
        (
            each.queue,
            each.features,
            each.cpus,
            each.idle_nodes,
            each.gpus,
            each.seconds,
            each.is_claimed,
        )
        for each in free_now(nodes, QUEUES, claims)
    ]
    assert found == [
        ("batch", (), 10, 1, 0, 86400, False),
        ("batch", (), 8, 1, 0, 7200, True),
        ("batch", ("gpu",), 8, 1, 2, 86400, False),
    ]


def test_pool_without_queues_is_one():
    [free] = free_now([node("n1", queues=[]), node("n2", 3, queues=[])], [], [])
    assert (free.queue, free.cpus, free.most_cpus, free.seconds) == ("", 13, 8, None)
