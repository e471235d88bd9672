"""What a step was submitted to LoadLeveler with. All its options are in its script."""

import glob
import posixpath
import re

from scheduler.adapters.capabilities import JobOrigin
from scheduler.adapters.loadleveler.capabilities import llsummary
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.loadleveler.ids import read_id
from scheduler.adapters.loadleveler.listing import llq
from scheduler.adapters.loadleveler.replies import field
from scheduler.model.errors import NotFound
from scheduler.model.records import JobRecord
from scheduler.model.reports import Origin
from scheduler.model.requests import PRIVATE_NAME, Stream, distinct_logs

_EXECUTABLE = re.compile(r"^ *Executable *: *(\S.*)", re.MULTILINE)  # of a parallel step
_AMENDED_COPY = re.compile(rf"(/{re.escape(PRIVATE_NAME)}/llsubmit-\w+/)job\.cmd$")


class LoadLevelerOrigin(JobOrigin):
    def origin(self, job: JobRecord) -> Origin:
        client = Client(self.adapter)
        if section := section_in_queue(client, job):
            return read_origin(section)
        # To ask for the one job would take its host's domain, which is no longer known.
        history = llsummary.sections_of(llsummary.long_listing(client, job.user, job.submitted_at))
        for step_id, section in reversed(history):
            if str(read_id(step_id)) == job.id:
                return read_origin(section)
        raise NotFound(f"LoadLeveler no longer knows {job.id}.")


def read_origin(section: str) -> Origin:
    directory = field(section, "Initial Working Dir")

    def absolute(name: str) -> str:
        path = posixpath.normpath(posixpath.join(directory, name))
        return path if name and path.startswith("/") and path != "/dev/null" else ""

    executable = _EXECUTABLE.search(section)
    script = field(section, "Cmd") or (executable[1].strip() if executable else "")
    logs = []
    for stream, key in (Stream.OUTPUT, "Out"), (Stream.ERRORS, "Err"):
        if path := absolute(field(section, key)):
            logs.append((stream, glob.escape(path)))
    return Origin(
        directory=absolute("."),
        script=_AMENDED_COPY.sub(r"\1script", absolute(script)),
        logs=distinct_logs(logs),
    )


def section_in_queue(client: Client, job: JobRecord) -> str:
    """Return the step's long listing, or an empty string if it has left the queue."""
    for step in client.find([job.id]).steps:
        for _, section in llq.sections_of(client.ask("llq", "-l", step.native_id)):
            return section
    return ""
