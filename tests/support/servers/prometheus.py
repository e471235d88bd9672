"""A pytest plugin whose `prometheus` fixture is a real server that scrapes every second.

It knows this machine as node01 and node10, through a real node_exporter, and as gpu01 whatever a
test gives to `publish`.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from tests.support.servers.process import Process
from tests.support.session.requirements import need_program
from tests.support.waiting import free_port, is_listening

COLLECTORS = ("cpu", "meminfo", "loadavg", "netdev")


class Prometheus:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.publish("")

    def publish(self, metrics):
        """Text in the exposition format, or a function that gives it at each scrape."""
        self.metrics = metrics if callable(metrics) else lambda: metrics

    def is_ready(self, _):
        return is_listening(self.port) and requests.get(f"{self.url}/-/ready", timeout=30).ok


def _exporter(prometheus):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(prometheus.metrics().encode())

        def log_message(self, *_):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("prometheus")
    server, node_port = Prometheus(), free_port()
    export = [need_program("prometheus-node-exporter"), "--collector.disable-defaults"]
    export += [f"--collector.{name}" for name in COLLECTORS]
    export.append(f"--web.listen-address=127.0.0.1:{node_port}")
    serve = [need_program("prometheus"), "--config.file=config.yml", "--storage.tsdb.path=data"]
    serve.append(f"--web.listen-address=127.0.0.1:{server.port}")

    with _exporter(server) as made_up:
        threading.Thread(target=made_up.serve_forever, daemon=True).start()
        ports = {
            "node01.cluster.test:9100": node_port,
            "node10:9100": node_port,
            "gpu01:9400": made_up.server_port,
        }
        targets = [
            {"targets": [f"127.0.0.1:{port}"], "labels": {"instance": name}}
            for name, port in ports.items()
        ]
        job = {"job_name": "nodes", "scrape_interval": "1s", "static_configs": targets}
        (directory / "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
        with (
            Process(export, directory / "exporter.log", lambda _: is_listening(node_port)),
            Process(serve, directory / "prometheus.log", server.is_ready, cwd=directory),
        ):
            yield server
        made_up.shutdown()
