import base64
import itertools
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.slurm import SlurmAdapter
from scheduler.model.errors import Unreachable
from scheduler.usage.sources import PrometheusSettings, make_source
from tests.scheduler.usage.rounds import Rounds
from tests.support.adapters.local_queue import HOLD, LocalQueue
from tests.support.waiting import free_port, wait_for

GPUS = """
DCGM_FI_DEV_GPU_UTIL{gpu="0"} 100
DCGM_FI_DEV_GPU_UTIL{gpu="1"} 50
DCGM_FI_DEV_FB_USED{gpu="0"} 1024
node_load1 NaN
"""


def rounds_for(url, **settings):
    adapter = SlurmAdapter(None, Installation())
    return Rounds(
        "prometheus", adapter, jobs=[], prometheus=PrometheusSettings(url=url, **settings)
    )


def history(url, nodes, start, step=1, **settings):
    source = make_source("prometheus", SlurmAdapter, PrometheusSettings(url=url, **settings))
    return source.history(nodes, start, time.time(), step)


def latest(rounds, node, field):
    def found():
        return [each for each in rounds.of("", node) if getattr(each, field) is not None]

    return rounds.until(found, pause=0.3)[-1]


def test_a_round_has_every_node_that_prometheus_knows(prometheus):
    prometheus.publish(GPUS)
    rounds = rounds_for(prometheus.url)
    real, memory = latest(rounds, "node01", "cpu_cores"), psutil.virtual_memory()
    assert 0 <= real.cpu_cores <= psutil.cpu_count() * 1.5
    assert real.memory_bytes == pytest.approx(memory.total - memory.available, abs=2**31)
    assert (real.load is not None, real.gpus_busy) == (True, None)
    gpus = latest(rounds, "gpu01", "gpus_busy")
    assert (gpus.gpus_busy, gpus.gpu_memory_bytes, gpus.load) == (1.5, 2**30, None)
    assert rounds.problem == ""


@pytest.mark.parametrize(
    "pattern", [r"([^.:]+).*", r"(?:x-)?(?P<name>[a-z(]+(\d+))(\.[a-z.]+)?:\d+"]
)
def test_history_is_of_the_named_nodes_only(prometheus, pattern):
    odd = ["node1", "node.0", 'a"b\\', "(", "node-1", *(f"n{number:040}" for number in range(500))]

    def found():
        return history(prometheus.url, ["node01", *odd], time.time() - 5, host_pattern=pattern)

    wait_for(lambda: sum(each.cpu_cores is not None for each in found()) >= 2)
    assert {(each.node, each.seconds) for each in found()} == {("node01", 1)}
    assert history(prometheus.url, ["node01"], time.time() - 86400 * 30, step=1) is not None


def test_rates_are_true_from_the_first_scrapes_and_a_reset_is_a_gap(prometheus):
    start = time.time()
    scrapes = itertools.count()

    def metrics(timed=True):
        now = time.time()
        total = now - start + (1e6 if next(scrapes) < 4 else 0)
        rates = {"eth0": 1000, "ib0": 500, "bond0": 1000, "lo": 1000, "eth0.5": 1000}
        lines = [
            f'node_network_receive_bytes_total{{device="{device}"}} {total * rate}'
            for device, rate in rates.items()
        ]
        lines += [f'node_cpu_seconds_total{{mode="{mode}"}} {total}' for mode in ("user", "idle")]
        # With their own time, since a busy machine answers a scrape late.
        at = f" {now * 1000:.0f}" if timed else ""
        return "".join(f"{line}{at}\n" for line in lines) + f"node_load1 {1 if timed else 2}\n"

    def runs(step):
        found = history(prometheus.url, ["gpu01"], start, step)
        return [known for known, _ in itertools.groupby(s.cpu_cores is not None for s in found)]

    prometheus.publish(metrics)
    wait_for(lambda: runs(step=1)[-3:] == [True, False, True])
    for step in (1, 3):
        for each in history(prometheus.url, ["gpu01"], start, step):
            assert each.cpu_cores is None or each.cpu_cores == pytest.approx(1, rel=0.5)
            assert each.network_in is None or each.network_in == pytest.approx(1500, rel=0.5)

    # Prometheus notices that a series has ended only if its last sample had no time.
    rounds = rounds_for(prometheus.url)
    prometheus.publish(lambda: metrics(timed=False))
    rounds.until(lambda: any(each.load == 2 for each in rounds.of("", "gpu01")))
    prometheus.publish("")
    wait_for(lambda: "gpu01" not in {each.node for each in rounds.next()})


def test_a_node_that_answers_late_does_not_seem_to_use_more_cores_than_it_has(prometheus):
    start = time.time()

    def metrics():
        total = 3 * (time.time() - start)  # as between a scrape on time and one two seconds late
        return "".join(f'node_cpu_seconds_total{{cpu="{n}",mode="user"}} {total}\n' for n in (0, 1))

    prometheus.publish(metrics)
    rounds = rounds_for(prometheus.url)
    assert 0 < latest(rounds, "gpu01", "cpu_cores").cpu_cores <= 2
    prometheus.publish("")
    wait_for(lambda: "gpu01" not in {each.node for each in rounds.next()})


def test_queries_can_be_replaced_and_a_bad_one_costs_only_itself(prometheus):
    queries = {
        "load": "count by ($host) (last_over_time(up{$selector}[5m])) * 42",
        "cpu_cores": "",
        "memory_bytes": "sum(",
    }
    rounds = rounds_for(prometheus.url, queries=queries, host_label="job", host_pattern="(.*)s")
    sample = latest(rounds, "node", "load")
    assert (sample.load % 42, sample.cpu_cores, sample.memory_bytes) == (0, None, None)
    assert "refused the query for memory_bytes" in rounds.problem


def test_a_label_that_names_no_node_is_pointed_out(prometheus):
    rounds = rounds_for(prometheus.url, host_label="hostname")
    assert rounds.next() == []
    assert "label hostname" in rounds.problem


def test_the_built_in_queue_s_jobs_come_too(prometheus, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    queue = LocalQueue(tmp_path)
    rounds = Rounds("prometheus", queue.adapter, prometheus=PrometheusSettings(url=prometheus.url))
    try:
        job_id = queue.submit(HOLD)
        rounds.until(lambda: rounds.of(job_id) and rounds.of("", "node01"))
    finally:
        queue.drain()


def test_the_password_is_sent_and_never_shown():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.headers["Authorization"])
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(401)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for port, words in ((server.server_port, "status 401"), (free_port(), "not be reached")):
            url = f"http://ada:s%40cret@127.0.0.1:{port}/prometheus/"
            rounds = rounds_for(url)
            assert rounds.next() == []
            with pytest.raises(Unreachable, match=words) as raised:
                history(url, ["node01"], 0)
            assert words in rounds.problem
            assert "cret" not in f"{rounds.problem} {raised.value} {rounds.prometheus}"
        server.shutdown()
    assert set(received) == {f"Basic {base64.b64encode(b'ada:s@cret').decode()}"}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"url": "127.0.0.1:9090"}, "must look like"),
        ({"url": "file:///secret"}, "must look like"),
        ({"url": "http://ada:secret/1@127.0.0.1"}, "must look like"),
        ({"url": "http://127.0.0.1/graph?secret"}, "must look like"),
        ({"host_label": "host name"}, "label's name"),
        ({"host_pattern": "("}, "not a regular expression"),
        ({"host_pattern": ".*"}, "needs brackets"),
        ({"queries": {"cpu": "up"}}, "no query called cpu. They are cpu_cores"),
    ],
)
def test_bad_settings_are_explained(settings, words):
    with pytest.raises(ValueError, match=words) as raised:
        PrometheusSettings(**{"url": "http://127.0.0.1:9090"} | settings)
    assert "secret" not in str(raised.value)
