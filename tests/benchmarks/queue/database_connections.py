"""The most database connections that any one of a site's processes has at a time."""

import threading
from contextlib import contextmanager, suppress

import psutil

LOOK_SECONDS = 5  # A pool keeps a connection for at least 20 s, so no peak is missed.


@contextmanager
def measuring_connections(site):
    """Gives a function for the highest number so far."""
    has_ended, counts = threading.Event(), {0}

    def look():
        while not has_ended.wait(LOOK_SECONDS):
            with suppress(psutil.Error):  # a process has just ended
                counts.update(site.database_connections())

    looking = threading.Thread(target=look, daemon=True)
    looking.start()
    try:
        yield lambda: max(*counts.copy(), *site.database_connections())
    finally:
        has_ended.set()
        looking.join()
