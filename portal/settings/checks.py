"""System checks, which stop Jobdeck from starting with a wrong configuration."""

from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Error
from django.core.exceptions import ImproperlyConfigured

from jobs.clusters.config import registry


def check_configuration(**_: Any) -> list[CheckMessage]:
    problems = []
    try:
        registry.configured()
    except ImproperlyConfigured as problem:
        problems.append(str(problem))
    if settings.SITE_TEMPLATES_DIR and not settings.SITE_TEMPLATES_DIR.is_dir():
        problems.append(
            f"JOBDECK_TEMPLATES_DIR: {settings.SITE_TEMPLATES_DIR} is not a directory. "
            "Name the folder that holds one directory for each template."
        )
    if settings.SITE and not settings.SITE.authority_key.exists():
        problems.append(
            f"The signing key {settings.SITE.authority_key} is missing. Make it with jobdeck "
            "authority, or give this process the same JOBDECK_DATA_DIR as the others."
        )
    return [Error(problem, id="jobdeck.E001") for problem in problems]
