"""Changing a login node's details, and adding it again."""

import pytest

from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.clusters.models import SavedCluster
from portal.logins import interactive_logins, login_nodes
from scheduler.model.errors import ClusterError
from tests.support.deck import page_of, words
from tests.support.forms import OpenForm
from tests.support.laptop import Laptop
from tests.support.portal import LOCAL_CONFIG
from tests.support.waiting import free_port, wait_for

DETAILS = {"title": "Oakley", "jobs_dir": "~/work", "bin": "/usr/bin"}


@pytest.fixture
def login_node(deck, slurm):
    """A real sshd that the deck's ~/.ssh/config calls oakley."""
    with Laptop(deck.root, slurm) as laptop:
        yield laptop.login_node("oakley")
        connections.close_all()


def send(deck, address, fields):
    """Returns the words of the answer, once the test of the login that follows it is over."""
    answer = deck.htmx.post(address, fields)
    assert answer.status_code < 300, answer.text
    for cluster in login_nodes.ssh_clusters():
        conversation = interactive_logins.latest(cluster)
        wait_for(lambda conversation=conversation: not conversation or conversation.is_over)
    return words(answer)


def dialog(deck):
    return OpenForm(deck.htmx.get("/logins/oakley/edit/"))


def details():
    return SavedCluster.objects.values(*DETAILS).get()


def template_ids(deck):
    return [each["id"] for each in deck.call("GET", "templates?q=mine")["items"]]


def test_templates_outlast_adding_again_renaming_and_another_directory(deck, login_node):
    send(deck, "/logins/new/", {"host": "oakley", "port": login_node.port, **DETAILS})
    job = deck.new_job(cluster="oakley")
    deck.htmx.post(page_of(job, "save-as-template/"), {"name": "Mine"})
    [own] = template_ids(deck)

    send(deck, "/logins/new/", {"host": "oakley", "title": "Big", "jobs_dir": "", "bin": ""})
    login_nodes.remove(registry.find("oakley"))
    assert login_nodes.add_at_start("oakley") == "Found Slurm on Big."
    assert (details(), template_ids(deck)) == (DETAILS | {"title": "Big"}, [own])

    said = send(deck, "/logins/oakley/edit/", dialog(deck).sent(title="", jobs_dir="~/other"))
    assert details() == DETAILS | {"title": "oakley", "jobs_dir": "~/other"}
    assert "/work/templates, which New Job now shows as a shared folder" in said
    [shared] = template_ids(deck)
    assert "/other/" in deck.new_job(template=shared, cluster="oakley").directory
    assert deck.request("GET", f"jobs/{job.pk}/files/job.sh").status_code == 200

    send(deck, "/logins/oakley/edit/", dialog(deck).sent(jobs_dir="~/work"))
    assert template_ids(deck) == [own]


def test_start_that_fails_keeps_a_login_that_was_added_before(deck, login_node):
    login_nodes.add("oakley", free_port(), **DETAILS)

    with pytest.raises(ClusterError):
        login_nodes.add_at_start("oakley")

    assert [cluster.jobs_dir for cluster in login_nodes.ssh_clusters()] == ["~/work"]


def test_stale_dialog_saves_only_what_it_changed_and_asks_about_a_conflict(deck):
    cluster = login_nodes.add("oakley", **DETAILS)
    stale = dialog(deck)
    login_nodes.change(cluster, {"jobs_dir": "~/other", "title": "Theirs"})

    question = deck.htmx.post("/logins/oakley/edit/", stale.sent(title="Mine"))

    assert "Name is now Theirs, and you have Mine" in words(question)
    deck.htmx.post("/logins/oakley/edit/", OpenForm(question).sent("Save with mine"))
    assert details() == DETAILS | {"title": "Mine", "jobs_dir": "~/other"}


def test_login_from_the_configuration_is_not_edited(deck):
    deck.configure(LOCAL_CONFIG + '[clusters.oakley]\nscheduler = "slurm"\nhost = "oakley"')

    answer = deck.htmx.post("/logins/oakley/edit/", {"title": "Mine"})

    assert (answer.status_code, "Change it there" in answer.text) == (422, True)
