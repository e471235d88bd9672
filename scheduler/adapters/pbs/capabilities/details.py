"""All that Torque or PBS Pro knows of one job, and why the job waits."""

from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.jobs import ENVIRONMENT
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.states import DEPENDENCY
from scheduler.adapters.shared.states import WAITING
from scheduler.model.records import Facts, JobRecord
from scheduler.model.reports import Details, ResourceUse


class PbsDetails(JobDetails):
    adapter: PbsAdapter
    has_resource_use = True
    has_explanations = True

    def details(self, job: JobRecord) -> Details:
        return self._details(self.adapter.one_job(job))

    def _details(self, job: Attributes) -> Details:
        return Details(
            attributes=_shown_attributes(job),
            resources=_resource_use(job),
            explanation=_explanation(job, self.adapter.read_job(job)),
        )


def _shown_attributes(job: Attributes) -> Facts:
    """Return all attributes but the environment, which after `qsub -V` may hold secrets."""
    return tuple(each for each in job.items() if not each[0].startswith(ENVIRONMENT))


def _explanation(job: Attributes, record: JobRecord) -> str:
    if record.state not in WAITING or not record.reason:
        return ""
    if record.reason == DEPENDENCY:
        return f"It waits for other jobs: {job['depend']}"
    comment = job.get("comment", "")  # with the amounts that a record leaves out
    return comment if comment.startswith(record.reason) else record.reason


def _resource_use(job: Attributes) -> tuple[ResourceUse, ...]:
    used = {
        name.removeprefix("resources_used."): value
        for name, value in job.items()
        if name.startswith("resources_used.")
    }
    return tuple(
        ResourceUse(name=name, used=used.get(name, ""), requested=requested)
        for name in dict.fromkeys(("walltime", "cput", "ncpus", "ngpus", "mem", "vmem", *used))
        if (requested := job.get(f"Resource_List.{name}", "")) or name in used
    )
