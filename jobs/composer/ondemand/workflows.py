"""Creates jobs from Job Composer's workflows.

The jobs run in their existing directories, so deleting one leaves its files.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from jobs import auditing
from jobs.auditing import Work, WorkKind
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.clusters.polls import polling
from jobs.clusters.users import identities
from jobs.composer import audit_subjects
from jobs.composer.models import ImportedWorkflow, Job, OnDemandHome, stored_options
from jobs.composer.ondemand import environment, repairs, runs, scheduler_records, unconfirmed_runs
from jobs.composer.ondemand.database import MAX_PATH_LENGTH, Workflow
from jobs.composer.ondemand.report import Report
from jobs.composer.ondemand.scheduler_records import SCHEDULER_ID, SchedulerRecords
from jobs.composer.options.fields import OptionFields
from jobs.pages import non_utf8
from scheduler.chunks import in_chunks
from scheduler.model.errors import ClusterError, Refused
from scheduler.model.requests import JobOptions
from scheduler.model.states import State
from scheduler.workspace.text_files import read_job_script

BATCH_SIZE = 100
MAX_RUNS = 100  # Job Composer normally makes one submission for each workflow.


def import_workflows(
    user: User, source: Connection, workflows: Sequence[Workflow], report: Report
) -> Iterator[None]:
    """Import new workflows and repair earlier ones, and yield whenever the report has changed."""
    known = set(ImportedWorkflow.objects.filter(user=user).values_list("fingerprint", flat=True))
    usable = {cluster.id for cluster in registry.usable_by(user)}
    earlier, by_cluster = [], defaultdict(list)
    for workflow in workflows:
        if workflow.fingerprint in known:
            earlier.append(workflow)
        else:
            by_cluster[workflow.cluster_id].append(workflow)
    report.jobs.already_there += len(earlier)
    yield from repairs.repair(user, source, earlier, report)

    for cluster_id, of_cluster in by_cluster.items():
        connection = connections.connect(cluster_id, user) if cluster_id in usable else source
        title = connection.cluster.title
        if cluster_id and cluster_id not in usable:
            report.lacks_cluster(cluster_id)
        problem = ""  # A cluster that has once failed to answer is not waited for again.
        for some in in_chunks(of_cluster, BATCH_SIZE):
            waiting = list(some)
            try:
                if not problem:
                    yield from _import_batch(user, connection, waiting, report)
            except ClusterError as error:
                problem = f"{title} did not answer, so import again later. {error}"
            for workflow in waiting:
                report.leave_out("job", _name_of(workflow), problem)
            yield


def _import_batch(
    user: User, connection: Connection, waiting: list[Workflow], report: Report
) -> Iterator[None]:
    """Import the workflows in `waiting`, and remove each from that list once it is reported."""
    account_name = identities.of(user, connection.cluster).name
    submissions = [each for workflow in waiting for each in workflow.submissions[-MAX_RUNS:]]
    found = scheduler_records.look_up(connection.adapter, account_name, submissions)
    # If the workflow's cluster is unknown, the one that is imported from is asked anyway, because
    # it may be the same cluster under another id.
    found.may_be_another_cluster = waiting[0].cluster_id not in ("", connection.cluster.id)
    while waiting:
        try:
            _import_workflow(user, connection, waiting[0], found, report)
        except Refused as problem:
            report.leave_out("job", _name_of(waiting[0]), str(problem))
        del waiting[0]
        yield


def _import_workflow(
    user: User, connection: Connection, workflow: Workflow, found: SchedulerRecords, report: Report
) -> None:
    script = workflow.script_in_directory
    remarks = [] if script else ["It names no script in its directory. Choose one in Job Options."]
    times = [workflow.created_at, *(each.at for each in workflow.submissions)]
    job = Job(
        owner=user,
        name=_name_of(workflow),
        cluster=connection.cluster.id,
        directory=_directory_of(workflow, connection),
        script=script,
        starts_beside_script="/" in script,
        option_values=stored_options(_options_of(workflow, connection, remarks)),
        created_at=workflow.created_at,
        used_at=max(times),
        updated_at=max([workflow.updated_at, *(each.updated_at for each in workflow.submissions)]),
    )
    script_text = _read_script(job, connection, remarks)
    submissions = [
        each
        for each in workflow.submissions[-MAX_RUNS:]
        if SCHEDULER_ID.fullmatch(each.scheduler_id)
    ]
    if lost := len(workflow.submissions) - len(submissions):
        remarks.append(f"{lost} of its submissions had no readable job id, or were too many.")

    with transaction.atomic():
        _, is_new = ImportedWorkflow.objects.get_or_create(
            user=user, fingerprint=workflow.fingerprint
        )
        if not is_new:
            report.jobs.already_there += 1
            return
        job.save()
        for number, each in enumerate(submissions, 1):
            run = runs.create(job, number, each, found, connection.adapter, script_text)
            is_unknown = run.state == State.ENDED and not each.has_left_the_queue
            if is_unknown and found.may_be_another_cluster:
                remarks.append(
                    unconfirmed_runs.keep_active(job, run, each, workflow.cluster_id, script_text)
                )
            elif not (run.is_final and job.is_active):
                job.current_run = run
        job.save(update_fields=["current_run"])
        for key in OnDemandHome.objects.filter(user=user).values_list("pk", flat=True):
            auditing.record_created(Work(WorkKind.IMPORT, key), audit_subjects.of_job(job))
    if job.is_active and registry.find(job.cluster):
        polling.poll_soon(job.cluster)
    report.add("job", job.name, " ".join(remarks), job.pk)


def _name_of(workflow: Workflow) -> str:
    name = " ".join(workflow.name.split()) or f"Job {posixpath.basename(workflow.directory)}"
    return non_utf8.readable(name[:200]).strip()


def _directory_of(workflow: Workflow, connection: Connection) -> str:
    path = workflow.directory
    if not path.startswith("/") or len(path) > MAX_PATH_LENGTH or "\0" in path:
        raise Refused("OnDemand has no directory for it.")
    directory = connection.files.resolve(path)
    if directory != non_utf8.readable(directory):
        raise Refused(f"The name of {directory} is not UTF-8.")
    return directory


def _options_of(workflow: Workflow, connection: Connection, remarks: list[str]) -> JobOptions:
    given = {"account": workflow.account, "array": workflow.array}
    form = OptionFields({name: non_utf8.readable(value) for name, value in given.items()})
    for name, messages in form.errors.items():
        remarks.append(f"Its {name} was not kept. {messages[0]}")
    return JobOptions(
        **{name: form.cleaned_data.get(name, "") for name in given},
        arguments=environment.arguments_for(
            connection.cluster.scheduler, is_copied=workflow.copies_environment
        ),
    )


def _read_script(job: Job, connection: Connection, remarks: list[str]) -> str:
    """Return the script's text, whose directives say where the output is, or add a remark."""
    folder = connection.folder(job.directory)
    try:
        if job.script:
            return read_job_script(folder, job.script_path, settings.EDITOR_LIMIT_BYTES).text
        folder.stat("")
    except Refused as problem:
        if not folder.exists(""):  # This call is refused too if the user may not see the directory.
            remarks[:] = [f"Its directory, {job.directory}, no longer exists."]
        else:
            remarks.append(f"Its script cannot be read. {problem}")
    return ""
