"""Reruns name their tasks by number, runs keep all their values, and jobs sum up their tasks."""

import posixpath
import re
import shlex
from collections import Counter
from contextlib import suppress
from typing import Any

from django.db import migrations
from django.db.models import F, Q

BLOCK = re.compile(r"(?ms)^# ---- Values from the job's form.*?^# ---- End of the values ----$")
TASKS_IN_ID = re.compile(r".*\[([0-9][^\]]*)\][^\[]*|[0-9]+[_.-]([0-9]+(?:-[0-9]+)?)(?:\..*)?")
RANGE = re.compile(r"([0-9]+)(?:-([0-9]+)(?::([1-9][0-9]*))?)?")
PRECEDENCE = ["failed", "cancelled", "ended", "completed"]


def fill_in(apps: Any, schema_editor: Any) -> None:
    Job, Run = apps.get_model("composer", "Job"), apps.get_model("composer", "Run")
    RunValues = apps.get_model("composer", "RunValues")
    QueueEntry = apps.get_model("active", "QueueEntry")

    # Every run was sent under its job's name. A job named like its directory was given no name.
    Run.objects.update(is_named=True, dependencies_checked_at=F("created_at"))
    Job.objects.update(is_named=True)
    for pk, name, directory in list(Job.objects.values_list("pk", "name", "directory")):
        if name == posixpath.basename(directory):
            Job.objects.filter(pk=pk).update(is_named=False)

    with_values = Run.objects.filter(script_text__contains="# ---- End of the values ----")
    for pk in list(with_values.values_list("pk", flat=True)):
        shared = _shared_values(Run.objects.get(pk=pk).script_text)
        RunValues.objects.update_or_create(
            run_id=pk, defaults={"shared": shared}, create_defaults={"shared": shared, "tasks": []}
        )

    sweeps = RunValues.objects.exclude(tasks=[])
    partial = Run.objects.filter(~Q(only_tasks=[]) | Q(pk__in=sweeps.values("run")))
    for job in list(Job.objects.filter(pk__in=partial.values("job"))):
        _fill_in_job(job, dict(sweeps.filter(run__job=job).values_list("run", "tasks")), QueueEntry)


def _shared_values(script: str) -> list[list[str]]:
    pairs = []
    for line in "".join(BLOCK.findall(script)[:1]).split("\n"):
        with suppress(ValueError):
            words = shlex.split(line)[1:] if line.startswith("export ") else []
            pairs += [word.split("=", 1) for word in words if "=" in word]
    return [pair for pair in pairs if pair[0] not in ("task", "results")]


def _fill_in_job(job: Any, sweeps: dict[int, Any], QueueEntry: Any) -> None:
    # HTCondor's ids have a task's place among those that were sent, and not its number.
    sent: dict[str, list[int]] = {}

    def numbers_of(task_id: str) -> list[int]:
        match = TASKS_IN_ID.fullmatch(task_id)
        named = _expand(match[1] or match[2]) if match else []
        numbers = sent.get(task_id.partition(".")[0])
        return [numbers[place] for place in named if place < len(numbers)] if numbers else named

    states: dict[int, str] = {}
    values: dict[int, Any] = {}
    whole: Any = None
    is_known = True
    for run in job.runs.order_by("number"):
        chosen = sorted({number for each in run.only_tasks for number in numbers_of(each)})
        if "condor_submit" in run.command:
            sent[run.scheduler_id] = chosen or _expand(run.option_values.get("array", ""))
        if chosen:
            count = whole and (sum(whole.task_counts.values()) or None)
            at = whole and whole.attempted_at and whole.attempted_at.isoformat()
            run.rerun_values = [",".join(map(str, chosen)), count, at]
            run.save(update_fields=["rerun_values"])
        else:
            whole = run

        if run.pk in sweeps:
            earlier, values = values, dict(sweeps[run.pk])
            states = {n: states[n] if earlier.get(n) == values[n] else "draft" for n in values}
        elif not chosen:
            states, values, is_known = {}, {}, True
        entries = QueueEntry._default_manager.filter(
            Q(batch=run.entry_key or 0) | Q(key=run.entry_key or 0)
        )
        tasks = entries.filter(is_batch=False).order_by("-is_range", "key")
        own = {
            n: state
            for each, state in tasks.values_list("scheduler_id", "state")
            for n in numbers_of(each)
        }
        # Tasks that were stopped while they waited may have no entry.
        left = Counter(run.task_counts or {run.state: 1}) - Counter(own.values())
        is_known = is_known and len(left) <= 1
        for number in (chosen or _expand(run.option_values.get("array", ""))) if left else ():
            own.setdefault(number, next(iter(left)))
        states |= own

    if is_known and job.current_run_id == run.pk and 0 < len(own) < len(states):
        job.task_counts = dict(Counter(states.values()))
        worst = next((each for each in PRECEDENCE if each in job.task_counts), run.state)
        job.tasks_state = worst if run.state in ("failed", "ended", "completed") else run.state
        job.save(update_fields=["tasks_state", "task_counts"])


def _expand(array: str) -> list[int]:
    ranges = RANGE.findall(array.partition("%")[0])
    found = (
        range(int(first), int(last or first) + 1, int(step or 1)) for first, last, step in ranges
    )
    return sorted({number for each in found for number in each[:1_000_000]})


class Migration(migrations.Migration):
    dependencies = [("composer", "0007_tasks_and_logs"), ("active", "0001_initial")]

    operations = [migrations.RunPython(fill_in)]
