"""What a user has under way when a part of the portal fails, and the proof that none of it is lost.

Each kind of work has `begin`, which leaves it half done, and `finish`, which completes and checks
it. What stands still does so until `go_on`. Where a site has two web servers, two requests in a
row reach both.
"""

import json
import random
import re
import secrets
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from tests.support.apps import echo_app
from tests.support.apps.sessions import Session
from tests.support.pages.files import TUS, contents, make, tus_metadata
from tests.support.waiting import wait_for

TIMEOUT = 180
MEBIBYTE = 1024**2


def eventually(attempt):
    """Repeat what a browser would repeat, until it gets through."""

    def gets_through():
        with suppress(httpx.TransportError, WebSocketException, OSError):
            return attempt()

    return wait_for(gets_through, TIMEOUT)


class Work(ExitStack):
    def __init__(self, deployment):
        super().__init__()
        self.deployment, self.api = deployment, deployment.api

    def go_on(self):
        pass

    def new_directory(self):
        directory = self.deployment.home / secrets.token_hex(4)
        directory.mkdir()
        shutil.chown(directory, "ada")
        return directory

    def read(self, route):
        return eventually(lambda: (answer := self.api.get(route)).is_success and answer.json())


class Terminal(Work):
    """A shell prints numbered lines. They must arrive once and in order, over any connections."""

    LINES = 30

    def __init__(self, deployment):
        super().__init__(deployment)
        self._opened = self.api.call("POST", "terminals", json={"cluster": "oakley"})
        self.callback(self.api.delete, f"terminals/{self._opened['id']}")
        self._sockets = self.enter_context(ExitStack())
        self._output, self._offset, self._rounds = b"", None, 0

    def begin(self):
        self._attach("other tab")
        self._attach()
        self._rounds += 1
        count = f"for _ in {{1..{self.LINES}}}; do echo line $((++n)).; sleep 0.02; done\r"
        self._socket.send(count.encode())
        self._read_until((self._rounds - 1) * self.LINES + 1)

    def finish(self):
        last = self._rounds * self.LINES
        eventually(lambda: self._attach() and self._read_until(last))
        self._sockets.close()
        assert re.findall(rb"line (\d+)\.", self._output) == [
            b"%d" % number for number in range(1, last + 1)
        ]
        assert [each["id"] for each in self.read("terminals")["items"]] == [self._opened["id"]]

    def _attach(self, tab="tab"):
        """As the page does, with the session's cookie."""
        browser = self.deployment.browser
        origin = str(browser.base_url).rstrip("/")
        query = f"?viewer={tab.replace(' ', '-')}"
        query += "" if self._offset is None else f"&offset={self._offset}"
        socket = connect(
            origin.replace("http", "ws", 1) + self._opened["socket"] + query,
            origin=origin,
            additional_headers={"Cookie": _cookies_of(browser)},
            ssl=httpx.create_ssl_context(verify=False) if origin.startswith("https") else None,
            proxy=None,
            open_timeout=60,
            max_queue=None,
        )
        self._socket = self._sockets.enter_context(socket)
        # The answer shows that the shell has been reached.
        while json.loads(socket.recv(60))["type"] != "received":
            pass
        return True

    def _read_until(self, line):
        while b"line %d." % line not in self._output:
            received = self._socket.recv(60)
            if isinstance(received, bytes):
                self._output += received
                self._offset += len(received)
            elif (message := json.loads(received))["type"] == "replay":
                assert self._offset is None, "The terminal was drawn anew, and not resumed."
                self._offset = message["offset"] - message["length"]
        return True


class App(Work):
    """An app counts what it has sent, and must still know that. Its pass must stay valid."""

    def __init__(self, deployment):
        super().__init__(deployment)
        echo_app.install_for_ada(deployment.home)
        self._session = Session.launch(self.api, "oakley:echo", "oakley").ready()
        self.callback(self._session.stop)
        self._tab = self.enter_context(self._session.client(with_token=False))
        self._sockets = self.enter_context(ExitStack())
        self._sent = 0
        self._enter()

    def begin(self):
        self._echo()
        self._echo()
        assert len(self._tab.get("zeros?mebibytes=1").content) == MEBIBYTE
        self._sent += 1

    def finish(self):
        self._sockets.close()
        eventually(self._echo)
        assert self._tab.get("count").json()["sent"] == self._sent
        assert self._session.show()["state"] == "ready"
        assert len(self._session.job["runs"]) == 1
        self._sockets.close()

    def _enter(self):
        """Follow the redirects by which a browser gets its pass."""
        to_portal = self._tab.get("", headers={"Sec-Fetch-Dest": "document"})
        back = urlsplit(
            self.deployment.browser.get(to_portal.headers["Location"]).headers["Location"]
        )
        nonce = to_portal.headers["Set-Cookie"].partition(";")[0]
        entered = self._tab.get(f"{back.path}?{back.query}", headers={"Cookie": nonce})
        self._tab.headers["Cookie"] = entered.headers["Set-Cookie"].partition(";")[0]

    def _echo(self):
        headers = {"Cookie": self._tab.headers["Cookie"], "Origin": self._session.url.rstrip("/")}
        socket = self._sockets.enter_context(self._session.socket("echo", headers, open_timeout=60))
        socket.send("hello")
        assert socket.recv(60) == "hello"
        return True


class Uploads(Work):
    """Two uploads by tus stand still in the middle of a request."""

    def __init__(self, deployment):
        super().__init__(deployment)
        self._data = random.Random(1).randbytes(4 * MEBIBYTE)
        self._threads = self.enter_context(ThreadPoolExecutor())
        self._goes_on = threading.Event()
        self.callback(self._goes_on.set)
        self.resumed = 0

    def begin(self):
        self._directory = self.new_directory()
        self._goes_on.clear()
        addresses = [self._create(name) for name in ("a", "b")]
        self._requests = {}
        for address in addresses:
            self._requests[address] = self._threads.submit(self._send, address, 0, self._halting())
            wait_for(lambda: self._begun() == len(self._requests))

    def go_on(self):
        self._goes_on.set()

    def finish(self):
        for address, request in self._requests.items():
            if request.exception() or not request.result():
                self.resumed += 1
                eventually(lambda address=address: self._resume(address))
        assert contents(self._directory) == {"a": self._data, "b": self._data}
        shutil.rmtree(self._directory)

    def _create(self, name):
        metadata = tus_metadata(path=str(self._directory / name), clash="keep-both")
        headers = TUS | {"Upload-Length": str(len(self._data)), "Upload-Metadata": metadata}
        made = self.api.post("clusters/oakley/uploads", headers=headers)
        return made.raise_for_status().headers["Location"]

    def _begun(self):
        return sum(bool(draft.stat().st_size) for draft in self._directory.iterdir())

    def _halting(self):
        yield self._data[: 3 * MEBIBYTE]
        self._goes_on.wait(TIMEOUT)
        yield self._data[3 * MEBIBYTE :]

    def _send(self, address, offset, content):
        headers = TUS | {
            "Content-Type": "application/offset+octet-stream",
            "Content-Length": str(len(self._data) - offset),
            "Upload-Offset": str(offset),
        }
        return self.api.patch(address, headers=headers, content=content).is_success

    def _resume(self, address):
        answer = self.api.head(address, headers=TUS)
        assert answer.status_code not in (401, 404)
        if not answer.is_success:
            return False
        offset = int(answer.headers["Upload-Offset"])
        assert offset
        return self._send(address, offset, self._data[offset:])


class FileTasks(Work):
    """Copies, of which a second would get another name, and so show."""

    FILES = {f"data/{number}": bytes([number]) * 4096 for number in range(100)}

    def begin(self):
        self._source = make(self.new_directory(), self.FILES)
        if self.deployment.last_cluster != "oakley":  # This keeps a worker busy for a while.
            make(self._source, {"data/large": bytes(32 * MEBIBYTE)})
        self._tasks = {}
        for cluster in ("oakley", self.deployment.last_cluster):
            target = self.new_directory()
            order = {"action": "copy", "paths": [f"{self._source}/data"], "clash": "keep-both"}
            order |= {"to": str(target), "to_cluster": cluster}
            self._tasks[target] = self.api.call("POST", "clusters/oakley/file-tasks", json=order)
        wait_for(lambda: any(target.iterdir()))

    def finish(self):
        for target, task in self._tasks.items():
            route = f"file-tasks/{task['id']}"
            wait_for(lambda route=route: self.read(route)["state"] != "running", TIMEOUT)
            assert self.read(route)["state"] == "done", self.read(route)
            # A draft between clusters is removed by its writer, which may not have ended yet.
            wait_for(lambda target=target: contents(target) == contents(self._source))
            shutil.rmtree(target)
        shutil.rmtree(self._source)


class Submits(Work):
    """Two submits stand still in sbatch."""

    SBATCH = """
    if [ -e halt ]; then touch halted; while [ -e halt ]; do sleep 0.05; done; fi
    exec "$real" "$@"
    """

    def __init__(self, deployment):
        super().__init__(deployment)
        self.enter_context(deployment.wrapped("sbatch", self.SBATCH))

    def begin(self):
        self._jobs = [self.deployment.new_job("echo $SLURM_JOB_ID >>ran") for _ in range(2)]
        for job in self._jobs:
            Path(job["directory"], "halt").touch()
            self.deployment.submit(job)
            wait_for(Path(job["directory"], "halted").exists)

    def go_on(self):
        for job in self._jobs:
            Path(job["directory"], "halt").unlink(missing_ok=True)

    def finish(self):
        for job in self._jobs:
            route = f"jobs/{job['id']}"
            wait_for(lambda route=route: self.read(route)["state"] == "completed", TIMEOUT)
            ended = self.read(route)
            assert Path(job["directory"], "ran").read_text() == f"{ended['scheduler_id']}\n"
            assert len(ended["runs"]) == 1


class WorkInProgress(ExitStack):
    """Several kinds of work at once. `finish` also checks that the user is still signed in."""

    def __init__(self, deployment, kinds=(Terminal, App, Uploads, FileTasks)):
        super().__init__()
        self._browser = deployment.browser
        with ExitStack() as begun:
            self.of_kind = {kind: begun.enter_context(kind(deployment)) for kind in kinds}
            self.push(begun.pop_all())

    def begin(self):
        for each in self.of_kind.values():
            each.begin()

    def go_on(self):
        for each in self.of_kind.values():
            each.go_on()

    def finish(self):
        self.go_on()
        for each in self.of_kind.values():
            each.finish()
        assert [self._browser.get("/jobs/").status_code for _ in range(2)] == [200, 200]


def _cookies_of(client):
    return "; ".join(f"{name}={value}" for name, value in client.cookies.items())
