"""Works out which values a user has changed in a job's Values tab since opening it."""

from django.http import QueryDict

from jobs.composer.models import JobForm
from jobs.composer.parameters import form_values
from jobs.composer.parameters.declarations import Kind, lines_in
from jobs.pages.concurrent_edits import Edit


def posted(form: JobForm, data: QueryDict) -> Edit:
    parameters = {each.name: each for each in form.parameters}

    def normalize(name: str, text: str) -> object:
        """Return a value in a form that can be compared.

        A browser sends it back in the spelling and the order of its field, which may differ from
        what is stored.
        """
        try:
            values = parameters[name].values(text)
        except ValueError:
            return lines_in(text)
        return sorted(values) if parameters[name].kind is Kind.CHOICE else values

    return Edit.posted(data, form_values.posted(form.parameters, data), form.typed, normalize)
