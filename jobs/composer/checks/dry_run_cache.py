"""Runs the scheduler's dry run for the checks, with a cache, a rate limit and a time limit.

These keep the load on the scheduler low, and keep a page from waiting for a slow one.
"""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from django.contrib.auth.models import User
from django.core.cache import cache

from jobs.clusters.connecting.connections import Connection
from scheduler.adapters.capabilities import DryRun
from scheduler.checks.analysis.script_outline import outline_of
from scheduler.model.commands import Command, Reply
from scheduler.model.errors import ClusterError, TimedOut
from scheduler.model.reports import DryRunResult
from scheduler.model.requests import Submission

KEPT_SECONDS = 30
# One user gets this many dry runs on one cluster within KEPT_SECONDS.
MAX_DRY_RUNS_WHILE_TYPING = 10
# The outline is sent as one argument, which is quoted more than once.
MAX_OUTLINE_BYTES = 30_000
TOO_SLOW = "It is slow to answer at present."


@dataclass(frozen=True)
class DryRunPolicy:
    """How long a dry run may take, and whether the rate limit and the cache apply to it."""

    wait_seconds: float
    is_limited: bool = False
    uses_cache: bool = True


TYPING = DryRunPolicy(5, is_limited=True)
PAGE = DryRunPolicy(5)
API = DryRunPolicy(30)
BUTTON = DryRunPolicy(120, uses_cache=False)


@dataclass(frozen=True)
class DryRunOutcome:
    """The result of a dry run, or the reason why there is none."""

    result: DryRunResult | None = None
    problem: str = ""  # This says why a scheduler that has a dry run gave no result.
    is_postponed: bool = False  # Whether asking again shortly will get a result.


def get_or_run(
    connection: Connection, user: User, submission: Submission, policy: DryRunPolicy, files: object
) -> DryRunOutcome:
    """Return the cached dry run of the submission, or run one.

    `files` describes the state of the files that the directives name. It is part of the cache key,
    because a dry run may look at those files.
    """
    adapter = connection.cluster.adapter_class
    if not adapter.has(DryRun):
        return DryRunOutcome()
    outline = outline_of(submission.script_text, adapter)
    if len(outline.encode()) > MAX_OUTLINE_BYTES:
        return DryRunOutcome(problem="The script's directives are too long for a dry run.")
    submission = replace(submission, script_text=outline)
    scope = (user.pk, connection.cluster)
    key = _key("result", scope, replace(submission, name=""), files)
    if policy.uses_cache and (result := cache.get(key)):
        return DryRunOutcome(result)

    # After a recent timeout, a caller that would wait no longer than that does not wait at all.
    timeout_key = _key("silence", scope)
    if cache.get(timeout_key, 0) >= policy.wait_seconds:
        return DryRunOutcome(problem=TOO_SLOW)
    if policy.is_limited and _count(_key("typing", scope)) > MAX_DRY_RUNS_WHILE_TYPING:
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
    """Runs a dry run's commands within one time limit, and caches the cluster's settings."""

    def __init__(self, connection: Connection, policy: DryRunPolicy, scope: object) -> None:
        self._run, self._uses_cache = connection.transport.run, policy.uses_cache
        self._scope = scope
        self._deadline = time.monotonic() + policy.wait_seconds

    def __call__(self, command: Command) -> Reply:
        # Only the test of the job itself runs in the job's directory. The other commands read the
        # cluster's limits, and so can be cached.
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
        with suppress(ValueError):  # The counter has just expired.
            if (count := cache.incr(key)) > 1:
                return count
        # Redis recreates a counter that expires during the increment, but with no time limit.
        cache.set(key, 1, KEPT_SECONDS)
    return 1


def _key(topic: str, *parts: object) -> str:
    return f"dry-run:{topic}:{hashlib.sha256(ascii(parts).encode()).hexdigest()}"
