"""All that HTCondor knows of one job, and why the job waits."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from scheduler.adapters.capabilities import JobDetails
from scheduler.adapters.htcondor import ids as job_ids
from scheduler.adapters.htcondor import obstacles
from scheduler.adapters.htcondor.capabilities import one_job, resource_use
from scheduler.adapters.htcondor.capabilities.inventory import HTCondorInventory
from scheduler.adapters.htcondor.client import Client
from scheduler.adapters.htcondor.listing import jobs
from scheduler.adapters.htcondor.replies import Ad, error_message
from scheduler.adapters.htcondor.states import JobStatus, has_started
from scheduler.adapters.shared.replies import SPOOL_BYTES
from scheduler.model.errors import Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord, NodeRecord
from scheduler.model.reports import Details, ResourceUse

ORDER_ATTRIBUTES = ("ClusterId", "ProcId", "JobPrio", "JobStartDate")
_MACHINES = re.compile(r"Of ([0-9]+) (?:machines|slots)")
_UNWILLING = re.compile(r"([0-9]+) (?:are rejected by your job|reject your job)")
_UNMET = re.compile(r"^\[[0-9]+\] +(?:0|never) +(.*)", re.MULTILINE)
# A slot offers only what is left of these, so a busy machine fails like one that is too small.
_CONSUMABLE = re.compile(r"\b(?:Cpus|Memory|Disk|(?:Available)?GPUs)\b|\[[0-9]+\]", re.IGNORECASE)


class HTCondorDetails(JobDetails):
    has_resource_use = True
    has_explanations = True
    has_place_in_queue = True

    def details(self, job: JobRecord) -> Details:
        ad = one_job.whole_ad(Client(self.adapter), job)
        details = Details(attributes=ad.attributes())
        with suppress(Unreachable):
            details = replace(details, resources=self._resources(ad))
        if not jobs.job_id(ad):
            later = "HTCondor adds these jobs to the queue as earlier ones of the batch leave it."
            return replace(details, explanation=ad.text("JobMaterializePauseReason") or later)
        if ad.integer("JobStatus") == JobStatus.HELD:
            return replace(details, explanation=ad.text("HoldReason"))
        if ad.integer("JobStatus") == JobStatus.IDLE:
            return self._with_place(self._with_analysis(details, ad), job)
        return details

    def _resources(self, ad: Ad) -> tuple[ResourceUse, ...]:
        if not has_started(ad):
            return ()
        # While it runs, a table in the log is that of an earlier attempt.
        command = (
            None if ad.integer("JobStatus") == JobStatus.RUNNING else resource_use.table_command(ad)
        )
        table = resource_use.read_table(self.adapter.run(command).text) if command else ()
        return table or resource_use.from_ad(ad)

    def _with_analysis(self, details: Details, ad: Ad) -> Details:
        client = Client(self.adapter)
        try:
            reply = client.ask("condor_q", "-allusers", "-better-analyze", jobs.job_id(ad))
            if reply.exit_code != 0:
                raise Unreachable(error_message(reply))
        except Unreachable as problem:
            return replace(details, explanation=f"The job could not be analysed. {problem}")
        analysis = re.sub(r"(?m)^-- Schedd:.*", "", reply.text).strip()
        details = replace(details, explanation=analysis[:SPOOL_BYTES])
        with suppress(Unreachable):
            obstacle = _obstacle_in_analysis(
                ad, analysis, HTCondorInventory(self.adapter).list_nodes
            )
            details = replace(details, obstacle=obstacle)
        return details

    def _with_place(self, details: Details, job: JobRecord) -> Details:
        """Add the job's place among its owner's jobs. HTCondor orders users, not their jobs."""
        own = ("-constraint", f"JobStatus == 1 && {job_ids.owned_by(job.user)}")
        with suppress(Unreachable):
            idle = Client(self.adapter).queue(*own, attributes=ORDER_ATTRIBUTES).readable
            if place := _place_in_queue(job, idle):
                among = f"your {len(idle):,} idle job{'s' * (len(idle) > 1)}"
                details = replace(details, place=place, place_among=among)
        return details


def _obstacle_in_analysis(
    ad: Ad, analysis: str, nodes: Callable[[], Sequence[NodeRecord]]
) -> Obstacle | None:
    """Return what -better-analyze says keeps an idle job, or None if the listing tells as much."""
    job = jobs.read_job(ad)
    machines = _MACHINES.search(analysis)
    # A deferred job matches nothing until its time has come.
    if not machines or obstacles.obstacle(job) is not Obstacle.UNKNOWN or ad.has("DeferralTime"):
        return None
    if not int(machines[1]):
        return Obstacle.NODES_UNAVAILABLE
    if sum(map(int, _UNWILLING.findall(analysis))) < int(machines[1]):
        return Obstacle.RESOURCES if job.reason else Obstacle.NOT_YET_CONSIDERED
    unmet = _UNMET.findall(analysis)
    if not all(map(_CONSUMABLE.search, unmet)):
        return Obstacle.NO_NODE_FITS
    known = nodes()
    if known and not any(_is_big_enough(node, job) for node in known):
        return Obstacle.NO_NODE_FITS
    # Nodes are listed without their disks and their kinds of GPU.
    is_only_room = unmet and not any(re.search(r"Disk|AvailableGPUs", each) for each in unmet)
    return Obstacle.RESOURCES if is_only_room else None


def _place_in_queue(job: JobRecord, idle: Sequence[Ad]) -> int | None:
    """Return the job's place among its owner's idle jobs. A range has that of its first task."""

    def rank(ad: Ad) -> tuple[int, int, int]:
        return -(ad.integer("JobPrio") or 0), ad.amount("ClusterId") or 0, ad.amount("ProcId") or 0

    def is_meant(ad: Ad) -> bool:
        if job.is_range:
            return str(ad.amount("ClusterId")) == job.submission_id and not ad.time("JobStartDate")
        return jobs.job_id(ad) == job.id

    ordered = enumerate(sorted(idle, key=rank), start=1)
    return next((number for number, ad in ordered if is_meant(ad)), None)


def _is_big_enough(node: NodeRecord, job: JobRecord) -> bool:
    has_memory = node.memory_bytes is None or node.memory_bytes >= (job.memory_bytes or 0)
    return has_memory and node.cpus >= (job.cpus or 1) and node.gpus >= (job.gpus or 0)
