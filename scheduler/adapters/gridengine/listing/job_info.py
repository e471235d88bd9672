"""Reads what `qstat -xml -j` adds to the list: submission times, errors, usage and limits."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from scheduler.adapters.gridengine import replies, values
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable

# 12/25/2026 17:02:59 [1003:5359]: error: can't open output file
_STAMP = re.compile(r"^[0-9/-]+ [0-9:.]+ \[[0-9]+:[0-9]+\]: (?:error: )?")
_USAGE = re.compile(r"<(JAT_scaled_usage_list|PET_scaled_usage)>(.*?)</\1>", re.DOTALL)
_AMOUNT = re.compile(r"<UA_name>(\w+)</UA_name>\s*<UA_value>([0-9]{1,20}(?:\.[0-9]+)?)<")


@dataclass(frozen=True)
class JobInfo:
    owner: str
    submitted_at: datetime | None
    errors: dict[int, str]  # by task; a job that is no array is task 1
    usage: dict[int, dict[str, float]]
    not_before: datetime | None  # -a
    task_limit: int | None  # -tc
    leaves_reruns_to_queue: bool  # it has no -r


def read_jobs(reply: Reply) -> dict[str, JobInfo]:
    """Return the jobs by number. A job that the master does not know is absent."""
    if "<unknown_jobs" in reply.text and not replies.ERRORS.means_no_answer(reply.error_text):
        return {}
    text = replies.document(reply, "detailed_job_info")
    jobs = dict(map(_read_job, text.split("<JB_job_number>")[1:]))
    if not jobs:
        raise Unreachable("qstat neither described the jobs nor said that they are unknown.")
    return jobs


def _read_job(text: str) -> tuple[str, JobInfo]:
    errors = {}
    usage = {}
    for task in text.split("<JAT_task_number>")[1:]:
        if index := values.number(task.partition("<")[0]):
            if message := _first(task, "QIM_message"):
                errors[index] = _STAMP.sub("", message.splitlines()[0])
            usage[index] = _usage(task)
    return text.partition("<")[0], JobInfo(
        owner=_first(text, "JB_owner"),
        submitted_at=values.moment(_first(text, "JB_submission_time")),
        errors=errors,
        usage=usage,
        not_before=values.moment(_first(text, "JB_execution_time")),
        task_limit=values.number(_first(text, "JB_ja_task_concurrency")),
        leaves_reruns_to_queue=_first(text, "JB_restart") == "0",
    )


def _usage(task: str) -> dict[str, float]:
    """Add up a task's usage, since what a parallel job starts on other hosts is counted apart."""
    totals: dict[str, float] = defaultdict(float)
    for tag, amounts in _USAGE.findall(task):
        for name, value in _AMOUNT.findall(amounts):
            if name != "wallclock" or tag.startswith("JAT"):
                totals[name] += float(value)
    return dict(totals)


def _first(text: str, tag: str) -> str:
    return replies.unescape(text.partition(f"<{tag}>")[2].partition("<")[0])
