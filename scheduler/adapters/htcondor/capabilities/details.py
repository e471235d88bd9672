"""All that HTCondor knows of one job, and why the job waits."""

import re
from contextlib import suppress
from dataclasses import replace

from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.htcondor import ids as job_ids
from scheduler.adapters.htcondor import (
    jobs,
    resources,
    waiting,
)
from scheduler.adapters.htcondor.ads import Ad, complaint
from scheduler.adapters.htcondor.capabilities import one_job
from scheduler.adapters.htcondor.capabilities.inventory import HTCondorInventory
from scheduler.adapters.htcondor.client import Pool
from scheduler.adapters.htcondor.jobs import Status
from scheduler.adapters.shared.replies import (
    SPOOL_BYTES,
)
from scheduler.model.errors import Unreachable
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details, ResourceUse


class HTCondorDetails(JobDetails):
    has_resource_use = True
    has_explanations = True
    has_place_in_queue = True

    def details(self, job: JobRecord) -> Details:
        ad = one_job.whole_ad(Pool(self.adapter), job)
        details = Details(attributes=ad.attributes())
        with suppress(Unreachable):
            details = replace(details, resources=self._resources(ad))
        if not jobs.job_id(ad):
            later = "HTCondor adds these jobs to the queue as earlier ones of the batch leave it."
            return replace(details, explanation=ad.text("JobMaterializePauseReason") or later)
        if ad.integer("JobStatus") == Status.HELD:
            return replace(details, explanation=ad.text("HoldReason"))
        if ad.integer("JobStatus") == Status.IDLE:
            return self._with_place(self._with_analysis(details, ad), job)
        return details

    def _resources(self, ad: Ad) -> tuple[ResourceUse, ...]:
        if not jobs.has_started(ad):
            return ()
        # While it runs, a table in the log is that of an earlier attempt.
        command = None if ad.integer("JobStatus") == Status.RUNNING else resources.table_command(ad)
        table = resources.read_table(self.adapter.run(command).text) if command else ()
        return table or resources.from_ad(ad)

    def _with_analysis(self, details: Details, ad: Ad) -> Details:
        try:
            reply = Pool(self.adapter).ask(
                "condor_q", "-allusers", "-better-analyze", jobs.job_id(ad)
            )
            if reply.exit_code != 0:
                raise Unreachable(complaint(reply))
        except Unreachable as problem:
            return replace(details, explanation=f"The job could not be analysed. {problem}")
        analysis = re.sub(r"(?m)^-- Schedd:.*", "", reply.text).strip()
        details = replace(details, explanation=analysis[:SPOOL_BYTES])
        with suppress(Unreachable):
            obstacle = waiting.analysed_obstacle(
                ad, analysis, HTCondorInventory(self.adapter).list_nodes
            )
            details = replace(details, obstacle=obstacle)
        return details

    def _with_place(self, details: Details, job: JobRecord) -> Details:
        """HTCondor has no order between users' jobs: it serves the users by their priority."""
        own = ("-constraint", f"JobStatus == 1 && {job_ids.owned_by(job.user)}")
        with suppress(Unreachable):
            idle = Pool(self.adapter).queue(*own, attributes=waiting.ORDER_ATTRIBUTES).readable
            if place := waiting.place(job, idle):
                among = f"your {len(idle):,} idle job{'s' * (len(idle) > 1)}"
                details = replace(details, place=place, place_among=among)
        return details
