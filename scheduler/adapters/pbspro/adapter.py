"""Which of PBS Pro's programs is asked what."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters.declarations import Ability, Dialect, Evidence, Feature
from scheduler.adapters.past import MOST_PAST_JOBS, ended_since
from scheduler.adapters.pbs import control, origin, replies
from scheduler.adapters.pbs.adapter import FIXED, PbsAdapter
from scheduler.adapters.pbs.control import Call, Target
from scheduler.adapters.pbs.ids import JobId, is_id, read_id, without_steps
from scheduler.adapters.pbs.jobs import ID
from scheduler.adapters.pbs.logs import Places
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.script import Values
from scheduler.adapters.pbs.settings import PREFIX, Setting, read_header, read_words
from scheduler.adapters.pbspro import logs, outlook, pbsnodes, qstat, rerun
from scheduler.adapters.pbspro import replies as pbspro_replies
from scheduler.adapters.pbspro.script import PbsProLanguage
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.adapters.shared.states import WAITING
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import UNFINISHED_RERUN, Control, Refusal
from scheduler.model.errors import ClusterError
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord, Listing, NodeRecord
from scheduler.model.reports import Details, Outlook
from scheduler.model.requests import Submission
from scheduler.model.states import State
from scheduler.notation.scripts import lines_of

WITHOUT_TASKS = ("-f", "-F", "json")
IN_FULL = (*WITHOUT_TASKS, "-t")
NO_HISTORY = "not configured to maintain job history"
WHOLE_ARRAYS_ONLY = ("qhold", "qrls", "qalter")
NOT_FOR_SOME_TASKS = Refusal(
    "PBS Pro does that only to all of an array's waiting tasks together. Choose the whole array."
)
# A node measures a young job more often, but never less often than its $max_check_poll.
USUAL_CHECK_POLL_SECONDS = 120
# $1 is qstat's options. 153 and 35 are for a job that it does not have, which stderr tells.
ONE_BY_ONE = 'for id in "${@:2}"; do "$0" $1 "$id"; case $? in 0|35|153) ;; *) exit 1; esac; done'


class PbsProAdapter(PbsAdapter):
    title = "PBS Pro"
    evidence = Evidence.RECORDED
    language = PbsProLanguage()
    dialect = Dialect(
        name=PREFIX,
        variable_prefixes=("PBS_",),
        job_id="$PBS_JOBID",
        task_id="${PBS_ARRAY_INDEX}",
        cores="${NCPUS:-1}",
        parallel_example="""\
echo "Job $PBS_JOBID has the nodes $(sort -u "$PBS_NODEFILE" | xargs)."

# pbsdsh starts one copy for each line of that file. An MPI program is started with mpiexec.
pbsdsh -- /bin/bash -c 'echo "A task runs on $HOSTNAME"'""",
    )
    features = frozenset({Feature.ARRAYS, Feature.MULTI_NODE})
    # Only managers are told a job's Unix group.
    abilities = frozenset(
        {Ability.OUTCOMES, Ability.QUEUES, Ability.ATTRIBUTES, Ability.RESOURCE_USE}
        | {Ability.EXPLANATIONS, Ability.START_ESTIMATES, Ability.JOB_USAGE, Ability.SPOOLED_OUTPUT}
        | {Ability.RERUN, Ability.ORIGIN, Ability.PROCESSES, Ability.PAST_JOBS, Ability.OUTLOOK}
    )
    control_notes = {
        **PbsAdapter.control_notes,
        Control.HOLD: "An array's waiting tasks can only be held all together.",
        Control.RESUME: "Only operators may. The job goes on once its cores are free.",
        Control.REQUEUE: "Only operators may. The job starts again from the beginning.",
    }
    dependency_note = (
        "PBS Pro removes the job if what it waits for can no longer happen, or if it no longer "
        "knows the other job. Some versions judge an array by the task that ends last."
    )
    options = frozenset(
        {"account", "queue", "time_limit_seconds", "nodes", "cores", "memory_bytes", "gpus"}
        | {"array", "priority", "arguments"}
    )
    option_hints = {
        "nodes": "The number of chunks in select=",
        "cores": "In each chunk (ncpus)",
        "array": "One range, such as 1-100, 0-20:2 or 1-100%10",
        "priority": "From -1024 to 1023. Below 0 lets other jobs go first",
        "arguments": "As on qsub's command line, such as -P myproject",
    }
    # Torque and Slurm's wrappers have the first four too, and Grid Engine three of them.
    programs = ("qsub", "qstat", "qdel", "pbsnodes", "pbs_rstat")
    locating_variables = ("PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT")
    default_poll_seconds = 30

    def list_jobs(self) -> Listing:
        """Without the history, which is two weeks of everyone's jobs. `look_up` has outcomes."""
        reply = self._ask("qstat", *IN_FULL, timeout=LISTING_TIMEOUT_SECONDS)
        replies.checked_text(reply)
        return self._listing(_jobs_in(reply))

    def list_nodes(self) -> tuple[NodeRecord, ...]:
        reply = self._ask("pbsnodes", "-a", "-v", "-F", "json", timeout=LISTING_TIMEOUT_SECONDS)
        if replies.NO_NODES in reply.error_text:
            return ()
        replies.checked_text(reply)
        return pbsnodes.read_hosts(pbspro_replies.read_entries(reply, "nodes"))

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        # The scheduler comments on each job that it passes over, but not on an array's tasks.
        if job.state is State.QUEUED and not job.reason and "[" not in job.id:
            return Obstacle.NOT_YET_CONSIDERED
        return super().obstacle(job)

    def outlook(self) -> Outlook:
        plans = outlook.read_reservations(self._ask("pbs_rstat", "-f"))
        reply = self._ask("qstat", *WITHOUT_TASKS, timeout=LISTING_TIMEOUT_SECONDS)
        replies.checked_text(reply)
        return replace(plans, claims=(*plans.claims, *outlook.claims_of(_jobs_in(reply))))

    def past_jobs(self, user: str, since: datetime) -> Listing:
        changed = f"-tm.ge.{since.astimezone(UTC):%Y%m%d%H%M.%S}"
        reply = self._ask("qselect", "-x", "-u", user, changed, timeout=LISTING_TIMEOUT_SECONDS)
        if NO_HISTORY in reply.error_text:
            return Listing(())
        ids = [each for each in replies.checked_text(reply).splitlines() if is_id(each)]
        listing = self.look_up([read_id(each).submission_id for each in ids[-MOST_PAST_JOBS:]])
        own = [job for job in listing.jobs if job.user == user]
        return replace(listing, jobs=ended_since(own, since))

    def submit_command(self, submission: Submission) -> Command:
        command = super().submit_command(submission)
        indices = list(submission.only_tasks.numbers) if submission.only_tasks else []
        if not indices or not (gaps := " ".join(rerun.gaps(indices))):
            return command
        (qdel,), (qrls,) = self.command("qdel").argv, self.command("qrls").argv
        release = "true" if self._asks_for_a_hold(submission) else qrls
        argv = ("bash", "-c", rerun.THIN_OUT, qdel, release, gaps, *command.argv)
        return replace(command, argv=argv)

    def step_usage_seconds(self) -> float | None:
        return USUAL_CHECK_POLL_SECONDS

    def _query(self, ids: Sequence[str], timeout: float) -> tuple[list[Attributes], set[str]]:
        options: tuple[str, ...] = ("-x", *IN_FULL)
        reply = self._ask("qstat", *options, *ids, timeout=timeout)
        if NO_HISTORY in reply.error_text:
            options = IN_FULL
            reply = self._ask("qstat", *options, *ids, timeout=timeout)
        unknown = replies.unknown_numbers(reply)
        found = _jobs_in(reply)
        # Some clients print only the first of several jobs, and no error.
        if len(ids) > 1 and (rest := self._unanswered(ids, found, unknown)):
            command = self.command("qstat", env=FIXED, timeout_seconds=timeout)
            argv = ("bash", "-c", ONE_BY_ONE, *command.argv, " ".join(options), *rest)
            reply = self.run(replace(command, argv=argv))
            unknown |= replies.unknown_numbers(reply)
            found += _jobs_in(reply)
        return found, unknown

    def _read_job(self, job: Attributes) -> JobRecord:
        return qstat.read_job(job)

    def _details(self, job: Attributes) -> Details:
        waits = qstat.read_job(job).state in WAITING  # else the estimate is left from before
        start = job.get("estimated.start_time") or job.get("Execution_Time", "")
        details = super()._details(job)
        return replace(
            details,
            attributes=tuple(
                each for each in details.attributes if each[0] not in qstat.ADDED_ATTRIBUTES
            ),
            estimated_start=qstat.read_time(start) if waits else None,
        )

    def _queues(self) -> dict[str, Attributes]:
        reply = self._ask("qstat", "-Q", "-f", "-F", "json")
        replies.checked_text(reply)
        return pbspro_replies.read_entries(reply, "Queue")

    def _log_files(self, letter: str, values: Values, job: JobId, places: Places) -> list[str]:
        return logs.log_files(letter, values, job, places)

    def _asks_for_a_hold(self, submission: Submission) -> bool:
        written = read_header(lines_of(submission.script_text)).settings
        settings = (*written, *read_words(submission.options.arguments))
        return any(isinstance(each, Setting) and each.key == "-h" for each in settings)

    def _as_submitted(self, job: Attributes) -> Attributes:
        task = read_id(job[ID])
        if task.task_index is not None and not origin.arguments(job):
            history = ("-x",) if "history_timestamp" in job or job.get("job_state") == "F" else ()
            with suppress(ClusterError):
                reply = self._ask("qstat", *history, *WITHOUT_TASKS, task.submission_id)
                return next(iter(_jobs_in(reply)), job)
        return job

    def _deletions(self, ranges: Mapping[str, Target]) -> list[Call]:
        pairs = (
            (array.task(each), given)
            for given, (array, tasks) in ranges.items()
            for each in without_steps(tasks)
        )
        return control.calls_of(["qdel"], control.grouped(pairs))

    def _calls(
        self, command: Sequence[str], chosen: control.Chosen, queue: control.Queue
    ) -> tuple[list[Call], dict[str, Refusal]]:
        if command[0] not in WHOLE_ARRAYS_ONLY:
            return control.one_by_one(command, chosen), {}
        named = {job.id for listed in chosen.values() for job in listed}
        # A task that is held already loses nothing by a hold, nor one that is not by a release.
        unaffected = {"qhold": {State.HELD}, "qrls": {State.QUEUED, State.BLOCKED}}
        affected = set(WAITING) - unaffected.get(command[0], set())
        partial = {
            number
            for number, listed in queue.items()
            if any(job.record.state in affected and job.id not in named for job in listed)
        }
        pairs, refusals = [], {}
        for given, (first, *_) in chosen.items():
            if command[0] == "qrls" and qstat.has_fillers(queue[first.id.number]):
                refusals[given] = UNFINISHED_RERUN
            elif first.id.number in partial:
                refusals[given] = NOT_FOR_SOME_TASKS
            else:
                pairs.append((first.id.submission_id, given))
        return control.calls_of(command, control.grouped(pairs)), refusals


def _jobs_in(reply: Reply) -> list[Attributes]:
    return qstat.with_ids(pbspro_replies.read_entries(reply, "Jobs"))
