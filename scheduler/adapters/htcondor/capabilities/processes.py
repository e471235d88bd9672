"""The processes of a job that runs on HTCondor, seen through condor_ssh_to_job."""

import base64
import shlex

from scheduler.adapters.capabilities import Processes
from scheduler.adapters.htcondor import ids as job_ids
from scheduler.adapters.htcondor.client import Client
from scheduler.adapters.shared.capabilities import processes as on_node
from scheduler.model.errors import NotFound, Unreachable
from scheduler.model.records import JobRecord
from scheduler.model.reports import Process

# The session has the job's variables, and only there is its scratch directory known.
_SCRIPT = f'exec {shlex.join(on_node.argv({}))} "_CONDOR_SCRATCH_DIR=${{_CONDOR_SCRATCH_DIR:?}}"'
# The node splits a command into words before it reads the quotes, which loses line ends.
_REMOTE = f"echo {base64.b64encode(_SCRIPT.encode()).decode()} | base64 -d | bash"


class HTCondorProcesses(Processes):
    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        client = Client(self.adapter)
        if not job_ids.JOB.fullmatch(job.id):
            raise NotFound(f"“{job.id}” is not a running job.")
        reply = client.ask("condor_ssh_to_job", job.id, _REMOTE, timeout=on_node.TIMEOUT_SECONDS)
        words, advises_retry, _ = reply.error_text.partition("(Use -auto-retry")
        if advises_retry:
            raise Unreachable(
                words.strip() or "The job's node is not ready yet. Try again shortly."
            )
        return on_node.read(reply)
