"""Configures Celery, and starts its workers and beat as threads of the present process."""

import os
import threading
from collections.abc import Callable
from typing import Any

from celery import Celery, beat, signals
from django.conf import settings
from django.db import close_old_connections

from jobs.background.sending import Task

# Each queue has threads of its own, so that slow work in one never holds up another. A task that
# works for a user needs one only to hand that work to a `TaskQueue`.
THREADS = {"polls": 16, "actions": 4, "samples": 8, "queries": 8, "files": 2}
# A task that is not listed here goes to "actions".
TASKS_BY_QUEUE = {
    "polls": (Task.TICK, Task.POLL, Task.RECOVER, Task.CLEAN_UP, Task.KEEP_ACCOUNTING),
    "samples": (Task.SAMPLE, Task.READ_ACCOUNTING),
    "files": (Task.ADVANCE_FILE_TASK, Task.DISCARD_UPLOAD, Task.MEASURE_PROJECT),
    "queries": (
        Task.ANSWER_QUERY,
        Task.SEARCH_SOFTWARE,
        Task.SEND_MAILS,
        Task.MAIL_APP_NOTICES,
        Task.CHECK_APP_SESSION,
        Task.COLLECT_EXIT_CODES,
        Task.READ_MARKER,
        Task.READ_MOTD,
        Task.IMPORT_FROM_ONDEMAND,
        Task.CHECK_TERMINAL,
        Task.CHECK_ACTIVITY,
    ),
}
# Each periodic task has the seconds between its starts, and the seconds after which a message that
# no worker has taken is dropped.
SCHEDULE = {
    Task.TICK: (0.5, 5),
    Task.RECOVER: (5, 30),
    Task.CLEAN_UP: (3600, 600),
    Task.KEEP_ACCOUNTING: (60, 60),
}
MODULES = [
    "portal.workers.tasks",
    "jobs.active.tasks",
    "jobs.centre.tasks",
    "jobs.clusters.tasks",
    "jobs.composer.tasks",
    "jobs.files.tasks",
    "jobs.software.tasks",
    "jobs.usage.tasks",
    "jobs.interactive.tasks",
    "jobs.terminal.tasks",
    "jobs.in_use.tasks",
]
# A request must not wait for a broker that is down.
REDIS_OPTIONS = {"max_retries": 0, "socket_connect_timeout": 2, "socket_timeout": 5}


def make_app() -> Celery:
    # Celery's Django fix-up is left out because it imports from the current directory.
    celery = Celery("jobdeck", set_as_current=False, fixups=[], include=MODULES)
    celery.conf.update(
        broker_url=settings.BROKER_URL,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options=REDIS_OPTIONS if settings.SITE else {"polling_interval": 0.05},
        task_default_queue="actions",
        task_routes={
            task.value: {"queue": queue}
            for queue, tasks in TASKS_BY_QUEUE.items()
            for task in tasks
        },
        task_ignore_result=True,
        task_publish_retry=False,  # Recovery sends a lost message again.
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=0,
        beat_schedule={
            task.value: {"task": task.value, "schedule": seconds, "options": {"expires": expires}}
            for task, (seconds, expires) in SCHEDULE.items()
        },
    )
    return celery


# These variables would override the broker above, and may be set for some other project.
for _name in ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL"):
    os.environ.pop(_name, None)

app = make_app()


def start_workers() -> list[threading.Thread]:
    signals.task_prerun.connect(_drop_stale_connections)
    signals.task_postrun.connect(_drop_stale_connections)
    started = []
    for queue, threads in THREADS.items():
        # A worker's choice of queues is kept on its application, so each needs its own.
        worker: Any = make_app().WorkController(
            pool_cls="threads",
            concurrency=threads,
            queues=[queue],
            use_eventloop=False,
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        )
        started.append(_in_thread(worker.start, f"worker-{queue}"))
    return started


class _SchedulerWithoutSpinning(beat.Scheduler):
    def adjust(self, n: float, drift: float = 0) -> float:
        """Sleep until a task is due. Celery wakes 10 ms early, and spins for the rest."""
        return n


def start_beat() -> threading.Thread:
    return _in_thread(beat.Service(app, scheduler_cls=_SchedulerWithoutSpinning).start, "beat")


def _in_thread(work: Callable[[], object], name: str) -> threading.Thread:
    thread = threading.Thread(target=work, name=name, daemon=True)
    thread.start()
    return thread


def _drop_stale_connections(**_: Any) -> None:
    close_old_connections()
