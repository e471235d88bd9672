"""Apps on the built-in queue, in a portal that runs inside the test's process."""

import pytest

from jobs.interactive.sessions import checking
from tests.support.apps import echo_app, sessions
from tests.support.portals.personal import Api
from tests.support.waiting import wait_for


class Session(sessions.Session):
    """It does the portal's background work while it waits."""

    def wait_for(self, state):
        def reached():
            self.api.do_background_work()
            now = self.show()
            assert now["state"] in (state, "queued", "starting", "ready"), (now, self.log)
            return now["state"] == state and now

        return wait_for(reached)


class Apps:
    def __init__(self, jobdeck, api):
        self.jobdeck, self.api = jobdeck, api
        api.do_background_work = self.work

    def work(self):
        self.jobdeck.poll()
        checking.request_due()
        self.jobdeck.work()

    def install(self, *arguments, **options):
        return echo_app.install(self.jobdeck.home / "jobdeck/templates", *arguments, **options)

    def launch(self, name="echo", options=None, **values):
        return Session.launch(self.api, f"local:{name}", "local", options, **values)

    def ready(self, **options):
        self.install(**options)
        return self.launch().ready()

    def card(self, session):
        return self.jobdeck.read(f"/apps/sessions/{session.id}/")


@pytest.fixture
def apps(jobdeck, web_server):
    token = jobdeck.api.defaults["HTTP_AUTHORIZATION"].removeprefix("Bearer ")
    with Api(web_server.address, token) as api:
        yield Apps(jobdeck, api)
