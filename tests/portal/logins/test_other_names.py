"""One login node that is added under two names is one cluster."""

import pytest

from jobs.clusters.connecting import connections
from jobs.clusters.models import SavedCluster
from portal.logins import interactive_logins, login_nodes
from tests.support.portals.client_machine import ClientMachine
from tests.support.portals.in_process import words
from tests.support.portals.personal import LOCAL_CONFIG
from tests.support.servers.tcp_proxy import TcpProxy
from tests.support.waiting import wait_for


@pytest.fixture
def machine(jobdeck, slurm):
    """Its ~/.ssh/config has oakley, and `front`, which leads there by another address."""
    with ClientMachine(jobdeck.root, slurm) as machine:
        machine.oakley = machine.login_node("oakley")
        front = machine.enter_context(TcpProxy(machine.oakley.port))
        with (machine.ssh / "config").open("a") as config:
            config.write(f"Host front\n HostName 127.0.0.1\n Port {front.port}\n User ada\n")
            config.write(" StrictHostKeyChecking accept-new\n")
        yield machine
        connections.close_all()


def saved():
    return list(SavedCluster.objects.order_by("id").values_list("id", "host", "is_removed"))


def test_second_name_in_the_browser_leads_to_the_first_cluster(jobdeck, machine):
    login_nodes.add_at_start("oakley")
    SavedCluster.objects.update(title="Oakley", account_id="")  # as 0.2.0 has stored it

    jobdeck.htmx.post("/logins/new/", {"host": "front"})
    wait_for(lambda: interactive_logins.latest("front").is_over)

    for name in ("front", "oakley"):
        dialog = words(jobdeck.htmx.get(f"/logins/{name}/conversation/"))
        assert "Oakley is ready front is the login node of Oakley, which you have added" in dialog
    assert saved() == [("oakley", "oakley", False)]
    assert not connections.personal_transport("front", None).is_connected


def test_removed_cluster_comes_back_under_the_new_name(machine):
    login_nodes.add_at_start("oakley")
    login_nodes.remove(login_nodes.get("oakley"))

    assert login_nodes.add_at_start("front") == "Found Slurm on oakley."
    assert saved() == [("oakley", "front", False)]


def test_alias_of_a_cluster_in_the_clusters_file_is_not_added(jobdeck, machine):
    address = f'host = "ada@127.0.0.1"\nport = {machine.oakley.port}'
    jobdeck.configure(f'{LOCAL_CONFIG}[clusters.big]\nscheduler = "slurm"\n{address}')

    assert login_nodes.add_at_start("oakley") == "Found Slurm on big."
    assert saved() == []
    assert connections.for_polling(login_nodes.get("big")).account_name() == "ada"
    assert machine.oakley.connections_made == 1


def test_another_account_or_login_node_is_another_cluster(machine):
    machine.login_node("ruby")

    for destination in ("oakley", "ben@oakley", "ruby"):
        login_nodes.add_at_start(destination)

    assert [row[0] for row in saved()] == ["oakley", "oakley-2", "ruby"]
