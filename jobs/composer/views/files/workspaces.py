"""Lets the same file views serve both a job's directory and a user's own template."""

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
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest
from scheduler.workspace.folder import Folder


@dataclass(frozen=True)
class Workspace:
    """A folder that the file views work in, with what its page needs."""

    folder: Folder
    cluster_id: str
    address: str  # This is the address of the file page. The other file routes are below it.
    script: str
    frame: str  # This is the Django template that the file page extends.
    frame_context: Callable[[], dict[str, Any]]
    checks_address: str = ""  # The editor posts the script to this address to have it checked.
    follow_rename: Callable[[str, str], None] = lambda path, new_path: None


def _of_job(request: UserRequest, job_id: int) -> Workspace:
    job = selectors.get_job(request.user, job_id)
    return Workspace(
        folder=directories.folder_of(job),
        cluster_id=job.cluster,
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
        cluster_id=template.source.cluster_id,
        address=reverse("composer:template-files", args=[template.id]),
        script=non_utf8.native(template.manifest.script),
        frame="composer/own_templates/frame.html",
        frame_context=lambda: {"template": template},
        follow_rename=partial(saving.follow_rename, template),
    )


def in_workspace(
    view: Callable[[UserRequest, Workspace, str], HttpResponseBase],
) -> Callable[..., HttpResponseBase]:
    """Decorate `view` so that it gets the route's workspace and the query string's `path`."""

    @wraps(view)
    def resolve(request: UserRequest, job_id: int = 0, template_id: str = "") -> HttpResponseBase:
        workspace = _of_template(request, template_id) if template_id else _of_job(request, job_id)
        return view(request, workspace, non_utf8.native(request.GET.get("path", "")))

    return resolve
