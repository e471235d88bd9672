"""What the first page says is running, free and nearly full, and its three ways in."""

import pytest

from jobs.active.models import ClusterQuery
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.composer.models import Job
from jobs.home.views import first_steps
from jobs.interactive.models import AppSession
from jobs.interactive.sessions import checking
from jobs.terminal import closing
from jobs.terminal.models import Terminal
from scheduler.model.errors import Unreachable
from scheduler.model.records import NodeRecord, NodeState
from scheduler.workspace.quota import Quota
from tests.jobs.active.scripted import job
from tests.support.apps import echo_app
from tests.support.portals.in_process import words

GIB = 1024**3


def node(name, state, used, queues=("batch",), **facts):
    return NodeRecord(
        name=name, state=NodeState(state), cpus=8, cpus_allocated=used, queues=queues, **facts
    )


def press(jobdeck, step):
    return jobdeck.htmx.post(f"/home/{step}/")


@pytest.mark.also_on_postgresql
def test_own_jobs_are_shown_in_brief_with_the_running_first(jobdeck, oakley):
    waiting = [job(number, "queued", name="waits") for number in range(10, 17)]
    array = [job("2_1", name="sweep"), job("2_[2-5]", "queued", name="sweep", task_count=4)]
    oakley.queue = [job(1, name="first"), *array, job(3, user="ben", name="bens"), *waiting]
    jobdeck.poll()

    page = jobdeck.read("/")

    assert "Jobs: 7 queued, 2 running" in page
    assert page.index("sweep Running 0 of 5 done") < page.index("waits Queued")
    assert (page.count("waits Queued"), page.count("first Running")) == (4, 1)
    assert "3 more in Active Jobs" in page
    assert "bens" not in page


def test_free_counts_each_usable_node_once_and_says_when_it_is_old(later, jobdeck, oakley):
    oakley.nodes = [
        node("a", "mixed", 3, ("batch", "debug"), gpus=4, gpus_allocated=1),
        node("b", "drained", 0),
        node("c", "idle", 0, queues=()),
    ]
    jobdeck.poll()
    page = jobdeck.read("/")
    assert "Oakley 5 of 24 cores 3 of 4 GPUs Ruby Unknown: its nodes have not been" in page

    oakley.nodes = [node("a", "allocated", 8)]
    later(minutes=1)
    jobdeck.poll()
    assert "Oakley Full, so a new job waits Ruby" in jobdeck.read("/")
    later(minutes=10)
    assert "Full, so a new job waits as it was" in jobdeck.read("/")


def test_quota_is_read_by_a_worker_and_only_where_polls_succeed(jobdeck, oakley, ruby, monkeypatch):
    quotas = (
        Quota("/home", 46 * GIB, 50 * GIB, 10, 100, is_own=True),
        Quota("/scratch", GIB, 50 * GIB, 99, 100, is_own=False),
        Quota("/project", GIB, 50 * GIB, None, None, is_own=True),
    )
    monkeypatch.setattr("jobs.active.queries.topics.read_quotas", lambda *_: quotas)
    ruby.fail("list", Unreachable("It asks for a one-time code."))
    jobdeck.poll()
    asked, connect = [], connections.connect
    monkeypatch.setattr(connections, "connect", lambda *x: asked.append(x[0]) or connect(*x))

    jobdeck.read("/")
    assert words(jobdeck.htmx.get("/home/quota/")) == ""
    assert asked == []
    jobdeck.work()

    said = words(jobdeck.htmx.get("/home/quota/"))
    assert set(asked) == {"oakley"}
    assert "Your quota on /home is 92% full. 46" in said
    assert "The shared disk /scratch is 99% full. It has 99 of the 100 files" in said
    assert "/project" not in said
    ClusterQuery.objects.update(problem="It timed out.")
    assert "is an earlier figure" in words(jobdeck.htmx.get("/home/quota/"))


def test_without_a_cluster_the_page_says_so(jobdeck, monkeypatch):
    monkeypatch.setattr(registry, "all_clusters", lambda: ())

    page = jobdeck.read("/")

    assert "You have no cluster to work on" in page
    assert "Make a first job" not in page
    assert "You have no cluster" in press(jobdeck, "job").text


def test_first_job_is_made_once_and_runs(jobdeck):
    assert "Make a first job" in jobdeck.read("/")
    with first_steps.LEASES.hold(jobdeck.user.pk, "job"):  # as while another tab's click is served
        assert 'hx-post="/home/job/?tries=1"' in press(jobdeck, "job").text

    [address] = {press(jobdeck, "job")["HX-Redirect"] for _ in range(2)}

    made = Job.objects.get()
    assert address == made.get_absolute_url()
    assert jobdeck.call("POST", f"jobs/{made.pk}/submit")
    assert "Make a first job" not in jobdeck.read("/")


def test_terminal_is_opened_once_and_is_listed(jobdeck):
    [address] = {press(jobdeck, "terminal")["HX-Redirect"] for _ in range(2)}

    terminal = Terminal.objects.get()
    try:
        assert address == terminal.get_absolute_url()
        assert f'href="{address}"' in jobdeck.browser.get("/").text
    finally:
        closing.close(terminal)
        jobdeck.work()
    assert address not in jobdeck.browser.get("/").text


@pytest.fixture
def install_jupyter(settings, tmp_path):
    """Put the site's own app in the place of the built-in one."""
    settings.SITE_TEMPLATES_DIR = tmp_path / "site"
    return lambda **options: echo_app.install(tmp_path / "site", "jupyter", **options)


def test_notebook_waits_for_the_search_and_leads_to_the_form_if_it_finds_none(
    jobdeck, install_jupyter
):
    install_jupyter(app="{listen: socket, program: no-such-program}")
    assert "Looking for Jupyter on" in words(press(jobdeck, "notebook"))
    assert "HX-Redirect" in jobdeck.htmx.post("/home/notebook/?tries=60")
    jobdeck.work()

    form = press(jobdeck, "notebook")["HX-Redirect"]

    assert form == "/apps/launch/local/jupyter/"
    assert "Jupyter was not found on" in words(jobdeck.htmx.get("/", headers={"HX-Request": ""}))
    assert not AppSession.objects.exists()


def test_notebook_is_launched_once_and_is_listed_as_ended_only_if_it_fails(
    jobdeck, install_jupyter
):
    install_jupyter(script="fail Broken")
    press(jobdeck, "notebook")
    jobdeck.work()

    press(jobdeck, "notebook")
    again = press(jobdeck, "notebook")

    session = AppSession.objects.get()
    assert again["HX-Redirect"] == session.get_absolute_url()
    assert "Running now Jupyter Submitting" in jobdeck.read("/")
    assert "Apps Jupyter Your session on" in jobdeck.read("/search/?q=jupyter")
    jobdeck.poll_until(lambda: checking.request_due() or AppSession.objects.get().outcome)
    assert "Jupyter Failed" in jobdeck.read("/")
    assert f'href="{session.get_absolute_url()}" aria-label="Fix' in jobdeck.browser.get("/").text
    AppSession.objects.update(outcome="ended")
    assert "None of your jobs has ended" in jobdeck.read("/")
