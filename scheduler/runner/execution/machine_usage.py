"""Measures what the whole machine is using, with the field names of `NodeReading`."""

import os
import subprocess
import time
from contextlib import suppress

import psutil

GPU_QUERY = ("--query-gpu=utilization.gpu,memory.used", "--format=csv,noheader,nounits")
GPU_TIMEOUT_SECONDS = 3
INTERFACES = "/sys/class/net"


def read() -> dict[str, object]:
    reading: dict[str, object] = {"boot": "", "clock": time.monotonic()}
    with suppress(OSError, psutil.Error):
        times = psutil.cpu_times()
        memory = psutil.virtual_memory()
        busy = ("user", "nice", "system", "irq", "softirq")
        reading |= {
            # Setting the clock moves the time of boot a little.
            "boot": str(round(psutil.boot_time() / 10)),
            "cpus": os.cpu_count(),
            "cpu_seconds": sum(getattr(times, name, 0) for name in busy),
            "memory_bytes": memory.total - memory.available,
            "load": os.getloadavg()[0],
        }
        reading["network"] = _network()
    return reading | _gpus()


def _network() -> dict[str, tuple[int, int]]:
    counters = psutil.net_io_counters(pernic=True)
    # Bonds, bridges and tunnels repeat what the hardware carries. A container has no hardware.
    names = [name for name in counters if os.path.exists(f"{INTERFACES}/{name}/device")]
    names = names or [name for name in counters if name.startswith(("en", "eth"))]
    return {name: (counters[name].bytes_recv, counters[name].bytes_sent) for name in names}


def _gpus() -> dict[str, float]:
    quiet = subprocess.DEVNULL
    try:
        # `subprocess.run` would wait for ever for an nvidia-smi that is stuck in its driver.
        query = subprocess.Popen(["nvidia-smi", *GPU_QUERY], stdout=subprocess.PIPE, stderr=quiet)
    except OSError:
        return {}
    try:
        rows = [
            line.split(b",")
            for line in query.communicate(timeout=GPU_TIMEOUT_SECONDS)[0].splitlines()
        ]
    except subprocess.TimeoutExpired:
        query.kill()
        return {}
    totals = {}
    for column, (name, unit) in enumerate([("gpus_busy", 0.01), ("gpu_memory_bytes", 2**20)]):
        with suppress(ValueError, IndexError):  # nvidia-smi may print [N/A] or an error.
            if rows and query.returncode == 0:
                totals[name] = sum(int(row[column]) for row in rows) * unit
    return totals
