"""The answers to an app's form, and those that a user starts from."""

from dataclasses import dataclass, replace

from django.contrib.auth.models import User

from jobs.clusters.config.cluster_config import Cluster
from jobs.composer.models import loaded_options, stored_options
from jobs.composer.options.fields import FOLDED_FIELDS, MAIN_FIELDS, OptionFields
from jobs.composer.parameters.form_values import FormValues, TypedValues
from jobs.interactive.catalog.app_list import App
from jobs.interactive.forms import limits, software
from jobs.interactive.models import Preset
from scheduler.model.errors import Conflict
from scheduler.model.requests import JobOptions

MAX_PRESETS = 20
NOT_FOR_APPS = ("array", "script_arguments", "continue_times", "warning")


@dataclass(frozen=True)
class Answers:
    values: TypedValues
    options: JobOptions

    def form_values(self, app: App) -> FormValues:
        return FormValues(app.parameters, self.values, why_no_sweep="")

    def for_present_form(self, app: App) -> "Answers":
        """Drop the values of the parameters that the app has lost since they were saved."""
        names = {each.name for each in app.parameters}
        return replace(self, values={k: v for k, v in self.values.items() if k in names})


def option_fields(cluster: Cluster) -> list[str]:
    """Return the names of the fields of Job Options that an app can have on the cluster."""
    return [
        name
        for name in (*MAIN_FIELDS, *FOLDED_FIELDS)
        if name not in NOT_FOR_APPS
        and OptionFields.OPTION_NAMES.get(name, name) in cluster.adapter_class.options
    ]


def defaults(user: User, cluster: Cluster, app: App, queue: str = "") -> Answers:
    """Return the manifest's answers, fitted to the cluster and to the software that is there."""
    taken = {OptionFields.OPTION_NAMES.get(name, name) for name in option_fields(cluster)}
    asked = stored_options(app.template.manifest.options) | ({"queue": queue} if queue else {})
    options = loaded_options({name: each for name, each in asked.items() if name in taken})
    values = {each.name: each.default for each in app.parameters}
    if not (values["environment"] or values["modules"]):
        values |= software.choices_for(user, cluster, app).best
    return Answers(values, limits.of_queue(user, cluster, options.queue).fitted(options))


def last_or_defaults(user: User, cluster: Cluster, app: App) -> Answers:
    last = Preset.objects.filter(owner=user, cluster=cluster.id, app=app.id, name="").first()
    return of_preset(last, app) if last else defaults(user, cluster, app)


def of_preset(preset: Preset, app: App) -> Answers:
    return Answers(preset.values, loaded_options(preset.option_values)).for_present_form(app)


def named_presets(user: User, cluster: Cluster, app: App) -> list[Preset]:
    presets = Preset.objects.filter(owner=user, cluster=cluster.id, app=app.id)
    return list(presets.exclude(name=""))


def save(user: User, cluster: Cluster, app: App, answers: Answers, name: str = "") -> Preset:
    """Keep the answers under a name, or without one as the last answers."""
    others = [each for each in named_presets(user, cluster, app) if each.name != name]
    if name and len(others) >= MAX_PRESETS:
        raise Conflict(f"You can have {MAX_PRESETS} presets for an app. Delete one first.")
    kept = {"values": dict(answers.values), "option_values": stored_options(answers.options)}
    return Preset.objects.update_or_create(
        owner=user, cluster=cluster.id, app=app.id, name=name, defaults=kept
    )[0]
