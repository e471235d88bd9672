"""Accounts that would give someone more than their own: a namesake's, a claimed one, root's."""

from dataclasses import replace

import pytest

from jobs.clusters import diagnosis, registry, unix_accounts
from tests.support.deck import words
from tests.support.site import site_cluster


def failures(cluster_id, account):
    findings = diagnosis.examine(registry.find(cluster_id), account)
    return [each.message for each in findings if not each.ok]


@pytest.mark.parametrize(
    ("on_ruby", "extra", "is_hers"),
    [
        ({"full_name": "Adam Smith"}, "", False),
        ({"full_name": "", "uid": 7777}, "", False),
        ({"full_name": "LOVELACE A.", "uid": 7777}, "", True),
        ({"full_name": "", "uid": 7777}, "trust_names = true", True),
    ],
)
def test_same_name_on_a_later_cluster_must_be_the_same_person(
    site_deck, monkeypatch, on_ruby, extra, is_hers
):
    look_up, servers = unix_accounts.look_up, (site_deck.sshd, site_deck.slurm)
    facts = {"oakley": {"full_name": "Ada Lovelace"}, "ruby": on_ruby}
    # Both clusters are this machine, which has one account of the name.
    monkeypatch.setattr(
        unix_accounts,
        "look_up",
        lambda cluster, name: replace(look_up(cluster, name), **facts[cluster.id]),
    )
    site_deck.configure(site_cluster(*servers) + site_cluster(*servers, "ruby", extra))

    clusters = [each["id"] for each in site_deck.member("ada").call("GET", "clusters")["items"]]

    assert clusters == (["oakley", "ruby"] if is_hers else ["oakley"])
    if on_ruby["full_name"] == "Adam Smith":
        (failure,) = failures("ruby", "ada")
        assert "is “Ada Lovelace”" in failure


def test_person_who_takes_anothers_name_at_the_provider_is_refused(provider):
    ada, _ = provider.sign_in("ada")
    provider.sign_in("cy")
    provider.rule(renamed={"cy": "ada"})

    browser, answer = provider.sign_in("cy")

    assert "The account ada belongs to another sign-in" in words(answer)
    assert (browser.get("/jobs/").status_code, ada.get("/jobs/").status_code) == (302, 200)


def test_check_fails_for_an_account_that_sudo_makes_root(site_deck, request):
    rules = {"deckpoll": "(root) NOPASSWD: /usr/bin/lfs", "ada": "(ALL : ALL) NOPASSWD: ALL"}
    for name, rule in rules.items():
        # A stand-in, since a real rule would be in force for every other test on this machine.
        profile = site_deck.sshd.home(name) / ".bash_profile"
        (profile.parent / "sudo").write_text(f"#!/bin/sh\necho '    {rule}'\n")
        (profile.parent / "sudo").chmod(0o755)
        profile.write_text("PATH=$HOME:$PATH\n")
        request.addfinalizer(profile.unlink)

    (failure,) = failures("oakley", "ada")

    assert failure.startswith("ada can become root without a password")
