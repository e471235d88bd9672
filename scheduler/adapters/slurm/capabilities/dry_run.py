"""Asks sbatch whether it would accept a job. Each dry run uses up a job id.

`--test-only` validates a job as a submit does, and then looks for nodes among those that are in
service. It does not apply the limits for which an accepted job is left waiting.
"""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters.base import Adapter
from scheduler.adapters.capabilities import DryRun, Inventory
from scheduler.adapters.shared.capabilities import dry_runs
from scheduler.adapters.slurm import variables
from scheduler.adapters.slurm.capabilities.limits.objections import (
    Placement,
    find_objections,
    gpus_asked,
)
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.replies import ERRORS, Ask, checked_text, has_unknown_errors
from scheduler.adapters.slurm.submission import IS_FULL, QUEUE_FULL
from scheduler.model.commands import Reply
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.records import NodeState
from scheduler.model.reports import DryRunResult, Place
from scheduler.model.requests import Submission
from scheduler.notation import hostlists
from scheduler.sbatch import places
from scheduler.sbatch.places import Settings

FIRST_TO_MAKE_LOG_DIRECTORIES = (23, 2)
IN_SERVICE = (NodeState.IDLE, NodeState.MIXED, NodeState.ALLOCATED)

_ANSWER = re.compile(
    r"Job [0-9]+ to start at (?P<start>\S+).*?"
    r"(?: using (?P<cpus>[0-9]+) processors .*?(?: in partition (?P<partition>\S+))?)?$",
    re.MULTILINE,
)
_NO_NODES = re.compile(r"Requested (node|partition) configuration (is )?not available")
# A real submit queues the job in spite of these messages.
_NOT_NOW = re.compile(
    r"nodes are busy|Required node not available|reservation (is busy|not usable now)|Job is held"
)
_BEFORE_RESERVATION = "allocation failure: Invalid time specified"
_UNABLE = re.compile(r"Resource temporarily unavailable|Unable to process configuration file")
_CONFIGURATION = re.compile(r"^(\w+) *= *(.*)$", re.MULTILINE)
# Requests that narrow the choice of nodes, and that the portal's own rules cannot weigh.
_PARTICULAR = (*places.GPUS, "nodelist", "exclude", "tmp", "mincpus", "constraint")
_SIZES = ("nodes", *places.CORES, *places.MEMORY)


class SlurmDryRun(DryRun):
    def dry_run(self, submission: Submission) -> DryRunResult:
        # The flag comes first, where no further argument can take it for its value.
        options = replace(
            submission.options, arguments=("--test-only", *submission.options.arguments)
        )
        tested = dry_runs.from_standard_input(replace(submission, options=options))
        try:
            command = dry_runs.with_script_on_input(
                self.adapter.submit_command(tested), submission.script_text
            )
        except Refused as problem:
            return _refusal(str(problem), submission)
        parts = places.settings_by_part(submission)
        if place := places.place_of(parts[0], "test-only"):
            return DryRunResult(
                is_accepted=False, words="With --test-only, no job is made.", place=place
            )

        reply = self.adapter.run(replace(command, env={**command.env, **variables.FOR_DRY_RUNS}))
        if has_unknown_errors(reply):
            reply = Client(self.adapter).without_remarks("sbatch", reply)
        words = reply.complaint
        if reply.exit_code == 0 and (answer := _ANSWER.search(reply.error_text)):
            accepted = DryRunResult(
                is_accepted=True, words=words, estimated_start=_moment(answer["start"])
            )
            placement = Placement(answer["partition"] or "", int(answer["cpus"] or 0))
            return _with_limits(
                accepted, self.adapter, Client(self.adapter).ask, submission, placement
            )
        if not _is_verdict(reply):
            raise Unreachable(f"{QUEUE_FULL}\n{words}" if IS_FULL.search(words) else words)
        if _NOT_NOW.search(words) or (_BEFORE_RESERVATION in words and "reservation" in parts[0]):
            return DryRunResult(is_accepted=True, words=f"It would have to wait.\n{words}")
        if _NO_NODES.search(words):
            return DryRunResult(
                is_accepted=False,
                words=words,
                place=_likeliest_request(parts),
                finds_no_nodes=True,
                caveat=_nodes_out_of_service(self.adapter, parts),
            )
        return _refusal(words, submission)


def _is_verdict(reply: Reply) -> bool:
    """Tell whether sbatch judged the job, as opposed to failing to reach the controller."""
    failures = (ERRORS.lost_in_transit, ERRORS.not_connected, _UNABLE)
    return reply.exit_code in (1, 255) and not any(
        each.search(reply.complaint) for each in failures
    )


def _refusal(words: str, submission: Submission) -> DryRunResult:
    return DryRunResult(
        is_accepted=False, words=words, place=places.place_of_refusal(words, submission)
    )


def _moment(text: str) -> datetime | None:
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return moment.astimezone(UTC)
    return None


def _with_limits(
    accepted: DryRunResult,
    adapter: Adapter,
    ask: Ask,
    submission: Submission,
    placement: Placement,
) -> DryRunResult:
    """Add the limits for which Slurm would accept the job and then never start it."""
    try:
        config = dict(_CONFIGURATION.findall(checked_text(ask("scontrol", "show", "config"))))
        objections = find_objections(adapter.run, ask, config, submission, placement)
    except Unreachable:
        caveat = "The limits of the job's partition, QOS and account could not be read."
        return replace(accepted, judges_resources=False, caveat=caveat)
    version = tuple(map(int, re.findall("[0-9]+", config.get("SLURM_VERSION", ""))))
    return replace(
        accepted,
        objections=objections,
        estimated_start=None if objections else accepted.estimated_start,
        makes_log_directories=version >= FIRST_TO_MAKE_LOG_DIRECTORIES,
    )


def _likeliest_request(parts: list[Settings]) -> Place:
    """Guess which request no node can meet, because sbatch does not say."""
    for names in (_PARTICULAR, _SIZES):
        made = [part[name] for part in parts for name in names if name in part]
        made = [each for each in made if each.value != "1" or names is _PARTICULAR]
        if made:
            return made[0].place if len({each.place for each in made}) == 1 else Place()
    return Place()


def _nodes_out_of_service(adapter: Adapter, parts: list[Settings]) -> str:
    """Return a caveat if nodes are down or drained, since a real submit would wait for them."""
    try:
        nodes = adapter.require(Inventory).list_nodes()
    except Unreachable:
        return "If the nodes that it needs are only down or drained, it will wait for them."
    absent = [
        node.name
        for node in nodes
        for part in parts
        if node.state not in IN_SERVICE
        and ("partition" not in part or {*part["partition"].value.split(",")} & {*node.queues})
        and (node.gpus or not gpus_asked(part))
    ]
    if not absent:
        return ""
    names = hostlists.fold(sorted(set(absent)))
    shown = names if len(names) < 80 else f"{len(set(absent)):,} nodes"
    return (
        f"The test leaves out nodes that are down or drained ({shown}). "
        "If they can run the job, it will be accepted and wait for them."
    )
