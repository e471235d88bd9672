"""Takes from Python what it lacks on macOS. Python imports this if it is on PYTHONPATH."""

import importlib

LINUX_ONLY = {
    "os": """
        O_DIRECT O_NOATIME O_PATH O_TMPFILE copy_file_range eventfd fdatasync getrandom getresgid
        getresuid getxattr listxattr memfd_create pidfd_open pipe2 posix_fadvise posix_fallocate
        removexattr sched_getaffinity sched_setaffinity setresgid setresuid setxattr splice waitid
    """,
    "fcntl": "F_GETPIPE_SZ F_SETPIPE_SZ",
    "resource": "RUSAGE_THREAD prlimit",
    "select": "epoll",
    "signal": "SIGPWR SIGRTMIN pidfd_send_signal sigtimedwait sigwaitinfo",
    "socket": """
        MSG_MORE SOCK_CLOEXEC SOCK_NONBLOCK SO_DOMAIN SO_PEERCRED TCP_CORK TCP_KEEPIDLE
        TCP_QUICKACK TCP_SYNCNT TCP_USER_TIMEOUT
    """,
    "time": "CLOCK_BOOTTIME",
}

for module, names in LINUX_ONLY.items():
    for name in names.split():
        vars(importlib.import_module(module)).pop(name, None)
