"""The facts that the database has, which are shown at once."""

from collections import Counter
from collections.abc import Iterator

from jobs.active.explanations import reasons
from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.composer.models import Job, Run
from jobs.composer.options.fields import OptionFields
from jobs.composer.provenance.run_facts import RunFacts
from jobs.help_desk.facts import failed_tasks
from jobs.help_desk.facts.sections import Section, in_utc, labelled
from jobs.help_desk.selectors import AskedJob
from scheduler.model.requests import JobOptions
from scheduler.notation.quantities import format_duration, format_size

MAX_EVENTS = 30
MAX_CAUSES = 5
MAX_NAMED_TASKS = 20

Facts = Iterator[tuple[str, object]]


def summary(asked: AskedJob) -> list[Section]:
    return [Section("App" if asked.session else "Job", labelled(_summary(asked)))]


def _summary(asked: AskedJob) -> Facts:
    record, entry = asked.record, asked.entry
    yield "Name", record.name
    yield "App", asked.session and asked.session.app
    yield "Cluster", f"{registry.title_of(record.cluster)} ({record.cluster})"
    yield "State", asked.state_label
    yield "Directory", record.directory
    if isinstance(record, Job):
        return
    yield "Job id", record.scheduler_id[:200]
    yield "User", record.account_name if isinstance(record, Run) else record.user
    yield "Run", None if asked.session else asked.run and asked.run.number
    yield "Submitted", record.created_at if isinstance(record, Run) else record.submitted_at
    yield "Started", record.started_at
    yield "Ended", record.ended_at
    yield "Nodes", record.nodes
    yield "Exit code", record.exit_code
    yield "Restarts", record.restarts or None
    if entry:
        yield from _resources(entry)


def _resources(entry: QueueEntry) -> Facts:
    yield "Account", entry.account
    yield "Queue", entry.queue
    yield "QOS", entry.qos
    yield "Cores", entry.cpus
    yield "GPUs", entry.gpus or None
    yield "Memory", format_size(entry.memory_bytes) if entry.memory_bytes else None
    yield "Peak memory", format_size(entry.peak_memory_bytes) if entry.peak_memory_bytes else None
    if entry.time_limit_seconds:
        yield "Time limit", format_duration(entry.time_limit_seconds)


def diagnosis(asked: AskedJob) -> list[Section]:
    paragraphs = (*_problems(asked), *_tasks(asked), _explanation(asked), _timeline(asked))
    text = "\n\n".join(dict.fromkeys(filter(None, paragraphs)))
    return [Section("Diagnosis", text or "Jobdeck knows of nothing that has gone wrong.")]


def _problems(asked: AskedJob) -> Iterator[str]:
    if asked.job and asked.is_whole_job:
        yield asked.job.problem
    if asked.session:
        yield asked.session.problem or asked.session.end_reason
    if asked.run:
        yield asked.run.notice
        yield asked.run.stop_problem


def _tasks(asked: AskedJob) -> Iterator[str]:
    whole = asked.job if asked.job and asked.is_whole_job else asked.record
    if progress := whole.progress:
        yield f"Of its {progress.total:,} tasks, {progress.summary}."
    failed = failed_tasks.of(asked)
    causes = Counter(attempt.outcome.label for attempt in failed.values())
    for label, count in causes.most_common(MAX_CAUSES):
        numbers = [number for number, each in failed.items() if each.outcome.label == label]
        named = ", ".join(map(str, numbers[:MAX_NAMED_TASKS]))
        more = f" and {count - MAX_NAMED_TASKS:,} more" if count > MAX_NAMED_TASKS else ""
        yield f"Task{'s' * (count > 1)} {named}{more}: {label}"


def _explanation(asked: AskedJob) -> str:
    entry = asked.entry
    explanation = reasons.explain(entry) if entry and not entry.is_batch else None
    said = entry or asked.run
    words = [
        ("The scheduler's state", entry and entry.native_state),
        ("The scheduler's reason", said and said.reason),
    ]
    return f"{explanation.sentence if explanation else ''}\n{labelled(words)}".strip()


def _timeline(asked: AskedJob) -> str:
    if asked.run is None or asked.task:
        return ""
    last = reversed(asked.run.events.order_by("-pk")[:MAX_EVENTS])
    return "\n".join(f"{in_utc(event.at)}  {event.text}" for event in last)


def options(asked: AskedJob) -> list[Section]:
    """Return the options of a job from My Jobs or Apps."""
    recipe = asked.run or asked.job
    assert recipe
    facts: dict[str, object] = {**labelled_options(recipe.options)}
    if asked.session:
        facts |= asked.session.values
    elif asked.run:
        recorded = RunFacts(asked.run)
        facts |= recorded.options | dict(recorded.shown_values)
    facts["Command"] = asked.run and asked.run.command
    return [Section("Options", labelled(facts.items()) or "No option is set.")]


def labelled_options(chosen: JobOptions) -> dict[str, str]:
    labels = {field.name: str(field.label) for field in OptionFields()}
    return {labels[name]: str(value) for name, value in OptionFields.as_typed(chosen).items()}
