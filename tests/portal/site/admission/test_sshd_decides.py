"""Nobody may use a site unless sshd lets the portal log in as them."""

from contextlib import contextmanager

import pytest
from django.test import Client

from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.clusters.models import Identity
from jobs.composer.models import Job
from portal.accounts import tokens
from portal.diagnostics import site_check
from scheduler.model.errors import NotFound, Refused
from tests.support.portals.clock import time_passes
from tests.support.portals.in_process import words
from tests.support.portals.site import site_cluster
from tests.support.servers.nginx import PROXY_ADDRESS
from tests.support.servers.sshd import GROUP
from tests.support.waiting import wait_for

REFUSED_SHELL = ("--shell", "/no/such/shell")  # sshd minds it, and the portal's own rules do not


def by_header(jobdeck_site, name, **variables):
    jobdeck_site.set_environment(JOBDECK_SIGN_IN="header", **variables)
    client = Client(REMOTE_ADDR=PROXY_ADDRESS, headers={"X-Remote-User": name})
    return client.get("/active/?scope=all", follow=True)


def refusals(sshd, name=""):
    return sshd.log.count(f"Failed publickey for {name}")


def is_connected_as(sshd, name):
    return any(f": {name}" in title for title in sshd.connection_titles())


@contextmanager
def key_unknown(sshd):
    trusted = sshd.trusted_authorities.read_text()
    sshd.trusted_authorities.write_text("")
    try:
        yield
    finally:
        sshd.trusted_authorities.write_text(trusted)


@pytest.mark.parametrize("is_admin", [False, True])
def test_account_that_sshd_refuses_gets_no_session_and_no_token(jobdeck_site, account, is_admin):
    account.change("-G", "")
    answer = by_header(jobdeck_site, account.name, JOBDECK_ADMINS=account.name * is_admin)
    assert answer.status_code == 403
    assert "not an account that may use this portal" in words(answer)
    with pytest.raises(Refused):
        tokens.create_from_command_line(account.name)
    assert jobdeck_site.users() == []

    account.change("-G", GROUP)
    assert by_header(jobdeck_site, account.name).status_code == 200


@pytest.mark.parametrize("change", [("-G", ""), REFUSED_SHELL])
def test_access_ends_though_a_connection_is_open(jobdeck_site, account, change):
    jobdeck_site.set_environment(JOBDECK_ADMINS=account.name)
    member = jobdeck_site.member(account.name)
    member.new_job()
    assert is_connected_as(jobdeck_site.sshd, account.name)

    account.change(*change)
    time_passes(minutes=2)
    member.call("GET", "jobs")
    jobdeck_site.work()
    refusal = member.request("GET", "jobs")
    assert refusal.status_code == 401
    assert "may no longer use the portal" in refusal.json()["detail"]
    assert member.browser.get("/audit/").url.startswith("/sign-in/")
    wait_for(lambda: not is_connected_as(jobdeck_site.sshd, account.name))


def test_background_work_checks_a_user_who_makes_no_request(jobdeck_site, account):
    member = jobdeck_site.member(account.name)
    job = member.new_job()
    member.call("POST", f"jobs/{job.pk}/submit")
    account.change("-G", "")
    time_passes(minutes=6)
    jobdeck_site.work()
    assert "no cluster “oakley” that you can use" in Job.objects.get().problem
    with pytest.raises(NotFound):
        connections.connect("oakley", job.owner)


def test_checks_in_the_background_do_not_count_as_use(jobdeck_site):
    ada = jobdeck_site.member("ada")
    time_passes(days=31)
    before = Identity.objects.get().used_at
    connections.connect("oakley", Identity.objects.get().user)
    assert Identity.objects.get().used_at == before
    ada.read("/jobs/")
    assert Identity.objects.get().used_at > before


def test_refused_login_is_repeated_ever_less_often(jobdeck_site, account):
    account.change(*REFUSED_SHELL)
    attempts = []
    for _ in range(10):
        before = jobdeck_site.sshd.connections_made
        assert by_header(jobdeck_site, account.name).status_code == 403
        attempts.append(jobdeck_site.sshd.connections_made > before)
        time_passes(minutes=1)
    assert [minute for minute, was_tried in enumerate(attempts) if was_tried] == [0, 1, 3, 7]


def test_many_refused_accounts_neither_get_the_portal_banned_nor_keep_others_in(
    jobdeck_site, account
):
    member = jobdeck_site.member(account.name)
    (jobdeck_site.sshd.directory / "overrides").write_text("AllowUsers deckpoll\n")
    jobdeck_site.sshd.stop()
    jobdeck_site.sshd.start()
    try:
        connections.close_all()
        names = ("ada", "ben", "cy", "zed", "tess")
        statuses = [by_header(jobdeck_site, name).status_code for name in names]
        assert statuses == [403, 403, 403, 403, 503]
        assert "User tess " not in jobdeck_site.sshd.log
        time_passes(minutes=6)
        assert member.request("GET", "jobs").status_code == 401
    finally:
        (jobdeck_site.sshd.directory / "overrides").write_text("")
        jobdeck_site.sshd.stop()
        jobdeck_site.sshd.start()


def test_departed_users_script_keeps_no_newcomer_out(jobdeck_site, account):
    departed = jobdeck_site.member(account.name)
    account.change(*REFUSED_SHELL)
    for minutes in (6, 1, 2, 4):
        time_passes(minutes=minutes)
        assert departed.request("GET", "jobs").status_code == 401
        jobdeck_site.work()
    assert by_header(jobdeck_site, "ada").status_code == 200


def test_key_that_sshd_does_not_know_ends_no_access_for_twelve_hours(jobdeck_site):
    members = [jobdeck_site.member(name) for name in ("ada", "ben", "cy")]
    ada, before = members[0], refusals(jobdeck_site.sshd)
    with key_unknown(jobdeck_site.sshd):
        time_passes(hours=11)
        assert [each.request("GET", "jobs").status_code for each in members] == [200] * 3
        assert ada.request("POST", "jobs", {"template": "hello"}).status_code == 503
        assert refusals(jobdeck_site.sshd) - before == 2  # ada's login, and the polling account's

        time_passes(hours=2)
        for answer in (ada.request("GET", "jobs"), ada.browser.get("/active/")):
            assert answer.status_code == 503
            assert "Oakley cannot confirm just now" in answer.text
    time_passes(minutes=3)
    assert ada.request("GET", "jobs").status_code == 200
    assert ada.browser.get("/active/").status_code == 200


def test_cluster_whose_sshd_refuses_is_lost_alone(jobdeck_site, start_sshd):
    sshd, slurm = jobdeck_site.sshd, jobdeck_site.slurm
    ruby = start_sshd(authority=sshd.authority, config="DenyUsers ada")
    known_hosts = jobdeck_site.root / "known_hosts"
    known_hosts.write_text(sshd.known_hosts.read_text() + ruby.known_hosts.read_text())
    jobdeck_site.set_environment(JOBDECK_KNOWN_HOSTS=str(known_hosts))
    jobdeck_site.configure(site_cluster(sshd, slurm) + site_cluster(ruby, slurm, "ruby"))
    assert [each.id for each in registry.usable_by(jobdeck_site.member("ada").user)] == ["oakley"]


def test_check_says_what_a_sign_in_would_meet(jobdeck_site, account):
    def failures():
        sections = list(site_check.sections(account.name))[1:]
        return " ".join(each.message for _, found in sections for each in found if not each.ok)

    account.change(*REFUSED_SHELL)
    by_header(jobdeck_site, account.name)
    assert f"sshd lets the polling account in, but not {account.name}" in failures()
    account.change("--shell", "/bin/bash")
    assert failures().startswith(f"sshd refused the portal's last login as {account.name}.")
    time_passes(minutes=1)
    assert failures() == ""
