import socket
import time


def wait_for(condition, timeout=60):
    """Call `condition` until it returns something true, and return that."""
    started = time.monotonic()
    deadline = started + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        # Ever less often, as asking costs time that the servers under test need.
        time.sleep(min(0.05 + (time.monotonic() - started) / 10, 0.5))
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
