import pytest

from jobs.terminal import closing
from jobs.terminal.models import Terminal
from tests.support.pages.terminal_client import TerminalClient


@pytest.fixture
def attach(web_server, monkeypatch):
    """Takes a user and a terminal as the API gives it. Name it after the portal's fixture.

    The terminals that the test leaves open are closed, since they would outlive it.
    """
    monkeypatch.setenv("SHELL", "/bin/bash")

    def connect(user, terminal, **options):
        headers = web_server.as_script(user)
        return TerminalClient(web_server.socket(terminal["socket"], headers, **options))

    yield connect
    for terminal in Terminal.objects.all():
        closing.request(terminal)
        closing.perform(terminal.pk)
