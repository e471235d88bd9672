"""The Celery application, and workers and beat as threads of the present process."""

import os
import threading
from typing import Any

from celery import Celery, beat, signals
from django.conf import settings
from django.db import close_old_connections

# Each queue has threads of its own, so that slow work in one never holds up another.
THREADS = {"polls": 16, "actions": 16}
TASKS = ["portal.tasks", "jobs.active.tasks", "jobs.composer.tasks"]


def make_app() -> Celery:
    # Celery's Django fix-up is left out because it imports from the current directory.
    made = Celery("jobdeck", set_as_current=False, fixups=[], include=TASKS)
    made.conf.update(
        broker_url=settings.BROKER_URL,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={"polling_interval": 0.05},
        task_default_queue="actions",
        task_routes={"portal.tasks.*": {"queue": "polls"}},
        task_ignore_result=True,
        task_publish_retry=False,  # the sweep sends again what was lost
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=0,
        beat_schedule={
            "tick": {"task": "portal.tasks.tick", "schedule": 0.5, "options": {"expires": 5}},
            "sweep": {"task": "portal.tasks.sweep", "schedule": 5, "options": {"expires": 30}},
        },
    )
    return made


# These would override the broker above, and may be set for some other project.
for _name in ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL"):
    os.environ.pop(_name, None)

app = make_app()


def start_workers() -> None:
    signals.task_prerun.connect(_drop_stale_connections)
    signals.task_postrun.connect(_drop_stale_connections)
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
        threading.Thread(target=worker.start, name=f"worker-{queue}", daemon=True).start()


def start_beat() -> None:
    service = beat.Service(app, scheduler_cls=beat.Scheduler)
    threading.Thread(target=service.start, name="beat", daemon=True).start()


def _drop_stale_connections(**_: Any) -> None:
    close_old_connections()
