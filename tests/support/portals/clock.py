"""Lets time pass for who may use a site, by moving what the database says into the past."""

from datetime import timedelta

from django.apps import apps
from django.db.models import DateTimeField, F


def time_passes(**length):
    for label in ("auth", "accounts", "clusters"):
        for model in apps.get_app_config(label).get_models():
            moments = [each.name for each in model._meta.fields if isinstance(each, DateTimeField)]
            model.objects.update(**{name: F(name) - timedelta(**length) for name in moments})
