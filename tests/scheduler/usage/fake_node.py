"""A directory that looks like a node's /proc and /sys."""

import os
import subprocess

from scheduler.adapters.slurm import SlurmAdapter
from scheduler.usage.probe import node_probe

MIB = 2**20


class FakeNode:
    def __init__(self, root, shell=("sh",)):
        self.root, self.shell = root, shell
        (root / "bin").mkdir(parents=True)
        self.write("proc/sys/kernel/random/boot_id", "first-boot")
        self.write("proc/loadavg", "3.50 2.00 1.00 2/300 999")
        memory = {"MemTotal": 16000, "MemFree": 1000, "MemAvailable": 12000, "Cached": 11000}
        self.write("proc/meminfo", *(f"{name}: {mib * 1024} kB" for name, mib in memory.items()))
        self.set_clock(1000, busy_seconds=500)
        self.process(1, "systemd", parent=0)
        self.process(10, "slurmd", parent=1)
        self.program("nvidia-smi", "exit 9")

    def write(self, name, *lines):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{line}\n" for line in lines))

    def program(self, name, body):
        self.write(f"bin/{name}", "#!/bin/sh", body)
        (self.root / "bin" / name).chmod(0o755)

    def set_clock(self, uptime, busy_seconds):
        self.write("proc/uptime", f"{uptime}.00 1.00")
        cpus = [f"cpu{number} 1 1 1 1 1 1 1 1" for number in range(8)]
        self.write("proc/stat", f"cpu  {busy_seconds * 100} 0 0 {uptime * 800} 77 0 0 5 0 0", *cpus)

    def interface(self, name, received, sent=0, *, hardware=True, kind=1):
        self.write(f"sys/class/net/{name}/statistics/rx_bytes", received)
        self.write(f"sys/class/net/{name}/statistics/tx_bytes", sent)
        self.write(f"sys/class/net/{name}/type", kind)
        if hardware:
            self.write(f"sys/class/net/{name}/device")

    def process(self, pid, name, *, parent, uid=0, cpu=0, reaped=0, began=1, mib=1, title=""):
        times = f"{cpu * 100} 0 {reaped * 100} 0"
        rest = f"S {parent} 0 0 0 0 0 0 0 0 0 {times} 20 0 1 0 {began * 100} 0 {mib * 256} 0 0"
        self.write(f"proc/{pid}/stat", f"{pid} ({name}) {rest}")
        self.write(f"proc/{pid}/status", f"Uid:\t{uid}\t{uid}", f"RssAnon:\t {mib * 1024} kB")
        (self.root / f"proc/{pid}/cmdline").write_text(f"{title or name}\0")

    def step(self, pid, step, *, cpu=0, mib=100, began=1, uid=0):
        """Add a slurmstepd process, and its task with the next process id."""
        title = f"slurmstepd: [{step}]"
        self.process(pid, "slurmstepd", parent=1, uid=uid, began=began, title=title, cpu=999)
        self.process(pid + 1, "a.out", parent=pid, uid=1001, cpu=cpu, mib=mib)

    def cgroup_v2(self, job, cpu, mib=300, scope="slurmstepd.scope", slice_name="system.slice"):
        """`job` is a number, or a name as Slurm 26.05 gives it. Return the cgroup's path."""
        name = f"job_{job}" if isinstance(job, int) else job
        path = f"sys/fs/cgroup/{slice_name}/{scope}/{name}"
        self.write(f"{path}/cpu.stat", f"usage_usec {cpu * 10**6}", "user_usec 5")
        lines = [f"anon {(mib - 20) * MIB}", f"file {9000 * MIB}", f"shmem {20 * MIB}"]
        self.write(f"{path}/memory.stat", *lines, "shmem_thp 0")
        return path

    def cgroup_v1(self, job, cpu, mib=300, top="slurm"):
        path = f"{top}/uid_1001/job_{job}"
        if cpu is not None:
            self.write(f"sys/fs/cgroup/cpuacct/{path}/cpuacct.usage", cpu * 10**9)
        totals = [f"total_rss {(mib - 20) * MIB}", "total_rss_huge 0", f"total_shmem {20 * MIB}"]
        lines = ["rss 0", "shmem 0", f"total_cache {9000 * MIB}", *totals]
        self.write(f"sys/fs/cgroup/memory/{path}/memory.stat", *lines)

    def report(self, node="node01"):
        done = subprocess.run(
            [*self.shell, "-s", node],
            input=node_probe.script(SlurmAdapter.compute_nodes.job_marks, str(self.root)),
            env={"PATH": f"{self.root}/bin:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return node_probe.read(done.stdout.splitlines())
