"""Connects the portal's signals, system checks and Celery application when Django starts."""

from django.apps import AppConfig
from django.core import checks


class PortalConfig(AppConfig):
    name = "portal"

    def ready(self) -> None:
        from jobs import auditing
        from jobs.clusters.accounts.reused_names import retired
        from portal.accounts.audit import audit_log
        from portal.accounts.same_person import record_retirement
        from portal.settings.checks import check_configuration
        from portal.workers.celery import app

        app.set_default()
        checks.register(check_configuration)
        retired.connect(record_retirement)
        auditing.event_happened.connect(audit_log.write)
        auditing.event_noticed.connect(audit_log.write_noticed)
        auditing.work_changed.connect(audit_log.update)
        auditing.subject_created.connect(audit_log.add_created_job)
