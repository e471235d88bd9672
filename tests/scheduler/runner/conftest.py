import pytest

from tests.support.adapters.local_queue import LocalQueue


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home, so that the developer's own profile does not run."""
    directory = tmp_path / "home"
    directory.mkdir()
    monkeypatch.setenv("HOME", str(directory))
    monkeypatch.setenv("SHELL", "/bin/bash")
    return directory


@pytest.fixture
def queue(tmp_path, home):
    queue = LocalQueue(tmp_path)
    yield queue
    queue.drain()
    log = queue.state / "supervisors.log"
    assert not log.exists() or log.read_text() == ""
