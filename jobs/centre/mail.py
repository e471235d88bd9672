"""Names the portal as the sender of its e-mails."""

from email.utils import formataddr, parseaddr

from django.conf import settings

from jobs.centre import config


def sender() -> str:
    """Return the From header, with the centre's name unless JOBDECK_MAIL_FROM has one."""
    name, address = parseaddr(settings.DEFAULT_FROM_EMAIL)
    centre = config.current()
    if name or not (centre.has_own_name and address.isascii()):
        return str(settings.DEFAULT_FROM_EMAIL)
    return formataddr((centre.name, address))
