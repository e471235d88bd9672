"""Tells this machine from another that shares the queue's directory.

No single identifier is enough. A laptop's name changes, cloned images share a machine id, a boot id
changes at each restart, and containers share their host's boot id.
"""

import ctypes
import os
import sys
from contextlib import suppress
from dataclasses import dataclass

from scheduler.runner.model import machine


@dataclass(frozen=True, kw_only=True)
class MachineIdentity:
    """A machine's identifiers. One that the system does not have is an empty string."""

    name: str
    machine_id: str
    boot_id: str
    pid_namespace: str

    def shares_kernel_with(self, other: "MachineIdentity") -> bool:
        """Tell whether both are one boot of one machine, and so surely see each other's locks."""
        if self.boot_id or other.boot_id:
            return self.boot_id == other.boot_id
        return self.is_same_installation_as(other)

    def shares_processes_with(self, other: "MachineIdentity") -> bool:
        """Tell whether a process id means the same process on both."""
        return self.shares_kernel_with(other) and self.pid_namespace == other.pid_namespace

    def is_same_installation_as(self, other: "MachineIdentity") -> bool:
        """Tell whether the other is this machine, perhaps before a restart, or a clone of it."""
        if self.machine_id or other.machine_id:
            return self.machine_id == other.machine_id
        return self.name == other.name


def current() -> MachineIdentity:
    if sys.platform == "darwin":
        machine_id, boot_id = _macos_ids()
    else:
        machine_id = _read("/etc/machine-id") or _read("/var/lib/dbus/machine-id")
        boot_id = _read("/proc/sys/kernel/random/boot_id")
    pid_namespace = ""
    with suppress(OSError):
        pid_namespace = os.readlink("/proc/self/ns/pid")
    return MachineIdentity(
        name=machine.name(), machine_id=machine_id, boot_id=boot_id, pid_namespace=pid_namespace
    )


def _read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""


def _macos_ids() -> tuple[str, str]:
    """Return the hardware's UUID and that of this boot."""
    system = ctypes.CDLL(None)
    hardware, boot = ctypes.create_string_buffer(16), ctypes.create_string_buffer(64)
    one_second = (ctypes.c_long * 2)(1, 0)
    has_failed = system.gethostuuid(hardware, one_second)
    size = ctypes.c_size_t(len(boot))
    system.sysctlbyname(b"kern.bootsessionuuid", boot, ctypes.byref(size), None, ctypes.c_size_t(0))
    return "" if has_failed else hardware.raw.hex(), boot.value.decode()
