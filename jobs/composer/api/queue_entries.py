"""The API's routes for a job in the queue: its diagnosis, script, output and notification."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from django.core.exceptions import PermissionDenied
from ninja import Field, Router, Schema, Status

from jobs import auditing
from jobs.active.access.viewer import Viewer
from jobs.active.api.schemas import AnswerOut, answer_fields
from jobs.active.api.viewers import watching_viewer
from jobs.active.entries import lookup
from jobs.active.explanations import diagnosis
from jobs.active.explanations.diagnosis import Diagnosis
from jobs.active.models import QueueEntry
from jobs.active.queries import topics
from jobs.active.queries.query_requests import Answer
from jobs.clusters.connecting import connections
from jobs.composer import notifications
from jobs.composer.output import origins
from jobs.composer.output.job_logs import LAST_LINES
from jobs.composer.runs import retrying
from jobs.pages.responses import UserRequest
from scheduler.adapters.capabilities import SpooledOutput
from scheduler.model.errors import ClusterError
from scheduler.model.requests import Stream

router = Router(tags=["queue"])


class FindingOut(Schema):
    id: str = Field(description="The job, or the task of an array that stands for others")
    kind: str = Field(description="waiting or failed")
    obstacle: str
    summary: str
    advice: str
    reason: str = Field(description="The scheduler's own word")
    analysis: str = ""
    place: int | None = None
    place_among: str = ""
    estimated_start: datetime | None = None
    errors: str = Field("", description="The end of its error output")
    suggested_options: dict[str, int] = {}


class DiagnosisOut(AnswerOut):
    findings: list[FindingOut]


class ScriptOut(AnswerOut):
    directory: str
    path: str
    text: str
    is_as_submitted: bool = Field(description="If not, it is the file as it is now")


class OutputOut(AnswerOut):
    text: str = Field(description="The last 128 KiB")


def _own_entry(request: UserRequest, cluster: str, id: str) -> tuple[Viewer, QueueEntry]:
    viewer = watching_viewer(request)
    if not viewer.owns(entry := lookup.find(viewer, cluster, id)):
        raise PermissionDenied("That is only for the job's owner.")
    return viewer, entry


def _describe_diagnosis(found: Diagnosis, viewer: Viewer) -> tuple[dict[str, Any], Answer[Any]]:
    """Return the fields of one finding, and the query's answer that those fields depend on."""
    entry = found.entry
    finding: dict[str, Any] = {
        "id": entry.scheduler_id,
        "kind": "waiting" if found.is_waiting else "failed",
        "obstacle": found.obstacle,
        "summary": found.explanation.sentence,
        "advice": found.explanation.advice,
        "reason": entry.reason,
    }
    if details := found.details:
        finding |= {"analysis": details.explanation, "estimated_start": details.estimated_start}
        finding |= {"place": details.place, "place_among": details.place_among}
    if found.waiting_before is not None:
        among = "the queued jobs in its queue, in the order of submission"
        finding |= {"place": found.waiting_before + 1, "place_among": among}
    if found.is_waiting or not viewer.owns(entry):
        return finding, found.analysis or Answer(None)

    if larger := retrying.larger_request_for(entry, viewer.clusters[entry.cluster]):
        finding["suggested_options"] = {larger.option: larger.value}
    origin = origins.origin_of(entry, viewer)
    try:
        if origin.value:
            logs = origins.logs_of(entry, origin.value, viewer)
            errors = logs.end_of(Stream.ERRORS, LAST_LINES)
            finding["errors"], origin = (
                errors.text,
                replace(origin, problem=errors.caveat or origin.problem),
            )
    except ClusterError as problem:
        return finding, Answer(None, problem=str(problem))
    return finding, origin


@router.get("queue/{cluster}/{id}/diagnosis", response=DiagnosisOut)
def get_diagnosis(request: UserRequest, cluster: str, id: str) -> Any:
    """Explain why a job is waiting or has failed. A job that is doing well has no findings."""
    viewer = watching_viewer(request)
    diagnoses = diagnosis.diagnose(lookup.find(viewer, cluster, id), viewer)
    found = [_describe_diagnosis(each, viewer) for each in diagnoses]
    return answer_fields(*(answer for _, answer in found)) | {
        "findings": [each for each, _ in found]
    }


@router.get("queue/{cluster}/{id}/script", response=ScriptOut)
def get_script(request: UserRequest, cluster: str, id: str) -> Any:
    viewer, entry = _own_entry(request, cluster, id)
    answer = origins.origin_of(entry, viewer)
    origin, files = answer.value, connections.connect(cluster, request.user).files
    return answer_fields(answer) | {
        "directory": (origin and origin.directory) or entry.directory,
        "path": origin.script if origin else "",
        "text": origins.script_of(origin, files) if origin else "",
        "is_as_submitted": bool(origin and origin.script_text),
    }


@router.get("queue/{cluster}/{id}/output", response=OutputOut)
def get_output(request: UserRequest, cluster: str, id: str, stream: Stream = Stream.OUTPUT) -> Any:
    viewer, entry = _own_entry(request, cluster, id)
    has_spool = viewer.clusters[cluster].adapter_class.has(SpooledOutput)
    spooled: Answer[str] = Answer(None)
    if has_spool and entry.is_running and not entry.is_batch:
        spooled = topics.ask_about_job(entry, topics.SPOOLED[stream], viewer)
    answer = origins.origin_of(entry, viewer)
    text = spooled.value or ""
    if answer.value and not text:
        excerpt = origins.logs_of(entry, answer.value, viewer).end_of(stream)
        text, answer = excerpt.text, replace(answer, problem=excerpt.caveat or answer.problem)
    return answer_fields(answer, spooled) | {"text": text}


@router.put("queue/{cluster}/{id}/notify", response={204: None})
@auditing.exempt("It concerns only what the user is told.")
def watch_entry(request: UserRequest, cluster: str, id: str) -> Any:
    notifications.watch_entry(request.user, _own_entry(request, cluster, id)[1], True)
    return Status(204, None)


@router.delete("queue/{cluster}/{id}/notify", response={204: None})
@auditing.exempt("It concerns only what the user is told.")
def unwatch_entry(request: UserRequest, cluster: str, id: str) -> Any:
    notifications.watch_entry(request.user, _own_entry(request, cluster, id)[1], False)
    return Status(204, None)
