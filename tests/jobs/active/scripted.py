"""A scheduler whose replies a test sets, for cases that a real one cannot be made to produce."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from scheduler.adapters import ADAPTERS
from scheduler.adapters.capabilities import ClusterOutlook, History, Inventory, JobDetails
from scheduler.adapters.local import LocalAdapter
from scheduler.model.controls import Control
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord, Listing, QueueRecord
from scheduler.model.reports import Details, Outlook
from scheduler.model.states import State

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
CONFIG = """
[clusters.oakley]
title = "Oakley"
scheduler = "scripted"
poll_seconds = 10

[clusters.ruby]
title = "Ruby"
scheduler = "scripted"
poll_seconds = 10
"""


def job(job_id, state="running", **facts):
    """Return a job's record, which by default is of a running job of ada's."""
    job_id = str(job_id)
    usual = {"name": "job", "user": "ada", "group": "chem", "account": "chem", "queue": "batch"}
    return JobRecord(
        id=job_id,
        submission_id=re.split(r"[_+.\[]", job_id)[0],
        is_range="_[" in job_id,
        state=State(state),
        **{**usual, "submitted_at": NOON, **facts},
    )


class Scheduler:
    """The state of one scripted cluster, and a log of the requests that it has received."""

    def __init__(self):
        self.queue = []
        self.accounting = []
        self.past = []
        self.refusals = {}  # by id
        self.unreadable = {}  # text by submission id
        self.nodes = []
        self.details = Details()
        self.since = []  # the `since` argument of each look-up
        self.before = {}  # by request, a function to call first, which may raise or wait
        self.requests = []

    def hear(self, request, *arguments):
        self.requests.append((request, *arguments))
        self.before.get(request, lambda: None)()

    def fail(self, request, problem):
        def fail():
            raise problem

        self.before[request] = fail

    def heard(self, request):
        return [arguments for name, *arguments in self.requests if name == request]


class ScriptedDetails(JobDetails):
    def details(self, job):
        self.adapter.scheduler.hear("details", job.id)
        return self.adapter.scheduler.details


class ScriptedInventory(Inventory):
    def list_nodes(self):
        self.adapter.scheduler.hear("nodes")
        return tuple(self.adapter.scheduler.nodes)

    def list_queues(self):
        return (QueueRecord(name="batch", is_default=True), QueueRecord(name="debug"))


class ScriptedOutlook(ClusterOutlook):
    def outlook(self):
        return Outlook()


class ScriptedHistory(History):
    def past_jobs(self, user, since):
        self.adapter.scheduler.hear("past jobs", user, since)
        return Listing(tuple(self.adapter.scheduler.past))


class ScriptedAdapter(LocalAdapter):
    schedulers = {}
    capabilities = (
        ScriptedDetails,
        ScriptedInventory,
        ScriptedHistory,
        ScriptedOutlook,
        *LocalAdapter.capabilities,
    )
    controls = replace(LocalAdapter.controls, offered=frozenset(Control) - {Control.REQUEUE})

    @property
    def scheduler(self):
        return self.schedulers[self.installation.state_directory.rpartition("/")[2]]

    def list_jobs(self):
        self.scheduler.hear("list")
        return Listing(tuple(self.scheduler.queue), tuple(self.scheduler.unreadable.values()))

    def look_up(self, submission_ids, since=None):
        self.scheduler.hear("look up", *submission_ids)
        self.scheduler.since.append(since)
        wanted = set(submission_ids)
        known = {each.id: each for each in [*self.scheduler.accounting, *self.scheduler.queue]}
        return Listing(
            tuple(each for each in known.values() if each.submission_id in wanted),
            tuple(text for each, text in self.scheduler.unreadable.items() if each in wanted),
        )

    @classmethod
    def obstacle(cls, job):
        return Obstacle(job.reason) if job.reason in list(Obstacle) else Obstacle.UNKNOWN

    def control(self, order, ids):
        self.scheduler.hear(order.control, *filter(None, [order.signal]), *ids)
        stopped = {*ids} - {*self.scheduler.refusals} if order.control is Control.STOP else set()
        self.scheduler.queue = [
            replace(each, state=State.CANCELLED)
            if {each.id, each.submission_id} & stopped
            else each
            for each in self.scheduler.queue
        ]
        return {each: why for each, why in self.scheduler.refusals.items() if each in ids}


def install(jobdeck, monkeypatch):
    """Give `jobdeck` the clusters oakley and ruby, where its user is ada. Return them by id."""
    schedulers = {"oakley": Scheduler(), "ruby": Scheduler()}
    monkeypatch.setattr(ScriptedAdapter, "schedulers", schedulers)
    monkeypatch.setitem(ADAPTERS, "scripted", ScriptedAdapter)
    jobdeck.configure(CONFIG)
    for cluster in schedulers:
        jobdeck.user.identities.create(
            cluster=cluster,
            name="ada",
            groups=["chem", "safety"],
            accounts=["chem", "grant"],
            checked_at=timezone.now(),
        )
    return schedulers


def states(jobdeck, route="queue?scope=all"):
    """Return the state of each job that the API's route lists, by id."""
    return {each["id"]: each["state"] for each in jobdeck.call("GET", route)["items"]}


def movable_clock(monkeypatch):
    """Stop the portal's clock, and return a function that moves it by `timedelta`'s keywords."""
    now = timezone.now()

    def move(**span):
        nonlocal now
        now += timedelta(**span)

    monkeypatch.setattr(timezone, "now", lambda: now)
    return move
