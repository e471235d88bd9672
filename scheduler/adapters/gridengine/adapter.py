"""Which of Grid Engine's programs is asked what."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from datetime import datetime

from scheduler.adapters import processes
from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Ability, Dialect, Evidence, Feature
from scheduler.adapters.gridengine import (
    control,
    details,
    dry_run,
    inventory,
    logs,
    origin,
    qacct,
    qstat,
    replies,
    reservations,
    script,
    share,
    values,
    waiting,
)
from scheduler.adapters.gridengine import ids as job_ids
from scheduler.adapters.gridengine import submission as qsub
from scheduler.adapters.gridengine.client import Client, owners
from scheduler.adapters.past import MOST_PAST_JOBS
from scheduler.adapters.readings import StepReading
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS, USAGE_TIMEOUT_SECONDS
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Control, Order, Refusals
from scheduler.model.dependencies import After
from scheduler.model.errors import NotFound
from scheduler.model.obstacles import Obstacle
from scheduler.model.privacy import PrivateData
from scheduler.model.records import Facts, JobRecord, Listing, NodeRecord, QueueRecord
from scheduler.model.reports import Details, Origin, Outlook, Process, Trial
from scheduler.model.requests import JobOptions, LogPattern, ScriptReading, Starter, Submission
from scheduler.model.states import State
from scheduler.notation import hostlists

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
        | {Ability.ATTRIBUTES, Ability.RESOURCE_USE, Ability.EXPLANATIONS, Ability.PLACE}
        | {Ability.RERUN, Ability.DRY_RUN, Ability.ORIGIN, Ability.PROCESSES}
        | {Ability.PAST_JOBS, Ability.FAIR_SHARE, Ability.OUTLOOK}
    )
    controls = frozenset(control.COMMANDS)
    control_notes = control.NOTES
    task_separator = "."
    dependency_kinds = frozenset({After.END})
    dependency_note = (
        "Grid Engine starts a job once the others have ended, even if they failed or were stopped. "
        "A script that exits with 100 stays in an error state, and keeps later jobs waiting."
    )
    options = frozenset(
        {"account", "queue", "time_limit_seconds", "nodes", "cores", "memory_bytes", "gpus"}
        | {"array", "priority", "features", "parallel_environment", "arguments"}
        | {"script_arguments"}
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
    submit_time_error_seconds = 0
    tells_earlier_attempts = True
    limit_counts_suspension = True

    @property
    def _client(self) -> Client:
        return Client(self)

    def list_jobs(self) -> Listing:
        entries = self._client.entries("*", *qstat.ARGUMENTS)
        in_error = {each.job for each in entries if "E" in each.letters}
        return self._client.listing(entries, self._client.job_info(in_error), "*")

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        wanted = set(filter(job_ids.is_job, submission_ids))
        known = self._client.job_info(wanted)
        entries = self._client.entries_of(known)
        in_queue = self._client.listing(entries, known, owners(known))

        # The master forgets an array's tasks one by one, so being listed is not enough.
        others = wanted - {job.id for job in in_queue.jobs if not job.restarts}
        submitted = {job: each.submitted_at for job, each in known.items()}
        times = [submitted.get(each) for each in others]
        if not since and times and all(times):
            since = min(filter(None, times))
        is_queued = job_ids.covered_by(job.id for job in in_queue.jobs)
        outcomes = list(qacct.outcomes(self._client.attempts(others, since), submitted))
        ended = [job for job in outcomes if not is_queued(job.id)]
        listed = qacct.with_earlier_attempts(waiting.with_reasons(in_queue.jobs, known), outcomes)
        jobs = (*listed, *ended)
        # For a moment after its end, a job is known but is in no list.
        leaving = known.keys() - {job.submission_id for job in jobs}
        return Listing(jobs, (*in_queue.unreadable, *(f"{each} is ending" for each in leaving)))

    def look_up_in_queue(self, submission_ids: Sequence[str]) -> Listing:
        known = self._client.job_info(submission_ids)
        listing = qstat.listing(self._client.entries_of(known), {}, {})
        # The list has no submit time for a job that runs.
        jobs = (replace(j, submitted_at=known[j.submission_id].submitted_at) for j in listing.jobs)
        return replace(listing, jobs=tuple(jobs))

    def list_nodes(self) -> tuple[NodeRecord, ...]:
        hosts = self._client.ask("qhost", "-xml", "-q", "-F", timeout=LISTING_TIMEOUT_SECONDS)
        gpus: Counter[str] = Counter()
        if any(f"name='{name}'" in hosts.text for name in values.GPU_RESOURCES):
            # qhost tells only how many are free.
            for entry in self._client.entries("*", "-xml", "-s", "rs", "-r"):
                gpus[qstat.host_of(entry.master)] += values.gpus(entry.requests) or 0
        flags = inventory.read_flags(self._client.ask("qconf", "-sc"))
        return tuple(inventory.read_nodes(hosts, flags, gpus))

    def list_queues(self) -> tuple[QueueRecord, ...]:
        if not (names := replies.names(self._client.ask("qconf", "-sql"))):
            return ()
        configurations = self._client.ask("qconf", "-sq", ",".join(names))
        summary = self._client.ask("qstat", "-xml", "-g", "c")
        scheduler = self._client.ask("qconf", "-ssconf")
        return tuple(inventory.read_queues(configurations, summary, scheduler))

    def list_choices(self) -> Mapping[str, Sequence[str]]:
        return {"parallel_environment": replies.names(self._client.ask("qconf", "-spl"))}

    def list_accounts(self, user: str) -> tuple[str, ...]:
        projects, lists = self._projects()
        groups = self.run(Command(("id", "-Gn", "--", user))).text.split() if lists else []
        own = {user, *(f"@{group}" for group in groups)}
        return tuple(inventory.open_projects(projects, lists, own))

    def account_members(self) -> Mapping[str, Set[str]]:
        members = inventory.project_members(*self._projects())
        if members:
            members.pop(inventory.default_project(self._client.ask("qconf", "-sconf")), None)
        return members

    def outlook(self) -> Outlook:
        return reservations.outlook(self._client)

    def private_data(self) -> PrivateData:
        """Any user of a submit host may run qstat and qacct for all."""
        return {}

    def details(self, job: JobRecord) -> Details:
        if not (attributes := self._attributes(job)):
            return details.of_ended(self._last_attempt(job))
        found = details.of_queued(attributes, job)
        return waiting.analysed(self._client, job, found) if job.state is State.QUEUED else found

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        return waiting.obstacle(job)

    def origin(self, job: JobRecord) -> Origin:
        # An array that is still in the queue also tells about its tasks that have ended.
        attributes = self._attributes(job, even_if_final=job.id != job.submission_id)
        if attributes and attributes.get("owner") == job.user:
            return origin.of_queued(attributes, job)
        return origin.of_ended(self._last_attempt(job))

    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        if not (host := _master_host(job)):
            raise NotFound(f"Job {job.id} is not running.")
        task = job.id.partition(".")[2] or "undefined"
        marks = {"JOB_ID": job.submission_id, "SGE_TASK_ID": task}
        return processes.read(self.run(processes.over_ssh(host, marks)))

    @classmethod
    def shell_command(cls, job: JobRecord) -> str:
        return shlex.join(["ssh", host]) if (host := _master_host(job)) else ""

    @classmethod
    def interactive_command(cls, options: JobOptions) -> str:
        return qsub.interactive_command(options)

    def past_jobs(self, user: str, since: datetime) -> Listing:
        attempts = self._client.attempts_of_user(user, since)
        # A job that was requeued, or is in an error state, has a record and has not ended.
        in_queue = qstat.listing(self._client.entries(user, "-xml", "-s", "prs"), {}, {})
        is_queued = job_ids.covered_by(job.id for job in in_queue.jobs)
        ended = [
            job
            for job in qacct.outcomes(attempts, {})
            if (job.ended_at or job.submitted_at or since) >= since and not is_queued(job.id)
        ]
        ended.sort(key=lambda job: job.ended_at or job.submitted_at or since)
        return Listing(tuple(ended[-MOST_PAST_JOBS:]))

    def own_share(self, user: str) -> Facts:
        return share.facts(self._client, user)

    def dry_run(self, submission: Submission) -> Trial:
        return dry_run.trial(self._client, submission)

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        return script.read_script(text)

    @classmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        return qsub.starter(body, options)

    def job_name(self, name: str) -> str:
        return qsub.job_name(name)

    @classmethod
    def own_name(cls, submission: Submission) -> str:
        return qsub.request_of(submission).given.get("-N", "")

    def submit_command(self, submission: Submission) -> Command:
        if submission.only_tasks:
            return qsub.rerun_command(self.command, submission, submission.only_tasks.numbers)
        return qsub.command(self.command, submission)

    def read_submit_reply(self, reply: Reply) -> str:
        return qsub.read_reply(reply)

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        return tuple(logs.log_patterns(submission, submission_id, user))

    def appends_to_logs(self, submission: Submission) -> bool:
        return True

    @classmethod
    def reaches_whole_job(cls, order: Control, task_id: str) -> bool:
        return order in control.FOR_WHOLE_ARRAYS

    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        return control.carry_out(self._client, order.control, ids)

    def step_usage_seconds(self) -> float | None:
        text = replies.checked_text(
            self._client.ask("qconf", "-sconf", timeout=USAGE_TIMEOUT_SECONDS)
        )
        found = replies.settings(text, "load_report_time")
        return values.duration(found[0]["load_report_time"]) if found else None

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        wanted = set(ids_on_nodes)
        known = self._client.job_info(
            {each.partition(".")[0] for each in wanted}, USAGE_TIMEOUT_SECONDS
        )
        readings = []
        for job in qstat.listing(
            self._client.entries_of(known, USAGE_TIMEOUT_SECONDS), {}, {}
        ).jobs:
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

    def _projects(self) -> tuple[Sequence[Mapping[str, str]], Sequence[Mapping[str, str]]]:
        """The settings of all projects, and of the access lists that they name."""
        if not (names := replies.names(self._client.ask("qconf", "-sprjl"))):
            return [], []
        shown = self._client.ask_through(inventory.SHOW_PROJECTS, "qconf", *names)
        projects = replies.settings(replies.checked_text(shown), "name")
        named = {
            name
            for project in projects
            for setting in ("acl", "xacl")
            for name in inventory.access_lists(project, setting)
        }
        if not named:
            return projects, []
        lists = replies.checked_text(self._client.ask("qconf", "-su", ",".join(sorted(named))))
        return projects, replies.settings(lists, "name")

    def _attributes(self, job: JobRecord, *, even_if_final: bool = False) -> dict[str, str]:
        """Empty if the master no longer has the job."""
        if not job_ids.is_job(job.submission_id) or (job.state.is_final and not even_if_final):
            return {}
        reply = self._client.ask("qstat", "-j", job.submission_id)
        if details.UNKNOWN in reply.complaint:
            return {}
        return details.read_attributes(replies.checked_text(reply), job)

    def _last_attempt(self, job: JobRecord) -> qacct.Attempt:
        numbers = set(filter(job_ids.is_job, [job.submission_id]))
        if own := qacct.by_id(self._client.attempts(numbers, job.submitted_at), {}).get(job.id):
            return own[-1]
        raise NotFound(f"Grid Engine no longer knows job {job.id}.")


def _master_host(job: JobRecord) -> str:
    """With its domain, which the login node may need."""
    return dict(job.facts).get("Queue instance", "").partition("@")[2]
