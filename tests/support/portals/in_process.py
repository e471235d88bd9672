"""A personal portal inside the test's process. Its background work is done only when told.

Tasks wait in the real in-memory broker until `work` carries them out, so a test decides what is
delivered, lost or delivered twice. Jobs really run.
"""

import html
import re
from urllib.parse import urlencode

import pytest
from django.core.cache import cache
from django.test import Client

from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.composer.models import ACTIVE_STATES, Job, Run
from portal.accounts import tokens
from portal.accounts.sign_in import link
from portal.workers import celery, tasks
from scheduler.transports.local import LocalTransport
from tests.support.adapters.stopping import stop
from tests.support.portals.personal import LOCAL_CONFIG, slurm_config
from tests.support.servers.ssh_client import path_with_ssh
from tests.support.waiting import wait_for


def words(response):
    """What a page says, without its markup."""
    without_tags = re.sub(r"<[^>]*>", "", response.content.decode())
    return " ".join(html.unescape(without_tags).split())


def confirming(dialog):
    """What a browser posts when the user confirms a dialog that previews an action."""
    form = {"confirm": "yes"}
    for tag in re.findall(r"<input[^>]*>", dialog.text):
        field = dict(re.findall(r'(\w+)="([^"]*)"', tag))
        if field["type"] in ("hidden", "text") or (field["type"] == "radio" and "checked" in tag):
            form[field["name"]] = html.unescape(field["value"])
    return form


def page_of(job, route="", **query):
    """The address of one of a job's pages."""
    return f"/jobs/{job.pk}/{route}" + (f"?{urlencode(query)}" if query else "")


class InProcessPortal:
    def __init__(self, root, settings):
        self.root, self.home, self._settings = root, root / "home", settings
        self.configure(LOCAL_CONFIG)
        self.user = link.personal_user()
        self.browser = Client()
        self.browser.force_login(self.user)
        self.htmx = Client(headers={"HX-Request": "true"})
        self.htmx.force_login(self.user)
        token = tokens.create(self.user, name="test")
        self.api = Client(headers={"Authorization": f"Bearer {token}"})

    def configure(self, text):
        self._settings.CONFIG_FILE = self.root / "config.toml"
        self._settings.CONFIG_FILE.write_text(text)
        registry.configured.cache_clear()

    def request(self, method, route, body=None):
        """To the API. A `body` that is not bytes is sent as JSON."""
        kind = "application/octet-stream" if isinstance(body, bytes) else "application/json"
        send = getattr(self.api, method.lower())
        return send(f"/api/v1/{route}", *([] if body is None else [body, kind]))

    def call(self, method, route, body=None):
        response = self.request(method, route, body)
        assert response.status_code < 300, f"{method} {route}: {response.content}"
        return response.json() if response.content else None

    def new_job(self, script=None, **details):
        """A `Job` from the hello template, with `script` in place of its own if given."""
        job_id = self.call("POST", "jobs", {"template": "hello", **details})["id"]
        if script is not None:
            self.call("PUT", f"jobs/{job_id}/files/job.sh", f"#!/bin/bash\n{script}\n".encode())
        return Job.objects.get(pk=job_id)

    def show(self, job):
        """The job as the API has it now."""
        return self.call("GET", f"jobs/{job.pk}")

    def read(self, address):
        """The words of a page that must load."""
        response = self.browser.get(address)
        assert response.status_code == 200, words(response)
        return words(response)

    def take_messages(self):
        """Empty the broker. Calling one of the results carries that task out."""
        taken = []
        with celery.app.connection() as broker, broker.channel() as channel:
            for queue in celery.THREADS:
                while message := channel.basic_get(queue, no_ack=True):
                    task, arguments = celery.app.tasks[message.headers["task"]], message.payload[0]
                    taken.append(lambda task=task, arguments=arguments: task(*arguments))
        return taken

    def work(self):
        while messages := self.take_messages():
            for carry_out in messages:
                carry_out()

    def poll(self):
        self.work()
        for cluster in registry.all_clusters():
            tasks.poll(cluster.id)
        self.work()

    def poll_until(self, condition):
        return wait_for(lambda: self.poll() or condition())

    def wait_for_state(self, job, *states):
        """Returns the job afresh."""

        def reached():
            now = Job.objects.get(pk=job.pk)
            assert not now.problem, now.problem
            return now.state in states and now

        return self.poll_until(reached)

    def submit(self, job):
        self.call("POST", f"jobs/{job.pk}/submit")
        self.work()
        return Job.objects.get(pk=job.pk)

    def run(self, job):
        return self.wait_for_state(self.submit(job), "completed", "failed", "cancelled", "ended")

    def stop_jobs(self):
        for run in Run.objects.filter(state__in=ACTIVE_STATES).exclude(scheduler_id=""):
            if registry.find(run.cluster):
                stop(connections.connect(run.cluster, self.user).adapter, [run.scheduler_id])


@pytest.fixture
def jobdeck(transactional_db, waits_with_connection, tmp_path, settings, monkeypatch):
    (tmp_path / "home").mkdir()
    (tmp_path / "data").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", path_with_ssh(tmp_path / "home"))
    monkeypatch.setattr(connections, "this_machine", LocalTransport())
    settings.DATA_DIR = tmp_path / "data"
    celery.app.loader.import_default_modules()
    cache.clear()
    jobdeck = InProcessPortal(tmp_path, settings)
    yield jobdeck
    jobdeck.stop_jobs()
    jobdeck.take_messages()
    registry.configured.cache_clear()


@pytest.fixture
def on_slurm(jobdeck, slurm):
    """Gives `jobdeck` the real Slurm cluster, as oakley, in place of the built-in queue."""
    jobdeck.configure(slurm_config(slurm))
