"""Creates, renames and deletes projects, and finds a user's own. None of this touches a file."""

from itertools import count

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Lower

from jobs.composer.models import Job, Project
from jobs.pages import changes
from scheduler.model.errors import Conflict, NotFound, Refused, TooLarge

MAX_PROJECTS = 500
MAX_NAME_LENGTH = 200


def projects_of(user: User) -> QuerySet[Project]:
    return Project.objects.filter(owner=user).order_by(Lower("name"), "pk")


def get(user: User, project_id: int) -> Project:
    if project := projects_of(user).filter(pk=project_id).first():
        return project
    raise NotFound("You have no such project. It may have been deleted.")


@transaction.atomic
def create(user: User, name: str) -> Project:
    lock(user)
    if projects_of(user).count() >= MAX_PROJECTS:
        raise TooLarge(f"You can have {MAX_PROJECTS} projects. Delete one first.")
    changes.announce(changes.JOBS, user=user.pk)
    return Project.objects.create(owner=user, name=_checked(name, projects_of(user)))


@transaction.atomic
def create_numbered(user: User, name: str) -> Project:
    """Create a project, with a number after its name if the name is taken."""
    lock(user)
    taken, name = _names(projects_of(user)), " ".join(name.split())
    numbered = (f"{name[: MAX_NAME_LENGTH - 10]} ({number})" for number in count(2))
    while name.casefold() in taken:
        name = next(numbered)
    return create(user, name)


@transaction.atomic
def rename(project: Project, name: str) -> None:
    lock(project.owner)
    project.name = _checked(name, projects_of(project.owner).exclude(pk=project.pk))
    Project.objects.filter(pk=project.pk).update(name=project.name)
    changes.announce(changes.JOBS, user=project.owner_id)


@transaction.atomic
def delete(project: Project) -> None:
    """Delete the project. Its jobs stay, in no project."""
    lock(project.owner)
    project.delete()
    changes.announce(changes.JOBS, user=project.owner_id)


@transaction.atomic
def add_new_job(job: Job, project: Project | None) -> None:
    """Put a job that has just been made into a project, unless that was deleted meanwhile."""
    lock(job.owner)
    job.project = project and projects_of(job.owner).filter(pk=project.pk).first()
    Job.objects.filter(pk=job.pk).update(project=job.project)
    changes.announce(changes.JOBS, user=job.owner_id)


def lock(user: User) -> None:
    """Keep the user's projects as they are until the transaction ends."""
    User.objects.select_for_update(no_key=True).get(pk=user.pk)


def _checked(typed: str, others: QuerySet[Project]) -> str:
    name = " ".join(typed.split())
    if not name:
        raise Refused("Give the project a name.")
    if name.casefold() in _names(others):
        raise Conflict(f"You already have a project called “{name}”.")
    return name


def _names(projects: QuerySet[Project]) -> set[str]:
    return {name.casefold() for name in projects.values_list("name", flat=True)}
