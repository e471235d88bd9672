"""Walks every route that the portal has, so a new one is covered without being listed here."""

import json
import re
from itertools import product
from pathlib import Path
from urllib.parse import quote

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver, is_valid_path

from jobs.active.models import Action, QueueEntry
from jobs.composer.job_templates import template_sources
from jobs.composer.models import Job, Project, Run, SharedFolder
from jobs.composer.own_templates import saving
from jobs.files.models import DeletedItem, FileTask, Upload
from jobs.interactive.models import AppSession, Preset
from jobs.interactive.sessions import checking
from jobs.software.models import SoftwareSearch
from jobs.terminal import closing
from jobs.terminal.models import Terminal
from portal.accounts.models import ApiToken
from tests.support.apps import echo_app
from tests.support.pages.files import TUS, Files

SECRET = "xyzzy"  # in every text of ada's, and in no request
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
OPEN_TO_ALL = {"/healthz", "/sign-in/", "/api/v1/openapi.json"}


def routes(patterns=None, prefix="/"):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern)


def addresses(values):
    """A route with a parameter that is not in `values` fails here, until it is added."""
    for route in dict.fromkeys(routes()):
        parts = re.split(r"<(?:\w+:)?(\w+)>", route)
        choices = [values[part] if index % 2 else [part] for index, part in enumerate(parts)]
        for chosen in product(*choices):
            # A value may be of another kind than this route's parameter of the same name.
            if is_valid_path(address := "".join(map(str, chosen))):
                yield quote(address)


class AdasThings:
    def __init__(self, jobdeck_site):
        jobdeck_site.set_environment(JOBDECK_APPS_URL="https://apps.localhost")
        jobdeck_site.configure_cluster('visibility = "own"')
        self.ada = ada = jobdeck_site.member("ada")
        job = ada.new_job(f"echo {SECRET}; sleep 1000")
        self.project = ada.call("POST", "projects", {"name": f"{SECRET} project"})["id"]
        ada.call("PATCH", f"jobs/{job.pk}", {"name": f"{SECRET} job", "project": self.project})
        self.template = saving.save_job(job, name="mine", notes=SECRET).id
        (ada.home / SECRET).mkdir(exist_ok=True)
        self.shared = template_sources.add_shared_folder(ada.user, "oakley", f"~/{SECRET}")
        (ada.home / f"{SECRET}.sif").touch()
        ada.browser.get("/clusters/oakley/software/")
        self.job = ada.wait_for_state(ada.submit(job), "running")
        self.log = Path(job.directory, f"slurm-{self.job.current_run.scheduler_id}.out")
        ada.poll_until(lambda: self.log.exists() and SECRET in self.log.read_text())
        self.operation = ada.call("POST", "actions", {"action": "hold", "ids": SECRET})["id"]
        self.terminal = ada.call("POST", "terminals", {"cluster": "oakley"})["id"]
        Terminal.objects.update(name=f"{SECRET} terminal")
        echo_app.install_for_ada(ada.home, script=f"fail {SECRET}")
        app = {"app": "oakley:echo", "cluster": "oakley"}
        self.session = AppSession.objects.get(pk=ada.call("POST", "app-sessions", app)["id"])
        Preset.objects.update(name=f"{SECRET} preset")
        ada.poll_until(lambda: checking.request_due() or AppSession.objects.get().outcome)
        self.files = Files(ada, "oakley")
        (ada.home / f"{SECRET}.old").touch()
        self.file_task = self.files.done("delete", f"{SECRET}.old")["id"]
        self.files.begin_upload(f"{SECRET}.new", 9)
        ada.htmx.post(self.files.address(SECRET, "favourite/"))
        ApiToken.objects.filter(user=ada.user).update(name=f"{SECRET} token")

    def requests(self):
        job, scheduler_id = self.job, self.job.current_run.scheduler_id
        key = QueueEntry.objects.get(scheduler_id=scheduler_id).key
        values = {
            "job_id": [job.pk],
            "id": dict.fromkeys(
                [job.pk, scheduler_id, "oakley", self.terminal, self.session.pk, self.file_task]
            ),
            "project_id": [self.project],
            "task_id": [self.file_task],
            "item_id": [DeletedItem.objects.get().pk],
            "session_id": [self.session.pk],
            "preset_id": [Preset.objects.get(owner=self.ada.user).pk],
            "app_id": ["oakley:echo"],
            "terminal_id": [self.terminal],
            "number": [1],
            "announcement_id": [1],
            "version": [1],
            "template_id": [self.template],
            "folder_id": [self.shared.pk],
            "cluster": ["oakley"],
            "cluster_id": ["oakley"],
            "scheduler_id": [scheduler_id],
            "action": ["stop", "suspend"],
            "operation_id": [self.operation],
            "path": ["job.sh"],
            "key": [key, self.session.key, Upload.objects.get().key],
            "node_name": [job.current_run.nodes],
            "token_id": [self.ada.user.api_tokens.get().pk],
        }
        wide = f"scope=all&key={key}&open={key}&template={self.template}&save"
        wide += f"&ticked={key}&ticked={job.pk}&control=stop&entry={key}&id={self.terminal}"
        wide += f"&show=environments&session={self.session.pk}&preset={values['preset_id'][0]}"
        form = {"name": "taken", "cluster": "oakley", "template": self.template, "days": 7}
        form |= {"files": "on", "stop": "", "path": job.directory, "way": "copy"}
        form |= {"confirm": "yes", "keys": key}
        form |= {"shown": f"{job.pk}:{job.current_run_id}"}
        form |= {"to": "~", "mode": "777", "name": "taken"}
        for address in addresses(values):
            is_anywhere = re.match("/files/|/api/v1/clusters/oakley/(file|dir)", address)
            script = f"{job.directory}/job.sh" if is_anywhere else "job.sh"
            for path in (script, job.directory if is_anywhere else self.log):
                yield "GET", f"{address}?{wide}&path={path}", None
            yield "GET", f"{address}?chart=cpu_cores:{job.current_run.nodes}", None
            for method in METHODS[1:]:
                yield method, f"{address}?{wide}&path={script}", form
        yield "PUT", f"/api/v1/clusters/oakley/file?path={job.directory}/job.sh", {}
        for action in ("copy", "move", "delete", "archive", "extract"):
            order = {
                "action": action,
                "paths": [job.directory],
                "to": "a.zip" * (action != "delete"),
            }
            yield "POST", "/api/v1/clusters/oakley/file-tasks", order
        for source in ({"copy_of": job.pk}, {"template": self.template}, {"path": job.directory}):
            yield "POST", "/api/v1/jobs", source
        for method in ("GET", "PATCH", "DELETE"):
            body = {"name": "taken"} if method == "PATCH" else None
            yield method, f"/api/v1/projects/{self.project}", body
        for address in ("/jobs/", "/jobs/new/", "/api/v1/jobs"):
            yield "GET", f"{address}?project={self.project}", None
        yield "POST", "/api/v1/jobs", {"template": "hello", "project": self.project}
        yield "POST", "/api/v1/templates", {"job": job.pk, "name": "taken"}
        for order in ({"action": "move", "project": None}, {"action": "delete"}):
            yield "POST", "/api/v1/job-actions", {"jobs": [job.pk], **order}
        for route in ("jobs", "terminals"):
            yield "POST", f"/api/v1/{route}", {"entry": key}
        for chosen in (
            {"keys": [key]},
            {"ids": f"{scheduler_id} 1-9999"},
            {"filter": {"scope": "all"}},
        ):
            yield "POST", "/api/v1/actions", {"action": "stop", **chosen}

    def snapshot(self):
        files = {path: path.read_bytes() for path in self.ada.home.rglob("*") if path.is_file()}
        return [
            files,
            list(Job.objects.filter(owner=self.ada.user).order_by("pk").values()),
            list(Project.objects.filter(owner=self.ada.user).values()),
            list(FileTask.objects.filter(owner=self.ada.user).values()),
            list(DeletedItem.objects.filter(owner=self.ada.user).values()),
            list(Upload.objects.filter(owner=self.ada.user).values()),
            list(Run.objects.order_by("pk").values()),
            list(AppSession.objects.values("key", "outcome")),
            list(Preset.objects.filter(owner=self.ada.user).values()),
            list(Terminal.objects.filter(owner=self.ada.user).values("name", "closed_at")),
            list(SharedFolder.objects.filter(user=self.ada.user).values()),
            list(SoftwareSearch.objects.filter(user=self.ada.user).values("ended_at")),
            list(Action.objects.exclude(status="skipped").values()),
            list(self.ada.user.api_tokens.values("name", "digest", "expires_at")),
        ]


def send(client, method, address, body):
    if body is None or (method == "POST" and not address.startswith("/api/")):
        response = getattr(client, method.lower())(address, body, headers=TUS)
    else:
        response = client.generic(
            method, address, json.dumps(body), "application/json", headers=TUS
        )
    content = b"".join(response) if response.streaming else response.content
    response.close()
    return response.status_code, f"{response.headers} {content.decode(errors='replace')}"


@pytest.fixture
def things(jobdeck_site):
    things = AdasThings(jobdeck_site)
    things.ada.home.chmod(0o700)
    yield things
    things.ada.home.chmod(0o750)
    for terminal in Terminal.objects.all():
        closing.request(terminal)
    jobdeck_site.work()


def test_ben_can_neither_read_nor_change_anything_of_adas(jobdeck_site, things):
    ben, before = jobdeck_site.member("ben"), things.snapshot()
    for method, address, body in things.requests():
        if address.startswith(("/sign-out/", "/metrics")):
            continue
        # A page and its fragment are read by different code, but changed by the same.
        browsers = (
            [ben.htmx, ben.browser] if method == "GET" and "&path=/" not in address else [ben.htmx]
        )
        for client in [ben.api] if address.startswith("/api/") else browsers:
            status, text = send(client, method, address, body)
            assert status < 500, (method, address)
            assert status != 401, "ben must stay signed in, or the walk proves nothing"
            assert SECRET not in text, (method, address)
    jobdeck_site.poll()
    assert things.snapshot() == before
    # The first page's button has made his only job.
    assert list(ben.user.jobs.values_list("name", flat=True)) == ["Hello"]
    assert set(FileTask.objects.filter(owner=ben.user).values_list("state", flat=True)) == {
        "failed"
    }


def test_visitor_gets_nothing_but_the_sign_in(jobdeck_site, things):
    before = things.snapshot()
    visitors = [Client(), Client(headers={"HX-Request": "true", "Authorization": "Bearer x"})]
    for (method, address, body), client in product(things.requests(), visitors):
        status, text = send(client, method, address, body)
        assert SECRET not in text, (method, address)
        if address.partition("?")[0] not in OPEN_TO_ALL:
            comes_back = method == "GET" and not address.startswith("/sign-out/")
            location = "'/sign-in/?next=" if comes_back else "'/sign-in/'"
            is_sent_to_sign_in = status == 302 and location in text
            assert is_sent_to_sign_in or status in (401, 404, 405), (method, address, status)
    jobdeck_site.poll()
    assert things.snapshot() == before


def test_the_walk_finds_adas_things_when_ada_takes_it(things):
    ada, job = things.ada, things.job
    expected = {
        "/",
        "/jobs/",
        "/jobs/new/",
        "/jobs/projects/",
        "/jobs/ticked/move/",
        "/api/v1/projects",
        "/active/",
        "/tokens/",
        "/terminal/",
        f"/ask-for-help/jobs/{job.pk}/",
        "/apps/",
        "/files/oakley/",
        "/files/oakley/raw/",
        "/files/oakley/deleted/",
        "/file-tasks/",
        f"/api/v1/file-tasks/{things.file_task}",
        "/api/v1/clusters/oakley/file",
        "/apps/launch/oakley/oakley%3Aecho/",
        f"/api/v1/app-sessions/{things.session.pk}",
        "/clusters/oakley/software/",
        f"/jobs/{job.pk}/files/raw/",
        f"/jobs/{job.pk}/runs/1/tail/",
        f"/active/oakley/{job.current_run.scheduler_id}/",
        f"/api/v1/jobs/{job.pk}/files/job.sh",
        "/api/v1/queue",
    }
    found = {
        address.partition("?")[0]
        for method, address, _ in things.requests()
        if method == "GET" and address.partition("?")[0] in expected
        if SECRET in send(ada.api if "/api/" in address else ada.browser, "GET", address, None)[1]
    }
    assert found == expected


def test_without_an_address_apps_tell_admins_what_to_set(jobdeck_site):
    ben, admin = jobdeck_site.member("ben"), jobdeck_site.member("cy")

    assert "JOBDECK_APPS_URL" in admin.read("/apps/")
    assert "once the portal's admins have given them an address" in ben.read("/apps/")
    refusal = ben.request("POST", "app-sessions", {"app": "jupyter", "cluster": "oakley"})
    assert "no address for apps" in refusal.text
    assert not Job.objects.exists()
