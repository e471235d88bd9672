"""Runs a run again as it was: in its own job if the code is the same, or else in a restored job."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from django.conf import settings
from django.db import transaction

from jobs import auditing
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.composer import audit_subjects
from jobs.composer.jobs import restoring
from jobs.composer.models import APP_SESSION, Job, Run
from jobs.composer.provenance import code_changes, code_records
from jobs.composer.provenance.run_facts import RunFacts
from jobs.composer.runs import submission
from jobs.pages import non_utf8
from scheduler.model.errors import Conflict, NotFound
from scheduler.snapshots.model import REASONS, Snapshot
from scheduler.workspace.text_files import read_job_script

MAX_NAMED = 10


@dataclass(frozen=True)
class Plan:
    """How a run would be repeated now."""

    # This is why the code must be restored into a new job. It is empty if it need not be.
    why_restore: str = ""
    changed: list[str] = field(default_factory=list)  # These files differ from the run's.
    # These are in the directory but were never recorded, such as the data that git ignores.
    left_out: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Repeat:
    job: Job
    run: Run | None  # This is None if the job was only restored.
    is_restored: bool = False
    left_out: Sequence[str] = ()
    problems: Sequence[str] = ()  # Each is a way in which the repeat may differ from the run.


def why_not(facts: RunFacts) -> str:
    if facts.run.job.is_app_session:
        return APP_SESSION
    if facts.run.from_rescue:
        return "This run continued from a rescue file. Repeat the run that started the DAG instead."
    return "" if facts.snapshot else facts.problems[0]


def plan_for(facts: RunFacts) -> Plan:
    run, job, then = facts.run, facts.run.job, facts.snapshot
    if reason := why_not(facts):
        raise Conflict(reason)
    assert then
    assert facts.record
    connection = connections.connect(run.cluster, job.owner)
    if not connection.folder(run.directory).exists(""):
        return Plan("Its directory no longer exists.")
    taken = code_records.take(run, facts.record, connection, lists_left_out=True)
    changed: list[str] = []
    if (job.cluster, job.directory) != (run.cluster, run.directory):
        reason = "The job has been moved since."
    elif not (then.is_complete and taken.snapshot.is_complete):
        reason = "Not all of the code could be read, so it may have changed."
    else:
        changed = _changed_files(run, then, taken.snapshot, connection)
        reason = "The code has changed since." if changed else ""
    return Plan(reason, changed, taken.left_out if reason else [])


def _changed_files(run: Run, then: Snapshot, now: Snapshot, connection: Connection) -> list[str]:
    if changed := code_changes.changed_since(then, now, connection.transport):
        return changed
    if run.script_copy:  # The recorded copy is submitted.
        return []
    # The script may be a link to a file that the snapshot does not cover.
    with suppress(NotFound):
        folder = connection.folder(run.directory)
        script = read_job_script(folder, run.script_path, settings.EDITOR_LIMIT_BYTES)
        if script.text == run.script_text:
            return []
    return [run.script_path]


def repeat(facts: RunFacts, *, may_restore: bool = True, submit: bool = True) -> Repeat:
    """Submit the run again. Without `submit`, only restore its code into a new job.

    A restored job that differs from the run is left unsubmitted, with the reasons as its problem.
    """
    run, plan = facts.run, plan_for(facts)
    if submit and not plan.why_restore:
        return Repeat(
            run.job,
            submission.request_repeat(run.job, run),
            problems=[*filter(None, [facts.elsewhere])],
        )
    if not may_restore:
        reason = plan.why_restore or "Nothing is to be submitted."
        raise Conflict(f"{reason} To run it as it was, its code must be restored into a new job.")
    job, restored = restoring.into_new_job(facts)
    problems = [
        *facts.problems,
        *(
            f"{path} is not as it was, because {REASONS[x]}."
            for path, x in restored.missing.items()
        ),
        *(
            f"{path} names the original directory, and so may use the code that is there now."
            for path in restored.naming_original
        ),
    ]
    problems = list(map(non_utf8.readable, problems))
    auditing.done(audit_subjects.of_job(job), detail=f"Restored from “{run}”")
    repeated = None
    if problems:
        heading = f"The code of run {run.number} was restored, but the job was not submitted."
        job.problem = "\n".join([heading, *_first_of(problems)])
        job.save(update_fields=["problem"])
    elif submit:
        with transaction.atomic():
            repeated = submission.request_repeat(job, run)
            if plan.left_out:
                names = ", ".join(_first_of(plan.left_out))
                repeated.events.create(text=non_utf8.readable(f"Not restored: {names}"))
    return Repeat(job, repeated, True, plan.left_out, problems)


def _first_of(texts: Sequence[str]) -> list[str]:
    more = [f"and {len(texts) - MAX_NAMED:,} more"] if len(texts) > MAX_NAMED else []
    return [*texts[:MAX_NAMED], *more]
