"""Which of PBS Pro's programs is asked what."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from scheduler.adapters.declarations import Ability, Dialect, Evidence, Feature
from scheduler.adapters.pbs import replies
from scheduler.adapters.pbs.adapter import FIXED, PbsAdapter
from scheduler.adapters.pbs.ids import JobId, without_steps
from scheduler.adapters.pbs.logs import Places
from scheduler.adapters.pbs.replies import Attributes
from scheduler.adapters.pbs.scripts import Values
from scheduler.adapters.pbs.settings import PREFIX
from scheduler.adapters.pbspro import documents, logs, pbsnodes, qstat
from scheduler.adapters.pbspro.language import PbsProLanguage
from scheduler.adapters.replies import LISTING_TIMEOUT_SECONDS, in_batches
from scheduler.adapters.standing import WAITING
from scheduler.commands import Reply
from scheduler.records import JobRecord, Listing, NodeRecord
from scheduler.reports import Details

IN_FULL = ("-f", "-F", "json", "-t")
NO_HISTORY = "not configured to maintain job history"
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
        return pbsnodes.read_hosts(documents.read_entries(reply, "nodes"))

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
                each for each in details.attributes if each[0] != qstat.ARRAY_SUBSTATE
            ),
            estimated_start=qstat.read_time(start) if waits else None,
        )

    def _queues(self) -> dict[str, Attributes]:
        reply = self._ask("qstat", "-Q", "-f", "-F", "json")
        replies.checked_text(reply)
        return documents.read_entries(reply, "Queue")

    def _log_files(self, letter: str, values: Values, job: JobId, places: Places) -> list[str]:
        return logs.log_files(letter, values, job, places)

    def _deletions(self, array: JobId, tasks: Sequence[range]) -> Iterator[Sequence[str]]:
        return in_batches([array.task(each) for each in without_steps(tasks)])


def _jobs_in(reply: Reply) -> list[Attributes]:
    return qstat.with_ids(documents.read_entries(reply, "Jobs"))
