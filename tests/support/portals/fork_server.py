"""A program that imports Jobdeck's libraries once, and then forks a `jobdeck` for each request.

Importing them is two thirds of a start. Nothing that reads Jobdeck's settings is imported here, so
each fork still sets Django up from its own environment. `forked.py` is the other end.
"""

import ctypes
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import sys
import tempfile
import time

LIBRARIES = """
    a2wsgi.wsgi authlib.integrations.requests_client authlib.oidc.core celery.app.trace
    celery.backends.base celery.beat celery.concurrency.thread celery.worker.consumer click
    cryptography.fernet django.contrib.humanize.templatetags.humanize django.core.handlers.wsgi
    django.core.mail django.core.management.commands.migrate django.db.backends.postgresql.base
    django.db.backends.sqlite3.base django.db.migrations.executor django.template.defaulttags
    django.test.signals django.views.generic environ filelock gunicorn.app.base
    kombu.transport.memory kombu.transport.redis markdown_it numpy prometheus_client.core
    psycopg_pool pydantic.fields pydantic.main pygments.formatters.html pygments.lexers.shell
    tomlkit uvicorn.protocols.http.h11_impl websockets.server whitenoise.middleware yaml
"""
# These are run as programs on a cluster, and the portal does not import them.
PROGRAMS = ("scheduler.relay.remote", "scheduler.runner.__main__", "scheduler.runner.srun")
CLONE_NEWNS, MS_REC, MS_PRIVATE = 0x20000, 0x4000, 0x40000  # from Linux's headers


def import_libraries():
    gc.disable()
    for name in LIBRARIES.split():
        importlib.import_module(name)
    import_package("scheduler")
    gc.freeze()
    gc.enable()


def import_package(name):
    module = importlib.import_module(name)
    for part in pkgutil.iter_modules(getattr(module, "__path__", []), f"{name}."):
        if part.name not in PROGRAMS:
            import_package(part.name)


def serve(requests):
    """Return, in a new process, a request and its descriptors. The server ends with its client."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, 1024**2, 3)
        if not request:
            os._exit(0)
        if not os.fork():
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return json.loads(request), descriptors
        for descriptor in descriptors:
            os.close(descriptor)


def fork_with_reports(reports):
    """Return in a child with its own session, whose id and exit code are sent to `reports`."""
    if not (pid := os.fork()):
        os.setsid()
        reports.send(b"%d" % os.getpid())
        reports.close()
        return
    try:
        # As with `subprocess`, the id stays in use until the client has read the exit code.
        end = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        reports.send(b"%d" % (end.si_status if end.si_code == os.CLD_EXITED else -end.si_status))
        reports.recv(1)
    finally:
        os.waitpid(pid, 0)
        os._exit(0)


def hide(directories):
    libc = ctypes.CDLL(None, use_errno=True)

    def check(result):
        assert result == 0, os.strerror(ctypes.get_errno())

    check(libc.unshare(CLONE_NEWNS))
    check(libc.mount(b"none", b"/", None, ctypes.c_ulong(MS_REC | MS_PRIVATE), None))
    for directory in directories:
        check(libc.mount(b"none", os.fsencode(directory), b"tmpfs", ctypes.c_ulong(0), None))


def become(argv, env, cwd, hidden):
    if hidden:
        hide(hidden)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir = None
    sys.argv = argv


if __name__ == "__main__":
    import_libraries()
    request, (stdout, stderr, reports) = serve(socket.socket(fileno=int(sys.argv[1])))
    fork_with_reports(socket.socket(fileno=reports))
    for descriptor, standard in ((stdout, 1), (stderr, 2)):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    become(**request)

    from portal.cli import main

    sys.exit(main(prog_name="jobdeck"))
