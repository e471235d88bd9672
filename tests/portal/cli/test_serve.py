"""`jobdeck serve`, as a real process."""

import os
import re
import signal
import socket
import stat
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
from websockets.sync.client import connect

from tests.support.paths import JOBDECK
from tests.support.portals.personal import LOCAL_CONFIG, LOOPBACK, Portal
from tests.support.session.requirements import need_program
from tests.support.waiting import is_listening, wait_for

PAGES = ["/jobs/", "/active/", "/history/", "/clusters/"]


@pytest.fixture(scope="module")
def portal(tmp_path_factory):
    """With no configuration. For the tests that leave it running."""
    # It would poll any scheduler on the PATH, and Slurm's commands would look for theirs in DNS.
    programs = tmp_path_factory.mktemp("bin")
    for name in ("bash", "sh", "env", "id"):
        (programs / name).symlink_to(need_program(name))
    root = tmp_path_factory.mktemp("portal")
    portal = Portal(root, env={"PATH": str(programs)}, from_nothing=True).start()
    yield portal
    portal.close()


def browser(portal):
    return httpx.Client(base_url=portal.address, follow_redirects=True, **LOOPBACK)


def pages_reached(visitor):
    return [visitor.get(page).url.path for page in PAGES]


def survivors(portal):
    """The processes of its session. Jobs have sessions of their own."""
    found = []
    for process in psutil.process_iter():
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            is_ours = os.getsid(process.pid) == portal.process.pid
            if is_ours and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def test_printed_link_signs_in(portal):
    with browser(portal) as visitor:
        landing = visitor.get(portal.link)

        assert (landing.status_code, landing.url.path) == (200, "/")
        assert pages_reached(visitor) == PAGES


@pytest.mark.parametrize("query", ["", "?token=", "?token=guess", "?token=%00%ff"])
def test_nothing_but_the_link_signs_in(portal, query):
    with browser(portal) as visitor:
        assert "Sign in with your link" in visitor.get(f"/sign-in/{query}").text
        assert set(pages_reached(visitor)) == {"/sign-in/"}
        assert visitor.get("/api/v1/jobs").status_code == 401


def test_link_of_an_earlier_start_is_stale_but_its_session_goes_on(start_portal):
    portal = start_portal(config=LOCAL_CONFIG)
    stale = portal.link
    with browser(portal) as signed_in, browser(portal) as late:
        signed_in.get(stale)
        portal.stop()
        portal.start()

        assert late.get(stale).status_code == 403
        assert set(pages_reached(late)) == {"/sign-in/"}
        assert pages_reached(signed_in) == PAGES


def test_secrets_are_for_their_owner_alone(portal):
    for name in ("sign-in.html", "sign-in-secret", "secret-key", "jobdeck.sqlite3"):
        assert stat.S_IMODE((portal.data / name).stat().st_mode) == 0o600, name
    assert portal.link in (portal.data / "sign-in.html").read_text()


def test_browser_is_given_the_private_file_and_not_the_link(tmp_path, monkeypatch):
    opened = tmp_path / "opened"
    program = tmp_path / "browser"
    program.write_text(f'#!/bin/sh\necho "$@" > {opened}\n')
    program.chmod(0o755)
    portal = Portal(tmp_path, config=LOCAL_CONFIG, env={"BROWSER": str(program)})
    # `Portal` always passes --no-browser, so a launcher leaves it out again.
    launcher = tmp_path / "jobdeck"
    launcher.write_text(f'#!/bin/sh\nshift 2\nexec {JOBDECK} serve "$@"\n')
    launcher.chmod(0o755)
    monkeypatch.setattr("tests.support.portals.personal.JOBDECK", str(launcher))
    portal.start()
    try:
        address = wait_for(lambda: opened.exists() and opened.read_text())
    finally:
        portal.stop()

    assert address == f"{(portal.data / 'sign-in.html').as_uri()}\n"


def test_it_listens_on_loopback_only(portal):
    sockets = [each for process in survivors(portal) for each in process.net_connections()]

    listening = {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}
    assert listening - {("::1", portal.port)} == {("127.0.0.1", portal.port)}


def test_wrong_host_header_is_refused(tmp_path):
    portal = Portal(tmp_path, config=LOCAL_CONFIG).start()
    try:
        with browser(portal) as visitor:
            for address in (portal.link, "/jobs/", "/healthz", "/api/v1/jobs"):
                assert visitor.get(address, headers={"Host": "rebound.example"}).status_code == 400
            assert not visitor.cookies
            # A tunnel may come out on another port.
            assert visitor.get("/healthz", headers={"Host": "localhost:1"}).status_code == 200
    finally:
        portal.stop()


def test_health_needs_no_sign_in(portal):
    with browser(portal) as visitor:
        assert visitor.get("/healthz").json() == {"status": "ok"}


def test_it_outlives_its_terminal(portal):
    portal.process.send_signal(signal.SIGHUP)

    with browser(portal) as visitor:
        assert visitor.get("/healthz").status_code == 200


def test_token_prints_a_token_and_nothing_else(portal):
    done = portal.command("token")

    assert (done.returncode, done.stderr) == (0, "")
    assert re.fullmatch(r"[\w-]{40,}\n", done.stdout)
    with browser(portal) as visitor:
        bearer = {"Authorization": f"Bearer {done.stdout.strip()}"}
        assert visitor.get("/api/v1/jobs", headers=bearer).status_code == 200


@pytest.mark.long
def test_token_made_before_the_first_start_works(tmp_path):
    portal = Portal(tmp_path, config=LOCAL_CONFIG)
    printed = portal.command("token").stdout
    portal.start()
    try:
        with browser(portal) as visitor:
            bearer = {"Authorization": f"Bearer {printed.strip()}"}
            assert visitor.get("/api/v1/jobs", headers=bearer).status_code == 200
    finally:
        portal.stop()


def test_second_copy_on_the_same_data_says_so_and_disturbs_nothing(portal):
    second = portal.command("serve", "--no-browser", "--port", "0")

    assert second.returncode == 1
    assert f"already running on the data in {portal.data}" in second.stderr
    assert "Traceback" not in second.stderr
    with browser(portal) as visitor:
        assert visitor.get(portal.link).url.path == "/"


def test_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        port = other_program.getsockname()[1]
        done = Portal(tmp_path).command("serve", "--no-browser", "--port", str(port))

    assert done.returncode == 1
    assert done.stderr == (
        f"Error: Cannot listen on port {port}: another program is using it. "
        "Choose another with --port.\n"
    )


def press_ctrl_c(portal):
    return portal.stop(signal.SIGINT)


def terminate(portal):
    portal.process.terminate()
    return portal.process.wait(60)


def kill_every_process(portal):
    return portal.stop(signal.SIGKILL)


@pytest.mark.parametrize(
    ("end", "exit_code"),
    [
        (press_ctrl_c, 0),
        pytest.param(terminate, 0, marks=pytest.mark.long),
        (kill_every_process, -9),
    ],
)
def test_it_ends_without_a_trace_and_its_job_goes_on(start_portal, end, exit_code):
    portal = start_portal(config=LOCAL_CONFIG)
    job = portal.api.new_job("until [ -e go ]; do sleep 0.1; done; touch finished; exit 3")
    directory = Path(job["directory"])
    portal.api.call("POST", f"jobs/{job['id']}/submit")
    portal.api.wait_for_state(job, "running")

    token = {"Authorization": portal.api.headers["Authorization"]}
    address = f"ws://127.0.0.1:{portal.port}/changes/"
    try:
        with connect(address, additional_headers=token, proxy=None):
            assert end(portal) == exit_code
        wait_for(lambda: not survivors(portal), timeout=20)
    finally:
        (directory / "go").touch()

    wait_for(lambda: not is_listening(portal.port))
    assert "Traceback" not in portal.log
    assert ("Jobdeck has stopped" in portal.log) == (exit_code == 0)
    wait_for((directory / "finished").exists)
    portal.start()
    ended = portal.api.wait_for_state(job, "completed", "failed", "cancelled", "ended")
    assert (ended["state"], ended["exit_code"], len(ended["runs"])) == ("failed", 3, 1)


@pytest.mark.long
def test_schedulers_on_the_path_are_used_with_no_configuration(
    start_portal, slurm, gridengine, htcondor
):
    path = {"PATH": f"{htcondor.bin}:{os.environ['PATH']}"}
    portal = start_portal(env=slurm.env | gridengine.env | htcondor.env | path)
    job_id = slurm.sbatch("ada", "--hold", "--wrap", "true")
    try:
        clusters = portal.api.call("GET", "clusters")["items"]
        assert [each["id"] for each in clusters] == ["local", "slurm", "gridengine", "htcondor"]
        wait_for(lambda: all(c["reachable"] for c in portal.api.call("GET", "clusters")["items"]))
        wait_for(lambda: portal.api.get(f"queue/slurm/{job_id}").is_success)
        assert portal.api.call("GET", f"queue/slurm/{job_id}")["user"] == "ada"
    finally:
        slurm.cancel_all()
