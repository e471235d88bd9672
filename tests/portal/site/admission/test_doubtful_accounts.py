"""Accounts that would give someone more than their own: a namesake's, a claimed one, root's."""

from dataclasses import replace

import pytest

from jobs.clusters.accounts import unix_accounts
from jobs.clusters.config import registry
from jobs.clusters.status import connection_test
from tests.support.portals.clock import time_passes
from tests.support.portals.in_process import words
from tests.support.portals.site import site_cluster


def failures(cluster_id, account):
    findings = connection_test.run_steps(registry.find(cluster_id), account)
    return [each.message for each in findings if not each.ok]


@pytest.fixture
def accounts_on(jobdeck_site, monkeypatch):
    """Return, by cluster, how its account differs from this machine's. None stands for none."""
    look_up, facts = unix_accounts.look_up, {"oakley": {"full_name": "Ada Lovelace"}}

    def as_told(cluster, name):
        told = facts[cluster.id]
        return told and replace(look_up(cluster, name), **told)

    monkeypatch.setattr(unix_accounts, "look_up", as_told)
    add_ruby(jobdeck_site)
    return facts


def add_ruby(jobdeck_site, extra=""):
    servers = jobdeck_site.sshd, jobdeck_site.slurm
    jobdeck_site.configure(site_cluster(*servers) + site_cluster(*servers, "ruby", extra))


def clusters_of(member):
    return [each["id"] for each in member.call("GET", "clusters")["items"]]


@pytest.mark.parametrize(
    ("on_ruby", "extra", "is_hers"),
    [
        ({"full_name": "Adam Smith"}, "", False),
        ({"full_name": "Ada Yonath", "uid": 7777}, "", False),
        ({"full_name": "", "uid": 7777}, "", False),
        ({"full_name": "LOVELACE A.", "uid": 7777}, "", True),
        ({"full_name": "Augusta Lovelace"}, "", True),
        ({"full_name": "", "uid": 7777}, "trust_names = true", True),
    ],
)
def test_same_name_on_a_later_cluster_must_be_the_same_person(
    jobdeck_site, accounts_on, on_ruby, extra, is_hers
):
    accounts_on["ruby"] = on_ruby
    add_ruby(jobdeck_site, extra)

    assert clusters_of(jobdeck_site.member("ada")) == (
        ["oakley", "ruby"] if is_hers else ["oakley"]
    )
    if on_ruby["full_name"] == "Adam Smith":
        (failure,) = failures("ruby", "ada")
        assert "is “Ada Lovelace”" in failure


def test_user_is_not_retired_when_a_namesakes_account_makes_way_for_theirs(
    jobdeck_site, accounts_on
):
    accounts_on["ruby"] = {"full_name": "Adam Smith", "uid": 7777}
    ada = jobdeck_site.member("ada")
    for on_ruby in (None, {"full_name": "Ada Lovelace"}, {"full_name": "Ada Lovelace"}):
        accounts_on["ruby"] = on_ruby
        time_passes(minutes=6)
        assert clusters_of(ada) == (["oakley", "ruby"] if on_ruby else ["oakley"])


def test_namesake_gets_in_with_nothing_once_the_users_account_is_deleted(jobdeck_site, accounts_on):
    accounts_on["ruby"] = None
    old = jobdeck_site.member("ada")
    accounts_on |= {"oakley": None, "ruby": {"full_name": "Adam Smith", "uid": 7777}}

    assert clusters_of(jobdeck_site.member("ada")) == ["ruby"]
    assert old.request("GET", "jobs").status_code == 401


def test_person_who_takes_anothers_name_at_the_provider_is_refused(provider):
    ada, _ = provider.sign_in("ada")
    provider.sign_in("cy")
    provider.rule(renamed={"cy": "ada"})

    browser, answer = provider.sign_in("cy")

    assert "The account ada belongs to another sign-in" in words(answer)
    assert (browser.get("/jobs/").status_code, ada.get("/jobs/").status_code) == (302, 200)


def test_check_fails_for_an_account_that_sudo_makes_root(jobdeck_site, request):
    rules = {"deckpoll": "(root) NOPASSWD: /usr/bin/lfs", "ada": "(ALL : ALL) NOPASSWD: ALL"}
    for name, rule in rules.items():
        # A stand-in, since a real rule would be in force for every other test on this machine.
        profile = jobdeck_site.sshd.home(name) / ".bash_profile"
        (profile.parent / "sudo").write_text(f"#!/bin/sh\necho '    {rule}'\n")
        (profile.parent / "sudo").chmod(0o755)
        profile.write_text("PATH=$HOME:$PATH\n")
        request.addfinalizer(profile.unlink)

    (failure,) = failures("oakley", "ada")

    assert failure.startswith("ada can become root without a password")
