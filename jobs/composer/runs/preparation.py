"""Prepares a run for submission: its script, options, values and code, and earlier output."""

import uuid

from django.db import transaction
from django.utils import timezone

from jobs.clusters.connecting.connections import Connection
from jobs.clusters.users import identities
from jobs.composer.arrays import job_tasks
from jobs.composer.chains import dependencies
from jobs.composer.dags import preparation as dag_preparation
from jobs.composer.job_templates import script_values
from jobs.composer.models import Marker, Run, RunValues, stored_options
from jobs.composer.options.defaults import with_defaults
from jobs.composer.output import preservation
from jobs.composer.output.preservation import PreservedOutput
from jobs.composer.parameters import script_block
from jobs.composer.provenance import code_records, produced_files
from jobs.composer.runs import repeated_runs, submitted_script
from jobs.composer.runs.run_states import lock_job_of, unprepared
from jobs.pages import non_utf8
from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import NestedSubmits
from scheduler.in_job import legs
from scheduler.model.errors import NotFound
from scheduler.model.requests import Submission
from scheduler.submit_once import marker_name, reserve_submission, submit_command


def prepare(run: Run, connection: Connection) -> PreservedOutput | None:
    """Store exactly what the run will submit, reserve its ticket, and rename earlier output.

    Returns None if the user has stopped the run, or another worker prepared it first.
    """
    original = run.repeats
    if original:
        script = repeated_runs.script_for(run, original, connection)
    else:
        script = submitted_script.for_run(run, connection)
    reading, program_text = connection.adapter.read_script(script.text), script.program_text
    folder = connection.folder(run.directory)
    if missing := script_values.missing_files(run.job, folder, program_text):
        more = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise NotFound(f"The job lacks its input {missing[0]}{more}. Choose it again in Values.")
    run.notice = non_utf8.readable(script.notice)
    run.script_text, run.script_copy = script.text, non_utf8.portable(script.path)
    run.account_name = identities.of(run.job.owner, connection.cluster).name
    # A default account would not reach a DAG's nodes.
    if not (run.is_dag or original):
        options = with_defaults(run.options, reading, run.job.owner, connection.cluster)
        run.option_values = stored_options(options)
    run.dependency_values = [[each.after, each.id] for each in dependencies.dependencies_of(run)]
    # Each preparation has its own token, so that a worker that is overtaken here leaves no usable
    # ticket.
    run.token = uuid.uuid4()
    adapter, submission = connection.adapter, run.as_submission(script.text)
    command = submit_command(adapter, submission, run.token.hex)
    dag = dag_preparation.prepare(run, connection)
    code = None
    if not run.job.is_app_session:
        produced_files.record_before(run, connection)
        code = code_records.before_submit(run, connection, program_text, script.copies)
        if original and original.job_id == run.job_id:
            repeated_runs.refuse_other_code(original, code.record, connection)
    reserve_submission(adapter, submission, run.token.hex)
    script.write(run, connection)
    legs.write_wrapper(adapter, submission, marker_name(run.token.hex))
    values = _values_in(program_text, run)
    preserved = preservation.preserve_earlier_output(run, values, connection, dag.to_keep)
    with transaction.atomic():
        lock_job_of(run)
        is_wanted = unprepared(run.pk).update(
            attempted_at=timezone.now(),
            token=run.token,
            account_name=run.account_name,
            script_text=run.script_text,
            script_copy=run.script_copy,
            option_values=run.option_values,
            dependency_values=run.dependency_values,
            command=non_utf8.readable(str(command)),
            notice=run.notice,
        )
        if not is_wanted:
            return None
        preserved.record.save()
        if code:
            code.save()
        _create_marker(run, adapter, submission)
        for text in filter(None, [run.notice, *dag.events, preserved.notice]):
            run.events.create(text=text)
        if values:
            values.save()
            job_tasks.update_job_state(run.job_id)
    return preserved


def _create_marker(run: Run, adapter: Adapter, submission: Submission) -> None:
    # What a user submits from inside an app must outlast the app.
    records_submits = adapter.has(NestedSubmits) and not run.job.is_app_session
    records_legs = legs.is_continued(adapter, submission)
    if records_submits or records_legs:
        Marker.objects.create(run=run, records_legs=records_legs, records_submits=records_submits)


def _values_in(script: str, run: Run) -> RunValues | None:
    if not script_block.block_in(script):
        return None
    tasks = [[number, [*each.items()]] for number, each in script_block.tasks_in(script).items()]
    return RunValues(run=run, tasks=tasks, shared=[*script_block.shared_in(script).items()])
