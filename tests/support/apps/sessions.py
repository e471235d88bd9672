"""Launches sessions through a real portal's API, and reaches their apps as a script would."""

import json
import socket
from pathlib import Path
from urllib.parse import urlsplit

import httpx
from websockets.sync.client import connect

from tests.support.portals.personal import LOOPBACK
from tests.support.waiting import wait_for

SMALL = {"memory_bytes": 900 * 1024**2, "time_limit_seconds": 1800}


class Session:
    def __init__(self, api, session_id):
        self.api, self.id = api, session_id
        self.url = self.show()["url"]
        self._parts = urlsplit(self.url)
        self.host = self._parts.netloc

    @classmethod
    def launch(cls, api, app, cluster="", options=None, **values):
        new = {"app": app, "cluster": cluster, "values": values, "options": SMALL | (options or {})}
        return cls(api, api.call("POST", "app-sessions", json=new)["id"])

    @classmethod
    def newest(cls, api):
        return cls(api, wait_for(lambda: api.call("GET", "app-sessions")["items"])[0]["id"])

    def show(self):
        return self.api.call("GET", f"app-sessions/{self.id}")

    def wait_for(self, state):
        """Return the session in that state, or fail at once if it has ended otherwise."""

        def reached():
            now = self.show()
            assert now["state"] in (state, "queued", "starting", "ready"), (now, self.log)
            return now["state"] == state and now

        return wait_for(reached, timeout=180)

    def ready(self):
        self.wait_for("ready")
        return self

    def stop(self):
        self.api.call("DELETE", f"app-sessions/{self.id}")
        wait_for(lambda: self.show()["state"] in ("ended", "failed"))

    @property
    def job(self):
        return self.api.call("GET", f"jobs/{self.show()['job']}")

    @property
    def directory(self):
        return Path(self.job["directory"])

    @property
    def log(self):
        files = (each for each in self.directory.iterdir() if each.is_file())
        logs = (each for each in files if each.suffix in (".out", ".log") or ".o" in each.name)
        return "".join(each.read_text(errors="replace") for each in logs)

    @property
    def status(self):
        return json.loads((self.directory / ".jobdeck/app.json").read_text())

    def client(self, api=None, *, with_token=True):
        """An HTTP client for the app. Its host name is sent in the header, and not looked up."""
        headers = {"Host": self.host}
        if with_token:
            headers["Authorization"] = (api or self.api).headers["Authorization"]
        base_url = self._parts._replace(netloc=f"127.0.0.1:{self._parts.port}").geturl()
        return httpx.Client(base_url=base_url, headers=headers, **LOOPBACK | {"verify": False})

    def socket(self, path, headers=None, **options):
        """A WebSocket to the app, by default with the owner's token."""
        if headers is None:
            headers = {"Authorization": self.api.headers["Authorization"]}
        if self._parts.scheme == "https":
            options["ssl"] = httpx.create_ssl_context(verify=False)
        return connect(
            self.url.replace("http", "ws", 1) + path,
            sock=socket.create_connection(("127.0.0.1", self._parts.port)),
            additional_headers=headers,
            max_size=None,
            **options,
        )


def stop_all(api):
    for each in api.call("GET", "app-sessions")["items"]:
        if each["state"] not in ("ended", "failed"):
            Session(api, each["id"]).stop()
