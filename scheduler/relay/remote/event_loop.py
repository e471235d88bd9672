"""A small event loop. asyncio would double the memory and the start-up time of each process."""

import selectors
from typing import Callable, Dict, Optional

Callback = Callable[[], None]


class EventLoop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._callbacks: Dict[int, Dict[int, Callback]] = {}

    def on_readable(self, fd: int, callback: Optional[Callback]) -> None:
        """Call `callback` whenever the descriptor can be read, or with None stop doing so."""
        self._set(fd, selectors.EVENT_READ, callback)

    def on_writable(self, fd: int, callback: Optional[Callback]) -> None:
        self._set(fd, selectors.EVENT_WRITE, callback)

    def forget(self, fd: int) -> None:
        self.on_readable(fd, None)
        self.on_writable(fd, None)

    def run_once(self, timeout_seconds: Optional[float] = None) -> None:
        """Wait until a descriptor is ready, and call the callbacks of all that are."""
        for key, events in self._selector.select(timeout_seconds):
            for event in (selectors.EVENT_WRITE, selectors.EVENT_READ):
                callback = self._callbacks.get(key.fd, {}).get(event)
                if callback and events & event:
                    callback()

    def close(self) -> None:
        self._selector.close()

    def _set(self, fd: int, event: int, callback: Optional[Callback]) -> None:
        callbacks = self._callbacks.pop(fd, {})
        before = sum(callbacks)
        if callback:
            callbacks[event] = callback
        else:
            callbacks.pop(event, None)
        after = sum(callbacks)
        if after:
            self._callbacks[fd] = callbacks

        if after == before:
            return
        if not before:
            self._selector.register(fd, after)
        elif after:
            self._selector.modify(fd, after)
        else:
            self._selector.unregister(fd)
