"""The models of My Jobs, one module for each subject. Other code imports them from here."""

from jobs.composer.models.job_templates import SharedFolder
from jobs.composer.models.jobs import (
    ACTIVE_STATES,
    Job,
    JobForm,
    MadeDirectory,
    Prerequisite,
    Recipe,
    stored_options,
)
from jobs.composer.models.notifications import Watch
from jobs.composer.models.ondemand import (
    ImportedTemplate,
    ImportedWorkflow,
    OnDemandHome,
    UnconfirmedRun,
)
from jobs.composer.models.runs import LogRecord, Run, RunEvent, RunValues, stored_tasks

__all__ = [
    "ACTIVE_STATES",
    "ImportedTemplate",
    "ImportedWorkflow",
    "Job",
    "JobForm",
    "LogRecord",
    "MadeDirectory",
    "OnDemandHome",
    "Prerequisite",
    "Recipe",
    "Run",
    "RunEvent",
    "RunValues",
    "SharedFolder",
    "UnconfirmedRun",
    "Watch",
    "stored_options",
    "stored_tasks",
]
