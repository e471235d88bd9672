"""Fixtures for two scripted clusters, oakley and ruby, and for moving the portal's clock."""

from datetime import timedelta

import pytest
from django.utils import timezone

from tests.jobs.active import scripted


@pytest.fixture
def oakley(jobdeck, monkeypatch):
    schedulers = scripted.install(jobdeck, monkeypatch)
    # Otherwise a later poll would find the name of whoever runs the tests, in place of ada.
    jobdeck.user.identities.update(checked_at=timezone.now() + timedelta(days=30))
    return schedulers["oakley"]


@pytest.fixture
def ruby(oakley):
    return scripted.ScriptedAdapter.schedulers["ruby"]


@pytest.fixture
def later(monkeypatch):
    return scripted.movable_clock(monkeypatch)
