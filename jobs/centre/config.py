"""Gives the centre's current settings, which are read again whenever their file changes."""

from django.conf import settings

from jobs.centre import centre_file
from jobs.centre.centre_file import Centre


def current() -> Centre:
    file = settings.CENTRE_FILE
    return centre_file.read(file) if file.exists() else Centre()
