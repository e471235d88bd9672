"""A site inside the test's process, in front of real sshd and Slurm. See `InProcessPortal`."""

import pytest
from django.contrib.auth.models import User
from django.core.cache import cache
from django.test import Client

from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from portal.accounts import tokens
from portal.accounts.sign_in import admission
from portal.settings import site_variables
from portal.workers import celery
from scheduler.transports.ssh import Authority
from tests.support.portals.in_process import InProcessPortal
from tests.support.portals.site import site_cluster, site_environment
from tests.support.servers.sshd import Sshd


class Member(InProcessPortal):
    """One signed-in user of the site."""

    def __init__(self, name, home):
        self.user, self.home = admission.user_for(name), home
        self.browser, self.htmx = Client(), Client(headers={"HX-Request": "true"})
        self.browser.force_login(self.user)
        self.htmx.force_login(self.user)
        token = tokens.create(self.user, name=f"{name}'s token")
        self.api = Client(headers={"Authorization": f"Bearer {token}"})


class InProcessSite(InProcessPortal):
    def __init__(self, root, settings, monkeypatch, sshd, slurm):
        self.root, self._settings, self._monkeypatch = root, settings, monkeypatch
        self.sshd, self.slurm = sshd, slurm
        self.set_environment()
        self.configure_cluster()

    def set_environment(self, **changes):
        for name, value in site_environment(self.root, self.sshd, **changes).items():
            self._monkeypatch.setenv(name, value)
        self._settings.SITE = site_variables.from_environment(self.sshd.authority.key_path.parent)

    def configure_cluster(self, extra=""):
        self.configure(site_cluster(self.sshd, self.slurm, extra=extra))

    def member(self, name):
        return Member(name, self.sshd.home(name))

    def users(self):
        return sorted(User.objects.values_list("username", flat=True))


@pytest.fixture(scope="module")
def site_sshd(tmp_path_factory):
    authority = Authority.create(tmp_path_factory.mktemp("keys") / "authority")
    with Sshd(authority=authority, asks="password") as sshd:
        yield sshd


@pytest.fixture
def jobdeck_site(
    transactional_db, waits_with_connection, tmp_path, settings, monkeypatch, site_sshd, slurm
):
    celery.app.loader.import_default_modules()
    jobdeck = InProcessSite(tmp_path, settings, monkeypatch, site_sshd, slurm)
    yield jobdeck
    slurm.cancel_all()
    jobdeck.take_messages()
    connections.close_all()
    cache.clear()
    registry.configured.cache_clear()
