"""The Celery application, and workers and beat as threads of the present process."""

import os
import threading
from collections.abc import Callable
from typing import Any

from celery import Celery, beat, signals
from django.conf import settings
from django.db import close_old_connections

# Each queue has threads of its own, so that slow work in one never holds up another.
THREADS = {"polls": 16, "actions": 16, "samples": 8, "inquiries": 8}
TASKS = ["portal.workers.tasks", "jobs.active.tasks", "jobs.clusters.tasks", "jobs.composer.tasks"]
# A request must not wait for a broker that is down.
REDIS_OPTIONS = {"max_retries": 0, "socket_connect_timeout": 2, "socket_timeout": 5}


def make_app() -> Celery:
    # Celery's Django fix-up is left out because it imports from the current directory.
    made = Celery("jobdeck", set_as_current=False, fixups=[], include=TASKS)
    made.conf.update(
        broker_url=settings.BROKER_URL,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options=REDIS_OPTIONS if settings.SITE else {"polling_interval": 0.05},
        task_default_queue="actions",
        task_routes={
            "portal.workers.tasks.sample": {"queue": "samples"},
            "jobs.active.tasks.answer_inquiry": {"queue": "inquiries"},
            "jobs.composer.tasks.answer_dry_run": {"queue": "inquiries"},
            "jobs.composer.tasks.send_mails": {"queue": "inquiries"},
            "jobs.composer.tasks.collect_exit_codes": {"queue": "inquiries"},
            "jobs.composer.tasks.import_from_ondemand": {"queue": "inquiries"},
            "portal.workers.tasks.*": {"queue": "polls"},
        },
        task_ignore_result=True,
        task_publish_retry=False,  # the sweep sends again what was lost
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=0,
        beat_schedule={
            "tick": {
                "task": "portal.workers.tasks.tick",
                "schedule": 0.5,
                "options": {"expires": 5},
            },
            "sweep": {
                "task": "portal.workers.tasks.sweep",
                "schedule": 5,
                "options": {"expires": 30},
            },
            "tidy": {
                "task": "portal.workers.tasks.tidy",
                "schedule": 3600,
                "options": {"expires": 600},
            },
        },
    )
    return made


# These would override the broker above, and may be set for some other project.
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


def start_beat() -> threading.Thread:
    return _in_thread(beat.Service(app, scheduler_cls=beat.Scheduler).start, "beat")


def _in_thread(work: Callable[[], object], name: str) -> threading.Thread:
    thread = threading.Thread(target=work, name=name, daemon=True)
    thread.start()
    return thread


def _drop_stale_connections(**_: Any) -> None:
    close_old_connections()
