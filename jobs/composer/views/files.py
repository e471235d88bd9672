"""Gives the views of Files a job's directory, or a user's own template, to work in."""

from functools import partial

from django.contrib.auth.models import User
from django.urls import reverse

from jobs.clusters.connecting import connections
from jobs.composer import selectors
from jobs.composer.jobs import editing
from jobs.composer.own_templates import saving
from jobs.composer.views.jobs.heading import heading_context
from jobs.files.workspaces import Workspace
from jobs.pages import non_utf8


def of_job(user: User, job_id: int) -> Workspace:
    job = selectors.get_job(user, job_id)
    connection = connections.connect(job.cluster, user)
    return Workspace(
        user=user,
        connection=connection,
        folder=connection.folder(job.directory),
        address=reverse("composer:files", args=[job.pk]),
        first_path=job.script_path,
        script=job.script_path,
        frame="composer/jobs/frame.html",
        frame_context=partial(heading_context, job),
        checks_address=reverse("composer:checks", args=[job.pk]),
        follow_rename=partial(editing.follow_rename, job),
    )


def of_template(user: User, template_id: str) -> Workspace:
    template = saving.get(template_id, user)
    script = non_utf8.native(template.manifest.script)
    return Workspace(
        user=user,
        connection=connections.connect(template.source.cluster_id, user),
        folder=template.folder,
        address=reverse("composer:template-files", args=[template.id]),
        first_path=script,
        script=script,
        frame="composer/own_templates/frame.html",
        frame_context=lambda: {"template": template},
        follow_rename=partial(saving.follow_rename, template),
    )
