"""The API's routes that look before a job is made: a directory's scripts, and a copy's files."""

from typing import Annotated, Any, Literal

from ninja import Field, Query, Router, Schema
from pydantic import StringConstraints

from jobs.clusters.connecting import connections
from jobs.composer import selectors
from jobs.composer.api.job_templates import ParameterOut
from jobs.composer.api.schemas import Text
from jobs.composer.copies import file_choice, job_copies
from jobs.composer.copies.contents import Contents
from jobs.composer.copies.file_choice import Row
from jobs.composer.files.found_scripts import ScriptKind
from jobs.composer.jobs import existing_directories
from jobs.pages import non_utf8
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.workspace.folder import normalize

router = Router(tags=["jobs"])

Path = Annotated[Text, StringConstraints(min_length=1)]


class FoundScriptOut(Schema):
    path: str
    kind: ScriptKind


class ScriptsOut(Items[FoundScriptOut]):
    is_partial: bool = Field(description="Whether the directory was too large to search whole")
    directory: str = Field(description="The directory that was named, or the script's project")
    script: str = Field(description="The script that was named, or else the likeliest")
    manifest: str = Field(description="The manifest for that script, if it has one")
    parameters: list[ParameterOut]


class CopiedOut(Schema):
    path: str
    kind: Literal["file", "directory", "link"]
    files: int | None = Field(description="Null for a left-out folder that was not measured")
    size: int | None
    required: bool
    left_out: str = Field(description="Why a copy does not take it unless it is included")


@router.get("clusters/{id}/scripts", response=ScriptsOut)
def list_scripts(
    request: UserRequest, id: str, window: Query[Window], path: Path, script: Text = ""
) -> Any:
    """List the job scripts in a directory, or in the project of the script at `path`."""
    existing = existing_directories.find(connections.connect(id, request.user), path, script=script)
    if existing.is_path_a_script:
        existing = existing.run_in(existing.project_root)
    manifest = existing.manifest
    return items(existing.found.scripts, window) | {
        "is_partial": existing.found.is_partial,
        "directory": existing.folder.root,
        "script": non_utf8.portable(existing.script),
        "manifest": non_utf8.portable(manifest.path) if manifest else "",
        "parameters": manifest.keys.parameters if manifest else [],
    }


@router.get("clusters/{id}/copy-preview", response=Items[CopiedOut])
def preview_directory_copy(
    request: UserRequest,
    id: str,
    window: Query[Window],
    path: Path,
    script: Text = "",
    folder: Text = "",
) -> Any:
    """List what a copy of a directory would take and leave out, one folder at a time."""
    existing = existing_directories.find(connections.connect(id, request.user), path, script=script)
    return _listed(existing.contents(), folder, window)


@router.get("jobs/{int:id}/copy-preview", response=Items[CopiedOut])
def preview_job_copy(
    request: UserRequest, id: int, window: Query[Window], cluster: Text = "", folder: Text = ""
) -> Any:
    """List what a copy of a job would take and leave out, one folder at a time."""
    job = selectors.get_job(request.user, id)
    target = connections.connect(cluster or job.cluster, request.user)
    return _listed(job_copies.of_job(job, target), folder, window)


def _listed(contents: Contents, folder: str, window: Window) -> dict[str, Any]:
    rows = file_choice.sizes_in(contents, normalize(non_utf8.native(folder)))
    return items(rows, window, _describe)


def _describe(row: Row) -> dict[str, Any]:
    assert row.item
    return {
        "path": non_utf8.portable(row.name),
        "kind": row.item.entry.kind.value,
        "files": row.extent and row.extent.files,
        "size": row.extent and row.extent.size,
        "required": row.item.is_required,
        "left_out": "" if row.item.is_kept else row.item.reason,
    }
