"""Creates all the jobs of a chain from a template that has steps, or none of them."""

import posixpath
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack

from django.contrib.auth.models import User
from django.db import transaction

from jobs.clusters.connecting.connections import Connection
from jobs.composer.chains import prerequisites
from jobs.composer.files import directories, own_folders
from jobs.composer.files.directories import UnstoredDirectory
from jobs.composer.job_templates import steps
from jobs.composer.job_templates.catalog import Template
from jobs.composer.job_templates.script_values import FilledTemplate
from jobs.composer.job_templates.steps import Step
from jobs.composer.jobs import creation
from jobs.composer.models import Job, Project, stored_options
from jobs.composer.parameters.form_values import TypedValues
from jobs.composer.projects import grouping
from jobs.pages import changes
from scheduler.model.errors import Refused


class _NewJob:
    """A step's job and form, before they are stored."""

    def __init__(
        self, user: User, connection: Connection, template: Template, step: Step, typed: TypedValues
    ) -> None:
        self.step = step
        self.filled = FilledTemplate(template.of_step(step), connection.cluster, typed)
        if problem := self.filled.form_values.problem:
            raise Refused(f"In the step “{step.manifest.name}”: {problem}")
        self.form = self.filled.form()
        self.job = Job(
            owner=user,
            name=step.manifest.name,
            cluster=connection.cluster.id,
            script=self.filled.script,
            starts_beside_script=self.filled.template.starts_beside_script,
            option_values=stored_options(self.filled.options(step.manifest.options)),
        )
        for after in step.after.values():
            prerequisites.validate(self.job, after, self.job)
        # This directory of the template is copied for the job.
        self.copied = steps.outermost(step.directory, (each.directory for each in template.steps))

    @property
    def inner_directory(self) -> str:
        """The job's directory within the copy."""
        return self.step.directory.removeprefix(self.copied).lstrip("/")


def values_by_step(template: Template, typed: TypedValues) -> dict[str, TypedValues]:
    """Sort values that are named as STEP.PARAMETER by their step."""
    by_step: dict[str, dict[str, str]] = {step.key: {} for step in template.steps}
    for name, text in typed.items():
        key, _, parameter = name.partition(".")
        if key not in by_step or not parameter:
            raise Refused(
                f"Name “{name[:80]}” as STEP.PARAMETER. The steps are {', '.join(by_step)}."
            )
        by_step[key][parameter] = text
    return {**by_step}


def from_template(
    user: User,
    template: Template,
    *,
    name: str = "",
    cluster_id: str = "",
    typed: Mapping[str, TypedValues],
    project: Project | None = None,
) -> list[Job]:
    """Return the chain's new jobs, in order. Without a project, they get a new one of this name."""
    connection = creation.connection_for(user, template, cluster_id)
    new_jobs = [
        _NewJob(user, connection, template, step, typed.get(step.key, {}))
        for step in template.steps
    ]
    sharing: dict[str, list[_NewJob]] = {}
    for each in new_jobs:
        sharing.setdefault(each.copied, []).append(each)
    name = name or template.manifest.name
    roots, forgets = {}, []
    with ExitStack() as unstored:
        for copied, members in sharing.items():
            folder, forget = unstored.enter_context(
                _directory_for(members, connection, template, name)
            )
            roots[copied] = folder.root
            forgets.append(forget)
        with transaction.atomic():
            grouping.lock(user)
            project = (
                grouping.get(user, project.pk) if project else grouping.create_numbered(user, name)
            )
            _store(new_jobs, roots, project)
            for forget in forgets:
                forget()
    changes.announce(changes.JOBS, user=user.pk)
    return [each.job for each in new_jobs]


def _directory_for(
    members: Sequence[_NewJob], connection: Connection, template: Template, chain_name: str
) -> AbstractContextManager[UnstoredDirectory]:
    """Return the context that makes the one directory which these jobs share."""
    first, written = members[0], {}
    with_form = [each for each in members if each.form]
    for each in members:
        each.job.token = first.job.token
        if each.form and len(with_form) > 1:
            # Otherwise the forms could overwrite each other's values and results.
            each.form.own_folder = own_folders.new_name(each.job.name)
        else:
            for path, text in each.filled.files.items():
                written[posixpath.join(each.inner_directory, path)] = text
    source = template.folder_at(first.copied)
    return directories.unstored_job_directory(
        connection,
        Job(
            owner=first.job.owner,
            token=first.job.token,
            name=chain_name if len(members) > 1 else first.job.name,
            script=posixpath.join(first.inner_directory, first.job.script),
        ),
        source,
        creation.files_of_template(source, written),
        written,
        ignore_parents=template.is_for_everyone,
    )


def _store(new_jobs: Sequence[_NewJob], roots: Mapping[str, str], project: Project) -> None:
    stored: dict[str, Job] = {}
    for each in new_jobs:
        job, root = each.job, roots[each.copied]
        job.directory = posixpath.join(root, each.inner_directory).rstrip("/")
        job.project = project
        job.save()
        job.made_directories.create(cluster=job.cluster, path=root)
        if each.form:
            each.form.job = job
            each.form.save()
        prerequisites.add(job, [(after, stored[key]) for key, after in each.step.after.items()])
        stored[each.step.key] = job
