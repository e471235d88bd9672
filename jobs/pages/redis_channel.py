"""Carries notices of changes between a site's processes. While Redis is down, they are lost."""

import json
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from django.utils.crypto import salted_hmac

TIMEOUT_SECONDS = 2
RETRY_AFTER_SECONDS = 1.0
# A subscription that has been silent for this long is tested, since a dead one is silent too.
PING_AFTER_SECONDS = 20


class Notice(NamedTuple):
    audience: str
    topic: str


class RedisChannel:
    """One process's end of the channel. Each of its two threads starts when it is first needed."""

    def __init__(self, url: str, deliver: Callable[[Iterable[Notice]], None]) -> None:
        self._url, self._deliver = url, deliver
        # All the databases of a Redis server share its channels, so each site names its own.
        self.name = "jobdeck-changes-" + salted_hmac("changes", "").hexdigest()[:16]
        self._unsent: set[Notice] = set()
        self._has_unsent = threading.Condition()
        self._is_closed = threading.Event()
        self._threads: dict[str, threading.Thread] = {}

    def publish(self, notices: Iterable[Notice]) -> None:
        with self._has_unsent:
            self._unsent.update(notices)
            self._has_unsent.notify()
        self._keep_running("publisher", self._send_all)

    def subscribe(self) -> None:
        self._keep_running("subscriber", self._receive_all)

    def close(self) -> None:
        """Make no more attempts to reach Redis."""
        self._is_closed.set()

    def _keep_running(self, name: str, work: Callable[[Any], None]) -> None:
        with self._has_unsent:
            if not (name in self._threads and self._threads[name].is_alive()):
                self._threads[name] = threading.Thread(
                    target=self._repeat, args=(work,), name=f"changes-{name}", daemon=True
                )
                self._threads[name].start()

    def _repeat(self, work: Callable[[Any], None]) -> None:
        import redis  # This import is slow, and only a site needs it.

        timeouts = {"socket_connect_timeout": TIMEOUT_SECONDS, "socket_timeout": TIMEOUT_SECONDS}
        client = redis.Redis.from_url(self._url, **timeouts)
        while not self._is_closed.is_set():
            with suppress(redis.RedisError, OSError):  # Celery already logs that Redis is down.
                work(client)
            self._is_closed.wait(RETRY_AFTER_SECONDS)

    def _send_all(self, client: Any) -> None:
        while True:
            with self._has_unsent:
                self._has_unsent.wait_for(lambda: self._unsent)
                notices, self._unsent = self._unsent, set()
            client.publish(self.name, json.dumps(list(notices)))

    def _receive_all(self, client: Any) -> None:
        """Deliver what is published, and return if Redis does not answer a ping."""
        with client.pubsub() as subscription:
            subscription.subscribe(self.name)
            awaits_pong = False
            while True:
                message = subscription.get_message(timeout=PING_AFTER_SECONDS)
                if message is None and awaits_pong:
                    return
                if awaits_pong := message is None:
                    subscription.ping()
                elif message["type"] == "message":
                    self._deliver(_parsed(message["data"]))


def _parsed(data: bytes) -> list[Notice]:
    try:
        return [Notice(str(audience), str(topic)) for audience, topic in json.loads(data)]
    except (ValueError, TypeError, RecursionError):
        return []
