"""Asks a scheduler's dry run for the checks, seldom and without keeping a page waiting."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from django.contrib.auth.models import User
from django.core.cache import cache

from jobs.clusters.connecting.connections import Connection
from scheduler.adapters.capabilities import DryRun
from scheduler.checks.outline import outline_of
from scheduler.model.commands import Command, Reply
from scheduler.model.errors import ClusterError, TimedOut
from scheduler.model.reports import DryRunResult
from scheduler.model.requests import Submission

KEPT_SECONDS = 30
MOST_WHILE_TYPING = 10  # dry runs in KEPT_SECONDS, for one user on one cluster
LONGEST_OUTLINE_BYTES = 30_000  # it travels as one argument, quoted more than once
TOO_SLOW = "It is slow to answer at present."


@dataclass(frozen=True)
class DryRunPolicy:
    """Why the scheduler is asked, which decides how often and how patiently."""

    wait_seconds: float
    is_limited: bool = False
    uses_cache: bool = True


TYPING = DryRunPolicy(5, is_limited=True)
PAGE = DryRunPolicy(5)
API = DryRunPolicy(30)
BUTTON = DryRunPolicy(120, uses_cache=False)


@dataclass(frozen=True)
class DryRunOutcome:
    result: DryRunResult | None = None
    problem: str = ""  # why a scheduler that has a dry run gave no verdict
    is_postponed: bool = False  # asking again shortly will get one


def get_or_run(
    connection: Connection, user: User, submission: Submission, policy: DryRunPolicy, files: object
) -> DryRunOutcome:
    """`files` is what is known of the files that directives name, which a dry run may look at."""
    adapter = connection.cluster.adapter_class
    if not adapter.has(DryRun):
        return DryRunOutcome()
    outline = outline_of(submission.script_text, adapter)
    if len(outline.encode()) > LONGEST_OUTLINE_BYTES:
        return DryRunOutcome(problem="The script's directives are too long for a dry run.")
    submission = replace(submission, script_text=outline)
    scope = (user.pk, connection.cluster)
    key = _key("verdict", scope, replace(submission, name=""), files)
    if policy.uses_cache and (result := cache.get(key)):
        return DryRunOutcome(result)

    # Whoever would wait no longer than was waited in vain a moment ago does not wait at all.
    timeout_key = _key("silence", scope)
    if cache.get(timeout_key, 0) >= policy.wait_seconds:
        return DryRunOutcome(problem=TOO_SLOW)
    if policy.is_limited and _count(_key("typing", scope)) > MOST_WHILE_TYPING:
        return DryRunOutcome(problem="It will be asked again in a moment.", is_postponed=True)
    run = _CachingRunner(connection, policy, (scope, submission.directory))
    try:
        result = adapter(run, connection.adapter.installation).require(DryRun).dry_run(submission)
    except TimedOut:
        if policy.uses_cache:
            cache.set(timeout_key, policy.wait_seconds, KEPT_SECONDS)
        return DryRunOutcome(problem=TOO_SLOW)
    except ClusterError as problem:
        return DryRunOutcome(problem=str(problem))
    cache.set(key, result, KEPT_SECONDS)
    cache.delete(timeout_key)
    return DryRunOutcome(result)


class _CachingRunner:
    """Runs a dry run's commands within one time limit, and remembers the cluster's settings."""

    def __init__(self, connection: Connection, policy: DryRunPolicy, scope: object) -> None:
        self._run, self._uses_cache = connection.transport.run, policy.uses_cache
        self._scope = scope
        self._deadline = time.monotonic() + policy.wait_seconds

    def __call__(self, command: Command) -> Reply:
        # Only the test of the job itself runs in its directory. The others read limits.
        key = _key("settings", self._scope, command) if command.directory is None else None
        reply: Reply | None = cache.get(key) if key and self._uses_cache else None
        if reply is None:
            if (left := self._deadline - time.monotonic()) <= 0:
                raise TimedOut("No time was left.")
            reply = self._run(replace(command, timeout_seconds=min(left, command.timeout_seconds)))
            if key and reply.exit_code == 0:
                cache.set(key, reply, KEPT_SECONDS)
        return reply


def _count(key: str) -> int:
    if not cache.add(key, 1, KEPT_SECONDS):
        with suppress(ValueError):  # it has just expired
            return cache.incr(key)
    return 1


def _key(topic: str, *parts: object) -> str:
    return f"dry-run:{topic}:{hashlib.sha256(ascii(parts).encode()).hexdigest()}"
