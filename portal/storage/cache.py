"""A site's cache, which all its processes share through Redis.

Django's own Redis cache would unpickle whatever Redis returns, so whoever could write to Redis
could run code as the portal. It would also fail pages while Redis is down. This one encrypts its
values, and falls back on the process's memory.
"""

import base64
import pickle
import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from cryptography.fernet import Fernet, InvalidToken
from django.core.cache.backends.base import DEFAULT_TIMEOUT, BaseCache
from django.core.cache.backends.locmem import LocMemCache
from django.core.cache.backends.redis import RedisCache, RedisSerializer
from django.utils.crypto import salted_hmac
from redis import RedisError

T = TypeVar("T")

TIMEOUT_SECONDS = 1
# After a failure, Redis is not tried for this long, so that no page waits for it twice.
RETRY_AFTER_SECONDS = 10


class SiteCache(BaseCache):
    """The cache backend of a site. It has no `clear`, because Celery shares its Redis database."""

    def __init__(self, url: str, params: dict[str, Any]) -> None:
        super().__init__(params)
        self._stores = _stores_for(url)

    def get(self, key: str, default: Any = None, version: int | None = None) -> Any:
        stored = self._stores.use(lambda store: store.get(key, version=version))
        if isinstance(stored, int):
            return stored
        return stored[1] if stored and stored[0] == key else default

    def set(
        self, key: str, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None
    ) -> None:
        self._stores.use(lambda store: store.set(key, _with_key(key, value), timeout, version))

    def add(
        self, key: str, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None
    ) -> bool:
        stored = _with_key(key, value)
        return self._stores.use(lambda store: store.add(key, stored, timeout, version))

    def incr(self, key: str, delta: int = 1, version: int | None = None) -> int:
        return self._stores.use(lambda store: store.incr(key, delta, version))

    def delete(self, key: str, version: int | None = None) -> bool:
        return self._stores.use(lambda store: store.delete(key, version))


def _with_key(key: str, value: Any) -> Any:
    """Pair a value with its key, so that a copy under another key is ignored.

    Integers are stored as they are, so that Redis can increment them.
    """
    return value if type(value) is int else (key, value)


class _EncryptingSerializer(RedisSerializer):
    def dumps(self, obj: Any) -> Any:
        return obj if type(obj) is int else _cipher().encrypt(pickle.dumps(obj))

    def loads(self, data: Any) -> Any:
        if data.isdigit():
            return int(data)
        try:
            return pickle.loads(_cipher().decrypt(data))
        except (InvalidToken, ImportError, AttributeError):
            # The value was not written by this portal, or is from before an upgrade.
            return None


def _cipher() -> Fernet:
    key = salted_hmac("jobdeck cache", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


class _Stores:
    """The Redis cache and its fallback in memory, which all the threads of a process share."""

    def __init__(self, url: str) -> None:
        options = {
            "serializer": _EncryptingSerializer,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            "socket_timeout": TIMEOUT_SECONDS,
        }
        self._redis = RedisCache([url], {"KEY_PREFIX": "jobdeck-cache", "OPTIONS": options})
        self._memory = LocMemCache(url, {})
        self._retry_at = 0.0

    def use(self, action: Callable[[BaseCache], T]) -> T:
        if time.monotonic() >= self._retry_at:
            try:
                return action(self._redis)
            except RedisError:
                self._retry_at = time.monotonic() + RETRY_AFTER_SECONDS
        return action(self._memory)


# Django makes a cache object for each thread, so the shared stores are kept here.
_stores_for = cache(_Stores)
