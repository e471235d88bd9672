"""Who sees whose core hours on a site: everyone their own, leaders their groups', admins all."""

from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from jobs.clusters.config import registry
from jobs.clusters.models import Identity
from jobs.clusters.users import identities
from jobs.pages.date_ranges import DAY, start_of, today
from jobs.usage import tasks
from jobs.usage.accounting import reading
from jobs.usage.models import AccountingStatus, DailyUsage
from portal.workers import celery
from tests.support.schedulers.slurm_accounting import coordinator_of_chem, reported

DAY_OF_USE = today() - 100 * DAY
QUERY = f"cluster=oakley&from={DAY_OF_USE}&to={DAY_OF_USE}"
USE = [
    ("ada", "chem", "chem"),
    ("ben", "chem", "chem"),
    ("in-sub-account", "other", "organic"),
    ("in-unix-group", "physics", "bio"),
    ("stranger", "other", "bio"),
]


@pytest.fixture
def site(jobdeck_site):
    """A site that has read a day's accounting, and found the use above in it."""
    jobdeck_site.admin = jobdeck_site.member("cy")
    jobdeck_site.poll()
    reported(jobdeck_site.admin, QUERY)
    for user, group, account in USE:
        figures = {"jobs": 1, "continued_jobs": 0, "core_seconds": 3600, "gpu_seconds": 0}
        owner = {"user": user, "group": group, "account": account}
        DailyUsage.objects.create(cluster="oakley", day=DAY_OF_USE, **owner, **figures)
    return jobdeck_site


def manage(slurm, *words):
    slurm.run("root", "sacctmgr", "--immediate", *words)


@contextmanager
def sub_account_of_chem(slurm):
    manage(slurm, "add", "account", "organic", "parent=chem")
    try:
        yield
    finally:
        manage(slurm, "delete", "account", "organic")


def leaders_age(**time):
    AccountingStatus.objects.update(leaders_at=F("leaders_at") - timedelta(**time))


def a_minute_passes(site, monkeypatch):
    """Run the periodic task, with no time for reading any more days than one."""
    assert celery.SCHEDULE["keep_accounting"][0] == 60
    monkeypatch.setattr(reading, "TURN_SECONDS", -1)
    leaders_age(minutes=1)
    tasks.keep_accounting()
    site.work()


def seen_by(member, query=""):
    """Return whose hours the member sees, which is the same by the API, the page and its CSV."""
    address = f"{QUERY}&{query}"
    names = {each["value"] for each in member.call("GET", f"usage-report?{address}")["items"]}
    lines = member.browser.get(f"/hours/export/?{address}").getvalue().decode().splitlines()
    assert {line.split(",")[0] for line in lines[1:]} - {""} == names
    page = member.read(f"/hours/?{address}")
    assert {user for user, _, _ in USE if f"{user} 1 1.0" in page} == names
    return names


def test_coordinator_sees_the_account_and_those_below_while_they_lead(site, monkeypatch):
    ada, ben = site.member("ada"), site.member("ben")
    identities.refresh(ada.user, registry.find("oakley"))
    with sub_account_of_chem(site.slurm), coordinator_of_chem(site.slurm, "ada"):
        a_minute_passes(site, monkeypatch)
        assert seen_by(ada) == {"ada", "ben", "in-sub-account"}
        assert seen_by(ada, "scope=mine") == {"ada"}
        assert seen_by(ada, "account=bio") == seen_by(ben, "user=ada") == set()
        assert seen_by(ben) == {"ben"}
        assert len(seen_by(site.admin)) == len(USE)

        site.configure_cluster('visibility = "group"')
        assert seen_by(ada) == {"ada", "ben"}
        assert "You lead organic on Oakley, but see only" in ada.read(f"/hours/?{QUERY}")
        site.configure_cluster('visibility = "own"')
        assert seen_by(ada) == {"ada"}
        assert 'has visibility = "own"' in ada.read(f"/hours/?{QUERY}")
        assert len(seen_by(site.admin)) == len(USE)

        site.configure_cluster()
        leaders_age(minutes=6)
        assert seen_by(ada) == {"ada"}
        assert "cannot confirm just now what you lead" in ada.read(f"/hours/?{QUERY}")
        site.work()
        assert "ben" in seen_by(ada)
    a_minute_passes(site, monkeypatch)
    assert seen_by(ada) == {"ada"}


def test_clusters_file_names_leaders(site):
    ada, ben = site.member("ada"), site.member("ben")
    site.configure_cluster('leaders = { "group:physics" = ["ada"], "account:chem" = ["@chem"] }')
    assert seen_by(ada) == {"ada", "ben", "in-unix-group"}
    assert seen_by(ben) == {"ada", "ben"}

    site.configure_cluster('leaders = { "group:physics" = ["ada"] }')
    Identity.objects.filter(name="ada").update(held_since=start_of(DAY_OF_USE + DAY))
    assert seen_by(ada) == set()
    assert "was another person's until" in ada.read(f"/hours/?{QUERY}")

    assert ada.htmx.post(f"/hours/read-again/?{QUERY}").status_code == 403
    assert site.admin.htmx.post(f"/hours/read-again/?{QUERY}").status_code == 204
    assert "Read accounting again" in site.admin.read("/audit/")


def test_accounting_that_hides_jobs_from_the_polling_account_is_not_used(site):
    AccountingStatus.objects.update(rest_until=timezone.now())
    with site.slurm.accounting_configured("PrivateData=jobs"):
        report = reported(site.admin, f"cluster=oakley&from={today()}")
    assert "deckpoll is not an operator" in report["warnings"][0]
    assert "Jobdeck's own records" in report["warnings"][0]
