"""Moves many jobs to a project, and archives or unarchives them. No file is touched."""

from django.contrib.auth.models import User
from django.db import transaction

from jobs.composer.bulk import plans
from jobs.composer.bulk.plans import GONE, Plan
from jobs.composer.jobs import editing
from jobs.composer.models import Job, Project
from jobs.composer.projects import grouping
from jobs.pages import changes


def plan_archive(chosen: Plan, *, archived: bool) -> Plan:
    return chosen.narrowed(lambda job: _why_not_archive(job, archived))


@transaction.atomic
def archive(user: User, planned: Plan, *, archived: bool) -> Plan:
    present = plans.lock(user, planned)
    done = planned.narrowed(
        lambda job: _why_not_archive(present[job.pk], archived) if job.pk in present else GONE
    )
    _update(user, done, is_archived=archived)
    return done


@transaction.atomic
def move(user: User, planned: Plan, project: Project | None) -> Plan:
    present = plans.lock(user, planned)
    done = planned.narrowed(lambda job: "" if job.pk in present else GONE)
    _update(user, done, project=project and grouping.get(user, project.pk))
    return done


def _why_not_archive(job: Job, archived: bool) -> str:
    if job.is_archived == archived:
        return "The job is archived already." if archived else "The job is not archived."
    return editing.why_not_archive(job) if archived else ""


def _update(user: User, plan: Plan, **values: object) -> None:
    Job.objects.filter(pk__in=[job.pk for job in plan.jobs]).update(**values)
    changes.announce(changes.JOBS, user=user.pk)
