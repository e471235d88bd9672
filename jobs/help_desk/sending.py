"""Sends a message to the help desk, at most once.

This is done within the request, so that the user learns what the mail server said while their text
is still on the screen, and so that the text need not be stored.
"""

import logging
import smtplib
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User
from django.core.mail import EmailMessage, get_connection
from django.core.mail.backends.base import BaseEmailBackend
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from jobs.background import limits
from jobs.centre import config
from jobs.centre.mail import sender
from jobs.help_desk.message import Message
from jobs.help_desk.models import HelpRequest
from scheduler.model.errors import Conflict, Refused, TooLarge, Unreachable

logger = logging.getLogger(__name__)

MAX_CHARACTERS = 250_000
LIMITS = {"an hour": (timedelta(hours=1), 5), "a day": (timedelta(days=1), 20)}
# A message that is still being sent after this long belongs to a request that was cut short.
SENT_WITHIN = timedelta(minutes=3)
KEPT_FOR = timedelta(days=30)
MAY_HAVE_ARRIVED = (
    "The mail server did not confirm the message, so it may or may not have arrived. "
    "Press Send to send it again."
)


class AlreadySent(Exception):
    """The help desk already has this very message."""


class PageUsedUp(Conflict):
    """This page has sent another message, or may have. It needs a new token to send one more."""


def desk_address() -> str:
    return config.current().help_desk or ""


def can_send() -> bool:
    return bool(settings.MAIL_DOMAIN and desk_address())


def send(user: User, token: UUID, message: Message, reply_to: str) -> None:
    """Raise `Refused` if nothing was sent, and `Unreachable` if it may have been."""
    if not can_send():
        raise Refused("This portal no longer sends e-mail to a help desk.")
    if len(message.text) > MAX_CHARACTERS:
        raise TooLarge(
            f"It has {len(message.text):,} characters, and may have {MAX_CHARACTERS:,}. "
            "Shorten a section, or leave one out."
        )
    email = EmailMessage(
        message.subject, message.text, sender(), [desk_address()], reply_to=[reply_to]
    )
    stored = HelpRequest.objects.filter(pk=_claim(user, token, message.digest).pk)
    try:
        _deliver(email)
    except Refused:
        stored.delete()
        raise
    except Unreachable:
        stored.update(status=HelpRequest.Status.UNKNOWN)
        raise
    stored.update(status=HelpRequest.Status.SENT)


@transaction.atomic
def _claim(user: User, token: UUID, digest: str) -> HelpRequest:
    """Store that the message is being sent, unless it is a repeat or one too many."""
    User.objects.select_for_update(no_key=True).get(pk=user.pk)
    own, now = HelpRequest.objects.filter(user=user), timezone.now()
    for earlier in own.filter(Q(token=token) | Q(digest=digest)).order_by("-pk"):
        is_sent = earlier.status == HelpRequest.Status.SENT
        if is_sent and earlier.digest == digest:
            raise AlreadySent
        if earlier.status == HelpRequest.Status.SENDING and now - earlier.created_at < SENT_WITHIN:
            raise Conflict("It is being sent already. Press Send in a moment to see how that went.")
        if earlier.token == token:
            raise PageUsedUp(
                "This page has already sent a message, without your latest changes. "
                "Press Send to send this one as well."
                if is_sent
                else MAY_HAVE_ARRIVED
            )
    for words, (period, most) in LIMITS.items():
        if own.filter(created_at__gt=now - period).count() >= most:
            raise Refused(
                f"You have sent {most} messages within {words}, which is the most that Jobdeck "
                "sends. To add to one of them, reply to the help desk's answer."
            )
    return HelpRequest.objects.create(user=user, token=token, digest=digest)


def _deliver(email: EmailMessage) -> None:
    limits.note_waiting()
    connection = get_connection()
    try:
        _open(connection)
        connection.send_messages([email])
    except (smtplib.SMTPResponseException, smtplib.SMTPRecipientsRefused) as problem:
        logger.warning("The mail server refused a message to the help desk: %s", problem)
        raise Refused(f"The mail server refused it: {_words_of(problem)}") from None
    except ValueError:
        raise Refused("An address cannot be written into an e-mail.") from None
    except OSError as problem:
        logger.warning("A message to the help desk was not confirmed: %s", problem)
        raise Unreachable(MAY_HAVE_ARRIVED) from None
    finally:
        with suppress(OSError):  # The server has answered by now, or never will.
            connection.close()


def _open(connection: BaseEmailBackend) -> None:
    try:
        connection.open()
    except OSError as problem:
        logger.warning("The mail server cannot be used: %s", problem)
        raise Refused(f"The mail server cannot be used: {_words_of(problem)}") from None


def _words_of(problem: OSError) -> str:
    if isinstance(problem, smtplib.SMTPRecipientsRefused):
        problem = smtplib.SMTPResponseException(*next(iter(problem.recipients.values())))
    if isinstance(problem, smtplib.SMTPResponseException):
        said = problem.smtp_error
        text = said.decode(errors="replace") if isinstance(said, bytes) else said
        return f"{problem.smtp_code} {text[:500]}"
    return problem.strerror or str(problem)


def forget_old() -> None:
    HelpRequest.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
