"""The ends of a job's logs. For an array, they are those of its first failed tasks."""

from collections.abc import Iterator
from itertools import islice

from jobs.active.models import QueueEntry
from jobs.active.queries import topics
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.composer.arrays import job_tasks
from jobs.composer.arrays.attempts import Attempt
from jobs.composer.models import Run
from jobs.composer.output import job_logs, origins
from jobs.composer.output.job_logs import JobLogs
from jobs.composer.sweeps import task_logs
from jobs.composer.sweeps.task_logs import TaskLogs
from jobs.help_desk.facts import failed_tasks
from jobs.help_desk.facts.sections import Section, answered, unreadable, without_secrets
from jobs.help_desk.selectors import AskedJob
from scheduler.adapters.capabilities import SpooledOutput
from scheduler.model.errors import NotFound, Refused
from scheduler.model.requests import Stream
from scheduler.notation.quantities import format_size
from scheduler.workspace.logs import Log, read_tail

MAX_TASKS = 3
MAX_LINES = 100
MAX_LINE_LENGTH = 500
MAX_CHARACTERS = 12_000
# A file is taken to be binary if more than this share of its end is not UTF-8.
MAX_INVALID_SHARE = 0.2
TITLES = {Stream.OUTPUT: "Output", Stream.ERRORS: "Errors"}


def read(asked: AskedJob) -> list[Section]:
    record = asked.task or asked.run or asked.entry
    assert record
    if not job_logs.has_started(record):
        return [Section("Logs", "The job has not started, so it has no logs.")]
    reader = LogReader(asked, connections.connect(record.cluster, asked.viewer.user))
    try:
        return reader.sections(record)
    except Refused:
        if asked.session and asked.session.log_end:  # Its directory may have been removed since.
            return [Section(TITLES[Stream.OUTPUT], asked.session.log_end)]
        raise


class LogReader:
    def __init__(self, asked: AskedJob, connection: Connection) -> None:
        self._asked, self._connection = asked, connection
        self._task_logs: dict[Run, TaskLogs] = {}

    def sections(self, record: Run | QueueEntry) -> list[Section]:
        if isinstance(record, Run) and task_logs.shares_output_file(record):
            return self._of_run(record)
        if failed := failed_tasks.of(self._asked):
            first = islice(failed.items(), MAX_TASKS)
            return [each for number, attempt in first for each in self._of_task(number, attempt)]
        if isinstance(record, Run):
            return self._of_run(record)
        if record.is_batch and (task := record.tasks.order_by("is_range", "task_number").first()):
            return self._of_entry(task, f" of {task.scheduler_id[:40]}")
        return self._of_entry(record)

    def _of_run(self, run: Run) -> list[Section]:
        on_node = self._on_node(self._asked.entry)
        return on_node or self._first_of_each_stream(JobLogs.of_run(self._connection.files, run))

    def _of_entry(self, entry: QueueEntry, suffix: str = "") -> list[Section]:
        if on_node := self._on_node(entry, suffix):
            return on_node
        origin = answered(origins.origin_of(entry, self._asked.viewer))
        if not origin.logs:
            raise NotFound("The scheduler no longer says where the logs are.")
        logs = origins.logs_of(entry, origin, self._asked.viewer)
        return self._first_of_each_stream(logs, suffix)

    def _of_task(self, number: int, attempt: Attempt) -> list[Section]:
        suffix = f" of task {number}"
        try:
            if attempt.run and (logs := self._logs_by_task(attempt.run).get(number)):
                return [self._end_of(log, suffix) for log in logs if log]
            if attempt.entry is None:
                raise NotFound("No log of this task was found.")
            return self._of_entry(attempt.entry, suffix)
        except Refused as problem:
            return [unreadable(f"Logs{suffix}", problem)]

    def _logs_by_task(self, run: Run) -> TaskLogs:
        if run not in self._task_logs:
            values = job_tasks.values_of(run)
            is_sweep = bool(values and values.tasks)
            self._task_logs[run] = task_logs.by_task(self._connection, run, is_sweep=is_sweep)
        return self._task_logs[run]

    def _on_node(self, entry: QueueEntry | None, suffix: str = "") -> list[Section]:
        """Return the output that some schedulers keep on a job's node until the job ends."""
        is_spooled = self._connection.cluster.adapter_class.has(SpooledOutput)
        if not (is_spooled and entry and entry.is_running and not entry.is_batch):
            return []
        answers = {
            stream: topics.ask_about_job(entry, topics.SPOOLED[stream], self._asked.viewer)
            for stream in Stream
        }
        return [
            Section(TITLES[stream] + suffix, "\n".join(self._last_lines(text)))
            for stream, answer in answers.items()
            if not answer.problem and (text := answered(answer)).strip()
        ]

    def _first_of_each_stream(self, logs: JobLogs, suffix: str = "") -> list[Section]:
        found, sections = logs.find(), []
        for stream in Stream:
            if log := next((each for each in found.own if each.stream is stream), None):
                sections.append(self._end_of(log, suffix, found.caveat(log)))
            elif log := next((each for each in found.overwritten if each.stream is stream), None):
                sections.append(Section(TITLES[stream] + suffix, found.caveat(log)))
        if not sections:
            raise NotFound("No log was found. It may have been removed, or never been written.")
        return sections

    def _end_of(self, log: Log, suffix: str, caveat: str = "") -> Section:
        title = TITLES[log.stream] + suffix
        try:
            return Section(title, "\n".join(self._describe(log, caveat)))
        except Refused as problem:
            return unreadable(title, problem)

    def _describe(self, log: Log, caveat: str) -> Iterator[str]:
        if not log.length:
            yield f"{log.place} is empty."
            return
        tail = read_tail(self._connection.files, log)
        text = (tail.lines + tail.unfinished_line).rstrip()
        file = f"{log.place} ({format_size(log.length)})"
        if not text or text.count("\ufffd") > MAX_INVALID_SHARE * len(text):
            yield f"{file} does not end with text, so nothing of it is included."
            return
        lines = self._last_lines(text)
        is_whole = not tail.skipped_bytes and len(lines) > text.count("\n")
        yield f"{'All' if is_whole else 'The end'} of {file}. {caveat}".rstrip()
        yield ""
        yield from lines

    def _last_lines(self, text: str) -> list[str]:
        # This comes first, since a secret that is cut short is not found.
        text = without_secrets(text, self._asked.session)
        lines = [
            f"{line[: MAX_LINE_LENGTH // 2]} […] {line[-MAX_LINE_LENGTH // 2 :]}"
            if len(line) > MAX_LINE_LENGTH
            else line
            for line in text.rstrip().split("\n")[-MAX_LINES:]
        ]
        while sum(map(len, lines)) > MAX_CHARACTERS:
            del lines[0]
        return lines
