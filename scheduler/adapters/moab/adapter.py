"""What Moab's programs are asked, beside Torque's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters.declarations import Ability, Evidence
from scheduler.adapters.moab import checkjob, jobs, outlook, replies, showq
from scheduler.adapters.moab.showq import Entry, number_of, short_id
from scheduler.adapters.pbs.ids import is_id, read_id, read_target
from scheduler.adapters.pbs.jobs import with_waiting_tasks_folded
from scheduler.adapters.replies import LISTING_TIMEOUT_SECONDS, REQUEST_TIMEOUT_SECONDS, in_batches
from scheduler.adapters.standing import WAITING
from scheduler.adapters.torque import TorqueAdapter
from scheduler.adapters.torque.language import TorqueLanguage
from scheduler.errors import NotFound, Refused, TimedOut, Unreachable
from scheduler.records import JobRecord, Listing
from scheduler.reports import Details, Outlook
from scheduler.requests import ScriptReading, ScriptWarning
from scheduler.scripts import comments, lines_of

MSUB_WARNING = "This directive is ignored because the job is sent with qsub. Write #PBS for #MSUB."


class MoabLanguage(TorqueLanguage):
    options = TorqueLanguage.options | {"qos": "qos"}


class MoabAdapter(TorqueAdapter):
    title = "Moab with Torque"
    evidence = Evidence.PUBLISHED
    language = MoabLanguage()
    abilities = TorqueAdapter.abilities | {Ability.START_ESTIMATES, Ability.OUTLOOK}
    options = TorqueAdapter.options | {"qos"}
    # Maui has a showq too, but one without XML.
    programs = (*TorqueAdapter.programs, "showq", "checkjob", "msub")
    yields_to = ()
    locating_variables = (*TorqueAdapter.locating_variables, "MOABHOMEDIR")
    outcome_delay_seconds = 180  # Moab hears of a job's end in its next cycle

    def list_jobs(self) -> Listing:
        in_torque = super().list_jobs()
        queue = self._showq()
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
        queue = self._showq()
        records = {short_id(job.id): job for job in jobs.unfolded(in_torque.jobs)}
        # Torque forgets an array's tasks one by one, so only a lone job is surely whole.
        lacking = asked.keys() - records.keys()
        if lacking:
            # A job that was requeued is in both lists, and one that ended just now may be.
            for key, entry in (self._completed() | queue).items():
                if (number := number_of(key)) in lacking and key not in records:
                    job = jobs.read_job(entry, read_id(asked[number]).server)
                    records[key] = replace(job, submission_id=asked[number])
        return replace(in_torque, jobs=self._as_moab_has_them(list(records.values()), queue))

    def details(self, job: JobRecord) -> Details:
        array, tasks = read_target(job.id)
        moab_id = short_id(array.task(tasks[0][0]) if tasks else job.id)
        try:
            details = super().details(job)
        except NotFound:
            if report := self._if_allowed("checkjob", moab_id):
                return self._with_estimate(Details(explanation=report), job, moab_id)
            raise
        if job.state not in WAITING:
            return details
        try:
            report = self._if_allowed("checkjob", moab_id)
            details = replace(details, explanation=_paragraphs(details.explanation, report))
            return self._with_estimate(details, job, moab_id)
        except Unreachable as problem:  # which is itself why the job does not start
            return replace(details, explanation=_paragraphs(details.explanation, str(problem)))

    def outlook(self) -> Outlook:
        return Outlook(
            openings=outlook.read_openings(self._if_allowed("showbf"), datetime.now(UTC)),
            reservations=outlook.read_reservations(self._if_allowed("showres"), datetime.now(UTC)),
            statistics=outlook.read_statistics(self._if_allowed("showstats")),
        )

    @classmethod
    def read_script(cls, text: str) -> ScriptReading:
        reading = super().read_script(text)
        lines = [number for number, line in comments(lines_of(text)) if line.startswith("#MSUB")]
        warnings = [*reading.warnings, *(ScriptWarning(line, MSUB_WARNING) for line in lines)]
        return replace(reading, warnings=tuple(sorted(warnings, key=lambda each: each.line)))

    def stop(self, ids: Sequence[str]) -> None:
        super().stop(ids)
        targets = [read_target(each) for each in ids]
        submissions = list(dict.fromkeys(job.submission_id for job, _ in targets))
        _, unknown = self._jobs_by_id(submissions, REQUEST_TIMEOUT_SECONDS)
        if not unknown:
            return
        # qdel calls a job that waits in Moab alone unknown, and leaves it there.
        left = [
            entry.id
            for key, entry in self._showq().items()
            if not entry.get("DRMJID")
            and (listed := read_id(key)).number in unknown
            and any(jobs.is_among(listed, *target) for target in targets)
        ]
        for batch in in_batches(left):
            words = replies.objection(self._ask("canceljob", *batch))
            if refusals := [e for e in words.splitlines() if not replies.UNKNOWN_JOB.search(e)]:
                raise Refused("\n".join(refusals)[:4000])

    def _showq(self) -> dict[str, Entry]:
        """Without Moab, blocked jobs would pass for eligible ones, so its failure is the poll's."""
        return showq.read_entries(self._ask("showq", "--xml", timeout=LISTING_TIMEOUT_SECONDS))

    def _completed(self) -> dict[str, Entry]:
        try:
            return showq.read_entries(self._ask("showq", "-c", "--xml"))
        except TimedOut:
            raise
        except Unreachable:  # the site may forbid it; Moab has just answered for its queue
            return {}

    def _as_moab_has_them(
        self, records: Sequence[JobRecord], queue: Mapping[str, Entry]
    ) -> tuple[JobRecord, ...]:
        waiting = {number_of(job.id) for job in records if job.state in WAITING}
        reasons = {
            number: checkjob.read_reason(self._if_allowed("checkjob", short_id(entry.id)))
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

    def _with_estimate(self, details: Details, job: JobRecord, moab_id: str) -> Details:
        if job.state not in WAITING:
            return details
        text = self._if_allowed("showstart", moab_id)
        return replace(details, estimated_start=checkjob.read_start(text, datetime.now(UTC)))

    def _if_allowed(self, program: str, *arguments: str) -> str:
        return replies.text_if_allowed(self._ask(program, *arguments))


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
