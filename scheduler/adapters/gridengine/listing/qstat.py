"""Reads the list of jobs from `qstat -xml`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from scheduler.adapters.gridengine import ids, replies, rerun, values
from scheduler.adapters.gridengine.states import read_status
from scheduler.model.commands import Reply
from scheduler.model.dependencies import After, Dependency
from scheduler.model.indices import Indices
from scheduler.model.records import Facts, JobRecord, Listing
from scheduler.model.states import State
from scheduler.notation import hostlists

# -s overrides a default in sge_qstat. -g t gives a row for each slot, and so all of a job's hosts.
ARGUMENTS = ("-xml", "-s", "prs", "-ext", "-pri", "-r", "-g", "t")
MAX_TASKS_SPELLED_OUT = 1_000_000
EXITED_WITH_100 = "exit_status of job"
# With -hold_jid_ad, each task waits only for its counterpart.
PREDECESSORS = {"predecessor_jobs": After.END, "ad_predecessor_jobs": After.OTHER}

Key = tuple[str, str]  # a job's number and its tasks, as printed
Errors = Mapping[str, Mapping[int, str]]  # by job and task


@dataclass
class Entry:
    """A job, a task or a range of tasks, put together from its rows."""

    section: str
    fields: dict[str, str] = field(default_factory=dict)
    requests: dict[str, str] = field(default_factory=dict)
    environment: str = ""
    asked_queues: list[str] = field(default_factory=list)
    predecessors: list[Dependency] = field(default_factory=list)
    awaited_names: list[str] = field(default_factory=list)  # as given to -hold_jid
    master: str = ""  # a queue instance
    slaves: list[str] = field(default_factory=list)

    @property
    def job(self) -> str:
        return self.fields.get("JB_job_number", "")

    @property
    def key(self) -> Key:
        return self.job, self.fields.get("tasks", "")

    @property
    def letters(self) -> str:
        return self.fields.get("state", "")


def read_entries(reply: Reply) -> list[Entry]:
    entries: dict[Key, Entry] = {}
    for attributes, content in replies.elements(replies.document(reply, "job_info"), "job_list"):
        row = _read_row(attributes, content)
        entry = entries.setdefault(row.key, row)
        instance = row.fields.get("queue_name", "")
        if row.fields.get("master") != "SLAVE":
            entry.fields |= row.fields
            entry.master = instance
        elif instance:
            entry.slaves.append(instance)
    return list(entries.values())


def listing(entries: Sequence[Entry], errors: Errors, holds: Mapping[str, Set[Key]]) -> Listing:
    """Turn the entries into records. `holds` has the entries under each kind of hold."""
    jobs: dict[str, JobRecord] = {}
    unreadable = []
    waiting: dict[tuple[str, State, str], list[range]] = defaultdict(list)
    models: dict[tuple[str, State, str], JobRecord] = {}
    for entry in entries:
        try:
            record = _record(entry, [kind for kind, keys in holds.items() if entry.key in keys])
            parts = list(_parts(entry, errors.get(entry.job, {}), record.reason))
        except ValueError:
            unreadable.append(" ".join([*entry.key, entry.fields.get("JB_name", "")]))
            continue
        for reason, ranges in parts:
            has_started = record.started_at or record.restarts or EXITED_WITH_100 in reason
            if not ranges:
                jobs[record.id] = (
                    record if reason == record.reason else replace(record, reason=reason)
                )
            elif has_started or record.state in (State.RUNNING, State.SUSPENDED):
                for task in Indices(ranges):
                    task_id = f"{entry.job}.{task}"
                    jobs[task_id] = replace(record, id=task_id, reason=reason)
            else:
                waiting[entry.job, record.state, reason] += ranges
                models[entry.job, record.state, reason] = record
    for (job, state, reason), folded in waiting.items():
        range_id = ids.of_range(job, folded)
        model = models[job, state, reason]
        count = sum(map(len, folded))
        count = min(count, model.batch_size or count)  # a rerun's other tasks are being deleted
        jobs[range_id] = replace(model, id=range_id, is_range=True, task_count=count, reason=reason)
    return Listing(tuple(jobs.values()), tuple(unreadable))


def _read_row(attributes: str, content: str) -> Entry:
    row = Entry(attributes.partition("state=")[2][1:].partition('"')[0])
    for tag, name, value in replies.leaves(content):
        if tag == "hard_request":
            row.requests[name] = value
        elif tag == "def_hard_request":
            row.requests.setdefault(name, value)
        elif tag == "hard_req_queue":
            row.asked_queues.append(value.partition("@")[0])
        elif tag in PREDECESSORS:
            row.predecessors.append(Dependency(PREDECESSORS[tag], value))
        elif tag == "predecessor_jobs_req":
            row.awaited_names.append(value)
        else:
            row.fields[tag] = value
            if tag in ("requested_pe", "granted_pe"):
                row.environment = name
    return row


def _parts(
    entry: Entry, errors: Mapping[int, str], reason: str
) -> Iterator[tuple[str, tuple[range, ...]]]:
    """Yield the entry's tasks, grouped by their reason. A job that is not an array has no tasks."""
    in_error = "E" in entry.letters
    if not (text := entry.key[1]):
        yield errors.get(1, reason) if in_error else reason, ()
        return
    ranges = ids.SYNTAX.read_tasks(text)
    if entry.letters not in ("qw", "hqw") and sum(map(len, ranges)) > MAX_TASKS_SPELLED_OUT:
        raise ValueError(text)
    if not in_error:
        yield reason, ranges
        return
    by_reason = defaultdict(list)
    for task in Indices(ranges):
        by_reason[errors.get(task, reason)].append(task)
    for words, tasks in by_reason.items():
        yield words, Indices.of(tasks).ranges


def _record(entry: Entry, holds: Sequence[str]) -> JobRecord:
    if not ids.SYNTAX.is_submission(entry.job):
        raise ValueError(entry.job)
    fields = entry.fields
    awaited = [each.id for each in entry.predecessors]
    state, reason, *_ = read_status(entry.letters, entry.section, holds, awaited)
    hosts = list(dict.fromkeys(host_of(each) for each in [entry.master, *entry.slaves] if each))
    slots = values.number(fields.get("granted_pe") or fields.get("slots", ""))
    project = fields.get("JB_project", "")
    return JobRecord(
        id=entry.job,
        submission_id=entry.job,
        batch_size=rerun.marked_size(entry.awaited_names),
        name=fields.get("full_job_name") or fields.get("JB_name", ""),
        user=fields.get("JB_owner", ""),
        account="" if project == "NA" else project,
        queue=entry.master.partition("@")[0] or ",".join(dict.fromkeys(entry.asked_queues)),
        state=state,
        native_state=entry.letters,
        reason=reason,
        restarts=int("R" in entry.letters),  # qstat does not count them
        nodes=hostlists.fold(hosts),
        node_count=len(hosts) or None,
        cpus=slots,
        memory_bytes=values.memory(entry.requests, slots),
        gpus=values.gpus(entry.requests),
        time_limit_seconds=values.duration(entry.requests.get("h_rt", "")),
        submitted_at=values.moment(fields.get("JB_submission_time", "")),
        started_at=None
        if "q" in entry.letters
        else values.moment(fields.get("JAT_start_time", "")),
        facts=_facts(entry),
        dependencies=tuple(entry.predecessors),
    )


def _facts(entry: Entry) -> Facts:
    slaves = hostlists.fold([host_of(each) for each in dict.fromkeys(entry.slaves)])
    is_parallel = bool(entry.environment and entry.master)
    facts = {
        "Priority": _priority(entry.fields.get("JAT_prio", "")),
        "Requested priority": entry.fields.get("JB_priority", "").removeprefix("0"),
        "Queue instance": entry.master,
        "Parallel environment": entry.environment,
        "Master host": host_of(entry.master) if is_parallel else "",
        "Slave hosts": slaves,
        "Job class": entry.fields.get("jclass_name", ""),
    }
    return tuple((label, value) for label, value in facts.items() if value)


def _priority(text: str) -> str:
    """Round the priority, whose last digits drift at every scheduling run."""
    try:
        return f"{float(text):.2f}"
    except ValueError:
        return ""


def host_of(instance: str) -> str:
    """Return the host of a queue instance.

    Very old sites have a queue for each host, such as compute-0-10.q, and no @.
    """
    return values.host(instance.rpartition("@")[2])
