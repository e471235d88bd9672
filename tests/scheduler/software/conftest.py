import pytest

from scheduler.transports.local import LocalTransport


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SHELL", "/bin/bash")
    return tmp_path / "home"


@pytest.fixture
def run(home):
    return LocalTransport().run
