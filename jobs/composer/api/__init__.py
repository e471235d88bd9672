"""The API's routes for My Jobs, one module for each subject. `schemas` has what they share."""

from jobs.composer.api import job_templates, ondemand, queue_entries
from jobs.composer.api.jobs import (
    bulk_actions,
    checks,
    directories,
    files,
    projects,
    records,
    values,
)
from jobs.composer.api.runs import children, dags, provenance, submitting, sweeps

routers = [
    records.router,
    bulk_actions.router,
    projects.router,
    files.router,
    job_templates.router,
    sweeps.router,
    values.router,
    directories.router,
    checks.router,
    queue_entries.router,
    submitting.router,
    dags.router,
    provenance.router,
    children.router,
    ondemand.router,
]
