"""A command on a warm connection, against a fresh `ssh host command`.

Run as root: pytest -s tests/benchmarks/ssh_commands.py
"""

import statistics
import subprocess
import time

from scheduler.model.commands import Command
from scheduler.transports.ssh import PersonalLogin
from tests.support.servers.ssh_client import ssh_command
from tests.support.servers.sshd import make_key
from tests.support.session.requirements import need_program


def median_milliseconds(action, repeats):
    action()
    durations = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        durations.append(1000 * (time.perf_counter() - started))
    return statistics.median(durations)


def test_warm_connection_is_ten_times_faster(start_sshd, ssh_transport, tmp_path):
    server = start_sshd(authorized_keys=[make_key(tmp_path / "key")])
    (tmp_path / "config").write_text(
        f"HostName {server.host}\nPort {server.port}\nUser ada\nIdentityFile {tmp_path}/key\n"
        f"IdentityAgent none\nUserKnownHostsFile {server.known_hosts}\n"
    )
    transport = ssh_transport(PersonalLogin("cluster", ssh=ssh_command(tmp_path)))
    ssh = [need_program("ssh"), "-F", tmp_path / "config", "cluster", "hostname"]

    def run_warm():
        assert transport.run(Command(("hostname",))).exit_code == 0

    def run_fresh():
        subprocess.run(ssh, check=True, stdin=subprocess.DEVNULL, capture_output=True)

    warm = median_milliseconds(run_warm, 200)
    fresh = median_milliseconds(run_fresh, 20)
    print(f"\nwarm {warm:.1f} ms, fresh ssh {fresh:.1f} ms, {fresh / warm:.1f} times faster")
    assert fresh / warm >= 10
