"""Whoever is given a departed user's name inherits nothing."""

import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
from django.contrib.auth.models import User

from jobs.active.models import QueueEntry
from jobs.clusters.connecting import connections
from jobs.clusters.models import Identity
from jobs.composer.models import Job
from portal.accounts.models import AuditEvent
from portal.workers import tasks
from scheduler.model.errors import NotFound, Refused
from tests.support.portals.clock import time_passes
from tests.support.portals.in_process import words
from tests.support.waiting import wait_for


def job_names(member):
    return sorted(each["name"] for each in member.call("GET", "jobs")["items"])


def own_entries(member, route):
    return sorted(each["name"] for each in member.call("GET", route)["items"])


def audited(action):
    return list(AuditEvent.objects.filter(action=action).values_list("user", flat=True))


def reinstate(name, **options):
    from portal.accounts import same_person

    return same_person.reinstate(name, **options)


def hourly_look(jobdeck_site):
    tasks.clean_up()
    jobdeck_site.work()


def with_new_uid(account):
    account.delete("--remove")
    account.uid += 1
    account.add()


@contextmanager
def directory_service(jobdeck_site, account):
    """The polling account takes the account for a directory's. Yield a file that is its outage."""
    home = jobdeck_site.sshd.home("deckpoll")
    programs, outage = home / "bin", home / "outage"
    programs.mkdir(exist_ok=True)
    wrappers = {
        "getent": f'[ -e {outage} ] && exit 2\nexec /usr/bin/getent "$@"',
        **{
            name: f'[[ "$*" == */etc/passwd ]] || exec /usr/bin/{name} "$@"\n'
            f'/usr/bin/{name} "$@" | grep -v ^{account.name}'
            for name in ("cut", "cat")
        },
    }
    for name, script in wrappers.items():
        (programs / name).write_text(f"#!/bin/bash\n{script}\n")
        (programs / name).chmod(0o755)
    (home / ".bash_profile").write_text(f"PATH={programs}:$PATH\n")
    try:
        yield outage
    finally:
        for each in (home / ".bash_profile", outage):
            each.unlink(missing_ok=True)


def test_new_uid_starts_empty_until_an_admin_says_it_is_the_same_person(jobdeck_site, account):
    old = jobdeck_site.member(account.name)
    old.new_job(name="old")
    with_new_uid(account)
    time_passes(minutes=6)
    assert old.request("GET", "jobs").status_code == 401
    assert old.browser.get("/jobs/").url.startswith("/sign-in/")
    with pytest.raises(NotFound):
        connections.connect("oakley", Job.objects.get().owner)

    connections.close_all()
    new = jobdeck_site.member(account.name)
    assert job_names(new) == []
    assert new.user.api_tokens.count() == 1
    new.new_job(name="new")
    assert old.request("GET", "jobs").status_code == 401
    assert audited("Retire user") == [account.name]

    assert f"the uid was {account.uid - 1}, and is {account.uid}" in reinstate(account.name)
    time_passes(minutes=6)
    assert job_names(old) == job_names(new) == ["new", "old"]
    assert old.htmx.get("/jobs/").status_code == 401
    assert jobdeck_site.users() == audited("Reinstate user") == [account.name]
    with pytest.raises(NotFound):
        reinstate(account.name)


def test_admins_name_makes_its_next_holder_no_admin(jobdeck_site, account):
    jobdeck_site.set_environment(JOBDECK_ADMINS=account.name)
    assert jobdeck_site.member(account.name).browser.get("/audit/").status_code == 200
    with_new_uid(account)
    assert jobdeck_site.member(account.name).browser.get("/audit/").status_code == 403


def test_saying_same_person_twice_does_not_reach_an_earlier_holder(jobdeck_site, account):
    for name in ("first", "second"):
        jobdeck_site.member(account.name).new_job(name=name)
        with_new_uid(account)
    reinstate(account.name)  # which must itself notice the second change
    with pytest.raises(Refused, match="--earlier"):
        reinstate(account.name)
    assert job_names(member := jobdeck_site.member(account.name)) == ["second"]
    reinstate(account.name, earlier=True)
    assert job_names(member) == ["first", "second"]


@pytest.mark.parametrize("sign", ["new home", "seen gone"])
def test_same_uid_again_is_noticed(jobdeck_site, account, sign):
    old = jobdeck_site.member(account.name)
    if sign == "new home":
        account.delete("--remove")
    else:
        account.delete()
        hourly_look(jobdeck_site)
    account.add()
    assert jobdeck_site.member(account.name).user.pk != old.user.pk
    assert old.request("GET", "jobs").status_code == 401


def test_moved_home_and_outages_retire_no_one(jobdeck_site, account):
    def status():
        time_passes(minutes=6)
        return member.request("GET", "jobs").status_code

    with directory_service(jobdeck_site, account) as outage:
        member = jobdeck_site.member(account.name)
        away = account.home.with_suffix(".away")
        account.home.rename(away)
        assert status() == 200

        outage.touch()
        hourly_look(jobdeck_site)
        assert status() == 401
        outage.unlink()
        assert status() == 200

        subprocess.run(["cp", "-a", away, account.home], check=True)
        shutil.rmtree(away)
        assert status() == 200
        assert audited("Retire user") == []

        outage.touch()
        assert status() == 401
        time_passes(days=8)
        hourly_look(jobdeck_site)
        outage.unlink()
        hourly_look(jobdeck_site)
        assert audited("Retire user") == [account.name]


def test_earlier_holders_entries_are_not_the_new_ones(jobdeck_site):
    """The portal is made to remember another uid, since ada's own must stay as it is."""
    jobdeck_site.configure_cluster('visibility = "own"')
    sbatch = jobdeck_site.slurm.sbatch
    jobdeck_site.member("ada")
    held = sbatch("ada", "-Jold-held", "--hold", "--wrap=true")
    jobdeck_site.slurm.run("ada", "scancel", sbatch("ada", "-Jold-ended", "--hold", "--wrap=true"))
    jobdeck_site.poll()
    submitted = int(time.time())
    wait_for(lambda: int(time.time()) > submitted)
    Identity.objects.update(uid=1)

    new = jobdeck_site.member("ada")
    sbatch("ada", "-Jnew", "--hold", "--wrap=true")
    QueueEntry.with_batches.filter(name="old-ended").delete()
    jobdeck_site.poll()
    new.read("/history/")
    jobdeck_site.work()  # which fills History in from accounting
    for scope in ("mine", "all"):
        assert own_entries(new, f"queue?scope={scope}") == ["new"]
        assert own_entries(new, f"history?scope={scope}") == []
    assert "Held 1" in new.read("/active/")
    assert new.request("POST", f"queue/oakley/{held}/stop").status_code == 404
    jobdeck_site.configure_cluster('visibility = "all"')
    assert new.request("GET", f"queue/oakley/{held}/script").status_code == 403

    reinstate("ada")
    assert own_entries(new, "queue") == ["new", "old-held"]


def test_another_account_at_the_provider_is_kept_from_the_earlier_holders_files(provider):
    from portal.accounts.same_person import expect_new_sign_in

    old, _ = provider.sign_in("ada")
    new, answer = provider.sign_in("ada#2")
    assert "belongs to another sign-in" in words(answer)
    assert (old.get("/jobs/").status_code, new.get("/jobs/").status_code) == (200, 302)

    expect_new_sign_in("ada")
    with pytest.raises(NotFound):
        expect_new_sign_in("ada")

    assert provider.sign_in("ada#2")[0].get("/jobs/").status_code == 200
    assert "belongs to another sign-in" in words(provider.sign_in("ada")[1])
    assert (User.objects.get().username, audited("Allow new sign-in")) == ("ada", ["ada"])
