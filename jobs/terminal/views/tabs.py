"""Describes a terminal as its tab shows it."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from jobs.active.explanations import reasons
from jobs.active.models import QueueEntry
from jobs.pages.responses import go_to
from jobs.terminal.models import Kind, Terminal


@dataclass(frozen=True)
class Tab:
    terminal: Terminal
    entry: QueueEntry | None

    @property
    def title(self) -> str:
        terminal, entry = self.terminal, self.entry
        if terminal.name:
            return terminal.name
        if terminal.kind == Kind.LOGIN:
            return f"{terminal.short_node}: {terminal.program or terminal.directory or '~'}"
        if entry is None:
            return "interactive job" if terminal.kind == Kind.INTERACTIVE else "job"
        job = f"{'top of ' if terminal.kind == Kind.TOP else ''}job {entry.scheduler_id[:40]}"
        return f"{job}: {entry.nodes[:40]}" if entry.is_running and entry.nodes else job

    @property
    def limit_at(self) -> datetime | None:
        """When the job reaches its time limit, if it is running and has one."""
        entry = self.entry
        if not (entry and entry.is_running and entry.started_at and entry.time_limit_seconds):
            return None
        seconds = entry.time_limit_seconds + entry.suspended_seconds
        return entry.started_at + timedelta(seconds=seconds)

    @property
    def follows_job(self) -> bool:
        if self.entry:
            return self.entry.is_active
        return self.terminal.kind == Kind.INTERACTIVE and not self.terminal.ended_at

    @property
    def is_new(self) -> bool:
        return timezone.now() - self.terminal.created_at < timedelta(minutes=1)

    @property
    def is_waiting(self) -> bool:
        return bool(self.entry and self.entry.is_active and not self.entry.is_running)

    @property
    def explanation(self) -> reasons.Explanation | None:
        return reasons.explain(self.entry) if self.entry else None


def show(request: HttpRequest, terminal: Terminal) -> HttpResponse:
    """Return the response that shows a new terminal, without a reload if its page is open."""
    if "stay" not in request.GET:
        return go_to(request, terminal.get_absolute_url())
    events = {"terminal-opened": terminal.pk, "done": ""}
    return HttpResponse(status=204, headers={"HX-Trigger": json.dumps(events)})
