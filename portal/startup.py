"""What every way of starting Jobdeck does first."""

import os
import sys
from collections.abc import Sequence

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command, execute_from_command_line
from filelock import FileLock


def set_up_django() -> None:
    """Load the settings, or exit with what is wrong with them."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "portal.settings"
    try:
        django.setup()
    except ImproperlyConfigured as problem:
        sys.exit(f"Error: {problem}")


def manage(argv: Sequence[str]) -> None:
    set_up_django()
    execute_from_command_line(list(argv))


def migrate() -> None:
    with FileLock(settings.DATA_DIR / "migrate.lock"):
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
