from django.apps import AppConfig
from django.core import checks


class PortalConfig(AppConfig):
    name = "portal"

    def ready(self) -> None:
        from portal.celery import app
        from portal.checks import check_configuration

        app.set_default()
        checks.register(check_configuration)
