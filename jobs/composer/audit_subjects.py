"""Describes the jobs, runs and files of My Jobs to the audit log, for views and workers."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from django.http import HttpRequest

from jobs import auditing
from jobs.active.audit_subjects import of_entry
from jobs.active.models import QueueEntry
from jobs.auditing import Outcome, Subject, View, Work, WorkKind
from jobs.composer.models import Job, Project, Run

_WORD = re.compile(r"""[^\s'"`‘’“”()\\,;]+""")
_DIRECTIVE = re.compile(r"\s*#[^\s!#]")


def of_job(job: Job) -> Subject:
    return Subject(name=job.name, owner=job.owner.username, cluster=job.cluster, job_key=job.pk)


def of_new_job(job: Job) -> Subject:
    """Name a new job with the id of the queue entry that it was made from, if there is one."""
    entry = job.adopted_key and QueueEntry.with_batches.filter(key=job.adopted_key).first()
    return replace(of_job(job), scheduler_id=entry.scheduler_id if entry else "")


def of_project(project: Project) -> Subject:
    return Subject(name=f"project {project.name}", owner=project.owner.username)


def of_pending_work(job: Job, work: Work) -> Subject:
    """Name a job in an event whose outcome a worker will record later."""
    return replace(of_job(job), work=work, outcome=Outcome.WAITING)


def of_run(run: Run, kind: WorkKind) -> Subject:
    """Name a run in an event whose outcome a worker will record later."""
    subject = of_pending_work(run.job, Work(kind, run.pk))
    return replace(subject, cluster=run.cluster, scheduler_id=run.scheduler_id)


def job_action(
    name: str, only_if: Callable[[HttpRequest], bool] | None = None
) -> Callable[[View], View]:
    """Declare the action of a view whose route has a job's key, as `job_id` or as `id`."""
    return auditing.action(name, _describe_job, only_if)


def file_action(name: str) -> Callable[[View], View]:
    """Declare the action of a view for a file of a job or of a template."""
    return auditing.action(name, describe_file)


def describe_entry(request: HttpRequest, arguments: Mapping[str, Any]) -> None:
    if entry := QueueEntry.with_batches.filter(key=arguments["key"]).first():
        auditing.about(of_entry(entry))


def describe_template(request: HttpRequest, arguments: Mapping[str, Any]) -> None:
    auditing.about(Subject(name=f"template {arguments['template_id']}"))


def _describe_job(request: HttpRequest, arguments: Mapping[str, Any]) -> None:
    key = arguments.get("job_id", arguments.get("id"))
    if job := Job.objects.select_related("owner").filter(pk=key).first():
        auditing.about(of_job(job))


def describe_file(request: HttpRequest, arguments: Mapping[str, Any]) -> None:
    (describe_template if "template_id" in arguments else _describe_job)(request, arguments)
    auditing.about(detail=arguments.get("path") or request.GET.get("path", ""))


def record_change(before: Job, after: Job) -> None:
    """Log a change to a job, so that a search finds it under its old name and its new one."""
    detail = f"Renamed from “{before.name}”" if before.name != after.name else ""
    auditing.done(of_job(after), detail=detail)


def record_move(jobs: Iterable[Job], project: Project | None) -> None:
    detail = f"To “{project.name}”" if project else "To no project"
    auditing.done(*map(of_job, jobs), detail=detail)


def redact_refusal(reason: str, run: Run) -> str:
    """Return a refusal without the words that it quotes from the run's directives and options."""
    lines = run.script_text.splitlines()
    # Any other text is a submit file, which consists of directives only.
    if run.script_text.startswith("#!"):
        lines = [line for line in lines if _DIRECTIVE.match(line)]
    options = json.dumps(list(run.option_values.values()), ensure_ascii=False)
    given = set(_WORD.findall("\n".join([*lines, options])))
    given |= {word.partition("=")[2] for word in given}
    given |= {part for word in given for part in re.split("[=:]", word)[1:]}

    def redact(found: re.Match[str]) -> str:
        word = found[0].rstrip(".:")
        is_quoted = word and not given.isdisjoint({found[0], word, word.partition("=")[2] or word})
        return f"…{found[0][len(word) :]}" if is_quoted else found[0]

    return _WORD.sub(redact, reason)
