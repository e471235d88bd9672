"""The file pages serve both a job's directory and a user's own template."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

from django.http import HttpResponseBase
from django.urls import reverse

from jobs.composer import selectors
from jobs.composer.files import directories
from jobs.composer.jobs import editing
from jobs.composer.own_templates import saving
from jobs.composer.views.jobs.heading import heading_context
from jobs.pages import names
from jobs.pages.responses import UserRequest
from scheduler.workspace.folder import Folder


@dataclass(frozen=True)
class Workspace:
    folder: Folder
    address: str  # of its file page, below which the other file routes are
    script: str
    frame: str  # the page template that the file page extends
    frame_context: Callable[[], dict[str, Any]]
    checks_address: str = ""  # where the editor has the script checked
    follow_rename: Callable[[str, str], None] = lambda path, new_path: None


def _of_job(request: UserRequest, job_id: int) -> Workspace:
    job = selectors.get_job(request.user, job_id)
    return Workspace(
        folder=directories.folder_of(job),
        address=reverse("composer:files", args=[job.pk]),
        script=job.script_path,
        frame="composer/jobs/frame.html",
        frame_context=partial(heading_context, job),
        checks_address=reverse("composer:checks", args=[job.pk]),
        follow_rename=partial(editing.follow_rename, job),
    )


def _of_template(request: UserRequest, template_id: str) -> Workspace:
    template = saving.get(template_id, request.user)
    return Workspace(
        folder=template.folder,
        address=reverse("composer:template-files", args=[template.id]),
        script=names.native(template.manifest.script),
        frame="composer/own_templates/frame.html",
        frame_context=lambda: {"template": template},
        follow_rename=partial(saving.follow_rename, template),
    )


def in_workspace(
    view: Callable[[UserRequest, Workspace, str], HttpResponseBase],
) -> Callable[..., HttpResponseBase]:
    """Gives `view` the workspace that the route names, and the query's `path` within it."""

    @wraps(view)
    def resolve(request: UserRequest, job_id: int = 0, template_id: str = "") -> HttpResponseBase:
        workspace = _of_template(request, template_id) if template_id else _of_job(request, job_id)
        return view(request, workspace, names.native(request.GET.get("path", "")))

    return resolve
