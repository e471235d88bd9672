"""Changing a login node's details, and adding it again."""

import pytest

from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.clusters.models import SavedCluster
from portal.logins import interactive_logins, login_nodes
from scheduler.model.errors import ClusterError
from tests.support.pages.forms import OpenForm
from tests.support.portals.client_machine import ClientMachine
from tests.support.portals.in_process import page_of, words
from tests.support.portals.personal import LOCAL_CONFIG
from tests.support.waiting import free_port, wait_for

DETAILS = {"title": "Oakley", "jobs_dir": "~/work", "bin": "/usr/bin"}


@pytest.fixture
def login_node(jobdeck, slurm):
    """A real sshd that the portal's ~/.ssh/config calls oakley."""
    with ClientMachine(jobdeck.root, slurm) as client_machine:
        yield client_machine.login_node("oakley")
        connections.close_all()


def send(jobdeck, address, fields):
    """Returns the words of the answer, once the test of the login that follows it is over."""
    answer = jobdeck.htmx.post(address, fields)
    assert answer.status_code < 300, answer.text
    for cluster in login_nodes.ssh_clusters():
        conversation = interactive_logins.latest(cluster.id)
        wait_for(lambda conversation=conversation: not conversation or conversation.is_over)
    return words(answer)


def dialog(jobdeck):
    return OpenForm(jobdeck.htmx.get("/logins/oakley/edit/"))


def details():
    return SavedCluster.objects.values(*DETAILS).get()


def template_ids(jobdeck):
    return [each["id"] for each in jobdeck.call("GET", "templates?q=mine")["items"]]


def test_templates_outlast_adding_again_renaming_and_another_directory(jobdeck, login_node):
    send(jobdeck, "/logins/new/", {"host": "oakley", "port": login_node.port, **DETAILS})
    job = jobdeck.new_job(cluster="oakley")
    jobdeck.htmx.post(page_of(job, "save-as-template/"), {"name": "Mine"})
    [own] = template_ids(jobdeck)

    send(jobdeck, "/logins/new/", {"host": "oakley", "title": "Big", "jobs_dir": "", "bin": ""})
    login_nodes.remove(registry.find("oakley"))
    assert login_nodes.add_at_start("oakley") == "Found Slurm on Big."
    assert (details(), template_ids(jobdeck)) == (DETAILS | {"title": "Big"}, [own])

    said = send(jobdeck, "/logins/oakley/edit/", dialog(jobdeck).sent(title="", jobs_dir="~/other"))
    assert details() == DETAILS | {"title": "oakley", "jobs_dir": "~/other"}
    assert "/work/templates, which New Job now shows as a shared folder" in said
    [shared] = template_ids(jobdeck)
    assert "/other/" in jobdeck.new_job(template=shared, cluster="oakley").directory
    assert jobdeck.request("GET", f"jobs/{job.pk}/files/job.sh").status_code == 200

    send(jobdeck, "/logins/oakley/edit/", dialog(jobdeck).sent(jobs_dir="~/work"))
    assert template_ids(jobdeck) == [own]


def test_start_that_fails_keeps_a_login_that_was_added_before(jobdeck, login_node):
    login_nodes.add("oakley", free_port(), **DETAILS)

    with pytest.raises(ClusterError):
        login_nodes.add_at_start("oakley")

    assert [cluster.jobs_dir for cluster in login_nodes.ssh_clusters()] == ["~/work"]


def test_stale_dialog_saves_only_what_it_changed_and_asks_about_a_conflict(jobdeck):
    cluster = login_nodes.add("oakley", **DETAILS)
    stale = dialog(jobdeck)
    login_nodes.change(cluster, {"jobs_dir": "~/other", "title": "Theirs"})

    question = jobdeck.htmx.post("/logins/oakley/edit/", stale.sent(title="Mine"))

    assert "Name is now Theirs, and you have Mine" in words(question)
    jobdeck.htmx.post("/logins/oakley/edit/", OpenForm(question).sent("Save with mine"))
    assert details() == DETAILS | {"title": "Mine", "jobs_dir": "~/other"}


def test_login_from_the_configuration_is_not_edited(jobdeck):
    jobdeck.configure(LOCAL_CONFIG + '[clusters.oakley]\nscheduler = "slurm"\nhost = "oakley"')

    answer = jobdeck.htmx.post("/logins/oakley/edit/", {"title": "Mine"})

    assert (answer.status_code, "Change it there" in answer.text) == (422, True)


def test_cluster_that_is_removed_while_it_connects_is_not_logged_in_to_again(jobdeck, login_node):
    home = login_node.home("ada")
    (home / ".bashrc").write_text("until [ -e ~/go ]; do sleep 0.05; done\n")
    jobdeck.htmx.post("/logins/new/", {"host": "oakley"})
    login = interactive_logins.latest("oakley")
    wait_for(lambda: "Starting session" in login_node.log)

    jobdeck.htmx.post("/logins/oakley/remove/")
    (home / "go").touch()

    wait_for(lambda: login.is_over and not login_node.connection_processes())
    assert login_node.connections_made == 1


def test_edit_during_a_prompt_begins_a_new_sign_in(jobdeck, login_node):
    send(jobdeck, "/logins/new/", {"host": "oakley"})
    connections.close_all()
    (jobdeck.root / "home/.ssh/known_hosts").unlink()
    jobdeck.htmx.post("/logins/oakley/connect/")
    wait_for(lambda: interactive_logins.latest("oakley").pending)

    jobdeck.htmx.post("/logins/oakley/edit/", dialog(jobdeck).fields | {"bin": "/usr/bin"})

    login = interactive_logins.latest("oakley")
    wait_for(lambda: login.pending or login.is_over)
    assert (login.problem, login.cluster.bin) == ("", "/usr/bin")
    login.cancel()
