"""The API's routes for My Jobs, one module for each subject. `schemas` has what they share."""

from jobs.composer.api import (
    bulk_actions,
    checks,
    children,
    dags,
    directories,
    files,
    job_templates,
    jobs,
    ondemand,
    projects,
    provenance,
    queue_entries,
    runs,
    sweeps,
    values,
)

routers = [
    jobs.router,
    bulk_actions.router,
    projects.router,
    files.router,
    job_templates.router,
    sweeps.router,
    values.router,
    directories.router,
    checks.router,
    queue_entries.router,
    runs.router,
    dags.router,
    provenance.router,
    children.router,
    ondemand.router,
]
