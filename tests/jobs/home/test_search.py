"""What the search finds, and for whom."""

import html
import json
import re
import shutil

import pytest

from jobs.active.lists import broad_searches
from jobs.clusters.connecting import connections
from jobs.composer.own_templates import saving
from jobs.files.models import Favourite
from scheduler.model.errors import Unreachable
from tests.jobs.active.scripted import job
from tests.jobs.home.test_ended_jobs import ended
from tests.support.apps import echo_app
from tests.support.portals.in_process import words


def found(person, text):
    """Return the address of each result of the box, by its title and in order."""
    answer = person.htmx.get("/search/options/", {"q": text})
    assert answer.status_code == 200
    rows = re.findall(r'result" href="(.*?)".*?"clipped">(.*?)</span>', answer.text, re.DOTALL)
    return {html.unescape(title): html.unescape(address) for address, title in rows}


@pytest.fixture(autouse=True)
def manual(settings, tmp_path):
    settings.MANUAL_DIR = tmp_path / "manual"
    return settings.MANUAL_DIR


@pytest.mark.also_on_postgresql
def test_jobs_are_found_by_id_and_then_own_first_with_an_array_as_one(jobdeck, oakley, monkeypatch):
    oakley.queue = [
        job(71, name="Zeolite-ben", user="ben"),
        ended(72, hours_ago=2, name="zeolite-old-ben", user="ben"),
        ended(73, name="zeolite-old <b>"),
        job("74_1", name="zeolite-sweep"),
        job("74_[2-9]", "queued", name="zeolite-sweep", task_count=8),
        job(9, name="after-73"),
    ]
    jobdeck.poll()

    in_order = ["zeolite-sweep", "zeolite-old <b>", "Zeolite-ben", "zeolite-old-ben"]
    assert list(found(jobdeck, "ZEOLITE")) == list(found(jobdeck, "ze")) == in_order
    assert list(found(jobdeck, "old ben")) == ["zeolite-old-ben"]
    assert list(found(jobdeck, "73")) == ["zeolite-old <b>", "after-73"]
    assert found(jobdeck, "74_5")["zeolite-sweep"].startswith("/active/oakley/74/")
    assert "/active/oakley/74_1/" in jobdeck.htmx.get("/search/options/?q=74_1").text
    assert "<b>" not in jobdeck.browser.get("/search/?q=<b>").text
    assert "zeolite-old <b> 73 · Oakley Completed" in jobdeck.read("/search/?q=<b>")

    monkeypatch.setattr(broad_searches, "RECENT_ENTRIES", 0)
    assert list(found(jobdeck, "ze")) == in_order[:3]
    assert list(found(jobdeck, "zeo")) == in_order


def test_job_of_my_jobs_is_one_result(jobdeck):
    made = jobdeck.run(jobdeck.new_job("true", name="MÜLLER run"))
    draft = jobdeck.new_job(name="müller's draft")

    expected = {"müller's draft": f"/jobs/{draft.pk}/", "MÜLLER run": f"/jobs/{made.pk}/"}
    assert found(jobdeck, "Müller") == expected
    assert next(iter(found(jobdeck, made.current_run.scheduler_id))) == "MÜLLER run"


def test_templates_apps_and_places_are_found_and_only_their_reading_asks_a_cluster(
    jobdeck, monkeypatch
):
    own = saving.save_job(jobdeck.new_job(), name="Quartz relaxation", notes="")
    echo_app.install(jobdeck.home / "jobdeck/templates", "quartz-viewer")
    Favourite.objects.create(owner=jobdeck.user, cluster="local", path="/data/quartz & co")
    jobdeck.poll()
    jobdeck.htmx.post("/search/read/")

    with monkeypatch.context() as patch:
        patch.setattr(connections, "connect", None)
        results = found(jobdeck, "quartz")
        assert found(jobdeck, "jupyter")["JupyterLab"] == "/apps/launch/local/jupyter/"
        assert "template=workload" in found(jobdeck, "workload")["CPU and memory workload"]
        assert found(jobdeck, "~/a b") == {"~/a b": "/files/local/?path=~%2Fa+b"}
        assert "Home" in found(jobdeck, f" {jobdeck.home.name} {jobdeck.root.name} ")

    assert list(results) == ["Quartz-Viewer", "Quartz relaxation", "quartz & co"]
    assert "Quartz-Viewer" in jobdeck.read(results["Quartz-Viewer"])
    assert (
        f'name="template" value="{own.id}"'
        in jobdeck.browser.get(results["Quartz relaxation"]).text
    )
    assert results["quartz & co"] == "/files/local/?path=%2Fdata%2Fquartz+%26+co"
    shutil.rmtree(jobdeck.home / "jobdeck/templates")
    jobdeck.htmx.post("/search/read/")
    assert "Quartz relaxation" not in found(jobdeck, "quartz")


def test_cluster_that_does_not_answer_is_not_asked_and_is_named(jobdeck, ruby, monkeypatch):
    ruby.fail("list", Unreachable("It asks for a one-time code."))
    jobdeck.poll()
    asked, connect = [], connections.connect
    monkeypatch.setattr(connections, "connect", lambda *x: asked.append(x[0]) or connect(*x))

    jobdeck.htmx.post("/search/read/")

    assert set(asked) == {"oakley"}
    assert "templates and places on Ruby cannot be read" in jobdeck.read("/search/?q=x")


def test_pages_links_and_the_manual_are_found(jobdeck, settings, tmp_path, manual):
    settings.CENTRE_FILE = tmp_path / "centre.toml"
    settings.CENTRE_FILE.write_text(
        'links = [{ title = "File policy", url = "https://a.example" }]'
    )
    (manual / "search").mkdir(parents=True)
    sections = [
        {"location": "researchers/a/", "title": "Apps", "text": "<p>Open a file</p>"},
        {"location": "researchers/a/#b", "title": "Q &amp; A on files", "text": ""},
        {"location": "changelog/", "title": "Files", "text": ""},
    ]
    (manual / "search/search_index.json").write_text(json.dumps({"docs": sections}))

    results = found(jobdeck, "file")

    assert next(iter(results.items())) == ("Files", "/files/")
    assert results["File policy"] == "https://a.example"
    assert list(results.items())[-2:] == [
        ("Q & A on files", "/help/researchers/a/#b"),
        ("Apps", "/help/researchers/a/"),
    ]
    for address in found(jobdeck, "").values():
        assert jobdeck.browser.get(address, follow=True).status_code == 200


@pytest.mark.also_on_postgresql
def test_odd_text_finds_nothing(jobdeck):
    for text in ("\0zq", '"zq*', "%_\\", "(zq[", "9" * 40 + "_1", "zq " * 5000, "zq\t" * 300):
        assert "Nothing has" in words(jobdeck.htmx.get("/search/options/", {"q": text}))


def test_a_sites_user_finds_and_sees_only_what_they_may(jobdeck_site, slurm):
    ada, ben, admin = map(jobdeck_site.member, ("ada", "ben", "cy"))
    saving.save_job(ada.new_job(name="quartz draft"), name="Quartz template", notes="")
    slurm.sbatch("ada", "--hold", "--job-name=quartz-queued", "--wrap=true")
    jobdeck_site.poll()
    for each in (ada, ben):
        each.htmx.post("/search/read/")

    assert set(found(ada, "quartz")) == {"quartz draft", "quartz-queued", "Quartz template"}
    assert list(found(ben, "quartz")) == ["quartz-queued"]
    assert ("quartz" in ada.read("/"), "quartz" in ben.read("/")) == (True, False)
    assert found(ben, "admin") == found(ben, "jupyter") == {}
    for address in found(admin, "admin").values():
        assert admin.browser.get(address).status_code == 200
    assert "Audit log" in found(admin, "audit")

    jobdeck_site.configure_cluster('visibility = "own"\nterminals = false')
    assert found(ben, "quartz") == {}
    assert "Terminal" not in found(ben, "terminal")
    assert "have not set up apps yet" in ben.read("/")
    assert "Terminals are turned off" in ben.read("/")
    assert "JOBDECK_APPS_URL" in ben.htmx.post("/home/notebook/").text
    assert ben.htmx.post("/home/terminal/").status_code == 403
