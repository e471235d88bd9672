"""What Grid Engine tells of one job, which several capabilities start from."""

import re
from collections.abc import Mapping

from scheduler.adapters.gridengine import ids, replies
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.gridengine.listing import qacct
from scheduler.model.errors import NotFound
from scheduler.model.records import JobRecord

UNKNOWN = "Following jobs do not exist"

# "usage         3:   cpu=00:00:04" is about task 3. Further lines of a value are indented.
_ATTRIBUTE = re.compile(r"^(\w[^:\n]*):(.*(?:\n[ \t].*)*)", re.MULTILINE)
_OF_TASK = re.compile(r"(.*?) +([0-9]+)")


def attributes(client: Client, job: JobRecord, *, even_if_final: bool = False) -> dict[str, str]:
    """Return the job's attributes from `qstat -j`, or none if the master no longer has it."""
    if not ids.SYNTAX.is_submission(job.submission_id) or (
        job.state.is_final and not even_if_final
    ):
        return {}
    reply = client.ask("qstat", "-j", job.submission_id)
    if UNKNOWN in reply.complaint:
        return {}
    return _read_attributes(replies.ERRORS.checked_text(reply), job)


def last_attempt(client: Client, job: JobRecord) -> qacct.Attempt:
    """Return the job's last record in accounting, or raise `NotFound`."""
    numbers = set(filter(ids.SYNTAX.is_submission, [job.submission_id]))
    if own := qacct.by_id(client.attempts(numbers, job.submitted_at), {}).get(job.id):
        return own[-1]
    raise NotFound(f"Grid Engine no longer knows job {job.id}.")


def master_host(job: JobRecord) -> str:
    """Return the job's first node with its domain, which the login node may need."""
    return dict(job.facts).get("Queue instance", "").partition("@")[2]


def _read_attributes(text: str, job: JobRecord) -> dict[str, str]:
    """Read `qstat -j`, leaving out what is about an array's other tasks."""
    own_tasks = ids.SYNTAX.read_tasks(job.id.partition(".")[2] or "1")
    attributes: dict[str, str] = {}
    for name, value in _ATTRIBUTE.findall(text[max(text.find("job_number:"), 0) :]):
        if match := _OF_TASK.fullmatch(name):
            if not any(int(match[2]) in each for each in own_tasks):
                continue
            name = match[1]
        attributes.setdefault(name, "\n".join(line.strip() for line in value.splitlines()))
    return attributes


def hard_requests(attributes: Mapping[str, str]) -> str:
    return attributes.get("hard resource_list") or attributes.get("hard_resource_list", "")
