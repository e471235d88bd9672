"""The API's routes for an import from Open OnDemand."""

from datetime import datetime
from typing import Annotated, Any

from ninja import Field, Router, Schema, Status
from pydantic import ConfigDict, StringConstraints

from jobs import auditing
from jobs.composer.api.schemas import Text
from jobs.composer.models import OnDemandHome
from jobs.composer.ondemand import importing
from jobs.composer.ondemand.report import Report
from jobs.pages.responses import UserRequest

router = Router(tags=["jobs"])


class ImportSource(Schema):
    model_config = ConfigDict(extra="forbid")

    directory: Annotated[Text, StringConstraints(min_length=1)] = importing.USUAL_DIRECTORY


class ImportOut(Report):
    directory: str
    pending: bool = Field(description="It is under way. Ask again in a second")
    finished_at: datetime | None
    problem: str


def _describe_import(home: OnDemandHome) -> ImportOut:
    return ImportOut(
        **home.report,
        directory=home.directory,
        pending=home.is_pending,
        finished_at=home.finished_at,
        problem=home.problem,
    )


@router.post("clusters/{id}/ondemand-import", response={202: ImportOut})
@auditing.action("Import from OnDemand")
def start_import(request: UserRequest, id: str, source: ImportSource) -> Any:
    """Import your jobs and templates from Open OnDemand's Job Composer."""
    return Status(202, _describe_import(importing.request(request.user, id, source.directory)))


@router.get("clusters/{id}/ondemand-import", response=ImportOut)
def get_import(request: UserRequest, id: str) -> Any:
    return _describe_import(importing.latest(request.user, id))
