"""Transfers and large directories in Files, against `scp` to the same sshd.

Run as root: pytest -s tests/benchmarks/files.py

A personal portal reaches real sshd on this machine: directly, and through a proxy that adds 50 ms
to each round trip. curl moves the large file, since Chromium would take one of the two cores.
"""

import filecmp
import os
import shutil
import statistics
import subprocess
import time
from types import SimpleNamespace

import pytest

from tests.support.pages.files import contents, make, tus_metadata
from tests.support.servers.tcp_proxy import TcpProxy
from tests.support.system.memory import PeakMemory

GIB = 2**30
SMALL_FILES = 5000


@pytest.fixture(params=[0, 0.05], ids=["direct", "50ms"])
def setting(request, client_machine, tmp_path):
    sshd = client_machine.login_node("direct", config="Subsystem sftp internal-sftp")
    with TcpProxy(sshd.port, round_trip_seconds=request.param) as proxy:
        port = proxy.port if request.param else sshd.port
        with (client_machine.ssh / "config").open("a") as config:
            config.write(f"Host oakley\n HostName {sshd.host}\n Port {port}\n User ada\n")
        known_hosts = client_machine.ssh / "known_hosts"
        known_hosts.write_text(sshd.known_hosts.read_text().replace(f":{sshd.port}", f":{port}"))
        portal = client_machine.serve("--ssh", "oakley")
        portal.api.call("GET", "clusters/oakley/directory")
        scp = [
            "scp",
            "-q",
            "-F",
            client_machine.ssh / "config",
            "-i",
            client_machine.ssh / "id_ed25519",
        ]
        scp += [f"-oUserKnownHostsFile={known_hosts}"]
        memory = PeakMemory(portal.process.pid)
        yield SimpleNamespace(portal=portal, home=sshd.home("ada"), scp=scp, delay=request.param)
        print(f"\nThe server grew by {(added := memory.added_megabytes()):.0f} MB")
        assert added < 100
    shutil.rmtree(tmp_path / "here", ignore_errors=True)


def seconds_of(*argv):
    os.sync()
    started = time.perf_counter()
    subprocess.run(argv, check=True)
    return time.perf_counter() - started


def test_large_file_each_way(setting, tmp_path):
    size = GIB // 2 if setting.delay else 2 * GIB
    original, back = make(tmp_path / "here", {"large": b""}) / "large", tmp_path / "here/back"
    with original.open("wb") as file:
        file.writelines(os.urandom(2**20) for _ in range(size // 2**20))
    api, there = setting.portal.api, setting.home / "large"
    tus = {"Tus-Resumable": "1.0.0", "Authorization": api.headers["Authorization"]}
    curl = ["curl", "--silent", "--fail", *(f"-H{name}: {value}" for name, value in tus.items())]

    def by_scp():
        up = seconds_of(*setting.scp, original, f"oakley:{there}")
        return up, seconds_of(*setting.scp, f"oakley:{there}", back)

    def by_portal():
        new = tus | {"Upload-Length": str(size), "Upload-Metadata": tus_metadata(path="large")}
        address = api.post("clusters/oakley/uploads", headers=new).headers["Location"]
        data = ["-XPATCH", "-HUpload-Offset: 0", "-HContent-Type: application/offset+octet-stream"]
        up = seconds_of(*curl, *data, "-T", original, address)
        return up, seconds_of(*curl, "-o", back, f"{api.base_url}clusters/oakley/file?path=large")

    # The disk makes single runs differ twofold, so the best of each is compared.
    rounds = []
    for _ in range(1 if setting.delay else 3):
        rounds.append([])
        for way in (by_scp, by_portal):
            for file in (there, back):
                file.unlink(missing_ok=True)
            rounds[-1] += way()
    scp_up, scp_down, up, down = map(min, zip(*rounds, strict=True))

    print(f"\nUp {up:.1f} s (scp {scp_up:.1f} s), down {down:.1f} s (scp {scp_down:.1f} s)")
    assert filecmp.cmp(original, back, shallow=False)
    assert max(up / scp_up, down / scp_down) < 1.3


def test_small_files_in_a_browser(setting, open_page, tmp_path):
    files = {f"{number % 50}/{number}": os.urandom(4096) for number in range(SMALL_FILES)}
    folder = make(tmp_path / "here", files)
    # With the delay, scp takes a quarter of an hour for all. So it is given a fiftieth.
    share = 50 if setting.delay else 1
    given = folder / "0" if setting.delay else folder
    scp = share * seconds_of(*setting.scp, "-r", given, f"oakley:{setting.home}/by-scp")
    page = open_page(setting.portal.link)
    page.goto(f"{setting.portal.address}/files/oakley/")
    page.evaluate("addEventListener('change', () => (window.pickedAt = Date.now()), true)")

    page.locator("#pick-folder").set_input_files(folder)
    page.get_by_text("Uploaded 5,000 files.").wait_for()

    up = time.time() - page.evaluate("pickedAt") / 1000
    print(f"\n{SMALL_FILES} files up in {up:.1f} s (scp {scp:.1f} s)")
    assert contents(setting.home / "here") == contents(folder)
    assert up < 2 * scp


def test_large_directory_and_log(setting, open_page):
    make(setting.home, {"many": None, "logs": None})
    for number in range(100_000):
        os.close(os.open(f"{setting.home}/many/frame{number}", os.O_CREAT))
    with (setting.home / "logs/log").open("wb") as log:
        log.write(b"step\n" * 100_000)
        log.seek(20 * 10**9)
        log.write(b"step\n" * 100_000 + b"the end\n")
    client = open_page(setting.portal.link).request

    def median(query, expected):
        def seconds():
            started = time.perf_counter()
            assert expected in client.get(f"{setting.portal.address}/files/oakley/?{query}").text()
            return time.perf_counter() - started

        return statistics.median(seconds() for _ in range(5))

    listing, end = (
        median("path=many", "frame99"),
        median("path=logs/log&as=text&end=last", "the end"),
    )
    print(f"\nThe first page in {listing:.2f} s, the log's end in {end:.2f} s")
    assert listing < 1
    assert (
        end < 0.5 + 8 * setting.delay
    )  # Its two requests to the cluster take four round trips each.
