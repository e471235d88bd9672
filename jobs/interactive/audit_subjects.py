"""Describes sessions to the audit log."""

from jobs import auditing
from jobs.composer.audit_subjects import of_job
from jobs.interactive.models import AppSession

LAUNCH = "Launch app"


def record_launch(session: AppSession) -> None:
    """The submit has an event of its own, whose outcome a worker records."""
    auditing.also_done(LAUNCH, of_job(session.job), detail=session.app)
