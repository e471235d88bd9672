"""Output that HTCondor keeps on a running job's node."""

from scheduler.adapters.capabilities import SpooledOutput
from scheduler.adapters.htcondor import ids as job_ids
from scheduler.adapters.htcondor.client import Client
from scheduler.adapters.htcondor.replies import Ad, error_message
from scheduler.adapters.htcondor.states import JobStatus
from scheduler.adapters.shared.replies import SPOOL_BYTES, USAGE_TIMEOUT_SECONDS
from scheduler.model.errors import Unreachable
from scheduler.model.records import JobRecord
from scheduler.model.requests import Stream


class HTCondorSpooledOutput(SpooledOutput):
    def spooled_output(self, job: JobRecord, stream: Stream) -> bytes:
        client = Client(self.adapter)
        if not job_ids.JOB.fullmatch(job.id):
            return b""
        found = client.queue(job.id, attributes=()).readable
        if not found or not _keeps_on_its_node(found[0], stream):
            return b""  # condor_tail would never answer
        which = ("-no-stdout", "-stderr") if stream is Stream.ERRORS else ()
        arguments = ("-maxbytes", str(SPOOL_BYTES), *which, job.id)
        reply = client.ask("condor_tail", *arguments, timeout=USAGE_TIMEOUT_SECONDS)
        if reply.exit_code != 0 and not reply.stdout:
            raise Unreachable(error_message(reply))
        return reply.stdout[-SPOOL_BYTES:]


def _keeps_on_its_node(ad: Ad, stream: Stream) -> bool:
    name = "Out" if stream is Stream.OUTPUT else "Err"
    is_merged = stream is Stream.ERRORS and ad.text("Err") == ad.text("Out")
    started = ad.integer("JobCurrentStartDate") or 0
    # With IF_NEEDED, only the date of the transfer tells whether there was one.
    is_transferred = (ad.integer("TransferInFinished") or -1) >= started
    return (
        ad.integer("JobStatus") == JobStatus.RUNNING
        and (ad.integer("JobCurrentStartExecutingDate") or -1) >= started
        and (is_transferred or ad.text("ShouldTransferFiles") == "YES")
        and ad.text(name) != "/dev/null"
        and not is_merged
        and not ad.integer(f"Stream{name}")
    )
