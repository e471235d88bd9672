"""Output that LSF keeps on a running job's node."""

from scheduler.adapters.capabilities import SpooledOutput
from scheduler.adapters.lsf import ids as job_ids
from scheduler.adapters.lsf import replies
from scheduler.adapters.lsf.client import Client
from scheduler.adapters.shared.replies import SPOOL_BYTES
from scheduler.model.errors import Unreachable
from scheduler.model.records import JobRecord
from scheduler.model.requests import Stream

PEEK = f'set -o pipefail; "$0" "$1" | sed "$2" | tail -c {SPOOL_BYTES}'
PEEKED_PART = {
    Stream.OUTPUT: "0,/^<< output from stdout >>$/d; /^<< output from stderr >>$/,$d",
    Stream.ERRORS: "0,/^<< output from stderr >>$/d",
}


class LsfSpooledOutput(SpooledOutput):
    def spooled_output(self, job: JobRecord, stream: Stream) -> bytes:
        client = Client(self.adapter)
        reply = client.ask_through(PEEK, "bpeek", job_ids.first_task(job.id), PEEKED_PART[stream])
        if reply.exit_code != 0 and replies.ERRORS.means_no_answer(reply.error_text):
            raise Unreachable(reply.complaint)
        return reply.stdout
