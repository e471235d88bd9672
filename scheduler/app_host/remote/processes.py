"""Reads from /proc which processes belong to the session, and what they have done."""

import os
from contextlib import suppress
from typing import Dict, List, NamedTuple, Set


class Process(NamedTuple):
    pid: int
    parent: int
    name: str
    cpu_seconds: float  # This includes its children that have ended.


def descendants() -> List[Process]:
    return _below(os.getpid(), _own_processes())


def of_job(job_variable: str) -> List[Process]:
    """Return the descendants, and those that were started in the job from elsewhere."""
    own = _own_processes()
    found = {each.pid: each for each in _below(os.getpid(), own)}
    if job_variable in os.environ:
        mark = os.fsencode(f"{job_variable}={os.environ[job_variable]}")
        for each in own:
            if each.pid not in found and mark in _read(each.pid, "environ").split(b"\0"):
                found[each.pid] = each
    found.pop(os.getpid(), None)
    return list(found.values())


def bytes_moved(pid: int) -> int:
    """Return how much the process has read and written, to files and pipes."""
    lines = _read(pid, "io").splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith((b"rchar", b"wchar")))


def open_files(processes: List[Process]) -> Set[str]:
    targets = set()
    for process in processes:
        directory = f"/proc/{process.pid}/fd"
        with suppress(OSError):
            for name in os.listdir(directory):
                with suppress(OSError):
                    targets.add(os.readlink(os.path.join(directory, name)))
    return targets


def socket_inodes(processes: List[Process]) -> Set[str]:
    return {x[len("socket:[") : -1] for x in open_files(processes) if x.startswith("socket:[")}


def listeners_on(port: int) -> Set[str]:
    """Return the inodes of all sockets that listen on this TCP port, whoever they belong to."""
    suffix, inodes = f":{port:04X}", set()
    for table in ("tcp", "tcp6"):
        with suppress(FileNotFoundError), open(f"/proc/self/net/{table}") as file:
            next(file)
            for line in file:
                columns = line.split()
                if columns[3] != "0A":  # The kernel lists the listening sockets first.
                    break
                if columns[1].endswith(suffix):
                    inodes.add(columns[9])
    return inodes


def _own_processes() -> List[Process]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError):
            if os.stat(f"/proc/{name}").st_uid == os.getuid():
                head, _, tail = _read(int(name), "stat").decode(errors="replace").rpartition(")")
                columns = tail.split()
                seconds = sum(map(int, columns[11:15])) / os.sysconf("SC_CLK_TCK")
                found.append(Process(int(name), int(columns[1]), head.partition("(")[2], seconds))
    return found


def _below(pid: int, processes: List[Process]) -> List[Process]:
    children: Dict[int, List[Process]] = {}
    for each in processes:
        children.setdefault(each.parent, []).append(each)
    found = children.pop(pid, [])
    for each in found:
        found += children.pop(each.pid, [])
    return found


def _read(pid: int, name: str) -> bytes:
    with suppress(OSError), open(f"/proc/{pid}/{name}", "rb") as file:
        return file.read()
    return b""
