"""Output that Torque or PBS Pro keeps on a running job's node."""

import posixpath
import shlex

from scheduler.adapters.capabilities import SpooledOutput
from scheduler.adapters.pbs import jobs, logs
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.pbs.ids import JobId, read_id
from scheduler.adapters.pbs.jobs import ID
from scheduler.adapters.pbs.logs import SPOOL_SUFFIXES
from scheduler.adapters.shared.replies import SPOOL_BYTES, USAGE_TIMEOUT_SECONDS
from scheduler.model.commands import SSH_TO_NODE, Command, Reply
from scheduler.model.errors import NotFound, Unreachable
from scheduler.model.records import JobRecord
from scheduler.model.requests import Stream

HOMES = ("/var/spool/torque", "/var/spool/pbs", "/var/spool/PBS", "/opt/torque", "/usr/spool/PBS")
MARKER = "jobdeck-spool"  # what comes before it was printed by a login profile
# On one line, for a login shell that is csh. Anyone may write to the spool, hence -O.
READ_SPOOL = (
    f'echo {MARKER}; new=$1 old=$2 suffix=$3; shift 3; for place in "$@" '
    '"$(sed -n s/^PBS_HOME=//p /etc/pbs.conf 2>/dev/null)/spool" ~/.pbs_spool ~; do '
    'for file in "$place/$new".*"$suffix" "$place/$old".*"$suffix"; do '
    f'[ -f "$file" ] && [ -O "$file" ] && exec tail -c {SPOOL_BYTES} -- "$file"; '
    "done; done; true"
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
        argv = _spool_argv(nodes[0], read_id(attributes[ID]), letter, home)
        reply = self.adapter.run(Command(argv, timeout_seconds=USAGE_TIMEOUT_SECONDS))
        return _read_spool(reply, nodes[0])


def _spool_argv(node: str, job: JobId, letter: str, home: str | None) -> tuple[str, ...]:
    stems = [job.number] * 2
    if job.task_index is not None:
        stems = [f"{job.number}[{job.task_index}]", f"{job.number}-{job.task_index}"]
    places = [posixpath.join(each, "spool") for each in ((home,) if home else HOMES)]
    remote = ("bash", "-c", READ_SPOOL, "jobdeck", *stems, SPOOL_SUFFIXES[letter], *places)
    return (*SSH_TO_NODE, node, shlex.join(remote))


def _read_spool(reply: Reply, node: str) -> bytes:
    _, marker, output = reply.stdout.partition(f"{MARKER}\n".encode())
    if reply.exit_code != 0 or not marker:
        raise Unreachable(f"The output could not be fetched from {node}. {reply.complaint}")
    return output
