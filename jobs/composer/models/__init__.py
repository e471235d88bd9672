"""The models of My Jobs, one module for each subject. Other code imports them from here."""

from jobs.composer.models.job_templates import SharedFolder
from jobs.composer.models.jobs import (
    ACTIVE_STATES,
    APP_SESSION,
    NOT_DELETED,
    Job,
    JobForm,
    MadeDirectory,
    Prerequisite,
    Recipe,
    loaded_options,
    stored_options,
)
from jobs.composer.models.markers import ChildJob, Leg, Marker
from jobs.composer.models.notifications import Watch
from jobs.composer.models.ondemand import (
    ImportedTemplate,
    ImportedWorkflow,
    OnDemandHome,
    UnconfirmedRun,
)
from jobs.composer.models.projects import Project
from jobs.composer.models.provenance import CodeContent, CodeRecord, EndRecord
from jobs.composer.models.runs import LogRecord, Run, RunEvent, RunValues, stored_tasks

__all__ = [
    "ACTIVE_STATES",
    "APP_SESSION",
    "NOT_DELETED",
    "ChildJob",
    "CodeContent",
    "CodeRecord",
    "EndRecord",
    "ImportedTemplate",
    "ImportedWorkflow",
    "Job",
    "JobForm",
    "Leg",
    "LogRecord",
    "MadeDirectory",
    "Marker",
    "OnDemandHome",
    "Prerequisite",
    "Project",
    "Recipe",
    "Run",
    "RunEvent",
    "RunValues",
    "SharedFolder",
    "UnconfirmedRun",
    "Watch",
    "loaded_options",
    "stored_options",
    "stored_tasks",
]
