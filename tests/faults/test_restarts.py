"""Two web servers and two workers that share no disk are restarted in turn, while they are in use.

The quick form is in test_site.py.
"""

import signal
import time

import pytest

from tests.support.portals.deployments import running_deployment
from tests.support.portals.work_in_progress import (
    App,
    FileTasks,
    Submits,
    Terminal,
    Uploads,
    WorkInProgress,
)
from tests.support.waiting import is_listening, wait_for

EVERYTHING = (Terminal, App, Submits, Uploads, FileTasks)
TWO_OF_EACH = {"webs": 2, "workers": 2}


def restart(deployment, work, part, how, after_kill=lambda: None):
    """The others must finish the work before the part is started again."""
    server, uploads = deployment.servers[part], work.of_kind[Uploads]
    work.begin()
    resumed = uploads.resumed
    if how == signal.SIGKILL:
        server.crash()
        after_kill()
    else:
        server.send_signal(how)
        if part.startswith("web"):
            wait_for(lambda: not is_listening(deployment.site.port_of(server)))
    work.go_on()
    if part == "beat":
        server.wait()
        server.start()
    work.finish()

    is_cut = how == signal.SIGKILL and part.startswith("web")
    assert uploads.resumed - resumed == is_cut
    if part != "beat":
        assert server.wait() == (-how if how == signal.SIGKILL else 0)
        server.start()
    deployment.wait_until_up()


def assert_nothing_was_kept(deployment):
    assert max(deployment.site.database_connections()) <= 10
    kept = {file.name for file in deployment.root.glob("machines/*/data/*")}
    assert kept == {"authority", "secret-key", "secret-key.lock"}


@pytest.fixture(scope="module")
def deployment(request):
    with running_deployment("site", request, has_twin=True, **TWO_OF_EACH) as running:
        yield running


@pytest.mark.long
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_each_process_is_restarted_in_turn(deployment, how):
    earlier = deployment.log.count("Traceback")
    with WorkInProgress(deployment, EVERYTHING) as work:
        for part in deployment.own_parts:
            began = time.monotonic()
            restart(deployment, work, part, how)
            print(
                f"\n{how.name} to {part}: all done after {time.monotonic() - began:.0f} s", end=""
            )
    assert deployment.log.count("Traceback") == earlier, deployment.log
    assert_nothing_was_kept(deployment)


@pytest.mark.long
@pytest.mark.parametrize("part", ["Redis", "PostgreSQL", "sshd"])
def test_work_outlasts_an_outage(deployment, part):
    with WorkInProgress(deployment, EVERYTHING) as work:
        work.begin()
        with deployment.down(part):
            work.go_on()
            time.sleep(20)  # The shorter leases expire, and each socket's sign-in is checked.
        work.finish()
    assert_nothing_was_kept(deployment)
