"""Runs all the checks of one job, with what the portal knows about its cluster."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from django.contrib.auth.models import User

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting.connections import Connection
from jobs.clusters.users import visibility
from jobs.composer.checks import dry_run_cache
from jobs.composer.checks.dry_run_cache import DryRunOutcome, DryRunPolicy
from jobs.composer.models import Job
from jobs.composer.options import defaults, script_conversion
from jobs.composer.options.script_conversion import ForeignScript
from jobs.pages import non_utf8
from jobs.software import catalog, trial_cache
from scheduler.adapters.capabilities import Dags
from scheduler.checks.analysis import shell_parser
from scheduler.checks.analysis.module_commands import find_module_commands
from scheduler.checks.analysis.required_files import RequiredFile
from scheduler.checks.dry_run_findings import merge_dry_run
from scheduler.checks.findings import Finding, Fix
from scheduler.checks.rules import log_directories, missing_files
from scheduler.checks.rules.directives import check_directives
from scheduler.checks.rules.missing_modules import check_modules
from scheduler.checks.rules.pasted_characters import check_pasted_characters
from scheduler.checks.rules.resources import AvailableResources, NodeGroup, check_resources
from scheduler.model.dags import is_dag_file
from scheduler.model.errors import ClusterError, Conflict, Refused
from scheduler.model.records import QueueRecord
from scheduler.model.requests import ScriptReading, Submission
from scheduler.notation.scripts import lines_of
from scheduler.workspace.text_files import Script

if TYPE_CHECKING:
    from tree_sitter import Node as SyntaxNode

# A longer script or line holds data, and checking it at every pause in the typing would take too
# long.
MAX_CHARACTERS = 100_000
MAX_LINE_LENGTH = 4000


@dataclass(frozen=True)
class CheckReport:
    findings: list[Finding]
    note: str  # This says what could not be checked, and why.
    is_postponed: bool  # Whether checking again shortly will get a result that is awaited.


@dataclass(frozen=True)
class JobChecks:
    """The checks of one job.

    Each part is worked out when it is first used. Only `report` and `dry_run`, and what is built on
    them, run commands on the cluster.
    """

    job: Job
    connection: Connection
    script: Script
    policy: DryRunPolicy = dry_run_cache.PAGE

    @cached_property
    def text(self) -> str:
        """The part of the script that is checked."""
        text = "\n".join(line[:MAX_LINE_LENGTH] for line in self.script.text.split("\n"))
        return text if len(text) <= MAX_CHARACTERS else text[:MAX_CHARACTERS].rpartition("\n")[0]

    @cached_property
    def reading(self) -> ScriptReading:
        if self.is_dag:
            return ScriptReading()
        return self.connection.cluster.adapter_class.read_script(self.text)

    @cached_property
    def is_dag(self) -> bool:
        """Whether the script is meant as a DAG, whether or not the cluster runs those."""
        runs_dags = self.connection.cluster.adapter_class.has(Dags)
        return is_dag_file(self.job.script) and (runs_dags or not self.text.startswith("#!"))

    @cached_property
    def submission(self) -> Submission:
        job, cluster = self.job, self.connection.cluster
        if self.is_dag:  # A default account would not reach its nodes.
            return job.as_submission(self.script.text)
        options = defaults.with_defaults(job.options, self.reading, job.owner, cluster)
        return replace(job.as_submission(self.script.text), options=options)

    @cached_property
    def foreign(self) -> ForeignScript | None:
        if self.is_dag:
            return None
        return script_conversion.find_foreign(
            self.job, self.text, self.reading, self.connection.cluster
        )

    @cached_property
    def dry_run(self) -> DryRunOutcome:
        directives = {0, *(each.line for each in self.reading.directives)}
        named_files = [
            each.message for each in self._file_findings or () if (each.line or 0) in directives
        ]
        return dry_run_cache.get_or_run(
            self.connection, self.job.owner, self.submission, self.policy, named_files
        )

    @cached_property
    def report(self) -> CheckReport:
        """All findings except those on another scheduler's directives, which pages show apart."""
        if self.is_dag:
            return self._report_on_dag()
        cluster, reading, result = self.connection.cluster, self.reading, self.dry_run.result
        adapter, lines = cluster.adapter_class, lines_of(self.text)

        in_text = check_directives(self.text, reading, adapter)
        in_text = _merge_by_line(
            in_text, check_pasted_characters(self._syntax_tree, lines) if self._syntax_tree else []
        )
        available = available_resources(cluster, self.job.owner)
        further = check_resources(self.submission.options, lines, reading, adapter, available)
        further += (self._file_findings or []) + (self._module_findings or [])
        found = _merge_by_line(in_text, further)
        cut = {number for number, line in enumerate(lines, start=1) if len(line) == MAX_LINE_LENGTH}
        found = [each for each in found if each.line not in cut]
        if result:
            found = merge_dry_run(found, result, adapter.title)
        if self.script.mended:
            faults = " and ".join(self.script.mended)
            message = f"The script has {faults}. Jobdeck mends that when you submit."
            found.insert(0, Finding(message, 1, fix=Fix("Mend it now", mends_line_ends=True)))
        shown = _sorted_by_line([self._as_shown(each) for each in found])
        is_postponed = self.dry_run.is_postponed or self._module_findings is None
        return CheckReport(shown, non_utf8.readable(self._note()), is_postponed)

    @property
    def findings(self) -> list[Finding]:
        """All findings, including those on another scheduler's directives."""
        foreign = script_conversion.findings(self.foreign, self.text) if self.foreign else []
        return _sorted_by_line(self.report.findings + foreign)

    def find_fix(self, fix_id: str) -> Fix:
        for finding in self.report.findings:
            if finding.fix and finding.fix.id == fix_id:
                return finding.fix
        raise Conflict("The job has changed since it was checked, so that fix was not made.")

    @cached_property
    def _syntax_tree(self) -> "SyntaxNode | None":
        """The parsed script, or None if it is not a shell script."""
        dialect = self.connection.cluster.adapter_class.dialect
        is_submit_file = self.reading.directives and not dialect.name.startswith("#")
        is_no_script = is_submit_file or (self.foreign and self.foreign.script)
        return None if is_no_script else shell_parser.parse(self.text)

    @cached_property
    def _file_findings(self) -> list[Finding] | None:
        """The findings on programs and files, or None if the cluster did not say which exist."""
        connection, submission, reading = self.connection, self.submission, self.reading
        identity = self.job.owner.identities.filter(cluster=connection.cluster.id).first()
        user = identity.name if identity else ""
        needs: list[RequiredFile] = []
        # An error here means that the job cannot be submitted at all, which the preview reports.
        with suppress(ClusterError):
            user = user or connection.account_name()
            needs = log_directories.required_by_logs(
                replace(submission, script_text=self.text), reading, connection.adapter, user
            )
        needs += missing_files.required_by_script(submission, reading, self._syntax_tree, user)
        run, extra_path = connection.transport.run, connection.cluster.bin
        try:
            return missing_files.check_files(
                needs, lines_of(self.text), submission.directory, run, extra_path
            )
        except ClusterError:
            return None

    @cached_property
    def _module_findings(self) -> list[Finding] | None:
        """The findings on modules, or None while the cluster's first list of them is awaited."""
        commands = find_module_commands(self._syntax_tree) if self._syntax_tree else []
        if not any(each.name for each in commands):
            return []
        if (found := catalog.found_on(self.job.owner, self.connection.cluster)) is None:
            return None
        if not found.modules:
            return []
        find_missing = partial(trial_cache.find_missing, self.connection, self.job.owner)
        return check_modules(commands, lines_of(self.text), found.modules, find_missing)

    def _report_on_dag(self) -> CheckReport:
        found = []
        if faults := " and ".join(self.script.mended):
            message = f"The DAG file has {faults}, as when it is saved on Windows."
            found.append(Finding(message, 1, fix=Fix("Mend it now", mends_line_ends=True)))
        try:
            problems = self.connection.adapter.require(Dags).check(self.submission)
            found += [Finding(each.message, each.line, each.option) for each in problems]
        except Refused as refusal:
            found.append(Finding(str(refusal)))
        except ClusterError as problem:
            found.append(Finding(f"The DAG could not be checked. {problem}"))
        return CheckReport(_sorted_by_line([*map(self._as_shown, found)]), "", False)

    def _note(self) -> str:
        result, problem = self.dry_run.result, self.dry_run.problem
        notes = [
            problem and f"The scheduler was not asked, so Jobdeck's own rules apply. {problem}",
            result.caveat if result and result.is_accepted else "",
            "The programs and input files could not be checked."
            if self._file_findings is None
            else "",
        ]
        return " ".join(filter(None, notes))

    def _as_shown(self, finding: Finding) -> Finding:
        message, fix = non_utf8.readable(finding.message), finding.fix
        is_default = self.submission.options.account != self.job.options.account
        if finding.option == "account" and is_default:
            message, fix = f"{message} It is your default account.", None
        if fix and any(
            "\ufffd" in each.old or len(each.old) == MAX_LINE_LENGTH for each in fix.edits
        ):
            fix = None  # The line is not UTF-8 or was cut short, so the fix would damage it.
        return replace(finding, message=message, fix=fix)


def available_resources(cluster: Cluster, user: User) -> AvailableResources:
    """Return the queues, kinds of node and accounts that the user can see on the cluster."""
    shown = visibility.for_user(cluster, user)
    identity = user.identities.filter(cluster=cluster.id).first()
    rows = shown.nodes.values_list("cpus", "memory_bytes", "gpus", "features", "queues")
    kinds = Counter(
        (cpus, memory, gpus, tuple(features), tuple(queues))
        for cpus, memory, gpus, features, queues in rows
    )
    return AvailableResources(
        queues=[QueueRecord(**queue) for queue in shown.queues],
        nodes=[NodeGroup(count, *kind) for kind, count in kinds.items()],
        accounts=identity.accounts if identity else (),
    )


def _merge_by_line(first: list[Finding], further: list[Finding]) -> list[Finding]:
    """Add the further findings, except on lines that already have one.

    A mistake in how a line is written explains whatever else is wrong with that line.
    """
    taken = {each.line for each in first}
    return first + [each for each in further if each.line not in taken]


def _sorted_by_line(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: each.line or 0)
