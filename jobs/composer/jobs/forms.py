"""The forms that choose a job's cluster and name, make a job from a directory, and edit a job."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.http import QueryDict

from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.composer.jobs.editing import Change
from jobs.composer.models import Job
from jobs.composer.options.fields import OptionFields
from jobs.pages.concurrent_edits import Edit


class ClusterForm(forms.Form):
    cluster = forms.ChoiceField()

    def __init__(self, data: Any, clusters: Iterable[Cluster], **keywords: Any) -> None:
        super().__init__(data, **keywords)
        choices = [(cluster.id, cluster.title) for cluster in clusters]
        self.fields["cluster"] = forms.ChoiceField(choices=choices)


class NameAndClusterForm(ClusterForm):
    """A form for a job's name and one of the user's clusters."""

    name = forms.CharField(max_length=200)


class DirectoryForm(NameAndClusterForm):
    path = forms.CharField(
        label="Directory",
        max_length=4096,
        help_text="On the cluster, such as ~/projects/benzene. You can also name a script.",
    )
    name = forms.CharField(
        max_length=200, required=False, help_text="The directory's or its manifest's, if left empty"
    )
    way = forms.ChoiceField(choices=[("copy", "copy"), ("in-place", "in-place")], initial="copy")


class JobOptionsForm(NameAndClusterForm, OptionFields):
    """The form of the Job Options tab, which saves only what the user has changed in it."""

    script = forms.CharField(required=False, max_length=4096, strip=False)

    def __init__(self, job: Job, data: QueryDict) -> None:
        stored = self.texts_of(job)
        typed = {name: str(data[name]) for name in self.base_fields if name in data}
        self.edit = Edit.posted(data, typed, stored)
        shown = stored | typed if data else None
        super().__init__(shown, registry.usable_by(job.owner), initial=stored)

    @classmethod
    def texts_of(cls, job: Job) -> dict[str, str]:
        options = {name: str(value) for name, value in cls.as_typed(job.options).items()}
        return {"name": job.name, "cluster": job.cluster, "script": job.script, **options}

    def clean(self) -> None:
        """Drop the errors of fields that the user has left alone, because those are not saved."""
        for name in self.errors.keys() - self.edit.changes.keys():
            del self.errors[name]

    def change(self) -> Change:
        """Return what the user has changed, or no change while the form has a mistake."""
        if not self.is_valid():
            return Change()
        values = {name: self.cleaned_data[name] for name in self.edit.changes}
        return Change(
            name=values.pop("name", None),
            script=values.pop("script", None),
            cluster=values.pop("cluster", None),
            options={self.OPTION_NAMES.get(name, name): values[name] for name in values},
        )
