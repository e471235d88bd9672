"""The API's routes for a job's checks and dry run, and for the user's default account."""

from datetime import datetime
from typing import Any

from ninja import Field, Query, Router, Schema
from pydantic import ConfigDict

from jobs import auditing
from jobs.active.api.schemas import AnswerOut, answer_fields
from jobs.clusters.config import registry
from jobs.composer import selectors
from jobs.composer.api.schemas import Text, Word
from jobs.composer.audit_subjects import job_action
from jobs.composer.checks import dry_run, dry_run_cache, previews
from jobs.composer.options import defaults
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest

router = Router(tags=["checks"])


class FixOut(Schema):
    id: str
    label: str


class CheckFindingOut(Schema):
    """A problem that the checks have found in a job's script or options."""

    line: int | None = Field(description="In the script, from 1")
    option: str | None = Field(description="The job option that it concerns")
    message: str
    fix: FixOut | None


class Findings(Items[CheckFindingOut]):
    note: str = Field(description="What could not be checked, such as when the scheduler is silent")


class ChosenFix(Schema):
    model_config = ConfigDict(extra="forbid")

    id: Text


class Defaults(Schema):
    model_config = ConfigDict(extra="forbid")

    account: Word = Field(description="For jobs that name none. Empty for the scheduler's choice")


@router.get("jobs/{int:id}/checks", response=Findings)
def list_findings(request: UserRequest, id: int, window: Query[Window]) -> Any:
    checks = previews.check(selectors.get_job(request.user, id), dry_run_cache.API)
    return items(checks.findings, window) | {"note": checks.report.note}


@router.post("jobs/{int:id}/checks/fix", response=Findings)
@job_action("Fix job")
def apply_fix(request: UserRequest, id: int, fix: ChosenFix, window: Query[Window]) -> Any:
    """Apply the fix that a finding offers, and return the findings that remain."""
    previews.apply_fix(
        previews.check(selectors.get_job(request.user, id), dry_run_cache.API), fix.id
    )
    auditing.done()
    return list_findings(request, id, window)


@router.get("clusters/{id}/defaults", response=Defaults)
def get_defaults(request: UserRequest, id: str) -> Any:
    return {"account": defaults.default_account(request.user, registry.get(id, request.user))}


@router.put("clusters/{id}/defaults", response=Defaults)
@auditing.action("Set default account")
def set_defaults(request: UserRequest, id: str, chosen: Defaults) -> Any:
    defaults.set_default_account(request.user, registry.get(id, request.user), chosen.account)
    auditing.done(auditing.Subject(cluster=id))
    return chosen


# A dry run's result. The name of this class is that of a schema in openapi.json.
class TrialOut(AnswerOut):
    accepted: bool | None
    words: str
    objections: list[str] = Field(description="Why it would be accepted, but not start")
    caveat: str = Field(description="What the answer leaves open")
    estimated_start: datetime | None


@router.get("jobs/{int:id}/dry-run", response=TrialOut, tags=["jobs"])
def get_dry_run(request: UserRequest, id: int) -> Any:
    answer = dry_run.request(selectors.get_job(request.user, id))
    result = answer.value
    return answer_fields(answer) | {
        "accepted": result and result.is_accepted,
        "words": result.words if result else "",
        "objections": [each.message for each in result.objections] if result else [],
        "caveat": result.caveat if result else "",
        "estimated_start": result and result.estimated_start,
    }
