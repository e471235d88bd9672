"""Moab's adapter: Torque's, with what only Moab knows of the jobs and can do to them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from scheduler.adapters.declarations import Controls, Detection, Evidence
from scheduler.adapters.moab import checkjob, control, ids, jobs, obstacles, showq
from scheduler.adapters.moab.capabilities.details import MoabDetails
from scheduler.adapters.moab.capabilities.history import MoabHistory
from scheduler.adapters.moab.capabilities.outlook import MoabOutlook
from scheduler.adapters.moab.capabilities.share import MoabFairShare
from scheduler.adapters.moab.client import Client
from scheduler.adapters.moab.showq import Entry, number_of
from scheduler.adapters.pbs.capabilities.origin import PbsOrigin
from scheduler.adapters.pbs.capabilities.privacy import PbsPrivacy
from scheduler.adapters.pbs.capabilities.processes import PbsProcesses
from scheduler.adapters.pbs.capabilities.spooled_output import PbsSpooledOutput
from scheduler.adapters.pbs.control import Queue, Target, calls_of
from scheduler.adapters.pbs.ids import is_id, read_id, short_id
from scheduler.adapters.pbs.jobs import with_waiting_tasks_folded
from scheduler.adapters.shared.control import group_operands
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS, REQUEST_TIMEOUT_SECONDS
from scheduler.adapters.shared.states import WAITING
from scheduler.adapters.torque import TorqueAdapter
from scheduler.adapters.torque.capabilities.inventory import TorqueInventory
from scheduler.adapters.torque.capabilities.shells import TorqueShells
from scheduler.adapters.torque.capabilities.usage import TorqueStepUsage
from scheduler.adapters.torque.script import TorqueQsubRules
from scheduler.model.controls import Control, Order, Refusal
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord, Listing
from scheduler.model.requests import ScriptReading, ScriptWarning
from scheduler.notation.scripts import comments, lines_of

NOT_DEFERRED = Refusal("Moab has not deferred this job, so there is no error to clear.")
AMBIGUOUS_ID = Refusal(
    "Moab may read this job's id as a regular expression that matches another job too, so nothing "
    "was sent. Use mjobctl in a shell, or ask the cluster's administrators."
)
MSUB_WARNING = "This directive is ignored because the job is sent with qsub. Write #PBS for #MSUB."


class MoabQsubRules(TorqueQsubRules):
    options = TorqueQsubRules.options | {"qos": "qos"}


class MoabAdapter(TorqueAdapter):
    title = "Moab with Torque"
    evidence = Evidence.PUBLISHED
    qsub = MoabQsubRules()
    capabilities = (
        MoabDetails,
        PbsOrigin,
        PbsProcesses,
        PbsSpooledOutput,
        TorqueShells,
        MoabHistory,
        MoabFairShare,
        TorqueInventory,
        MoabOutlook,
        PbsPrivacy,
        TorqueStepUsage,
    )
    options = replace(TorqueAdapter.options, usual=(*TorqueAdapter.options.usual, "qos"))
    controls = Controls(
        offered=frozenset(Control),
        notes={
            **TorqueAdapter.controls.notes,
            Control.CLEAR_ERROR: "Has Moab try a deferred job again now. Most sites reserve it.",
        },
    )
    detection = Detection(
        # Maui has a showq too, but one without XML.
        programs=(*TorqueAdapter.detection.programs, "showq", "checkjob", "msub"),
        locating_variables=(*TorqueAdapter.detection.locating_variables, "MOABHOMEDIR"),
    )
    # Moab hears of a job's end in its next cycle.
    timing = replace(TorqueAdapter.timing, outcome_delay_seconds=180)

    def list_jobs(self) -> Listing:
        in_torque = super().list_jobs()
        queue = self._client.queue()
        records = list(jobs.unfolded(in_torque.jobs))
        held = {number_of(job.id) for job in records}
        # Jobs from msub can wait in Moab alone.
        others = [entry for key, entry in queue.items() if number_of(key) not in held]
        server = showq.server_in(each.id for group in (records, queue.values()) for each in group)
        records += [jobs.read_job(entry, server) for entry in others]
        return replace(in_torque, jobs=self._as_moab_has_them(records, queue))

    def look_up(self, submission_ids: Sequence[str], since: datetime | None = None) -> Listing:
        asked = {number_of(each): each for each in submission_ids if is_id(each)}
        if not asked:
            return Listing(())
        in_torque = super().look_up(submission_ids, since)
        queue = self._client.queue()
        records = {short_id(job.id): job for job in jobs.unfolded(in_torque.jobs)}
        # Torque forgets an array's tasks one by one, so only a lone job is surely whole.
        lacking = asked.keys() - records.keys()
        if lacking:
            # A job that was requeued is in both lists, and one that ended just now may be.
            for key, entry in (self._client.completed() | queue).items():
                if (number := number_of(key)) in lacking and key not in records:
                    job = jobs.read_job(entry, read_id(asked[number]).server)
                    records[key] = replace(job, submission_id=asked[number])
        return replace(in_torque, jobs=self._as_moab_has_them(list(records.values()), queue))

    @classmethod
    def obstacle(cls, job: JobRecord) -> Obstacle:
        """Prefer Torque's words only where they are the reason, as for a dependency."""
        is_moabs = job.native_state == obstacles.DEFERRED or "violates" in job.reason
        in_torque = Obstacle.UNKNOWN if is_moabs else super().obstacle(job)
        return obstacles.obstacle(job) if in_torque is Obstacle.UNKNOWN else in_torque

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        reading = super().read_script(text)
        lines = [number for number, line in comments(lines_of(text)) if line.startswith("#MSUB")]
        warnings = [*reading.warnings, *(ScriptWarning(line, MSUB_WARNING) for line in lines)]
        return replace(reading, warnings=tuple(sorted(warnings, key=lambda each: each.line)))

    def _stop(self, targets: Mapping[str, Target]) -> dict[str, Refusal]:
        refusals = super()._stop(targets)
        rest = {given: target for given, target in targets.items() if given not in refusals}
        submissions = list(dict.fromkeys(job.submission_id for job, _ in rest.values()))
        _, unknown = self.jobs_by_id(submissions, REQUEST_TIMEOUT_SECONDS)
        if not unknown:
            return refusals
        # qdel calls a job that waits in Moab alone unknown, and leaves it there.
        left = group_operands(
            (entry.id, given)
            for given, key, entry in control.entries_meant(rest, self._client.queue())
            if not entry.get("DRMJID") and number_of(key) in unknown
        )
        return refusals | self._send_to_moab(["canceljob"], left)

    def _apply_to_tasks(
        self, order: Order, targets: Mapping[str, Target], queue: Queue
    ) -> dict[str, Refusal]:
        if order.control is Control.CLEAR_ERROR:
            refusals = dict.fromkeys(targets, NOT_DEFERRED)
        else:
            refusals = super()._apply_to_tasks(order, targets, queue)
        is_all_torques = all(target.job.number in queue for target in targets.values())
        if not targets or (is_all_torques and order.control not in control.ALWAYS_ASKED):
            return refusals
        letters = {
            short_id(job.record.id): job.record.native_state
            for listed in queue.values()
            for job in listed
        }
        chosen = defaultdict(list)
        for given, key, entry in control.entries_meant(targets, self._client.queue()):
            is_in_torque = number_of(key) in queue
            if is_in_torque and key not in letters:  # an array's own row
                continue
            options = control.options_for(order.control, entry, letters.get(key))
            if options:
                chosen[options].append((entry.get("JobID") or key, given))
            is_free = order.control is Control.RELEASE and not is_in_torque
            if is_free or (options and (not is_in_torque or refusals.get(given) is NOT_DEFERRED)):
                refusals.pop(given, None)  # it is for Moab to say
        for options, pairs in chosen.items():
            refusals |= self._send_to_moab(["mjobctl", *options], group_operands(pairs))
        return refusals

    def _send_to_moab(
        self, command: Sequence[str], operands: Mapping[str, Sequence[str]]
    ) -> dict[str, Refusal]:
        """Run mjobctl or canceljob on these jobs, except those whose ids may reach others too."""
        if not operands:
            return {}
        uses_regex = ids.uses_regex(self._client.if_allowed("showconfig", "-v"))
        doubtful = [] if uses_regex else [it for it in operands if uses_regex is None or "[" in it]
        ambiguous = self._matching_others(doubtful)
        refusals = {given: AMBIGUOUS_ID for each in ambiguous for given in operands[each]}
        safe = {each: given for each, given in operands.items() if each not in ambiguous}
        for call in calls_of(command, safe):
            names = [ids.anchored(it) if uses_regex else it for it in call.operands]
            arguments = [",".join(names)] if call.program == "mjobctl" else names
            reply = self.ask(call.program, *call.options, *arguments)
            refusals |= control.read_refusals(call, reply)
        return refusals

    def _matching_others(self, job_ids: Sequence[str]) -> set[str]:
        if not job_ids:
            return set()
        reply = self.ask("showq", "--xml", timeout=LISTING_TIMEOUT_SECONDS)
        listed = [entry.get("JobID") for entry in showq.read_all(reply)]
        return {each for each in job_ids if ids.matches_another(each, listed)}

    def _as_moab_has_them(
        self, records: Sequence[JobRecord], queue: Mapping[str, Entry]
    ) -> tuple[JobRecord, ...]:
        waiting = {number_of(job.id) for job in records if job.state in WAITING}
        reasons = {
            number: checkjob.read_reason(self._client.if_allowed("checkjob", short_id(entry.id)))
            for number, entry in checkjob.to_check(queue).items()
            if number in waiting
        }
        # Moab may list an array itself beside its tasks, under its bare number.
        arrays = {
            job.number for each in records if (job := read_id(each.id)).task_index is not None
        }
        return with_waiting_tasks_folded(
            jobs.merged(job, entry, reasons.get(number_of(job.id), ""))
            if (entry := queue.get(short_id(job.id)))
            else job
            for job in records
            if short_id(job.id) not in arrays
        )

    @property
    def _client(self) -> Client:
        return Client(self)
