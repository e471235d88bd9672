"""Waits for conditions, and finds free ports."""

import socket
import time

import psutil


def wait_for(condition, timeout=60):
    """Call `condition` until it returns something true, and return that."""
    started = time.monotonic()
    while True:
        asked = time.monotonic()
        if result := condition():
            return result
        now = time.monotonic()
        assert now < started + timeout, f"still {result!r} after {timeout} s"
        # Asking takes CPU time that the servers under test need, so the pause grows with the
        # wait so far, and with what the question costs.
        pause = max(0.02 + (now - started) / 5, 3 * (now - asked))
        time.sleep(min(pause, 0.5))


def has_ended(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
