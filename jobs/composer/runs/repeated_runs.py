"""Makes sure that a run which repeats another is submitted with that run's script and code."""

from jobs.clusters.connecting.connections import Connection
from jobs.composer.files import own_folders
from jobs.composer.models import CodeRecord, Run
from jobs.composer.provenance import code_changes, code_records
from jobs.composer.runs import submitted_script
from jobs.composer.runs.submitted_script import SubmittedScript
from jobs.pages import non_utf8
from scheduler.model.errors import Refused


def script_for(run: Run, original: Run, connection: Connection) -> SubmittedScript:
    """Return the original's script. If that was a copy with a form's values, so is this one."""
    record = code_records.record_of(original)
    if record and original.script_copy:
        copies = code_records.copies_in(record)
        if record.own_folder:
            own_folders.make(connection, run.directory, record.own_folder)
        program_text = next(iter(copies.values())).decode(errors="replace")
        path = non_utf8.native(original.script_copy)
        return SubmittedScript(original.script_text, program_text, "", path, copies)
    script = submitted_script.for_run(run, connection)
    if script.text != original.script_text:
        raise _changed(original, f"{run.script_path} has just been changed.")
    return script


def refuse_other_code(original: Run, record: CodeRecord, connection: Connection) -> None:
    """Refuse if the code has changed since the user was told that it is the same."""
    then = code_records.snapshot_in(code_records.record_of(original))
    now = code_records.snapshot_in(record)
    if not (then and now and now.is_complete):
        raise _changed(original, f"The code could not be checked. {record.problem}".strip())
    if changed := code_changes.changed_since(then, now, connection.transport):
        raise _changed(original, f"{changed[0]} has just been changed.")


def _changed(original: Run, reason: str) -> Refused:
    return Refused(
        f"It would not have run as run {original.number} did. {reason} "
        "Open that run, and choose Run again as it was once more."
    )
