"""These tests run in Chromium and in Firefox, on a portal that logs in to real sshd as ada."""

from contextlib import closing
from functools import partial
from types import SimpleNamespace

import pytest

from tests.support.browser.firefox import launch_firefox
from tests.support.browser.terminal_page import TerminalPage
from tests.support.portals.client_machine import ClientMachine


@pytest.fixture(scope="module")
def firefox(playwright):
    """It ends with the module, because it takes CPU time even with no page open."""
    with closing(launch_firefox(playwright)) as firefox:
        yield firefox


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.long)])
def browser(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def open_page(open_page):
    """The window is small, since browsers draw it in software."""
    return partial(open_page, viewport={"width": 860, "height": 560})


@pytest.fixture(scope="module")
def clusters(slurm):
    return {"Oakley": slurm}


@pytest.fixture(scope="module")
def poll_seconds():
    return 60


@pytest.fixture(scope="module")
def setting(clusters, poll_seconds, slurm, tmp_path_factory):
    tables = [
        f'{cluster.config(title.lower(), title, poll_seconds=poll_seconds)}host = "login"\n'
        "usage = { seconds = 60 }\n"
        for title, cluster in clusters.items()
    ]
    with ClientMachine(tmp_path_factory.mktemp("client"), slurm) as machine:
        for cluster in clusters.values():
            cluster.cancel_all()
            machine.callback(cluster.cancel_all)
        sshd = machine.login_node("login")
        portal = machine.serve(config="".join(tables))
        yield SimpleNamespace(portal=portal, sshd=sshd, home=sshd.home("ada"))


@pytest.fixture(scope="module")
def portal(setting):
    return setting.portal


@pytest.fixture(autouse=True)
def close_terminals(portal):
    yield
    portal.close_terminals()


@pytest.fixture
def terminal(visit):
    """A new terminal, which the navigation's link opens on the one cluster."""
    return TerminalPage(visit("terminal/")).wait_for()
