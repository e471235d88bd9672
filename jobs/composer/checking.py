"""Will it run? The checks of one job, with what the portal knows of its cluster."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from django.contrib.auth.models import User

from jobs.clusters import polling
from jobs.clusters.config import Cluster
from jobs.clusters.connections import Connection
from jobs.clusters.models import Node
from jobs.composer import carrying, defaults
from jobs.composer.carrying import Misfit
from jobs.composer.models import Job
from jobs.pages import names
from scheduler.checks import files, syntax
from scheduler.checks.directives import check_directives
from scheduler.checks.findings import Finding, Fix
from scheduler.checks.pasted import check_pasted
from scheduler.checks.resources import NodeKind, Offer, check_resources
from scheduler.errors import ClusterError, Conflict
from scheduler.records import QueueRecord
from scheduler.requests import ScriptReading, Submission
from scheduler.scripts import lines_of
from scheduler.workspace.text import Script

# Beyond these a script holds data, and reading it at every pause in the typing takes too long.
MOST_CHARACTERS = 100_000
LONGEST_LINE = 4000


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    saw_files: bool  # false if the cluster did not tell which programs and files are there


@dataclass(frozen=True)
class Checks:
    """Each part is worked out when it is first used. Only `report` asks the cluster."""

    job: Job
    connection: Connection
    script: Script

    @cached_property
    def text(self) -> str:
        """As much of the script as is checked."""
        text = "\n".join(line[:LONGEST_LINE] for line in self.script.text.split("\n"))
        return text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS].rpartition("\n")[0]

    @cached_property
    def reading(self) -> ScriptReading:
        return self.connection.cluster.adapter_class.read_script(self.text)

    @cached_property
    def submission(self) -> Submission:
        job, cluster = self.job, self.connection.cluster
        options = defaults.with_defaults(job.options, self.reading, job.owner, cluster)
        return replace(job.as_submission(self.script.text), options=options)

    @cached_property
    def foreign(self) -> Misfit | None:
        return carrying.misfit(self.job, self.text, self.reading, self.connection.cluster)

    @cached_property
    def report(self) -> Report:
        """All but another scheduler's directives, which pages show with more to say."""
        cluster, text, reading = self.connection.cluster, self.text, self.reading
        adapter, lines = cluster.adapter_class, lines_of(text)
        is_submit_file = reading.directives and not adapter.dialect.name.startswith("#")
        is_no_script = is_submit_file or (self.foreign and self.foreign.script)
        root = None if is_no_script else syntax.parse(text)

        in_text = check_directives(text, reading, adapter)
        taken = {each.line for each in in_text}
        in_text += [
            each for each in (check_pasted(root, lines) if root else ()) if each.line not in taken
        ]
        offer = offer_of(cluster, self.job.owner)
        further = check_resources(self.submission.options, lines, reading, adapter, offer)
        identity = self.job.owner.identities.filter(cluster=cluster.id).first()
        needs = files.needs_of_script(
            self.submission, reading, root, identity.name if identity else ""
        )
        saw_files = True
        try:
            run = self.connection.transport.run
            further += files.check_files(needs, lines, self.job.working_directory, run, cluster.bin)
        except ClusterError:
            saw_files = False

        # A mistake in how a line is written explains whatever else is wrong with it.
        taken = {each.line for each in in_text}
        found = in_text + [each for each in further if each.line not in taken]
        cut = {number for number, line in enumerate(lines, start=1) if len(line) == LONGEST_LINE}
        found = [each for each in found if each.line not in cut]
        if self.script.mended:
            faults = " and ".join(self.script.mended)
            message = f"The script has {faults}. Jobdeck mends that when you submit."
            found.insert(0, Finding(message, 1, fix=Fix("Mend it now", mends_line_ends=True)))
        return Report(_in_order([self._as_shown(each) for each in found]), saw_files)

    @property
    def findings(self) -> list[Finding]:
        foreign = carrying.findings(self.foreign, self.text) if self.foreign else []
        return _in_order(self.report.findings + foreign)

    def fix_with(self, fix_id: str) -> Fix:
        for finding in self.report.findings:
            if finding.fix and finding.fix.id == fix_id:
                return finding.fix
        raise Conflict("The job has changed since it was checked, so that fix was not made.")

    def _as_shown(self, finding: Finding) -> Finding:
        message, fix = names.readable(finding.message), finding.fix
        if finding.option == "account" and not finding.line and not self.job.options.account:
            message, fix = f"{message} It is your default account.", None
        if fix and any("\ufffd" in each.old or len(each.old) == LONGEST_LINE for each in fix.edits):
            fix = None  # the line is not UTF-8, or was cut, and would be damaged
        return replace(finding, message=message, fix=fix)


def offer_of(cluster: Cluster, user: User) -> Offer:
    status = polling.statuses([cluster])[cluster.id]
    identity = user.identities.filter(cluster=cluster.id).first()
    rows = Node.objects.filter(cluster=cluster.id).values_list(
        "cpus", "memory_bytes", "gpus", "features", "queues"
    )
    kinds = Counter(
        (cpus, memory, gpus, tuple(features), tuple(queues))
        for cpus, memory, gpus, features, queues in rows
    )
    return Offer(
        queues=[QueueRecord(**queue) for queue in status.queues],
        nodes=[NodeKind(count, *kind) for kind, count in kinds.items()],
        accounts=identity.accounts if identity else (),
    )


def _in_order(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: each.line or 0)
