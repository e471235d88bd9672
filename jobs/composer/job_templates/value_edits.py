"""What a user has changed in a job's Values tab since opening it."""

from django.http import QueryDict

from jobs.composer.models import JobForm
from jobs.composer.parameters import form_values
from jobs.composer.parameters.declarations import Kind, lines_in
from jobs.pages.edits import Edit


def posted(form: JobForm, data: QueryDict) -> Edit:
    parameters = {each.name: each for each in form.parameters}

    def normalize(name: str, text: str) -> object:
        """A browser sends a value back in the spelling and the order of its field."""
        try:
            values = parameters[name].values(text)
        except ValueError:
            return lines_in(text)
        return sorted(values) if parameters[name].kind is Kind.CHOICE else values

    return Edit.posted(data, form_values.posted(form.parameters, data), form.typed, normalize)
