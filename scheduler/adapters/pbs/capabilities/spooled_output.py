"""Output that Torque or PBS Pro keeps on a running job's node."""

from scheduler.adapters.capabilities import SpooledOutput
from scheduler.adapters.pbs import jobs, logs
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.ids import read_id
from scheduler.adapters.pbs.jobs import ID
from scheduler.adapters.shared.replies import (
    USAGE_TIMEOUT_SECONDS,
)
from scheduler.model.commands import Command
from scheduler.model.errors import NotFound
from scheduler.model.records import JobRecord
from scheduler.model.requests import (
    Stream,
)


class PbsSpooledOutput(SpooledOutput):
    adapter: PbsAdapter

    def spooled_output(self, job: JobRecord, stream: Stream) -> bytes:
        try:
            attributes = self.adapter.one_job(job)
        except NotFound:
            return b""
        letter = logs.letters(attributes.get("Join_Path", "")).get(stream)
        nodes = jobs.hosts(attributes)
        if not letter or not nodes or self.adapter.read_job(attributes).state.is_final:
            return b""
        home = self.adapter.installation.env.get("PBS_HOME")
        argv = logs.spool_argv(nodes[0], read_id(attributes[ID]), letter, home)
        reply = self.adapter.run(Command(argv, timeout_seconds=USAGE_TIMEOUT_SECONDS))
        return logs.read_spool(reply, nodes[0])
