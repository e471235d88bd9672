"""From a name to a Unix account, and what ends an admission."""

from datetime import timedelta
from operator import methodcaller

import pytest
from django.db import OperationalError, connection
from django.db.models import F
from django.test import Client
from django.utils import timezone

from jobs.clusters.config import registry
from jobs.clusters.models import Identity
from jobs.clusters.status import connection_test
from portal.accounts.audit import audit_log
from portal.accounts.models import ApiToken, AuditEvent
from tests.support.portals.in_process import words
from tests.support.servers.nginx import PROXY_ADDRESS
from tests.support.servers.sshd import GROUP, PASSWORDS


def by_header(name, address=PROXY_ADDRESS):
    client = Client(REMOTE_ADDR=address, headers={"X-Remote-User": name})
    return client.get("/jobs/", follow=True)


def by_password(name, password, address="192.0.2.1", query=""):
    client = Client(REMOTE_ADDR=address)
    return client.post(f"/sign-in/{query}", {"name": name, "password": password})


def time_passes(minutes):
    earlier = timedelta(minutes=minutes)
    Identity.objects.update(attempted_at=F("attempted_at") - earlier)
    AuditEvent.objects.update(at=F("at") - earlier)


@pytest.mark.parametrize(
    "name",
    ["root", "daemon", "nobody", "deckpoll", "nosuch", "0", "-u", "ada,root", "ada;id", "Ada"],
)
def test_root_system_and_unknown_accounts_are_refused(jobdeck_site, name):
    jobdeck_site.set_environment(JOBDECK_SIGN_IN="header")
    response = by_header(name)
    assert response.status_code == 403
    assert "not an account that may use this portal" in words(response)
    assert jobdeck_site.users() == []
    assert AuditEvent.objects.get().outcome == "refused"


def test_a_uid_is_no_name(jobdeck_site):
    jobdeck_site.set_environment(JOBDECK_SIGN_IN="header")
    assert by_header(jobdeck_site.slurm.run("ada", "id", "-u").strip()).status_code == 403


def test_rule_maps_the_whole_name(jobdeck_site):
    jobdeck_site.set_environment(
        JOBDECK_SIGN_IN="header", JOBDECK_ACCOUNT_RULE=r"(.+)@example\.edu"
    )
    for name in ("ben", "ben@example.edu.example.org", "ben@elsewhere.edu"):
        assert "belongs to no account" in words(by_header(name))
    assert by_header("ada@example.edu").status_code == 200
    assert jobdeck_site.users() == ["ada"]


def test_header_counts_only_from_the_trusted_proxy(jobdeck_site):
    jobdeck_site.set_environment(JOBDECK_SIGN_IN="header")
    assert by_header("ada", address="127.0.0.1").status_code == 403
    jobdeck_site.set_environment(JOBDECK_SIGN_IN="password")
    assert "Password" in words(by_header("ada"))
    assert jobdeck_site.users() == []


def test_roots_password_is_never_tried(jobdeck_site):
    assert "is wrong" in words(by_password("root", "guess"))
    assert "for root" not in jobdeck_site.sshd.log


def test_login_node_that_is_down_locks_no_one_out(jobdeck_site):
    jobdeck_site.sshd.stop()
    try:
        answers = [by_password("ada", PASSWORDS["ada"]) for _ in range(6)]
    finally:
        jobdeck_site.sshd.start()
    assert {answer.status_code for answer in answers} == {503}
    jobdeck_site.poll_until(lambda: by_password("ada", PASSWORDS["ada"]).status_code == 302)


@pytest.mark.parametrize(
    ("asked", "reached"),
    [("/active/", "/active/"), ("//example.org/", "/"), ("https://example.org", "/")],
)
def test_sign_in_leads_only_to_the_portals_own_pages(jobdeck_site, asked, reached):
    assert by_password("ada", PASSWORDS["ada"], query=f"?next={asked}").url == reached


@pytest.mark.parametrize(
    "change",
    [
        methodcaller("delete"),
        methodcaller("change", "-G", ""),
        methodcaller("change", "-s/usr/sbin/nologin"),
    ],
)
def test_token_and_session_end_with_the_account_or_its_group(jobdeck_site, account, change):
    jobdeck_site.configure_cluster(f'groups = ["{GROUP}"]')
    member = jobdeck_site.member(account.name)
    assert member.request("GET", "jobs").status_code == 200

    change(account)
    time_passes(6)
    assert member.request("GET", "jobs").status_code == 401
    assert member.browser.get("/jobs/").url.startswith("/sign-in/")


def test_someone_at_work_is_checked_again_in_the_background(jobdeck_site, account):
    member = jobdeck_site.member(account.name)
    account.delete()
    time_passes(2)
    assert member.request("GET", "jobs").status_code == 200
    jobdeck_site.work()
    assert member.request("GET", "jobs").status_code == 401


def test_requests_ask_once_while_the_answer_is_awaited(jobdeck_site):
    ada = jobdeck_site.member("ada")
    time_passes(2)
    for _ in range(5):
        ada.call("GET", "jobs")
    assert len(jobdeck_site.take_messages()) == 1


def test_check_names_the_group_that_a_user_lacks(jobdeck_site, account):
    account.change("-G", "")

    def verdict():
        *_, last = connection_test.run_steps(registry.find("oakley"), account.name)
        return last.message

    assert f"is in guests. Add {account.name} to the group in sshd's Match line" in verdict()
    jobdeck_site.configure_cluster('groups = ["chem"]')
    assert "is in guests, but the cluster's groups are chem" in verdict()


def test_database_that_is_down_is_named(jobdeck_site, monkeypatch):
    def refuse():
        raise OperationalError

    ada = jobdeck_site.member("ada")
    with monkeypatch.context() as outage:
        outage.setattr(connection, "ensure_connection", refuse)
        answers = [ada.browser.get("/jobs/"), ada.htmx.get("/jobs/"), ada.request("POST", "jobs")]
        answers.append(ada.browser.get("/healthz"))
    for answer in answers:
        assert answer.status_code == 503
        assert "database does not answer" in answer.text


def test_pages_stay_open_while_the_login_node_is_down(jobdeck_site):
    ada = jobdeck_site.member("ada")
    jobdeck_site.sshd.stop()
    try:
        time_passes(6)
        jobdeck_site.poll()
        assert "Oakley cannot be reached" in ada.read("/active/")
    finally:
        jobdeck_site.sshd.start()


def test_tokens_are_stored_hashed_and_expire(jobdeck_site):
    ada = jobdeck_site.member("ada")
    secret = ada.api.defaults["HTTP_AUTHORIZATION"].removeprefix("Bearer jobdeck_")
    assert secret not in str(list(ApiToken.objects.values()))
    ApiToken.objects.update(expires_at=timezone.now())
    assert ada.request("GET", "jobs").status_code == 401
    assert "Expired" in ada.read("/tokens/")


@pytest.mark.parametrize("admins", ["ben", "@chem", "cy, ben"])
def test_admins_are_named_by_user_or_group(jobdeck_site, admins):
    ben = jobdeck_site.member("ben")
    assert ben.browser.get("/audit/").status_code == 403
    jobdeck_site.set_environment(JOBDECK_ADMINS=admins)
    assert "Audit log" in ben.read("/audit/")


def test_audit_log_has_actions_from_pages_and_the_api(jobdeck_site):
    ada, ben = jobdeck_site.member("ada"), jobdeck_site.member("ben")
    job = ada.new_job("true", name="<b>mine</b>")
    typed = {"name": "<b>mine</b>", "cluster": "oakley", "script": "job.sh"}
    ada.htmx.post(f"/jobs/{job.pk}/options/", typed)  # only a preview
    ada.htmx.post(f"/jobs/{job.pk}/options/?save", typed)
    ben.request("POST", f"jobs/{job.pk}/submit")
    ada.htmx.post(f"/jobs/{job.pk}/files/delete/?path=no%00such", {"confirm": "yes"})
    ada.htmx.post(f"/jobs/{job.pk}/delete/")
    ada.browser.post("/sign-out/")

    assert list(AuditEvent.objects.order_by("pk").values_list("user", "action", "outcome")) == [
        ("ada", "New job", "done"),
        ("ada", "Write file", "done"),
        ("ada", "Change options", "done"),
        ("ben", "Submit", "refused"),
        ("ada", "Delete file", "refused"),
        ("ada", "Delete job", "requested"),
        ("ada", "Sign out", "done"),
    ]
    page = jobdeck_site.member("cy").read("/audit/?q=refused+ben")
    assert "ada's “<b>mine</b>” on oakley" in page
    assert "Delete" not in page

    time_passes(401 * 24 * 60)
    audit_log.forget_old_events()
    assert not AuditEvent.objects.exists()
