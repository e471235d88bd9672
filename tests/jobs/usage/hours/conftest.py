"""Gives the scripted clusters an accounting, whose jobs a test sets."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from django.utils import timezone

from jobs.clusters.connecting.connections import Connection
from scheduler.adapters.capabilities import AccountedUsage, Privacy
from scheduler.model.accounting import AccountingSettings, Allocation
from tests.jobs.active import scripted

NOW = datetime(2026, 4, 10, 12, tzinfo=UTC)


class Accounting:
    def __init__(self):
        self.settings = AccountingSettings(kept_since=None, has_gpus=True)
        self.private_data, self.jobs, self.questions = {}, [], []

    def add(self, start, end, user="ada", account="chem", cpus=1, gpus=0):
        """Add a job. Its times are written like 03-31T22, in UTC."""
        start, end = (datetime.fromisoformat(f"2026-{each}:00Z") for each in (start, end))
        owner = {"user": user, "group": "lab", "account": account}
        facts = {"job_id": str(len(self.jobs)), "cpus": cpus, "gpus": gpus, **owner}
        self.jobs.append(SimpleNamespace(start=start, end=end, facts=facts))


class ScriptedAccountedUsage(AccountedUsage):
    def settings(self):
        self.adapter.scheduler.hear("accounting")
        return self.adapter.scheduler.totals.settings

    def allocations(self, start, end, user=""):
        accounting = self.adapter.scheduler.totals
        accounting.questions.append((start, end, user))
        return [
            Allocation(
                seconds=round((min(end, job.end) - max(start, job.start)).total_seconds()),
                began_earlier=job.start < start,
                **job.facts,
            )
            for job in accounting.jobs
            if job.start < end and job.end > start and user in ("", job.facts["user"])
        ]


class ScriptedPrivacy(Privacy):
    def private_data(self):
        return self.adapter.scheduler.totals.private_data

    def missing_privilege(self, user):
        return f"{user} is not an operator"


@pytest.fixture
def move_clock(monkeypatch, settings):
    settings.TIME_ZONE = "UTC"
    monkeypatch.setattr(timezone, "now", lambda: NOW)
    return scripted.movable_clock(monkeypatch)


@pytest.fixture
def accounting(move_clock, oakley, monkeypatch):
    """Oakley's accounting."""
    adapter = scripted.ScriptedAdapter
    added = (ScriptedAccountedUsage, ScriptedPrivacy)
    monkeypatch.setattr(adapter, "capabilities", (*added, *adapter.capabilities))
    for scheduler in adapter.schedulers.values():
        scheduler.totals = Accounting()
    monkeypatch.setattr(Connection, "account_name", lambda connection: "ada")
    return oakley.scheduler.totals
