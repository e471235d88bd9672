"""Hands work to Celery."""

from celery import current_app
from django.db import transaction


def enqueue(task_name: str, *arguments: int | str) -> None:
    """Send the task once the transaction commits.

    A broker that is down is logged and no more: the intent is in the database, where the sweep
    finds it. Tasks are named, not imported, because they import the services that call this.
    """

    def send() -> None:
        current_app.signature(task_name, args=arguments).delay()

    transaction.on_commit(send, robust=True)
