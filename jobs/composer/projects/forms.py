"""The forms that name a project, and that choose one for jobs."""

from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.http import QueryDict

from jobs.composer.models import Project
from jobs.composer.projects import grouping
from jobs.pages.responses import cleaned


class ProjectForm(forms.Form):
    name = forms.CharField(max_length=grouping.MAX_NAME_LENGTH)


class ProjectChoice(forms.Form):
    """A choice of one of the user's projects, or of none."""

    def __init__(self, data: Any, user: User, **keywords: Any) -> None:
        super().__init__(data, **keywords)
        self.fields["project"] = forms.ModelChoiceField(
            grouping.projects_of(user),
            required=False,
            empty_label="No project",
            error_messages={
                "invalid_choice": "You have no such project. It may have been deleted."
            },
        )


def chosen_project(data: QueryDict, user: User) -> Project | None:
    project: Project | None = cleaned(ProjectChoice(data, user))["project"]
    return project
