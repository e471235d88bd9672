"""Say of the events of version 0.2.0 only what it knew, and link them to their jobs."""

import re
from typing import Any

from django.db import migrations

# These were recorded by their own views, after they had been done.
DECLARED = ("Sign in", "Sign out", "Make token", "Revoke token")
GUESSED = "An earlier version named this action after its address"
JOB = re.compile(r"/(?:api/v1/)?jobs/([0-9]{1,18})(?:[/ ]|$)")


def qualify(apps: Any, schema_editor: Any) -> None:
    events = apps.get_model("accounts", "AuditEvent").objects
    subject = apps.get_model("accounts", "AuditSubject")
    guessed = events.exclude(action__in=DECLARED)
    guessed.filter(outcome="accepted").update(
        outcome="requested", reason=f"{GUESSED}, and did not record what came of it."
    )
    guessed.filter(outcome="refused").update(reason=f"{GUESSED}, and took any error for a refusal.")
    events.filter(outcome="accepted").update(outcome="done")
    subject.objects.bulk_create(
        (
            subject(event_id=key, job_key=int(found[1]))
            for key, detail in guessed.values_list("pk", "detail").iterator()
            if (found := JOB.match(detail))
        ),
        batch_size=1000,
    )


class Migration(migrations.Migration):
    dependencies = [("accounts", "0003_audit_subjects")]

    operations = [migrations.RunPython(qualify, migrations.RunPython.noop)]
