"""The template context that shows the fields of Job Options, with hints and suggestions."""

from collections.abc import Collection
from typing import Any

from django import forms
from django.contrib.auth.models import User

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.users import visibility
from jobs.composer.options.fields import FOLDED_FIELDS, MAIN_FIELDS, OptionFields


def field_context(
    form: forms.Form, names: Collection[str], user: User, cluster: Cluster
) -> dict[str, Any]:
    """Describe the named fields of a form for `composer/options/field.html`.

    The form needs the fields of `OptionFields`. Each field that has suggestions is linked to the
    `<datalist>` with the id `NAME-choices`, which the page makes from `suggestions`.
    """
    identity = user.identities.filter(cluster=cluster.id).first()
    shown = visibility.for_user(cluster, user)
    offered = {
        **shown.choices,
        "account": identity.accounts if identity else [],
        "queue": [queue["name"] for queue in shown.queues],
    }
    suggestions = {name: values for name, values in offered.items() if name in names}
    for name in suggestions:
        form.fields[name].widget.attrs["list"] = f"{name}-choices"

    folded = [_describe(form[name], cluster) for name in FOLDED_FIELDS if name in names]
    return {
        "main_fields": [_describe(form[name], cluster) for name in MAIN_FIELDS if name in names],
        "folded_fields": folded,
        "is_unfolded": any(each["is_set"] for each in folded),
        "suggestions": suggestions,
        "visible_queues": shown.queues,
        "default_account": identity.default_account if identity else "",
    }


def _describe(field: forms.BoundField, cluster: Cluster) -> dict[str, Any]:
    option = OptionFields.OPTION_NAMES.get(field.name, field.name)
    return {
        "field": field,
        "option": option,
        "help": cluster.adapter_class.options.hints.get(option, field.help_text),
        "is_supported": option in cluster.adapter_class.options,
        "is_set": field.value() not in (None, ""),
    }
