import pickle

import pytest
import redis

from jobs.composer.checks import dry_run_cache
from portal.storage import cache
from portal.storage.cache import SiteCache
from tests.support.servers.redis import redis_server
from tests.support.waiting import free_port


class Trap:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return open, (str(self.file), "w")


@pytest.fixture
def server(tmp_path):
    port = free_port()
    process = redis_server(tmp_path, port)
    process.url = f"redis://127.0.0.1:{port}/0"
    process.start()
    yield process
    process.stop()


def cache_of_a_new_process(server):
    cache._stores_for.cache_clear()
    return SiteCache(server.url, {})


def test_processes_share_values_and_counters(server):
    one, other = cache_of_a_new_process(server), cache_of_a_new_process(server)
    one.set("answer", {"queue": "batch"}, 30)

    assert other.get("answer") == {"queue": "batch"}
    assert (one.add("count", 1, 30), other.add("count", 1, 30)) == (True, False)
    assert (other.incr("count"), one.get("count")) == (2, 2)
    other.delete("answer")
    assert one.get("answer", "none") == "none"


def test_whoever_has_redis_can_neither_read_nor_plant_a_value(server, tmp_path):
    ours = cache_of_a_new_process(server)
    ours.set("ada", "her secret project", 30)
    with redis.Redis.from_url(server.url) as client:
        [key] = client.keys()
        assert b"secret" not in client.get(key)
        assert 0 < client.ttl(key) <= 30
        client.copy(key, key.replace(b"ada", b"ben"))
        client.set(key, pickle.dumps(Trap(tmp_path / "ran")))

    assert (ours.get("ada"), ours.get("ben")) == (None, None)
    assert not (tmp_path / "ran").exists()


def test_memory_stands_in_while_redis_is_down(server, monkeypatch):
    monkeypatch.setattr(cache, "RETRY_AFTER_SECONDS", 0)
    ours = cache_of_a_new_process(server)
    ours.set("before", "lost", 30)
    server.stop()

    assert ours.get("before") is None
    assert (ours.add("asked", True, 30), ours.add("asked", True, 30)) == (True, False)

    server.start()
    ours.set("after", "shared", 30)
    assert cache_of_a_new_process(server).get("after") == "shared"


def test_a_counter_that_expires_while_it_is_incremented_expires_again(server, monkeypatch):
    monkeypatch.setattr(dry_run_cache, "cache", cache_of_a_new_process(server))
    increment = redis.Redis.incr

    def expire_and_increment(client, key, amount):
        client.delete(key)
        return increment(client, key, amount)

    monkeypatch.setattr(redis.Redis, "incr", expire_and_increment)

    assert [dry_run_cache._count("typing") for _ in range(2)] == [1, 1]
    with redis.Redis.from_url(server.url) as client:
        [key] = client.keys()
        assert 0 < client.ttl(key) <= dry_run_cache.KEPT_SECONDS
