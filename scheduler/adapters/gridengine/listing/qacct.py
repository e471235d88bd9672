"""Reads from accounting how Grid Engine's jobs ended."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from scheduler.adapters.gridengine import values
from scheduler.model.records import JobRecord, as_attempts
from scheduler.model.states import Cause, State

Attempt = Mapping[str, str]
Submitted = Mapping[str, datetime | None]  # by number, for the jobs that are in the queue

NO_FILE = 3
NO_RECORDS = re.compile(r"no jobs running since startup|No such file|not found$", re.MULTILINE)
OWNER_FIELD, JOB_FIELD = "4", "6"
SLAVES_CPU = "cpu of slave tasks"
# qacct reads years of records for every question, and takes one id. So the file is read once and
# backwards, and qacct is given the wanted lines. A host that was cut off reports late, so one old
# line is not yet the end. Field 11 is a job's end (Univa: in ms), 42 a parallel job's slave.
# Its arguments are a field, the values wanted in it, a time, and the most records or 0.
SEARCH = f"""\
file=${{SGE_ROOT:-/var/lib/gridengine}}/${{SGE_CELL:-default}}/common/accounting
[ -r "$file" ] && [ "$(tail -n 1 "$file" | head -c 1)" != '{{' ] || exit {NO_FILE}
tac "$file" | awk -F: -v field="$1" -v values="$2" -v since="$3" -v most="$4" '
    BEGIN {{ split(values, list, ","); for (at in list) wanted[list[at]] }}
    $11 > 0 {{ old = ($11 > 1e11 ? $11 / 1000 : $11) < since ? old + 1 : 0 }}
    old > 5000 {{ exit }}
    $field in wanted {{ if ($42 == "NONE" && most && ++count > most) exit; print }}
' | tac | "$0" -f /dev/stdin -j"""

# These are the values of `failed`, from sge_status(5).
AFTER_THE_SCRIPT = (0, 12, 13, 14, 15, 16, 30)
KILLED = (17, 100)
LOST = (18, 19, 20, 21, 22)
REQUEUED = (24, 25)
OVER_A_LIMIT = 37
LAST_KNOWN = 38  # the others up to here come before the script
REQUEUE_DELAY = timedelta(minutes=10)
SIGKILL = 9
SIGXCPU = 24

_FIELD = re.compile(r"\n(\w+) +(.*)")
_REQUESTS = re.compile(r"(?:^| )-l (\S+)")
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def read_attempts(text: str) -> list[Attempt]:
    """Return the attempts, oldest first, without slave tasks and records that are cut off.

    A slave's CPU time goes to the record of its master, which ends later.
    """
    records = (
        {name: value.strip() for name, value in _FIELD.findall(block)}
        for block in re.split(r"={20,}(?=\n)", text[: text.rfind("\n") + 1])
    )
    attempts: list[Attempt] = []
    of_slaves: dict[tuple[str, str], float] = defaultdict(float)
    for each in records:
        if not {"jobnumber", "failed", "exit_status"} <= each.keys():
            continue
        key = each["jobnumber"], each.get("taskid", "")
        if each.get("pe_taskid", "NONE") != "NONE":
            of_slaves[key] += values.seconds(each.get("cpu", "")) or 0
            continue
        if key in of_slaves:
            each[SLAVES_CPU] = f"{of_slaves.pop(key):.3f}s"
        attempts.append(each)
    return attempts


def by_id(attempts: Sequence[Attempt], queued: Submitted) -> dict[str, list[Attempt]]:
    """Group the attempts by job or task.

    Numbers are used again, so only the job that has each number now, or had it last, is kept.
    """
    by_number = defaultdict(list)
    for each in attempts:
        by_number[each["jobnumber"]].append(each)
    found: dict[str, list[Attempt]] = defaultdict(list)
    for job, own in by_number.items():
        times = _submission_times(own, queued.get(job))
        untimed: dict[str, list[Attempt]] = defaultdict(list)
        for each in own:
            task = values.number(each.get("taskid", ""))
            job_id = f"{job}.{task}" if task else job
            if each.get("qsub_time", "") in times:
                found[job_id] += [*untimed.pop(job_id, []), each]
            elif _failed(each) in REQUEUED and not values.moment(each.get("end_time", "")):
                untimed[job_id].append(each)  # by qmod; it belongs with the attempt that follows
            else:
                untimed.pop(job_id, None)
    return found


def outcomes(attempts: Sequence[Attempt], queued: Submitted) -> Iterable[JobRecord]:
    """Yield how each job or task has ended, unless it is in the queue for another attempt."""
    for job_id, own in by_id(attempts, queued).items():
        *earlier, last = map(_record, own)
        restarts = sum(
            bool(record.started_at) or _failed(attempt) in REQUEUED
            for record, attempt in zip(earlier, own, strict=False)
        )
        job = replace(last, id=job_id, restarts=restarts, earlier_attempts=as_attempts(earlier))
        yield _ended(job, own[-1])


def with_earlier_attempts(
    in_queue: Iterable[JobRecord], accounted: Iterable[JobRecord]
) -> list[JobRecord]:
    """Give the requeued jobs that are in the queue all their attempts from accounting."""
    attempts = {job.id: job.earlier_attempts + as_attempts([job]) for job in accounted}
    return [
        replace(job, earlier_attempts=attempts.get(job.id, ())) if job.restarts else job
        for job in in_queue
    ]


def requests(attempt: Attempt) -> dict[str, str]:
    hard = attempt.get("category", "").partition("-soft")[0]
    return values.resources(",".join(_REQUESTS.findall(hard)))


def _submission_times(attempts: Sequence[Attempt], queued_at: datetime | None) -> set[str]:
    """Return the newest job's submission times. It gets another whenever a task is requeued."""
    texts = {each.get("qsub_time", "") for each in attempts}
    times = {text: values.moment(text) or _LONG_AGO for text in texts}
    first = queued_at or max(times.values())
    for each in reversed(attempts):
        if _failed(each) in REQUEUED:
            ended_at = values.moment(each.get("end_time", ""))
            if ended_at and ended_at >= first - REQUEUE_DELAY:
                first = min(first, times[each.get("qsub_time", "")])
    return {text for text, at in times.items() if at >= first}


def _failed(attempt: Attempt) -> int | None:
    return values.number(attempt["failed"].partition(":")[0].strip())


def _record(attempt: Attempt) -> JobRecord:
    given = {name: value for name, value in attempt.items() if value not in ("NONE", "UNKNOWN")}
    asked = requests(attempt)
    slots = values.number(given.get("slots", ""))
    started_at = values.moment(given.get("start_time", ""))
    host = values.host(given.get("hostname", ""))
    environment = given.get("granted_pe", "")
    facts = {
        "Queue instance": f"{given.get('qname', '')}@{given['hostname']}" if host else "",
        "Parallel environment": environment,
        "Master host": host if environment else "",
    }
    return JobRecord(
        id=attempt["jobnumber"],
        submission_id=attempt["jobnumber"],
        name=attempt.get("jobname", ""),
        user=attempt.get("owner", ""),
        account=given.get("project", ""),
        queue=given.get("qname", ""),
        state=State.ENDED,
        nodes=host if started_at else "",
        node_count=1 if started_at and not environment else None,
        cpus=slots,
        memory_bytes=values.memory(asked, slots),
        gpus=values.gpus(asked),
        time_limit_seconds=values.duration(asked.get("h_rt", "")),
        submitted_at=values.moment(given.get("qsub_time", "")),
        started_at=started_at,
        ended_at=values.moment(given.get("end_time", "")),
        cpu_seconds=_cpu_seconds(attempt) if started_at else None,
        peak_memory_bytes=_peak_memory(attempt, asked),
        directory=given.get("cwd", ""),
        facts=tuple((label, value) for label, value in facts.items() if value),
    )


def _cpu_seconds(attempt: Attempt) -> int | None:
    if (own := values.seconds(attempt.get("cpu", ""))) is None:
        return None
    return round(own + (values.seconds(attempt.get(SLAVES_CPU, "")) or 0))


def _peak_memory(attempt: Attempt, asked: Mapping[str, str]) -> int | None:
    """Return the peak of the kind of memory that the job asked for.

    h_vmem limits virtual memory. The other requests mean real memory, which only Univa adds up.
    """
    if SLAVES_CPU in attempt:
        return None
    return values.size(attempt.get("maxvmem" if "h_vmem" in asked else "maxrss", "")) or None


def _ended(job: JobRecord, attempt: Attempt) -> JobRecord:
    failed, words = _failed(attempt), attempt["failed"].partition(":")[2]
    status = values.number(attempt["exit_status"].partition(" ")[0])
    if failed is None or status is None:
        return job
    signal = status - 128 if 128 < status <= 192 else None
    job = replace(job, state=State.FAILED, reason=words.strip(), signal=signal)

    if attempt.get("deleted_by", "NONE") != "NONE" and not _is_out_of_time(job):  # only Univa says
        return replace(job, state=State.CANCELLED, reason="", signal=None)
    if failed in REQUEUED:  # and deleted before it ran again
        return replace(job, state=State.CANCELLED, signal=None)
    if failed in LOST:
        return replace(job, cause=Cause.NODE)
    if failed == OVER_A_LIMIT or failed in KILLED or (failed == 0 and signal):
        if cause := _limit_reached(job, attempt, is_certain=failed == OVER_A_LIMIT):
            return replace(job, cause=cause)
        if failed in KILLED and signal == SIGKILL:
            # This is what qdel does. If only the script is killed, the launcher lives to report it.
            return replace(job, state=State.CANCELLED, reason="", signal=None)
        return replace(job, cause=Cause.SIGNAL if signal else Cause.NODE)
    if failed in AFTER_THE_SCRIPT:
        if status:
            return replace(job, cause=Cause.EXIT_CODE, exit_code=status, signal=None)
        return replace(job, state=State.COMPLETED, exit_code=0)
    if failed > LAST_KNOWN and job.started_at:
        return job
    return replace(job, cause=Cause.NOT_STARTED)


def _limit_reached(job: JobRecord, attempt: Attempt, *, is_certain: bool) -> Cause | None:
    """Work out which limit ended the job.

    Accounting does not say which limit it was, and older versions do not say that it was one.
    """
    if _is_out_of_time(job):
        return Cause.TIME_LIMIT
    asked = requests(attempt)
    limit = (values.size(asked.get("h_vmem", "")) or 0) * (job.cpus or 1)
    if limit and (values.size(attempt.get("maxvmem", "")) or 0) >= limit:
        return Cause.MEMORY
    if not is_certain:
        return Cause.TIME_LIMIT if job.signal == SIGXCPU else None
    had_time_left = job.time_limit_seconds and "h_cpu" not in asked
    return Cause.MEMORY if had_time_left else Cause.TIME_LIMIT


def _is_out_of_time(job: JobRecord) -> bool:
    if not (job.signal and job.started_at and job.ended_at and job.time_limit_seconds):
        return False
    # The limit counts from a moment before the script starts.
    return (job.ended_at - job.started_at).total_seconds() >= job.time_limit_seconds - 1
