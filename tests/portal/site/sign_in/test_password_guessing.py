"""Wrong passwords slow their sender and not the owner, and what was typed is not kept."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection
from django.db.models import F
from django.test import Client
from django.utils import timezone

from portal.accounts.models import AuditEvent, KnownAddress, PasswordFailure
from portal.accounts.sign_in import throttling
from portal.workers import tasks
from scheduler.transports.ssh import SshTransport
from tests.support.portals.in_process import words
from tests.support.servers.sshd import PASSWORDS

pytestmark = pytest.mark.also_on_postgresql

GUESSER, ELSEWHERE, HOME = "192.0.2.1", "192.0.2.2", "192.0.2.3"
SIGNED_IN, WRONG, WAIT = 302, 403, 429


def attempt(name, password, address, browser=None):
    form = {"name": name, "password": password}
    return (browser or Client()).post("/sign-in/", form, REMOTE_ADDR=address)


def guess(address=GUESSER, name="ada", browser=None):
    return attempt(name, "guess", address, browser)


def owner(address, browser=None, name="ada"):
    """Signs in, and out again. Returns the status of signing in."""
    browser = browser or Client()
    status = attempt(name, PASSWORDS[name], address, browser).status_code
    browser.post("/sign-out/")
    return status


def stated_wait(response):
    assert response.status_code == WAIT
    seconds = re.search(r"Try again in (\d+) second", words(response))[1]
    assert response["Retry-After"] == seconds
    return int(seconds)


def time_passes(seconds):
    PasswordFailure.objects.update(at=F("at") - timedelta(seconds=seconds))


def has_failed(rf, address, name="ada"):
    """A failure that takes no sshd, for the tests that need dozens."""
    throttling.begin_attempt(rf.post("/", REMOTE_ADDR=address), name, None)


def test_guesser_waits_ever_longer_and_the_owner_elsewhere_does_not(jobdeck_site):
    assert [guess(name=name).status_code for name in ["ada", " ada"] * 2 + ["Ada"]] == [WRONG] * 5
    for longest in (15, 30, 60, 120, 120):
        connections = jobdeck_site.sshd.connections_made
        wait = stated_wait(attempt("ada", PASSWORDS["ada"], GUESSER))
        assert 0 < wait <= longest
        assert jobdeck_site.sshd.connections_made == connections
        time_passes(longest // 2)
        assert longest == 15 or guess().status_code == WAIT
        time_passes(longest - longest // 2)
        assert guess().status_code == WRONG
    assert owner(ELSEWHERE) == SIGNED_IN
    assert owner(GUESSER, name="ben") == SIGNED_IN
    time_passes(stated_wait(guess()))  # neither of those forgave the guesser
    assert owner(GUESSER) == SIGNED_IN
    assert [guess().status_code for _ in range(2)] == [WRONG] * 2


def test_known_browser_has_a_budget_of_its_own_for_its_own_accounts(jobdeck_site):
    adas, bens = Client(), Client()
    assert [owner(HOME, adas), owner(HOME, adas, "cy"), owner(HOME, bens, "ben")] == [SIGNED_IN] * 3
    assert [guess().status_code for _ in range(6)] == [WRONG] * 5 + [WAIT]

    assert owner(GUESSER, adas) == SIGNED_IN
    assert guess(browser=bens).status_code == WAIT
    cookie = adas.cookies[settings.KNOWN_BROWSER_COOKIE_NAME]
    assert cookie["httponly"]
    bens.cookies[cookie.key] = cookie.value.replace(":", "0:")
    assert guess(browser=bens).status_code == WAIT
    from_anywhere = [guess(f"198.51.100.{n}", browser=adas).status_code for n in range(6)]
    assert from_anywhere == [WRONG] * 5 + [WAIT]


def test_guesses_from_many_addresses_are_bounded_and_the_owner_gets_in(jobdeck_site, rf):
    browser = Client()
    assert owner(HOME, browser) == SIGNED_IN
    for number in range(29):
        has_failed(rf, f"198.51.100.{number}")
    assert guess().status_code == WRONG
    assert stated_wait(guess(ELSEWHERE)) <= 15
    assert owner(HOME) == SIGNED_IN
    assert owner("198.51.100.1", browser) == SIGNED_IN
    assert owner(ELSEWHERE, name="ben") == SIGNED_IN


def test_a_few_guessers_share_one_wait_and_a_newcomer_has_none(jobdeck_site, rf):
    for number in range(35):
        has_failed(rf, f"198.51.100.{number % 7}")
    time_passes(120)
    assert [guess(f"198.51.100.{number}").status_code for number in range(2)] == [WRONG, WAIT]
    assert owner(ELSEWHERE) == SIGNED_IN


def test_address_that_tries_many_names_waits(jobdeck_site, rf):
    browser = Client()
    assert owner(HOME, browser) == SIGNED_IN
    for number in range(29):
        has_failed(rf, GUESSER, f"nosuch{number}")
    assert owner(GUESSER, name="ben") == SIGNED_IN  # an account of one's own wipes no slate
    assert guess(name="nosuch").status_code == WRONG
    assert [owner(GUESSER), owner(GUESSER, browser)] == [WAIT, SIGNED_IN]


@pytest.mark.parametrize(
    ("spelling", "neighbour"),
    [
        ("2001:db8:0:1::{}", "2001:db8:0:2::1"),
        ("[2001:db8:0:1::1]:500{}", "[2001:db8:0:2::1]:5000"),
        ("192.0.2.1:500{}", "192.0.2.2:5000"),
        ("::ffff:192.0.2.1", "::ffff:192.0.2.2"),
    ],
)
def test_one_network_is_one_source(db, rf, spelling, neighbour):
    for number in range(5):
        has_failed(rf, spelling.format(number))
    with pytest.raises(throttling.MustWait):
        has_failed(rf, spelling.format(9))
    has_failed(rf, neighbour)


def test_guesses_sent_at_once_all_count(jobdeck_site):
    def status_of_guess(_):
        try:
            return guess().status_code
        finally:
            connection.close()

    before = jobdeck_site.sshd.log.count("Failed password for ada")
    with ThreadPoolExecutor(12) as pool:
        assert sorted(pool.map(status_of_guess, range(12))) == [WRONG] * 5 + [WAIT] * 7
    assert jobdeck_site.sshd.log.count("Failed password for ada") - before <= 5


def test_old_counts_and_addresses_are_forgotten(jobdeck_site):
    assert [owner(HOME), guess().status_code] == [SIGNED_IN, WRONG]
    tasks.clean_up()
    assert (PasswordFailure.objects.count(), KnownAddress.objects.count()) == (1, 1)
    time_passes(3601)
    KnownAddress.objects.update(signed_in_at=timezone.now() - timedelta(days=91))
    tasks.clean_up()
    assert (PasswordFailure.objects.count(), KnownAddress.objects.count()) == (0, 0)


def test_password_typed_as_a_name_is_kept_nowhere(jobdeck_site, caplog, monkeypatch):
    programs, run = [], SshTransport.run
    monkeypatch.setattr(
        SshTransport, "run", lambda self, sent: programs.append(sent.argv) or run(self, sent)
    )
    assert [guess(name="hunter2").status_code for _ in range(6)] == [WRONG] * 5 + [WAIT]
    assert guess(name="hunter2 $(id)!").status_code == WRONG
    assert guess(name="ben").status_code == WRONG
    jobdeck_site.sshd.stop()
    try:
        assert guess(ELSEWHERE, name="hunter2").status_code == 503
    finally:
        jobdeck_site.sshd.start()
    jobdeck_site.poll_until(lambda: owner(HOME) == SIGNED_IN)

    stored = [list(model.objects.values()) for model in apps.get_models()]
    assert "hunter2" not in f"{stored} {caplog.text} {jobdeck_site.sshd.log} {programs}"
    names = AuditEvent.objects.order_by("pk").values_list("user", flat=True)
    assert list(names[:9]) == ["(unknown name)"] * 7 + ["ben", "(unknown name)"]


def test_answers_are_the_same_whether_or_not_the_account_exists(jobdeck_site):
    def answers_to(name):
        before = jobdeck_site.sshd.connections_made
        answers = [guess(name=name) for _ in range(6)]
        shown = [(each.status_code, re.sub(r"\d+", "N", words(each))) for each in answers]
        return shown, jobdeck_site.sshd.connections_made - before

    assert owner(HOME) == SIGNED_IN
    assert answers_to("ada") == answers_to("nosuch") == answers_to("root")


def test_migration_removes_the_names_that_were_only_typed(db):
    wrong, closed = (
        "Wrong name, password or code",
        "zed is not an account that may use this portal.",
    )
    User.objects.create(username="ada")
    User.objects.create(username="First.Last")
    before_and_after = {
        ("hunter2", wrong): ("(unknown name)", wrong),
        ("hunter2", "Locked out"): ("(unknown name)", "Locked out"),
        ("hunter2", "id: hunter2"): ("(unknown name)", "The password could not be checked"),
        ("ada", wrong): ("ada", wrong),
        ("first.last", wrong): ("first.last", wrong),
        ("zed", closed): ("zed", closed),
    }
    for user, detail in before_and_after:
        AuditEvent.objects.create(user=user, action="Sign in", detail=detail, outcome="refused")
    import_module("portal.accounts.migrations.0006_forget_typed_names").forget_typed_names(
        apps, None
    )
    events = AuditEvent.objects.order_by("pk").values_list("user", "detail")
    assert list(events) == list(before_and_after.values())
