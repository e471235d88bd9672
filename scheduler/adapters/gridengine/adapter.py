"""Which of Grid Engine's programs is asked what."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from scheduler import hostlists
from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Ability, Dialect, Evidence, Feature
from scheduler.adapters.gridengine import (
    details,
    inventory,
    job_info,
    logs,
    qacct,
    qstat,
    replies,
    script,
    values,
)
from scheduler.adapters.gridengine import ids as job_ids
from scheduler.adapters.gridengine import submission as qsub
from scheduler.adapters.gridengine.job_info import JobInfo
from scheduler.adapters.readings import StepReading
from scheduler.adapters.replies import (
    LISTING_TIMEOUT_SECONDS,
    REQUEST_TIMEOUT_SECONDS,
    USAGE_TIMEOUT_SECONDS,
    in_batches,
)
from scheduler.commands import Command, Reply
from scheduler.errors import NotFound, Refused, Unreachable
from scheduler.records import JobRecord, Listing, NodeRecord, QueueRecord
from scheduler.reports import Details
from scheduler.requests import JobOptions, LogPattern, ScriptReading, Starter, Submission
from scheduler.states import State

# The clients print times in their own zone, and cut long queue names even in XML.
FIXED = {"TZ": "UTC", "LC_ALL": "C", "SGE_LONG_QNAMES": "-1"}
BATCH_SIZE = 10_000  # Linux allows an argument 128 KiB
# qacct selects by when a job started, which is unknown for one that has ended.
LONGEST_RUN = timedelta(days=14)
STOPPED_OR_GONE = re.compile(
    r"has (deleted|registered)|does not exist|comprises no tasks|already in deletion"
)
REFUSAL = re.compile(r"privileges|denied|error|invalid|not allowed", re.IGNORECASE)

DIALECT = Dialect(
    name=script.PREFIX,
    variable_prefixes=("SGE_", "NSLOTS", "NHOSTS", "PE_HOSTFILE"),
    job_id="$JOB_ID",
    task_id="${SGE_TASK_ID}",
    cores="${NSLOTS:-1}",
    parallel_example="""\
echo "Job $JOB_ID has $NSLOTS slots on these nodes:"
cat "$PE_HOSTFILE"

# This script has the first slot, and qrsh starts a copy in each other one.
# An MPI program needs only `mpirun -np "$NSLOTS" ./program`.
echo "Task 0 of $NSLOTS runs on $HOSTNAME"
task=0
for host in $(awk '{ while ($2-- > 0) print $1 }' "$PE_HOSTFILE" | tail -n +2); do
    task=$((task + 1))
    qrsh -inherit -nostdin "$host" echo "Task $task of $NSLOTS runs on $host" &
done
wait""",
)


class GridEngineAdapter(Adapter):
    title = "Grid Engine"
    evidence = Evidence.LIVE
    dialect = DIALECT
    features = frozenset({Feature.ARRAYS, Feature.MULTI_NODE})
    abilities = frozenset(
        {Ability.OUTCOMES, Ability.ACCOUNTS, Ability.QUEUES, Ability.JOB_USAGE}
        | {Ability.ATTRIBUTES, Ability.RESOURCE_USE, Ability.EXPLANATIONS}
    )
    options = frozenset(
        {"account", "queue", "time_limit_seconds", "nodes", "cores", "memory_bytes", "gpus"}
        | {"array", "priority", "features", "parallel_environment", "arguments"}
    )
    option_hints = {
        "account": "A Grid Engine project",
        "nodes": "Asks for nodes × cores slots. The parallel environment decides where they are",
        "memory_bytes": "For each node. It is divided among the cores, and limits virtual memory",
        "gpus": "Sent as -l gpu=N, unless the script calls it gpus or ngpus",
        "array": "One range that starts at 1 or above, such as 1-100, 1-99:2 or 1-100%10",
        "priority": "From -1023 to 0. Only operators may go higher",
        "features": "Yes-or-no resources, between commas",
        "parallel_environment": "If empty, the script's; else smp, or mpi for several nodes",
        "arguments": "As for qsub, such as -m e or -l arch=lx-amd64",
    }
    programs = ("qsub", "qstat", "qconf", "qhost")
    locating_variables = ("SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT", "SGE_EXECD_PORT")
    outcome_delay_seconds = 30  # the master writes its accounting every 15 s, unless told otherwise

    def list_jobs(self) -> Listing:
        entries = self._entries("*", *qstat.ARGUMENTS)
        in_error = {each.job for each in entries if "E" in each.letters}
        return self._listing(entries, self._job_info(in_error), "*")

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        wanted = set(filter(job_ids.is_job, submission_ids))
        known = self._job_info(wanted)
        entries = self._entries_of(known)
        in_queue = self._listing(entries, known, _owners(known))

        # The master forgets an array's tasks one by one, so being listed is not enough.
        others = wanted - {job.id for job in in_queue.jobs}
        submitted = {job: each.submitted_at for job, each in known.items()}
        times = [submitted.get(each) for each in others]
        if not since and times and all(times):
            since = min(filter(None, times))
        is_queued = job_ids.covered_by(job.id for job in in_queue.jobs)
        outcomes = qacct.outcomes(self._attempts(others, since), submitted)
        ended = [job for job in outcomes if not is_queued(job.id)]
        jobs = (*in_queue.jobs, *ended)
        # For a moment after its end, a job is known but is in no list.
        leaving = known.keys() - {job.submission_id for job in jobs}
        return Listing(jobs, (*in_queue.unreadable, *(f"{each} is ending" for each in leaving)))

    def list_nodes(self) -> tuple[NodeRecord, ...]:
        hosts = self._ask("qhost", "-xml", "-q", "-F", timeout=LISTING_TIMEOUT_SECONDS)
        gpus: Counter[str] = Counter()
        if any(f"name='{name}'" in hosts.text for name in values.GPU_RESOURCES):
            # qhost tells only how many are free.
            for entry in self._entries("*", "-xml", "-s", "rs", "-r"):
                gpus[qstat.host_of(entry.master)] += values.gpus(entry.requests) or 0
        flags = inventory.read_flags(self._ask("qconf", "-sc"))
        return tuple(inventory.read_nodes(hosts, flags, gpus))

    def list_queues(self) -> tuple[QueueRecord, ...]:
        if not (names := replies.names(self._ask("qconf", "-sql"))):
            return ()
        configurations = self._ask("qconf", "-sq", ",".join(names))
        return tuple(inventory.read_queues(configurations, self._ask("qstat", "-xml", "-g", "c")))

    def list_choices(self) -> Mapping[str, Sequence[str]]:
        return {"parallel_environment": replies.names(self._ask("qconf", "-spl"))}

    def list_accounts(self, user: str) -> tuple[str, ...]:
        if not (names := replies.names(self._ask("qconf", "-sprjl"))):
            return ()
        qconf = self._command("qconf")
        shown = self.run(
            replace(qconf, argv=("bash", "-c", inventory.SHOW_PROJECTS, *qconf.argv, *names))
        )
        projects = replies.settings(replies.checked_text(shown), "name")
        named = {
            name
            for project in projects
            for setting in ("acl", "xacl")
            for name in inventory.access_lists(project, setting)
        }
        if not named:
            return names
        lists = replies.checked_text(self._ask("qconf", "-su", ",".join(sorted(named))))
        groups = self.run(Command(("id", "-Gn", "--", user))).text.split()
        own = {user, *(f"@{group}" for group in groups)}
        return tuple(inventory.open_projects(projects, replies.settings(lists, "name"), own))

    def details(self, job: JobRecord) -> Details:
        number = job.submission_id
        if job_ids.is_job(number) and not job.state.is_final:
            reply = self._ask("qstat", "-j", number)
            if details.UNKNOWN not in reply.complaint:
                found = details.of_queued(replies.checked_text(reply), job)
                if found.explanation or job.state is not State.QUEUED:
                    return found
                # Most sites do not collect the scheduler's messages. This changes nothing.
                return replace(
                    found, explanation=self._ask("qalter", "-w", "p", number).text.strip()
                )
        attempts = self._attempts(set(filter(job_ids.is_job, [number])), job.submitted_at)
        if own := qacct.by_id(attempts, {}).get(job.id):
            return details.of_ended(own[-1])
        raise NotFound(f"Grid Engine no longer knows job {job.id}.")

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        return script.read_script(text)

    @classmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        return qsub.starter(body, options)

    def job_name(self, name: str) -> str:
        return qsub.job_name(name)

    def submit_command(self, submission: Submission) -> Command:
        command = self.command(
            "qsub", directory=submission.directory, timeout_seconds=REQUEST_TIMEOUT_SECONDS
        )
        return replace(command, argv=qsub.argv(command.argv[0], submission), fresh_login=True)

    def read_submit_reply(self, reply: Reply) -> str:
        return qsub.read_reply(reply)

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        return tuple(logs.log_patterns(submission, submission_id, user))

    def stop(self, ids: Sequence[str]) -> None:
        refusals = []
        for batch in in_batches([target for each in ids for target in job_ids.for_qdel(each)]):
            reply = self._ask("qdel", *batch)
            words = f"{reply.text}\n{reply.error_text}".strip()
            if replies.NO_MASTER.search(words) or reply.exit_code not in (0, 1):
                raise Unreachable(words or reply.complaint)
            if reply.exit_code == 1:  # also if a job had already gone
                lines = words.splitlines()
                others = [line for line in lines if not STOPPED_OR_GONE.search(line)]
                if len(others) == len(lines):
                    refusals.append(words or reply.complaint)
                else:
                    refusals += filter(REFUSAL.search, others)
        if refusals:
            raise Refused("\n".join(refusals)[:4000])

    def step_usage_seconds(self) -> float | None:
        text = replies.checked_text(self._ask("qconf", "-sconf", timeout=USAGE_TIMEOUT_SECONDS))
        found = replies.settings(text, "load_report_time")
        return values.duration(found[0]["load_report_time"]) if found else None

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        wanted = set(ids_on_nodes)
        known = self._job_info({each.partition(".")[0] for each in wanted}, USAGE_TIMEOUT_SECONDS)
        readings = []
        for job in qstat.listing(self._entries_of(known, USAGE_TIMEOUT_SECONDS), {}, {}).jobs:
            if job.id not in wanted or not job.nodes:
                continue
            if usage := known[job.submission_id].usage.get(int(job.id.partition(".")[2] or 1)):
                reading = StepReading(
                    job=job.id,
                    name="job",
                    nodes=hostlists.expand(job.nodes),
                    cpu_seconds=usage.get("cpu"),
                    memory_bytes=usage.get("rss") or usage.get("vmem"),
                    clock=usage.get("wallclock"),
                )
                readings.append(reading)
        return readings

    def _listing(
        self, entries: Sequence[qstat.Entry], known: Mapping[str, JobInfo], users: str
    ) -> Listing:
        holds = {}
        # A hold and a dependency have the same letters, and a job can have both.
        if any(each.is_held for each in entries):
            for letters, kind in qstat.HOLDS.items():
                holds[kind] = {each.key for each in self._entries(users, "-xml", "-s", letters)}
        return qstat.listing(entries, {job: each.errors for job, each in known.items()}, holds)

    def _entries(
        self, users: str, *arguments: str, timeout: float = LISTING_TIMEOUT_SECONDS
    ) -> list[qstat.Entry]:
        return qstat.read_entries(self._ask("qstat", "-u", users, *arguments, timeout=timeout))

    def _entries_of(
        self, known: Mapping[str, JobInfo], timeout: float = LISTING_TIMEOUT_SECONDS
    ) -> list[qstat.Entry]:
        """Only the list has states, and it cannot be asked by id."""
        entries = self._entries(_owners(known), *qstat.ARGUMENTS, timeout=timeout) if known else []
        return [each for each in entries if each.job in known]

    def _job_info(
        self, numbers: Iterable[str], timeout: float = LISTING_TIMEOUT_SECONDS
    ) -> dict[str, JobInfo]:
        found: dict[str, JobInfo] = {}
        for batch in in_batches(sorted(filter(job_ids.is_job, numbers)), BATCH_SIZE):
            reply = self._ask("qstat", "-xml", "-j", ",".join(batch), timeout=timeout)
            found |= job_info.read_jobs(reply)
        return found

    def _attempts(self, numbers: set[str], since: datetime | None) -> list[qacct.Attempt]:
        attempts = []
        for batch in in_batches(sorted(numbers), BATCH_SIZE):
            try:
                attempts += qacct.read_attempts(self._accounting(batch, since).text)
            except Unreachable:  # it is too slow just now; the master has answered
                break
        return [each for each in attempts if each["jobnumber"] in numbers]

    def _accounting(self, numbers: Sequence[str], since: datetime | None) -> Reply:
        command = self._command("qacct")
        bounds = (",".join(numbers), str(int(since.timestamp())) if since else "0")
        search = ("bash", "-c", qacct.SEARCH, "jobdeck", *bounds, *command.argv)
        reply = self.run(replace(command, argv=search))
        if reply.exit_code != qacct.NO_FILE:
            return reply
        if len(numbers) == 1:
            return self._ask("qacct", "-j", *numbers)
        begin = (since or datetime.now(UTC)).astimezone(UTC) - LONGEST_RUN
        return self._ask("qacct", "-b", f"{begin:%Y%m%d%H%M}", "-j")

    def _command(
        self, program: str, *arguments: str, timeout: float = REQUEST_TIMEOUT_SECONDS
    ) -> Command:
        return self.command(program, *arguments, env=FIXED, timeout_seconds=timeout)

    def _ask(
        self, program: str, *arguments: str, timeout: float = REQUEST_TIMEOUT_SECONDS
    ) -> Reply:
        return self.run(self._command(program, *arguments, timeout=timeout))


def _owners(known: Mapping[str, JobInfo]) -> str:
    owners = {each.owner for each in known.values()}
    return ",".join(sorted(owners)) if all(owners) else "*"
