from django import forms


class PathForm(forms.Form):
    name = forms.CharField(max_length=4096)
