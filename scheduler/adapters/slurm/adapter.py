"""Which of Slurm's programs is asked what."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from scheduler.adapters import processes, sbatch_dialect
from scheduler.adapters.base import Adapter
from scheduler.adapters.declarations import Ability, Evidence, Feature
from scheduler.adapters.readings import StepReading
from scheduler.adapters.shared.replies import (
    LISTING_TIMEOUT_SECONDS,
    PROGRAM_NOT_STARTED,
    REQUEST_TIMEOUT_SECONDS,
    USAGE_TIMEOUT_SECONDS,
    in_batches,
    joined,
)
from scheduler.adapters.shared.states import WAITING
from scheduler.adapters.slurm import (
    attributes,
    dependencies,
    dry_run,
    history,
    limits,
    obstacles,
    on_nodes,
    origin,
    outlook,
    privacy,
    replies,
    sacct,
    shells,
    sinfo,
    squeue,
    sshare,
    sstat,
    variables,
    waiting,
)
from scheduler.adapters.slurm import control as slurm_control
from scheduler.adapters.slurm import ids as job_ids
from scheduler.adapters.slurm import submission as sbatch
from scheduler.adapters.slurm.replies import Table
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Control, Order, Refusals
from scheduler.model.dependencies import Dependency
from scheduler.model.errors import NotFound, Refused, Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.privacy import PrivateData
from scheduler.model.records import Facts, JobRecord, Listing, NodeRecord, QueueRecord
from scheduler.model.reports import Details, Origin, Outlook, Process, Trial
from scheduler.model.requests import JobOptions, LogPattern, ScriptReading, Starter, Submission
from scheduler.notation import hostlists
from scheduler.sbatch import filenames, script

ACCOUNTING_TIMEOUT_SECONDS = 60

CLUSTER_NAME = re.compile(r"^ClusterName\s*=\s*(\S+)", re.MULTILINE)
NUMBER = re.compile(r"[0-9]+")


class SlurmAdapter(Adapter):
    title = "Slurm"
    evidence = Evidence.LIVE
    dialect = replace(sbatch_dialect.DIALECT, understands=("#PBS", "#BSUB"))
    features = frozenset({Feature.ARRAYS, Feature.MULTI_NODE})
    abilities = frozenset(
        {Ability.OUTCOMES, Ability.UNIX_GROUPS, Ability.ACCOUNTS, Ability.QUEUES, Ability.JOB_USAGE}
        | {Ability.ATTRIBUTES, Ability.EXPLANATIONS, Ability.START_ESTIMATES, Ability.PLACE}
        | {Ability.RERUN, Ability.DRY_RUN, Ability.ORIGIN, Ability.PROCESSES, Ability.PAST_JOBS}
        | {Ability.FAIR_SHARE, Ability.OUTLOOK, Ability.NEW_DEPENDENCIES}
    )
    controls = slurm_control.CONTROLS
    control_notes = slurm_control.NOTES
    task_separator = "_"
    submit_time_error_seconds = 0
    tasks_share_submit_time = True
    tells_earlier_attempts = True
    dependency_kinds = frozenset(dependencies.WORDS)
    options = frozenset(
        {"account", "queue", "time_limit_seconds", "nodes", "cores", "memory_bytes", "gpus"}
        | {"array", "qos", "priority", "features", "arguments", "script_arguments"}
    )
    option_hints = {"arguments": "As on the command line, such as --mail-type=END"}
    programs = ("sbatch", "squeue", "scancel", "sinfo")
    locating_variables = ("SLURM_CONF", "SLURM_CONF_SERVER")
    longest_task_list = sbatch.LONGEST_TASK_LIST
    job_marks = on_nodes.MARKS

    def list_jobs(self) -> Listing:
        table = Table(squeue.COLUMNS)
        reply = self._ask("squeue", *squeue.arguments(table), timeout=LISTING_TIMEOUT_SECONDS)
        return squeue.read_listing(reply, table)

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        wanted = list(dict.fromkeys(filter(str.isdecimal, submission_ids)))
        in_queue = self.look_up_in_queue(wanted)
        # The controller forgets an array's tasks one by one, and a job's earlier attempts at once.
        whole = {
            job.id for job in in_queue.jobs if not (job.restarts or squeue.may_stand_for_tasks(job))
        }
        others = [each for each in wanted if each not in whole]
        attempts = joined([self._in_accounting(each) for each in in_batches(others)])

        # Slurm also answers with an array's task whose own, hidden id was asked for.
        asked = set(wanted)
        listed = sacct.with_earlier_attempts(in_queue.jobs, attempts.jobs)
        found = (*listed, *sacct.outcomes(attempts.jobs, in_queue.jobs))
        jobs = {job.id: job for job in found if job.submission_id in asked}
        nameless = [row for row in in_queue.unreadable if asked.isdisjoint(NUMBER.findall(row))]
        if nameless and asked - {job.submission_id for job in jobs.values()}:
            raise Unreachable(f"squeue's answer could not be read: {nameless[0]}")
        unreadable = in_queue.unreadable + attempts.unreadable
        return Listing(tuple(jobs.values()), unreadable, attempts.has_all_started_tasks)

    def look_up_in_queue(self, submission_ids: Sequence[str]) -> Listing:
        wanted = list(filter(str.isdecimal, submission_ids))
        return joined(self._in_queue(each) for each in in_batches(wanted, squeue.BATCH_SIZE))

    def list_nodes(self) -> tuple[NodeRecord, ...]:
        table = Table(sinfo.NODE_COLUMNS)
        arguments = ("--all", "--Node", "--noheader", "--noconvert", table.format_argument)
        reply = self._ask("sinfo", *arguments, timeout=LISTING_TIMEOUT_SECONDS)
        return sinfo.read_nodes(reply, table)

    def list_queues(self) -> tuple[QueueRecord, ...]:
        table = Table(sinfo.PARTITION_COLUMNS)
        reply = self._ask("sinfo", "--noheader", table.format_argument)
        queues = sinfo.read_partitions(reply, table)
        with suppress(Unreachable):  # accounting is down
            return limits.of_queues(self._ask, queues)
        return queues

    def outlook(self) -> Outlook:
        return outlook.read(self._ask)

    def details(self, job: JobRecord) -> Details:
        # The record of a range is found by any of its tasks.
        tasks = job_ids.tasks_of(job.id)
        shown = f"{job.submission_id}_{tasks[-1][-1]}" if tasks else job.id.partition("_")[0]
        reply = self._ask("scontrol", "show", "job", shown, env=variables.FOR_READING)
        if not squeue.knows_no_such_job(reply):
            details = Details(attributes=attributes.of_controller(replies.checked_text(reply)))
            return waiting.analysed(self._ask, job, details) if job.state in WAITING else details
        table = Table(attributes.ACCOUNTING_COLUMNS)
        reply = self._sacct(*sacct.arguments(table, [job.submission_id]), env=variables.FOR_READING)
        text = "" if replies.has_no_accounting(reply) else replies.checked_text(reply)
        if found := attributes.of_accounting(text, table, job.id):
            return Details(attributes=found)
        raise NotFound("Slurm no longer has a record of this job.")

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        return obstacles.of(job.state, job.reason)

    def origin(self, job: JobRecord) -> Origin:
        return origin.find(self._ask, self._sacct, job)

    def processes(self, job: JobRecord) -> tuple[Process, ...]:
        number, nodes = self.ids_on_nodes([job.id]).get(job.id), hostlists.expand(job.nodes)
        if not number or not nodes:
            raise NotFound("The job is not running.")
        argv = processes.argv({"SLURM_JOB_ID": number})
        return processes.read(self.run(self.command_beside(job.id, number, nodes[:1], argv)))

    @classmethod
    def shell_command(cls, job: JobRecord) -> str:
        return shells.in_job(job)

    @classmethod
    def interactive_command(cls, options: JobOptions) -> str:
        return shells.in_new_job(options)

    def past_jobs(self, user: str, since: datetime) -> Listing:
        table = Table(history.COLUMNS)
        arguments = history.arguments(table, user, since)
        reply = self._sacct(*arguments, env=variables.IN_UTC, timeout=LISTING_TIMEOUT_SECONDS)
        attempts = history.read_attempts(reply, table)
        if not attempts.jobs:
            return attempts
        table = Table(squeue.COLUMNS)
        arguments = (*squeue.arguments(table), f"--user={user}")
        reply = self._ask("squeue", *arguments, timeout=LISTING_TIMEOUT_SECONDS)
        in_queue = squeue.read_listing(reply, table).jobs
        return Listing(history.ended(attempts.jobs, in_queue), attempts.unreadable)

    def own_share(self, user: str) -> Facts:
        reply = self._ask("sshare", *sshare.arguments(user), timeout=ACCOUNTING_TIMEOUT_SECONDS)
        return sshare.read(reply, user)

    def dry_run(self, submission: Submission) -> Trial:
        return dry_run.trial(self, self._ask, submission)

    def list_accounts(self, user: str) -> tuple[str, ...]:
        rows = self._associations("account", f"user={user}")
        return tuple(sorted({account for (account,) in rows}))

    def account_members(self) -> Mapping[str, Set[str]]:
        members = defaultdict(set)
        for account, user in self._associations("account,user"):
            if user:
                members[account].add(user)
        return dict(members)

    def private_data(self) -> PrivateData:
        return privacy.read(self._ask)

    def missing_privilege(self, user: str) -> str:
        return privacy.missing_privilege(self._ask, user)

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        return script.read_script(text)

    @classmethod
    def starter(cls, body: str, options: JobOptions) -> Starter:
        return sbatch_dialect.starter(body, options)

    def job_name(self, name: str) -> str:
        return sbatch_dialect.job_name(name)

    @classmethod
    def own_name(cls, submission: Submission) -> str:
        return sbatch_dialect.setting(submission, "job-name")

    def submit_command(self, submission: Submission) -> Command:
        asked = sbatch_dialect.setting(submission, "clusters")
        if asked and asked != (here := self._cluster_name()):
            raise Refused(
                f"--clusters={asked} (-M) would send the job away from {here}, and Jobdeck could "
                "neither follow nor stop it. Remove that, and choose the cluster in Job Options."
            )
        command = self.command(
            "sbatch", directory=submission.directory, timeout_seconds=REQUEST_TIMEOUT_SECONDS
        )
        unset = ["SBATCH_CLUSTERS", *self._unwanted_variables("sbatch")]
        argv = sbatch.argv(command.argv[0], sbatch.as_arguments(submission), unset)
        # The job inherits this command's environment, umask and limits.
        return replace(command, argv=argv, fresh_login=True)

    def read_submit_reply(self, reply: Reply) -> str:
        job_id, cluster = sbatch.read_reply(reply), sbatch.cluster_in_reply(reply)
        if not cluster or cluster == self._cluster_name():
            return job_id
        # A site's wrapper or filter has sent it on. Here, its id means another job or none.
        cancelled = self._ask("scancel", f"--clusters={cluster}", job_id)
        outcome = "so it was cancelled. Choose that cluster in Job Options."
        if cancelled.exit_code or replies.errors_in(cancelled):
            outcome = f"and it may be running there. To stop it: scancel -M {cluster} {job_id}"
        raise Refused(
            f"Slurm put the job on the cluster {cluster}, as job {job_id}. "
            f"Jobdeck cannot follow it from here, {outcome}"
        )

    def log_patterns(
        self, submission: Submission, submission_id: str, user: str
    ) -> tuple[LogPattern, ...]:
        name = self.job_name(submission.name)
        return filenames.log_patterns(sbatch.as_arguments(submission), submission_id, user, name)

    def appends_to_logs(self, submission: Submission) -> bool:
        return sbatch_dialect.setting(submission, "open-mode") == "append"

    def change_dependencies(
        self, submission_id: str, submission: Submission, old: Sequence[Dependency]
    ) -> None:
        own = sbatch_dialect.setting(submission, "dependency")
        wanted = dependencies.expression(submission.dependencies, own)
        replies.checked_text(
            self._ask("scontrol", "update", f"JobId={submission_id}", f"Dependency={wanted}")
        )

    @classmethod
    def reaches_whole_job(cls, order: Control, task_id: str) -> bool:
        return slurm_control.goes_to_the_leader(order, task_id)

    def control(self, order: Order, ids: Sequence[str]) -> Refusals:
        return slurm_control.carry_out(self._ask, order, ids)

    def ids_on_nodes(self, ids: Sequence[str]) -> dict[str, str]:
        """An array's task and a heterogeneous job's component each have a number of their own."""
        found = {each: each for each in ids if each.isdecimal()}
        others = set(ids) - set(found)
        submissions = sorted({match[0] for each in others if (match := NUMBER.match(each))})
        for batch in in_batches(submissions, squeue.BATCH_SIZE):
            table = Table(on_nodes.ID_COLUMNS)
            arguments = ("--all", "--noheader", table.format_argument, f"--jobs={','.join(batch)}")
            reply = self._ask("squeue", *arguments, timeout=USAGE_TIMEOUT_SECONDS)
            if not squeue.knows_no_such_job(reply):
                rows = table.rows(replies.checked_text(reply))
                found |= {row[0]: row[-1] for row in rows if row[0] in others}
        return {listed: own for listed, own in found.items() if own.isdecimal()}

    def step_usage_seconds(self) -> float | None:
        reply = self._ask("scontrol", "show", "config", timeout=USAGE_TIMEOUT_SECONDS)
        return sstat.gather_seconds(replies.checked_text(reply))

    def step_usage(self, ids_on_nodes: Sequence[str]) -> Sequence[StepReading]:
        jobs = f"--jobs={','.join(ids_on_nodes)}"
        reply = self._ask("sstat", *sstat.ARGUMENTS, jobs, timeout=USAGE_TIMEOUT_SECONDS)
        # The number of an array's last task also stands for the array, so steps can come twice.
        return list({(step.job, step.name): step for step in sstat.read_steps(reply)}.values())

    def command_beside(
        self, job_id: str, id_on_nodes: str, nodes: Sequence[str], argv: Sequence[str]
    ) -> Command:
        return self.command("srun", *on_nodes.srun_arguments(job_id, id_on_nodes, nodes), *argv)

    def _associations(self, columns: str, *conditions: str) -> list[list[str]]:
        """These columns of this cluster's associations."""
        query = ("show", "associations", *conditions, f"format=cluster,{columns}")
        reply = self._ask(
            "sacctmgr", "--noheader", "--parsable2", *query, timeout=ACCOUNTING_TIMEOUT_SECONDS
        )
        if replies.has_no_accounting(reply) or reply.exit_code in PROGRAM_NOT_STARTED:
            return []
        lines = replies.checked_text(reply).splitlines()
        rows = [line.split("|") for line in lines if line.count("|") == len(columns.split(","))]
        if len({row[0] for row in rows}) > 1:  # one database can serve several
            here = self._cluster_name()
            rows = [row for row in rows if row[0] == here]
        return [row[1:] for row in rows]

    def _cluster_name(self) -> str:
        configuration = replies.checked_text(self._ask("scontrol", "show", "config"))
        return "".join(CLUSTER_NAME.findall(configuration)[:1])

    def _unwanted_variables(self, program: str) -> list[str]:
        """What the cluster's configuration sets is meant; what a profile sets is not."""
        names = variables.preferences(program) + ["SLURM_CLUSTERS"] * self.installation.is_shared
        return [name for name in names if name not in self.installation.env]

    def _in_queue(self, submission_ids: Sequence[str]) -> Listing:
        table = Table(squeue.COLUMNS)
        arguments = (*squeue.arguments(table), f"--jobs={','.join(submission_ids)}")
        reply = self._ask("squeue", *arguments, timeout=LISTING_TIMEOUT_SECONDS)
        if squeue.knows_no_such_job(reply):
            return Listing(())
        return squeue.read_listing(reply, table)

    def _in_accounting(self, submission_ids: Sequence[str]) -> Listing:
        table = Table(sacct.COLUMNS)
        try:
            reply = self._sacct(*sacct.arguments(table, submission_ids))
            # The controller keeps a task that has run until accounting has heard of it.
            return replace(sacct.read_attempts(reply, table), has_all_started_tasks=True)
        except Unreachable:  # accounting is off or down; the controller has answered
            return Listing(())

    def _sacct(
        self,
        *arguments: str,
        timeout: float = ACCOUNTING_TIMEOUT_SECONDS,
        env: Mapping[str, str] = variables.FIXED,
    ) -> Reply:
        if cluster := self.installation.env.get("SLURM_CLUSTERS"):  # which only sacct ignores
            arguments += (f"--clusters={cluster}",)
        return self._ask("sacct", *arguments, timeout=timeout, env=env)

    def _ask(
        self,
        program: str,
        *arguments: str,
        timeout: float = REQUEST_TIMEOUT_SECONDS,
        env: Mapping[str, str] = variables.FIXED,
    ) -> Reply:
        command = self.command(program, *arguments, env=env, timeout_seconds=timeout)
        unset = [f"-u{name}" for name in self._unwanted_variables(program) if name not in env]
        reply = self.run(replace(command, argv=("env", *unset, *command.argv)))
        if reply.exit_code == 127 and reply.stderr.startswith(b"env:"):
            return Reply(127, stderr=f"The program {command.argv[0]} was not found.".encode())
        return reply
