"""PBS Pro's adapter: the declarations, and what differs from Torque in the core."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from scheduler.adapters.declarations import (
    Controls,
    DependencyRules,
    Detection,
    Dialect,
    Evidence,
    Options,
    Reporting,
    Timing,
)
from scheduler.adapters.pbs import control, replies
from scheduler.adapters.pbs.adapter import FIXED, PbsAdapter
from scheduler.adapters.pbs.capabilities.privacy import PbsPrivacy
from scheduler.adapters.pbs.capabilities.processes import PbsProcesses
from scheduler.adapters.pbs.capabilities.spooled_output import PbsSpooledOutput
from scheduler.adapters.pbs.control import Call, Target
from scheduler.adapters.pbs.ids import JobId
from scheduler.adapters.pbs.logs import JobPaths
from scheduler.adapters.pbs.options.settings import PREFIX, Setting, read_header, read_words
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.script import Values, parallel_example
from scheduler.adapters.pbspro import deletion, logs, qstat, rerun
from scheduler.adapters.pbspro.capabilities.details import PbsProDetails
from scheduler.adapters.pbspro.capabilities.history import PbsProHistory
from scheduler.adapters.pbspro.capabilities.inventory import PbsProInventory
from scheduler.adapters.pbspro.capabilities.origin import PbsProOrigin
from scheduler.adapters.pbspro.capabilities.outlook import PbsProOutlook
from scheduler.adapters.pbspro.capabilities.shells import PbsProShells
from scheduler.adapters.pbspro.capabilities.usage import PbsProStepUsage
from scheduler.adapters.pbspro.qstat import IN_FULL, NO_HISTORY, jobs_in
from scheduler.adapters.pbspro.script import PbsProQsubRules
from scheduler.adapters.shared.control import group_operands
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.adapters.shared.states import WAITING
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import UNFINISHED_RERUN, Control, Refusal
from scheduler.model.errors import Refused
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord, Listing
from scheduler.model.requests import Submission
from scheduler.model.states import State
from scheduler.notation.scripts import lines_of

REJECTED_BY_HOOK = 32  # an exit code of qsub
WHOLE_ARRAYS_ONLY = ("qhold", "qrls", "qalter")
NOT_FOR_SOME_TASKS = Refusal(
    "PBS Pro does that only to all of an array's waiting tasks together. Choose the whole array."
)
# $1 is qstat's options. 153 and 35 are for a job that it does not have, which stderr tells.
ONE_BY_ONE = 'for id in "${@:2}"; do "$0" $1 "$id"; case $? in 0|35|153) ;; *) exit 1; esac; done'


class PbsProAdapter(PbsAdapter):
    title = "PBS Pro"
    evidence = Evidence.RECORDED
    qsub = PbsProQsubRules()
    dialect = Dialect(
        name=PREFIX,
        variable_prefixes=("PBS_",),
        job_id="$PBS_JOBID",
        task_id="${PBS_ARRAY_INDEX}",
        cores="${NCPUS:-1}",
        parallel_example=parallel_example(
            "pbsdsh --", "pbsdsh starts one copy for each line of $PBS_NODEFILE."
        ),
    )
    capabilities = (
        PbsProDetails,
        PbsProOrigin,
        PbsProcesses,
        PbsSpooledOutput,
        PbsProShells,
        PbsProHistory,
        PbsProInventory,
        PbsProOutlook,
        PbsPrivacy,
        PbsProStepUsage,
    )
    # Only managers are told a job's Unix group.
    reporting = Reporting(unix_groups=False)
    options = Options(
        usual=("account", "queue", "time_limit_seconds", "memory_bytes", "gpus"),
        hints={
            "nodes": "The number of chunks in select=",
            "cores": "In each chunk (ncpus)",
            "array": "One range, such as 1-100, 0-20:2 or 1-100%10",
            "priority": "From -1024 to 1023. Below 0 lets other jobs go first",
            "arguments": "As on qsub's command line, such as -P myproject",
        },
    )
    controls = Controls(
        notes={
            **PbsAdapter.controls.notes,
            Control.HOLD: "An array's waiting tasks can only be held all together.",
            Control.RESUME: "Only operators may. The job goes on once its cores are free.",
            Control.REQUEUE: "Only operators may. The job starts again from the beginning.",
        },
        offered=PbsAdapter.controls.offered,
    )
    dependency_rules = DependencyRules(
        note=(
            "PBS Pro removes the job if what it waits for can no longer happen, or if it no longer "
            "knows the other job. Unless this job is a shell script, an array is judged by the "
            "task that ends last."
        ),
        kinds=PbsAdapter.dependency_rules.kinds,
    )
    detection = Detection(
        # Torque and Slurm's wrappers have the first four too, and Grid Engine three of them.
        programs=("qsub", "qstat", "qdel", "pbsnodes", "pbs_rstat"),
        locating_variables=("PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT"),
    )
    timing = Timing(default_poll_seconds=30)

    def list_jobs(self) -> Listing:
        """List the queue without two weeks of everyone's history. `look_up` finds outcomes."""
        reply = self.ask("qstat", *IN_FULL, timeout=LISTING_TIMEOUT_SECONDS)
        replies.ERRORS.checked_text(reply)
        return self._listing(jobs_in(reply))

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        # The scheduler comments on each job that it passes over, but not on an array's tasks.
        if job.state is State.QUEUED and not job.reason and "[" not in job.id:
            return Obstacle.NOT_YET_CONSIDERED
        return super().obstacle(job)

    def submit_command(self, submission: Submission) -> Command:
        command = super().submit_command(submission)
        indices = list(submission.only_tasks.numbers) if submission.only_tasks else []
        if not indices or not (gaps := " ".join(rerun.gaps(indices))):
            return command
        (qdel,), (qrls,) = self.command("qdel").argv, self.command("qrls").argv
        release = "true" if self._asks_for_a_hold(submission) else qrls
        argv = ("bash", "-c", rerun.TRIM, qdel, release, gaps, *command.argv)
        return replace(command, argv=argv)

    def read_submit_reply(self, reply: Reply) -> str:
        # The words are the site's own, and may be mistaken for those of a lost answer.
        if reply.exit_code == REJECTED_BY_HOOK:
            raise Refused(reply.complaint)
        return super().read_submit_reply(reply)

    def _query(self, ids: Sequence[str], timeout: float) -> tuple[list[Attributes], set[str]]:
        options: tuple[str, ...] = ("-x", *IN_FULL)
        reply = self.ask("qstat", *options, *ids, timeout=timeout)
        if NO_HISTORY in reply.error_text:
            options = IN_FULL
            reply = self.ask("qstat", *options, *ids, timeout=timeout)
        unknown = replies.unknown_numbers(reply)
        found = jobs_in(reply)
        # Some clients print only the first of several jobs, and no error.
        if len(ids) > 1 and (rest := self._unanswered(ids, found, unknown)):
            command = self.command("qstat", env=FIXED, timeout_seconds=timeout)
            argv = ("bash", "-c", ONE_BY_ONE, *command.argv, " ".join(options), *rest)
            reply = self.run(replace(command, argv=argv))
            unknown |= replies.unknown_numbers(reply)
            found += jobs_in(reply)
        return found, unknown

    def _listing(self, found: Iterable[Attributes]) -> Listing:
        # A poll may come before a rerun's surplus tasks are deleted. They count only if they run.
        found = [job for job in found if qstat.IS_FILLER not in job or "exec_host" in job]
        if any(qstat.ARRAY_AGE in job for job in found):
            qstat.mark_never_started(found, self.server())
        return super()._listing(found)

    def read_job(self, job: Attributes) -> JobRecord:
        return qstat.read_job(job)

    def _log_files(self, letter: str, values: Values, job: JobId, paths: JobPaths) -> list[str]:
        return logs.log_files(letter, values, job, paths)

    def _asks_for_a_hold(self, submission: Submission) -> bool:
        written = read_header(lines_of(submission.script_text)).settings
        settings = (*written, *read_words(submission.options.arguments))
        return any(isinstance(each, Setting) and each.key == "-h" for each in settings)

    def _deletions(self, targets: Mapping[str, Target]) -> list[Call]:
        whole = [given for given, target in targets.items() if deletion.is_whole(target)]
        forgotten = self.jobs_by_id(whole, LISTING_TIMEOUT_SECONDS)[1] if len(whole) > 1 else set()
        return deletion.calls(targets, forgotten)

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
        return control.calls_of(command, group_operands(pairs)), refusals
