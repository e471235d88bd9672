"""Slows down whoever guesses passwords, without shutting out the account's owner.

Each attempt has a source, which is a browser that has signed in to the account before, or else the
network that the attempt comes from. A source that has failed too often must wait, and is told for
how long.
"""

import ipaddress
import math
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import Count, Max, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from portal.accounts.models import KnownAddress, PasswordFailure
from portal.accounts.sign_in import known_browsers
from scheduler.model.errors import Refused

Source = PasswordFailure.Source

COUNTED_FOR = timedelta(hours=1)
ADDRESS_KNOWN_FOR = timedelta(days=90)
WAIT_SECONDS = (15, 30, 60, 120)
FREE_FAILURES_PER_SOURCE = 5  # One source may fail this often on one account before it must wait.
# One source may fail this often on all accounts, since a campus can be behind one address.
FREE_FAILURES_PER_ADDRESS = 30
# All sources of one kind may together fail this often on one account.
FREE_FAILURES_PER_ACCOUNT = 30
MANY_SOURCES = 20


class MustWait(Refused):
    """The password was not tried, because too many have been wrong."""

    def __init__(self, seconds: int) -> None:
        self.seconds = seconds
        unit = "second" if seconds == 1 else "seconds"
        super().__init__(
            f"Too many attempts have failed, so this one was not checked. "
            f"Try again in {seconds} {unit}."
        )


def begin_attempt(request: HttpRequest, name: str, user: User | None) -> PasswordFailure:
    """Count an attempt as failed from its start, so that simultaneous guesses all count.

    `user` is the portal's user of that name, if there is one. Raise `MustWait` if it is too early
    for another attempt.
    """
    kind, source = _source_of(request, user)
    with transaction.atomic():
        _lock_failures()
        attempt = PasswordFailure(name_bucket=_bucket_of(name), source_kind=kind, source=source)
        if (seconds := (_allowed_at(attempt) - attempt.at).total_seconds()) > 0:
            raise MustWait(math.ceil(seconds))
        attempt.save()
    return attempt


def clear_failures(attempt: PasswordFailure) -> None:
    """Forget the failures of a source that has now given the account's right password."""
    PasswordFailure.objects.filter(name_bucket=attempt.name_bucket, source=attempt.source).delete()


def remember_address(request: HttpRequest, user: User) -> None:
    KnownAddress.objects.update_or_create(
        user=user, network=_network_of(request), defaults={"signed_in_at": timezone.now()}
    )


def forget_old() -> None:
    now = timezone.now()
    PasswordFailure.objects.filter(at__lt=now - COUNTED_FOR).delete()
    KnownAddress.objects.filter(signed_in_at__lt=now - ADDRESS_KNOWN_FOR).delete()


def _allowed_at(attempt: PasswordFailure) -> datetime:
    """Return the earliest time at which the recent failures allow this attempt."""
    recent = PasswordFailure.objects.filter(at__gt=attempt.at - COUNTED_FOR)
    of_source = recent.filter(source=attempt.source)
    of_pair = of_source.filter(name_bucket=attempt.name_bucket)
    # Each kind of source is counted separately, so strangers cannot use up the owner's attempts.
    of_account = recent.filter(name_bucket=attempt.name_bucket, source_kind=attempt.source_kind)
    budgets = [(of_pair, FREE_FAILURES_PER_SOURCE), (of_source, FREE_FAILURES_PER_ADDRESS)]
    # While only a few sources are guessing, the account's limit applies only to those that have
    # failed often. Once there are many, a new source may be a guesser too, and so shares the wait.
    has_many_sources = of_account.values("source").distinct().count() >= MANY_SOURCES
    if has_many_sources or of_pair.count() >= FREE_FAILURES_PER_SOURCE:
        budgets.append((of_account, FREE_FAILURES_PER_ACCOUNT))
    ends = (_end_of_wait(failures, free) for failures, free in budgets)
    return max(filter(None, ends), default=attempt.at)


def _end_of_wait(failures: QuerySet[PasswordFailure], free: int) -> datetime | None:
    found = failures.aggregate(count=Count("pk"), latest=Max("at"))
    if found["count"] < free:
        return None
    step = min(found["count"] - free, len(WAIT_SECONDS) - 1)
    latest: datetime = found["latest"]
    return latest + timedelta(seconds=WAIT_SECONDS[step])


def _source_of(request: HttpRequest, user: User | None) -> tuple[str, str]:
    if user and (browser := known_browsers.id_for(request, user)):
        return Source.KNOWN_BROWSER, browser
    network = _network_of(request)
    known = KnownAddress.objects.filter(signed_in_at__gt=timezone.now() - ADDRESS_KNOWN_FOR)
    is_known = user and known.filter(user=user, network=network).exists()
    return Source.KNOWN_ADDRESS if is_known else Source.OTHER_ADDRESS, network


def _network_of(request: HttpRequest) -> str:
    """Return the client's IPv4 address, or its IPv6 /64, since one machine can use a whole /64."""
    written = str(request.META.get("REMOTE_ADDR", ""))
    # Some proxies append the client's port, which differs for each connection.
    if written.startswith("["):
        written = written[1:].partition("]")[0]
    elif written.count(":") == 1:
        written = written.partition(":")[0]
    try:
        address = ipaddress.ip_address(written)
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def _bucket_of(name: str) -> int:
    """Return 16 bits of a keyed hash, which tell names apart but are too few to recover one.

    What is typed as a name may be a password, so it is not stored. It must still be counted just as
    an account's name is, or the waits would show which accounts exist.
    """
    digest = salted_hmac("password failures", name.lower(), algorithm="sha256").digest()
    return int.from_bytes(digest[:2])


def _lock_failures() -> None:
    """Wait for other attempts' transactions. SQLite has already waited when this one began."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext('jobdeck password failures'))")
