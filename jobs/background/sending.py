"""The names of Jobdeck's Celery tasks, and how a service sends one.

Services send a task by its name, because the `tasks.py` that defines it imports those services.
"""

from collections.abc import Iterable
from enum import StrEnum

from celery import current_app
from django.db import transaction

from jobs.background.task_queues import is_waiting
from scheduler.chunks import in_chunks


class Task(StrEnum):
    """A task's name in the broker. It stays the same when the task's code moves."""

    TICK = "tick"
    POLL = "poll"
    SAMPLE = "sample"
    ANSWER_QUERY = "answer_query"
    READ_MOTD = "read_motd"
    RECOVER = "recover"
    CLEAN_UP = "clean_up"

    REFRESH_IDENTITY = "refresh_identity"
    CHECK_ACCOUNT = "check_account"
    SCAN_ACCOUNTS = "scan_accounts"

    PERFORM_OPERATION = "perform_operation"

    KEEP_ACCOUNTING = "keep_accounting"
    READ_ACCOUNTING = "read_accounting"

    SUBMIT_RUN = "submit_run"
    FINISH_DELETION = "finish_deletion"
    REMOVE_LEFTOVER = "remove_leftover"
    RECORD_LOGS = "record_logs"
    READ_MARKER = "read_marker"
    FOLLOW_RERUNS = "follow_reruns"
    COLLECT_EXIT_CODES = "collect_exit_codes"
    IMPORT_FROM_ONDEMAND = "import_from_ondemand"
    MEASURE_PROJECT = "measure_project"
    SEND_MAILS = "send_mails"

    SEARCH_SOFTWARE = "search_software"
    CHECK_APP_SESSION = "check_app_session"
    MAIL_APP_NOTICES = "mail_app_notices"

    ADVANCE_FILE_TASK = "advance_file_task"
    DISCARD_UPLOAD = "discard_upload"

    CLOSE_TERMINAL = "close_terminal"
    CHECK_TERMINAL = "check_terminal"
    CHECK_ACTIVITY = "check_activity"


def enqueue(task: Task, *arguments: int | str) -> None:
    """Send the task once the transaction commits.

    If the broker is down, that is only logged. The request is stored in the database, and recovery
    sends the task again.
    """

    def send() -> None:
        if not is_waiting((task, arguments)):
            current_app.signature(task.value, args=arguments).delay()

    transaction.on_commit(send, robust=True)


def enqueue_each(task: Task, keys: Iterable[int]) -> None:
    """Do as `enqueue` does for each key, in few messages. The task must take many keys.

    The broker delivers in order, so a message for each of a thousand keys would delay other users.
    """
    wanted = sorted(keys)

    def send() -> None:
        for some in in_chunks([key for key in wanted if not is_waiting((task, (key,)))]):
            current_app.signature(task.value, args=tuple(some)).delay()

    transaction.on_commit(send, robust=True)
