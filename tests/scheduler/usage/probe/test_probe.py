"""Runs the probe on made-up nodes, and tests the samples that two readings of a node give."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.usage import counters
from scheduler.usage.probe import job_usage, node_probe
from tests.scheduler.usage.fake_node import MIB, FakeNode
from tests.support.session.requirements import need_program

TIMING = {"at": 0, "seconds": 10, "longest": 30}
GPUS = """case $1 in
--query-gpu=*) printf '%s\\n' 'GPU-a, 100, 1000' 'GPU-b, 50, 2000' 'GPU-c, 25, 30';;
*) printf '%s\\n' 'GPU-a, 101, 900' 'GPU-b, 201, 700' 'GPU-b, 301, 600';;
esac"""


@pytest.fixture(params=["dash+mawk", "bash+gawk", "busybox"])
def node(request, tmp_path):
    programs = [need_program(name) for name in request.param.split("+")]
    node = FakeNode(tmp_path / "a node", shell=[tmp_path / "a node/bin/sh"])
    links = {"sh": programs[0], "awk": programs[-1]}
    if request.param == "busybox":
        links |= dict.fromkeys(("grep", "tr", "cat", "timeout"), programs[0])
    for name, program in links.items():
        (node.root / "bin" / name).symlink_to(program)
    return node


class Watch:
    """Takes another reading at each call, by default ten seconds after the last."""

    def __init__(self, node, job=None):
        self.node, self.job, self.before, self.clock = node, job, {}, 990
        self.first = self()

    def __call__(self, seconds=10, busy_seconds=500):
        self.clock += seconds
        self.node.set_clock(self.clock, busy_seconds)
        report, before = self.node.report(), self.before
        if self.job is None:
            self.before = counters.totals(report.reading)
            return counters.node_sample("node01", before, report.reading, **TIMING)
        share = job_usage.find(report, self.job, "node01", node_count=2)
        self.before = job_usage.totals(before, share)
        return job_usage.job_sample(self.job, "node01", before, share, **TIMING)


def test_a_whole_node_counts_each_byte_once_and_no_caches(node):
    def traffic(count):
        node.interface("eno1", 10**15 + count, 2 * count)
        node.interface("eno2", count)
        node.interface("ib0", count, kind=32)
        for name in ("lo", "bond0", "br0", "eno1.5"):
            node.interface(name, count, count, hardware=False)
        port = "sys/class/infiniband/mlx5_0/ports/1"
        node.write(f"{port}/link_layer", "InfiniBand")
        node.write(f"{port}/counters/port_rcv_data", count)
        node.write(f"{port}/counters/port_xmit_data", 0)

    traffic(0)
    look = Watch(node)
    assert (look.first.cpu_cores, look.first.network_in) == (None, None)
    traffic(1000)
    sample = look(busy_seconds=530)
    assert (sample.cpu_cores, sample.memory_bytes, sample.load) == (3, 4000 * MIB, 3.5)
    assert (sample.network_in, sample.network_out, sample.gpus_busy) == (600, 200, None)


def test_reboots_resets_and_long_pauses_are_gaps(node):
    node.interface("eth0", 2**32 - 5)
    node.interface("eth1", 0)
    look = Watch(node)
    node.interface("eth0", 5)
    node.interface("eth1", 2**33)
    wrapped = look(busy_seconds=510)
    assert (wrapped.cpu_cores, wrapped.network_in) == (1, None)
    assert look(busy_seconds=5).cpu_cores is None
    assert look(busy_seconds=5000).cpu_cores is None  # more than it has
    assert look(seconds=60, busy_seconds=5010).cpu_cores is None
    node.write("proc/sys/kernel/random/boot_id", "second-boot")
    rebooted = look(busy_seconds=5020)
    assert (rebooted.cpu_cores, rebooted.network_in, rebooted.load) == (None, None, 3.5)
    assert look(busy_seconds=5040).cpu_cores == 2


def test_files_of_garbage_give_nothing(node):
    for name in ("proc/loadavg", "proc/meminfo", "proc/stat"):
        node.write(name, "nan -1 <html>")
    node.interface("eth0", "-5")
    reading = node.report().reading
    assert (reading.load, reading.memory_bytes, reading.cpu_seconds) == (None, None, None)
    assert reading.network == {}
    node.write("proc/uptime", "")
    assert node.report() is None


KINDS = "clock cpu cpus memory gpu gpu-process process-job part network cgroup-cpu daemons"
WORDS = st.sampled_from([*KINDS.split(), "1", "2.5", "nan", "-1", "9" * 400, "?", "٣"])


@given(st.lists(st.lists(WORDS, max_size=7).map(" ".join)))
def test_any_answer_can_be_read(lines):
    assert node_probe.read(["begin", *lines]) is None
    assert node_probe.read(["banner", "begin", "clock 1", *lines, "end"])


@pytest.mark.parametrize(
    ("version", "place"),
    [
        ("cgroup_v1", "slurm"),
        ("cgroup_v1", "slurm_node01"),
        ("cgroup_v2", "slurmstepd.scope"),
        ("cgroup_v2", "node01_slurmstepd.scope"),
    ],
)
def test_a_job_s_share_by_its_cgroup(node, version, place):
    cgroup = getattr(node, version)
    node.step(100, "7.batch")
    cgroup(7, 100_000, 300, place)
    cgroup(77, 5, 900, place)
    cgroup(7, 5, 900, place.replace("node01", "node02") + "x")
    look = Watch(node, "7")
    cgroup(7, 100_025, 400, place)
    sample = look()
    assert (sample.cpu_cores, sample.memory_bytes) == (2.5, 400 * MIB)


def test_cgroups_in_another_slice_and_without_the_job_s_number(node):
    def cgroup(name, cpu, mib, shepherds, scope="slurmstepd.scope"):
        path = node.cgroup_v2(name, cpu, mib, scope, "hpc.slice")
        node.write(f"{path}/step_batch/slurm/cgroup.procs", *shepherds)

    node.step(100, "7.batch")
    node.step(200, "8.batch stepmgr")
    cgroup("sEKNKTV3WPV500", 10, 100, [99, 100])  # the first process has just ended
    cgroup("s8FJ2TV3WPV5X0", 20, 200, [200], "node01_slurmstepd.scope")
    cgroup(9, 30, 300, [])
    cgroup("sEKNKTV3WPV600", 40, 400, [])
    cgroup("system", 50, 500, [100])
    report = node.report()
    assert report.cgroup_cpu == {"7": 10, "8": 20, "9": 30}
    assert report.cgroup_memory == {"7": 100 * MIB, "8": 200 * MIB, "9": 300 * MIB}


def test_processes_give_what_a_cgroup_lacks(node):
    node.cgroup_v1(7, cpu=None)
    node.step(100, "7.batch", cpu=5)
    look = Watch(node, "7")
    node.step(100, "7.batch", cpu=15)
    sample = look()
    assert (sample.cpu_cores, sample.memory_bytes) == (1, 300 * MIB)


def test_a_job_s_share_by_its_processes(node):
    node.step(100, "7.batch", cpu=50)
    node.step(200, "8.0", cpu=50)
    node.step(300, "7.9", cpu=50, uid=1002)  # only named like one
    node.process(102, "a) S 1 (b\n)", parent=101, cpu=40, mib=50)
    node.write("proc/102/smaps_rollup", "Pss: 99999 kB", "Pss_Anon:   10240 kB", "Pss_Shmem: 0 kB")
    look = Watch(node, "7")
    assert look.first.memory_bytes == 110 * MIB
    shutil.rmtree(node.root / "proc/102")
    node.process(101, "a.out", parent=100, cpu=55, reaped=45)
    assert look().cpu_cores == 1


def test_steps_that_come_and_go_give_no_spikes(node):
    node.step(100, "7.batch")
    look = Watch(node, "7")
    node.step(200, "7.0", cpu=5, began=1005)
    assert look().cpu_cores == 0.5
    node.step(300, "7.1", cpu=60, began=500)  # overlooked before
    assert look().cpu_cores is None
    shutil.rmtree(node.root / "proc/201")
    assert look().cpu_cores is None
    node.step(300, "7.1", cpu=1, began=500)
    assert look().cpu_cores is None
    node.step(300, "7.1", cpu=70, began=500)
    assert look().cpu_cores is None
    assert look().cpu_cores == 0


def test_no_share_is_told_of_hidden_processes(node):
    assert job_usage.find(node.report(), "7", "node01", node_count=2).cpu_seconds == {}
    shutil.rmtree(node.root / "proc/10")
    assert job_usage.find(node.report(), "7", "node01", node_count=2) is None


def test_a_machine_that_is_several_nodes(node):
    node.process(11, "slurmd", parent=1)
    node.step(100, "7.0", mib=100)
    node.step(200, "7.0", mib=200)
    assert job_usage.find(node.report(), "7", "node01", node_count=2) is None
    for pid, name in ((101, "node01"), (201, "node02")):
        (node.root / f"proc/{pid}/environ").write_text(f"A=b\0SLURMD_NODENAME={name}\0")
    assert job_usage.find(node.report(), "7", "node02", node_count=2).memory_bytes == 200 * MIB


def test_a_gpu_s_work_is_a_job_s_only_if_it_is_alone_there(node):
    node.program("nvidia-smi", GPUS)
    for pid, job in ((100, 7), (200, 8), (300, 9)):
        node.step(pid, f"{job}.0")
        node.cgroup_v2(job, 1)
    report = node.report()
    assert (report.reading.gpus_busy, report.reading.gpu_memory_bytes) == (1.75, 3030 * MIB)
    assert report.gpus["7"] == node_probe.GpuUse(1, 900 * MIB)
    assert report.gpus["8"] == node_probe.GpuUse(None, 700 * MIB)


def test_a_gpu_that_does_not_say_how_busy_it_is(node):
    node.program("nvidia-smi", "echo 'GPU-a, [Not Supported], 10'; echo 'GPU-b, 50, 10'")
    reading = node.report().reading
    assert (reading.gpus_busy, reading.gpu_memory_bytes) == (None, 20 * MIB)


def test_a_hung_nvidia_smi_costs_only_the_gpus(tmp_path):
    node = FakeNode(tmp_path)
    node.program("nvidia-smi", "exec sleep 600")
    reading = node.report().reading
    assert (reading.gpus_busy, reading.load) == (None, 3.5)


@pytest.mark.parametrize("has_cgroup", [False, True])
def test_a_job_s_counters_that_are_read_late_are_timed_when_they_are_read(tmp_path, has_cgroup):
    node = FakeNode(tmp_path)

    def use(cpu_seconds):
        node.step(100, "7.batch", cpu=cpu_seconds)
        if has_cgroup:
            node.cgroup_v2(7, cpu_seconds)

    use(0)
    look = Watch(node, "7")
    use(20)
    ten_seconds_pass = f"[ -n \"$1\" ] || echo 1020.00 1.00 >'{tmp_path}/proc/uptime'"
    node.program("grep", f'{ten_seconds_pass}\nexec {shutil.which("grep")} "$@"')

    sample = look()
    assert (sample.seconds, sample.cpu_cores) == (20, 1)
