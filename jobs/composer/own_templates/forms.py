"""The forms that name and describe a user's template, and that add a shared folder."""

from collections.abc import Iterable
from typing import Any

from django import forms

from jobs.composer.jobs.forms import ClusterForm
from jobs.composer.models import SharedFolder


class TemplateForm(forms.Form):
    name = forms.CharField(max_length=200)
    category = forms.CharField(
        required=False, max_length=200, help_text="Such as Chemistry. Put commas between several."
    )
    notes = forms.CharField(
        required=False,
        max_length=10_000,
        widget=forms.Textarea(attrs={"rows": 5}),
        help_text="Shown in the gallery. Markdown works.",
    )

    def clean_notes(self) -> str:
        return str(self.cleaned_data["notes"]).replace("\r\n", "\n")


class NewTemplateForm(TemplateForm):
    def __init__(self, data: Any, shared: Iterable[SharedFolder], **keywords: Any) -> None:
        super().__init__(data, **keywords)
        choices = [("", "Your templates"), *((each.source_id, str(each)) for each in shared)]
        # This field holds the id of a template source.
        self.fields["shelf_id"] = forms.ChoiceField(
            label="Keep it in", choices=choices, required=False
        )


class SharedFolderForm(ClusterForm):
    path = forms.CharField(
        label="Add a folder", max_length=1000, help_text="Such as /projects/chem/templates"
    )
