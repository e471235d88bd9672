"""Asks the node's own tools about the work that /proc does not count: on networks and on GPUs."""

import os
import re
import subprocess
from typing import Dict, List, Optional

from scheduler.app_host.remote import processes
from scheduler.app_host.remote.processes import Process

TOOL_SECONDS = 20
GPU_DEVICE = re.compile(r"/dev/(nvidia\d|kfd)")


def network_bytes(running: List[Process]) -> Dict[int, int]:
    """Return how much each TCP connection of the processes has carried, by its inode."""
    own = processes.socket_inodes(running)
    found = {}
    for inode, details in re.findall(r"\bino:(\d+).*\n\s+(.*)", _output("ss", "-tien") or ""):
        if inode in own:
            found[int(inode)] = sum(
                map(int, re.findall(r"bytes_(?:acked|received):(\d+)", details))
            )
    return found


def uses_gpu(running: List[Process]) -> bool:
    """Tell whether the processes have a GPU open, and the job's GPUs are not known to be idle."""
    if not any(map(GPU_DEVICE.match, processes.open_files(running))):
        return False
    query = "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"
    return set((_output("nvidia-smi", *query) or "").split()) != {"0"}


def _output(*argv: str) -> Optional[str]:
    environment = dict(os.environ, PATH=os.environ.get("PATH", "") + ":/usr/bin:/usr/sbin:/sbin")
    try:
        output = subprocess.check_output(
            argv, env=environment, stderr=subprocess.DEVNULL, timeout=TOOL_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return output.decode(errors="replace")
