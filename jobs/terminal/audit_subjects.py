"""Describes terminals for the audit log, which never gets their keys or their output."""

from jobs.active import audit_subjects
from jobs.active.models import QueueEntry
from jobs.auditing import Subject
from jobs.terminal.models import Kind, Terminal

OPEN = "Open terminal"
ATTACH = "Attach to terminal"
CLOSE = "Close terminal"


def of_terminal(terminal: Terminal) -> Subject:
    """Return the terminal's job if it has one, or else only its cluster."""
    if entry := QueueEntry.objects.filter(key=terminal.entry_key or 0).first():
        return audit_subjects.of_entry(entry)
    name = terminal.job_name if terminal.kind == Kind.INTERACTIVE else ""
    return Subject(cluster=terminal.cluster, name=name)
