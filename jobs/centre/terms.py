"""Decides whether a user has yet to accept the centre's terms, and stores what they accept."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from jobs.centre import config
from jobs.centre.centre_file import Terms
from jobs.centre.models import Acceptance, TermsVersion
from jobs.prepared_queries import Prepared

CLOSED = (
    "The portal is closed until its admins mend its settings. "
    "Jobs that are queued or running go on."
)


class NotAccepted(Exception):
    """A browser's session may do nothing until its user has accepted the terms."""


def require_accepted(user: User) -> None:
    centre = config.current()
    if centre.is_closed:
        raise NotAccepted(CLOSED)
    if centre.terms and not _acceptance_keys(user.pk, centre.terms.version):
        raise NotAccepted(
            f"{centre.name} has new terms of use. "
            "Accept them in another tab, and this page will carry on."
        )


def acceptance_of(user: User, terms: Terms) -> Acceptance | None:
    return Acceptance.objects.filter(user=user, version=terms.version).first()


def keep_text(terms: Terms) -> None:
    """Store a text that is about to be shown, since the file may change before it is accepted."""
    TermsVersion.objects.get_or_create(pk=terms.version, defaults={"text": terms.text})


def accept(user: User, version: TermsVersion) -> bool:
    """Store that the user accepts this text, and return whether they had not done so before."""
    return Acceptance.objects.get_or_create(user=user, version=version)[1]


@Prepared
def _acceptance_keys(user_id: int, version: str) -> QuerySet[Acceptance, int]:
    return Acceptance.objects.filter(user=user_id, version=version).values_list("pk", flat=True)
