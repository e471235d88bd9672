"""The facts that may have to be asked of the cluster: a script, options and an analysis."""

import posixpath

from django.conf import settings

from jobs.active.explanations import diagnosis
from jobs.clusters.connecting import connections
from jobs.composer.files import directories
from jobs.composer.jobs import editing
from jobs.composer.output import origins
from jobs.help_desk.facts import stored_facts
from jobs.help_desk.facts.sections import Section, answered, labelled
from jobs.help_desk.selectors import AskedJob
from scheduler.app_host import job_files
from scheduler.model.errors import NotFound
from scheduler.workspace.text_files import read_job_script

AS_SUBMITTED = "Script, as submitted"
AS_IT_IS_NOW = "Script, as it is now"


def script(asked: AskedJob) -> list[Section]:
    if asked.run and asked.run.script_text:
        return [Section(AS_SUBMITTED, asked.run.script_text)]
    if asked.job:
        if asked.run and not asked.is_whole_job:
            raise NotFound("The script of this run was not kept.")
        return [Section(AS_IT_IS_NOW, editing.read_script(asked.job).text)]
    assert asked.entry
    origin = answered(origins.origin_of(asked.entry, asked.viewer))
    if origin.script_text:
        return [Section(AS_SUBMITTED, origin.script_text)]
    files = connections.connect(asked.entry.cluster, asked.viewer.user).files
    return [Section(AS_IT_IS_NOW, origins.script_of(origin, files))]


def app_script(asked: AskedJob) -> list[Section]:
    """Return the session's copy of the app's own script, which the submitted script only starts."""
    assert asked.job
    folder, limit = directories.existing_folder_of(asked.job), settings.EDITOR_LIMIT_BYTES
    path = job_files.app_script_named_in(read_job_script(folder, job_files.START, limit).text)
    if not path:
        raise NotFound(f"{job_files.START} no longer names it.")
    name = posixpath.relpath(path, folder.root)
    return [Section("The app's script", read_job_script(folder, name, limit).text)]


def options(asked: AskedJob) -> list[Section]:
    """Return the options of a job from a shell, as the scheduler has kept them."""
    assert asked.entry
    origin = answered(origins.origin_of(asked.entry, asked.viewer))
    facts = stored_facts.labelled_options(origin.options)
    facts["Script"] = origin.script
    return [Section("Options", labelled(facts.items()) or "The scheduler has kept none.")]


def analysis(asked: AskedJob) -> list[Section]:
    """Return why the job, or one of its tasks, waits."""
    if asked.entry is None:
        return []
    for each in diagnosis.diagnose(asked.entry, asked.viewer):
        if not each.is_waiting:
            continue
        lines = [each.explanation.sentence]
        if each.analysis:
            details = answered(each.analysis)
            facts = [
                ("Place in the queue", details.place),
                ("Among", details.place_among),
                ("Estimated start", details.estimated_start),
            ]
            lines += [labelled(facts), details.explanation]
        return [Section("Why it waits", "\n".join(filter(None, lines)))]
    return []
