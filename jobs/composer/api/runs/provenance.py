"""The API's routes for a job's runs: what each recorded, their comparison, and running again."""

from datetime import UTC, datetime
from typing import Any, Literal

from ninja import Field, Query, Router, Schema, Status
from pydantic import ConfigDict

from jobs import auditing
from jobs.clusters.connecting import connections
from jobs.composer import selectors
from jobs.composer.api.schemas import JobOut, Key, RunFields, RunOut
from jobs.composer.audit_subjects import job_action
from jobs.composer.jobs import repeating
from jobs.composer.provenance import notes, produced_files
from jobs.composer.provenance.code_changes import FileDiff
from jobs.composer.provenance.comparison import Comparison
from jobs.composer.provenance.produced_files import Condition
from jobs.composer.provenance.run_facts import RunFacts
from jobs.pages import non_utf8
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.checks.analysis.named_software import SoftwareKind
from scheduler.model.errors import Conflict

router = Router(tags=["runs"])
RUN = "jobs/{int:id}/runs/{int:number}"


class SoftwareOut(Schema):
    kind: SoftwareKind
    name: str


class GitOut(Schema):
    repository: str
    commit: str | None = Field(description="Null before the first commit")
    branch: str | None = Field(description="Null if HEAD was detached")
    subject: str
    submodules: dict[str, str] = Field(description="The commit of each, by its path")
    has_changes: bool


class RunName(Schema):
    job: int
    number: int


class RunDetails(RunFields):
    job: int
    script: str
    script_text: str
    command: str
    values: dict[str, str | list[str]] = Field(description="A parameter of a sweep has a list")
    software: list[SoftwareOut] = Field(description="What the script names")
    git: GitOut | None
    code_problems: list[str] = Field(description="What could not be recorded of the code")
    elapsed_seconds: int | None
    peak_memory_bytes: int | None = Field(description="Of an array, that of its largest task")
    repeats: RunName | None = Field(description="The run that this one ran again as it was")


class RunChanges(Schema):
    model_config = ConfigDict(extra="forbid")

    note: str = Field(max_length=notes.MAX_LENGTH)


class FileDiffOut(Schema):
    path: str
    change: Literal["added", "removed", "changed"]
    diff: str = Field(description="In the unified form, without the file's name")
    remark: str = Field(description="Why there is no diff, or a change of mode")


class ProducedFileOut(Schema):
    path: str
    size: int
    modified_at: datetime
    condition: Condition
    now_at: str | None = Field(description="Where the run's version is, if it still exists")
    changed_by: RunName | None


class ProducedFiles(Items[ProducedFileOut]):
    is_partial: bool = Field(description="Whether the run may have produced more")


class Difference(Schema):
    name: str
    before: Any
    after: Any


class ComparisonOut(Schema):
    before: RunDetails
    after: RunDetails
    script_diff: str
    options: list[Difference]
    values: list[Difference]
    software: list[Difference]
    is_same_code: bool | None = Field(description="Apart from script_diff. Null if not known")
    files: list[FileDiffOut]
    problems: list[str]


class RepeatIn(Schema):
    model_config = ConfigDict(extra="forbid")

    restore: bool = Field(True, description="If false, refuse where a new job would be needed")
    submit: bool = Field(True, description="If false, only restore the code into a new job")


class RepeatOut(Schema):
    job: JobOut
    run: int | None = Field(description="The new run's number. Null if nothing was submitted")
    is_restored: bool = Field(description="Whether the job is a new one")
    not_restored: list[str] = Field(description="Paths that were never recorded, such as data")
    problems: list[str] = Field(description="Why the restored job was not submitted")


@router.get("jobs/{int:id}/runs", response=Items[RunOut])
def list_runs(request: UserRequest, id: int, window: Query[Window]) -> Any:
    return items(selectors.get_job(request.user, id).runs.defer("script_text"), window)


@router.get(RUN, response=RunDetails)
def get_run(request: UserRequest, id: int, number: int) -> Any:
    return _details(RunFacts(selectors.get_run(request.user, id, number)))


@router.patch(RUN, response=RunDetails)
@job_action("Change note")
def change_run(request: UserRequest, id: int, number: int, changes: RunChanges) -> Any:
    run = selectors.get_run(request.user, id, number)
    notes.save(run, changes.note)
    auditing.done(detail=f"Run {number}")
    return _details(RunFacts(run))


@router.get(f"{RUN}/code", response=Items[FileDiffOut])
def list_code(request: UserRequest, id: int, number: int, window: Query[Window]) -> Any:
    """List the uncommitted changes. Without a commit, every recorded file counts as added."""
    facts = RunFacts(selectors.get_run(request.user, id, number))
    if facts.snapshot is None:
        raise Conflict(facts.problems[0])
    return items(facts.changes, window, _file_diff)


@router.get(f"{RUN}/files", response=ProducedFiles)
def list_produced_files(request: UserRequest, id: int, number: int, window: Query[Window]) -> Any:
    """List the files that were written in the job's directory while the run ran."""
    run = selectors.get_run(request.user, id, number)
    connection = connections.connect(run.cluster, request.user)
    if (record := produced_files.record(run, connection)) is None:
        raise Conflict("A run's files are listed once it has ended.")
    page = items(produced_files.files_in(record), window)
    described = [
        {
            "path": non_utf8.portable(each.path),
            "size": each.size,
            "modified_at": datetime.fromtimestamp(each.modified, UTC),
            "condition": each.condition,
            "now_at": non_utf8.portable(each.place) or None,
            "changed_by": (by := each.changed_by) and {"job": by.job_id, "number": by.number},
        }
        for each in produced_files.as_they_are_now(run, page["items"], connection)
    ]
    return page | {"items": described, "is_partial": record.is_partial}


@router.get(f"{RUN}/comparison", response=ComparisonOut)
def compare_runs(
    request: UserRequest, id: int, number: int, run: Key, job: Key | None = None
) -> Any:
    """List what differs from this run to the run `run` of `job`, by default of the same job."""
    before = RunFacts(selectors.get_run(request.user, id, number))
    after = RunFacts(selectors.get_run(request.user, job or id, run))
    comparison = Comparison(before, after)
    return {
        "before": _details(before),
        "after": _details(after),
        "script_diff": _as_text(comparison.script_lines),
        "options": _differences(before.run.option_values, after.run.option_values),
        "values": _differences(_values(before), _values(after)),
        "software": _differences(_software(before), _software(after)),
        "is_same_code": comparison.code.is_same,
        "files": list(map(_file_diff, comparison.code.files)),
        "problems": comparison.code.problems,
    }


@router.post(f"{RUN}/again", response={201: RepeatOut, 202: RepeatOut})
@job_action("Run again")
def run_again(request: UserRequest, id: int, number: int, how: Query[RepeatIn]) -> Any:
    """Run it again as it was. The status is 201 if a job was restored but not submitted."""
    facts = RunFacts(selectors.get_run(request.user, id, number))
    repeat = repeating.repeat(facts, may_restore=how.restore, submit=how.submit)
    described = {
        "job": selectors.get_job(request.user, repeat.job.pk),
        "run": repeat.run.number if repeat.run else None,
        "is_restored": repeat.is_restored,
        "not_restored": list(map(non_utf8.portable, repeat.left_out)),
        "problems": list(repeat.problems),
    }
    return Status(202 if repeat.run else 201, described)


def _details(facts: RunFacts) -> dict[str, Any]:
    run, snapshot, original = facts.run, facts.snapshot, facts.run.repeats
    git = None
    if snapshot and snapshot.is_git:
        git = {
            "repository": snapshot.root,
            "commit": snapshot.commit or None,
            "branch": snapshot.branch or None,
            "subject": snapshot.subject,
            "submodules": dict(snapshot.submodules),
            "has_changes": bool(snapshot.files),
        }
    return RunOut.from_orm(run).model_dump() | {
        "job": run.job_id,
        "script": run.script,
        "script_text": run.script_text,
        "command": run.command,
        "values": _values(facts),
        "software": facts.software,
        "git": non_utf8.throughout(git, non_utf8.portable),
        "code_problems": list(map(non_utf8.readable, facts.problems)),
        "elapsed_seconds": facts.elapsed_seconds,
        "peak_memory_bytes": facts.peak_memory_bytes,
        "repeats": original and {"job": original.job_id, "number": original.number},
    }


def _values(facts: RunFacts) -> dict[str, str | list[str]]:
    return {name: each if len(each) > 1 else each[0] for name, each in facts.values.items()}


def _software(facts: RunFacts) -> dict[str, list[str]]:
    return {kind.value: names for kind, names in facts.software_by_kind.items()}


def _differences(before: dict[str, Any], after: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"name": name, "before": before.get(name), "after": after.get(name)}
        for name in before | after
        if before.get(name) != after.get(name)
    ]


def _file_diff(file: FileDiff) -> dict[str, str]:
    return {
        "path": non_utf8.portable(file.path),
        "change": file.change,
        "diff": _as_text(file.lines),
        "remark": file.remark,
    }


def _as_text(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
