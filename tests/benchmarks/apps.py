"""A session's Jupyter through the portal, against the same Jupyter through `ssh -L`.

Run as root: pytest -s tests/benchmarks/apps.py

Everything runs on this machine, through real sshd. The site is behind nginx with TLS.
"""

import hashlib
import socket
import statistics
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from tests.support.apps import echo_app
from tests.support.apps.neighbour import processes_of
from tests.support.apps.notebooks import Kernel
from tests.support.apps.sessions import Session, stop_all
from tests.support.portals.personal import LOOPBACK
from tests.support.portals.site import Site
from tests.support.servers.process import Process
from tests.support.servers.sshd import PASSWORDS, Sshd, make_key
from tests.support.session.requirements import need_tool
from tests.support.system.memory import PeakMemory
from tests.support.waiting import free_port, is_listening, wait_for

GB = 10**9
CELLS = 200


@pytest.fixture(params=["personal", "site"])
def setting(request, slurm, postgres, tmp_path_factory, open_page):
    with ExitStack() as running:
        if request.param == "personal":
            machine = request.getfixturevalue("client_machine")
            sshd = machine.login_node("login")
            config = f'{slurm.config("oakley", "Oakley", poll_seconds=10)}host = "login"\n'
            portal = machine.serve(config=config)
            api, pid, page = portal.api, portal.process.pid, open_page(portal.link)
            address = portal.address
        else:
            options = {"asks": "password", "workers": 1, "apps_host": "*.apps.localhost"}
            site = Site(tmp_path_factory.mktemp("site"), slurm, postgres, **options)
            running.enter_context(site).start()
            api, pid, sshd, address = site.api("ada"), site.web.pid, site.sshd, site.address
            page = open_page(address, ignore_https_errors=True)
            page.get_by_label("User name").fill("ada")
            page.get_by_label("Password").fill(PASSWORDS["ada"])
            with page.expect_navigation():
                page.get_by_role("button", name="Sign in").click()
        yield SimpleNamespace(api=api, pid=pid, page=page, address=address, home=sshd.home("ada"))
        stop_all(api)


class Tunnel(ExitStack):
    """`ssh -L` to a session's own socket. It has the parts of a `Session` that are used here."""

    def __init__(self, session, directory):
        super().__init__()
        sshd = self.enter_context(Sshd(authorized_keys=[make_key(directory / "key")]))
        target = processes_of(session)[1].environ()["socket"]
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}/"
        argv = ["ssh", "-N", "-F/dev/null", f"-i{directory}/key", f"-p{sshd.port}"]
        argv += [f"-oUserKnownHostsFile={sshd.known_hosts}", f"-L{self._port}:{target}"]
        argv += [f"ada@{sshd.host}"]
        self.enter_context(Process(argv, directory / "ssh.log", lambda _: is_listening(self._port)))

    def client(self):
        return httpx.Client(base_url=self.url, **LOOPBACK)

    def socket(self, path):
        plain = socket.create_connection(("127.0.0.1", self._port))
        return connect(self.url.replace("http", "ws") + path, sock=plain)


def seconds_of(step):
    started = time.perf_counter()
    step()
    return time.perf_counter() - started


def cell_seconds(way):
    with Kernel(way) as kernel:
        kernel.run("print(0)")
        return statistics.median(seconds_of(lambda: kernel.run("1")) for _ in range(CELLS))


def load_seconds(way, setting, open_page):
    """Each load is in a new browser profile, which has nothing in its cache."""
    signed_in = setting.page.context.storage_state()
    page = open_page("about:blank", storage_state=signed_in, ignore_https_errors=True)

    def load():
        page.goto(f"{way.url}lab?reset")
        page.locator(".jp-LauncherCard").first.wait_for()

    with page:
        return seconds_of(load)


def download_seconds(way):
    with way.client() as client:
        argv = ["curl", "--silent", "--insecure", "--fail", "--output", "/dev/null"]
        argv += ["--write-out", "%{size_download}", f"{client.base_url}files/large.bin"]
        for name in ("Host", "Authorization"):
            if name in client.headers:
                argv += ["--header", f"{name}: {client.headers[name]}"]
    started = time.perf_counter()
    assert int(subprocess.check_output(argv)) == GB
    return time.perf_counter() - started


def test_jupyter_is_nearly_as_quick_as_through_ssh(setting, open_page, tmp_path):
    with (setting.home / "large.bin").open("wb") as file:
        file.truncate(GB)
    session = Session.launch(setting.api, "jupyter", environment=need_tool("apps")).ready()
    measures = {
        "cell": (1, cell_seconds),
        "first load": (5, lambda way: load_seconds(way, setting, open_page)),
        "download": (3, download_seconds),
    }
    found = {}
    with Tunnel(session, tmp_path) as tunnel:
        for name, (times, measure) in measures.items():
            pairs = [(measure(session), measure(tunnel)) for _ in range(times)]
            found[name] = portal, ssh = [
                statistics.median(each) for each in zip(*pairs, strict=True)
            ]
            print(f"\n{name}: {portal:.4f} s, and {ssh:.4f} s through ssh")

    assert found["cell"][0] < found["cell"][1] + 0.010
    assert found["first load"][0] < 1.5 * found["first load"][1]
    assert found["download"][0] < 1.5 * found["download"][1]


def test_open_appears_soon_after_the_app_listens(setting):
    wait = "touch ~/waiting; until rm ~/go 2>/dev/null; do sleep 0.05; done"
    echo_app.install_for_ada(setting.home, script=f"{wait}; {echo_app.ECHO}")
    delays = []
    for _ in range(5):
        session = Session.launch(setting.api, "oakley:echo")
        setting.page.goto(f"{setting.address}/apps/")
        wait_for((setting.home / "waiting").exists)
        (setting.home / "waiting").unlink()
        path = Path(processes_of(session)[1].environ()["socket"])
        (setting.home / "go").touch()
        while not path.exists():
            time.sleep(0.005)
        link = setting.page.locator(f"#session-{session.id} a.primary")
        delays.append(seconds_of(lambda link=link: link.wait_for()))
        expect(link).to_have_text("Open")
        session.stop()

    print(f"\nOpen after {statistics.median(delays):.2f} s, and at most {max(delays):.2f} s")
    assert max(delays) < 2


def test_upload_of_four_gigabytes_is_streamed(setting):
    echo_app.install_for_ada(setting.home)
    session = Session.launch(setting.api, "oakley:echo").ready()
    digest, chunk = hashlib.sha256(), bytes(range(250)) * 4000

    def chunks():
        for _ in range(4 * GB // len(chunk)):
            digest.update(chunk)
            yield chunk

    memory, started = PeakMemory(setting.pid), time.perf_counter()
    with session.client() as app:
        assert app.put("", content=chunks()).json()["body"] == digest.hexdigest()

    added = memory.added_megabytes()
    print(f"\n4 GB up in {time.perf_counter() - started:.0f} s, memory +{added:.0f} MB")
    assert added < 100
