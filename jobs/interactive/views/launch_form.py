"""An app's form, which launches a session or saves a preset."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.status import data_age
from jobs.composer.options.field_context import field_context
from jobs.composer.options.fields import OptionFields
from jobs.composer.parameters import form_values
from jobs.composer.parameters.form_values import FormValues
from jobs.interactive import audit_subjects, selectors
from jobs.interactive.catalog import app_list
from jobs.interactive.catalog.app_list import App
from jobs.interactive.catalog.declarations import STANDARD_NAMES
from jobs.interactive.forms import answers, limits, software
from jobs.interactive.forms.answers import Answers
from jobs.interactive.models import Preset
from jobs.interactive.sessions import launching
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest, go_to, page_or_fragment
from scheduler.model.errors import NotFound, Refused
from scheduler.model.requests import JobOptions

FIRST_FIELDS = ("time_limit", "cores", "memory", "gpus", "queue")


@require_http_methods(["GET", "POST"])
@auditing.action(audit_subjects.LAUNCH, only_if=lambda request: "launch" in request.GET)
def form(request: UserRequest, cluster_id: str, app_id: str) -> HttpResponse:
    """Show the form. A POST checks it, or with `?launch` or `?save` acts on it."""
    user = request.user
    cluster, app = registry.get(cluster_id, user), app_list.get(app_id, user)
    names = answers.option_fields(cluster)
    if request.method == "GET":
        first = _first_answers(request, cluster, app)
        typed, typed_options = first.values, OptionFields.as_typed(first.options)
        if "directory" in request.GET:
            typed = {**typed, "directory": request.GET["directory"]}
    else:
        typed, typed_options = form_values.posted(app.parameters, request.POST), request.POST.dict()
    fields = OptionFields({name: typed_options.get(name, "") for name in names})
    values = FormValues(app.parameters, typed, why_no_sweep="")
    allowed = limits.of_queue(user, cluster, str(fields.data.get("queue", "")).strip())
    options = fields.options() if fields.is_valid() else None
    for name, mistake in allowed.mistakes(options or JobOptions()).items():
        fields.add_error(name, mistake)

    is_acting = request.method == "POST" and bool({"launch", "save"} & set(request.GET))
    problem = ""
    if is_acting and options and not (fields.errors or values.problem):
        try:
            return _act(request, cluster, app, Answers(values.typed, options))
        except Refused as refusal:
            problem = non_utf8.readable(str(refusal))
    if is_acting:
        auditing.refused(auditing.INVALID)
    context = {
        "app": app,
        "cluster": cluster,
        "healths": data_age.watch([cluster]),
        "problem": problem or (is_acting and "Mend the fields that are marked."),
        "is_saving": is_acting,
        "limits": allowed,
        "has_room": options and allowed.has_room_for(options),
        "presets": answers.named_presets(user, cluster, app),
        "choices": software.choices_for(user, cluster, app),
        "module_word": software.module_word(app),
        "own_inputs": [each for each in values.all if each.parameter.name not in STANDARD_NAMES],
        "inputs": {each.parameter.name: each for each in values.all},
        **_option_context(field_context(fields, names, user, cluster), allowed),
    }
    return page_or_fragment(request, "interactive/form", context)


def _first_answers(request: UserRequest, cluster: Cluster, app: App) -> Answers:
    """Return the answers of `?preset` or of `?session`, or else the last ones."""
    user = request.user
    for preset in answers.named_presets(user, cluster, app):
        if str(preset.pk) == request.GET.get("preset"):
            return answers.of_preset(preset, app)
    if (number := request.GET.get("session", "")).isascii() and number.isdecimal():
        session = selectors.get_session(user, pk=int(number[:18]))
        return Answers(session.values, session.job.options).for_present_form(app)
    return answers.last_or_defaults(user, cluster, app)


def _act(request: UserRequest, cluster: Cluster, app: App, given: Answers) -> HttpResponse:
    if "launch" in request.GET:
        audit_subjects.record_launch(launching.launch(request.user, cluster, app, given))
        return go_to(request, reverse("interactive:page"))
    name = " ".join(request.POST.get("preset-name", "").replace("\0", "").split())
    if not 0 < len(name) <= 60:
        raise Refused("Give the preset a name of up to 60 characters.")
    preset = answers.save(request.user, cluster, app, given, name)
    messages.info(request, f"The preset “{name}” was saved.")
    return go_to(request, f"{request.path}?preset={preset.pk}")


def _option_context(context: dict[str, Any], allowed: limits.Limits) -> dict[str, Any]:
    """Put the usual fields first, with their limits as help, and fold the others away."""
    described = {x["field"].name: x for x in (*context["main_fields"], *context["folded_fields"])}
    for name, limit in allowed.as_text.items():
        if name in described:
            described[name]["help"] = f"Up to {limit}"
    first = [described.pop(name) for name in FIRST_FIELDS if name in described]
    is_unfolded = any(each["is_set"] for each in described.values())
    return context | {
        "main_fields": first,
        "folded_fields": list(described.values()),
        "is_unfolded": is_unfolded,
    }


@require_POST
@auditing.exempt("It concerns only what a form offers.")
def delete_preset(request: UserRequest, preset_id: int) -> HttpResponse:
    if not (preset := Preset.objects.filter(owner=request.user, pk=preset_id).first()):
        raise NotFound("That preset has been deleted already.")
    preset.delete()
    messages.info(request, f"The preset “{preset.name}” was deleted.")
    return go_to(request, reverse("interactive:form", args=[preset.cluster, preset.app]))
