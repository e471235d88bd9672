"""The database of a site of each version opens whole in this one. See make_stored_site.py."""

import json
import shutil

import psycopg
import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection
from django.test import Client

from jobs.clusters.connecting import connections
from jobs.clusters.models import Identity
from portal import restores
from portal.accounts.models import AuditEvent
from tests.faults.make_stored_data import ROOT, TOKEN
from tests.faults.make_stored_site import RECORDINGS
from tests.faults.test_stored_data import as_far_as
from tests.support.portals.clock import time_passes

COUNTED = (
    *("auth_user", "clusters_identity", "accounts_apitoken", "accounts_auditevent"),
    *("composer_job", "composer_run", "active_queueentry"),
)


def counts():
    with connection.cursor() as cursor:
        return [cursor.execute(f"SELECT count(*) FROM {each}").fetchone()[0] for each in COUNTED]


@pytest.fixture(params=sorted(each.name for each in RECORDINGS.iterdir()))
def answers(request, jobdeck_site, postgres, monkeypatch):
    """Put the site on a recorded database, and return what the API answered at the time."""
    if connection.vendor != "postgresql":
        pytest.skip("needs JOBDECK_TEST_DATABASE=postgresql")
    homes = jobdeck_site.sshd.directory / "home"

    def recorded(name):
        return (RECORDINGS / request.param / name).read_text().replace(ROOT, str(homes))

    for name, text in json.loads(recorded("files.json")).items():
        (homes / name).parent.mkdir(parents=True, exist_ok=True)
        (homes / name).write_text(text)
    for path in (homes / "ada").rglob("*"):
        shutil.chown(path, "ada")
    name = postgres.new_database()
    with psycopg.connect(postgres.url(name)) as database:
        database.execute(recorded("site.sql"))
    with monkeypatch.context() as patch:
        connection.close()
        connection.close_pool()
        patch.setitem(connection.settings_dict, "NAME", name)
        yield json.loads(recorded("answers.json"))
        connections.close_all()
        connection.close()
        connection.close_pool()


def test_database_of_an_earlier_site_opens_whole(jobdeck_site, answers):
    before = counts()
    call_command("migrate", verbosity=0)
    restores.detect()
    assert all(before)
    assert counts() == before
    events = list(AuditEvent.objects.order_by("pk").values_list("user", "action"))
    assert {("ada", "Sign in"), ("ada", "Submit"), ("ben", "New job")} <= set(events)

    nightly = Client(headers={"Authorization": f"Bearer {TOKEN}"})
    for route, known in answers.items():
        assert as_far_as(known, nightly.get(f"/api/v1/{route}").json()) == known, route

    ada, ben, admin = map(jobdeck_site.member, ("ada", "ben", "cy"))
    assert jobdeck_site.users() == ["ada", "ben", "cy"]
    assert not Identity.objects.filter(uid=None).exists()
    assert [each["name"] for each in ben.call("GET", "jobs")["items"]] == ["Of ben"]
    jobs = {job["name"]: job["id"] for job in answers["jobs"]["items"]}
    assert "echo first" in ada.read(f"/jobs/{jobs['Run twice']}/runs/1/")
    assert "300, 350" in ada.browser.get(f"/jobs/{jobs['Reaction rates']}/values/").text
    assert "nightly" in ada.read("/tokens/")
    assert "Run twice" in admin.read("/audit/?q=submit")
    assert ada.new_job().pk > max(jobs.values())

    # The token counts from the upgrade, however long ago its owner last signed in.
    User.objects.update(last_login=None)
    time_passes(days=6)
    assert nightly.get("/api/v1/jobs").status_code == 200
    time_passes(days=2)
    assert nightly.get("/api/v1/jobs").status_code == 401
