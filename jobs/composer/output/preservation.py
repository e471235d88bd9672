"""Renames the logs and results that a new run would overwrite, before the run is submitted."""

import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.db.models import Q

from jobs.clusters.connecting.connections import Connection
from jobs.composer.arrays import attempts
from jobs.composer.files.kept_names import KEPT_LOGS, in_kept_folder, suffix_of
from jobs.composer.models import LogRecord, Run, RunValues
from jobs.composer.output import log_records, result_renames
from jobs.composer.output.job_logs import JobLogs
from jobs.pages import non_utf8
from scheduler.adapters.base import Adapter
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command
from scheduler.model.errors import ClusterError, Refused
from scheduler.model.requests import LogPattern
from scheduler.model.states import FINAL_STATES
from scheduler.workspace import git_status
from scheduler.workspace.folder import is_within
from scheduler.workspace.git_status import HiddenRenames
from scheduler.workspace.logs import Log, find_logs, fixed_parts, is_log, varying_numbers
from scheduler.workspace.mkdir_with_permissions import MKDIR_LIKE

MAX_EARLIER_RUNS = 200  # At most this many earlier runs are checked for whether a file is theirs.
# This script's arguments are pairs of a path and its new name. It never replaces a file.
_RENAME = f"""{MKDIR_LIKE}
make_parents() {{
    [[ -d ${{1%/*}} ]] && return
    make_parents "${{1%/*}}" "${{2%/*}}" && mkdir_like "${{1%/*}}" "${{2%/*}}"
}}
while (($#)); do
    if [[ -e $1 && ! -e $2 && ! -L $2 ]]; then
        make_parents "$2" "$1" && mv -T -- "$1" "$2" || exit
    fi
    shift 2
done
"""

Rename = tuple[str, str]


@dataclass(frozen=True)
class PreservedOutput:
    """The renames that were made for a new run, and the state of the logs that remain."""

    renames: list[Rename]
    record: LogRecord  # This unsaved record belongs to the new run.
    hidden: HiddenRenames

    @property
    def notice(self) -> str:
        """The text that reports the renames in the new run's timeline."""
        shown = list(dict.fromkeys(_shown_name(*each) for each in self.renames))
        more = f" and {len(shown) - 3:,} more" if len(shown) > 3 else ""
        return (
            non_utf8.readable(f"Earlier output is kept as {', '.join(shown[:3])}{more}")
            if shown
            else ""
        )


def preserve_earlier_output(
    run: Run, values: RunValues | None, connection: Connection, of_nodes: Mapping[str, str]
) -> PreservedOutput:
    """Rename the earlier logs and results that the run would overwrite.

    `values` are the form's values that `run` is about to be submitted with. `of_nodes` has
    the output files of a DAG's nodes, each with the suffix under which it is to be kept.
    """
    adapter, submission = connection.adapter, run.as_submission(run.script_text)
    # The run has no id yet. An example id will do, because names with the real id match no file
    # yet.
    patterns = adapter.log_patterns(submission, adapter.example_id, run.account_name)
    present = find_logs(connection.files, patterns)
    appends = adapter.appends_to_logs(submission)

    numbers = _numbers_in_names(run, adapter) if present else set()
    threatened = [log for log in present if _would_be_overwritten(log, patterns, numbers)]
    owners = dict(_owners(run, threatened, connection))
    results = (
        [*result_renames.renames_for(run, values, patterns, connection.files)] if values else []
    )
    tops = _working_trees(run, connection) if owners or results or of_nodes else []
    renames = [*_log_renames({} if appends else owners, tops), *results]
    renames += [
        (path, (in_kept_folder(path) if any(is_within(path, x) for x in tops) else path) + suffix)
        for path, suffix in of_nodes.items()
    ]
    _rename(renames, connection)
    seen_by_git = [(old, new) for old, new in renames if any(is_within(new, top) for top in tops)]
    hidden = git_status.hide_renames(
        connection.transport.run, seen_by_git, {_top_of(*each) for each in seen_by_git}
    )

    left = find_logs(connection.files, patterns) if renames and present else present
    return PreservedOutput(renames, log_records.before_submit(run, left, appends=appends), hidden)


def _working_trees(run: Run, connection: Connection) -> list[str]:
    """Return the paths below which git would show a rename. The run's own may have links in it."""
    top = git_status.repository_of(connection.transport.run, run.directory)
    return [top, run.directory] if top else []


def _log_renames(owners: Mapping[str, Run], working_trees: Sequence[str]) -> list[Rename]:
    """Return the logs' new names. In a repository, no pattern of the user's would ignore those."""
    in_git = {path for path in owners if any(is_within(path, top) for top in working_trees)}
    if in_git:
        records = LogRecord.objects.filter(run__in={owners[path] for path in in_git})
        records.update(is_kept_in_folder=True)
    return [
        (path, (in_kept_folder(path) if path in in_git else path) + suffix_of(owner))
        for path, owner in owners.items()
    ]


def undo_renames(preserved: PreservedOutput, connection: Connection) -> None:
    """Give the files their names back after a run was refused.

    If this fails, the files are still found under their kept names.
    """
    with suppress(ClusterError):
        preserved.hidden.undo(connection.transport.run)
        _rename([(new, old) for old, new in preserved.renames], connection)
        made = {each for old, new in preserved.renames for each in _folders_made_for(old, new)}
        for some in in_chunks(sorted(made, reverse=True), 100):
            connection.transport.run(Command(("rmdir", "--", *some)))


def _shown_name(old: str, new: str) -> str:
    top = posixpath.basename(_top_of(old, new))
    return f"{top}/{posixpath.basename(new)}" if top == KEPT_LOGS else top


def _top_of(old: str, new: str) -> str:
    """Return the renamed path itself, or the outermost folder that was made for it."""
    return [new, *_folders_made_for(old, new)][-1]


def _folders_made_for(old: str, new: str) -> Iterator[str]:
    """Yield the folders of the new path that differ from the old path's, innermost first."""
    while not is_within(old, new := posixpath.dirname(new)):
        yield new


def _numbers_in_names(run: Run, adapter: Adapter) -> set[int]:
    """Return the task numbers in the names of the run's logs, or nothing if they are unknown."""
    numbers = attempts.numbers_in(run)
    if not (adapter.arrays.ids_count_from_zero and run.options.array):
        return set(numbers)
    # Such a scheduler names a task's files by the task's position in the whole array.
    chosen, whole = set(numbers), attempts.numbers_in_array(run.options.array)
    return {place for place, number in enumerate(whole) if number in chosen}


def _would_be_overwritten(
    log: Log, patterns: Sequence[LogPattern], numbers: Collection[int]
) -> bool:
    """Return whether the new run would write to this log.

    A name that matches a wildcard belongs to an array, and may be that of a task which the run does
    not include.
    """
    in_name = set(varying_numbers(log.path, patterns))
    return not log.is_link and (not in_name or not numbers or not in_name.isdisjoint(numbers))


def _owners(run: Run, logs: Collection[Log], connection: Connection) -> Iterator[tuple[str, Run]]:
    """Yield each log's path with the earlier run that wrote it.

    A log of a job from a shell belongs to no run, and so is left alone.
    """
    paths = {log.path for log in logs}
    if not paths:
        return
    ended = Run.objects.filter(
        job__owner=run.job.owner_id, cluster=run.cluster, state__in=FINAL_STATES
    )
    ended = ended.defer("script_text").order_by("-pk")
    nearby = ended.filter(Q(job=run.job_id) | Q(directory=run.directory))
    for earlier in dict.fromkeys([*nearby[:MAX_EARLIER_RUNS], *ended[:MAX_EARLIER_RUNS]]):
        patterns = earlier.log_patterns
        if not any(is_log(path, patterns) for path in paths):
            continue
        log_records.record_end(connection.files, earlier)
        own = JobLogs.of_run(connection.files, earlier).find().own
        for log in own:
            if log.place in paths and _is_surely_a_log(log, own, earlier):
                paths.remove(log.place)
                yield log.place, earlier


def _is_surely_a_log(log: Log, own: Sequence[Log], run: Run) -> bool:
    """Return whether a file that matches the run's patterns is certainly one of its logs.

    The wildcard for a node's name, as in %N.out, also matches files that the script wrote.
    """
    if len(fixed_parts(log.path, run.log_patterns)) == 1:
        return True
    if run.task_counts:
        return bool(varying_numbers(log.path, run.log_patterns))
    return sum(each.stream is log.stream for each in own) == 1


def _rename(renames: Sequence[Rename], connection: Connection) -> None:
    for some in in_chunks(renames, 100):
        paths = (path for pair in some for path in pair)
        command = Command(("bash", "-c", _RENAME, "jobdeck", *paths), timeout_seconds=120)
        if (reply := connection.transport.run(command)).exit_code:
            raise Refused(
                "An earlier run's output would be overwritten, and could not be given another "
                f"name. Move or delete it, and submit again. {reply.complaint}"
            )
