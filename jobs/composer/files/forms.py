"""The form that names a new or renamed file."""

from django import forms


class PathForm(forms.Form):
    name = forms.CharField(max_length=4096)
