"""Fails a test in which the portal waits for another machine while it holds a connection.

A site's process has nine connections for a hundred threads, so a few such waits would stop it. A
wait for another thread counts too, since that thread may need a connection of its own.
"""

import smtplib
import traceback
from concurrent.futures import Future
from functools import wraps

import pytest
import requests
from django.db import connection

from jobs.clusters.accounts import account_checks
from scheduler.transports.base import Transport
from scheduler.transports.files import Files
from scheduler.transports.local import LocalTransport
from scheduler.transports.local_files import LocalFiles
from scheduler.transports.ssh.connections.pool import Pool

WAITS = {
    account_checks: ["check_if_old"],
    Future: ["result"],
    LocalFiles: sorted(Files.__abstractmethods__),
    LocalTransport: ["run", "open_bash"],
    Pool: ["channel"],
    requests.Session: ["send"],
    smtplib.SMTP: ["connect"],
    Transport: ["run"],
}


def holds_connection():
    is_pooled = connection.vendor == "postgresql"
    return connection.in_atomic_block or (is_pooled and connection.connection is not None)


@pytest.fixture
def waits_with_connection(monkeypatch):
    """The stacks of such waits so far. There must be none at the end of the test."""
    stacks = []
    if connection.vendor == "postgresql":
        connection.close()  # Making the tests' database leaves one taken from the pool.

    def watched(wait):
        @wraps(wait)
        def note_and_wait(*arguments, **keywords):
            if holds_connection():
                stacks.append("".join(traceback.format_stack(limit=12)))
            return wait(*arguments, **keywords)

        return note_and_wait

    for owner, names in WAITS.items():
        for name in names:
            monkeypatch.setattr(owner, name, watched(getattr(owner, name)))
    yield stacks
    assert not stacks, f"This waited while it held a database connection:\n{stacks[0]}"
